"""An OpenAI-compatible server whose faults a test chooses.

It echoes prompts, embeds by hashing words, scores by shared words, transcribes a file as its bytes,
and counts a word as a token. tests/cluster/test_batch.py and tests/engine/serve/test_tasks.py check
the shape of its replies against real vLLM.
"""

import asyncio
import base64
import contextlib
import re
import struct
import threading
import zlib

from aiohttp import web

MODEL = "echo"


def error(status, message, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def _overlap(query, text):
    return float(len(set(query.split()) & set(text.split())))


class ScriptedEndpoint:
    def __init__(self):
        self.url = ""
        self.key = None
        self.max_length = 4096
        self.embedding_seed = 0
        self.intercept = None
        """An async function of the request and its body. What it returns replaces the reply."""
        self.bodies = []
        self.client_ports = set()
        self.in_flight = self.most_in_flight = 0

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies if "messages" in body]

    async def handle(self, request):
        if self.key and request.headers.get("Authorization") != f"Bearer {self.key}":
            return error(401, "Unauthorized")
        if request.path in ("/v1/models", "/health"):
            return web.json_response({"data": [{"id": MODEL}]})
        body = dict(await request.post()) or await request.json()
        self.client_ports.add(request.transport.get_extra_info("peername")[1])
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if self.intercept and (response := await self.intercept(request, body)) is not None:
                return response
            return self._reply(request.path, body)
        finally:
            self.in_flight -= 1

    def _reply(self, path, body):
        if body["model"] != MODEL:
            return error(404, f"The model `{body['model']}` does not exist.")
        if path == "/v1/audio/transcriptions":
            return web.json_response({"text": body["file"].file.read().decode()})
        if path == "/v1/score":
            scores = [_overlap(body["queries"], text) for text in body["documents"]]
            return web.json_response({"data": [{"score": score} for score in scores]})
        if path == "/v1/rerank":
            results = [
                {"relevance_score": _overlap(body["query"], text), "document": {"text": text}}
                for text in body["documents"]
            ]
            return web.json_response({"results": results})
        text = body["messages"][-1]["content"] if "messages" in body else body.get("prompt")
        if path == "/tokenize":
            tokens = [zlib.crc32(word.encode()) % 1000 for word in text.split()]
            return web.json_response(
                {"count": len(tokens), "tokens": tokens, "max_model_len": self.max_length}
            )
        self.bodies.append(body)
        if path == "/v1/embeddings":
            return web.json_response({"data": [{"embedding": self._embed(body["input"])}]})
        if len(text.split()) > self.max_length:
            return error(400, f"This model's maximum context length is {self.max_length} tokens.")
        choice = {"message": {"content": text}} if "messages" in body else {"text": text}
        return web.json_response({"id": "echo-1", "choices": [choice]})

    def _embed(self, text):
        vector = [0.0] * 256
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode(), self.embedding_seed) % 256] += 1
        return base64.b64encode(struct.pack("<256f", *vector)).decode()


@contextlib.contextmanager
def scripted_endpoint(port=0):
    endpoint, loop = ScriptedEndpoint(), asyncio.new_event_loop()
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", endpoint.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port).start())
    endpoint.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield endpoint
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
