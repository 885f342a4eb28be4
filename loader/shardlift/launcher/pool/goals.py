"""Decides what each engine of a pool's pod should do next. No I/O.

The GPUs belong to one engine at a time. An engine that has lost its assignment first finishes its
requests (Vacate). It then sleeps if the pod has capacity for it, and otherwise ends. The assigned
engine may wake or start only when all the others are asleep or gone.

To free memory, parked engines are ended starting with the least recently used. They are ended one
at a time, because the memory that an engine frees shows only once it has gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Goal = Literal["Serve", "Vacate", "Sleep", "End"]


@dataclass(frozen=True)
class EngineSnapshot:
    """One engine's state: its goal, whether it has reached that goal, and the memory it needs."""

    goal: Goal
    reached: bool = True
    assigned: bool = False
    started: bool = True
    sleep_bytes: int | None = 0
    """The host memory that the engine needs in order to sleep. None if it cannot be parked."""
    lacks_gpu_memory: bool = False
    """Whether the engine cannot wake because parked engines hold too much GPU memory."""

    @property
    def is_parked(self) -> bool:
        return self.goal == "Sleep" and self.reached


def next_goals(engines: Sequence[EngineSnapshot], most_parked: int, spare_bytes: int) -> list[Goal]:
    """Returns the next goal of each engine. `engines` has the least recently used first.

    `spare_bytes` is the host memory available for parking, and is negative when memory is short.
    """
    goals = [engine.goal for engine in engines]
    others = [(at, engine) for at, engine in enumerate(engines) if not engine.assigned]
    sleepers = [at for at, engine in others if engine.goal == "Sleep"]
    lacking = spare_bytes < 0 or any(engine.lacks_gpu_memory for engine in engines)
    for at, engine in others:
        if engine.goal == "Serve":
            goals[at] = "Vacate" if engine.started else "End"
        elif engine.goal == "Vacate" and engine.reached:
            if engine.sleep_bytes is None or not most_parked:
                goals[at] = "End"
            elif engine.sleep_bytes <= spare_bytes:
                goals[at] = "Sleep"
                sleepers.append(at)
            elif sleepers or "End" in goals:
                lacking = True
            else:
                goals[at] = "End"
    surplus = max(len(sleepers) - most_parked, int(lacking and "End" not in goals))
    for at in sleepers[:surplus]:
        goals[at] = "End"
    if all(engine.is_parked for _, engine in others):
        goals = ["Serve" if e.assigned else goal for e, goal in zip(engines, goals, strict=True)]
    return goals
