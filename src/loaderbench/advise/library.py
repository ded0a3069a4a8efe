"""This module finds the model that suits a question, and reads only the runs that it needs."""

from collections.abc import Iterable
from pathlib import Path

from loaderbench import workloads
from loaderbench.advise import model
from loaderbench.advise.types import Model
from loaderbench.report import views
from loaderbench.stored.journal import Journal, Unreadable, read_journal
from loaderbench.stored.schema import Header


def _remoteness(header: Header, cores: int, gpus: int) -> tuple[bool, float]:
    """Return a sort key for how unlike the user's machine that of a run is.

    The key is least for the user's kind of device, and then for the closest number of cores.
    """
    on_a_gpu = any(case.settings.device == "cuda" for case in header.cases) and header.machine.gpu
    measured = max(1, header.machine.cores // header.cases[0].settings.ranks)
    wanted = max(1, cores // max(1, gpus))
    return bool(gpus and not on_a_gpu), max(measured / wanted, wanted / measured)


def _quality(header: Header) -> tuple[object, ...]:
    size, versions = views.SIZE_RANK.get(header.size, 0), views.version_order(header)
    return header.data != "generated", not header.custom, size, versions, header.started


class Library:
    """A library holds stored runs, and reads a run's trials only when a question needs them."""

    def __init__(self, journals: Iterable[Journal], skipped: Iterable[str] = ()) -> None:
        self.journals = [journal for journal in journals if journal.header.cases]
        self.skipped = list(skipped)
        self.busy: list[Path] = []
        self._fitted: dict[tuple[str, str], list[Model]] = {}

    @classmethod
    def of_folder(cls, folder: Path) -> "Library":
        return cls(*views.load(folder, with_trials=False))

    def _models(self, workload: str, machine: str) -> list[Model]:
        if (workload, machine) not in self._fitted:
            whole, names = [], {workload, workloads.get(workload).across_ranks} - {""}
            for one in self.journals:
                if one.header.workload in names and one.header.machine.name == machine:
                    try:
                        whole.append(one if one.trials else read_journal(one.path))
                    except Unreadable as error:
                        self.skipped.append(str(error))
            self.busy += [journal.path for journal in whole if views.was_busy(journal)]
            self._fitted[workload, machine] = model.fit(workload, whole)
        return self._fitted[workload, machine]

    def nearest(
        self, workload: str, cores: int, gpus: int = 0, variant: str = "", cache: str = "warm"
    ) -> Model | None:
        """Return the workload's model from the measured machine most like the user's, or None."""
        headers = [one.header for one in self.journals if one.header.workload == workload]
        headers.sort(key=_quality, reverse=True)
        headers.sort(key=lambda header: _remoteness(header, cores, gpus))
        for machine in dict.fromkeys(header.machine.name for header in headers):
            fitting = [
                one
                for one in self._models(workload, machine)
                if variant in ("", one.variant)
                and (gpus or one.device == "cpu")
                and one.cache == ("warm" if one.in_ram else cache)
            ]
            if fitting:
                return min(fitting, key=lambda one: one.device != "cuda")
        return None
