"""Runs the real Controller and Writer over a FakeApi, one pass at a time."""

import asyncio
import time

from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.controller import Controller
from tests.support.fake_api import FakeApi


def feed(context):
    """A watcher for a FakeApi that does what the watches do."""

    def on_change(change, item):
        (context.cache.remove if change == "DELETED" else context.put)(item)

    return on_change


class Driver:
    def __init__(self, make_reconciler, settings, clock=time.time):
        """`make_reconciler` is given the Context."""
        self.api = FakeApi(clock)
        self.context = ControllerContext(settings, self.api, clock)
        self.api.watchers.append(feed(self.context))
        self.controller = Controller(self.context, [make_reconciler(self.context)])
        self.requeue = None

    def one_pass(self, key):
        """Returns the number of writes that took effect, Events aside."""
        self.api.publish()
        before = len(self.api.requests)
        self.requeue = asyncio.run(self.controller.handle(key))
        return sum(request.kind != "Event" for request in self.api.requests[before:])
