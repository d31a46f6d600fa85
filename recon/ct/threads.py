"""Runs kernels that release the GIL on every core. Plain threads, unlike numba's pools, survive forks and nesting."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_parallel(work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    if thread_count() == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, items))


def spans(count: int, per_thread: int = 4) -> list[tuple[int, int]]:
    """`range(count)` cut into a few (start, stop) pieces for each thread."""
    size = max(1, -(-count // (per_thread * thread_count())))
    return [(start, min(start + size, count)) for start in range(0, count, size)]
