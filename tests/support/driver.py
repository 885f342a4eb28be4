"""Runs the real Controller and Writer over a FakeApi, one reconciliation at a time."""

import asyncio
import time

from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.controller import Controller
from tests.support.fake_api import FakeApi


def feed(context):
    """Returns a FakeApi watcher that updates the controller's cache, as the real watches do."""

    def on_change(change, item):
        (context.cache.remove if change == "DELETED" else context.put)(item)

    return on_change


class Driver:
    def __init__(self, make_reconciler, settings, clock=time.time):
        """`make_reconciler` takes the ControllerContext, and returns the reconciler to run."""
        self.api = FakeApi(clock)
        self.context = ControllerContext(settings, self.api, clock)
        self.api.watchers.append(feed(self.context))
        self.controller = Controller(self.context, [make_reconciler(self.context)])
        self.requeue = None

    def one_pass(self, key):
        """Reconciles `key` once. Returns the number of writes that took effect, except Events."""
        self.api.publish()
        before = len(self.api.requests)
        self.requeue = asyncio.run(self.controller.handle(key))
        return sum(request.kind != "Event" for request in self.api.requests[before:])
