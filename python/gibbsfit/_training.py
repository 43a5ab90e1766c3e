"""Driving the crate's trainer: progress bar, callback, checkpoints and Ctrl-C."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from gibbsfit._estimate import warn
from gibbsfit._mpi import Ranks
from gibbsfit._native import Trainer
from gibbsfit._types import FilePath, Floats

_SLICE_SECONDS = 0.2
_COUNTS = ("update", "n_steps")


def train(
    trainer: Trainer,
    after_update: Callable[[], Any] | None,
    checkpoint: FilePath | None,
    bar: bool,
    ranks: Ranks,
) -> None:
    """Run to the end, or until `after_update` returns true or the user interrupts."""
    checkpoints = _Checkpoints(trainer, checkpoint, ranks)
    early_stop = None
    try:
        with ranks.deferring_interrupts(), _progress(trainer, bar and ranks.rank == 0) as show:
            while trainer.stop_reason is None and early_stop is None:
                if after_update is None:
                    ranks.advance(trainer, _SLICE_SECONDS)
                else:
                    trainer.run(math.inf, 1)
                wish = "callback" if after_update and after_update() else None
                wishes = ranks.gather("interrupted" if ranks.interrupted else wish)
                early_stop = next(filter(None, wishes), None)
                show()
                checkpoints.save_if_due()
            # Saved before stopping, so that a resumed run goes on.
            checkpoints.save()
    except KeyboardInterrupt:
        if ranks.size > 1:
            raise
        # Not saved: half an update may have moved the particles, and would not resume bit for bit.
        early_stop = "interrupted"
    if early_stop and trainer.stop_reason is None:
        trainer.stop(early_stop)
    if trainer.stop_reason == "interrupted" and ranks.rank == 0:
        warn(f"training was interrupted; the model is that after {trainer.n_updates} updates")


def history_frame(parts: list[dict[str, Floats]]) -> pd.DataFrame:
    """The histories of successive trainers as one table."""
    frames: list[pd.DataFrame] = []
    for part in parts:
        frame = pd.DataFrame(part)
        if frames and len(frame):
            frame["update"] += sum(map(len, frames))
            frame["time"] += frames[-1]["time"].iloc[-1]
        if len(frame):
            frames.append(frame)
    if not frames:
        return pd.DataFrame({"update": [], "time": []})
    history = pd.concat(frames, ignore_index=True)
    counts = [name for name in _COUNTS if name in history and history[name].notna().all()]
    history = history.astype(dict.fromkeys(counts, "int64"))
    return history[["update", "time", *sorted(history.columns.drop(["update", "time"]))]]


class _Checkpoints:
    """Resumes from a file if there is one, and saves to it at a cost of about 2% of the time.

    Each rank has its own file. All write a new one beside it before any replaces it, so that
    whenever they are killed, there is one update that all of them hold.
    """

    def __init__(self, trainer: Trainer, path: FilePath | None, ranks: Ranks) -> None:
        self._trainer, self._ranks = trainer, ranks
        self._path = "" if path is None else os.fspath(path)
        self._due = 0.0  # The first is written at once, which shows up a bad path.
        self._saved, self._is_failing = -1, False
        if len(set(ranks.gather(path is None))) > 1:
            raise ValueError("give a checkpoint on every rank, or on none")
        if path is not None:
            if not self._path:
                raise ValueError("checkpoint must be the path of a file, or None")
            self._path += f".rank{ranks.rank}" if ranks.rank else ""
            self._new = f"{self._path}.new"
            self._resume()

    def _resume(self) -> None:
        newest = max(self._ranks.gather(self._load(True)))
        is_behind = self._saved < newest and os.path.exists(self._new)
        if is_behind:
            os.replace(self._new, self._path)
        self._load(is_behind)
        if len(set(held := self._ranks.gather(self._saved))) > 1:
            raise ValueError(
                f"the ranks' checkpoints are not of one run: they hold the updates {held}, where "
                "-1 is no file. Restore them, or delete them all to start afresh"
            )

    def _load(self, wanted: bool) -> int:
        refusal = None
        if wanted and os.path.exists(self._path):
            try:
                self._trainer.resume(self._path)
                self._saved = self._trainer.n_updates
            except ValueError as error:
                refusal = str(error)
        # Only some ranks may have cause to refuse, but all should raise.
        if refusal := next(filter(None, self._ranks.gather(refusal)), None):
            hint = ". It resumes only on the same number of ranks" if self._ranks.size > 1 else ""
            raise ValueError(refusal + hint)
        return self._saved

    def save_if_due(self) -> None:
        if self._path and any(self._ranks.gather(time.monotonic() >= self._due)):
            self.save()

    def save(self) -> None:
        if not self._path or self._saved == self._trainer.n_updates:
            return
        start, is_alone = time.monotonic(), self._ranks.size == 1
        failure: OSError | None = None
        try:
            self._trainer.save(self._path if is_alone else self._new)
        except OSError as error:
            failure = error
        failure = next(filter(None, self._ranks.gather(failure)), None)
        if failure is None:
            if not is_alone:
                os.replace(self._new, self._path)
                self._ranks.gather(None)
            self._saved = self._trainer.n_updates
        elif self._saved < 0:
            raise failure
        elif not self._is_failing and self._ranks.rank == 0:
            # An error here would throw away the very run that the checkpoint is to protect.
            warn(
                f"cannot write the checkpoint ({failure}). Training goes on, and the file keeps "
                f"update {self._saved} until there is room"
            )
        self._is_failing = failure is not None
        self._due = start + max(1.0, 50 * (time.monotonic() - start))


@contextmanager
def _progress(trainer: Trainer, visible: bool) -> Iterator[Callable[[], None]]:
    if not visible:
        yield lambda: None
        return
    # A run that stops by itself has no time left to show.
    bounded = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
    unbounded = "{desc} {elapsed}{postfix}"
    latest: dict[str, str] = {}
    n_shown = 0

    def show() -> None:
        nonlocal n_shown
        history, n_shown = trainer.history(n_shown), trainer.n_updates
        latest["updates"] = str(n_shown)
        for name in ("log_likelihood", "validation"):
            taken = [value for value in history.get(name, np.empty(0)) if not math.isnan(value)]
            if taken:
                latest[name] = f"{taken[-1]:.3f}"
        bar.set_postfix(latest, refresh=False)
        progress = trainer.progress
        bar.bar_format = unbounded if progress is None else bounded
        bar.update(min(progress or 0.0, 1.0) - bar.n)

    with tqdm(
        desc="fit",
        total=1.0,
        initial=trainer.progress or 0.0,
        bar_format=unbounded,
        file=sys.stderr,
        miniters=0,
        mininterval=_SLICE_SECONDS if sys.stderr.isatty() else 5.0,
    ) as bar:
        yield show
