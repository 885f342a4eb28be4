"""The environment variables that tell a container how to reach the store.

Each endpoint and CA bundle applies to one kind of store only. The general AWS_ENDPOINT_URL and
AWS_CA_BUNDLE would also apply to STS, which workload identity calls.
"""

BUCKET_SCHEMES = ("s3://", "gs://", "az://")

ENDPOINT = "AWS_ENDPOINT_URL_S3"
CA_BUNDLE = "SHARDLIFT_S3_CA_BUNDLE"
ADDRESSING_STYLE = "SHARDLIFT_S3_ADDRESSING_STYLE"
GCS_ENDPOINT, GCS_CA_BUNDLE = "GOOGLE_STORAGE_ENDPOINT", "SHARDLIFT_GCS_CA_BUNDLE"
AZURE_ENDPOINT, AZURE_CA_BUNDLE = "AZURE_STORAGE_ENDPOINT", "SHARDLIFT_AZURE_CA_BUNDLE"

NAMESPACE = "SHARDLIFT_NAMESPACE"
SECRET_NAME = "SHARDLIFT_STORE_SECRET"
SECRET_FOLDER = "SHARDLIFT_STORE_SECRET_DIR"
SECRET_PREFIX = "SHARDLIFT_STORE_"
"""The keys of the store's Secret are set a second time under this prefix. Comparing the two shows
whether a user overrode them.
"""
