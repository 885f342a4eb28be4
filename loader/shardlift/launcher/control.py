"""Sends control commands (sleep, wake, load an adapter) and other POSTs to a running vLLM."""

import threading
from collections.abc import Callable

from shardlift.contract.engine_control import CONTROL_PATH, ControlRequest
from shardlift.launcher.first_request import Post
from shardlift.launcher.health import VllmEndpoint

_MESSAGE_LENGTH = 600


class Call:
    """One POST to vLLM, sent on its own thread so that the launcher can keep watching vLLM.

    When the request is over, `ended` is set and `on_end` is called. Then `answer` is the response's
    body, and `failure` is None if the status was 200.
    """

    def __init__(
        self,
        endpoint: VllmEndpoint,
        what: ControlRequest | Post,
        seconds: float | None,
        on_end: Callable[[], None],
    ) -> None:
        self.ended = False
        self.answer = ""
        self.failure: str | None = None
        post = (
            what if isinstance(what, Post) else Post(CONTROL_PATH, what.model_dump_json().encode())
        )

        def call() -> None:
            try:
                status, self.answer = endpoint.request(post, seconds)
                if status != 200:
                    self.failure = self.answer.strip('"')[:_MESSAGE_LENGTH] or f"status {status}"
            except OSError as error:
                self.failure = f"it did not answer ({error})"
            self.ended = True
            on_end()

        threading.Thread(target=call, daemon=True).start()
