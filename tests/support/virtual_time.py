"""An event loop whose clock jumps ahead whenever nothing is ready to run."""

import asyncio
import functools
import selectors

_EPOCH = 1_800_000_000.0


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._now = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "everything waits for ever"
                loop._now += timeout or 1e-5
                return []

        super().__init__(Selector())

    def time(self):
        return self._now


def run(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine)


def in_virtual_time(test):
    """Decorates an async test so that it runs on the virtual clock."""

    @functools.wraps(test)
    def plain(*arguments, **fixtures):
        run(test(*arguments, **fixtures))

    return plain


def clock():
    """Returns the virtual time as a Unix time. Use it in place of `time.time`."""
    return _EPOCH + asyncio.get_running_loop().time()


async def until(holds, what, seconds=600, interval=0.1):
    """Waits until `holds()` is true, and returns the virtual seconds that this took."""
    started = clock()
    while not holds():
        assert clock() - started < seconds, f"waited {seconds} s for {what}"
        await asyncio.sleep(interval)
    return clock() - started
