"""Parallel, verified reads and resumable uploads, for folders, S3, GCS and Azure.

`open_location` turns a URI into a `Location`, which lists, reads and writes files. For a bulk read,
a file is cut into spans, and a `Fetcher` downloads the spans in parallel into a `Sink`.
"""
