"""Where the checkout is, and where `sandbox/setup/run.sh` puts things."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CHART = CHECKOUT / "charts/shardlift"
STANDIN = CHECKOUT / "tests/support/standin"
CACHE = Path(os.environ.get("SHARDLIFT_CACHE") or Path.home() / ".cache/shardlift")
TOOLS = CACHE / "tools/bin"
DEBIAN = CACHE / "tools/debian"
CHROMIUM = CACHE / "browser/chromium"
MODELS = CACHE / "models"
DEV_ENVIRONMENT = CACHE / "dev"
ENGINE_ENVIRONMENT = CACHE / "engine/venv"
ENGINE_PYTHON = ENGINE_ENVIRONMENT / "bin/python"
RAY_ENVIRONMENT = CACHE / "engine-ray/venv"

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
RERANK_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
SPEECH_MODEL = "openai/whisper-tiny"


class SandboxError(Exception):
    """An error for the user of the sandbox. Its message names the cause and the fix."""


def installed(path: Path) -> Path:
    """Returns `path`, or raises an error that says to run `make setup` if it is missing."""
    if not path.exists():
        raise SandboxError(f"{path} is missing. Run: make setup")
    return path


def tool(name: str) -> str:
    return str(installed(TOOLS / name))


def model_folder(name: str) -> Path:
    return installed(MODELS / name)
