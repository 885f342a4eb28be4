"""Near-empty images that stand in for ones of many gigabytes.

Each holds little but links into host folders, which the nodes mount read-only in every container.
So pod specs stay as they are in production, and pods run this checkout's code with no build.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sandbox import paths

PAUSE = "localhost/pause:sandbox"
SHARDLIFT = "localhost/shardlift:sandbox"
"""Shardlift's image. It also has the packages of the `workloads` extra."""
NEXT_SHARDLIFT = "localhost/shardlift:next"
"""Shardlift's image under another tag, for tests of upgrades."""
ENGINE = "localhost/vllm:stock"
RAY_ENGINE = "localhost/vllm:ray"
STANDIN_ENGINE = "localhost/vllm:standin"
"""An engine image that slices with real vLLM, and serves with the stand-in engine."""
RELEASED_SHARDLIFT = "localhost/shardlift:released"
RELEASED_STANDIN_ENGINE = "localhost/vllm:released-standin"
"""The two RELEASED images hold an earlier release's code. See `write_release_images`."""

_SITE = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
_PYTHON = Path(sys.executable).resolve()

_PAUSE_SOURCE = """\
#include <signal.h>
#include <unistd.h>
static void leave(int signal) { _exit(0); }
int main(void) {
  signal(SIGTERM, leave), signal(SIGINT, leave), signal(SIGCHLD, SIG_IGN);
  for (;;) pause();
}
"""


@dataclass(frozen=True)
class Link:
    target: str | Path


Files = Mapping[str, str | bytes | Link]


def host_folders() -> dict[str, Path]:
    """Returns the host folders that every container mounts, by their path in the container.

    No path hides anything in a real image.
    """
    folders = {
        "/host/usr": Path("/usr"),
        "/host/loader": paths.CHECKOUT / "loader",
        "/host/operator": paths.CHECKOUT / "operator",
        "/host/packages": paths.DEV_ENVIRONMENT / _SITE,
        "/host/standin": paths.STANDIN,
    }
    # Python environments hold absolute paths, so these are mounted where the host has them.
    for folder in (Path(sys.base_prefix), paths.ENGINE_ENVIRONMENT, paths.RAY_ENVIRONMENT):
        if not folder.is_relative_to("/usr"):
            folders[str(folder)] = folder
    return {inside: folder for inside, folder in folders.items() if folder.exists()}


def write_images(folder: Path) -> None:
    folder.mkdir()
    system = _system_files()
    _write_image(folder, PAUSE, {"pause": _compile_pause()}, {"Entrypoint": ["/pause"]})
    for name in (SHARDLIFT, NEXT_SHARDLIFT):
        _write_shardlift(folder, name, {**system, **_shardlift_files(paths.CHECKOUT, "/host")})
    _write_image(folder, ENGINE, system, {"Env": [_path(paths.ENGINE_ENVIRONMENT / "bin")]})
    _write_image(folder, RAY_ENGINE, system, {"Env": [_path(paths.RAY_ENVIRONMENT / "bin")]})
    _write_standin(folder, STANDIN_ENGINE, {**system, **_standin_files("/host/standin")})


def write_release_images(folder: Path, source: Path) -> list[Path]:
    """Writes images with the code in `source`, an earlier release, and returns their archives."""
    folder.mkdir()
    standin = paths.STANDIN.relative_to(paths.CHECKOUT)
    files = dict(_system_files())
    for part in ("loader", "operator", standin):
        for file in filter(Path.is_file, (source / part).rglob("*")):
            files[f"release/{file.relative_to(source)}"] = file.read_bytes()
    _write_shardlift(folder, RELEASED_SHARDLIFT, {**files, **_shardlift_files(source, "/release")})
    _write_standin(
        folder, RELEASED_STANDIN_ENGINE, {**files, **_standin_files(f"/release/{standin}")}
    )
    return sorted(folder.iterdir())


def _write_shardlift(folder: Path, name: str, files: Files) -> None:
    config = {"Entrypoint": ["shardlift"], "User": "1000:1000", "Env": [_path("/opt/venv/bin")]}
    _write_image(folder, name, files, config)


def _write_standin(folder: Path, name: str, files: Files) -> None:
    _write_image(folder, name, files, {"Env": [_path("/opt/bin")]})


def _path(first: str | Path) -> str:
    return f"PATH={first}:/usr/sbin:/usr/bin"


def _system_files() -> Files:
    alternatives = Path("/etc/alternatives").iterdir()
    return {
        "usr": Link("host/usr"),
        **{name: Link(f"usr/{name}") for name in ("bin", "sbin", "lib", "lib64")},
        **{str(link)[1:]: Link(link.readlink()) for link in alternatives if link.is_symlink()},
        "etc/ld.so.cache": Path("/etc/ld.so.cache").read_bytes(),
        # As in vLLM's own image, the pods' user has no entry.
        "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
    }


def _environment_files(*package_folders: str | Path) -> Files:
    return {
        "opt/venv/pyvenv.cfg": f"home = {_PYTHON.parent}\ninclude-system-site-packages = false\n",
        "opt/venv/bin/python": Link(_PYTHON),
        "opt/venv/bin/python3": Link("python"),
        f"opt/venv/{_SITE}/host.pth": "".join(f"{folder}\n" for folder in package_folders),
    }


def _script(entry_point: str) -> str:
    module, function = entry_point.split(":")
    return (
        f"#!/opt/venv/bin/python\nfrom {module} import {function}\nraise SystemExit({function}())\n"
    )


def _shardlift_files(source: Path, inside: str) -> Files:
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    metadata = f"Metadata-Version: 2.1\nName: shardlift\nVersion: {project['version']}\n"
    return {
        **_environment_files(f"{inside}/loader", f"{inside}/operator", "/host/packages"),
        f"opt/venv/{_SITE}/shardlift-{project['version']}.dist-info/METADATA": metadata,
        "opt/venv/bin/shardlift": _script(project["scripts"]["shardlift"]),
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nshardlift:x:1000:1000::/tmp:/bin/sh\n",
    }


def _standin_files(inside: str) -> Files:
    # The slicer needs real vLLM. The pattern also matches its module's name in earlier releases.
    # The stand-in imports Shardlift's code, so the checkout's launcher always gets the checkout's
    # stand-in, also when an upgrade has put it into the last release's image.
    choose_python = f"""\
#!/bin/sh
for last; do :; done
case "$last" in
  shardlift*.slicer) exec "{paths.ENGINE_PYTHON}" "$@" ;;
  shardlift.launcher) export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}/host/standin" ;;
esac
exec /opt/venv/bin/python "$@"
"""
    return {
        **_environment_files(inside, paths.ENGINE_ENVIRONMENT / _SITE),
        "opt/bin/python3": choose_python,
        "opt/bin/vllm": _script("vllm.entrypoints.cli.main:main"),
    }


def _compile_pause() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "pause")
        compiler = ["gcc", "-Os", "-static", "-s", "-xc", "-o", str(program), "-"]
        subprocess.run(compiler, input=_PAUSE_SOURCE, text=True, check=True)
        return program.read_bytes()


def _write_image(folder: Path, name: str, files: Files, config: Mapping[str, object]) -> None:
    layer = _archive(files)
    image = {
        "architecture": "amd64",
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    archive = _archive(
        {
            "manifest.json": json.dumps(manifest),
            "config.json": json.dumps(image),
            "layer.tar": layer,
        }
    )
    (folder / f"{name.removeprefix('localhost/').replace(':', '-')}.tar").write_bytes(archive)


def _archive(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content.target)
                archive.addfile(entry)
            else:
                data = content.encode() if isinstance(content, str) else content
                entry.size = len(data)
                archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
