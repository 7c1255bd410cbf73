"""Cutting a large batch into chunks, and sharing them among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_GRAIN = 1024  # whole blocks of the kernel
_CHUNK_CELLS = 1 << 21  # bounds the copies that encoding a chunk makes
_THREAD_NANOSECONDS = 500_000  # the least work that repays starting a thread


class Splitter:
    """Threads live for one call only, so there is no pool for a fork to break."""

    def __init__(self, threads: int, cells_per_row: int, nanoseconds_per_row: float) -> None:
        self._threads = threads
        self._most_rows = max(1, _CHUNK_CELLS // (cells_per_row * _GRAIN)) * _GRAIN
        self._thread_rows = max(_GRAIN // 2, int(_THREAD_NANOSECONDS / nanoseconds_per_row))
        self.whole_rows = min(self._most_rows, 2 * self._thread_rows)  # fewer are not worth cutting

    def run(self, count: int, work: Callable[[slice], None]) -> None:
        threads = max(1, min(self._threads, count // self._thread_rows))
        grain = min(_GRAIN, self._thread_rows)
        rounds = -(-count // (self._most_rows * threads))
        size = -(-count // (rounds * threads * grain)) * grain
        starts = iter(range(0, count, size))

        def take_chunks() -> None:
            try:
                for start in starts:
                    work(slice(start, start + size))
            finally:
                list(starts)  # after an error or an interrupt, the others stop too

        with ThreadPoolExecutor(threads) as pool:
            helpers = [pool.submit(take_chunks) for _ in range(threads - 1)]
            take_chunks()
            for helper in helpers:
                helper.result()
