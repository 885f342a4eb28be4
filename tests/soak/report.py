"""Formats the lines that a soak test prints."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from tests.soak.accounting import Count, Finding
from tests.soak.history import Injection


def timestamp(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes:02d}:{tenths / 10:04.1f}"


def describe_injection(injection: Injection | None) -> str:
    if injection is None:
        return "no fault"
    pod = f" {injection.pod}" if injection.pod else ""
    return f"{injection.fault.name}{pod} at {timestamp(injection.began)}"


def describe_finding(finding: Finding) -> str:
    relation = "excused by" if finding.excused else "NOT EXCUSED, after"
    return f"{finding.count}, {relation} {describe_injection(finding.after)}: {finding.detail}"


def unexcused_spans(seconds: Sequence[Finding]) -> Iterator[str]:
    """Yields a line of text for each run of consecutive seconds that no fault excuses."""
    unexcused = enumerate(each for each in seconds if not each.excused)
    for _, run in itertools.groupby(unexcused, lambda pair: pair[1].at - pair[0]):
        span = [finding for _, finding in run]
        yield f"{timestamp(span[0].at)} {len(span)} {describe_finding(span[0])}"


def totals(findings: Sequence[Finding]) -> Iterator[str]:
    """Yields the table of totals: each count, and under it the faults that it followed."""
    yield f"{'':<72}{'excused':>8}{'not excused':>13}"
    for count in Count:
        counted = [each for each in findings if each.count == count]
        yield _row(count, Counter(each.excused for each in counted))
        by_fault: dict[str, Counter[bool]] = {}
        for each in counted:
            by_fault.setdefault(describe_injection(each.after), Counter())[each.excused] += 1
        for fault, numbers in by_fault.items():
            yield _row(f"  after {fault}", numbers)


def _row(title: str, numbers: Counter[bool]) -> str:
    return f"{title:<72}{numbers[True]:>8}{numbers[False]:>13}"
