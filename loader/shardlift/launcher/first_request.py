"""Builds the smallest request that shows that an engine can do its task. No I/O."""

import io
import json
import wave
from dataclasses import dataclass

from shardlift.contract.model import Task

_SAMPLE_RATE = 16_000  # the rate that speech models use, so that nothing is resampled
_BOUNDARY = "shardlift-first-request"


@dataclass(frozen=True)
class Post:
    """The path and body of a POST to vLLM."""

    path: str
    content: bytes
    content_type: str = "application/json"


def first_requests(task: Task, model: str) -> list[Post]:
    """Returns the requests to try, in order. The first whose route exists is the one to use."""

    def post(path: str, **body: object) -> Post:
        return Post(path, json.dumps(body | {"model": model}).encode())

    match task:
        case "Generate":
            return [post("/v1/completions", prompt="Hello", max_tokens=1, temperature=0)]
        case "Embed":
            return [post("/v1/embeddings", input="Hello")]
        case "Rerank":
            return [post("/rerank", query="Hello", documents=["Hello"])]
        case "Classify":  # a model that labels each token has only the second route
            tokens = post("/pooling", input="Hello", task="token_classify")
            return [post("/classify", input="Hello"), tokens]
        case "Transcribe":
            return [_transcription(model)]


def _transcription(model: str) -> Post:
    fields = {"model": model, "language": "en", "temperature": "0", "max_completion_tokens": "1"}
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts.append(('name="file"; filename="silence.wav"', _second_of_silence()))
    content = b"".join(
        f"--{_BOUNDARY}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode()
        + data
        + b"\r\n"
        for names, data in parts
    )
    return Post(
        "/v1/audio/transcriptions",
        content + f"--{_BOUNDARY}--\r\n".encode(),
        f"multipart/form-data; boundary={_BOUNDARY}",
    )


def _second_of_silence() -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(bytes(2 * _SAMPLE_RATE))
    return file.getvalue()
