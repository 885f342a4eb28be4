"""Notifies running pods of changes, by annotating them.

The kubelet refreshes a pod's mounted files about once a minute, and at once when the pod itself
changes. So small updates are sent as pod annotations, which the pod reads as a file. After a
ConfigMap has changed, the pod gets an annotation whose only purpose is to trigger that refresh.
"""

import contextlib
from collections.abc import Iterable

from shardlift_operator.contract.proxy import ProxyNotification
from shardlift_operator.controller.render.objects import NOTIFICATION_ANNOTATION, Object, annotation

AnnotationPatch = tuple[Object, dict[str, str]]
"""A pod, and the annotations to set on it."""

SYNC_SECONDS = 120
"""The time within which a working kubelet refreshes a pod's files, even without a notification."""
_REFRESH_FILES_ANNOTATION = "shardlift.dev/nudge"
_REPEAT_SECONDS = (2, 6, 20)
"""When to trigger the refresh again: the kubelet may have seen the pod change before the ConfigMap.
"""
_MOST_HINTS = 128


def behind_since(pod: Object, version: str, now: float) -> int:
    """Returns when the pod was first notified of this version of its files, or else `now`."""
    with contextlib.suppress(ValueError):
        notified, at, _ = (annotation(pod, _REFRESH_FILES_ANNOTATION) or "").split()
        if notified == version:
            return int(at)
    return int(now)


def refresh_annotations(pod: Object, version: str, now: float) -> list[AnnotationPatch]:
    """Returns the annotation that makes the kubelet refresh a pod's files to this version.

    The list is empty if the pod has been annotated already and no repeat is due.
    """
    known, first = annotation(pod, _REFRESH_FILES_ANNOTATION) or "", behind_since(pod, version, now)
    text = f"{version} {first} {sum(now - first >= wait for wait in _REPEAT_SECONDS)}"
    return [] if text == known else [(pod, {_REFRESH_FILES_ANNOTATION: text})]


def notification_annotations(
    proxies: Iterable[Object], notification: ProxyNotification, newest: float
) -> list[AnnotationPatch]:
    """Returns the annotations that deliver a notification to each proxy that needs it.

    `newest` is the creation time of the newest starting pod. A proxy that was last notified before
    then is notified again, since that pod may reuse an earlier pod's address. An address that has
    left the list causes no write, since the proxy lets it expire.
    """
    hints = [
        (name, each) for name, addresses in notification.starting.items() for each in addresses
    ]
    starting: dict[str, tuple[str, ...]] = {}
    for name, address in hints[:_MOST_HINTS]:
        starting[name] = (*starting.get(name, ()), address)
    notification = notification.model_copy(update={"starting": starting})
    text = notification.model_dump_json(exclude_defaults=True)
    return [
        (pod, {NOTIFICATION_ANNOTATION: text})
        for pod in proxies
        if _needs_update(notification, notification_of(pod), newest)
    ]


def notification_of(pod: Object) -> ProxyNotification:
    """Returns the last notification that a proxy's pod was sent, or an empty one."""
    try:
        return ProxyNotification.model_validate_json(
            annotation(pod, NOTIFICATION_ANNOTATION) or "{}"
        )
    except ValueError:
        return ProxyNotification()


def _needs_update(notification: ProxyNotification, known: ProxyNotification, newest: float) -> bool:
    if known.at < newest <= notification.at:
        return True
    lasting = {"at": 0, "starting": {}}
    return notification.model_copy(update=lasting) != known.model_copy(update=lasting) or any(
        not {*addresses} <= {*known.starting.get(name, ())}
        for name, addresses in notification.starting.items()
    )
