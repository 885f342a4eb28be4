"""On a GPU, the watchdog tells a long step from a stuck one, though both keep the host busy."""

import pytest


@pytest.mark.parametrize(
    ("environment", "work"),
    [({"GPU_MEMORY_PERCENT": "40"}, "UsingGpu"), ({"GPU_MEMORY_PERCENT": "0"}, None), ({}, None)],
    ids=["prefill", "stuck collective", "MIG"],
)
def test_a_kernel_is_at_work_while_it_uses_the_gpus_memory(node, environment, work):
    assert node.ask("work", environment, step="spin")["work"][-1] == work


def test_tritons_compiler_is_at_work(node):
    assert "Compiling" in node.ask("work", {}, step="compile")["work"]
