"""The kit's DataLoader when processes start, die or are stopped, and under training frameworks."""

import itertools
import json
import multiprocessing
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import loader_programs
import pytest
from loader_cases import Indexed, large

from loaderbench.kit import DataLoader

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="they fork, and read /proc"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning"),
]


def program(name, *wrapper):
    command = [*wrapper, sys.executable, loader_programs.__file__, name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


def test_lightning_accelerate_and_the_trainer_train_stop_and_resume():
    command = [sys.executable, Path(__file__).with_name("trainer_programs.py")]
    errors = subprocess.run(command, capture_output=True, text=True, timeout=900).stderr
    written = sorted(Path().glob("in_*.json"))
    assert len(written) == 7, errors
    for path in written:
        for name, expected, seen in json.loads(path.read_text()):
            assert expected, (path, name)
            assert seen == expected, (path, name)


def test_spawn_and_forkserver_give_the_same_batches():
    assert program("start_methods").stdout == "[True, True]\n"


def test_batches_may_be_larger_than_dev_shm():
    mount = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    assert program("large_batches", *wrapper).stdout == "2\n2\n"


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal SIGKILL"),
        (lambda: os._exit(3), "exited unexpectedly with code 3"),
    ],
)
def test_a_dead_worker_is_named_and_the_next_epoch_has_new_ones(die, message):
    fatal = [5]
    data = Indexed(lambda index: die() if index in fatal else index)
    loader = DataLoader(data, None, num_workers=2, persistent_workers=True)
    with pytest.raises(RuntimeError, match=rf"worker 1 \(pid \d+\) .*{message}"):
        list(loader)
    fatal.clear()
    assert list(loader) == list(range(32))


@pytest.mark.parametrize(
    ("send", "number", "code"), [(os.killpg, signal.SIGINT, 42), (os.kill, signal.SIGKILL, -9)]
)
def test_no_worker_outlives_a_stopped_program_even_in_a_long_sample(send, number, code):
    """The pipe ends when the last process that has it does."""
    read, write = os.pipe()
    main = multiprocessing.get_context("fork").Process(
        target=loader_programs.until_stopped, args=(write,)
    )
    main.start()
    os.close(write)
    with open(read, "rb", buffering=0) as output:
        assert int(output.readline())
        send(main.pid, number)
        main.join()
        assert select.select([output], [], [], 120)[0] and output.read() == b""
    assert main.exitcode == code


def test_persistent_workers_give_a_right_epoch_after_ctrl_c_at_any_line():
    loader = DataLoader(range(6), None, num_workers=1, persistent_workers=True)
    assert list(loader) == list(range(6))

    def interrupt_at(line):
        lines = itertools.count()

        def trace(frame, event, _):
            if event == "line" and next(lines) == line:
                raise KeyboardInterrupt
            return trace if "loading" in frame.f_code.co_filename else None

        return trace

    for line in range(5, 130, 11):
        batches = iter(loader)
        with pytest.raises(KeyboardInterrupt):
            sys.settrace(interrupt_at(line))
            list(batches)
        sys.settrace(None)
        assert list(loader) == list(range(6))


def test_break_leaves_no_process_and_only_the_memory_of_the_batch_in_hand():
    def blocks():
        lines = Path("/proc/self/maps").read_text().splitlines()
        return {line.split()[4] for line in lines if "loaderbench-batch" in line}

    children, before = set(multiprocessing.active_children()), blocks()
    loader = DataLoader(Indexed(large, 1000), num_workers=2)
    for number, batch in enumerate(loader):  # noqa: B007
        if number == 10:
            break
    assert set(multiprocessing.active_children()) <= children
    assert len(blocks() - before) == 1
    del batch
    assert not blocks() - before


def test_importing_the_kit_does_not_import_torch():
    code = "import sys; from loaderbench.kit import *; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
