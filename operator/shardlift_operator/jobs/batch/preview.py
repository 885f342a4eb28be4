"""Renders the HTML page that previews a batch's results.

The page has no script, loads nothing, and escapes all that it shows.
"""

from collections.abc import Iterable
from html import escape

from shardlift_operator.contract.batch import BatchTask, RowCounts
from shardlift_operator.jobs.batch.answers import answer_text
from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.endpoint import Json

_FIRST_ROWS = 100
_LATER_FAILURES = 50
_LONGEST_TEXT = 4000

_STYLE = """
:root { color-scheme: light dark; --soft: light-dark(#59636e, #9aa4af);
  --rule: light-dark(#d8dee4, #363c44); --bad: light-dark(#b3261e, #ff8a80);
  --warn: light-dark(#8a5a00, #e3b341); }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; }
header p, .id, summary span, footer { color: var(--soft); }
header p { margin: .25rem 0 1.5rem; }
article, footer { border-top: 1px solid var(--rule); padding: 1rem 0; }
article p, pre { margin: .35rem 0; white-space: pre-wrap; }
.id, details, footer { font-size: .85rem; }
.question { font-weight: 600; }
.error { color: var(--bad); }
.cut { color: var(--warn); font-size: .85rem; }
summary { cursor: pointer; }
pre { border-left: 3px solid var(--rule); padding-left: .75rem; }
"""


def render_preview(
    task: BatchTask, rows: Iterable[tuple[BatchRequest, Json]], tally: RowCounts
) -> bytes:
    articles: list[str] = []
    for request, result in rows:
        if len(articles) < _FIRST_ROWS + (_LATER_FAILURES if result["error"] else 0):
            articles.append(_article(request, result))
        elif not tally.failed or len(articles) == _FIRST_ROWS + _LATER_FAILURES:
            break
    unit = "chunks" if task.mode == "Index" else "rows"
    name = _text(task.input.rstrip("/").rpartition("/")[2])
    later = ", and later ones that failed" if len(articles) > _FIRST_ROWS else ""
    footer = (
        f"Shown: the first {_FIRST_ROWS} {unit}{later}. " if tally.total > len(articles) else ""
    )
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}: Shardlift batch</title>
<style>{_STYLE}</style>
<header>
<h1>{"Index of" if task.mode == "Index" else "Answers to"} {name}</h1>
<p>{tally.total:,} {unit}: {tally.done:,} done, {tally.failed:,} failed.
Model: {_text(task.model)}</p>
</header>
<main>
{"".join(articles)}</main>
<footer>{footer}The whole output is at {_text(task.output)}</footer>
</html>
"""
    return page.encode(errors="replace")


def _article(request: BatchRequest, result: Json) -> str:
    body = result["response"]["body"] if result["response"] else {}
    paragraphs = {
        "id": request.custom_id,
        "question": request.question,
        "answer": _summary(body),
        "cut": "Cut off at the token limit." if _was_cut_off(body) else None,
        "error": result["error"] and f"Failed: {result['error']['message']}",
    }
    blocks = [
        f'<p class="{role}" dir="auto">{_text(text)}</p>'
        for role, text in paragraphs.items()
        if text
    ]
    blocks += [_source(source) for source in result.get("sources", [])]
    return f"<article>{''.join(blocks)}</article>\n"


def _was_cut_off(body: Json) -> bool:
    match body:
        case {"choices": [{"finish_reason": "length"}, *_]}:
            return True
    return False


def _summary(body: Json) -> str | None:
    match body:
        case {"results": list(items)} | {"data": list(items)}:
            return "\n".join(filter(None, map(_score_or_label, items)))
        case {"text": str(transcript)}:
            return transcript
    return answer_text(body)


def _score_or_label(item: object) -> str | None:
    """Returns the score or label of one item in a rerank, score or classify reply, as text."""
    match item:
        case {"relevance_score": int(score) | float(score), "document": {"text": str(text)}}:
            return f"{score:.4g}  {text}"
        case {"relevance_score": int(score) | float(score)} | {"score": int(score) | float(score)}:
            return f"{score:.4g}"
        case {"label": str(label)}:
            return label
    return None


def _source(source: Json) -> str:
    passage = f'<pre dir="auto">{_text(source["text"])}</pre>'
    if "score" not in source:
        return passage
    return (
        f"<details><summary>{_text(source['path'])} <span>line {_text(source['line'])}, "
        f"similarity {source['score']:.2f}</span></summary>{passage}</details>"
    )


def _text(value: object) -> str:
    text = str(value)
    return escape(text[:_LONGEST_TEXT]) + ("…" if len(text) > _LONGEST_TEXT else "")
