"""The stand-in's OpenAI routes. Each character of a prompt counts as one token."""

import asyncio
import contextlib
import json
import os
import random
import socket
import time
import uuid
from types import SimpleNamespace

from prometheus_client import CONTENT_TYPE_LATEST, Counter, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from vllm.entrypoints.models import Models
from vllm.faults import EngineDeadError

ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}


class OutputProcessor:
    """Keeps a state for each unfinished sequence, as vLLM's class of this name does."""

    def __init__(self):
        self.request_states = {}

    def add_request(self, request):
        self.request_states[request.request_id] = SimpleNamespace(
            prompt_len=request.prompt_len,
            is_prefilling=True,
            stats=SimpleNamespace(num_generation_tokens=0),
        )


class Api:
    def __init__(self, scheduler, models, max_length, api_key):
        self.scheduler = scheduler
        self.models = models
        self.max_length = max_length
        self.api_key = api_key
        self.word = " " + os.environ.get("STANDIN_WORD", "word")
        self.processor = scheduler.output_processor = OutputProcessor()
        prompt_tokens = Counter("vllm:prompt_tokens", "", ("engine", "model_name"))
        self.prompt_tokens = prompt_tokens.labels("0", models[0])
        routes = [
            Route("/health", self.health),
            Route("/metrics", self.metrics),
            Route("/v1/models", self.list_models),
            Route("/v1/completions", self.complete, methods=["POST"]),
            Route("/v1/chat/completions", self.complete, methods=["POST"]),
            Route("/v1/embeddings", self.embed, methods=["POST"]),
            Route("/v1/responses/{id}", self.find_response),
            Route("/v1/responses/{id}/cancel", self.find_response, methods=["POST"]),
            Route("/tokenize", self.tokenize, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={HTTPException: self.explain})
        self.app.state.engine_client = scheduler
        self.app.state.openai_serving_models = self.adapters = Models()
        self.app.add_middleware(self.guarded)

    def guarded(self, app):
        async def guard(scope, receive, send):
            key = dict(scope["headers"]).get(b"authorization", b"").decode().removeprefix("Bearer ")
            if self.api_key and scope["path"].startswith("/v1") and key != self.api_key:
                await JSONResponse({"error": "Unauthorized"}, 401)(scope, receive, send)
            else:
                await app(scope, receive, send)

        return guard

    async def explain(self, request, error):
        code = error.status_code
        body = {"message": error.detail, "type": ERROR_TYPES.get(code), "param": None, "code": code}
        return JSONResponse({"error": body}, code)

    async def health(self, request):
        return Response(status_code=503 if self.scheduler.errored else 200)

    async def metrics(self, request):
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    async def list_models(self, request):
        card = {
            "object": "model",
            "created": 0,
            "owned_by": "vllm",
            "max_model_len": self.max_length,
        }
        cards = [{"id": id, **card} for id in self.models]
        cards += [
            {"id": id, "root": each.path, **card}
            for id, each in self.adapters.lora_requests.items()
        ]
        return JSONResponse({"object": "list", "data": cards})

    async def find_response(self, request):
        message = f"Response with id '{request.path_params['id']}' not found."
        error = {"type": "invalid_request_error", "param": "response_id", "code": 404}
        return JSONResponse({"error": {"message": message, **error}}, 404)

    async def generate(self, asked, wanted):
        """Runs one sequence, and yields once a token. With `wanted` 0, it only reads the prompt."""
        request = SimpleNamespace(request_id=uuid.uuid4().hex, prompt_len=asked)
        self.processor.add_request(request)
        state = self.processor.request_states[request.request_id]
        try:
            async with contextlib.aclosing(self.scheduler.generate(wanted or 1)) as tokens:
                async for _ in tokens:
                    if state.is_prefilling:
                        state.is_prefilling = False
                        self.prompt_tokens.inc(asked)
                    if wanted:
                        state.stats.num_generation_tokens += 1
                        yield
        finally:
            del self.processor.request_states[request.request_id]

    async def generate_whole(self, request, asked, wanted):
        """Runs one sequence, and returns its number of tokens. A client's disconnect aborts it."""

        async def count():
            return len([None async for _ in self.generate(asked, wanted)])

        work, hang_up = asyncio.create_task(count()), asyncio.create_task(request.receive())
        done, pending = await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        return work.result() if work in done else 0

    async def tokenize(self, request):
        tokens = list(map(ord, (await self.admit(request, "prompt"))["prompt"]))
        return JSONResponse(
            {"count": len(tokens), "max_model_len": self.max_length, "tokens": tokens}
        )

    async def embed(self, request):
        body = await self.admit(request, "input")
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        asked = sum(map(len, texts))
        await self.generate_whole(request, asked, 0)
        data = [
            {"index": index, "object": "embedding", "embedding": vector_of(text)}
            for index, text in enumerate(texts)
        ]
        usage = count_usage(asked, 0)
        return JSONResponse(
            {"object": "list", "model": body["model"], "data": data, "usage": usage}
        )

    async def complete(self, request):
        chat = "chat" in request.url.path
        body = await self.admit(request, "messages" if chat else "prompt")
        prompt = [message["content"] for message in body["messages"]] if chat else [body["prompt"]]
        asked = sum(map(len, prompt))
        wanted = body.get("max_completion_tokens") or body.get("max_tokens") or 16
        if asked + wanted > self.max_length:
            raise HTTPException(400, f"This model's maximum context length is {self.max_length}.")
        head = {
            "id": f"{'chatcmpl' if chat else 'cmpl'}-{uuid.uuid4().hex}",
            "object": "chat.completion" if chat else "text_completion",
            "created": int(time.time()),
            "model": body["model"],
            "system_fingerprint": socket.gethostname(),
        }
        if body.get("stream"):
            with_usage = (body.get("stream_options") or {}).get("include_usage")
            events = self.stream(head, chat, asked, wanted, with_usage)
            return StreamingResponse(events, media_type="text/event-stream")
        made = await self.generate_whole(request, asked, wanted)
        reason = "length" if made == wanted else "abort"
        word = " nonsense" if self.scheduler.is_garbled else self.word
        choices = [choice(word * made, "message" if chat else None, reason)]
        return JSONResponse(head | {"choices": choices, "usage": count_usage(asked, made)})

    async def stream(self, head, chat, asked, wanted, with_usage):
        def event(**fields):
            kind = "chat.completion.chunk" if chat else head["object"]
            return f"data: {json.dumps(head | {'object': kind} | fields)}\n\n"

        field, made = "delta" if chat else None, 0
        try:
            async with contextlib.aclosing(self.generate(asked, wanted)) as tokens:
                async for _ in tokens:
                    made += 1
                    reason = "length" if made == wanted else None
                    yield event(choices=[choice(self.word, field, reason)])
        except EngineDeadError:
            yield 'data: {"error": {"message": "The engine has died.", "code": 500}}\n\n'
        else:
            if 0 < made < wanted:
                yield event(choices=[choice("", field, "abort")])
            if with_usage:
                yield event(choices=[], usage=count_usage(asked, made))
        yield "data: [DONE]\n\n"

    async def admit(self, request, required):
        try:
            body = {"model": self.models[0]} | await request.json()
        except (ValueError, TypeError):
            raise HTTPException(400, "The body is not a JSON object.") from None
        if required not in body:
            raise HTTPException(400, f"Field required: {required}")
        if body["model"] not in (*self.models, *self.adapters.lora_requests):
            raise HTTPException(404, f"The model `{body['model']}` does not exist.")
        if not self.scheduler.accepting:
            raise HTTPException(500, "The engine is shutting down.")
        return body


def choice(text, field, finish_reason):
    content = {field: {"role": "assistant", "content": text}} if field else {"text": text}
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def count_usage(asked, made):
    return {"prompt_tokens": asked, "completion_tokens": made, "total_tokens": asked + made}


def vector_of(text):
    numbers = random.Random(str(text))
    return [numbers.gauss(0, 0.25) for _ in range(16)]
