"""Leaves one speed-up out of vLLM's start, by replacing the name that WITHOUT gives with a mock."""

import os
import sys

if "shardlift.plugin.fast_start" in sys.orig_argv:
    from unittest import mock

    if name := os.environ["WITHOUT"]:
        mock.patch(f"shardlift.plugin.fast_start.startup_steps.{name}").start()
