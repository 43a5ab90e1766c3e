"""The processes that train one model together: one alone, or the ranks of an MPI job."""

import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import hash as digest  # type: ignore[import-untyped]

from gibbsfit._arguments import row_weights
from gibbsfit._extras import require
from gibbsfit._native import Trainer
from gibbsfit._table import as_array, is_sparse
from gibbsfit._types import Floats, Indices

_T = TypeVar("_T")

# How long a failed rank waits to see whether the others have met the same error.
_FAILURE_SECONDS = 3.0
# Pieces that stay in the cache sum a long gradient twice as fast.
_VALUES_AT_ONCE = 1 << 17


class Ranks:
    """A process by itself, and the calls that `MpiRanks` makes collective."""

    rank, size = 0, 1
    all_reduce: Callable[[Floats], Floats] | None = None
    n_threads: int | None = None
    interrupted = False

    def gather(self, value: _T) -> list[_T]:
        """Every rank's value. No rank returns before all have called."""
        return [value]

    def check_same(self, **things: Any) -> None:
        """Refuse whatever differs between the ranks."""

    def shard(self, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
        """This rank's rows."""
        return X, y, weights

    def share_out(self, settings: dict[str, Any], particles: bool) -> dict[str, Any]:
        """This rank's settings for the crate."""
        return settings

    def advance(self, trainer: Trainer, seconds: float) -> None:
        """Train for about so long, and as far on every rank."""
        trainer.run(seconds)

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        """With several ranks, Ctrl-C only sets `interrupted`, so that all can stop together."""
        yield


class MpiRanks(Ranks):
    def __init__(self, mpi: Any) -> None:
        # A communicator of its own keeps the caller's messages apart.
        self._mpi, self._comm = mpi, mpi.COMM_WORLD.Dup()
        self.rank, self.size, self.all_reduce = self._comm.rank, self._comm.size, self._sum
        self._stride = 1
        n_neighbours = self.gather(machine := mpi.Get_processor_name()).count(machine)
        if not {"RAYON_NUM_THREADS", "OMP_NUM_THREADS"} & set(os.environ):
            n_cores = os.cpu_count() or 1
            allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else n_cores
            self.n_threads = max(1, min(allowed, n_cores // n_neighbours))

    def close(self) -> None:
        self._comm.Free()

    def _sum(self, values: Floats) -> Floats:
        for start in range(0, len(values), _VALUES_AT_ONCE):
            self._comm.Allreduce(self._mpi.IN_PLACE, values[start : start + _VALUES_AT_ONCE])
        return values

    def gather(self, value: _T) -> list[_T]:
        return list(self._comm.allgather(value))

    def check_same(self, **things: Any) -> None:
        for name, thing in things.items():
            if len(set(self.gather(digest(thing)))) > 1:
                raise ValueError(
                    f"the ranks differ in their {name}; give each the same settings and all of "
                    "the data, from which it takes its own shard"
                )

    def shard(self, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        weights = row_weights(weights, n_rows)
        if y is not None and (y.shape[0] if hasattr(y, "shape") else len(y)) != n_rows:
            raise ValueError("X and y differ in their number of examples")
        rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        if len(rows) < self.size:
            raise ValueError(f"{len(rows)} rows are too few for {self.size} ranks; start fewer")
        # Dealt at random, so that every shard is like the whole however the rows are ordered.
        own = np.sort(np.random.default_rng(0).permutation(rows)[self.rank :: self.size])
        return _take(X, own), _take(y, own), _take(weights, own)

    def share_out(self, settings: dict[str, Any], particles: bool) -> dict[str, Any]:
        def divided(settings: dict[str, Any], name: str) -> dict[str, Any]:
            total = settings.get(name)
            return settings if total is None else settings | {name: math.ceil(total / self.size)}

        own: dict[str, Any] = divided(settings, "batch_size") | {"rank": self.rank}
        if particles and "learner" in own:
            own["learner"] = divided(own["learner"], "n_particles")
        return own

    def advance(self, trainer: Trainer, seconds: float) -> None:
        # Clocks differ between ranks, so they agree on a number of updates instead.
        start = time.monotonic()
        trainer.run(math.inf, self._stride)
        taken = max(*self.gather(time.monotonic() - start), seconds / 2)
        self._stride = max(1, int(self._stride * seconds / taken))

    @contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGINT, lambda *_: setattr(self, "interrupted", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)


@contextmanager
def together(use_mpi: bool) -> Iterator[Ranks]:
    """An error that all ranks meet is raised on all. One that only some meet ends the job."""
    mpi = require("mpi4py.MPI", "mpi") if use_mpi else None
    if mpi is None or mpi.COMM_WORLD.size == 1:
        yield Ranks()
        return
    ranks, failures = MpiRanks(mpi), mpi.COMM_WORLD.Dup()
    try:
        yield ranks
    except BaseException:
        all_failed, deadline = failures.Ibarrier(), time.monotonic() + _FAILURE_SECONDS
        while not all_failed.Test():
            if time.monotonic() > deadline:
                report = f"rank {ranks.rank} failed, which ends the job:\n{traceback.format_exc()}"
                print(report, file=sys.stderr, flush=True)
                time.sleep(0.1)  # The launcher drops what it has not yet passed on.
                mpi.COMM_WORLD.Abort(1)
            time.sleep(0.01)
        raise
    finally:
        ranks.close()
        failures.Free()


def _take(data: Any, rows: Indices) -> Any:
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.iloc[rows]
    if is_sparse(data):
        return data.tocsr()[rows]
    return (data if hasattr(data, "__getitem__") else as_array(data))[rows]
