"""Removes credentials, users' values and the contents of requests from logs and messages."""

import re
from collections.abc import Iterator

from shardlift_operator.api.kinds import KINDS
from shardlift_operator.cli.bug_report.arguments import is_public_setting, redact_arguments
from shardlift_operator.cli.bug_report.credentials import without_credentials
from shardlift_operator.cli.bug_report.private_values import REMOVED, PrivateValues

LINE_LENGTH = 6000
"""The length at which log lines are cut. The line with vLLM's configuration fits in it."""
_SHORTEST_CUT_LOG = 2000
"""The size from which a log may have been cut, so that its first line may be a fragment.

The kubelet cuts a termination message to 2,048 bytes. A container's log is cut at a larger size.
"""
_DATA_SET_CONTAINERS = ("batch", "evaluation")
"""The containers whose libraries print rows of a user's data, in no fixed form."""

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PREFIX = re.compile(
    r"(?P<stamp>\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+][\d:]+) )?(?:\([^()]*pid=[^()]*\) )*"
    r"(?P<record>(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)"
    r"(?: [\d\-:. ]+\[(?P<source>[^\]]*)\] ?|: +)|\d{4}-\d\d-\d\d [\d:,.]+ "
    r"|[IWEF]\d{4} [\d:.]+ )?"
)
_FRAME = re.compile(r'\s*(?:Traceback \(most recent call last\):|File "[^"]*", line \d+, in \S+)$')
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b(?:: |$)")
_QUOTES_ANSWERS = re.compile(r"parser|request_logger|backend_(?:xgrammar|guidance|outlines|lm_)")
"""Matches the vLLM source files whose messages quote a model's output or a request's grammar."""
_BEFORE_CONTENT = re.compile(
    "|".join(
        (
            # vLLM's logs of requests, and its errors about them
            r"Request \S+ (?:details|JSON body): |(?:Received|Added) request \S+?: ",
            r"Generated response [^:]*: |response_body=|Dumping scheduler output[^:]*: ",
            r"Chat template rejected the request: |TemplateError: |[Tt]ool call[^:]{0,60}: ",
            r"\b(?:prompts?|prompt_token_ids|messages|content|input|text)\\?['\"]\s*: ?",
            r"\b(?:prompts?|prompt_token_ids|messages|content|input_value|input|text)=",
            r"\b[Pp]rompt: |Model output: |user input: ",
            # Shardlift's messages that quote a row, an answer, a task's file or a log line
            r"The first says: |does not fit the schema: |is no JSON Schema: |is not valid YAML: ",
            r"the index is unchanged\. |the harness failed: \w+: |Ray failed: |last line was: ",
        )
    )
)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*(?:"|\\?$)|'(?:[^'\\]|\\.)*(?:'|\\?$))"""
_QUOTED_SETTING = re.compile(rf"""(?:['"](\w+)['"]: \[?|(\w+)=)?({_QUOTED})(:?)""")
_ABOUT_ARGUMENTS = re.compile(r"non-default args: |refused its arguments: |: error: |Invalid value")
_UNRECOGNIZED = re.compile(r"(?<=unrecognized arguments: ).*?(?=\. Correct engine\.args|$)")
_EXIT = re.compile(
    r"(container (\S+) exited with status [^:]*: )(.*?)(?=\. For the whole log|$)", re.DOTALL
)
_SERVING_CONTAINERS = ("engine", "loader", "inspect", "preprocess", "slicer")
_KIND = "|".join(kind.__name__ for kind in KINDS)
_NAMESPACE_IN_OPERATORS_LOG = re.compile(
    rf"(?:{_KIND})/\S+ in ([-\w]+): |cannot [a-z ]+ [A-Z]\w+/([-\w]+)/|cannot size ([-\w]+)/"
)


def without_quoted_text(text: str) -> str:
    """Removes the quoted strings from a message about vLLM's arguments.

    The names of flags and fields are kept, and so are the values of public settings.
    """

    def replace(found: re.Match[str]) -> str:
        name, value, is_key = found[1] or found[2] or "", found[3][1:-1], bool(found[4])
        is_name = re.fullmatch(r"\w+" if is_key else r"--[-\w]+", value)
        if is_name or is_public_setting(name, value):
            return found[0]
        return found[0][: found.start(3) - found.start()] + REMOVED + found[4]

    return _QUOTED_SETTING.sub(replace, text)


def _without_values(text: str, values: PrivateValues) -> str:
    if found := _ABOUT_ARGUMENTS.search(text):
        text = text[: found.end()] + without_quoted_text(text[found.end() :])
        text = _UNRECOGNIZED.sub(
            lambda words: " ".join(redact_arguments(words[0].split(), lambda _: REMOVED)), text
        )
    return values.remove_from(without_credentials(text))


def _without_exit_line(found: re.Match[str]) -> str:
    """Removes the log line that a "container exited" message quotes.

    The line is kept if it is an exception from one of _SERVING_CONTAINERS.
    """
    is_error = _EXCEPTION.match(_split(found[3])[1])
    return found[0] if is_error and found[2] in _SERVING_CONTAINERS else found[1] + REMOVED


def redact_message(text: str, values: PrivateValues) -> str:
    """Redacts the message of a condition or an Event, which may quote a line of a log."""
    text = _EXIT.sub(_without_exit_line, text)
    if found := _BEFORE_CONTENT.search(text):
        text = text[: found.end()] + REMOVED
    return _without_values(text, values)


def _split(line: str) -> tuple[re.Match[str], str]:
    """Splits a log line into its prefix (time, process and level) and its body."""
    prefix = _PREFIX.match(line)
    assert prefix  # every part of it is optional
    return prefix, line[prefix.end() :]


def _only_traceback(body: str) -> str:
    """Redacts a line that may hold anything, keeping only a stack frame or an exception's type."""
    if _FRAME.match(body) or not body.strip():
        return body
    found = _EXCEPTION.match(body)
    return body if found and found[0] == body else (found[0] if found else "") + REMOVED


def _content_start(body: str, container: str, namespace: str) -> int | None:
    """Returns the index at which private text begins in a log line, or None if it has none.

    The caller removes everything from there to the end of the log record.
    """
    about = _NAMESPACE_IN_OPERATORS_LOG.search(body) if container == "operator" else None
    if about and namespace not in about.groups():
        return 0
    starts = [found.end()] if (found := _BEFORE_CONTENT.search(body)) else []
    if "PRIVATE KEY-----" in body:
        starts.append(max(body.find("-----BEGIN"), 0))
    if container in _DATA_SET_CONTAINERS and (found := re.search(r"""[{\["]|(?<!\w)'""", body)):
        starts.append(found.start())
    return min(starts, default=None)


def _redacted_lines(log: str, container: str, namespace: str) -> Iterator[tuple[str, str]]:
    """Yields the prefix and body of each line of a log, with the contents of requests removed."""
    in_private_record, record = False, None
    for number, line in enumerate(_COLOURS.sub("", log).split("\n")):
        prefix, body = _split(line[:LINE_LENGTH])
        # vLLM repeats a record's prefix on each of its lines. Other loggers put it on the first
        # line only.
        if prefix["record"] != record or (prefix["record"] and not prefix["source"]):
            in_private_record = False
        record = prefix["record"] if prefix["source"] else None
        if prefix["record"]:
            source = prefix["source"] or ""
            in_private_record |= prefix["level"] == "DEBUG" or bool(_QUOTES_ANSWERS.search(source))
            is_unknown = False
        else:
            may_be_a_fragment = number == 0 and len(log.encode()) >= _SHORTEST_CUT_LOG
            is_unknown = may_be_a_fragment or container in _DATA_SET_CONTAINERS
        if in_private_record or is_unknown:
            body = _only_traceback(body)
        elif (start := _content_start(body, container, namespace)) is not None:
            body, in_private_record = body[:start] + REMOVED, True
        yield prefix[0], body


def redact_log(log: str, container: str, namespace: str, values: PrivateValues) -> str:
    """Redacts the log of one of Shardlift's containers, for a report about `namespace`."""
    return "\n".join(
        prefix + _without_values(_EXIT.sub(_without_exit_line, body), values)
        for prefix, body in _redacted_lines(log, container, namespace)
    )
