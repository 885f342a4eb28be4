"""The entry point of the preprocess Job's main container.

The pod's other container, the slicer, has vLLM and no credentials.
"""

import shutil
from pathlib import Path

from shardlift.container.task import install_code, run_task
from shardlift.contract.layout import CODE_DIR, SCRATCH_DIR
from shardlift.contract.tasks import PreprocessTask


def preprocess_degree(task: PreprocessTask) -> None:
    install_code(Path(CODE_DIR))  # first, so that the slicer imports vLLM meanwhile
    from shardlift.contract.slicer_protocol import POD_SOCKET
    from shardlift.preprocess.coordinator import copy_checkpoint, preprocess
    from shardlift.preprocess.scratch import Scratch
    from shardlift.preprocess.slicer_client import Slicer

    scratch = Scratch(Path(SCRATCH_DIR, "preprocess"), task.scratch_bytes)
    shutil.rmtree(scratch.folder, ignore_errors=True)  # what this container left before a restart
    slicer = Slicer(POD_SOCKET)
    source, artifact, settings = task.source, task.artifact, task.settings
    verify, compress = task.verify, task.compress
    if task.sliced:
        preprocess(
            source,
            artifact,
            [task.degree],
            settings,
            slicer,
            scratch,
            verify=verify,
            compress=compress,
        )
    else:
        copy_checkpoint(
            source, artifact, settings, slicer, scratch, verify=verify, compress=compress
        )


if __name__ == "__main__":
    run_task(PreprocessTask, preprocess_degree)
