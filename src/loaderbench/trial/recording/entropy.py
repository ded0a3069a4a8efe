"""This module gives the same seeds in every recording to generators that are built without one.

Albumentations makes such generators. Workers that are forked anew then repeat their draws in each
epoch, so the values look fixed, and would still differ between two runs of the very same code.
"""

import hashlib
import os
import random
import secrets
import sys
from collections import Counter
from typing import Any

from numpy.random import bit_generator

_seed = random.Random.seed


def fix() -> None:
    """Derive each such seed from the module that asks for it, and from how often that has asked."""
    pid, asked = os.getpid(), Counter[str]()

    def entropy(bits: int) -> int:
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__name__") in (__name__, "random"):
            frame = frame.f_back
        module = str(frame.f_globals.get("__name__"))
        if os.getpid() != pid or module.partition(".")[0] in sys.stdlib_module_names:
            return secrets.randbits(bits)
        asked[module] += 1
        digest = hashlib.shake_128(f"{module} {asked[module]}".encode()).digest(bits // 8)
        return int.from_bytes(digest, "little")

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        _seed(generator, entropy(128) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign,assignment]
    vars(bit_generator)["randbits"] = entropy


def restore() -> None:
    """Let generators that are built from now on, as for each sample, have seeds of their own."""
    random.Random.seed = _seed  # type: ignore[method-assign]
    vars(bit_generator)["randbits"] = secrets.randbits
