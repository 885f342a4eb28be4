"""Computes identities of sources. Two sources have the same identity only if their content is
equal.

`shardlift.contract.identity` describes the form of an identity.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from shardlift.artifact.header import TensorEntry
from shardlift.contract.identity import is_qualified, qualified, stamp_of
from shardlift.contract.model import Source
from shardlift.sources.snapshot import SourceSnapshot, digest
from shardlift.sources.uri import HUB_SCHEME
from shardlift.transfer.location import FileInfo
from shardlift.transfer.secrets import source_variables

_S3_SCHEME = "s3://"
_MD5_ETAG = re.compile(r'"?(?!0{32})([0-9a-f]{32})(-\d+)?"?')
_NAMES_A_SERVER = re.compile(r"AWS_ENDPOINT_URL(_S3)?|\w+_STORAGE_(ENDPOINT|ACCOUNT_NAME)")
_READ_WHOLE_BYTES = 32 << 20
_SAMPLES, _SAMPLE_BYTES = 32, 4096
_MOST_SAMPLED_TENSORS = 512
_FILES_AT_ONCE = 16


def identity_of(
    snapshot: SourceSnapshot, paths: Iterable[str], headers: Mapping[str, Mapping[str, TensorEntry]]
) -> str:
    """Returns the identity of these files. `headers` lists each safetensors file's tensors."""
    entries = [snapshot.entries[path] for path in sorted(paths)]
    stamp = digest([(entry.path, entry.size, entry.version) for entry in entries])
    if snapshot.uri.startswith(HUB_SCHEME) or _has_md5_etags(snapshot, entries):
        return stamp
    if not snapshot.is_local:
        times = [entry.modified.timestamp() for entry in entries]
        return qualified(stamp, [place_of(snapshot), times])
    # A file can be replaced by another of the same size and time, so its bytes count too.
    whole = sum(entry.size for entry in entries) <= _READ_WHOLE_BYTES

    def hash_of(entry: FileInfo) -> str:
        return _hash(snapshot, entry, headers.get(entry.path, {}).values(), whole=whole)

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        hashes = list(pool.map(hash_of, entries))
    return qualified(stamp, hashes if whole else [place_of(snapshot), hashes])


def place_of(snapshot: SourceSnapshot) -> list[str]:
    """Returns where a source is: its real path, or its URI and any server that its Secret names."""
    if snapshot.is_local:
        return [os.path.realpath(snapshot.uri)]
    own = sorted(source_variables(os.environ).items())
    return [
        snapshot.uri,
        *(value.strip() for name, value in own if _NAMES_A_SERVER.fullmatch(name)),
    ]


def is_same_source(first: Source, second: Source) -> bool:
    """Whether two sources, as manifests record them, are known to have the same content."""
    one, other = first.identity or "", second.identity or ""
    if is_qualified(one) and is_qualified(other):
        return one == other
    if stamp_of(one) != stamp_of(other):
        return False
    hashed = all(each.uri.startswith((HUB_SCHEME, _S3_SCHEME)) for each in (first, second))
    return first.uri == second.uri or (hashed and one == other != "")


def _has_md5_etags(snapshot: SourceSnapshot, entries: Sequence[FileInfo]) -> bool:
    """Whether the files' ETags are MD5 hashes of their content, as tested on the smallest file.

    They are not hashes if S3 encrypts with KMS or a customer's key, and servers in front of a file
    system often make them from a size and a time.
    """
    tags = {entry: tag for entry in entries if (tag := _MD5_ETAG.fullmatch(entry.version))}
    if not snapshot.uri.startswith(_S3_SCHEME) or tags.keys() != set(entries):
        return False
    smallest = min(entries, key=lambda entry: (not entry.size, entry.size))
    found = hashlib.md5(snapshot.read(smallest.path, 0, _READ_WHOLE_BYTES), usedforsecurity=False)
    if tags[smallest][2]:  # a multipart ETag, which is assumed to be of a single part
        found = hashlib.md5(found.digest(), usedforsecurity=False)
    return found.hexdigest() == tags[smallest][1]


def _hash(
    snapshot: SourceSnapshot, entry: FileInfo, tensors: Iterable[TensorEntry], *, whole: bool
) -> str:
    """Returns a hash of the whole file, or of samples of it.

    The samples are spaced evenly from end to end, with one more from each of the largest tensors.
    """
    if whole or entry.size <= _SAMPLES * _SAMPLE_BYTES:
        return hashlib.sha256(snapshot.read(entry.path)).hexdigest()
    starts = (n * (entry.size - _SAMPLE_BYTES) // (_SAMPLES - 1) for n in range(_SAMPLES))
    spans = [(start, _SAMPLE_BYTES) for start in starts]
    largest = sorted(tensors, key=lambda each: (-each.size, each.offset))[:_MOST_SAMPLED_TENSORS]
    for tensor in largest:
        if length := min(tensor.size, _SAMPLE_BYTES):
            spans.append((tensor.offset + (tensor.size - length) // 2, length))
    samples = b"".join(snapshot.read(entry.path, *span) for span in sorted(spans))
    return hashlib.sha256(samples).hexdigest()
