"""Run loaderbench's GPU tests and benchmarks from an offline bundle, within a time limit.

Run it again until it says that all is done: each call goes on where the last one stopped. The exit
code is 0 when all is done, 1 if a test failed, 2 if it cannot run, and 3 if more is left.
"""

# `loaderbench bundle` copies this file. It runs before anything is installed, so it imports only
# the standard library.

import argparse
import json
import os
import subprocess
import sys
import time
import venv
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
COMPARISONS = ["pinning", "gpu-images"]
LEAST_MINUTES = 1


def install(folder: Path) -> Path:
    """Create an environment with the bundle's wheels, and return its Python.

    The wheels come before this Python's packages, which stay as they are.
    """
    python, done = folder / "bin/python", folder / "installed"
    if done.exists() and python.exists():
        return python
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    borrowed = [path for path in sys.path[1:] if os.path.isdir(path)]
    (packages / "borrowed.pth").write_text("\n".join(borrowed), encoding="utf-8")
    wheels = sorted(BUNDLE.glob("wheels/*.whl"))
    pip = [f"{wheel}/pip" for wheel in wheels if wheel.name.startswith("pip-")] or ["-mpip"]
    options = ["--no-index", "--no-deps", "--ignore-installed", "--no-compile", "--quiet"]
    subprocess.run([python, pip[0], "--isolated", "install", *options, *wheels], check=True)
    done.touch()
    return python


def run_tests(python: Path, out: Path, deadline: float) -> bool:
    """Run the GPU tests once, and tell whether they passed. Later calls reuse the verdict."""
    verdict, log = out / "tests.json", out / "tests.log"
    if not verdict.exists():
        print(f"Running the GPU tests. Their output goes to {log}", flush=True)
        command = [str(python), "-mpytest", "-v", "-rs", "-pno:cacheprovider", "tests/test_gpu.py"]
        with log.open("w") as file:
            try:
                seconds = deadline - time.monotonic()
                done = subprocess.run(
                    command, cwd=BUNDLE, stdout=file, stderr=file, timeout=seconds
                )
                passed = done.returncode == 0
            except subprocess.TimeoutExpired:
                passed = False
                file.write("\nThe tests ran out of time.\n")
        verdict.write_text(json.dumps({"format_version": 1, "passed": passed}))
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    print(f"GPU tests: {last_line.strip('= ')}", flush=True)
    return bool(json.loads(verdict.read_text())["passed"])


def run_benchmarks(python: Path, out: Path, deadline: float, options: list[str]) -> bool:
    """Run or resume the benchmarks until the deadline, and tell whether every trial is stored."""
    minutes, summary = (deadline - time.monotonic()) / 60, out / "benchmarks.json"
    if minutes < LEAST_MINUTES / 2:
        return False
    command = [str(python), "-mloaderbench", "run", *COMPARISONS, "--size=standard", "--resume"]
    command += [f"--minutes={minutes:.2f}", f"--results={out / 'results'}", f"--json={summary}"]
    subprocess.run([*command, *options], cwd=out, check=True)
    if not summary.exists():
        return False
    outcome = json.loads(summary.read_text())
    if not outcome["machine"]["gpu"]:
        print("No GPU is visible here, so nothing was measured on one.")
    return bool(outcome["complete"])


def main() -> int:
    began = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--minutes", type=float, default=9, help="The default is %(default)s.")
    parser.add_argument("--out", type=Path, default=Path("gpu-visit"), help="Results and logs.")
    parser.add_argument("--set", action="append", default=[], help="As for `loaderbench run`.")
    options = parser.parse_args()
    if not LEAST_MINUTES <= options.minutes <= 10**5:
        parser.error(f"--minutes {options.minutes:g}: give {LEAST_MINUTES} to 100,000")
    deadline, out = began + 60 * options.minutes, options.out.absolute()
    try:
        wanted = json.loads((BUNDLE / "bundle.json").read_text())["python"]
        if wanted != (running := f"{sys.version_info.major}.{sys.version_info.minor}"):
            parser.error(f"the bundle is for Python {wanted}, and this is {running}")
        out.mkdir(parents=True, exist_ok=True)
        python = install(BUNDLE / "environment")
        passed = run_tests(python, out, deadline)
        complete = run_benchmarks(python, out, deadline, [f"--set={one}" for one in options.set])
    except (OSError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        return 130
    print(f"All is done. Take {out} with you." if complete else "More is left: run this again.")
    return 3 if not complete else 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
