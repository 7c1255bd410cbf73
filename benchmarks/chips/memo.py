"""Keeping results between runs, in treec's private build cache."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from treec.toolchain.cache import cached

T = TypeVar("T")


def remember(key: str, suffix: str, compute: Callable[[], T]) -> T:
    def store(folder: Path) -> Path:
        (folder / "result").write_bytes(pickle.dumps(compute()))
        return folder / "result"

    return pickle.loads(cached(key, suffix, store).read_bytes())
