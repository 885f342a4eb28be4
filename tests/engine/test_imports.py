"""Short cuts in the imports must change nothing that is imported."""

import os
import subprocess

from sandbox.paths import CHECKOUT

_SOURCES = """
import contextlib, inspect, os, sys
from shardlift.plugin.fast_start.operator_sources import read_from_frames
with read_from_frames() if sys.argv[1] == "quick" else contextlib.nullcontext():
    import torch
for file, name in inspect.modulesbyfile.items():
    if name.startswith("torch.") and os.path.exists(file):
        assert os.path.samefile(sys.modules[name].__file__, file)
print(torch._library.utils.get_source.__module__)
for name, entry in torch._library.simple_registry.singleton._data.items():
    print(name, entry.fake_impl.kernel and entry.fake_impl.kernel.source)
"""


def test_operators_keep_their_files_and_lines(engine_python):
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "loader")}
    (ours, *quick), (theirs, *usual) = (
        subprocess.check_output([engine_python, "-c", _SOURCES, way], env=environment).splitlines()
        for way in ("quick", "usual")
    )
    assert ours != theirs
    assert quick == usual
    assert sum(b".py:" in line for line in quick) > 100
