"""Finding strategies by reading their source, so that listing them imports no library."""

import ast
import functools
import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from loaderbench import machine, nvml
from loaderbench.errors import UserError

PACKAGE_OF_MODULE = {"cv2": "opencv-python-headless", "PIL": "pillow", "ray": '"ray[data]"'}
NO_GPU = "needs an NVIDIA GPU, and none is visible"


@dataclass(frozen=True)
class Strategy:
    name: str
    module: str
    summary: str
    sources: dict[str, str]
    """The strategy's own file first, then the other strategies' files that it imports."""
    imports: frozenset[str]
    flags: frozenset[str]
    """Module constants set to True, which docs/strategies.md lists."""

    @property
    def ceiling(self) -> bool:
        """What is not checked is never ranked."""
        return not self.flags.isdisjoint({"CEILING", "BARE"})

    def listing(self) -> str:
        """All of its source, with each file under its name."""
        return "\n\n".join(f"# {name}\n{source.strip()}" for name, source in self.sources.items())

    def missing(self) -> str:
        """Why it cannot run here, with the command that mends it, or ''."""
        for module in sorted(self.imports):
            if not _installed(module):
                package = PACKAGE_OF_MODULE.get(module, module)
                if module == "nvidia.dali":
                    package = f"{machine.dali_package()} (Linux only)"
                return f"{module} is not installed: pip install {package}"
        return NO_GPU if "NEEDS_CUDA" in self.flags and not nvml.present() else ""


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
    sources[name] = path.read_text(encoding="utf-8")
    for node in _parse(path).body:
        if isinstance(node, ast.ImportFrom) and node.level:
            package = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for module in [package, *(package / alias.name for alias in node.names)]:
                _follow_imports(module.with_suffix(".py"), home, sources, imports)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or alias.name for alias in node.names]
            # `nvidia` is a namespace that torch's own dependencies fill too.
            depth = [2 if module.startswith("nvidia.") else 1 for module in modules]
            imports.update(".".join(m.split(".")[:n]) for m, n in zip(modules, depth, strict=True))


def _read(path: Path, package: str) -> Strategy:
    tree = _parse(path)
    sources: dict[str, str] = {}
    imports: set[str] = set()
    _follow_imports(path, path.parent, sources, imports)
    flags = {
        ast.unparse(node.targets[0])
        for node in tree.body
        if isinstance(node, ast.Assign) and ast.unparse(node.value) == "True"
    }
    return Strategy(
        name=path.stem.replace("_", "-"),
        module=f"{package}.{path.parent.name}.{path.stem}",
        summary=" ".join((ast.get_docstring(tree) or "").split()),
        sources=sources,
        imports=frozenset(imports),
        flags=frozenset(flags),
    )


def strategies(workload: str) -> dict[str, Strategy]:
    """The built-in ones, and those of the package that LOADERBENCH_STRATEGIES names."""
    return _strategies(workload, os.environ.get("LOADERBENCH_STRATEGIES", ""))


@functools.cache
def _strategies(workload: str, extra: str) -> dict[str, Strategy]:
    found: dict[str, Strategy] = {}
    for package in filter(None, ["loaderbench.strategies", extra]):
        spec = importlib.util.find_spec(package) if _installed(package) else None
        if not spec or not spec.submodule_search_locations:
            raise UserError(f"LOADERBENCH_STRATEGIES: {package!r} is not an importable package")
        for root in spec.submodule_search_locations:
            for path in sorted(Path(root, workload).glob("[!_.]*.py")):
                strategy = _read(path, package)
                if found.setdefault(strategy.name, strategy) is not strategy:
                    raise UserError(f"{path}: there is already a strategy named {strategy.name}")
    return found
