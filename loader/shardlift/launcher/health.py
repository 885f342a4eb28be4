"""Checks that vLLM works: with one real request first, and then by polling /health."""

import contextlib
import http.client
import json
import os
import ssl
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.engine_control import SECRET_HEADER
from shardlift.contract.model import Task
from shardlift.errors import ShardliftError
from shardlift.launcher.first_request import Post, first_requests

_FIRST_REQUEST_SECONDS = 1800  # kernels may compile on first use
_OTHER_TASK = (
    "Check that the task {} suits the model: Generate for text, Embed for vectors, Rerank for a "
    "cross-encoder, Classify for labels, Transcribe for speech."
)
_NO_DECODER = "The engine has no audio decoder. Use vLLM's own image, or install vllm[audio]."


@dataclass(frozen=True)
class VllmEndpoint:
    """The address, model name and credentials with which the launcher calls its own vLLM."""

    host: str
    port: int
    model: str
    task: Task
    tls: bool = False
    api_keys: ApiKeys = field(default_factory=ApiKeys)
    secret: str = field(default="", repr=False)

    def request(self, what: str | Post, timeout: float | None = 10) -> tuple[int, str]:
        """Sends a GET for a path, or the given POST, and returns the status and the body.

        Raises OSError if there is no response. HTTP proxy variables are ignored.
        """
        connection = http.client.HTTPConnection(self.host, self.port, timeout=timeout)
        if self.tls:
            # The certificate is not checked: it names vLLM's public address, and the peer is our
            # own child process.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            connection = http.client.HTTPSConnection(
                self.host, self.port, timeout=timeout, context=context
            )
        headers = {SECRET_HEADER: self.secret.encode()}
        if keys := self.api_keys.current():
            headers["Authorization"] = os.fsencode(f"Bearer {keys[0]}")
        try:
            if isinstance(what, Post):
                headers["Content-Type"] = what.content_type.encode()
                connection.request("POST", what.path, what.content, headers)
            else:
                connection.request("GET", what, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
        except http.client.HTTPException as error:
            raise ConnectionError(str(error)) from error
        finally:
            connection.close()


class Health:
    """Checks vLLM on a background thread, and keeps the results in its attributes."""

    def __init__(
        self,
        endpoint: VllmEndpoint,
        on_answer: Callable[[], None] = lambda: None,
        is_near: Callable[[], object] = lambda: True,
    ) -> None:
        """Starts the checks. `on_answer` is called when the first real request has succeeded.

        Until `is_near` says that start-up is almost over, vLLM is polled less often, to save CPU.
        """
        self._endpoint, self._on_answer, self._is_near = endpoint, on_answer, is_near
        self._stopped = threading.Event()
        self.answered_at: float | None = None
        """The Unix time at which the first real request had succeeded."""
        self.answers = 0
        """How many times /health has returned 200 since `answered_at`."""
        self.max_length: int | None = None
        self.refusal: ShardliftError | None = None
        """Set if vLLM runs but rejects the first request, as when the task does not suit it."""
        self.death: str | None = None
        """How vLLM has failed, as the rest of a sentence that begins with "vLLM"."""
        threading.Thread(target=self._watch, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _watch(self) -> None:
        while self._status() != 200:
            if self._stopped.wait(0.01 if self._is_near() else 0.1):
                return
        if not self._first_request():
            return
        self.max_length = self._max_length()
        self.answered_at = time.time()
        self._on_answer()
        while not self._stopped.wait(1) and not self.death:
            status = self._status()
            if status == 200:
                self.answers += 1
            elif status is not None and status >= 500:
                self.death = "lost its engine"

    def _status(self) -> int | None:
        try:
            return self._endpoint.request("/health")[0]
        except OSError:
            return None

    def _max_length(self) -> int | None:
        """Returns the model's context length in tokens. vLLM lists the model before adapters."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            _, text = self._endpoint.request("/v1/models", _FIRST_REQUEST_SECONDS)
            length = int(json.loads(text)["data"][0]["max_model_len"])
            return length if 0 < length < 2**31 else None
        return None

    def _first_request(self) -> bool:
        endpoint = self._endpoint
        try:
            for post in first_requests(endpoint.task, endpoint.model):
                status, text = endpoint.request(post, _FIRST_REQUEST_SECONDS)
                if status != 404:
                    break
        except OSError as error:
            self.death = f"did not answer its first request ({error})"
            return False
        if status >= 500 and status != 501:
            self.death = f"failed its first request with status {status}"
        elif status != 200:
            self.refusal = ShardliftError(
                f"vLLM answered {post.path} with status {status}: {text[:300]}. "
                + (_NO_DECODER if "audio file" in text else _OTHER_TASK.format(endpoint.task)),
                "FirstRequestRefused",
            )
        return status == 200
