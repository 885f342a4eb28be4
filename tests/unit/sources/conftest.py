"""Fixtures for inspecting checkpoints in local folders."""

import json

import pytest

from shardlift.contract.arguments import layout_arguments
from shardlift.contract.model import ModelSettings, Source
from shardlift.contract.tasks import Adapter, InspectTask
from shardlift.errors import ShardliftError
from shardlift.preprocess.inspect_job import inspect
from tests.support.checkpoints import tiny_llama


class Folder:
    """A checkpoint's folder, which a test can edit and then inspect as the inspect Job would."""

    def __init__(self, path):
        self.path = path

    def write(self, files):
        """Writes files by name.

        None removes a file, and a dict is merged into its existing JSON.
        """
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            elif isinstance(content, bytes):
                file.write_bytes(content)
            elif isinstance(content, dict) and file.exists():
                file.write_text(json.dumps(json.loads(file.read_text()) | content))
            else:
                file.write_text(json.dumps(content))
        return self

    def inspect(self, *arguments, adapters=None, draft=None, **settings):
        named = (adapters or {}).items()
        task = InspectTask(
            source=Source(uri=str(self.path)),
            settings=ModelSettings(layout_args=layout_arguments(arguments), **settings),
            adapters=[Adapter(name=name, source=Source(uri=str(path))) for name, path in named],
            draft=draft and Source(uri=str(draft)),
            engine_args=arguments,
        )
        return inspect(task)

    def refusal(self, *arguments, **options):
        """Returns "REASON: MESSAGE" of the permanent error that inspection must raise."""
        with pytest.raises(ShardliftError) as raised:
            self.inspect(*arguments, **options)
        assert not raised.value.transient
        return f"{raised.value.reason}: {raised.value}"


@pytest.fixture
def folder():
    return Folder


@pytest.fixture
def llama(tmp_path):
    return Folder(tiny_llama(tmp_path / "llama"))
