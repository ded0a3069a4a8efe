"""Run the trial that LOADERBENCH_ORDER describes, and report to standard output in JSON lines."""

import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from loaderbench.contract import Unsupported
from loaderbench.trial.channel import Channel


def main() -> None:
    order = json.loads(os.environ.pop("LOADERBENCH_ORDER"))
    channel = Channel(silent=bool(order.get("distributed")) and os.environ["LOCAL_RANK"] != "0")
    with suppress(OSError):  # if the kernel must kill for memory, it should kill this tree
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        from loaderbench.trial import loop, own
        from loaderbench.trial.check import Wrong

        run = own.run if "factory" in order else loop.run

        try:
            outcome = {"status": "ok", **run(order, channel)}
        except Wrong as error:
            outcome = {"status": "wrong", "reason": str(error)}
    except Unsupported as error:  # one that a worker raised comes after its traceback
        outcome = {"status": "skipped", "reason": str(error).rpartition("Unsupported: ")[2].strip()}
    except Exception as error:
        traceback.print_exc()
        outcome = {"status": "failed", "reason": f"{type(error).__name__}: {error}"}
    channel.silent &= outcome["status"] == "ok"  # any rank may report a fault
    channel.send("done", **outcome)
    sys.stderr.flush()
    os._exit(0)  # the keeper ends the workers, and sooner than torch's own shutdown would


main()
