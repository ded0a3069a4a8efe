"""The global generators of torch, NumPy and Python, which augmentation draws from."""

import ctypes
import hashlib
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

RandomState = tuple[Any, ...]
"""Of numbers and strings only, so that `torch.load` and `json` accept a state that holds one."""


def generator_state(generator: torch.Generator) -> str:
    return generator.get_state().numpy().tobytes().hex()


def set_generator_state(generator: torch.Generator, state: str) -> None:
    generator.set_state(torch.frombuffer(bytearray.fromhex(state), dtype=torch.uint8))


def _numpy_state() -> Any:
    state: Any = np.random.get_state()
    return (state[0], state[1].tobytes().hex(), *state[2:]) if isinstance(state, tuple) else state


def random_state() -> RandomState:
    return generator_state(torch.default_generator), random.getstate(), _numpy_state()


def _twister_bytes() -> bytes | None:
    """The words and position of NumPy's global generator, which `get_state` is slow to copy."""
    bits = np.random.get_bit_generator() if hasattr(np.random, "get_bit_generator") else None
    if not isinstance(bits, np.random.MT19937):
        return None
    return ctypes.string_at(bits.ctypes.state_address, 4 * (624 + 1))


class RandomStateWatch:
    def __init__(self) -> None:
        self._state: RandomState = (None, None, None)
        self._twister: bytes | None = None

    def news(self) -> RandomState | None:
        """The state, if it has changed since the last call."""
        numpy_state, twister = self._state[2], _twister_bytes()
        # NumPy draws normal values in pairs, and hands out the second without a further draw.
        if twister is None or twister != self._twister or numpy_state[3]:
            numpy_state, self._twister = _numpy_state(), twister
        state = torch.get_rng_state().numpy().tobytes(), random.getstate(), numpy_state
        changed, self._state = state != self._state, state
        return (state[0].hex(), *state[1:]) if changed else None


def set_random_state(state: RandomState) -> None:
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
    """Exactly as torch seeds its workers."""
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
    """Give each generator a seed of its own, which depends on nothing but `key`."""
    digest = hashlib.blake2b(repr(_canonical(key)).encode(), digest_size=32).digest()
    torch.default_generator.manual_seed(int.from_bytes(digest[:8], "little"))
    random.seed(int.from_bytes(digest[8:16], "little"))
    np.random.seed(np.frombuffer(digest[16:], np.uint32))
