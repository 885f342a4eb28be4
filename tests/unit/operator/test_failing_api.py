"""The real operator, against an API server and pods that fail at random."""

import asyncio
import random

import pytest

from shardlift_operator.controller.render.objects import name_of, of_kind, true_condition
from tests.support.fake_api import Fault
from tests.support.pod_faults import CAUSES, FaultySimulation
from tests.support.simulation import CRASHES, REFUSED, with_mark
from tests.support.virtual_time import clock, run, until

FAULTS = (
    Fault(403, "denied by a policy"),
    Fault(422, "invalid"),
    Fault(409, "conflict"),
    Fault(429, "too many requests"),
    Fault(500, "a webhook is down"),
    Fault(0, "dropped", seconds=3),
    Fault(0, "the answer was lost", applied=True),
    Fault(504, "the answer came too late", applied=True, seconds=3),
)
WAKE_TIMEOUT = 10
KINDS = ("ModelDeployment", "Deployment", "StatefulSet", "Service", "ControllerRevision", "Job")


def random_faults(chance):
    """Returns a fault hook that fails random writes, and every write of one kind of object."""
    rate, broken, how = chance.choice([0.1, 0.3, 0.6]), chance.choice(KINDS), chance.choice(FAULTS)

    def fault(request):
        if request.kind == broken:
            return how
        return chance.choice(FAULTS) if chance.random() < rate else None

    return fault


class Witness:
    """Checks, once a second, that the status names each failure that has lasted a few seconds."""

    GRACE_SECONDS = 10

    def __init__(self, world, sleeps):
        self._world, self._sleeps = world, sleeps
        self._since, self._true_at, self._blind_until = {}, {}, 0
        self.checked = set()

    def watching(self, fault):
        """Wraps the hook `fault`, to note the failed writes that leave the status out of date."""

        def noted(request):
            met = fault(request)
            if met and (request.verb == "status" or met.seconds):
                self._blind_until = clock() + 30  # longer than the operator's back-off
            return met

        return noted

    def _failures(self):
        world = self._world
        activators = of_kind(world.api.objects.values(), "Pod", "activator")
        is_held = world.holds_requests and any(true_condition(p, "Ready") for p in activators)
        if not world.replicas(ready=True):
            if not (self._sleeps and is_held):
                yield "refused"
            elif world.requests:
                yield "held"
        for pod in (pod for replica in world.replicas() for pod in replica):
            if (fault := world.pod_faults.get(name_of(pod))) and CAUSES[fault.kind]:
                yield name_of(pod), fault

    def _causes(self):
        """Returns the reasons that are true now, or were within the grace time."""
        world = self._world
        pods = {name_of(pod): pod for pod in world.api.all("Pod")}
        causes = {CAUSES[fault.kind] for name, fault in world.pod_faults.items() if name in pods}
        causes |= {"EngineCrashed" for pod in pods.values() if CRASHES in str(pod["spec"])}
        self._true_at |= dict.fromkeys(causes, clock())
        return {cause for cause, at in self._true_at.items() if clock() - at <= self.GRACE_SECONDS}

    def check(self):
        now, status, causes = clock(), self._world.status, self._causes()
        self._since = {each: self._since.get(each, now) for each in self._failures()}
        for failure, since in self._since.items():
            timeout = WAKE_TIMEOUT if failure == "held" else 0
            if now < max(since + timeout + self.GRACE_SECONDS, self._blind_until):
                continue
            if failure in ("refused", "held"):
                assert not status.is_true("Ready"), f"Ready while requests are {failure}"
                assert status.condition("Ready").message
                assert failure == "held" or not status.is_true("Available")
                self.checked.add(failure)
            else:
                assert status.is_true("Degraded"), f"nothing names {failure}"
                assert status.condition("Degraded").reason in causes
                self.checked.add(failure[1].kind)


async def disturb(world, chance, step):
    match chance.choice(["edit", "crashing", "refused", "source", "load", "engine", "operator"]):
        case "edit":
            world.change(**with_mark(f"good-{step}"))
        case "crashing":
            world.change(**with_mark(f"{CRASHES}-{step}"))
        case "refused":
            world.change(**with_mark(f"{REFUSED}-{step}"))
        case "source":
            world.change(model={"source": f"hf://acme/model-{step}"})
        case "load":
            world.requests = chance.choice([0, 10, 40])
        case "engine":
            world.restart_engines()
        case "operator":
            await world.restart_operator()


def simulated(seed):
    """Returns one of four kinds of Simulation, and whether it may scale to zero."""
    floor, nodes = seed % 2, 1 + seed // 2 % 2
    scaling = {
        "minReplicas": floor,
        "maxReplicas": 3,
        "idleSeconds": 10,
        "scaleDownDelaySeconds": 1,
        "wakeTimeoutSeconds": WAKE_TIMEOUT,
    }
    return FaultySimulation(scaling=scaling, parallelism={"tensor": 2, "nodes": nodes}), not floor


async def run_with_faults(seed):
    chance, (simulation, sleeps) = random.Random(seed), simulated(seed)
    witness = Witness(simulation, sleeps)
    async with simulation.running() as world:
        world.fault = lambda _: chance.choice(FAULTS) if chance.random() < 0.3 else None
        await until(world.says, "the first revision", interval=1)

        async def pass_time(seconds):
            for _ in range(seconds):
                await asyncio.sleep(1)
                asleep = sleeps and world.holds_requests
                assert world.replicas() or asleep, "the last good replica is gone"
                witness.check()

        for step in range(8):
            world.fault = witness.watching(random_faults(chance))
            await disturb(world, chance, step)
            await pass_time(chance.choice([1, 3, 10, 25]))

        world.fault, world.requests = lambda _: None, 10
        await pass_time(60)
        assert world.replicas(ready=True), "no good revision answers"
        assert world.status.observed_generation == world.resource["metadata"]["generation"]

        world.change(**with_mark("mended"))
        await pass_time(45)
        assert world.says()
        [pods] = world.replicas(ready=True)
        assert "mended" in str(pods[0]["spec"])
        assert len(world.api.all("ControllerRevision")) == 1
        written = len(world.api.requests)
        await pass_time(15)
        assert world.api.requests[written:] == []


@pytest.mark.parametrize("seed", range(24))
def test_whatever_writes_fail_a_deployment_converges_and_keeps_its_last_good_replica(seed):
    random.seed(seed)  # the operator's own jitter
    run(run_with_faults(seed))


async def run_with_pod_faults(seed):
    chance, (simulation, sleeps) = random.Random(seed), simulated(seed)
    witness = Witness(simulation, sleeps)
    async with simulation.running() as world:
        await until(world.says, "the first revision", interval=1)
        for step in range(8):
            await disturb(world, chance, step)
            world.requests = chance.choice([0, 10, 40])
            world.new_replicas_are = chance.choice([None, None, "slow", "unschedulable"])
            if pods := of_kind(world.api.objects.values(), "Pod", "engine", "activator"):
                world.break_pod(chance.choice(pods), chance.choice(list(CAUSES)), seconds=25)
            for _ in range(chance.choice([3, 15, 30])):
                await asyncio.sleep(1)
                witness.check()
    return witness.checked


@pytest.mark.parametrize("seed", range(12))
def test_the_status_names_every_failure_under_random_pod_faults(seed):
    random.seed(seed)
    assert run(run_with_pod_faults(seed)), "the run had no failure to name"
