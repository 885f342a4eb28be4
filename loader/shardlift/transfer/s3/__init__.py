"""Locations in S3 and compatible stores.

boto3 handles credentials, signing, uploads and small requests. Bulk reads go through
`shardlift.transfer.http`.
"""
