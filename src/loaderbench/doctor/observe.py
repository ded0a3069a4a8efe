"""This module runs the script with the agent inside it, and watches it from outside."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from loaderbench.common.errors import UserError
from loaderbench.common.files import write_text
from loaderbench.doctor import counted, stacks
from loaderbench.doctor.agent import stepping
from loaderbench.doctor.agent.schema import DOCTOR_VARIABLE, FOLDER_VARIABLE, WorkersStarted
from loaderbench.doctor.evidence import BOTTLENECK, STUCK_S, Evidence, Loader, Process, Stall
from loaderbench.doctor.severity import NOTABLE
from loaderbench.doctor.timeline import Timeline
from loaderbench.supervisor.guard import RamGuard, Stop
from loaderbench.system import limits
from loaderbench.system.keeper import supervised
from loaderbench.system.memory import process
from loaderbench.system.memory.meter import Meter

TICK_S = 0.25
GRACE_S = 3


def _runnable_threads(pids: list[int]) -> int:
    count = 0
    for pid in pids:
        for task in Path(f"/proc/{pid}/task").glob("*/stat"):
            with suppress(OSError):
                count += task.read_bytes().rpartition(b") ")[2].startswith(b"R")
    return count


class Observer:
    def __init__(self, evidence: Evidence, folder: Path, root: int) -> None:
        self.evidence, self.folder, self.root = evidence, folder, root
        self.meter, self.guard = Meter(root), RamGuard(None)
        self.timeline = Timeline(self.meter)
        self.spies: dict[str, tuple[subprocess.Popen[bytes], Path]] = {}
        self._cpu: dict[int, tuple[float, dict[int, float]]] = {}

    def look(self) -> None:
        self.guard.check(self.meter)
        pids = process.descendants(self.root)
        self.timeline.look(pids)
        self.evidence.read_on(self.folder)
        with suppress(OSError):
            self.evidence.runnable.append((time.time(), _runnable_threads(pids)))
        for loader in self.evidence.loaders:
            self._profile(loader)
            self._check_progress(loader)
        for main in () if self.evidence.loaders else self.evidence.mains:
            self._check_steps(main)

    def _profile(self, loader: Loader) -> None:
        """Start py-spy once for a loader that the script waits for. A healthy one pays nothing."""
        if loader.name in self.spies or loader.main.span < 1.5:
            return
        share, workers = loader.waiting_share, max(1, loader.facts.workers)
        waits_for_work = loader.fetch_per_batch / workers >= loader.wait_per_batch
        if share >= BOTTLENECK or (share >= NOTABLE and waits_for_work):
            target = loader.workers[-1] if loader.workers else loader.main
            output = self.folder / f"profile-{len(self.spies)}"
            if spy := stacks.start_profile(target.pid, output):
                self.spies[loader.name] = spy, output

    def _check_progress(self, loader: Loader) -> None:
        """Note once which process owes the batch of a long wait, and whether it uses the CPU."""
        state, main = loader.main.last.state, loader.main.pid
        since, known = state.waiting_since, self.evidence.stuck.get(main)
        if not since or state.waiting_for != loader.name or time.time() - since < STUCK_S / 2:
            return
        if known and known.since == since:
            return
        pids = next((one.pids for one in reversed(loader.all(WorkersStarted))), [main])
        self._note_stall(main, since, pids)

    def _check_steps(self, main: Process) -> None:
        """Note once where a script without a loader stands, if it has stopped taking steps."""
        since, known = main.idle_since, self.evidence.stuck.get(main.pid)
        has_stopped = main.last.state.steps > 1 and time.time() - since > STUCK_S
        if has_stopped and not (known and known.since == since):
            self._note_stall(main.pid, since, [main.pid], is_in_a_fetch=False)

    def _note_stall(
        self, main: int, since: float, pids: list[int], *, is_in_a_fetch: bool = True
    ) -> None:
        now, cpu = time.time(), {pid: process.cpu_seconds([pid]) for pid in pids}
        then, cpu_then = self._cpu.get(main, (0, {}))
        if then < since or cpu.keys() != cpu_then.keys():
            self._cpu[main] = now, cpu
        elif now - then >= STUCK_S / 2:
            busiest = sorted(pids, key=lambda pid: cpu_then[pid] - cpu[pid])
            # A look at a running process can fail, so each gets two.
            looks = (
                (pid, stacks.dump(pid, of_the_main_thread=not is_in_a_fetch))
                for pid in busiest[:16] * 2
            )
            pid, stack = next((look for look in looks if look[1]), (busiest[0], ""))
            spinning = cpu[pid] - cpu_then[pid] > 0.15 * (now - then)
            on_a_lock = not spinning and stacks.sleeps_on_a_lock(pid)
            sample = stacks.sample_being_read(pid)
            self.evidence.stuck[main] = Stall(since, pid, stack, spinning, on_a_lock, sample)

    def finish(self) -> None:
        self.evidence.read_on(self.folder)
        self.evidence.ended = time.time()
        self.evidence.sweeps = self.timeline.points
        self.evidence.settle()
        counted.add_counts(self.evidence, self.folder)
        for name, (spy, output) in self.spies.items():
            try:
                spy.wait(stacks.PROFILE_S + 2)
            except subprocess.TimeoutExpired:
                spy.kill()
                spy.wait()
            self.evidence.profiles[name] = stacks.read_profile(output)
        seen = [frames for one in self.evidence.profiles.values() for frames, _ in one]
        seen += [stall.stack.splitlines() for stall in self.evidence.stuck.values()]
        self.evidence.own_code = stacks.own_code(frame for frames in seen for frame in frames)

    def time_the_steps(self) -> None:
        """Have the steps of a slow loader timed, now that they disturb no other figure."""
        slow = [
            one for one in self.evidence.training_ranks[:1] if self.evidence.profiles.get(one.name)
        ]
        if not slow or slow[0].facts.iterable or self.evidence.silent_s > STUCK_S:
            return
        write_text(self.folder / f"{stepping.WANTED}-{slow[0].main.pid}", slow[0].name)
        found, deadline = self.folder / stepping.FOUND, time.monotonic() + stepping.LONGEST_S
        while not found.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        self.evidence.steps = json.loads(found.read_bytes()) if found.exists() else []


def _ask_to_stop(keeper: "subprocess.Popen[bytes]") -> None:
    """Send SIGTERM first, so that a script which handles it can finish writing a checkpoint."""
    with suppress(psutil.Error, subprocess.TimeoutExpired):
        for child in psutil.Process(keeper.pid).children():
            child.terminate()
        keeper.wait(GRACE_S)


def observe(command: list[str], seconds: float) -> tuple[Evidence, str]:
    """Run a command for at most `seconds`, and return the evidence and how the script ended."""
    if not shutil.which(command[0]):
        raise UserError(f"{command[0]}: no such program. Write it like: doctor -- python train.py")
    free_shm = shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else None
    evidence = Evidence(command, time.time(), limits.usable_cores(), limits.free_ram()[0], free_shm)
    folder = Path(tempfile.mkdtemp(prefix="loaderbench-doctor-"))
    search_path = [str(Path(__file__).with_name("inject")), os.environ.get("PYTHONPATH")]
    added = {
        FOLDER_VARIABLE: str(folder),
        DOCTOR_VARIABLE: str(os.getpid()),
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
    }
    ending = f"It was stopped after {seconds:g} s."
    try:
        with supervised(command, own_temporary=False, env=os.environ | added) as keeper:
            observer, has_had_its_time = Observer(evidence, folder, keeper.pid), False
            try:
                while keeper.poll() is None and time.time() < evidence.started + seconds:
                    observer.look()
                    time.sleep(TICK_S)
                has_had_its_time = keeper.poll() is None
            except KeyboardInterrupt as interrupt:
                ending = f"It was stopped by {str(interrupt) or 'Ctrl-C'}."
            except Stop as stop:
                ending = f"It was {stop}."
            evidence.exit_code = keeper.poll()
            observer.finish()
            with suppress(KeyboardInterrupt):
                if has_had_its_time:
                    observer.time_the_steps()
            _ask_to_stop(keeper)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if evidence.exit_code is not None:
        ending = (
            f"It crashed, with exit code {evidence.exit_code}."
            if evidence.exit_code
            else "It ran to its end."
        )
    return evidence, ending
