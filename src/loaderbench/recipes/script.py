"""This module makes a script of a recipe, its settings and a `main` for the user's files."""

import ast
import json
import re
import string
import sys
import textwrap
from collections.abc import Mapping
from typing import Any

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.contract import Settings
from loaderbench.contract.settings import ALLOCATOR_VARIABLES
from loaderbench.kit.files.patch_axes import parse_patch
from loaderbench.recipes import imports
from loaderbench.suite import catalog
from loaderbench.suite.catalog import Recipe, Strategy
from loaderbench.workloads.base import ScriptInputs, Workload

MAIN_IMPORTS = """
import gc, multiprocessing, os, sys
import torch
import torch.distributed as dist
from torch.utils.data import BatchSampler, DistributedSampler, RandomSampler
from loaderbench.kit import DataError, MissingLibrary
from loaderbench.kit.draws import SeededSampler
from loaderbench.kit.threads import SampleError
"""
MAIN = '''\
{constants}


def open_loader(path: str) -> tuple:
    """{returns}"""
{opening}


def main(path: str, epochs: int = 1) -> None:
    if dist.is_torchelastic_launched():  # by torchrun
        if DEVICE == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
{training}
        print(f"Read {{samples}} samples in epoch {{epoch + 1}}.\\n", end="")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    OPTIONS = "Options go into the call of {finder} in this script's open_loader."
    if len(sys.argv) != 2:
        sys.exit(f"Usage: python {{sys.argv[0]}} PATH\\n{{OPTIONS}}")
    try:
        main(sys.argv[1])
    except {errors} as error:  # its last line names the cause
        cause = str(error).strip().splitlines()[-1]
        sys.exit(f"{{cause}}. {{OPTIONS}}" if "`" in cause else cause)
'''
IN_LITE = {"PIL", "filelock", "loaderbench", "numpy", "torch", "xxhash"}
"""Wherever loaderbench-lite runs, these modules are installed."""
DECODING = {f"loaderbench.kit.{name}" for name in ("crops", "decode", "remote", "samples")}
"""These modules run without OpenCV too, but then more slowly than they were measured."""
ADVISED = ("workers", "batch_size", "prefetch", "pin", "device")
"""Advice can differ from the case that was measured in these settings."""


def _literal(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)


def _comment(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(
        printable, imports.LINE_LENGTH, initial_indent="# ", subsequent_indent="# "
    )


def _defined_by(code: str) -> set[str]:
    names = set()
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign):
            names |= {n.id for n in ast.walk(statement.targets[0]) if isinstance(n, ast.Name)}
    return names


def _finding(inputs: ScriptInputs, settings: Settings, reading: Mapping[str, Any]) -> str:
    """Return the code that finds the user's files, with their options for reading them."""
    options = {name: value for name, value in reading.items() if name in inputs.options}
    if reading.get("differing_shapes") and inputs.for_differing_shapes:
        options[inputs.for_differing_shapes] = True
    key = repr(options.pop("key", None))
    arguments = "".join(f", {name}={value!r}" for name, value in options.items())
    code = inputs.code.replace(*inputs.code_of_variant.get(settings.variant, ("", "")))
    patch = settings.patch and parse_patch(settings.patch)
    sides = patch[0] if len(patch) == 1 else patch or None
    return string.Template(code).substitute(key=key, patch=repr(sides), options=arguments)


def _environment(settings: Settings) -> list[str]:
    """Return comments on the environment variables that must be set before Python starts."""
    variables = dict(ALLOCATOR_VARIABLES.get(settings.allocator, {}))
    if settings.allocator == "jemalloc":
        variables["LD_PRELOAD"] = "libjemalloc.so.2"
    if settings.gil != "default":
        variables["PYTHON_GIL"] = str(int(settings.gil == "on"))
    assignments = " ".join(map("=".join, variables.items()))
    return ["Set this in the shell first:", f"export {assignments}"] if variables else []


def _installation(statements: list[ast.stmt], inputs: ScriptInputs) -> list[str]:
    """Return comments on what a training environment needs for these statements to run."""
    modules = set(catalog.libraries_of(statements)) - sys.stdlib_module_names - IN_LITE
    if any(getattr(node, "module", "") in DECODING for node in statements):
        modules.add("cv2")
    command = " ".join(["pip install ./lite", *sorted(map(catalog.package_of, modules))])
    lines = ["Beside torch, it needs these. Install them from a clone of loaderbench:", command]
    return [*lines, *filter(None, [inputs.libraries_for_files])]


def _opening(recipe: Recipe, inputs: ScriptInputs, settings: Settings, finding: str) -> list[str]:
    """Return the lines that find the files, split them between ranks and call `make_loader`."""
    signature, lines = recipe.signature, [finding]
    arguments = {name: name for name in signature.names if name in _defined_by(finding)}
    chosen = signature.arguments(settings, recipe.about.runs_on) | recipe.arguments
    arguments |= {name: _literal(value) for name, value in chosen.items()}
    arguments |= {name: name.upper() for name in ("device", "cache_dir") if name in signature.names}
    if signature.order == "shards":
        arguments["rank"] = "dist.get_rank() if dist.is_initialized() else 0"
        arguments["world_size"] = "dist.get_world_size() if dist.is_initialized() else 1"
    elif inputs.seeded and not recipe.about.shows_tune:  # whose transforms draw for themselves
        lines += [
            "order = DistributedSampler if dist.is_initialized() else RandomSampler",
            "# It gives (index, seed), with new seeds in each epoch.",
            f"sampler = SeededSampler(order({inputs.sized}))",
        ]
        if signature.order == "sampler":
            arguments["sampler"] = "sampler"
        else:
            arguments["batch_sampler"] = f"BatchSampler(sampler, {settings.batch_size!r}, False)"
    else:
        lines.append(
            f"sampler = DistributedSampler({inputs.sized}) if dist.is_initialized() else None"
        )
        if signature.order == "sampler":
            arguments |= {"shuffle": "sampler is None", "sampler": "sampler"}
        else:
            order = f"sampler or RandomSampler({inputs.sized})"
            arguments["batch_sampler"] = f"BatchSampler({order}, {settings.batch_size!r}, False)"
    lines += [
        "loader = make_loader(",
        *(f"    {k}={value}," for k, value in arguments.items()),
        ")",
    ]
    return [*lines, f"return loader, {'None' if signature.order == 'shards' else 'sampler'}"]


def _training(recipe: Recipe, inputs: ScriptInputs, settings: Settings) -> list[str]:
    lines = []
    if settings.preload:
        lines.append('multiprocessing.set_forkserver_preload(["torch", "__main__"])')
    if settings.torch_threads:
        lines.append(f"torch.set_num_threads({settings.torch_threads})")
    lines.append("loader, sampler = open_loader(path)")
    collects = "import gc" in map(ast.unparse, recipe.leading_imports)
    if settings.freeze and not collects:  # as in a trial
        lines.append("gc.freeze()  # so that collections skip what exists, and workers copy less")
    return [
        *lines,
        "for epoch in range(epochs):",
        "    if sampler is not None:",
        "        sampler.set_epoch(epoch)  # or every epoch has the same order",
        "    samples = 0",
        textwrap.indent(inputs.loop, "    "),
    ]


def script(
    workload: Workload,
    strategy: Strategy,
    settings: Settings,
    reading: Mapping[str, Any] | None = None,
) -> str:
    recipe, inputs = strategy.recipe, workload.script
    if not recipe or not inputs:
        raise UserError(
            f"{strategy.path}: it has no recipe to print. That takes a function `make_loader`, "
            "and below it an `ABOUT`, as the page on adding a strategy shows."
        )
    constants = [f"DEVICE = {_literal(settings.device)}"]
    if "cache_dir" in recipe.signature.names or "CACHE_DIR" in inputs.code:
        constants.append(
            'CACHE_DIR = ".loader-cache"  # for the converted copy. It can be deleted.'
        )
    returns = "The loader, and the sampler that gives this rank its share of a distributed job."
    if recipe.signature.order == "shards":
        returns = (
            "The loader, and no sampler: it reads this rank's share, in a new order by itself."
        )
    errors = ["DataError", "MissingLibrary"]
    if recipe.about.runs_on == "threads" and recipe.signature.takes_options:
        errors.append("SampleError")
    finding = _finding(inputs, settings, reading or {})
    main = MAIN.format(
        constants="\n".join(constants),
        returns=returns,
        opening=textwrap.indent("\n".join(_opening(recipe, inputs, settings, finding)), "    "),
        training=textwrap.indent("\n".join(_training(recipe, inputs, settings)), "    "),
        finder=re.findall(r"(\w+)\(path\b", finding)[0],
        errors=f"({', '.join(errors)})",
    )
    needed = imports.used_by(main, MAIN_IMPORTS + inputs.imports)
    statements = [*recipe.leading_imports, *needed]
    notes = [
        f"Use it when: {recipe.about.use_when}",
        f"Avoid it when: {recipe.about.avoid_when}",
        f"`python SCRIPT PATH` runs one epoch, where PATH is {inputs.path_is}.",
        *_installation([*statements, *ast.parse(recipe.code).body], inputs),
        *_environment(settings),
    ]
    head = [recipe.docstring, "\n".join(map(_comment, notes))]
    head.append(imports.merged(statements))
    gap = "\n\n\n" if recipe.code.startswith(("class ", "def ", "@")) else "\n\n"
    return "\n\n".join(filter(None, head)) + f"{gap}{recipe.code}\n\n\n{main}"


def script_or_source(workload: Workload, strategy: Strategy, settings: Settings) -> str:
    """Return a strategy's script, or its source as it is if it is a user's with no recipe."""
    if strategy.recipe and workload.script:
        return script(workload, strategy, settings)
    shown = {name: getattr(settings, name) for name in ADVISED} | settings.changed()
    shown.pop("items", None)
    arguments = ", ".join(f"{name}={_literal(shown[name])}" for name in sorted(shown))
    return f"{strategy.listing()}\n\n# It is called as loader(data, Settings({arguments})).\n"


def script_by_name(workload: str, strategy: str, settings: dict[str, Any]) -> str:
    """Return the script of a strategy that a stored run names, or '' if it is not installed."""
    found = catalog.strategies(workload).get(strategy)
    return script_or_source(workloads.get(workload), found, Settings(**settings)) if found else ""
