"""One soak on a cluster that is up: the clients, the faults and the record of both."""

import math
import threading
import time
from collections import Counter
from pathlib import Path

from sandbox.chart import OPERATOR_NAMESPACE
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl, KubectlError
from sandbox.waiting import wait_for
from tests.cluster.conftest import describe
from tests.soak import report
from tests.soak.accounting import Finding, clean_seconds, judge
from tests.soak.clients import TIMEOUT_SECONDS, Clients
from tests.soak.faults import Injector
from tests.soak.history import History, Request, SpecVersion, Status
from tests.soak.schedule import Fault, schedule
from tests.soak.specs import GATEWAY, GatewaySpec
from tests.soak.status import watching_status

RECOVERY_SECONDS = 600
"""After the last fault. Kubernetes may wait five minutes before it restarts a container."""
_LOG_INTERVAL_SECONDS = 120


class Soak:
    def __init__(self, cluster: Cluster, kube: Kubectl, seed: int, logs: Path) -> None:
        self._cluster, self._kube, self._seed, self._logs = cluster, kube, seed, logs
        self._history = History([SpecVersion(GatewaySpec(), applied=0, generation=1)])
        self._injector = Injector(cluster, kube, self._history, self._clock)
        self._clients = Clients(kube.url(GATEWAY), seed, self._clock, self._record_request)
        self._outcomes: Counter[str] = Counter()
        self._notable: list[tuple[Request, Finding | None]] = []
        """The requests that were bad or overdue."""
        self._unrecovered: str | None = None
        self._logs_saved_at = -math.inf
        self._printing = threading.Lock()
        self._started = time.monotonic()

    def run(self, seconds: float) -> None:
        namespace = self._kube.namespace
        with watching_status(self._cluster, namespace, self._clock, self._record_status):
            wait_for(self._is_clean, "a clean status before the first fault", timeout=600)
            with self._clients.running():
                offset = self._clock()
                for fault in schedule(self._seed, seconds):
                    self._sleep_until(offset + fault.at)
                    self._inject(fault)
                self._sleep_until(offset + seconds)
                self._await_recovery()

    def print_totals(self) -> bool:
        """Returns whether the product kept its promises."""
        unfinished = [(call.so_far(), None) for call in self._clients.calls]
        seconds = clean_seconds([*self._notable, *unfinished], self._history, self._clock())
        findings = [*(finding for _, finding in self._notable if finding), *seconds]
        for line in report.unexcused_spans(seconds):
            print(line)
        outcomes = self._outcomes
        print(
            f"\nSeed {self._seed}, {report.timestamp(self._clock())}: "
            f"{len(self._history.injections)} faults and {outcomes.total()} requests, of which "
            f"{outcomes['whole']} were whole and {outcomes['refused']} rightly refused. "
            f"{len(unfinished)} more were under way.\n"
        )
        print(*report.totals(findings), sep="\n")
        if self._unrecovered:
            print(f"\nIt did not recover: {self._unrecovered}")
        passed = all(finding.excused for finding in findings) and not self._unrecovered
        print("\nNo promise was broken." if passed else f"\nFAILED. Logs are in {self._logs}.")
        return passed

    def _clock(self) -> float:
        return time.monotonic() - self._started

    def _sleep_until(self, moment: float) -> None:
        time.sleep(max(0, moment - self._clock()))

    def _say(self, at: float, text: str) -> None:
        with self._printing:
            print(report.timestamp(at), text, flush=True)

    def _inject(self, fault: Fault) -> None:
        injection = self._injector.prepare(fault)
        if injection is None:
            self._say(self._clock(), f"skipped {fault.name}: no such pod serves")
            return
        edit = fault.spec and (fault.spec.aliases if fault.target == "aliases" else fault.spec.keys)
        details = filter(None, (injection.pod, injection.deployment, edit))
        self._say(injection.began, " ".join(map(str, ("FAULT", fault.name, *details))))
        self._injector.inject(injection)

    def _is_clean(self) -> bool:
        latest = self._history.statuses[-1:]
        return any(status.ready_generation and not status.problems for status in latest)

    def _await_recovery(self) -> None:
        """Stops sending, and waits for the requests to end and the status to recover by itself."""
        self._say(self._clock(), "no more faults; waiting for the requests and a clean status")
        self._clients.sending = False
        wait_for(lambda: not self._clients.calls, "the requests", timeout=2 * TIMEOUT_SECONDS)
        try:
            wait_for(self._is_clean, timeout=RECOVERY_SECONDS)
        except TimeoutError:
            self._unrecovered = str(
                self._history.statuses[-1].problems or "the gateway is not Ready"
            )
            self._save_logs()

    def _record_status(self, status: Status) -> None:
        before = self._history.statuses[-1].problems if self._history.statuses else {}
        self._history.statuses.append(status)
        for name in sorted({*before, *status.problems}):
            if before.get(name) != status.problems.get(name):
                self._say(status.at, f"  status of {name}: {status.problems.get(name, 'clean')}")

    def _record_request(self, request: Request) -> None:
        finding = judge(request, self._history)
        self._outcomes["bad" if finding else "refused" if request.error else "whole"] += 1
        if finding or request.overdue:
            self._notable.append((request, finding))
        if finding:
            self._say(finding.at, report.describe_finding(finding))
        elif request.overdue:
            took = request.ended - request.began
            self._say(request.ended, f"slow: a request for {request.model} took {took:.0f} s")
        is_due = self._clock() > self._logs_saved_at + _LOG_INTERVAL_SECONDS
        if is_due and (request.overdue or (finding and not finding.excused)):
            self._logs_saved_at = self._clock()
            threading.Thread(target=self._save_logs, daemon=True).start()

    def _save_logs(self) -> None:
        """Saves statuses, events and the pods' logs, which end with the cluster."""
        self._logs.mkdir(parents=True, exist_ok=True)
        file = self._logs / f"{report.timestamp(self._clock()).replace(':', 'm')}s.txt"
        with file.open("w") as output:
            try:
                for kube in (self._kube, self._cluster.kubectl(OPERATOR_NAMESPACE)):
                    output.writelines(f"{text}\n" for text in describe(kube))
            except KubectlError as error:
                output.write(f"{error}\n")
