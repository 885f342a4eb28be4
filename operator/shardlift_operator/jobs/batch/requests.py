"""Turns each input row of a batch into the request that answers it. No I/O."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from shardlift.errors import ShardliftError
from shardlift_operator.contract.batch import DEFAULT_COLUMN, BatchTask
from shardlift_operator.jobs.batch.conversations import MESSAGES, as_objects, turn_problem
from shardlift_operator.jobs.batch.routes import AUDIO, CHAT, COMPLETIONS, ROUTES, route_of
from shardlift_operator.jobs.batch.rows import InputRow, field_key
from shardlift_operator.jobs.endpoint import Json
from shardlift_operator.jobs.upload import FILE_FIELD, read_data_url

_CONTEXT = "{context}"
_PLACEHOLDER = re.compile(r"\{(\w[\w -]*)\}")
_FORM_FIELD = re.compile(r"\w+(\[\])?", re.ASCII)
_RETRIEVAL_TEMPLATE = "Answer the question from these passages.\n\n{context}\n\nQuestion: {prompt}"
_RETRIEVAL_MAX_TOKENS = 256


@dataclass(frozen=True)
class BatchRequest:
    """The request for one input row. It is stored as a line of JSON while its run lasts."""

    custom_id: str
    path: str = CHAT
    body: Json = field(default_factory=dict)
    question: str = ""
    """The prompt without the template. Retrieval searches for it, and the preview shows it."""
    frame: list[str] | None = None
    """With retrieval, the text around the passages in the last turn, which `body` still lacks."""
    sources: list[Json] | None = None
    """The retrieved passages, or for an index the chunk that is embedded."""
    problem: str | None = None
    """Why the row cannot be sent."""


class _InvalidRow(Exception):
    pass


def json_line(value: Json) -> bytes:
    # Half a surrogate pair, which JSON allows and UTF-8 does not, is written as its escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def user_message(text: str) -> Json:
    return {"messages": [{"role": "user", "content": text}]}


def parse_schema(text: str) -> Json:
    import jsonschema

    try:
        schema = json.loads(text)
        if not isinstance(schema, dict):
            raise ValueError("it is not an object")
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except (ValueError, jsonschema.SchemaError) as error:
        cause = getattr(error, "message", error)
        raise ShardliftError(
            f'the answer schema is no JSON Schema: {cause}. One looks like {{"type": "object"}}',
            "InvalidSchema",
        ) from None
    return schema


class RequestBuilder:
    """Builds requests from rows, with the task's prompt column, template and sampling settings."""

    def __init__(self, task: BatchTask) -> None:
        self._task = task
        self._column = field_key(task.column)
        template = task.template or (_RETRIEVAL_TEMPLATE if task.retrieval else "{prompt}")
        self._pieces = template.split(_CONTEXT) if task.retrieval else [template]
        if task.retrieval and len(self._pieces) != 2:
            raise ShardliftError(
                f"with retrieval, the template needs {_CONTEXT} once, where the passages go",
                "InvalidTemplate",
            )
        if not _PLACEHOLDER.search("".join(self._pieces)):
            raise ShardliftError(
                "the template uses nothing from the rows. Write {prompt} where the prompt goes",
                "InvalidTemplate",
            )
        self._defaults = _sampling(task)

    def build(self, row: InputRow, number: int) -> BatchRequest:
        """Returns the row's request. A bad row raises nothing: its request carries a `problem`."""
        ids = (_text(row.fields.get(key)) for key in ("custom_id", "id"))
        custom_id = next(filter(None, ids), f"row-{number}")
        try:
            if row.problem:
                raise _InvalidRow(row.problem)
            if isinstance(row.fields.get("body"), dict) and self._column not in row.fields:
                return self._from_whole_request(custom_id, row.fields)
            if turns := self._turns(row.fields):
                return self._from_conversation(custom_id, turns, row.fields)
            return self._from_prompt(custom_id, row.fields)
        except _InvalidRow as error:
            return BatchRequest(custom_id, problem=f"{row.place}: {error}")

    def _from_prompt(self, custom_id: str, fields: Json) -> BatchRequest:
        if self._column not in fields:
            raise _InvalidRow(
                f"no field is named {self._task.column!r}; there are {', '.join(fields) or 'none'}"
                ". Set `column` to the prompts' one"
            )
        value = fields[self._column]
        if isinstance(value, list | dict):
            raise _InvalidRow(f"{self._task.column!r} must be text")
        if not (prompt := _text(value)).strip():
            raise _InvalidRow(f"{self._task.column!r} is empty")
        pieces = [_fill(piece, fields | {"prompt": prompt}) for piece in self._pieces]
        if self._task.retrieval:
            return BatchRequest(custom_id, CHAT, self._defaults, prompt, frame=pieces)
        return BatchRequest(custom_id, CHAT, user_message(pieces[0]) | self._defaults, prompt)

    def _turns(self, fields: Json) -> list[Json] | None:
        """Returns the row's conversation, if it has one in place of a prompt."""
        column = self._column
        if column == DEFAULT_COLUMN and fields.get(column) in (None, ""):
            column = MESSAGES
        value = fields.get(column)
        # A prompt may quote a conversation, so a string that could be a prompt is not parsed.
        is_prompt = column != MESSAGES or (column == self._column and self._task.template)
        if isinstance(value, str) and is_prompt:
            return None
        turns = as_objects(value)
        if not turns and isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
            raise _InvalidRow(
                f"{MESSAGES!r} is not valid JSON. Write it as json.dumps does, with double quotes"
            )
        return turns

    def _from_conversation(self, custom_id: str, turns: list[Json], fields: Json) -> BatchRequest:
        if problem := turn_problem(turns):
            raise _InvalidRow(problem)
        tools = as_objects(fields.get("tools"))
        body = self._defaults | ({"tools": tools} if tools else {}) | {MESSAGES: turns}
        if not (self._task.template or self._task.retrieval):
            return BatchRequest(custom_id, CHAT, body, _question(body))
        *earlier, last = turns
        if last["role"] != "user" or not isinstance(last.get("content"), str):
            raise _InvalidRow(
                "a template or retrieval rewrites the last turn, which must be a user's text"
            )
        request = self._from_prompt(custom_id, fields | {self._column: last["content"]})
        return replace(request, body=body | {MESSAGES: earlier + request.body.get(MESSAGES, [])})

    def _from_whole_request(self, custom_id: str, fields: Json) -> BatchRequest:
        if self._task.template or self._task.retrieval:
            raise _InvalidRow(
                "a row in OpenAI's batch format is a whole request, which takes neither a "
                'template nor retrieval. Write {"prompt": "..."} instead'
            )
        path = route_of(_text(fields.get("url", CHAT)))
        if not path or _text(fields.get("method", "POST")).strip().upper() != "POST":
            raise _InvalidRow(f"the request must be a POST to one of {', '.join(ROUTES)}")
        body = {key: value for key, value in fields["body"].items() if not key.startswith("stream")}
        if path in AUDIO:
            _check_audio(body)
        defaults = self._defaults if path in (CHAT, COMPLETIONS) else {}
        return BatchRequest(custom_id, path, defaults | body, _question(body))


def _check_audio(body: Json) -> None:
    try:
        read_data_url(body.get(FILE_FIELD))
    except ValueError:
        raise _InvalidRow(
            f"{FILE_FIELD} must hold the sound itself, since a batch fetches no address that a "
            "row names. Write it as data:audio/wav;base64,..."
        ) from None
    if odd := [name for name in body if not _FORM_FIELD.fullmatch(name)]:
        raise _InvalidRow(f"{odd[0]!r} is not a field of a transcription request")


def _sampling(task: BatchTask) -> Json:
    settings: Json = {
        "max_tokens": task.max_tokens or (_RETRIEVAL_MAX_TOKENS if task.retrieval else None),
        "temperature": task.temperature,
    }
    if task.answer_schema:
        schema = {"name": "answer", "schema": parse_schema(task.answer_schema)}
        settings["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {name: value for name, value in settings.items() if value is not None}


def _fill(template: str, fields: Json) -> str:
    """Fills in the template's placeholders all at once, so that braces in the data are kept."""

    def look_up(match: re.Match[str]) -> str:
        if (key := field_key(match[1])) not in fields:
            raise _InvalidRow(f"the template's {match[0]} is none of {', '.join(fields)}")
        return _text(fields[key])

    return _PLACEHOLDER.sub(look_up, template)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _question(body: Json) -> str:
    match body:
        case {"messages": [*_, {"content": content}]} | {"prompt": content} | {"input": content}:
            return _text(content)[:4000]
        case {"query": content} | {"queries": content} | {"text_1": content}:
            return _text(content)[:4000]
    return ""
