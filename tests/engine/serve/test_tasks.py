"""Reranking, classifying and transcribing from shards, against transformers on the checkpoint.

The requests are rows of a batch, so they also show that vLLM takes what a batch sends.
"""

import base64
import wave
from pathlib import Path

import numpy as np
import pytest

from sandbox.paths import RERANK_MODEL, SPEECH_MODEL, model_folder
from shardlift.contract.model import ModelSettings
from shardlift_operator.contract.batch import BatchTask
from shardlift_operator.jobs.batch.answers import answer_all
from shardlift_operator.jobs.batch.requests import RequestBuilder
from shardlift_operator.jobs.batch.rows import InputRow
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig
from tests.engine.serve.replicas import preprocess, serve_task

QUERY = "How many people live in Berlin?"
DOCUMENTS = ["Cats sleep for most of the day.", "Berlin has about 3.7 million inhabitants."]
SPEECH = Path(__file__).with_name("weather.wav")
"""Made with: flite -voice rms -t "The weather is nice today." -o weather.wav"""


@pytest.fixture
def serve(start, engine_environment, tmp_path):
    """Slices and serves a model, and returns a function that answers one row of a batch."""

    def serve(name, task):
        options = ("--tp-degree=1", f"--task={task}", "--dtype=float32")
        artifact = preprocess(model_folder(name), tmp_path / "shards", engine_environment, *options)
        settings = ModelSettings(task=task, dtype="float32")
        replica = start(serve_task(artifact, settings=settings)).wait_ready()
        assert replica.report().weights == "Shards"
        builder = RequestBuilder(BatchTask(endpoint="", model="", input="", output=""))

        def ask(url, **body):
            request = builder.build(InputRow("line 1", {"url": url, "body": body}), 1)
            with EndpointClient(EndpointConfig(replica.url, "model"), concurrency=1) as endpoint:
                [row] = answer_all([request], 1, endpoint, None)
            assert row["error"] is None
            return row["response"]["body"]

        return ask

    return serve


def logits_of(*texts):
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = model_folder(RERANK_MODEL)
    tokens = AutoTokenizer.from_pretrained(folder)(*texts, padding=True, return_tensors="pt")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    return model(**tokens).logits[:, 0].tolist()


def test_a_cross_encoder_ranks_as_in_transformers(serve):
    ask = serve(RERANK_MODEL, "Rerank")
    expected = logits_of([QUERY] * 2, DOCUMENTS)

    ranked = ask("/v2/rerank", query=QUERY, documents=DOCUMENTS)["results"]
    assert [each["document"]["text"] for each in ranked] == DOCUMENTS[::-1]
    assert [each["relevance_score"] for each in ranked] == pytest.approx(expected[::-1], abs=1e-3)
    scored = ask("/score", queries=QUERY, documents=DOCUMENTS)["data"]
    assert [each["score"] for each in scored] == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_classifier_labels_as_in_transformers(serve):
    labelled = serve(RERANK_MODEL, "Classify")("/classify", input=DOCUMENTS)["data"]
    assert [each["probs"][0] for each in labelled] == pytest.approx(logits_of(DOCUMENTS), abs=1e-3)
    assert {each["label"] for each in labelled} == {"LABEL_0"}


@pytest.mark.slow
def test_whisper_hears_what_it_hears_in_transformers(serve):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    sound = f"data:audio/wav;base64,{base64.b64encode(SPEECH.read_bytes()).decode()}"
    ask = serve(SPEECH_MODEL, "Transcribe")
    heard = ask("/v1/audio/transcriptions", file_url=sound, language="en", temperature=0)["text"]

    with wave.open(str(SPEECH)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
    folder = model_folder(SPEECH_MODEL)
    processor = WhisperProcessor.from_pretrained(folder)
    features = processor(samples, sampling_rate=16_000, return_tensors="pt")
    tokens = WhisperForConditionalGeneration.from_pretrained(folder).generate(
        **features, language="en"
    )
    assert heard.strip() == processor.decode(tokens[0], skip_special_tokens=True).strip()
    assert "weather is nice" in heard
