"""Makes the right kind of `Location` for a URI or a path."""

from pathlib import Path

from shardlift.contract.store_variables import BUCKET_SCHEMES
from shardlift.errors import ShardliftError
from shardlift.transfer.folder import FolderLocation
from shardlift.transfer.location import Location


def open_location(uri: str, *, source: bool = False) -> Location:
    """Returns the location for a local path, or for a file://, s3://, gs:// or az:// URI.

    Pass `source` for a checkpoint's location. The SOURCE_* environment variables then override the
    store's, where they are set.
    """
    scheme, separator, rest = uri.partition("://")
    if uri.startswith(BUCKET_SCHEMES):
        return _open_bucket(scheme, uri, source)
    if not uri or (separator and scheme != "file"):
        raise ShardliftError(
            f"{uri!r} is not a supported location. Give a folder, s3://bucket/path, "
            "gs://bucket/path or az://container/path.",
            "InvalidLocation",
        )
    return FolderLocation(Path(rest if separator else uri).expanduser().absolute())


def _open_bucket(scheme: str, uri: str, source: bool) -> Location:
    """Opens a location in a bucket. Cloud SDKs are slow to import, so only one is imported."""
    if scheme == "s3":
        from shardlift.transfer.s3.location import S3Location

        return S3Location(uri, source=source)
    try:
        if scheme == "gs":
            from shardlift.transfer.clouds.gcs import GcsLocation

            return GcsLocation(uri, source=source)
        from shardlift.transfer.clouds.azure import AzureLocation

        return AzureLocation(uri, source=source)
    except ImportError as error:
        raise ShardliftError(
            f"{scheme}:// needs a library that is not installed ({error}). Install shardlift with "
            f"the extra [{'gcs' if scheme == 'gs' else 'azure'}].",
            "MissingLibrary",
        ) from None
