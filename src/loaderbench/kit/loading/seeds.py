"""This module saves and seeds the global RNGs of torch, NumPy and Python."""

import ctypes
import hashlib
import pickle
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

GlobalRng = tuple[Any, ...]
"""The global RNG state has only numbers and strings, so that `torch.load` and `json` accept it."""


def generator_state(generator: torch.Generator) -> str:
    return generator.get_state().numpy().tobytes().hex()


def set_generator_state(generator: torch.Generator, state: str) -> None:
    generator.set_state(torch.frombuffer(bytearray.fromhex(state), dtype=torch.uint8))


def global_rngs() -> list[Any]:
    return [torch.default_generator, random._inst, np.random.mtrand._rand]


def without_arrays(state: Any) -> Any:
    """Return an RNG state with lists in place of its arrays.

    NumPy accepts lists in place of the arrays in an RNG state, which `torch.load` refuses.
    """
    if isinstance(state, dict):
        return {key: without_arrays(part) for key, part in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _numpy_state() -> Any:
    state: Any = np.random.get_state()
    if isinstance(state, tuple):
        return state[0], state[1].tobytes().hex(), *state[2:]
    return without_arrays(state)


def _twister_bytes() -> bytes | None:
    """Return the words and position of NumPy's global RNG, faster than `get_state` does."""
    bits = np.random.get_bit_generator() if hasattr(np.random, "get_bit_generator") else None
    if not isinstance(bits, np.random.MT19937):
        return None
    return ctypes.string_at(bits.ctypes.state_address, 4 * (624 + 1))


def _python_bytes() -> tuple[bytes, float | None]:
    """Return the memory of Python's global RNG, of which `getstate` makes 625 numbers."""
    generator: Any = random._inst
    header = object.__basicsize__
    size = random.Random.__mro__[1].__basicsize__ - header
    return ctypes.string_at(id(generator) + header, size), generator.gauss_next


def _may_hold_a_normal(numpy_state: Any) -> bool:
    return not isinstance(numpy_state, tuple) or bool(numpy_state[3])


class RngWatch:
    def __init__(self) -> None:
        self._seen: tuple[Any, ...] = (None, None, None)
        self.state: list[Any] = [None, None, None]

    def news(self) -> GlobalRng | None:
        """Return the state of the global RNGs if it may have changed since the last call."""
        seen = torch.get_rng_state().numpy().tobytes(), _python_bytes(), _twister_bytes()
        before, state = self._seen, list(self.state)
        numpy_state = state[2]
        # NumPy draws normal values in pairs, and hands out the second without a further draw.
        if seen[2] is None or seen[2] != before[2] or _may_hold_a_normal(numpy_state):
            state[2] = _numpy_state()
        if seen == before and isinstance(numpy_state, tuple) and state[2] == numpy_state:
            return None
        if seen[0] != before[0]:
            state[0] = seen[0].hex()
        if seen[1] != before[1]:
            state[1] = random.getstate()
        self._seen, self.state = seen, state
        return tuple(state)


class _OfThisThread(threading.local):
    def __init__(self) -> None:
        self.watch = RngWatch()


_own = _OfThisThread()


def random_state() -> GlobalRng:
    """Return the state of the global RNGs. Only those that have drawn are copied again."""
    _own.watch.news()
    return tuple(_own.watch.state)


def set_random_state(state: GlobalRng) -> None:
    _own.watch = RngWatch()  # which could not see a waiting normal value come back
    torch_state, python_state, numpy_state = state
    set_generator_state(torch.default_generator, torch_state)
    random.setstate((python_state[0], tuple(python_state[1]), python_state[2]))
    if not isinstance(numpy_state, dict):
        words = np.frombuffer(bytes.fromhex(numpy_state[1]), np.uint32)
        numpy_state = (numpy_state[0], words, *numpy_state[2:])
    np.random.set_state(numpy_state)


@contextmanager
def random_state_kept() -> Iterator[None]:
    state = random_state()
    try:
        yield
    finally:
        set_random_state(state)


def seed_worker(base_seed: int, worker: int) -> None:
    """Seed a worker's global RNGs exactly as torch does."""
    random.seed(base_seed + worker)
    torch.manual_seed(base_seed + worker)
    entropy = [worker, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(entropy).generate_state(4))


def _canonical(key: Any) -> Any:
    if isinstance(key, np.ndarray | np.generic | torch.Tensor):
        key = key.tolist()
    if isinstance(key, list | tuple):
        return [_canonical(part) for part in key]
    return key if isinstance(key, int | float | str | bytes) else pickle.dumps(key, 4)


def seed_from(*key: Any) -> None:
    """Give each global RNG a seed of its own, which depends on nothing but `key`."""
    digest = hashlib.blake2b(repr(_canonical(key)).encode(), digest_size=32).digest()
    torch.default_generator.manual_seed(int.from_bytes(digest[:8], "little"))
    random.seed(int.from_bytes(digest[8:16], "little"))
    np.random.seed(np.frombuffer(digest[16:], np.uint32))
