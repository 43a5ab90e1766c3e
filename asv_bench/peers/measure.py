"""Fair measurements, and the lines of the table that report them."""

import math
import multiprocessing
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Does its work once, and gives the seconds that a unit of it took.
Contender = Callable[[], float]


@dataclass(frozen=True)
class Options:
    threads: int
    repeats: int
    budget: float
    cache: Path


@dataclass(frozen=True)
class Line:
    work: str
    against: str
    ours: str
    theirs: str
    result: str
    goal: str


def timed(work: Callable[[], Any], n_units: float = 1) -> Contender:
    def seconds_a_unit() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) / n_units

    return seconds_a_unit


def best_times(contenders: Mapping[str, Contender], repeats: int) -> dict[str, float]:
    """Take turns, so that a busy spell harms all alike, and keep each one's best."""
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(repeats):
        for name, contender in contenders.items():
            best[name] = min(best[name], contender())
    return best


def speed_up(
    work: str, ours: Contender, others: Mapping[str, Contender], goal: str, options: Options
) -> Line:
    """How many times faster we are than the fastest of the others."""
    times = best_times({"ours": ours, **others}, options.repeats)
    fastest = min(others, key=times.__getitem__)
    own, other = times["ours"], times[fastest]
    return Line(work, fastest, duration(own), duration(other), f"{other / own:.2f}×", goal)


def duration(seconds: float) -> str:
    scales = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, unit = next((pair for pair in scales if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def added_megabytes(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    """The peak memory that the work `prepare(*arguments)` adds to a fresh process. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_added_megabytes, prepare, *arguments).result()


def _added_megabytes(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    work = prepare(*arguments)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = _peak_megabytes()
    work()
    return _peak_megabytes() - before


def _peak_megabytes() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
