"""Sends streamed requests in the background of a test, with the `openai` client and no retries."""

import asyncio
import threading
from collections import Counter

import openai

from sandbox.waiting import wait_for


class Traffic:
    """Simulates `users` clients that each send one request after another.

    A test may set `users` at any time.
    """

    def __init__(self, url, model="chat", api_key="none", tokens=20, most_users=64):
        self.users = 0
        self.tokens = tokens
        self.in_flight = 0
        self.failures = []
        self.answers = Counter()
        """Counts of complete streams by `system_fingerprint`, which is the stand-in's pod."""
        self._model = model
        self._client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=api_key, max_retries=0)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        for number in range(most_users):
            self._submit(self._be_user(number))

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.pause()
        finally:
            self._submit(self._close()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def send(self, tokens=None):
        """Sends one more request, and returns a future of its fingerprint, or of None if it fails.

        Cancel the future to disconnect.
        """
        return self._submit(self._stream(tokens or self.tokens))

    def pause(self):
        """Stops sending, waits for the open streams, and asserts that no request has failed."""
        self.users = 0
        wait_for(lambda: not self.in_flight, "the streams to end", timeout=300)
        assert not self.failures

    def wait_for_more(self, count):
        goal = self.answers.total() + count
        wait_for(lambda: self.failures or self.answers.total() >= goal, "answers", timeout=300)
        assert not self.failures

    def _submit(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    async def _close(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._client.close()

    async def _be_user(self, number):
        while True:
            if number >= self.users or self.failures:
                await asyncio.sleep(0.05)
            else:
                await self._stream(self.tokens)

    async def _stream(self, tokens):
        self.in_flight += 1
        try:
            stream = await self._client.chat.completions.create(
                model=self._model,
                messages=[{"role": "user", "content": "a b c"}],
                max_tokens=tokens,
                stream=True,
                stream_options={"include_usage": True},
                extra_body={"ignore_eos": True},
            )
            chunks = [chunk async for chunk in stream]
            assert chunks[-2].choices[0].finish_reason == "length", f"cut: {chunks[-2:]}"
            assert chunks[-1].usage.completion_tokens == tokens
            fingerprint = chunks[-1].system_fingerprint or "unknown"
            self.answers[fingerprint] += 1
            return fingerprint
        except Exception as error:
            self.failures.append(f"{error!r} from {error.__cause__!r}")
        finally:
            self.in_flight -= 1
