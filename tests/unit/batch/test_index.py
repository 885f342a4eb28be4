import logging
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift_operator.contract.batch import BatchTask
from shardlift_operator.jobs.batch import index
from shardlift_operator.jobs.batch.answers import answer_all
from shardlift_operator.jobs.batch.documents import chunk_requests, read_documents, split
from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.batch.retrieval import Retriever
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig
from tests.support.scripted_endpoint import MODEL, scripted_endpoint

STORED = Path(__file__).parent / "fixtures" / "index-v1"


@pytest.fixture
def server():
    with scripted_endpoint() as running:
        yield running


@pytest.fixture
def endpoint(server):
    with EndpointClient(EndpointConfig(server.url, MODEL), 4) as connected:
        yield connected


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "index")


def open_index(folder, scratch):
    location = open_location(str(folder))
    return index.Index(location, index.read_manifest(location), scratch)


def publish(endpoint, text, folder, scratch):
    results = answer_all(list(chunk_requests("a.md", text, 50, 10)), 1, endpoint, None)
    index.publish(results, index.identify(endpoint), open_location(str(folder)), scratch)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab .\n。", min_size=1, max_size=400), st.integers(20, 60), st.integers(0, 10))
def test_chunks_cover_the_text_within_their_size_and_overlap(text, size, overlap):
    spans = list(split(text, size, overlap))
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(0 < end - start <= size for start, end in spans)
    for (_, end), (start, _) in zip(spans, spans[1:], strict=False):  # noqa: RUF007
        assert overlap // 2 <= end - start <= overlap


def test_a_chunk_knows_the_line_where_it_starts():
    text = "".join(f"line {number}\n" for number in range(1, 60))
    sources = [request.sources[0] for request in chunk_requests("a.py", text, 80, 20)]
    assert len(sources) > 5
    assert all(source["text"].startswith(f"line {source['line']}\n") for source in sources)


def test_only_visible_text_files_are_indexed(tmp_path, caplog):
    files = {
        "a.md": "Ранг".encode("utf-16"),
        "code/b.py": b"x = 1\r\n",
        "logo.png": b"\x89PNG\0",
        ".env": b"KEY=1",
        "index/preview.html": b"<p>",
    }
    documents = open_location(str(tmp_path / "docs"))
    for path, content in files.items():
        documents.write(path, content)
    task = BatchTask(input="", output="", endpoint="", model="")
    with caplog.at_level(logging.WARNING):
        found = list(read_documents(documents, documents.child("index"), task, tmp_path))
    assert [request.sources[0]["text"] for request in found] == ["Ранг", "x = 1"]
    assert "Skipped: logo.png" in caplog.text


@pytest.mark.parametrize(("length", "paths"), [(99, ["bees.md", "tides.md"]), (24, ["bees.md"])])
def test_a_version_1_index_fills_a_prompt_as_far_as_the_answer_leaves_room(
    server, endpoint, tmp_path, length, paths
):
    server.max_length = length
    request = BatchRequest(
        "q", body={"max_tokens": 10}, question="honey bees", frame=["Use: ", " Go."]
    )
    [row] = answer_all([request], 1, endpoint, Retriever(open_index(STORED, tmp_path), endpoint, 9))
    assert [source["path"] for source in row["sources"]] == paths
    [prompt] = server.prompts
    assert prompt.startswith("Use: [bees.md]\nBees make honey")
    assert len(prompt.split()) + 10 <= length


def test_a_row_with_no_room_for_a_passage_says_so(server, endpoint, tmp_path):
    server.max_length = 12
    request = BatchRequest("q", body={"max_tokens": 10}, question="honey", frame=["", ""])
    [row] = answer_all([request], 1, endpoint, Retriever(open_index(STORED, tmp_path), endpoint, 2))
    assert "has room for 2 beside the answer" in row["error"]["message"]


def test_another_model_under_the_same_name_is_refused(server, endpoint):
    location = open_location(str(STORED))
    manifest = index.read_manifest(location)
    index.require_same_model(manifest, index.identify(endpoint), location)
    server.embedding_seed = 1
    with pytest.raises(ShardliftError, match="made with another embedding model"):
        index.require_same_model(manifest, index.identify(endpoint), location)


@pytest.mark.parametrize("name", ["vectors.faiss", "chunks.jsonl", "index.json"])
def test_a_damaged_index_is_refused(stored, tmp_path, name):
    [file] = stored.rglob(name)
    file.write_bytes(file.read_bytes()[:-2])
    with pytest.raises(ShardliftError, match=f"{name} is damaged"):
        open_index(stored, tmp_path)


def test_an_index_from_a_newer_version_is_refused(stored, tmp_path):
    (stored / "index.json").write_text('{"formatVersion": 2}')
    with pytest.raises(ShardliftError, match="newer Shardlift"):
        open_index(stored, tmp_path)


def test_a_rebuild_spares_readers_of_the_index_before_it(endpoint, stored, tmp_path):
    location = open_location(str(stored))
    first = index.read_manifest(location)
    publish(endpoint, "second", stored, tmp_path)
    index.Index(location, first, tmp_path)
    publish(endpoint, "third", stored, tmp_path)
    assert len(list((stored / "versions").iterdir())) == 2
    assert not (stored / first.folder).exists()


def test_a_rebuild_that_dies_leaves_the_old_index_whole(endpoint, stored, tmp_path, monkeypatch):
    location = open_location(str(stored))
    before, upload = index.read_manifest(location), type(location).upload

    def die_half_way(self, file, path):
        if path.endswith("chunks.jsonl"):
            raise KeyboardInterrupt
        upload(self, file, path)

    monkeypatch.setattr(type(location), "upload", die_half_way)
    with pytest.raises(KeyboardInterrupt):
        publish(endpoint, "second", stored, tmp_path)
    assert index.read_manifest(location) == before
    open_index(stored, tmp_path)
