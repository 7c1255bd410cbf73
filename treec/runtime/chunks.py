"""Cutting a large batch into chunks, and sharing them among threads."""

import _thread
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from treec.ir import Model

_GRAIN_ROWS = 512  # a chunk is whole blocks of the kernel, whose planner a cached build never loads
_CHUNK_CELLS = 1 << 21  # bounds what is copied to encode a chunk and to hold its answers
_LEAST_CHUNK_ROWS = 8192  # but pandas takes a while over each column of each chunk
_THREAD_NANOSECONDS = 400_000  # the least work that repays starting a thread


class ChunkRunner:
    """Threads live for one call only, so there is no pool for a fork to break."""

    def __init__(self, model: Model, threads: int, explains: bool = False) -> None:
        """If it `explains`, the work is contributions, for which a row meets every node."""
        cells = model.slot_count + model.score_count
        nodes = sum(min(tree.node_count, 2000) + 30 for tree in model.trees)
        row_nanoseconds = 5 + cells + nodes // 150  # roughly
        if explains:
            row_nanoseconds += model.node_count // 10
        self._threads = threads
        self._most_rows = max(_LEAST_CHUNK_ROWS, _CHUNK_CELLS // cells)
        self._thread_rows = max(_GRAIN_ROWS, _THREAD_NANOSECONDS // row_nanoseconds)
        shared_rows = 2 * self._thread_rows if threads > 1 else self._most_rows
        self.whole_rows = min(self._most_rows, shared_rows)  # fewer are not cut

    def run(self, count: int, work: Callable[[slice], object]) -> None:
        threads = max(1, min(self._threads, count // self._thread_rows))
        chunk_count = threads * -(-count // (self._most_rows * threads))
        size = _GRAIN_ROWS * -(-count // (chunk_count * _GRAIN_ROWS))
        starts = iter(range(0, count, size))
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

        def take_chunks() -> None:
            try:
                for start in starts:
                    work(slice(start, start + size))
            except BaseException as error:
                list(starts)  # so that the others stop too
                outcomes.put(error)
            else:
                outcomes.put(None)

        running = 1
        with suppress(RuntimeError):  # where no more threads are allowed, fewer do the work
            while running < threads:
                _thread.start_new_thread(take_chunks, ())  # Thread.start would wait for it to wake
                running += 1
        take_chunks()
        for error in filter(None, [outcomes.get() for _ in range(running)]):
            raise error
