"""A wrapper around kubectl that works in one namespace and can wait for objects."""

import builtins
import json
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sandbox.paths import SandboxError
from sandbox.waiting import wait_for

Object = dict[str, Any]
_POLL_SECONDS = 1.0  # each kubectl costs about a tenth of a CPU-second


class KubectlError(SandboxError):
    pass


def condition(found: Object, kind: str) -> Object:
    """Returns an object's condition of this type, or {} if it is missing or out of date."""
    status, generation = found.get("status", {}), found["metadata"].get("generation")
    if status.get("observedGeneration", generation) != generation:
        return {}
    return next((entry for entry in status.get("conditions", []) if entry["type"] == kind), {})


@dataclass(frozen=True)
class Kubectl:
    command: Sequence[str]
    namespace: str

    def run(self, *arguments: str, input: str | None = None) -> str:
        command = [*self.command, f"--namespace={self.namespace}", *arguments]
        done = subprocess.run(command, input=input or "", capture_output=True, text=True)
        if done.returncode:
            output = (done.stderr + done.stdout).strip()
            raise KubectlError(f"kubectl {' '.join(arguments)}: {output}")
        return done.stdout

    def apply(self, *documents: Mapping[str, object] | str) -> None:
        texts = [text if isinstance(text, str) else json.dumps(text) for text in documents]
        self.run("apply", "--filename=-", input="".join(f"---\n{text}\n" for text in texts))

    def get(self, kind: str, name: str) -> Object:
        return dict(json.loads(self.run("get", kind, name, "--output=json")))

    def find(self, kind: str, name: str) -> Object | None:
        text = self.run("get", kind, name, "--output=json", "--ignore-not-found")
        return json.loads(text) if text else None

    def list(self, kind: str, selector: str = "") -> builtins.list[Object]:
        text = self.run("get", kind, f"--selector={selector}", "--output=json")
        return list(json.loads(text)["items"])

    def patch(
        self, kind: str, name: str, patch: Mapping[str, object], subresource: str = ""
    ) -> None:
        options = ("--type=merge", f"--subresource={subresource}", f"--patch={json.dumps(patch)}")
        self.run("patch", kind, name, *options)

    def delete(self, kind: str, name: str, *, wait: bool = True) -> None:
        self.run("delete", kind, name, f"--wait={wait}", "--timeout=300s")

    def wait(
        self, kind: str, name: str, predicate: Callable[[Object], object], timeout: float = 300
    ) -> Object:
        """Returns the object once it exists and satisfies the predicate.

        A KeyError from the predicate counts as False.
        """

        def probe() -> Object | None:
            found = self.find(kind, name)
            return found if found and predicate(found) else None

        return wait_for(
            probe,
            f"{kind}/{name}",
            timeout=timeout,
            interval=_POLL_SECONDS,
            ignore=(KubectlError, LookupError),
        )

    def wait_condition(
        self,
        kind: str,
        name: str,
        condition_type: str,
        status: str = "True",
        reason: str | None = None,
        timeout: float = 300,
    ) -> Object:
        def holds(found: Object) -> bool:
            current = condition(found, condition_type)
            return current["status"] == status and reason in (None, current.get("reason"))

        return condition(self.wait(kind, name, holds, timeout), condition_type)

    def wait_ready(self, kind: str, name: str, timeout: float = 600) -> Object:
        """Wait for Ready, and give up as soon as the object says that it has stalled."""

        def is_ready(found: Object) -> bool:
            if (stalled := condition(found, "Stalled")).get("status") == "True":
                raise SandboxError(
                    f"{kind}/{name} stalled: {stalled['reason']}: {stalled['message']}"
                )
            return condition(found, "Ready").get("status") == "True"

        return self.wait(kind, name, is_ready, timeout)

    def wait_gone(self, kind: str, name: str, timeout: float = 300) -> None:
        wait_for(
            lambda: self.find(kind, name) is None,
            f"{kind}/{name} to go",
            timeout=timeout,
            interval=_POLL_SECONDS,
        )

    def logs(self, pod: str, container: str = "", *, previous: bool = False) -> str:
        which = f"--container={container}" if container else "--all-containers"
        return self.run("logs", pod, which, f"--previous={previous}", "--tail=-1")

    def events(self, name: str = "") -> builtins.list[Object]:
        events = self.list("events")
        return [event for event in events if name in ("", event["involvedObject"].get("name"))]

    def url(self, service: str) -> str:
        spec = self.get("service", service)["spec"]
        return f"http://{spec['clusterIP']}:{spec['ports'][0]['port']}"
