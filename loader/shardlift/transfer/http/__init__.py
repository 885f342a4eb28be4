"""A minimal HTTP/1.1 and TLS client for fast ranged reads from S3, GCS and Azure."""
