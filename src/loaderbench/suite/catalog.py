"""This module finds strategies by reading their source, so listing them imports no library."""

import ast
import functools
import importlib.util
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from loaderbench import kit
from loaderbench.common.errors import UserError
from loaderbench.contract import About
from loaderbench.contract.arguments import Signature
from loaderbench.system import machine, nvml

PACKAGE_OF_MODULE = {
    "cv2": "opencv-python-headless",
    "lance": "pylance",
    "PIL": "pillow",
    "ray": '"ray[data]"',
}
NO_GPU = "needs an NVIDIA GPU, and none is visible"
ADAPTER_BEGINS = "# The adapter to the suite."
KIT = Path(kit.__file__).parent


@dataclass(frozen=True)
class Recipe:
    """A recipe is the top of a strategy's file, which is the code that a user would write."""

    about: About
    docstring: str
    leading_imports: list[ast.stmt]
    code: str
    """This is the exact source from the end of the leading imports to the adapter."""
    signature: Signature
    """This is the signature of `make_loader`, whose settings are the strategy's own parameters."""
    imports: frozenset[str]


@dataclass(frozen=True)
class Strategy:
    name: str
    module: str
    path: Path
    summary: str
    sources: dict[str, str]
    """The sources are the strategy's own file, then the other strategies' files that it imports."""
    imports: frozenset[str]
    flags: frozenset[str]
    """The flags are the true fields of `ABOUT` in capitals, and module constants that are True."""
    about: About | None

    @functools.cached_property
    def recipe(self) -> Recipe | None:
        return _recipe(self.sources[self.path.name], self.about) if self.about else None

    @property
    def ceiling(self) -> bool:
        """Tell whether the strategy only shows a ceiling, and so is never ranked."""
        return not self.flags.isdisjoint({"CEILING", "BARE"})

    def listing(self) -> str:
        """Return all of the strategy's source, with each file under its name."""
        return "\n\n".join(f"# {name}\n{source.strip()}" for name, source in self.sources.items())

    def missing(self) -> str:
        """Return why the strategy cannot run here, with the command that mends it, or ''."""
        no_gpu = NO_GPU if "NEEDS_CUDA" in self.flags and not nvml.present() else ""
        return next(filter(None, map(lacking, sorted(self.imports))), no_gpu)


def lacking(module: str) -> str:
    """Return a sentence with the command that installs a module, or '' if it is installed."""
    if _installed(module):
        return ""
    package = PACKAGE_OF_MODULE.get(module, module)
    if module == "nvidia.dali":
        package = f"{machine.dali_package()} (Linux only)"
    return f"{module} is not installed: pip install {package}"


@functools.cache
def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


@functools.cache
def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}") from None


def _follow_imports(path: Path, home: Path, sources: dict[str, str], imports: set[str]) -> None:
    name = os.path.relpath(path, home).replace(os.sep, "/")
    if name in sources or not path.exists():
        return
    sources[name] = importlib.util.decode_source(path.read_bytes())
    for node in _parse(path).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for module in [package, *(package / alias.name for alias in node.names)]:
                _follow_imports(module.with_suffix(".py"), home, sources, imports)
    imports.update(_libraries(_parse(path).body))


def _libraries(statements: list[ast.stmt]) -> Iterator[str]:
    """Yield the packages that these statements import, directly or through a module of the kit."""
    for node in statements:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for module in {getattr(node, "module", None) or alias.name for alias in node.names}:
                # `nvidia` is a namespace that torch's own dependencies fill too.
                yield ".".join(module.split(".")[: 2 if module.startswith("nvidia.") else 1])
                if module.startswith("loaderbench.kit."):
                    yield from _libraries_of_kit(module.removeprefix("loaderbench.kit."))


@functools.cache
def _libraries_of_kit(module: str) -> frozenset[str]:
    path = KIT / f"{module.replace('.', '/')}.py"
    return frozenset(_libraries(_parse(path).body) if path.exists() else [])


def _about(path: Path, assignment: ast.Assign) -> About:
    try:
        if not isinstance(assignment.value, ast.Call) or assignment.value.args:
            raise ValueError("write it as About(title=..., ...)")
        return About(**{str(k.arg): ast.literal_eval(k.value) for k in assignment.value.keywords})
    except (TypeError, ValueError) as error:
        why = "its arguments must be literals" if "malformed" in str(error) else error
        raise UserError(f"{path}, line {assignment.lineno}: ABOUT: {why}") from None


def _recipe(source: str, about: About) -> Recipe | None:
    top, adapter, _ = source.partition(f"\n{ADAPTER_BEGINS}")
    tree = ast.parse(top)
    makers = [n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == "make_loader"]
    if not adapter or not makers:
        return None
    docstring = tree.body[:1] if ast.get_docstring(tree) else []
    rest = tree.body[len(docstring) :]
    leading = list(itertools.takewhile(lambda n: isinstance(n, ast.Import | ast.ImportFrom), rest))
    code_begins = max((node.end_lineno or 0 for node in docstring + leading), default=0)
    arguments = makers[-1].args
    names = tuple(argument.arg for argument in arguments.args + arguments.kwonlyargs)
    return Recipe(
        about=about,
        docstring="".join(ast.get_source_segment(top, node) or "" for node in docstring),
        leading_imports=leading,
        code="\n".join(top.split("\n")[code_begins:]).strip("\n"),
        signature=Signature(names, takes_options=arguments.kwarg is not None),
        imports=frozenset(_libraries(tree.body)),
    )


def _read(path: Path, package: str) -> Strategy:
    tree = _parse(path)
    sources: dict[str, str] = {}
    imports: set[str] = set()
    _follow_imports(path, path.parent, sources, imports)
    assigned = {ast.unparse(n.targets[0]): n for n in tree.body if isinstance(n, ast.Assign)}
    flags = frozenset(name for name, node in assigned.items() if ast.unparse(node.value) == "True")
    declared = "ABOUT" in assigned and not isinstance(assigned["ABOUT"].value, ast.Constant)
    about = _about(path, assigned["ABOUT"]) if declared else None
    return Strategy(
        name=path.stem.replace("_", "-"),
        module=f"{package}.{path.parent.name}.{path.stem}",
        path=path,
        summary=" ".join((ast.get_docstring(tree) or "").split()),
        sources=sources,
        imports=frozenset(imports),
        flags=flags | about.flags if about else flags,
        about=about,
    )


def strategies(workload: str) -> dict[str, Strategy]:
    """Return a workload's built-in strategies, and those of the package LOADERBENCH_STRATEGIES."""
    return _strategies(workload, os.environ.get("LOADERBENCH_STRATEGIES", ""))


@functools.cache
def _strategies(workload: str, extra: str) -> dict[str, Strategy]:
    found: dict[str, Strategy] = {}
    for package in filter(None, ["loaderbench.strategies", extra]):
        spec = importlib.util.find_spec(package) if _installed(package) else None
        if not spec or not spec.submodule_search_locations:
            raise UserError(f"LOADERBENCH_STRATEGIES: {package!r} is not an importable package")
        for root in spec.submodule_search_locations:
            for path in sorted(Path(root, workload.replace("-", "_")).glob("[!_.]*.py")):
                strategy = _read(path, package)
                if found.setdefault(strategy.name, strategy) is not strategy:
                    raise UserError(f"{path}: there is already a strategy named {strategy.name}")
    return found
