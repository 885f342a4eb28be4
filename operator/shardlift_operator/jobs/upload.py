"""Turns an audio request from JSON, as a batch holds it, into the form that the server takes."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import aiohttp

FILE_FIELD = "file_url"
"""The field that holds the file as a data URL. `vllm run-batch` uses the same name."""


def read_data_url(url: object) -> bytes:
    """Returns the bytes of a base64 data URL. Raises ValueError for anything else."""
    head, _, data = str(url).strip().partition(",")
    if not (head.startswith("data:") and head.endswith(";base64") and data):
        raise ValueError("not a data URL")
    return base64.b64decode("".join(data.split()), validate=True)


def as_form(body: Mapping[str, Any]) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)
    form.add_field("file", read_data_url(body[FILE_FIELD]), filename="audio")
    for name, value in body.items():
        if name == FILE_FIELD or value is None:
            continue
        # This is the only list whose field name in a form ends in brackets.
        field = f"{name}[]" if name == "timestamp_granularities" else name
        for each in value if isinstance(value, list) else [value]:
            form.add_field(field, each if isinstance(each, str) else json.dumps(each))
    return form
