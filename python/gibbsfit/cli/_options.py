"""Options that several commands share."""

import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import gibbsfit as gf
from gibbsfit._extras import require

_Command = TypeVar("_Command", bound=Callable[..., Any])

MODELS: dict[str, Any] = {
    "ising": gf.Ising,
    "mrf": gf.MRF,
    "rbm": gf.RBM,
    "bipartite": gf.BipartiteMRF,
    "potts": gf.Potts,
}
_PICTURE_FORMATS = (".png", ".pdf", ".svg", ".jpg")


class Name(click.Choice[str]):
    """A choice that suggests the nearest name."""

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        nearest = difflib.get_close_matches(str(value).lower(), self.choices, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        return super().get_invalid_choice_message(value, ctx) + hint


class Output(click.Path):
    """A file to write, checked before the work and not after it."""

    def __init__(self, picture: bool = False) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.picture = picture

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if not path.exists() and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            self.fail(f"the folder {path.parent} does not exist or cannot be written", param, ctx)
        if self.picture:
            if path.suffix.lower() not in _PICTURE_FORMATS:
                self.fail(f"the name must end in one of {', '.join(_PICTURE_FORMATS)}", param, ctx)
            require("matplotlib", "plot")
        return path


class Penalty(click.FloatRange):
    """A number from 0 up, or one special word."""

    def __init__(self, word: str) -> None:
        super().__init__(min=0)
        self.word, self.name = word, f"number or '{word}'"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if value == self.word else super().convert(value, param, ctx)


INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
LEARNER = Name(list(gf.learners.NAMES), case_sensitive=False)
COUNT = click.IntRange(min=1)
POSITIVE = click.FloatRange(min=0, min_open=True)


def _group(*options: Callable[[Any], Any]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _option(flag: str, type: Any, metavar: str | None, help: str, **more: Any) -> Any:
    return click.option(*flag.split(), type=type, metavar=metavar, help=help, **more)


def output(help: str, required: bool = False) -> Callable[[_Command], _Command]:
    return _group(_option("-o --output", Output(), "FILE", help, required=required))


def picture(what: str) -> Callable[[_Command], _Command]:
    return _group(_option("--plot picture", Output(picture=True), "FILE", f"Draw {what}."))


seed = _group(_option("--seed", click.IntRange(min=0), "N", "Makes the result repeatable."))
common = _group(
    _option("--threads", COUNT, "N", "By default all cores."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
    click.option(
        "-q",
        "--quiet",
        is_flag=True,
        expose_value=False,
        callback=lambda ctx, _, quiet: ctx.meta.update(quiet=quiet),
        help="No notes and no progress; warnings stay.",
    ),
)
table = _group(
    click.option("--header/--no-header", default=None, help="Whether a row holds column names."),
    _option("--separator", str, "CHAR", "Between cells: a character, 'tab', 'space' or 'none'."),
    _option("--encoding", str, "NAME", "Of a text file, such as cp1251."),
    _option("--missing", str, "WORD", "Marks a gap, in place of NA, ? and so on.", multiple=True),
    _option("--decimal", Name([".", ","]), None, "The decimal mark."),
    _option("--skip-rows", click.IntRange(min=0), "N", "Lines to pass over first.", default=0),
    _option("--sheet", str, "NAME", "The sheet of a workbook, or member of an archive."),
)
focus = _group(_option("--focus", str, "NAME", "Keep the columns and numbering of this sequence."))
alignment = _group(
    focus,
    _option("--alphabet", str, "NAME", "protein, rna, dna, or the letters in order."),
    _option(
        "--handle-unknown",
        Name(["missing", "drop"]),
        None,
        "Whether a letter outside the alphabet is a missing cell, or drops its sequence.",
    ),
)
handle_unknown = _group(
    _option(
        "--handle-unknown", Name(["error", "missing"]), None, "Levels that the model does not have."
    )
)
columns = _group(
    _option("--ignore", str, "COLUMN", "Leave a column out.", multiple=True),
    _option("--keep", str, "COLUMN", "Take a column's values as levels.", multiple=True),
    _option("--weights", str, "COLUMN", "The column that holds the rows' weights."),
    _option("--bins", click.IntRange(2, 255), "N", "Cut continuous columns at their quantiles."),
    _option("--binarize", float, "X", "Read numbers above X as 1, and the others as 0."),
    _option("--grey", POSITIVE, "MAX", "For an RBM: read each value / MAX as a probability."),
)
model = _group(
    _option(
        "--model", Name(list(MODELS), case_sensitive=False), None, "By default the data decides."
    ),
    _option("--hidden", COUNT, "N", "Hidden units of an rbm or bipartite model.  [default: 16]"),
    _option("--l2", Penalty("auto"), "X|auto", "Penalty on squared couplings.", default="auto"),
    _option("--batch-size", COUNT, "N", "Rows in each update."),
    _option("--validation", INPUT, "FILE", "Rows that select the model kept."),
)
budget = _group(
    _option("--max-time", POSITIVE, "SECONDS", "With no budget, training stops by itself."),
    _option("--max-iter", COUNT, "N", "The most parameter updates."),
)
