"""The launcher's side of the control route."""

import threading
from collections.abc import Callable

from shardlift.engine.front.control import CONTROL_PATH, Order
from shardlift.engine.launch.first_request import Post
from shardlift.engine.launch.health import Endpoint

_MESSAGE_LENGTH = 600


class Call:
    """An order that is under way. The launcher goes on watching vLLM meanwhile."""

    def __init__(
        self, endpoint: Endpoint, order: Order, seconds: float | None, on_end: Callable[[], None]
    ) -> None:
        self.ended = False
        self.failure: str | None = None

        def call() -> None:
            try:
                post = Post(CONTROL_PATH, order.model_dump_json().encode())
                status, text = endpoint.request(post, seconds)
                self.failure = None if status == 200 else text.strip('"')[:_MESSAGE_LENGTH]
            except OSError as error:
                self.failure = f"it did not answer ({error})"
            self.ended = True
            on_end()

        threading.Thread(target=call, daemon=True).start()
