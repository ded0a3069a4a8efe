"""Count an epoch of each loader in loaders.py on two ranks, and write counts.json beside it.

Give the names of some loaders, without `bench_`, or none for all.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

LOADERS, COUNTS = Path(__file__).with_name("loaders.py"), Path(__file__).with_name("counts.json")
KEPT = ("status", "checked", "reason", "remark", "missing_samples", "repeated_samples", "mixing")
KEPT_OF_A_RESUME = ("resume_lost_samples", "resume_repeated_samples")


def main(names: list[str]) -> None:
    counts = json.loads(COUNTS.read_text()) if COUNTS.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"SPLITS_DATA": folder, "HF_HUB_OFFLINE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        writing = [sys.executable, "-c", "import loaders; loaders.write_shards()"]
        subprocess.run(writing, cwd=LOADERS.parent, check=True)
        for name in names or re.findall(r"def bench_(\w+)", LOADERS.read_text()):
            command = [sys.executable, "-m", "loaderbench", "run", f"{LOADERS}:bench_{name}"]
            options = ["--set=ranks=2", "--set=seconds=0.2", f"--json={name}.json"]
            subprocess.run([*command, *options], cwd=folder, capture_output=True)
            [row] = json.loads(Path(folder, f"{name}.json").read_text())["rows"]
            counts[name] = {field: row[field] for field in (*KEPT, *KEPT_OF_A_RESUME)}
            print(f"{name}: {row['status']}: {row['reason'] or row['remark']}", flush=True)
            COUNTS.write_text(json.dumps(counts, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
