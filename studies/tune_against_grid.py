"""How close `tune` comes to an exhaustive grid, and in what share of its time.

Run it on an idle machine, with the names of some of the factories below or with none for all.
"""

import io
import sys
import time
from pathlib import Path

import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, TensorDataset

from loaderbench.contenders.target import task_of
from loaderbench.system.keeper import kept_folder
from loaderbench.tune.search import Search, Wishes

FACE_OFF_TRIALS = 3


class Jpegs(Dataset[torch.Tensor]):
    """Bound by the CPU."""

    def __init__(self) -> None:
        encoded = io.BytesIO()
        Image.effect_noise((500, 375), 20).convert("RGB").save(encoded, "JPEG")
        self.encoded = encoded.getvalue()

    def __len__(self) -> int:
        return 256

    def __getitem__(self, index: int) -> torch.Tensor:
        small = Image.open(io.BytesIO(self.encoded)).resize((64, 64))
        return torch.frombuffer(bytearray(small.tobytes()), dtype=torch.uint8)


class Remote(Dataset[int]):
    """Bound by latency, as files on a network are."""

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> int:
        time.sleep(0.005)
        return index


def jpegs() -> DataLoader[torch.Tensor]:
    return DataLoader(Jpegs(), 8, shuffle=True)


def remote() -> DataLoader[int]:
    return DataLoader(Remote(), 8, shuffle=True)


def table() -> DataLoader[tuple[torch.Tensor, ...]]:
    """Bound by the overhead of each sample and batch."""
    return DataLoader(TensorDataset(torch.ones(10**6, 32)), 32, shuffle=True, num_workers=2)


def study(factory: str, folder: Path) -> None:
    searches, seconds = [], []
    for exhaustive in (False, True):
        began = time.monotonic()
        searches.append(
            Search(task_of([f"{__file__}:{factory}"], None), folder, Wishes(seconds=10**6))
        )
        searches[-1].explore(exhaustive=exhaustive)
        searches[-1].check_winner()
        seconds.append(time.monotonic() - began)
    # The best of many single trials is partly luck, so the two winners meet in fresh trials.
    winners = [winner for search in searches if (winner := search.standings.winner())]
    judge, ratio = searches[1], 1.0
    if winners[0] != winners[1]:
        judge.measure([winners] * FACE_OFF_TRIALS)
        tuned, grid = (
            sum(trial.samples_per_s for trial in judge.standings.trials[case][-FACE_OFF_TRIALS:])
            for case in winners
        )
        ratio = tuned / grid
    print(f"{factory}: {ratio:.2f}× the grid's best in {seconds[0]:.0f} s of {seconds[1]:.0f} s")
    print("\n".join(f"  {case.label}" for case in winners), flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["jpegs", "remote", "table"]:
        with kept_folder() as records:
            study(name, records)
