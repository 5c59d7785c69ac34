"""Measurement of a call's time and peak memory, and Markdown table output."""

import gc
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import psutil

Case = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # the peak resident memory above what was held before
    result: Any

    def __str__(self) -> str:
        duration = f"{self.seconds:.3g} s" if self.seconds >= 1 else f"{1e3 * self.seconds:.3g} ms"
        return f"{duration} | {self.megabytes:.0f} MB"


def measure_call(work: Callable[[], Any], budget_seconds: float = 2.0) -> Timing:
    """Return the best time of the runs that fit in `budget_seconds`, and the first run's memory."""
    gc.collect()
    done, sizes = threading.Event(), [_get_resident_bytes()]

    def sample_memory() -> None:
        while not done.wait(0.002):
            sizes.append(_get_resident_bytes())

    threading.Thread(target=sample_memory).start()
    times = []
    while len(times) < 2 or (sum(times[1:]) < budget_seconds and len(times) < 20):
        result = None  # so that two results are never held at once
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        done.set()
    return Timing(min(times), (max(sizes) - sizes[0]) / 1e6, result)


def _get_resident_bytes() -> int:
    """Return the resident memory of this process and of its child processes."""
    process = psutil.Process()
    size = process.memory_info().rss
    with suppress(psutil.NoSuchProcess):
        # Until its command starts, a child is a copy of this process and would count it twice.
        started = [child for child in process.children() if child.cmdline() != process.cmdline()]
        size += sum(child.memory_info().rss for child in started)
    return size


def print_scaling_table(create_cases: Callable[[int], Iterator[Case]]) -> None:
    """Print the time and memory of each case at scale 1 and at scale 10."""
    small, large = (
        {
            name: replace(measure_call(work, budget_seconds=0.5), result=None)
            for name, work in create_cases(scale)
        }
        for scale in (1, 10)
    )
    print_heading("Work", "Usual size", "Memory", "Ten times", "Memory", "Growth")
    for name in small:
        print_row(
            name, small[name], large[name], f"{large[name].seconds / small[name].seconds:.1f}×"
        )


def wait_until_idle(pid: int) -> None:
    """Wait until process `pid` has been idle for longer than a page's background delay."""
    process = psutil.Process(pid)
    while process.cpu_percent(0.7) > 5:
        pass


def print_heading(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
