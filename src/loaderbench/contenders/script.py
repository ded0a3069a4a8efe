"""This module runs a trial inside an unedited script, when that first iterates its loader."""

import atexit
import os
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from loaderbench.doctor.agent import facts
from loaderbench.doctor.agent.batches import is_iterable
from loaderbench.doctor.agent.census import users_line
from loaderbench.doctor.agent.patching import around, with_subclasses
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import ORDER_VARIABLE, Done, Order, Recording, ScriptTask, decode
from loaderbench.trial.outcome import outcome_of


class Interception:
    def __init__(self, order: Order, task: ScriptTask, began: float) -> None:
        self.order, self.task, self.channel = order, task, Channel()
        self.pid, self.began = os.getpid(), began
        self.loaders: list[tuple[Any, str]] = []
        """This lists the script's loaders, each with the line that made it.

        A loader that is rebuilt on the same Dataset counts once.
        """
        self.measuring = False
        atexit.register(self._report_the_end)

    def hook(self, kind: Any) -> None:
        if "__init__" in vars(kind):
            around(kind, "__init__")(self._construct)
        if "__iter__" in vars(kind):
            around(kind, "__iter__")(self._iterate)

    def _construct(self, original: Any, loader: Any, *args: Any, **kwargs: Any) -> None:
        original(loader, *args, **kwargs)
        self._number(loader)

    def _number(self, loader: Any) -> int:
        for number, (known, _) in enumerate(self.loaders, 1):
            if known.dataset is loader.dataset and facts.shuffles(known) == facts.shuffles(loader):
                return number
        self.loaders.append((loader, users_line()))
        return len(self.loaders)

    def _trains(self, loader: Any) -> bool:
        """Tell whether a loader is the one that the script trains on.

        Gradients must be on, and the loader shuffles, has an IterableDataset, or has no other
        loader beside it that shuffles.
        """
        if not sys.modules["torch"].is_grad_enabled():
            return False
        others_shuffle = any(facts.shuffles(other) for other, _ in self.loaders)
        return facts.shuffles(loader) or is_iterable(loader.dataset) or not others_shuffle

    def _iterate(self, original: Any, loader: Any) -> Any:
        if not self.measuring and os.getpid() == self.pid:
            number = self._number(loader)
            if number == self.task.loader or (not self.task.loader and self._trains(loader)):
                self._measure(loader, number)
        return original(loader)

    def _names(self) -> list[str]:
        return [facts.name_of(loader, line) for loader, line in self.loaders]

    def _measure(self, loader: Any, number: int) -> NoReturn:
        from loaderbench.trial.loader_trial import LoaderTrial

        def figures() -> dict[str, Any]:
            built_s = time.perf_counter() - self.began
            found: Any = {"loaders": self._names(), "loader": number}
            found["shuffles"] = facts.shuffles(loader) or is_iterable(loader.dataset)
            trial = LoaderTrial(self.order, self.task, self.channel, found)
            return trial.run(lambda: loader, built_s=built_s)

        self.measuring = True
        if sys.platform == "linux":
            with suppress(OSError):  # so that one signal stops the workers too, between slices
                os.setpgid(0, 0)
        self.channel.send(outcome_of(figures))
        sys.stderr.flush()
        os._exit(0)  # so that the script trains no step, and saves nothing

    def _report_the_end(self) -> None:
        if os.getpid() != self.pid:
            return
        reason = "the script ended before it iterated a DataLoader for training"
        if self.task.loader:
            reason = f"the script ended before it iterated loader {self.task.loader}"
        if self.loaders:
            reason += f" (it made {len(self.loaders)}: choose one with --loader)"
        with suppress(OSError, ValueError):  # both streams lead to the supervisor's log
            sys.stdout.flush()
            sys.stderr.flush()
            tail = os.pread(2, 2000, max(0, os.fstat(2).st_size - 2000)).decode(errors="replace")
            if last_lines := [line.strip() for line in tail.splitlines() if line.strip(" ^~")]:
                reason += f". Its last words: {' '.join(last_lines[-2:])[-260:]}"
        self.channel.send(Done("failed", reason))


def install(torch: Any, began: float) -> None:
    from loaderbench.trial.building import sites
    from loaderbench.trial.recording import entropy

    sites.follow()
    order: Order = decode(os.environ.pop(ORDER_VARIABLE))
    assert isinstance(order.task, ScriptTask)
    if isinstance(order.task.purpose, Recording):
        entropy.fix()
    with_subclasses(torch.utils.data.DataLoader, Interception(order, order.task, began).hook)
