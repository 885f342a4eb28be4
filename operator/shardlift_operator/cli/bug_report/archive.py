"""Writes a report on a namespace as one .tar.gz file."""

import io
import os
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.transfer.progress import format_size
from shardlift_operator.cli.bug_report.cluster import Collector, PlainReader
from shardlift_operator.cli.bug_report.contents import missing_lines, report_files
from shardlift_operator.cli.manifests.status_command import check_names
from shardlift_operator.cli.manifests.status_text import printable
from shardlift_operator.controller.clients.kubernetes import Kubernetes

_FOLDER = "shardlift-report"


def write_archive(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Writes the files as a .tar.gz archive, atomically, so that only its owner may read it."""
    now, target = int(time.time()), path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{_FOLDER}-") as folder:
            partial = Path(folder, "archive")
            with tarfile.open(partial, "w:gz", compresslevel=6) as archive:
                for name, content in files:
                    entry = tarfile.TarInfo(f"{_FOLDER}/{name}")
                    entry.size, entry.mtime = len(content), now
                    archive.addfile(entry, io.BytesIO(content))
            partial.chmod(0o600)
            os.replace(partial, target)
    except OSError as error:
        raise ShardliftError(
            f"cannot write {path}: {error.strerror}. Name another file with --output."
        ) from None


async def write_report(
    names: Collection[str], namespace: str | None, output: Path | None, operator: str | None
) -> None:
    """Collects a report on a namespace, writes the archive, and prints a summary.

    `operator` is the operator's namespace. The logs of the resources in `names` are taken first.
    """
    names = [name.rpartition("/")[2] for name in names]
    check_names(*names, namespace, operator)
    if output and output.exists() and not output.is_file():
        raise ShardliftError(f"{output} is not a plain file. Name one with --output.")
    cluster = await Kubernetes.connect()
    namespace = namespace or cluster.default_namespace
    try:
        async with cluster.new_session() as session:
            collector = Collector(cluster, PlainReader(cluster.server, session), namespace)
            snapshot = await collector.collect(operator, names)
    finally:
        await cluster.close()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    output = output or Path(f"{_FOLDER}-{namespace}-{stamp}.tar.gz")
    write_archive(output, report_files(snapshot))
    for line in missing_lines(snapshot):
        print(printable(f"Missing: {line}"))
    objects, logs = len(snapshot.objects), len(snapshot.logs)
    counts = f"{objects} object{'s' * (objects != 1)} and {logs} log{'s' * (logs != 1)}"
    print(f"Wrote {output} ({format_size(output.stat().st_size)}) with {counts}.")
    print("Keys, values of variables and prompts are removed. Look through it before you share it.")
