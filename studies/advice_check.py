"""How far `advise` is from the measured peak, at settings that no stored run has.

Each check predicts from the shipped results, and then runs the case. Run it on an idle machine,
with no arguments or with the names of some workloads.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from loaderbench.common.units import MIB

CHECKS: list[tuple[str, str, str, int, int]] = [
    ("metadata", "", "list,shared-batched", 1_310_720, 8192),
    ("images", "small", "pillow,pillow-uint8,threaded", 4096, 512),
    ("arrays", "", "np-load-torch,threaded", 2048, 256),
    ("text", "small", "loadtxt,binary-cache", 20_480, 512),
    ("tokens", "windows", "datasets,kit", 20_480, 256),
]
"""The workload, its variant, the strategies, the items and the batch."""
SETTINGS_AS_RUN = {"start_method": "fork", "prefetch": 2, "persistent": True}
"""The advice has options with other settings too, which the checks do not run."""
CAPTIONS, CAPTION_BYTES = 1_310_720, 60


def loaderbench(folder: str, *arguments: object) -> Any:
    command = [sys.executable, "-m", "loaderbench", arguments[0], "--json=out.json", *arguments[1:]]
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(Path(folder, "out.json").read_text())


def options(workload: str, *flags: str) -> dict[tuple[str, int], Any]:
    """In an empty folder, so that no new run is among those that it is fitted to."""
    with tempfile.TemporaryDirectory() as empty:
        found = loaderbench(empty, "advise", workload, "--cores=2", *flags)["options"]
    as_run = (o for o in found if o["params"].items() >= SETTINGS_AS_RUN.items())
    return {(o["strategy"], o["params"]["workers"]): o for o in as_run}


def report(work: str, option: Any, peak: int) -> None:
    cells = [
        work,
        f"`{option['strategy']}`, {option['params']['workers']}",
        f"{option['peak_bytes'] / MIB:,.0f}",
        f"{peak / MIB:,.0f}",
        f"{option['peak_bytes'] / peak - 1:+.0%}",
        "yes" if peak <= option["peak_bytes_range"][1] else "NO",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def check(folder: str, workload: str, variant: str, names: str, items: int, batch: int) -> None:
    predicted = options(
        workload, f"--variant={variant}", f"--items={items}", f"--batch-size={batch}"
    )
    for workers in (0, 2):
        wanted = [name for name in names.split(",") if (name, workers) in predicted]
        axes = {"strategy": ",".join(wanted), "workers": workers, "variant": variant}
        axes |= {"items": items, "batch_size": batch, "cache": "warm", "device": "cpu"}
        sets = [f"--set={name}={value}" for name, value in axes.items() if value != ""]
        for row in loaderbench(folder, "run", workload, *sets)["rows"] if wanted else []:
            work = f"`{workload}`, {items:,} items, batch {batch:,}"
            if row["status"] == "ok":
                report(work, predicted[row["strategy"], workers], row["peak_bytes"])
            else:
                print(f"{row['strategy']} was not measured: {row['reason']}", file=sys.stderr)


def check_short_captions(folder: str) -> None:
    """The suite has one length of string, so these are the recipes themselves under `watch`."""
    lines = (f"{number:0{CAPTION_BYTES}}\n" for number in range(CAPTIONS))
    Path(folder, "captions.txt").write_text("".join(lines))
    predicted = options("metadata", f"--items={CAPTIONS}", f"--item-size={CAPTION_BYTES}")
    for name in ("list", "shared-batched"):
        recipe = [
            sys.executable,
            "-m",
            "loaderbench",
            "recipe",
            "metadata",
            name,
            "--set=workers=2",
        ]
        Path(folder, "load.py").write_bytes(subprocess.check_output(recipe))
        watched = loaderbench(folder, "watch", "--", sys.executable, "load.py", "captions.txt")
        work = f"{CAPTIONS:,} captions of {CAPTION_BYTES} bytes"
        report(work, predicted[name, 2], watched["peak_bytes"])


if __name__ == "__main__":
    print("| Work | Strategy, workers | Predicted MiB | Measured MiB | Error | Within the range |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for one in CHECKS:
            if one[0] in (sys.argv[1:] or one):
                check(scratch, *one)
        if "metadata" in (sys.argv[1:] or ["metadata"]):
            check_short_captions(scratch)
