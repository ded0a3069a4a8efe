"""`loaderbench bundle` packs what a GPU machine with no network needs."""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.common.files import folder_bytes, write_json
from loaderbench.common.units import show_bytes
from loaderbench.report import terminal

FORMAT_VERSION = 1
TESTS = ("conftest.py", "support.py", "startup/sitecustomize.py", "test_gpu.py")
THE_MACHINES_OWN = ("torch", "torchvision")
COME_WITH_TORCHVISION = ("numpy", "pillow")


def read_installed(path: Path) -> dict[str, str | None]:
    """Return each package's version from a file of `pip list --format=freeze` or `pip freeze`."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    installed: dict[str, str | None] = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or line.lstrip().startswith(("#", "-e ")):
            continue
        try:
            package = Requirement(line)
        except InvalidRequirement:
            raise UserError(
                f"{path}, line {number}: it is not NAME==VERSION, "
                "as `pip list --format=freeze` writes it"
            ) from None
        exact = (one.version for one in package.specifier if one.operator == "==")
        installed[canonicalize_name(package.name)] = next(exact, None)
    return installed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, "The default is %(default)s."
    add("out", type=Path, metavar="DIR", help="A new folder for the bundle.")
    add("--python", default="3.12", help=f"The GPU machine's Python. {usual}")
    add("--cuda", choices=["12", "13"], default="13", help=f"The CUDA of its torch. {usual}")
    add("--arch", choices=["x86_64", "aarch64"], default="x86_64", help=f"Its processor. {usual}")
    add(
        "--have",
        type=Path,
        metavar="FILE",
        help="Its `pip list --format=freeze`. These are left out.",
    )
    add("--source", type=Path, default=Path(), metavar="DIR", help="loaderbench's source tree.")
    add(
        "--isolation",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="Build our wheel with a setuptools that is downloaded for it.",
    )


def command(
    out: Path, python: str, cuda: str, arch: str, have: Path | None, source: Path, isolation: bool
) -> int:
    """Pack what a GPU machine with no network needs. There, run `python DIR/visit.py`."""
    from loaderbench.system import wheels

    if not re.fullmatch(r"3\.[1-9][0-9]", python):
        raise UserError(f"--python {python}: write it like 3.12, and no lower than 3.10")
    installed = read_installed(have) if have else dict.fromkeys(COME_WITH_TORCHVISION)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out}: it exists, and a new or empty folder is needed")
    if not (source / "tests/test_gpu.py").is_file():
        raise UserError(f"{source.absolute()}: it is not loaderbench's source tree: give --source")
    installed |= dict.fromkeys(THE_MACHINES_OWN)
    roots = ["loaderbench", "pip", "pytest", "hypothesis", f"nvidia-dali-cuda{cuda}0"]
    if cuda == "13":  # TorchCodec's ordinary wheels are for no other
        roots.append("torchcodec>=0.16")

    log = terminal.console(stderr=True)
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.absolute().parent) as scratch:
        draft = Path(scratch, "bundle")
        terminal.say(log, "Building loaderbench's wheel.")
        options = [f"--outdir={scratch}", *([] if isolation else ["--no-isolation"])]
        wheels.run_module("build", *options, str(source.absolute()))
        (draft / "wheels").mkdir(parents=True)
        for wheel in Path(scratch).glob("*.whl"):
            shutil.move(wheel, draft / "wheels")
        terminal.say(log, "Downloading what the other machine lacks.")
        wheels.gather(draft / "wheels", roots, wheels.Target(python, arch, installed))
        for name in TESTS:
            (draft / "tests" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / "tests" / name, draft / "tests" / name)
        (draft / "pytest.ini").write_text("[pytest]\npythonpath = tests\n")
        shutil.copyfile(Path(__file__).with_name("visit.py"), draft / "visit.py")
        write_json(draft / "bundle.json", {"format_version": FORMAT_VERSION, "python": python})
        draft.replace(out.resolve())
    count, size = len(list(out.glob("wheels/*"))), show_bytes(folder_bytes(out))
    terminal.say(
        terminal.console(),
        f"{out}: {count} wheel(s), {size}. Copy it over, and run `python {out / 'visit.py'}`.",
    )
    return 0
