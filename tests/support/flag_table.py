"""Writes the table of vLLM's flags from real engines. Other releases keep their rows.

sandbox/sealed .venv/bin/python -m tests.support.flag_table ENGINE_PYTHON...
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from sandbox.paths import CHECKOUT
from shardlift.contract import flag_table

TABLE = CHECKOUT / "loader/shardlift/contract/flag_table.py"
MODULE = '''"""The flags of `vllm serve`. Written by tests/support/flag_table.py: do not edit."""

# ruff: noqa: E501
RELEASES = {releases}

# releases | names | names that turn it off | kind of value | choices, or a JSON object's keys
# After the kind: + takes several values, ? may take none, and ~ reads "None" or "" as not set.
TABLE = """\\
{rows}
"""
'''


def ask_vllm(python, lines=(), lengths=()):
    """Runs vllm_parser.py with an engine's Python, and returns its answer.

    The answer has vLLM's flags, the parsed form of each command line in `lines`, and the context
    length that each command line in `lengths` gives.
    """
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "question.json"), Path(folder, "answer.json")
        question.write_text(json.dumps({"lines": lines, "lengths": lengths}))
        script = Path(__file__).with_name("vllm_parser.py")
        # -P, or this folder's modules would shadow the engine's own.
        done = subprocess.run(
            [python, "-P", script, question, answer], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return json.loads(answer.read_text())


def row(flag):
    kind = flag["kind"] + flag["count"] + "~" * flag["nullable"]
    columns = [flag["names"], flag["negatives"], [kind], flag["choices"]]
    return " | ".join(" ".join(column) for column in columns).rstrip()


def rows_by_release():
    """Returns the table's current rows, by vLLM release."""
    found = defaultdict(set)
    for line in flag_table.TABLE.splitlines():
        releases, text = line.split(" | ", 1)
        for release in releases.split():
            found[release].add(text)
    return found


def main(pythons):
    known = rows_by_release()
    for answer in map(ask_vllm, pythons):
        known[answer["release"]] = set(map(row, answer["flags"]))
    oldest_first = sorted(known, key=lambda release: [*map(int, release.split("."))])
    releases = defaultdict(list)
    for release in oldest_first:
        for text in known[release]:
            releases[text].append(release)
    rows = [f"{' '.join(having)} | {text}" for text, having in sorted(releases.items())]
    names = repr(tuple(oldest_first)).replace("'", '"')
    TABLE.write_text(MODULE.format(releases=names, rows="\n".join(rows)))


if __name__ == "__main__":
    main(sys.argv[1:])
