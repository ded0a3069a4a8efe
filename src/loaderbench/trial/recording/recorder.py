"""A recorder writes down the epochs of a loader that `loaderbench.check` judges."""

import itertools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from loaderbench.check.draws import affordable
from loaderbench.check.profile import Profile
from loaderbench.check.record import Epoch, Role, Writer
from loaderbench.trial import layout
from loaderbench.trial.building import loaders
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Findings, Recording
from loaderbench.trial.recording import sampling
from loaderbench.trial.recording.sampling import Batches, NotedBatches
from loaderbench.trial.recording.seeding import Seeding, rng_mark
from loaderbench.trial.recording.unbatching import Unbatcher

PREFIX_S, PREFIX_SAMPLES = 2, 2048
"""Of an epoch that is too long to be read whole, the start is kept, up to either of these."""
LEAST_BATCHES = 4
REDRAWN_SAMPLES, LEAST_REDRAWN = 256, 32
"""Where whole epochs take too long, so many samples are drawn again and again."""
MOST_WHOLE_DRAWS = 8192
"""A longer epoch is never read whole more than twice."""
NEGLIGIBLE_S = 1e-3
WANTED_DRAWS = 3072
LEAST_EPOCHS, MOST_EPOCHS = 4, 96


class Recorder:
    def __init__(
        self,
        plan: Recording,
        seeding: Seeding,
        epochs: loaders.Repeating,
        canonical: Callable[[Any], Any] | None,
        channel: Channel,
    ) -> None:
        self.plan, self.seeding, self.epochs, self.channel = plan, seeding, epochs, channel
        self.canonical, self.canonical_s = canonical, 0.0
        self.writer = Writer(Path(plan.folder))
        self.record = self.writer.record
        self.unbatcher = Unbatcher(self.writer, loaders.batch_samples(epochs.made))
        self.loader = loaders.torch_loader_in(epochs.made)
        self.sampler: NotedBatches | None = None
        self.batches: list[Batches] = []
        """The list has the sampler's batches of indices for each epoch so far."""
        self.epoch_s = 0.0
        """The latest epoch took this long, from its first batch on."""
        self._was_cut = False
        if self.loader is not None:
            seeding.follow(self.loader)
            if isinstance(self.loader.dataset, torch.utils.data.IterableDataset):
                self.record.stream_workers = self.loader.num_workers
                self.record.drops_some = self.record.drop_last = self.loader.drop_last
                self.record.stream_length = loaders.dataset_length(self.loader)
            elif self.loader.batch_sampler is not None:
                self._follow_sampler(self.loader)

    def _follow_sampler(self, loader: Any) -> None:
        if loader.batch_size:
            with suppress(TypeError, NotImplementedError):
                self.record.length = len(loader.sampler)
                left_over = self.record.length % loader.batch_size
                self.record.drops_some = bool(loader.drop_last and left_over)
            self.record.drop_last = loader.drop_last
        if getattr(loader, "in_order", True):
            self.sampler = vars(loader)["batch_sampler"] = NotedBatches(loader.batch_sampler)

    def _in_canonical_form(self, batch: Any) -> Any:
        if self.canonical is None:
            return batch
        before = [leaf for _, leaf in layout.leaves(batch)]
        began = time.thread_time()
        batch = self.canonical(batch)
        spent = time.thread_time() - began
        after = [leaf for _, leaf in layout.leaves(batch)]
        if spent > NEGLIGIBLE_S or list(map(id, before)) != list(map(id, after)):
            self.canonical_s += spent
        return batch

    def _begin(self, role: Role, replayed: Batches) -> None:
        number = 0 if role == "repeat" else len(self.record.epochs)
        if role == "first" or (role == "repeat" and not replayed):
            self.seeding.begin_seeded_epoch("first")  # which repeats a generator's order as well
        elif role == "repeat":
            self.seeding.begin_seeded_epoch("repeat")
        else:
            self.seeding.begin_free_epoch(self.plan.seed, number)
        loaders.set_epoch(self.epochs.made, number)
        if self.sampler is not None:
            self.sampler.replayed = replayed
        self.writer.begin_epoch()

    def _read(
        self, role: Role, is_enough: Callable[[Epoch, float], bool], replayed: Batches | None = None
    ) -> Epoch:
        """Read an epoch until it ends, or until `is_enough(epoch, seconds_spent)` is true."""
        self._begin(role, replayed or [])
        epoch, batches, began = Epoch(role), [], 0.0
        passes, mark = self.sampler.passes if self.sampler is not None else 0, rng_mark()
        for batch in self.epochs:
            if role == "first" and self.loader is None and mark != (mark := rng_mark()):
                self.record.rng_marks["batch", len(epoch.sizes)] = mark
            samples = self.unbatcher.samples(self._in_canonical_form(batch))
            epoch.samples += samples
            epoch.sizes.append(len(samples))
            if self.sampler is not None and self.sampler.noted:
                batches.append(self.sampler.noted.popleft())
            self.channel.beat()
            began = began or time.monotonic()  # so that the workers' start does not count
            if is_enough(epoch, time.monotonic() - began):
                is_cut = True
                break
        else:
            is_cut = False
        self.epoch_s = time.monotonic() - began
        # After a cut, an iterator such as DALI's goes on where it stood, in mid-epoch.
        epoch.ended = not (is_cut or self._was_cut or replayed)
        if self.sampler is not None and (self.sampler.passes > passes or not self._was_cut):
            epoch.indices = sampling.plain_indices(batches, epoch.sizes)
        self._was_cut |= is_cut
        self.record.epochs.append(epoch)
        self.batches.append(batches if epoch.indices else [])
        return epoch

    def _first_epoch(self) -> Epoch:
        length, plan = loaders.length_of(self.epochs.made), self.plan
        early_batches = LEAST_BATCHES

        def is_too_long(epoch: Epoch, spent: float) -> bool:
            nonlocal early_batches
            count = len(epoch.samples)
            is_early = count <= max(PREFIX_SAMPLES, plan.least_samples) and (
                spent < PREFIX_S or count <= plan.least_samples
            )
            if is_early or len(epoch.sizes) <= LEAST_BATCHES:
                early_batches = len(epoch.sizes)
                return False
            expected = max(count, (length or 0) - 2 * epoch.sizes[-1])
            is_slow = spent > PREFIX_S and spent * expected / max(1, count) > plan.seconds
            return expected > plan.most_samples or is_slow

        first = self._read("first", is_too_long)
        if not first.samples:
            raise ValueError("the loader yields no sample")
        if not first.ended and not plan.whole_is_expected:
            self.epoch_s *= early_batches / len(first.sizes)
            del first.sizes[early_batches:]
            del first.samples[sum(first.sizes) :], first.indices[sum(first.sizes) :]
        return first

    def _replay(self, number: int, samples: int) -> Batches:
        """Return the batches of an earlier epoch that hold its first so many samples."""
        before = itertools.accumulate(self.record.epochs[number].sizes, initial=0)
        return [one for one, n in zip(self.batches[number], before, strict=False) if n < samples]

    def _later_epochs(self, first: Epoch) -> None:
        record, plan, count = self.record, self.plan, len(first.samples)
        deadline, rate = time.monotonic() + plan.seconds, count / max(1e-3, self.epoch_s)
        is_short = count <= REDRAWN_SAMPLES or (
            count <= MOST_WHOLE_DRAWS and 4 * self.epoch_s <= plan.seconds
        )
        whole = record.has_whole_draws = first.ended and is_short and plan.may_draw_whole
        most = REDRAWN_SAMPLES if first.indices else PREFIX_SAMPLES
        drawn = (
            count if whole else min(count, most, max(LEAST_REDRAWN, int(rate * plan.seconds / 6)))
        )

        def at_the_end(epoch: Epoch, spent: float) -> bool:
            return len(epoch.samples) > max(plan.most_samples, 2 * count)

        def after(samples: int) -> Callable[[Epoch, float], bool]:
            return lambda epoch, spent: len(epoch.samples) >= samples

        def read_again(role: Role, batches: Batches) -> None:
            if whole and not batches:
                self._read(role, at_the_end)
            else:
                self._read(role, after(sum(map(len, batches)) or drawn), batches)

        self._read("natural", at_the_end if first.ended else after(count))
        read_again("natural", [])
        if whole and count < LEAST_REDRAWN:  # so that no short shuffle repeats itself by chance
            for _ in range(math.ceil(20 / max(1, math.lgamma(count + 1)))):
                if Profile(record).shuffles or time.monotonic() > deadline:
                    break
                read_again("natural", [])
        start = self._replay(0, min(drawn, REDRAWN_SAMPLES))

        def draw() -> None:
            if whole or not start:
                read_again("natural", [])
            else:
                seed = hash((plan.seed, len(record.epochs)))
                read_again("redraw", sampling.regrouped(self.loader, start, seed))

        has_drawn = any(record.rng_marks.values())
        if first.ended and not has_drawn and Profile(record).fixed == set(record.fields):
            return
        draw()
        if record.fingerprint() != plan.known_fingerprint and (
            has_drawn or Profile(record).fixed != set(record.fields)
        ):
            draws = min(WANTED_DRAWS, affordable(record))
            wanted = min(MOST_EPOCHS, max(LEAST_EPOCHS, math.ceil(draws / drawn)))
            if start and not whole:  # two of the epochs so far had other samples
                wanted += 2
            for _ in range(wanted - LEAST_EPOCHS):
                if time.monotonic() > deadline or self.writer.is_full:
                    break
                draw()
        if rerun := self._replay(1, min(drawn, REDRAWN_SAMPLES)):
            read_again("rerun", rerun)
        read_again("repeat", start)

    def run(self, build_s: float) -> Findings:
        record, began = self.record, time.monotonic()
        self.seeding.forget_marks()  # those of building the loader, which no epoch repeats
        first = self._first_epoch()
        record.start_s = build_s + (time.monotonic() - began if first.ended else 0)
        record.canonical_s = self.canonical_s / len(first.samples)
        record.rng_marks = self.seeding.seeded_marks() or record.rng_marks
        if not self.plan.first_epoch_only:
            self._later_epochs(first)
        record.repeats_seeds = self.seeding.repeats_seeds()
        record.workers_never_ask = self.seeding.workers_never_ask()
        self.writer.close()
        return {"on_gpu": self.unbatcher.on_gpu}
