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
from gibbsfit._native import Trainer
from gibbsfit._types import FilePath, Floats

_SLICE_SECONDS = 0.2
_COUNTS = ("update", "n_steps")


def train(
    trainer: Trainer, after_update: Callable[[], Any] | None, checkpoint: FilePath | None, bar: bool
) -> None:
    """Run to the end, or until `after_update` returns true or the user interrupts."""
    checkpoints = _Checkpoints(trainer, checkpoint)
    early_stop = None
    try:
        with _progress(trainer, bar) as show_progress:
            while trainer.stop_reason is None and early_stop is None:
                n_updates = trainer.n_updates
                trainer.run(_SLICE_SECONDS, None if after_update is None else 1)
                if after_update and trainer.n_updates > n_updates and after_update():
                    early_stop = "callback"
                show_progress()
                checkpoints.save_if_due()
    except KeyboardInterrupt:
        early_stop = "interrupted"
    # Saved before stopping, so that a resumed run goes on.
    checkpoints.save()
    if early_stop and trainer.stop_reason is None:
        trainer.stop(early_stop)
    if early_stop == "interrupted":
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
    """Resumes from a file if there is one, and saves to it at a cost of about 2% of the time."""

    def __init__(self, trainer: Trainer, path: FilePath | None) -> None:
        self._trainer, self._path = trainer, path
        self._due = 0.0  # The first is written at once, which shows up a bad path.
        if path is not None and os.path.exists(path):
            trainer.resume(path)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._path is not None:
            start = time.monotonic()
            self._trainer.save(self._path)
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
