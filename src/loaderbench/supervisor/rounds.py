"""This module has the one loop that schedules the timed trials of every command.

A round is a list of cases, each of which gets one trial. The caller's rule for when to stop is an
iterator of rounds. The loop asks it for a round only after the last one's trials have been handed
over, so the rule can choose the next cases by the results so far.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.session import Bounds
from loaderbench.supervisor.slices import Entry, run_together

SetUp = Callable[[list[Case], int], AbstractContextManager[list[Entry]]]
"""Such a function takes the cases of one table and the round's number, and gives their entries.

Whatever their trials need, such as a server, lasts as long as the context does.
"""


def without_set_up(entry_of: Callable[[Case], Entry]) -> SetUp:
    """Return the set-up of cases whose trials need nothing but their entries."""
    return lambda cases, _: nullcontext([entry_of(case) for case in cases])


def run_rounds(
    rounds: Iterable[list[Case]],
    set_up: SetUp,
    bounds: Bounds,
    *,
    scratch: Path | None = None,
    deadline: float = math.inf,
) -> Iterator[tuple[Case, Trial]]:
    """Yield each trial as it ends, with its case.

    Every round goes through its tables in a new order, and the cases of a table take turns.
    """
    for repeat, cases in enumerate(rounds):
        tables: dict[tuple[Any, ...], list[Case]] = {}
        for case in random.Random(repeat).sample(cases, len(cases)):
            tables.setdefault(case.work(), []).append(case)
        for same_work in tables.values():
            by_label = {case.label: case for case in same_work}
            with set_up(same_work, repeat) as entries:
                for trial in run_together(entries, repeat, bounds, scratch, deadline):
                    yield by_label[trial.label], trial
