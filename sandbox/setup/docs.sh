#!/usr/bin/env bash
# Usage: docs.sh DIR
# Makes DIR a Python environment with MkDocs, which builds the manual.
set -euo pipefail

python3 -m venv --clear "$1"
"$1/bin/python" -m pip install --quiet mkdocs==1.6.1 mkdocs-material==9.8.3
