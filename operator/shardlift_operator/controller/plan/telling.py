"""How running pods learn of a change.

The kubelet refreshes a pod's files about once a minute, and at once when the pod itself changes.
So small news is an annotation, and a new ConfigMap is followed by a nudge: an annotation that says
nothing.
"""

import contextlib
from collections.abc import Iterable

from shardlift_operator.contract.proxy import Notice
from shardlift_operator.controller.render.objects import NOTICE_ANNOTATION, Object, annotation

Annotating = tuple[Object, dict[str, str]]

NUDGE_ANNOTATION = "shardlift.dev/nudge"
_NUDGE_AGAIN_SECONDS = (2, 6, 20)
"""The kubelet may have seen the nudge before the ConfigMap."""
_MOST_HINTS = 128


def behind_since(pod: Object, version: str, now: float) -> int:
    """When the pod was first notified of this version of its files, or `now` if it has not been."""
    with contextlib.suppress(ValueError):
        notified, at, _ = (annotation(pod, NUDGE_ANNOTATION) or "").split()
        if notified == version:
            return int(at)
    return int(now)


def nudge(pod: Object, version: str, now: float) -> list[Annotating]:
    """For a pod that does not have this version of its files yet."""
    known, first = annotation(pod, NUDGE_ANNOTATION) or "", behind_since(pod, version, now)
    text = f"{version} {first} {sum(now - first >= wait for wait in _NUDGE_AGAIN_SECONDS)}"
    return [] if text == known else [(pod, {NUDGE_ANNOTATION: text})]


def notices(proxies: Iterable[Object], notice: Notice, newest: float) -> list[Annotating]:
    """`newest` is when the last starting pod was made: it may have an earlier one's address.

    An address that is no longer new is no reason to write, since the proxy lets it expire.
    """
    hints = [(name, each) for name, addresses in notice.starting.items() for each in addresses]
    starting: dict[str, tuple[str, ...]] = {}
    for name, address in hints[:_MOST_HINTS]:
        starting[name] = (*starting.get(name, ()), address)
    notice = notice.model_copy(update={"starting": starting})
    text = notice.model_dump_json(exclude_defaults=True)
    return [
        (pod, {NOTICE_ANNOTATION: text})
        for pod in proxies
        if _is_news(notice, notice_of(pod), newest)
    ]


def notice_of(pod: Object) -> Notice:
    try:
        return Notice.model_validate_json(annotation(pod, NOTICE_ANNOTATION) or "{}")
    except ValueError:
        return Notice()


def _is_news(notice: Notice, known: Notice, newest: float) -> bool:
    if known.at < newest <= notice.at:
        return True
    lasting = {"at": 0, "starting": {}}
    return notice.model_copy(update=lasting) != known.model_copy(update=lasting) or any(
        not {*addresses} <= {*known.starting.get(name, ())}
        for name, addresses in notice.starting.items()
    )
