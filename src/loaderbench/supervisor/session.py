"""This module runs one trial in a fresh process tree, and watches it from outside."""

import math
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from loaderbench.stored.schema import Case, Sweep, Trial
from loaderbench.supervisor import failures, launch
from loaderbench.supervisor.bystanders import Bystanders
from loaderbench.supervisor.guard import RamGuard, Stop
from loaderbench.system import freezing, limits
from loaderbench.system.clock import RunningClock
from loaderbench.system.keeper import supervised
from loaderbench.system.memory import process
from loaderbench.system.memory.mapped import resident_file_bytes
from loaderbench.system.memory.meter import EAGER_DUTY, QUIET_DUTY, Meter
from loaderbench.trial.messages import (
    Checkpoint,
    Done,
    Found,
    FunctionTask,
    Message,
    Order,
    Phase,
    ScriptTask,
    StepSize,
    SurveyTask,
    Task,
    decode,
)

TICK_S = 0.025
MOST_SETTLING_S = 3
STALL_S = 3
"""After this long without progress, the log is searched for a fatal error that raised nothing."""
TIMELINE_POINTS = 40
BUSY_PATIENCE = 10
"""A user's import or build that keeps a core busy may take this many times the limit."""

_step_products: dict[tuple[Any, ...], int] = {}
"""The first trial with each kind of step has calibrated it to this size, for all later ones."""


@dataclass(frozen=True)
class Bounds:
    least_seconds: float
    """Epochs are timed until this much has passed."""
    timeout: float
    """A case counts as hung after this many seconds without a batch."""
    ram: int | None = None


def _listen(stream: IO[str], messages: "queue.Queue[Message | None]") -> None:
    with stream:
        for line in stream:
            with suppress(ValueError):
                if isinstance(message := decode(line), Message):
                    messages.put(message)
    messages.put(None)


class Session:
    """A session is the supervisor's side of the exchange with one trial, which starts at once.

    `finish` or `close` ends it, and leaves no process or file behind.
    """

    def __init__(
        self, case: Case, task: Task, repeat: int, bounds: Bounds, scratch_root: Path | None
    ) -> None:
        self.case, self.repeat, self.bounds = case, repeat, bounds
        self.outcome: Done | None = None
        self._runs_a_script = isinstance(task, ScriptTask)
        self._runs_a_function = isinstance(task, FunctionTask | SurveyTask)
        self._place: list[Any] | None = None
        self._cpu_at_phase = 0.0
        self.checkpoints: dict[str, int] = {}
        self.found: dict[str, Any] = {}
        self.cpu_marks: list[tuple[float, float, int | None]] = []
        self.phase_began: dict[str, float] = {}
        self.messages: queue.Queue[Message | None] = queue.Queue()
        self._mapped_bytes = 0
        self._held: tuple[float, float] | None = None
        """This pair is the time and the supervisor's CPU time at which the tree was stopped."""
        self._others_meter_cpu = 0.0
        self._oom_kills, self._bystanders = limits.oom_kills(), Bystanders()
        with ExitStack() as stack:
            self._start(task, Path(tempfile.mkdtemp(dir=scratch_root)), stack)
            self._stack = stack.pop_all()
        self.meter = Meter(self.keeper.pid, gpus=int(case.settings.device == "cuda"))
        self.meter.phase = "import"
        self.guard = RamGuard(bounds.ram)
        self._began = self._heard = self.clock()
        listening = (self.keeper.stdout, self.messages)
        threading.Thread(target=_listen, args=listening, daemon=True).start()

    def _start(self, task: Task, folder: Path, stack: ExitStack) -> None:
        settings, scratch, clock_file = self.case.settings, folder / "scratch", folder / "clock"
        scratch.mkdir()
        self.clock = RunningClock(clock_file)
        threads = max(1, limits.usable_cores() // settings.ranks)
        seconds = self.bounds.least_seconds
        command, environment = launch.command(
            Order(task, settings, str(scratch), self.repeat, threads, seconds, str(clock_file))
        )
        self.log = stack.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": self.log,
        }
        self.keeper = stack.enter_context(
            supervised(command, remove=folder, text=True, env=environment, **pipes)
        )

    def close(self) -> None:
        self.release()  # the processes that unlink shared memory must be able to run
        self._stack.close()
        assert self.keeper.stdin
        self.keeper.stdin.close()

    def hold(self) -> None:
        """Stop every process of the tree, and its clock with them."""
        if not self._held:
            self._held = time.perf_counter(), time.process_time()
            freezing.stop_below(self.keeper.pid)

    def release(self) -> None:
        if self._held:
            self._leave_out(time.perf_counter() - self._held[0])
            self._others_meter_cpu += time.process_time() - self._held[1]
            self._held = None
            freezing.continue_below(self.keeper.pid)

    def _leave_out(self, seconds: float) -> None:
        self.clock.leave_out(seconds)
        self.meter.leave_out(seconds)

    def tell(self, line: str) -> None:
        assert self.keeper.stdin
        with suppress(OSError):
            os.write(self.keeper.stdin.fileno(), f"{line}\n".encode())

    def log_tail(self) -> str:
        self.log.seek(max(0, os.fstat(self.log.fileno()).st_size - 20_000))
        return self.log.read().decode(errors="replace")

    def tree_cpu(self) -> float:
        return process.cpu_seconds([self.keeper.pid, *process.descendants(self.keeper.pid)])

    def follow(self, *, until: str = "", seconds: float = math.inf) -> None:
        """Let the trial run, and serve it, until it ends, enters a phase or has had its seconds."""
        self.release()
        deadline = self.clock() + seconds
        try:
            while not self.outcome and until not in self.phase_began and self.clock() < deadline:
                self._serve(deadline)
        except Stop as stop:
            self.outcome = Done(stop.status, str(stop))

    def _serve(self, deadline: float) -> None:
        tick = TICK_S * (2 if self.meter.phase == "timed" else 1)
        try:
            message = self.messages.get(timeout=max(0, min(tick, deadline - self.clock())))
        except queue.Empty:
            self._check_silence(self.clock() - self._heard)
        else:
            if message is None or isinstance(message, Done):
                self.outcome = message or Done("failed", self._why_it_ended())
                return
            self._handle(message)
            self._heard = self.clock()
        self.guard.check(self.meter)
        if self.meter.phase != "timed":
            self.meter.poll(QUIET_DUTY * 4, chase_peaks=True)
        elif self.case.settings.meter:
            self.meter.poll(QUIET_DUTY)

    def _why_it_ended(self) -> str:
        reason = failures.ended_by(self.keeper.wait())
        last_lines = self.log_tail().strip().splitlines()[-1:] if self._runs_a_script else []
        return ". Its last words: ".join([reason, *last_lines])

    def _check_silence(self, seconds: float) -> None:
        if seconds > STALL_S and (cause := failures.known(self.log_tail())):
            raise Stop(*cause)
        most = max(self.bounds.timeout, 300 if self.meter.phase == "import" else 0)
        if seconds > most and not (seconds < BUSY_PATIENCE * most and self._is_building(seconds)):
            waited = most if seconds < 2 * most else int(seconds)
            reason = f"no progress for {waited:g} s, in the phase '{self.meter.phase}'"
            if self._runs_a_function:
                reason = failures.at_users_line(reason, self._stacks(), self._place)
            raise Stop("timeout", reason)

    def _is_building(self, seconds: float) -> bool:
        building = self._runs_a_function and self.meter.phase in ("your import", "prepare")
        return building and self.tree_cpu() - self._cpu_at_phase > 0.1 * seconds

    def _stacks(self) -> str:
        """Make the trial's processes dump their stacks, and return that text.

        The workers' stacks come first, as the main process may only be waiting for them.
        """
        start = os.fstat(self.log.fileno()).st_size
        if hasattr(signal, "SIGURG"):
            for pid in sorted(process.descendants(self.keeper.pid), reverse=True):
                with suppress(OSError):
                    os.kill(pid, signal.SIGURG)
                time.sleep(0.05)
        self.log.seek(start)
        return self.log.read().decode(errors="replace")

    def _handle(self, message: Message) -> None:
        if isinstance(message, Checkpoint):
            self.checkpoints[message.name] = self._settled_sweep().total
            self.tell("go")
        elif isinstance(message, StepSize):
            settings = self.case.settings
            step = settings.device, settings.step_ms, settings.torch_threads, settings.ranks
            self.tell(str(_step_products.setdefault(step, message.products)))
        elif isinstance(message, Found):
            self.found = dict(message.findings)
            self._place = self.found.pop("place", None)
        elif isinstance(message, Phase):
            if message.name in ("timed", "untimed"):
                own_cpu = time.process_time() - self._others_meter_cpu
                if message.name == "timed":  # a trial may begin its timing anew
                    self.cpu_marks.clear()
                faults = process.page_faults(
                    [self.keeper.pid, *process.descendants(self.keeper.pid)]
                )
                self.cpu_marks.append((self.tree_cpu(), own_cpu, faults))
            elif message.name in ("prepare", "first epoch"):
                self.meter.sweep()
                self.tell("go")
            if message.name == "untimed":
                self._mapped_bytes = resident_file_bytes(process.descendants(self.keeper.pid))
            if self._runs_a_function and message.name in ("your import", "prepare"):
                self._cpu_at_phase = self.tree_cpu()
            self.meter.phase = message.name
            self.phase_began[message.name] = self.clock()

    def _settled_sweep(self) -> Sweep:
        """Read the trial's memory once the loader has filled its prefetch queue.

        A loader fills that queue behind any real training step.
        """
        deadline = time.monotonic() + MOST_SETTLING_S
        before, now, filled = -1.0, self.tree_cpu(), self.clock()
        while now - before > 0.011 and time.monotonic() < deadline:
            filled = self.clock()
            time.sleep(0.05)
            self.guard.check(self.meter)
            self.meter.poll(EAGER_DUTY)
            before, now = now, self.tree_cpu()
        for _ in range(20):
            if sweep := self.meter.sweep():
                self.clock.leave_out(self.clock() - filled)
                return sweep
        raise Stop("failed", "the trial's processes ended while they were being measured")

    def figures(self) -> dict[str, Any]:
        sweeps = self.meter.sweeps
        figures: dict[str, Any] = {
            "found": self.found,
            "memory_method": self.meter.method,
            "device_method": self.meter.device_method,
            "timeline": self.meter.timeline(TIMELINE_POINTS),
            "peak_bytes": self.meter.peak or None,
            "shared_bytes": max((s.shared for s in sweeps), default=None),
            # The last epoch maps the reference, which is no part of the loader.
            "file_backed_bytes": self._mapped_bytes
            or max((s.file_backed for s in sweeps if s.phase != "check"), default=None),
            "device_bytes": max((s.device for s in sweeps if s.device is not None), default=None),
        }
        if len(self.checkpoints) == 2:
            figures["growth_bytes"] = self.checkpoints["last"] - self.checkpoints["first"]
        if len(self.cpu_marks) == 2:
            (tree_start, own_start, faults_start), (tree_end, own_end, faults_end) = self.cpu_marks
            figures |= {"cpu_s": tree_end - tree_start, "meter_cpu_s": own_end - own_start}
            if faults_start and faults_end:
                figures["faults"] = max(0, faults_end - faults_start)
        return figures

    def finish(self) -> Trial:
        """Run the trial to its end and return its record, however it ends."""
        try:
            self.follow()
            assert self.outcome
            done = self.outcome
            if done.status == "failed":
                killed = limits.oom_kills() > self._oom_kills
                done = Done(*failures.explain(done.reason, self.log_tail(), kernel_killed=killed))
                if self._runs_a_function:
                    reason = failures.at_users_line(done.reason, self.log_tail(), self._place)
                    done = Done(done.status, reason)
            if done.status != "ok" and os.environ.get("LOADERBENCH_LOG"):
                with open(os.environ["LOADERBENCH_LOG"], "a") as file:
                    file.write(f"== {self.case.label}\n{self.log_tail()}")
        finally:
            self.close()
        trial = Trial(
            self.case.label, self.repeat, done.status, failures.without_paths(done.reason)
        )
        trial.set_figures(done.figures | self.figures())
        trial.wall_s = self.clock() - self._began
        self._bystanders.note_in(trial)
        return trial


def run_trial(
    case: Case, task: Task, repeat: int, bounds: Bounds, scratch_root: Path | None = None
) -> Trial:
    """Run one trial of a case, alone and without pauses, and return its record."""
    return Session(case, task, repeat, bounds, scratch_root).finish()
