"""Locations in Google Cloud Storage (GCS) and Azure Blob Storage.

The vendors' SDKs handle credentials, listing and uploads. Reads go through
`shardlift.transfer.http`.
"""
