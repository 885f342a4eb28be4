"""A cluster in memory, in which the real controller runs a ModelBatch or a ModelEvaluation."""

import json
import uuid

from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.model_jobs import JobObservations
from shardlift_operator.controller.render.objects import (
    REFRESH_ANNOTATION,
    to_seconds,
    to_timestamp,
)
from shardlift_operator.controller.runtime.cache import key_of
from tests.support.driver import Driver
from tests.support.fake_api import Fault
from tests.support.manifests import merged, model_deployment

SETTINGS = Settings(
    image="ours", workloads_image="workloads", engine={"image": "vllm"}, store={"uri": "s3://store"}
)
START = "2030-01-01T05:00:00Z"


def served(name="chat", ready=True, ready_revision=None, **spec):
    """Returns a ModelDeployment with a status, for a batch or an evaluation to refer to."""
    condition = {"type": "Ready", "status": str(ready), "reason": "R", "lastTransitionTime": START}
    status = {"observedGeneration": 1, "conditions": [condition], "readyRevision": ready_revision}
    return ModelDeployment.model_validate(model_deployment(name, **spec) | {"status": status})


class World:
    """One ModelBatch or ModelEvaluation in a fake API server, under the real controller.

    This class is also the reconciler: it gives `planner` the `models` that the test passes.
    """

    def __init__(self, kind, spec, planner, *models):
        self.kind, self._planner = kind, planner
        self.models = {model.metadata.name: model for model in models}
        self.now, self._plan = to_seconds(START), None
        self._driver = Driver(lambda context: self, SETTINGS, lambda: self.now)
        self.api = self._driver.api
        metadata = {"name": "work", "namespace": "team"}
        self._stored = self.api.add({"kind": kind.__name__, "metadata": metadata, "spec": spec})
        kind.model_validate(self._stored)

    def plan(self, resource, children, now):
        self._plan = self._planner(resource, JobObservations(children, self.models), now)
        return self._plan

    def adopt(self, key, plan):
        pass

    def forget(self, key):
        pass

    @property
    def resource(self):
        return self.kind.model_validate(self._stored, extra="ignore")

    @property
    def children(self):
        return self.api.all("Job") + self.api.all("Pod")

    @property
    def jobs_made(self):
        return sum((each.verb, each.kind) == ("create", "Job") for each in self.api.requests)

    @property
    def status(self):
        return self.resource.status

    @property
    def container(self):
        return self.children[0]["spec"]["template"]["spec"]["containers"][0]

    @property
    def task(self):
        [text] = [each["value"] for each in self.container["env"] if each["name"] == TASK_VARIABLE]
        return json.loads(text)

    def step(self, write_status=True):
        """Reconciles once. Returns the plan, and whether anything was written."""
        self.api.fault = lambda request: (
            Fault(503) if request.verb == "status" and not write_status else None
        )
        writes = self._driver.one_pass(key_of(self._stored))
        return self._plan, writes > 0

    def settle(self):
        """Reconciles until nothing more is written, and returns the last plan's verdict."""
        for _ in range(5):
            plan, wrote = self.step()
            if not wrote:
                return plan.verdict
        raise AssertionError("the planner keeps writing")

    def edit(self, **spec):
        self._stored["spec"] = merged(self._stored["spec"], spec)

    def refresh(self):
        self._stored["metadata"]["annotations"] = {REFRESH_ANNOTATION: str(uuid.uuid4())}

    def add_pod(self, status):
        (job,) = self.api.all("Job")
        metadata = job["spec"]["template"]["metadata"] | {
            "name": str(uuid.uuid4()),
            "namespace": "team",
            "ownerReferences": [{"uid": job["metadata"]["uid"], "controller": True}],
        }
        self.api.add({"kind": "Pod", "metadata": metadata, "spec": {}, "status": status})

    def end_job(self, message, exit_code=0):
        job, time = self.children[0], to_timestamp(self.now)
        outcome = "Failed" if exit_code else "Complete"
        job["status"] = {
            "conditions": [{"type": outcome, "status": "True", "lastTransitionTime": time}]
        }
        ended = {"exitCode": exit_code, "finishedAt": time, "message": json.dumps(message)}
        main = {"name": self.container["name"], "state": {"terminated": ended}}
        self.add_pod({"containerStatuses": [main]})
