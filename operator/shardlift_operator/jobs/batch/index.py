"""The stored index: FAISS vectors, their chunks as JSON Lines, and a manifest written last."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import numpy.typing as npt
from pydantic import Field, ValidationError

from shardlift.contract.record import Record
from shardlift.errors import ShardliftError
from shardlift.transfer.location import Location
from shardlift_operator.contract.batch import INDEX_MANIFEST
from shardlift_operator.jobs.batch.requests import json_line
from shardlift_operator.jobs.batch.routes import EMBEDDINGS
from shardlift_operator.jobs.endpoint import EndpointClient, Json

_VERSIONS = "versions"
_VECTORS, _CHUNKS = "vectors.faiss", "chunks.jsonl"
_PROBE_TEXT = "The harbour pilot counted 47 lanterns, then rewrote main() before the tide turned."
# One model's vectors have a cosine similarity of 0.9999 or more across dtypes and devices. Those of
# closely related models stay under 0.9.
_SAME_MODEL_SIMILARITY = 0.99

Vectors = npt.NDArray[np.float32]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Embedder(Record):
    """An embedding model, identified by its vector for a fixed text.

    The name is not enough, since one name can serve any weights.
    """

    name: str
    probe: tuple[float, ...]

    def matches(self, other: "Embedder") -> bool:
        if len(self.probe) != len(other.probe):
            return False
        return float(np.dot(self.probe, other.probe)) >= _SAME_MODEL_SIMILARITY


class IndexManifest(Record):
    """Describes a published index. Its checksums name the folder that holds the index's files."""

    format_version: Literal[1] = 1
    embedder: Embedder
    chunks: int
    vectors_sha256: Digest
    chunks_sha256: Digest

    @property
    def folder(self) -> str:
        return f"{_VERSIONS}/{self.vectors_sha256[:12]}{self.chunks_sha256[:12]}"


def embedding_body(text: str) -> Json:
    return {"input": text, "encoding_format": "base64", "truncate_prompt_tokens": -1}


def unit_vector(body: Json) -> Vectors:
    """Returns the first embedding in a reply's body, scaled to length 1."""
    embedding = body["data"][0]["embedding"]
    if isinstance(embedding, str):
        embedding = np.frombuffer(base64.b64decode(embedding), "<f4")
    vector = np.array(embedding, np.float32)
    vector /= np.linalg.norm(vector) or 1
    return vector


def identify(endpoint: EndpointClient) -> Embedder:
    """Identifies the endpoint's embedding model, by having it embed the fixed probe text."""
    [body] = endpoint.require_all(
        EMBEDDINGS, [embedding_body(_PROBE_TEXT)], "embed text (is its task Embed?)"
    )
    probe = tuple(round(float(value), 6) for value in unit_vector(body))
    return Embedder(name=endpoint.server.model, probe=probe)


def publish(results: Iterable[Json], embedder: Embedder, index: Location, scratch: Path) -> None:
    """Builds an index from the embedding results and uploads it, with its manifest last.

    Readers see either the old index or the new one. The previous version's files are kept for
    readers that are still downloading them.
    """
    import faiss

    vectors = faiss.IndexFlatIP(len(embedder.probe))
    with (scratch / _CHUNKS).open("wb") as chunks:
        for result in results:
            vectors.add(unit_vector(result["response"]["body"])[np.newaxis])
            chunks.write(json_line(result["sources"][0]))
    faiss.write_index(vectors, str(scratch / _VECTORS))
    manifest = IndexManifest(
        embedder=embedder,
        chunks=vectors.ntotal,
        vectors_sha256=_sha256(scratch / _VECTORS),
        chunks_sha256=_sha256(scratch / _CHUNKS),
    )
    try:
        previous = read_manifest(index)
    except ShardliftError as error:
        if error.reason not in ("IndexNotFound", "InvalidIndex"):
            raise
        previous = manifest
    for name in (_VECTORS, _CHUNKS):
        index.upload(scratch / name, f"{manifest.folder}/{name}")
    index.write(INDEX_MANIFEST, manifest.model_dump_json().encode())
    versions = index.child(_VERSIONS)
    for entry in versions.list():
        folder, _, name = f"{_VERSIONS}/{entry.path}".rpartition("/")
        if name in (_VECTORS, _CHUNKS) and folder not in (manifest.folder, previous.folder):
            versions.delete(entry.path)


def read_manifest(index: Location) -> IndexManifest:
    if index.stat(INDEX_MANIFEST) is None:
        raise ShardliftError(
            f"there is no index at {index.uri}. Make one with mode Index", "IndexNotFound"
        )
    try:
        return IndexManifest.model_validate_json(index.read(INDEX_MANIFEST))
    except ValidationError as error:
        newer = any(problem["loc"] == ("formatVersion",) for problem in error.errors())
        cause = "is from a newer Shardlift. Upgrade, or" if newer else "is damaged. Please"
        raise ShardliftError(
            f"{index.uri}/{INDEX_MANIFEST} {cause} build the index again", "InvalidIndex"
        ) from None


def require_same_model(manifest: IndexManifest, embedder: Embedder, index: Location) -> None:
    if not manifest.embedder.matches(embedder):
        raise ShardliftError(
            f"the index at {index.uri} was made with another embedding model (served as "
            f"{manifest.embedder.name}) than the one now served as {embedder.name}. "
            "Use that model, or build the index again",
            "EmbeddingModelMismatch",
        )


class Index:
    """A downloaded and verified index. Its vectors are in memory, and its chunks stay on disk."""

    def __init__(self, index: Location, manifest: IndexManifest, scratch: Path) -> None:
        import faiss

        for name, digest in {
            _VECTORS: manifest.vectors_sha256,
            _CHUNKS: manifest.chunks_sha256,
        }.items():
            index.download(f"{manifest.folder}/{name}", scratch / name)
            if _sha256(scratch / name) != digest:
                raise ShardliftError(
                    f"{index.uri}/{manifest.folder}/{name} is damaged. Build the index again",
                    "InvalidIndex",
                )
        # Other FAISS index types can name files to open, so only the flat one is read.
        with (scratch / _VECTORS).open("rb") as vectors:
            if vectors.read(4) != b"IxFI":
                raise ShardliftError(
                    f"{index.uri} holds no flat FAISS index. Build it again", "InvalidIndex"
                )
        self._vectors = faiss.read_index(str(scratch / _VECTORS))
        self._chunks = (scratch / _CHUNKS).open("rb")
        self._offsets = np.cumsum([0, *(len(line) for line in self._chunks)])

    def search(self, queries: Sequence[Vectors], top_k: int) -> list[list[Json]]:
        """Returns the nearest chunks for each query, best first."""
        import faiss

        if not queries:
            return []
        # Many threads search at once. FAISS would give each of them a further thread per core.
        faiss.omp_set_num_threads(1)
        scores, numbers = self._vectors.search(np.stack(queries), top_k)
        return [
            [
                self._chunk(number) | {"score": round(float(score), 4)}
                for score, number in zip(*hits, strict=True)
                if number >= 0
            ]
            for hits in zip(scores, numbers, strict=True)
        ]

    def _chunk(self, number: int) -> Json:
        start, end = self._offsets[number : number + 2]
        chunk: Json = json.loads(os.pread(self._chunks.fileno(), end - start, start))
        return chunk


def _sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
