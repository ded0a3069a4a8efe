"""How often does the check catch a planted bug, and how often does it accuse a right loader?

    export PHOTOS=imagenet-sample-images NANOGPT=nanoGPT    # clones of these two repositories
    pip install timm
    python studies/check_verdicts.py bugs
    python studies/check_verdicts.py right

Each file of `planted/` builds a pipeline from a library's own parts. Its `bench_*` functions after
the first have one bug each, and go through the real `loaderbench run`. Its `RIGHT` loaders differ
only in their draws. Each is judged under several seeds, by the command's recorder and judge but in
a forked process, which saves the imports. The verdicts are written to `planted/verdicts-*.json`.
"""

import argparse
import functools
import importlib
import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from loaderbench.check.record import Record
from loaderbench.check.verdict import judge
from loaderbench.contenders.checking import EPOCH_PER_SECOND, MOST_SAMPLES
from loaderbench.contract import Settings
from loaderbench.supervisor.recording import beside
from loaderbench.trial.messages import LoaderTask, Order, Recording

PLANTED = Path(__file__).with_name("planted")
PIPELINES = [
    "timm_photos",
    "masked_text",
    "nanogpt_windows",
    "monai_volumes",
    "albumentations_masks",
]
SEEDS = 4


def bugs(pipeline: str) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "loaderbench", "run", str(PLANTED / f"{pipeline}.py")]
        options = ["--set", "seconds=0.2", "--json", "out.json"]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
        rows = json.loads(Path(folder, "out.json").read_text())["rows"]
    for row in rows:
        if row["strategy"] != "reference":
            verdict = "wrong" if row["status"] == "wrong" else row["checked"] or row["status"]
            yield {
                "name": row["strategy"],
                "verdict": verdict,
                "said": row["reason"] or row["remark"],
            }


def recorded(build: Callable[[], Any], seed: int, reference: Record | None = None) -> Record:
    from loaderbench.trial.loader_trial import LoaderTrial

    folder = tempfile.mkdtemp()
    plan = Recording(folder, EPOCH_PER_SECOND, MOST_SAMPLES, seed=seed)
    task: Any = LoaderTask(purpose=beside(reference, plan, 2) if reference else plan)
    order = Order(task, Settings(), folder, 0, 1, 0, "")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: LoaderTrial(order, task, MagicMock(), {}).run(build)
    )
    child.start()
    child.join()
    return Record.load(Path(folder))


def right(pipeline: str) -> Iterator[dict[str, Any]]:
    """Judge each right loader under several seeds, each against a record of its own reference."""
    import torch

    torch.set_num_threads(1)  # a child could not use the threads of this process
    sys.path.insert(0, str(PLANTED))
    module = importlib.import_module(pipeline)
    for seed in range(0, 100 * SEEDS, 100):
        reference = recorded(module.bench_reference, seed)
        for number, (name, build) in enumerate(module.RIGHT.items(), seed + 1):
            record = recorded(functools.partial(build, number), number, reference)
            found = judge(reference, record, {}, "reference")
            shutil.rmtree(record.folder)
            verdict = "wrong" if found.fault else found.checked
            yield {"name": name, "verdict": verdict, "said": found.fault or found.remark}
        shutil.rmtree(reference.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["bugs", "right"])
    parser.add_argument("--only", nargs="+", choices=PIPELINES, default=PIPELINES)
    options = parser.parse_args()
    file = PLANTED / f"verdicts-{options.part}.json"
    rows = json.loads(file.read_text()) if file.exists() else []
    for pipeline in options.only:
        rows = [row for row in rows if row["pipeline"] != pipeline]
        for row in (bugs if options.part == "bugs" else right)(pipeline):
            print(f"{pipeline}, {row['name']}: {row['verdict']}. {row['said']}", flush=True)
            rows.append({"pipeline": pipeline, **row})
        file.write_text(json.dumps(rows, indent=1) + "\n")
    print(f"{sum(row['verdict'] == 'wrong' for row in rows)} of {len(rows)} are called wrong.")


if __name__ == "__main__":
    main()
