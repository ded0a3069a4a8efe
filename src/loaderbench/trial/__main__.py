"""This program carries out the order in its environment, and reports to standard output."""

import faulthandler
import gc
import importlib
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import ORDER_VARIABLE, Order, decode
from loaderbench.trial.outcome import outcome_of


def main() -> None:
    order: Order = decode(os.environ.pop(ORDER_VARIABLE))
    channel = Channel(silent=order.task.distributed and os.environ["LOCAL_RANK"] != "0")
    if sys.platform == "linux" and not order.task.distributed:
        os.setpgid(0, 0)  # so that one signal stops the whole tree, and not its keeper
    with suppress(OSError):  # if the kernel must kill for memory, it should kill this tree
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.enable()
    if hasattr(signal, "SIGURG"):  # forked workers inherit this, and other processes ignore it
        faulthandler.register(signal.SIGURG)

    def work() -> Any:
        gc.disable()  # collections free next to nothing of torch's import, and take a third of it
        runner = importlib.import_module(order.task.runner)
        gc.enable()
        return runner.run(order, order.task, channel)

    done = outcome_of(work)
    channel.silent &= done.status == "ok"  # any rank may report a fault
    channel.send(done)
    sys.stderr.flush()
    os._exit(0)  # the keeper ends the workers, and sooner than torch's own shutdown would


main()
