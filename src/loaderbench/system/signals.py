"""This module handles signals for the length of a `with` block."""

import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def handling(names: Iterable[str], handler: Callable[[int], object]) -> Iterator[None]:
    """Call `handler` for the named signals inside the `with` block.

    A signal that is ignored, as SIGHUP is under `nohup`, stays so, also for children.
    """
    with ExitStack() as stack:
        for number in filter(None, (getattr(signal, name, None) for name in names)):
            if signal.getsignal(number) != signal.SIG_IGN:
                before = signal.signal(number, lambda received, _: handler(received))
                stack.callback(signal.signal, number, before)
        yield
