"""Statuses and manifests hold identities, so each version's must stay what it was.

The fixture is never regenerated. Another way to work identities out needs a new IDENTITY_VERSION.
"""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from shardlift.contract.identity import IDENTITY_VERSION, satisfies
from shardlift.contract.model import Source
from shardlift.sources.identity import identity_of
from shardlift.sources.snapshot import SourceSnapshot, take_snapshot
from shardlift.transfer.location import FileInfo
from tests.support.alike import with_one_time

STORED = json.loads((Path(__file__).parent / "fixtures/identities.json").read_text())
NAME = "model.safetensors"


def snapshot_of(source, folder, monkeypatch):
    """Returns the snapshot of a source with one file: its `text`, then zeros up to its `size`."""
    content = source["text"].encode().ljust(source["size"], b"\0")
    if "version" in source:
        entry = FileInfo(NAME, len(content), source["version"], datetime(2026, 1, 1, tzinfo=UTC))
        files = SimpleNamespace(uri=source["uri"], read=lambda *_, version: content)
        return SourceSnapshot(files, {NAME: entry})
    (folder / NAME).write_bytes(content)
    snapshot = take_snapshot(Source(uri=str(with_one_time(folder))))
    real_path = os.path.realpath
    monkeypatch.setattr(
        os.path, "realpath", lambda path: real_path(path).replace(str(folder), source["uri"])
    )
    return snapshot


@pytest.mark.parametrize("kind", STORED)
def test_an_unchanged_source_satisfies_its_identity_of_each_version(kind, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        identity = identity_of(snapshot_of(STORED[kind], tmp_path, patched), [NAME], {})
    stored = STORED[kind]["identities"]
    assert identity == stored[str(IDENTITY_VERSION)]
    assert all(satisfies(identity, pin) for pin in stored.values())
