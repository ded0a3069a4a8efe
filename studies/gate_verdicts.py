"""How often does `run --against` catch a slowdown of 15%, and how often does it accuse equal code?

    python studies/gate_verdicts.py

Each gate is a real command at its defaults, in a new repository whose loader decodes JPEGs in
workers. The slowed loader keeps its core busy for a further 15/85 of each sample's CPU time. Two
last gates try 300 MiB of growth and a label that is one too high.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

LOADER = """
import io, random, time
import numpy as np, torch
from PIL import Image

SPEED, SHIFT, HELD = {speed}, {shift}, np.ones({held_mib} * 2**20, np.uint8)


class Photos:
    def __init__(self):
        noise = np.random.default_rng(0).integers(256, size=(96, 40, 50, 3), dtype=np.uint8)
        self.files = [io.BytesIO() for _ in noise]
        for small, file in zip(noise, self.files):
            Image.fromarray(small).resize((500, 375), Image.BICUBIC).save(file, "JPEG")

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        began, left = time.thread_time(), random.randrange(100)
        image = Image.open(io.BytesIO(self.files[index].getvalue()))
        pixels = np.array(image.resize((64, 64), Image.BILINEAR, (left, 0, left + 375, 375)))
        ends = began + (time.thread_time() - began) / SPEED
        while time.thread_time() < ends:
            pass
        return torch.from_numpy(pixels), index % 10 + SHIFT


def bench_photos(workers):
    return torch.utils.data.DataLoader(
        Photos(), 16, shuffle=True, num_workers=workers, persistent_workers=True
    )
"""
USUAL = {"speed": 1, "shift": 0, "held_mib": 0}


def gate(**changes: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        bench = Path(folder, "bench.py")
        bench.write_text(LOADER.format(**USUAL))
        git = ["git", "-c", "user.name=Study", "-c", "user.email=study@example.invalid"]
        for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Add"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        bench.write_text(LOADER.format(**USUAL | changes))
        command = ["-m", "loaderbench", "run", "bench.py", "--against=HEAD", "--json=gate.json"]
        began = time.monotonic()
        code = subprocess.run(
            [sys.executable, *command], cwd=folder, capture_output=True
        ).returncode
        [row] = json.loads(Path(folder, "gate.json").read_text())["rows"]
    row |= {"code": code, "seconds": time.monotonic() - began}
    print(changes, row, file=sys.stderr, flush=True)
    return dict(row)


def report(title: str, rows: list[dict[str, Any]]) -> None:
    ratios = [row["speed_ratio"] for row in rows if row["speed_ratio"]]
    cells = [
        title,
        len(rows),
        sum(row["code"] == 1 for row in rows),
        sum(row["verdict"] == "inconclusive" for row in rows),
        f"{min(ratios):.2f} to {max(ratios):.2f}" if ratios else "",
        f"{statistics.median(row['seconds'] for row in rows):.0f} s",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--slowed", type=int, default=10, help="There are twice as many equal ones."
    )
    slowed, equal = [], []
    for _ in range(parser.parse_args().slowed):
        slowed.append(gate(speed=0.85))
        equal += [gate(), gate()]
    print("| Working tree | Gates | Failed | Unsettled | Speed ratio | Median time |")
    print("|---|---|---|---|---|---|")
    report("Slowed by 15%", slowed)
    report("The same code", equal)
    report("300 MiB larger", [gate(held_mib=300)])
    report("A label that is one too high", [gate(shift=1)])
