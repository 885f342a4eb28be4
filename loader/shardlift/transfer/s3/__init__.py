"""Locations in S3 and compatible stores.

The AWS SDK handles credentials, signing, uploads and small requests. Bulk reads go through
`shardlift.transfer.http`.
"""
