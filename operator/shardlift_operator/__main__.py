"""Runs the `shardlift` command as `python -m shardlift_operator`."""

from shardlift_operator.cli.main import main

main()
