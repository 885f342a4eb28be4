"""The format of a source's identity, which is `STAMP` or `QUALIFIER-STAMP`.

The stamp is a digest of each file's name, size and version. Where the versions are hashes of the
content, the stamp is the whole identity. Any other version, such as a modification time, can show
that one source has changed, but two different sources can have the same versions. Such a source's
identity begins with a qualifier that sets it apart.

Identities of version 1 are bare stamps for every kind of source. Statuses and manifests hold them.
"""

import hashlib
import json

IDENTITY_VERSION = 2
_QUALIFIER_DIGITS = 16
_SEPARATOR = "-"


def qualified(stamp: str, distinction: object) -> str:
    """Returns `QUALIFIER-STAMP`, where the qualifier is a digest of `distinction` and the stamp.

    The qualifier covers the stamp too, since folders are named after an identity's beginning.
    """
    digest = hashlib.sha256(json.dumps([stamp, distinction]).encode()).hexdigest()
    return f"{digest[:_QUALIFIER_DIGITS]}{_SEPARATOR}{stamp}"


def is_qualified(identity: str) -> bool:
    return identity.find(_SEPARATOR) == _QUALIFIER_DIGITS


def stamp_of(identity: str) -> str:
    """Returns the part of an identity that comes from the listing of the source's files."""
    return identity[_QUALIFIER_DIGITS + 1 :] if is_qualified(identity) else identity


def satisfies(identity: str, pin: str) -> bool:
    """Whether a source whose current identity is `identity` is unchanged since `pin` was taken."""
    return pin in (identity, stamp_of(identity))
