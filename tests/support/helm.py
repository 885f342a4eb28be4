"""Renders the chart with Helm."""

import subprocess

from sandbox.paths import CHART


def helm_template(*options, chart=CHART):
    required = ("--set=image=shardlift:1", "--set=store.uri=s3://models")
    command = ["helm", "template", "shardlift", chart, *required, *options]
    return subprocess.run(command, capture_output=True, text=True)
