"""What the commands print and write: notes, errors, results, files and pictures."""

import io
import json
import math
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from gibbsfit._estimate import Estimate
from gibbsfit._extras import require
from gibbsfit._wording import short_name
from gibbsfit.io._files import format_suffix, write_bytes
from gibbsfit.io._table import table_bytes

# The library's messages name Python arguments; these are their flags.
_IN_FLAGS = {
    r"`header` \(--header or --no-header\)": "--header or --no-header",
    r"`(separator|encoding|missing|decimal|sheet|alphabet)`": r"--\1",
    r"`skip_rows`": "--skip-rows",
    r'declare it in categories, or set handle_unknown="missing"': "use --handle-unknown missing",
    r"with binarize=": "with --binarize",
    r"\bmax_(iter|time|sweeps)\b": r"--max-\1",
    r"\bl2=0": "--l2 0",
}
_USER_ERRORS = (ValueError, OSError, MemoryError, FloatingPointError, ImportError)


class Commands(click.Group):
    """Turns errors and warnings into one line each."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            click.echo(f"Warning: {in_flags(str(message))}", err=True)

        try:
            with warnings.catch_warnings():
                warnings.showwarning = show
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has gone
        except click.UsageError as error:
            error.ctx = None  # without it click prints no usage lines
            raise
        except _USER_ERRORS as error:
            named = isinstance(error, OSError) and error.filename
            message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
            raise click.ClickException(" ".join(in_flags(message or repr(error)).split())) from None


def in_flags(text: str) -> str:
    for pattern, flag in _IN_FLAGS.items():
        text = re.sub(pattern, flag, text)
    return text


def is_quiet() -> bool:
    return bool(click.get_current_context().meta.get("quiet"))


def note(text: str) -> None:
    if not is_quiet():
        click.echo(in_flags(text), err=True)


def describe_estimate(estimate: Estimate) -> str:
    if estimate.method == "exact":
        return f"{estimate.value:.4f} (exact)"
    doubt = "" if estimate.reliable else ", NOT RELIABLE"
    return f"{estimate.value:.4f} +/- {estimate.stderr:.4f} (annealed{doubt})"


def print_json(result: Any) -> None:
    click.echo(json.dumps(_for_json(result)))


def _for_json(value: Any) -> Any:
    """JSON has no NaN or infinity; they become null."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def print_table(table: pd.DataFrame) -> None:
    words = {name: short_name for name in table if table[name].dtype.kind not in "biuf"}
    formats: dict[Any, Any] = words | {"p_value": "{:.2g}".format, "sweeps": "{:,.0f}".format}
    click.echo(table.to_string(index=False, formatters=formats, float_format="{:.4f}".format))


def deliver(data: bytes, path: Path | None) -> None:
    """To the file, or without one to standard output."""
    if path is None:
        click.echo(data, nl=False)
    else:
        write_bytes(path, data)
        note(f"wrote {path}")


def deliver_table(table: pd.DataFrame, path: Path | None, as_json: bool) -> None:
    """To the file if there is one; to standard output as JSON, or as CSV if there is no file."""
    if path is not None or not as_json:
        deliver(table_bytes(table, format_suffix(path or "")), path)
    if as_json:
        print_json(table)


def save_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    if path is not None:
        figure, picture = draw(), io.BytesIO()
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=130, bbox_inches="tight")
        require("matplotlib.pyplot", "plot").close(figure)
        deliver(picture.getvalue(), path)


def check_not_input(output: Path | None, *inputs: Path | None) -> None:
    for path in inputs:
        if output and path and output.exists() and os.path.samefile(output, path):
            raise ValueError(f"{output} is an input of this command; write to another file")
