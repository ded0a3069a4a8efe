"""Running one trial in a fresh process tree, and watching it from outside."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import IO, Any

import psutil

from loaderbench import limits
from loaderbench.memory import process
from loaderbench.memory.meter import EAGER_DUTY, QUIET_DUTY, Meter
from loaderbench.records import Case, Status, Sweep, Trial
from loaderbench.runner import causes, launch
from loaderbench.runner.keeper import kept
from loaderbench.units import GIB, MIB, show_bytes
from loaderbench.workloads import cache

TICK_S = 0.025
MOST_SETTLING_S = 3
STALL_S = 3
"""After this long without progress, the log is searched for a fatal error that raised nothing."""
TIMELINE_POINTS = 40
BUSY_CORES = 0.25


@dataclass(frozen=True)
class Bounds:
    least_seconds: float
    """Epochs are timed until this much has passed."""
    timeout: float
    """Seconds without a batch after which the case counts as hung."""
    ram: int | None = None


class Stop(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class RamGuard:
    """Stops a tree before the kernel has to. Its check is cheap enough for every tick."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._reserve = min(max(limits.usable_ram() // 10, 128 * MIB), 4 * GIB)
        self._free_at_sweep = limits.free_ram()[0]
        self._swept: Sweep | None = None

    def check(self, meter: Meter) -> None:
        free, source = limits.free_ram()
        if free < self._reserve:
            meter.sweep()
            used = show_bytes(meter.peak)
            raise Stop("out-of-memory", f"stopped at {used}, as {source} was about to run out")
        if self._limit and meter.sweeps:
            if meter.sweeps[-1] is not self._swept:
                self._swept, self._free_at_sweep = meter.sweeps[-1], free
            elif self._swept.total + self._free_at_sweep - free > self._limit:
                meter.sweep()
            if meter.sweeps[-1].total > self._limit:
                raise Stop("out-of-memory", f"stopped above the limit of {show_bytes(self._limit)}")


def _listen(stream: IO[str], messages: "queue.Queue[dict[str, Any]]") -> None:
    with stream:
        for line in stream:
            with suppress(ValueError):
                message = json.loads(line)
                if isinstance(message, dict) and "event" in message:
                    messages.put(message)
    messages.put({"event": "gone"})


class Session:
    """The supervisor's side of the talk with one trial."""

    def __init__(
        self, keeper: "subprocess.Popen[str]", log: IO[bytes], case: Case, bounds: Bounds
    ) -> None:
        self.keeper, self.log, self.case, self.bounds = keeper, log, case, bounds
        self.meter = Meter(keeper.pid, device=case.settings.device == "cuda")
        self.meter.phase = "import"
        self.guard = RamGuard(bounds.ram)
        self.checkpoints: dict[str, int] = {}
        self.found: dict[str, Any] = {}
        self.cpu_marks: list[tuple[float, float]] = []
        self.messages: queue.Queue[dict[str, Any]] = queue.Queue()
        threading.Thread(target=_listen, args=(keeper.stdout, self.messages), daemon=True).start()

    def tell(self, line: str) -> None:
        assert self.keeper.stdin
        with suppress(OSError):
            os.write(self.keeper.stdin.fileno(), f"{line}\n".encode())

    def log_tail(self) -> str:
        self.log.seek(max(0, os.fstat(self.log.fileno()).st_size - 20_000))
        return self.log.read().decode(errors="replace")

    def tree_cpu(self) -> float:
        return process.cpu_seconds([self.keeper.pid, *process.descendants(self.keeper.pid)])

    def follow(self) -> dict[str, Any]:
        """Serve the trial until it ends, and return its last message."""
        heard = time.monotonic()
        while True:
            timed = self.meter.phase == "timed"
            try:
                message = self.messages.get(timeout=TICK_S * (2 if timed else 1))
            except queue.Empty:
                self._check_silence(time.monotonic() - heard)
            else:
                if message["event"] in ("done", "gone"):
                    return message
                self._handle(message)
                heard = time.monotonic()
            self.guard.check(self.meter)
            if self.meter.phase == "timed":
                if self.case.settings.meter:
                    self.meter.poll(QUIET_DUTY)
            else:
                self.meter.poll(QUIET_DUTY * 4, chase_peaks=True)

    def _check_silence(self, seconds: float) -> None:
        if seconds > STALL_S and (cause := causes.known(self.log_tail())):
            raise Stop(*cause)
        if seconds > self.bounds.timeout and (self.meter.phase != "import" or seconds > 300):
            reason = f"no progress for {self.bounds.timeout:g} s, in the phase '{self.meter.phase}'"
            raise Stop("timeout", reason)

    def _handle(self, message: dict[str, Any]) -> None:
        if message["event"] == "checkpoint":
            self.checkpoints[message["name"]] = self._settled_sweep().total
            self.tell("go")
        elif message["event"] == "found":
            self.found = message["found"]
        elif message["event"] == "phase":
            if message["phase"] in ("timed", "untimed"):
                self.cpu_marks.append((self.tree_cpu(), time.process_time()))
            elif message["phase"] in ("prepare", "first epoch"):
                self.meter.sweep()
                self.tell("go")
            self.meter.phase = message["phase"]

    def _settled_sweep(self) -> Sweep:
        """Let the loader fill its queue first, as it does behind any real training step."""
        deadline = time.monotonic() + MOST_SETTLING_S
        before, now = -1.0, self.tree_cpu()
        while now - before > 0.011 and time.monotonic() < deadline:
            time.sleep(0.05)
            self.guard.check(self.meter)
            self.meter.poll(EAGER_DUTY)
            before, now = now, self.tree_cpu()
        for _ in range(20):
            if sweep := self.meter.sweep():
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
            "file_backed_bytes": max(
                (s.file_backed for s in sweeps if s.phase != "check"), default=None
            ),
            "device_bytes": max((s.device for s in sweeps if s.device is not None), default=None),
        }
        if len(self.checkpoints) == 2:
            figures["growth_bytes"] = self.checkpoints["last"] - self.checkpoints["first"]
        if len(self.cpu_marks) == 2:
            (tree_start, own_start), (tree_end, own_end) = self.cpu_marks
            figures |= {"cpu_s": tree_end - tree_start, "meter_cpu_s": own_end - own_start}
        return figures


def _others_cpu_seconds() -> float:
    """A counter of CPU time on our cores, less that of this process and its finished children."""
    cores = psutil.cpu_times(percpu=True)
    kinds = ("user", "nice", "system", "steal")
    mine = [cores[n] for n in limits.allowed_cpus() if n < len(cores)]
    busy = sum(getattr(core, kind, 0) for core in mine for kind in kinds)
    return busy - process.cpu_seconds([os.getpid()])


def _busy_warnings(other_cores: float) -> list[str]:
    spare = len(limits.allowed_cpus()) - limits.usable_cores()
    if other_cores - spare <= max(BUSY_CORES, 0.05 * limits.usable_cores()):
        return []
    return ["The machine was busy with other work, so speeds read low. Rerun when it is idle."]


def run_trial(case: Case, task: dict[str, Any], repeat: int, bounds: Bounds) -> Trial:
    """Whatever the trial does, this returns a record, and leaves no process or file behind."""
    scratch = cache.scratch_root() / uuid.uuid4().hex
    scratch.mkdir()
    order = {
        **task,
        "settings": asdict(case.settings),
        "scratch": str(scratch),
        "repeat": repeat,
        "threads": max(1, limits.usable_cores() // case.settings.ranks),
        "least_seconds": bounds.least_seconds,
    }
    command, environment = launch.command(case.settings, order)
    began, others, kills = time.monotonic(), _others_cpu_seconds(), limits.oom_kills()
    with (
        tempfile.TemporaryFile("a+b") as log,
        kept(
            command,
            remove=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=environment,
        ) as keeper,
    ):
        session = Session(keeper, log, case, bounds)
        try:
            outcome = session.follow()
            if outcome.pop("event") == "gone":
                outcome = {"status": "failed", "reason": causes.ended_by(keeper.wait())}
            if outcome["status"] == "failed":
                outcome["status"], outcome["reason"] = causes.explain(
                    outcome["reason"], session.log_tail(), kernel_killed=limits.oom_kills() > kills
                )
        except Stop as stop:
            outcome = {"status": stop.status, "reason": str(stop)}
        if outcome["status"] != "ok" and os.environ.get("LOADERBENCH_LOG"):
            with open(os.environ["LOADERBENCH_LOG"], "a") as file:
                file.write(f"== {case.label}\n{session.log_tail()}")
    assert keeper.stdin
    keeper.stdin.close()
    trial = Trial(case.label, repeat, **outcome, **session.figures())
    trial.reason = causes.without_paths(trial.reason)
    trial.wall_s = time.monotonic() - began
    if sys.platform == "linux":  # elsewhere, the CPU time of ended workers is lost
        trial.other_cores = max(0, _others_cpu_seconds() - others) / trial.wall_s
        trial.warnings = _busy_warnings(trial.other_cores)
    return trial
