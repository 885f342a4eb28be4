import subprocess
import sys

_FORKED_API_PROCESS = """
import os, sys
from prometheus_client import CollectorRegistry, Counter, generate_latest, multiprocess
from shardlift.plugin.fast_start import fork_server
fork_server._adopt({**os.environ, "PROMETHEUS_MULTIPROC_DIR": sys.argv[1]})
Counter("tokens", "").inc(3)
multiprocess.MultiProcessCollector(registry := CollectorRegistry())
print(generate_latest(registry).decode())
"""


def test_api_processes_that_were_forked_after_the_imports_share_their_metrics(tmp_path):
    page = subprocess.check_output([sys.executable, "-c", _FORKED_API_PROCESS, tmp_path], text=True)
    assert "tokens_total 3.0" in page
