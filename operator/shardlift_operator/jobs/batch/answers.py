"""Sends a batch's requests, and builds each result in OpenAI's batch output format."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jsonschema
import referencing
import referencing.exceptions

from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointReply, Json

if TYPE_CHECKING:
    from shardlift_operator.jobs.batch.retrieval import Retriever


def answer_all(
    requests: Sequence[BatchRequest],
    first_row: int,
    endpoint: EndpointClient,
    retriever: "Retriever | None",
) -> list[Json]:
    """Sends the valid requests, and returns a result row for every request, in order."""
    if retriever:
        requests = retriever.add_passages(requests, endpoint)
    calls = [(request.path, request.body) for request in requests if not request.problem]
    replies = iter(endpoint.post_all(calls))
    return [
        result_row(number, request, None if request.problem else next(replies))
        for number, request in enumerate(requests, first_row)
    ]


def result_row(number: int, request: BatchRequest, reply: EndpointReply | None) -> Json:
    """Returns one row of the output. `reply` is None for an invalid row, which was not sent."""
    row: Json = {
        "id": f"batch_req_{number}",
        "custom_id": request.custom_id,
        "response": None,
        "error": None,
    }
    if reply is not None and reply.status:
        row["response"] = {
            "status_code": reply.status,
            "request_id": str(reply.body.get("id", "")),
            "body": reply.body,
        }
    if reply is None:
        row["error"] = {"code": "invalid_row", "message": request.problem}
    elif not reply.ok:
        code = "request_rejected" if 400 <= reply.status < 500 else "server_error"
        row["error"] = {"code": code, "message": reply.message}
    elif problem := _schema_problem(request.body, reply.body):
        row["error"] = {"code": "invalid_answer", "message": problem}
    if request.sources is not None:
        row["sources"] = request.sources
    return row


def answer_text(body: Json) -> str | None:
    match body:
        case {"choices": [{"message": {"content": str(text)}} | {"text": str(text)}, *_]}:
            return text
    return None


def _schema_problem(request: Json, reply: Json) -> str | None:
    """Returns why the answer does not fit the request's JSON schema, or None if it does.

    The server constrains the answer by the schema, but still cuts it off at the token limit.
    """
    match request:
        case {"response_format": {"json_schema": {"schema": dict(schema)}}}:
            pass
        case _:
            return None
    try:
        answer = json.loads(answer_text(reply) or "")
        # With an empty registry, a $ref is never fetched.
        jsonschema.validate(answer, schema, registry=referencing.Registry())
    except json.JSONDecodeError:
        return "the answer is not complete JSON. If it was cut off, raise the token limit"
    except (jsonschema.ValidationError, jsonschema.SchemaError) as error:
        return f"the answer does not fit the schema: {error.message[:500]}"
    except referencing.exceptions.Unresolvable as error:
        return f"the schema refers to {error.ref}, which it does not contain"
    return None
