"""Puts an index's nearest chunks into each prompt, as many as the model's length allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shardlift_operator.jobs.batch.index import Index, embedding_body, unit_vector
from shardlift_operator.jobs.batch.requests import BatchRequest, user_message
from shardlift_operator.jobs.batch.routes import EMBEDDINGS
from shardlift_operator.jobs.endpoint import EndpointClient, Json


@dataclass(frozen=True)
class Retriever:
    index: Index
    embedder: EndpointClient
    top_k: int

    def add_passages(
        self, requests: Sequence[BatchRequest], model: EndpointClient
    ) -> list[BatchRequest]:
        """Returns the requests with their passages added, or with a `problem` where that failed."""
        found = self._search(requests)
        # vLLM silently shortens an answer that does not fit in the model's length. So the prompts
        # are measured first, and each that is too long loses its weakest passages until it fits.
        unmeasured = [number for number, request in enumerate(found) if not request.problem]
        while unmeasured:
            replies = model.post_all([("/tokenize", _messages(found[n])) for n in unmeasured])
            shortened = []
            for number, reply in zip(unmeasured, replies, strict=True):
                request = found[number]
                passages = request.sources or []
                available = reply.body.get("max_model_len", 0) - request.body["max_tokens"]
                if reply.ok and reply.body["count"] <= available:
                    found[number] = replace(request, body=request.body | _messages(request))
                elif len(passages) > 1 and reply.status in (200, 400):
                    found[number] = replace(request, sources=passages[:-1])
                    shortened.append(number)
                elif reply.ok:
                    problem = (
                        f"with one passage the prompt has {reply.body['count']} tokens, but the "
                        f"model has room for {max(available, 0)} beside the answer. "
                        "Lower the token limit, or index smaller chunks"
                    )
                    found[number] = replace(request, sources=[], problem=problem)
                else:
                    problem = f"vLLM's /tokenize could not measure the prompt: {reply.message}"
                    found[number] = replace(request, sources=[], problem=problem)
            unmeasured = shortened
        return found

    def _search(self, requests: Sequence[BatchRequest]) -> list[BatchRequest]:
        found = [replace(request, sources=[]) for request in requests]
        valid = [number for number, request in enumerate(found) if not request.problem]
        calls = [(EMBEDDINGS, embedding_body(found[number].question)) for number in valid]
        queries = {}
        for number, reply in zip(valid, self.embedder.post_all(calls), strict=True):
            if reply.ok:
                queries[number] = unit_vector(reply.body)
            else:
                problem = f"the question could not be embedded: {reply.message}"
                found[number] = replace(found[number], problem=problem)
        hits = self.index.search(list(queries.values()), self.top_k)
        for number, passages in zip(queries, hits, strict=True):
            found[number] = replace(found[number], sources=passages)
        return found


def _messages(request: BatchRequest) -> Json:
    passages = (f"[{source['path']}]\n{source['text']}" for source in request.sources or [])
    last = user_message("\n\n".join(passages).join(request.frame or []))
    tools = {"tools": request.body["tools"]} if "tools" in request.body else {}
    return tools | {"messages": request.body.get("messages", []) + last["messages"]}
