"""This module tries the kit's changes on a few samples, to find those worth a trial of their own.

It runs inside a trial, which has torch and the user's loader.
"""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from torch.utils.data import default_collate

from loaderbench import kit
from loaderbench.common.units import GIB
from loaderbench.kit.changes.cache import Cache, kept_variables, unskippable
from loaderbench.kit.changes.fetch_batches import Collated
from loaderbench.kit.loading.fingerprints import checksum
from loaderbench.kit.rewriting.dataset import changed_pipeline, changes_of
from loaderbench.kit.rewriting.pipeline import Change, DoesNotFit, Pipeline, Variables
from loaderbench.kit.sharing import encoding
from loaderbench.trial.steps.profile import LARGEST, Cost, Profile, bytes_of
from loaderbench.trial.steps.table import Steps
from loaderbench.tune.proposals import Proposal, best_for_its_bytes

LEAST_SAVING = 0.1
"""A cache has to save this share of a sample's time."""


@dataclass
class _Cut:
    """A cut is a place after which a cache could stand. Its figures are sums over the samples."""

    size: float = 0
    reading_s: float = 0
    is_possible: bool = True

    def note(self, kept: Variables) -> None:
        try:
            if bytes_of(kept) >= LARGEST:
                raise encoding.CannotEncode("it is too large")
            parts, began = encoding.encoded(kept), time.perf_counter()
            again = encoding.decoded([bytearray(part) for part in parts])
        except encoding.CannotEncode:
            self.is_possible = False
            return
        self.reading_s += time.perf_counter() - began
        self.is_possible &= bool(self.size) or isinstance(checksum(again), int)
        self.size += sum(part.nbytes + 64 for part in parts)


def _gib(size: int) -> float:
    """Return a size in GiB, rounded down to two digits."""
    digits = 1 - math.floor(math.log10(size / GIB))
    return round(math.floor(size / GIB * 10**digits) / 10**digits, max(0, digits) or None)


class Proposer:
    def __init__(self, steps: Steps, cache_bytes: int) -> None:
        self.steps, self.cache_bytes = steps, cache_bytes
        self._unsteady = {(step.name, step.place) for step in steps.unsteady if step.name}

    def _kinds(self) -> list[type[Change]]:
        is_default = self.steps.loader.collate_fn is default_collate
        kinds = []
        for name in kit.CHANGES:
            with suppress(ImportError):  # it works on a library that the script does not have
                kinds.append(getattr(kit, name))
        return [k for k in kinds if k is not Cache and (is_default or not k.needs_default_collate)]

    def _pipeline(self, kinds: tuple[type[Change], ...]) -> Pipeline | None:
        with suppress(DoesNotFit):
            return changed_pipeline(self.steps.dataset, tuple(kind() for kind in kinds))
        return None

    def _steady_steps(self, pipeline: Pipeline, costs: list[Cost]) -> int:
        """Return how many steps come before the first one that could come out differently."""
        for count, (step, cost) in enumerate(zip(pipeline.steps, costs, strict=True)):
            is_unsteady = cost.draws or cost.varies or (step.name, step.place) in self._unsteady
            if is_unsteady or self.steps.depends_on_epoch(step):
                return count
        return len(costs)

    def _profiled(self, pipeline: Pipeline) -> tuple[Profile, dict[int, _Cut]]:
        profile = Profile(pipeline, self.steps.generators)
        for index in self.steps.indices:
            profile.watch(index)
            self.steps.beat()
        steady = self._steady_steps(pipeline, profile.costs) if self.cache_bytes else 0
        named = (number for number in range(steady) if pipeline.steps[number].name)
        cuts = {number: _Cut() for number in named if not unskippable(pipeline.steps, number + 1)}

        def note(number: int, variables: Variables) -> None:
            if number in cuts and cuts[number].is_possible:
                names = kept_variables(pipeline.steps, number + 1)
                cuts[number].note({name: variables[name] for name in names & variables.keys()})

        for index in self.steps.indices:
            profile.time(index, note)
            self.steps.beat()
        steady = self._steady_steps(pipeline, profile.finish())
        return profile, {
            n: cut for n, cut in cuts.items() if n < steady and cut.is_possible and cut.size
        }

    def _with_cache(
        self, plain: Proposal, pipeline: Pipeline, costs: list[Cost], cuts: dict[int, _Cut]
    ) -> Proposal | None:
        """Add a cache at the cut that pays best for its bytes."""
        count, options = len(self.steps.indices), []
        for number, cut in cuts.items():
            whole = cut.size / count * len(self.steps.loader.dataset)  # type: ignore[arg-type]
            share = min(1, self.cache_bytes / whole)
            saving = sum(cost.seconds for cost in costs[: number + 1]) - cut.reading_s / count
            arguments = {"through": pipeline.names()[number], "ram_gib": _gib(self.cache_bytes)}
            cached = replace(
                plain,
                changes=[*plain.changes, ("Cache", arguments)],
                labels=[*plain.labels, Cache.label],
                seconds=plain.seconds - share * saving,
                whole_cache_bytes=round(whole),
                cached_share=share,
            )
            options.append(cached)
        best = best_for_its_bytes(options, plain.seconds) if options else plain
        return best if best.seconds < (1 - LEAST_SAVING) * plain.seconds else None

    def _batch_s(self, pipeline: Pipeline) -> float | None:
        """Return the time for each sample of a pipeline that fetches batches, if that works."""
        assert pipeline.fetch_batch
        indices = list(itertools.islice(itertools.cycle(self.steps.indices), self.steps.batch_size))
        if self.steps.unsteady or sum(cost.seconds for cost in self.steps.costs) > 0.005:
            return None
        for _ in range(3):  # of which the first two are compared with single samples
            began = time.perf_counter()
            if not isinstance(pipeline.fetch_batch(indices)[0], Collated):
                return None
        return (time.perf_counter() - began) / len(indices)

    def _of(self, kinds: tuple[type[Change], ...], pipeline: Pipeline) -> Iterator[Proposal]:
        changes: list[tuple[str, dict[str, Any]]] = [(kind.__name__, {}) for kind in kinds]
        labels, rounds = [kind.label for kind in kinds], any(kind.rounds for kind in kinds)
        if pipeline.fetch_batch:
            if len(kinds) == 1 and (seconds := self._batch_s(pipeline)):
                yield Proposal(changes, labels, rounds, seconds)
            return
        profile, cuts = self._profiled(pipeline)
        seconds = sum(cost.seconds for cost in profile.costs) + self.steps.collating_s
        moves_work = any(kind.needs_default_collate for kind in kinds)
        yield (plain := Proposal(changes, labels, rounds, seconds, moves_work=moves_work))
        if cached := self._with_cache(plain, pipeline, profile.costs, cuts):
            yield cached

    def proposals(self) -> Iterator[Proposal]:
        """Yield every combination of changes that works. The first has none."""
        if not self.steps.takes_numbers or changes_of(self.steps.dataset):
            return
        fitting = [kind for kind in self._kinds() if self._pipeline((kind,))]
        fitting.sort(key=lambda kind: kind.order)
        for count in range(len(fitting) + 1):
            for kinds in itertools.combinations(fitting, count):
                is_distinct = len({kind.order for kind in kinds}) == count
                if is_distinct and (pipeline := self._pipeline(kinds)):
                    with suppress(Exception):  # a later step cannot take what a change gives it
                        yield from self._of(kinds, pipeline)
