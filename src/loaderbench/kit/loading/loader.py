"""The public class takes torch's arguments, and the further options."""

import copy
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import torch.utils.data
from torch.utils.data import IterableDataset, IterDataPipe, MapDataPipe

from loaderbench.kit.loading import auto, in_accelerate, in_lightning
from loaderbench.kit.loading.failures import CannotResume, Skipped
from loaderbench.kit.loading.migration import STATE_VERSION, read_state
from loaderbench.kit.loading.order import samplers_of, tell_epoch
from loaderbench.kit.loading.resuming import ResumablePasses
from loaderbench.kit.loading.serialization import to_plain
from loaderbench.kit.loading.state import LoaderState
from loaderbench.kit.loading.trainers import Script
from loaderbench.kit.ranks import is_distributed

Sample = TypeVar("Sample", covariant=True)
_FURTHER_OPTIONS = "skip_errors", "sample_seed", "lookahead", "use_threads"
_NO_STATE = "a DataPipe, and any Dataset on Windows, is read by torch's loader, which has no state."
_TORCH_ARGUMENTS = inspect.signature(torch.utils.data.DataLoader.__init__).parameters


class DataLoader(torch.utils.data.DataLoader[Sample]):
    """This is torch's `DataLoader`, with the same arguments and batches, in reused memory.

    >>> [batch.tolist() for batch in DataLoader(range(3), batch_size=2, num_workers=1)]
    [[0, 1], [2]]

    Further options:
        num_workers: May be "auto", which times a few samples and may choose none.
        skip_errors: How many samples may fail in an epoch. They are left out of their batches,
            and listed in `skipped`.
        sample_seed: Seed torch, NumPy and `random` from this number, the epoch and the index
            before each sample, so that results do not depend on the number of workers.
        lookahead: How many further batches may be made while a slow one is awaited. Each goes to
            the least busy worker, and the order is kept.
        use_threads: Whether the workers are threads, for a Dataset that releases the GIL.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int | Literal["auto"] = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        skip_errors: int = 0,
        sample_seed: int | None = None,
        lookahead: int = 0,
        use_threads: bool = False,
    ) -> None:
        self.skip_errors, self.sample_seed = skip_errors, sample_seed
        self.lookahead, self.use_threads = lookahead, use_threads
        self._check_options(dataset, num_workers, worker_init_fn)
        if num_workers == "auto":
            size = getattr(batch_sampler, "batch_size", batch_size) or 1
            probe = functools.partial(
                DataLoader, num_workers=1, multiprocessing_context=multiprocessing_context
            )
            cost = auto.batch_cost(dataset, size, probe)
            num_workers = auto.workers_for(cost, auto.cores_of_this_rank())
            if not num_workers:
                prefetch_factor, persistent_workers = None, False
                multiprocessing_context, timeout = None, 0
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
        )
        self.in_order = in_order
        self._passes = ResumablePasses()

    def _check_options(self, dataset: Any, workers: Any, init_fn: Any) -> None:
        for name in ("skip_errors", "lookahead"):
            if type(value := getattr(self, name)) is not int or value < 0:
                raise ValueError(f"{name} must be a whole number from 0, not {value!r}")
        if isinstance(workers, str) and workers != "auto":
            raise ValueError(f'num_workers must be a number or "auto", not {workers!r}')
        chosen = [name for name in ("skip_errors", "lookahead", "use_threads") if vars(self)[name]]
        if self.sample_seed is not None:
            chosen.append("sample_seed")
        if chosen and _needs_torch(dataset):
            raise ValueError(f"{chosen[0]} works neither on Windows nor with a DataPipe")
        if workers == "auto":
            chosen.append('num_workers="auto"')
        if chosen and isinstance(dataset, IterableDataset):
            raise ValueError(f"{chosen[0]} needs a Dataset that takes indices, not an iterable one")
        if self.use_threads and (self.sample_seed is not None or init_fn):
            raise ValueError(
                "threads share one Dataset and the global random generators, so use_threads goes "
                "with neither sample_seed nor worker_init_fn"
            )

    @classmethod
    def from_torch(cls, loader: torch.utils.data.DataLoader[Any], **options: Any) -> Any:
        """Return a loader with the Dataset, the sampler and all other arguments of `loader`."""
        names = [name for name in _TORCH_ARGUMENTS if name not in ("self", "shuffle")]
        arguments = {name: getattr(loader, name) for name in names}
        if isinstance(loader.dataset, IterableDataset):
            arguments |= {"sampler": None, "batch_sampler": None}
        elif loader.batch_sampler is not None and loader.batch_size is None:
            arguments |= {"sampler": None, "batch_size": 1}
        else:
            arguments["batch_sampler"] = None
        return cls(**arguments | options)

    @classmethod
    def use_in_accelerate(cls) -> None:
        """Make Accelerate and the Hugging Face Trainer prepare loaders of this class.

        They keep the further options of the loader that they are given.
        """

        def rebuilt(loader: Any, original: Any) -> Any:
            names = [name for name in _FURTHER_OPTIONS if isinstance(original, DataLoader)]
            return cls.from_torch(loader, **{name: getattr(original, name) for name in names})

        in_accelerate.adopt(rebuilt)

    @property
    def skipped(self) -> list[Skipped]:
        """These are the samples that `skip_errors` has left out of the latest epoch."""
        progress = self._passes.open.current
        return list(progress.skipped) if progress else []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_iterator": None, "_passes": copy.copy(self._passes)}

    def __iter__(self) -> Any:
        if _needs_torch(self.dataset):
            return super().__iter__()
        if self.num_workers and not self.prefetch_factor:
            raise ValueError("prefetch_factor must be greater than 0 where there are workers")
        trainer = in_accelerate.trainer_of(self) or in_lightning.trainer_of(self) or Script()
        if state := trainer.withheld_state(self):
            self._load(state, is_lightning=True)
        return self._passes.begin(self, trainer)

    def set_epoch(self, epoch: int) -> None:
        """Set the epoch of the next pass, for the samplers and the Dataset too."""
        self._passes.told_epoch = operator.index(epoch)
        tell_epoch([*samplers_of(self), self.dataset], epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return where the loader stands, in plain values. "epoch" is the next batch's."""
        if _needs_torch(self.dataset):
            state = LoaderState(0, _NO_STATE)
        else:
            state = self._passes.state(self)
        plain = {"format_version": STATE_VERSION, **to_plain(state)}
        if _rank_and_count()[1] > 1 and (caller := in_lightning.calling_trainer()):
            ranks = in_lightning.states_of_all_ranks(caller[1], plain)
            return {"format_version": STATE_VERSION, "epoch": state.epoch, "ranks": ranks}
        return plain

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next `iter(loader)` go on from `state`, with the RNGs as they were."""
        self._load(state, is_lightning=bool(in_lightning.calling_trainer()))

    def _load(self, plain: dict[str, Any], *, is_lightning: bool) -> None:
        has_ranks = isinstance(plain, dict) and "ranks" in plain
        ranks = plain["ranks"] if has_ranks else [plain]
        rank, count = _rank_and_count() if is_lightning or has_ranks else (0, 1)
        if len(ranks) == count and not (has_ranks and ranks[rank] is None):
            state = read_state(ranks[rank], self)
        else:
            obstacle = f"the checkpoint does not hold the loader's state on each of {count} ranks."
            state = LoaderState(plain["epoch"], obstacle)
        if not _needs_torch(self.dataset):
            self._passes.load(self, state)
        elif not is_lightning:
            raise CannotResume(_NO_STATE)


def _rank_and_count() -> tuple[int, int]:
    if is_distributed():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def _needs_torch(dataset: Any) -> bool:
    """Tell whether torch's own iterator has to load this Dataset.

    Windows cannot send a descriptor, and torch shards and seeds its DataPipes itself.
    """
    return sys.platform == "win32" or isinstance(dataset, IterDataPipe | MapDataPipe)
