"""A copy that is killed or made again leaves no second set of weights behind."""

import errno
import multiprocessing
import os

import pytest

from shardlift.errors import ShardliftError
from shardlift.transfer import folder_upload
from tests.store.transfer.test_compressed_uploads import checkpoint, stored_ratio
from tests.support.artifacts import flip_byte
from tests.support.slicing import copy

pytestmark = pytest.mark.timeout(180)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return checkpoint(tmp_path_factory.mktemp("source") / "model")


def copy_and_die_while_joining(source, artifact):
    folder_upload._pieces = lambda *_: os._exit(9)
    copy(None, source, artifact, compress=True)


def test_a_run_that_is_killed_while_it_joins_parts_leaves_nothing_behind(source, tmp_path):
    killed = multiprocessing.get_context("spawn").Process(
        target=copy_and_die_while_joining, args=(source, tmp_path / "artifact")
    )
    killed.start()
    killed.join()
    assert killed.exitcode == 9
    copy(None, source, tmp_path / "artifact", compress=True)
    assert stored_ratio(tmp_path / "artifact", source, tmp_path) < 0.68


@pytest.mark.parametrize("compress", [True, False])
def test_a_copy_whose_manifest_was_deleted_is_made_again_in_its_form(source, tmp_path, compress):
    artifact = copy(None, source, tmp_path / "artifact", compress=not compress)
    (artifact / "checkpoint/manifest.json").unlink()
    copy(None, source, artifact, compress=compress)
    assert (stored_ratio(artifact, source, tmp_path) < 1) != compress


@pytest.mark.parametrize("compress", [True, False])
def test_a_damaged_copy_is_repaired_in_the_form_that_running_pods_expect(
    source, tmp_path, compress
):
    artifact = copy(None, source, tmp_path / "artifact", compress=not compress)
    manifest = (artifact / "checkpoint/manifest.json").read_bytes()
    flip_byte(max(artifact.glob("checkpoint/*"), key=lambda file: file.stat().st_size), 1 << 20)
    copy(None, source, artifact, compress=compress, verify=True)
    assert (artifact / "checkpoint/manifest.json").read_bytes() == manifest
    stored_ratio(artifact, source, tmp_path)


def test_a_volume_without_space_to_join_the_parts_says_how_much_it_needs(
    source, tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as patch,
        pytest.raises(ShardliftError, match=r"another 2\d\.\d+ MB"),
    ):
        patch.setattr(folder_upload, "_pieces", full)
        copy(None, source, tmp_path / "artifact", compress=True)
    copy(None, source, tmp_path / "artifact", compress=True)
    stored_ratio(tmp_path / "artifact", source, tmp_path)
