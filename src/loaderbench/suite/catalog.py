"""This module finds strategies by reading their source, so listing them imports no library."""

import ast
import functools
import importlib.util
import inspect
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loaderbench import kit
from loaderbench.common.errors import UserError
from loaderbench.contract import About, Variant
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
    arguments: dict[str, Any] = field(default_factory=dict)
    """A variant gives these arguments to `make_loader`."""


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
    variant: Variant | None = None
    variant_number: int | None = None
    """A variant has this place in its file's `VARIANTS`."""

    @functools.cached_property
    def recipe(self) -> Recipe | None:
        recipe = _recipe(self.sources[self.path.name], self.about) if self.about else None
        return _varied_recipe(recipe, self.variant) if recipe and self.variant else recipe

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
    where = " (Linux only)" if module == "nvidia.dali" else ""
    return f"{module} is not installed: pip install {package_of(module)}{where}"


def package_of(module: str) -> str:
    if module == "nvidia.dali":
        return machine.dali_package()
    return PACKAGE_OF_MODULE.get(module, module)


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
    imports.update(libraries_of(_parse(path).body))


def libraries_of(statements: list[ast.stmt]) -> Iterator[str]:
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
    return frozenset(libraries_of(_parse(path).body) if path.exists() else [])


def _assignments(path: Path) -> dict[str, ast.Assign]:
    return {ast.unparse(n.targets[0]): n for n in _parse(path).body if isinstance(n, ast.Assign)}


@contextmanager
def _naming_the_line(path: Path, node: ast.stmt | ast.expr, name: str) -> Iterator[None]:
    """Turn an error in a declaration into one that says where the declaration stands."""
    try:
        yield
    except (TypeError, ValueError) as error:
        why = "its arguments must be literals" if "malformed" in str(error) else error
        raise UserError(f"{path}, line {node.lineno}: {name}: {why}") from None


def _literal_arguments(call: ast.expr, form: str) -> dict[str, Any]:
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError(f"write it as {form}")
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}


def _about(path: Path, assignment: ast.Assign) -> About:
    with _naming_the_line(path, assignment, "ABOUT"):
        return About(**_literal_arguments(assignment.value, "About(title=..., ...)"))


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
    )


def _varied_recipe(recipe: Recipe, variant: Variant) -> Recipe:
    imports: list[ast.stmt] = []
    for node in recipe.leading_imports:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                origin = variant.imports.get(alias.name, node.module)
                imports.append(ast.ImportFrom(origin, [alias], node.level))
        else:
            imports.append(node)
    docstring = recipe.docstring
    if text := inspect.cleandoc(variant.docstring):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        docstring = f'"""{escaped}\n"""' if "\n" in text else f'"""{escaped}"""'
    return replace(
        recipe, docstring=docstring, leading_imports=imports, arguments=variant.arguments
    )


def _variants(strategy: Strategy) -> Iterator[Strategy]:
    """Yield a strategy for each of the `VARIANTS` of a strategy's file."""
    listed = _assignments(strategy.path).get("VARIANTS")
    if not (listed and "Variant(" in ast.unparse(listed.value)):
        return
    if not (strategy.about and isinstance(listed.value, ast.List)):
        place = f"{strategy.path}, line {listed.lineno}"
        raise UserError(f"{place}: VARIANTS: write it as a list of Variant(...), beside an ABOUT")
    for number, call in enumerate(listed.value.elts):
        with _naming_the_line(strategy.path, call, "VARIANTS"):
            variant = Variant(**_literal_arguments(call, "Variant(name=..., ...)"))
            about = replace(strategy.about, **variant.about)
        yield replace(
            strategy,
            name=variant.name,
            summary=" ".join(variant.docstring.split()) or strategy.summary,
            flags=(strategy.flags - strategy.about.flags) | about.flags,
            about=about,
            variant=variant,
            variant_number=number,
        )


@functools.cache
def _read(path: Path, package: str) -> Strategy:
    tree = _parse(path)
    sources: dict[str, str] = {}
    imports: set[str] = set()
    _follow_imports(path, path.parent, sources, imports)
    assigned = _assignments(path)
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
            listed = _of_workload(Path(root), package, workload.replace("-", "_"))
            for strategy in sorted(listed, key=lambda one: f"{one.name.replace('-', '_')}.py"):
                if found.setdefault(strategy.name, strategy) is not strategy:
                    problem = f"there is already a strategy named {strategy.name}"
                    raise UserError(f"{strategy.path}: {problem}")
    return found


@functools.cache
def _files_with_variants(root: Path) -> list[Path]:
    return [path for path in root.glob("*/[!_.]*.py") if b"\nVARIANTS" in path.read_bytes()]


def _of_workload(root: Path, package: str, folder: str) -> Iterator[Strategy]:
    """Yield the strategies in a workload's folder, and the variants for it in any folder."""
    for path in (root / folder).glob("[!_.]*.py"):
        yield _read(path, package)
    for path in _files_with_variants(root):
        for strategy in _variants(_read(path, package)):
            assert strategy.variant
            if (strategy.variant.workload.replace("-", "_") or path.parent.name) == folder:
                yield strategy
