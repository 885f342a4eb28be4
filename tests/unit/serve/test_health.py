"""The first request, against a server that has only the routes that a test gives it."""

import io
import wave

import pytest
from aiohttp import web

from sandbox.waiting import wait_for
from shardlift.launcher.health import Health, VllmEndpoint
from tests.support.scripted_endpoint import error, scripted_endpoint


@pytest.fixture
def first_request():
    def run(task, routes):
        async def answer(request, body):
            reply = routes.get(request.path, lambda _: error(404, "Not Found"))(body)
            return web.json_response({}) if reply is None else reply

        server.intercept = answer
        health = Health(VllmEndpoint("127.0.0.1", int(server.url.rpartition(":")[2]), "a/b", task))
        wait_for(lambda: health.answered_at or health.refusal or health.death)
        health.stop()
        return health

    with scripted_endpoint() as server:
        yield run


def test_a_classifier_of_tokens_is_asked_on_the_route_that_it_has(first_request):
    bodies = []
    assert first_request("Classify", {"/pooling": bodies.append}).answered_at
    assert bodies == [{"model": "a/b", "input": "Hello", "task": "token_classify"}]


def test_an_engine_without_the_tasks_route_is_refused_naming_the_task(first_request):
    refusal = first_request("Rerank", {"/v1/completions": lambda _: None}).refusal
    assert "/rerank with status 404" in str(refusal)
    assert "the task Rerank" in str(refusal)


def test_an_engine_that_cannot_decode_sound_is_told_so(first_request):
    def cannot_decode(form):
        with wave.open(io.BytesIO(form["file"].file.read())) as sound:
            assert (form["model"], sound.getnframes()) == ("a/b", sound.getframerate())
        return error(400, "Invalid or unsupported audio file.")

    health = first_request("Transcribe", {"/v1/audio/transcriptions": cannot_decode})
    assert "install vllm[audio]" in str(health.refusal)
