"""This module wraps a library's methods, once the script has imported that library itself."""

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a method with a hook, which is handed the original before its own arguments."""

    def replace(hook: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return replace


def with_subclasses(base: Any, hook: Callable[[Any], None]) -> None:
    """Call `hook` on a class now, and on each subclass when it is defined."""

    def init_subclass(cls: Any, /, **options: Any) -> None:
        super(base, cls).__init_subclass__(**options)
        hook(cls)

    hook(base)
    base.__init_subclass__ = classmethod(init_subclass)


class _AfterImport:
    """This import finder runs an action after a module loads, and finds nothing itself."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions, self._searching = actions, False

    def find_spec(self, name: str, *_: Any) -> Any:
        if name not in self._actions or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec:

            @around(spec.loader, "exec_module")
            def execute(original: Any, module: Any) -> None:
                original(module)
                del spec.loader.exec_module
                self._actions[name](module)

        return spec


def after_import(actions: dict[str, Callable[[Any], None]]) -> None:
    """Call each action with the module that its key names, once that module has loaded."""
    sys.meta_path.insert(0, _AfterImport(actions))
