"""`gibbsfit score`, `sample` and `impute`: questions to a fitted model."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

import gibbsfit as gf
from gibbsfit._native import MISSING
from gibbsfit._wording import listing
from gibbsfit.cli import _options as options
from gibbsfit.cli._columns import Recipe, find
from gibbsfit.cli._data import load_model, read_for
from gibbsfit.cli._output import (
    check_not_input,
    deliver,
    deliver_table,
    describe_estimate,
    note,
    print_json,
    save_picture,
)
from gibbsfit.io import Alignment
from gibbsfit.io._files import format_suffix
from gibbsfit.io._sequences import fasta_text

model_argument = click.argument("model_file", metavar="MODEL", type=options.INPUT)


@click.command()
@model_argument
@click.argument("data", type=options.INPUT, required=False)
@click.option("--method", type=options.Name(["auto", "exact", "anneal"]), default="auto")
@click.option("--precision", type=options.POSITIVE, metavar="NATS", help="Error to anneal down to.")
@click.option("--check", is_flag=True, help="Also compare the data's moments with samples.")
@click.option("--mutation", metavar="A23G", multiple=True, help="Score mutants in place of DATA.")
@options.output("Write each row's score here.")
@options.picture("the data's moments against those of samples")
@options.seed
@options.common
@options.handle_unknown
@options.table
@options.focus
def score(
    model_file: Path,
    data: Path | None,
    output: Path | None,
    picture: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Give the mean log-likelihood of rows, in nats."""
    check_not_input(output, model_file, data)
    model = load_model(model_file, given)
    if (data is None) != bool(given["mutation"]):
        raise click.UsageError("give either DATA or --mutation")
    if data is None:
        if not isinstance(model, gf.Potts) or model.focus_sequence_ is None:
            raise ValueError("--mutation needs a model of an alignment, fitted with --focus")
        mutants = list(given["mutation"])
        table = pd.DataFrame({"mutation": mutants, "score": model.score_mutations(mutants)})
        return deliver_table(table, output, as_json)

    (X, weights), _ = read_for(model, data, given)
    inference = {"method": given["method"], "precision": given["precision"]}
    estimate = model.log_likelihood(
        X, sample_weight=weights, random_state=given["seed"], **inference
    )
    result, lines = estimate._asdict(), [f"log-likelihood a row: {describe_estimate(estimate)}"]
    if given["check"] or picture:
        report = model.check(X, sample_weight=weights, random_state=given["seed"])
        save_picture(picture, lambda: gf.plot.moments(report))
        if given["check"]:
            result["check"] = report.table.reset_index(names="statistic")
            lines.append(str(report))
    if output:
        scores = model.score_samples(X)
        scores += estimate.value - model.score(X, sample_weight=weights)  # the same log Z for both
        labels = {"name": X.names} if isinstance(X, Alignment) else {"row": 1 + np.arange(len(X))}
        deliver_table(pd.DataFrame(labels | {"log_likelihood": scores}), output, as_json=False)
    return print_json(result) if as_json else click.echo("\n".join(lines))


@click.command()
@model_argument
@click.option("-n", "count", type=options.COUNT, metavar="N", default=10, help="[default: 10]")
@click.option("--given", metavar="COLUMN=LEVEL", multiple=True, help="Fix a level in a table.")
@click.option("--fixed", metavar="SITE=LETTER", multiple=True, help="Fix a letter, as in 23=G.")
@options.output("By default CSV, or FASTA for sequences, goes to standard output.")
@options.picture("the first hundred samples as images")
@options.seed
@options.common
def sample(
    model_file: Path,
    count: int,
    output: Path | None,
    picture: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Draw fresh rows or sequences."""
    check_not_input(output, model_file)
    model = load_model(model_file, given)
    is_sequence = getattr(model, "alphabet_", None) is not None
    flag, other = ("fixed", "given") if is_sequence else ("given", "fixed")
    if given[other]:
        kind = "sequences" if is_sequence else "a table"
        raise click.UsageError(f"this is a model of {kind}: use --{flag}, not --{other}")
    fixed = dict(_condition(model, text, is_sequence) for text in given[flag])
    # A loaded model starts its own stream afresh, which would give the same rows every time.
    seed = np.random.default_rng(given["seed"])
    rows = model.sample(count, given=fixed or None, random_state=seed)
    save_picture(picture, lambda: gf.plot.images(model._rows(rows)[:100]))
    if not isinstance(rows, Alignment):
        rows = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows.reshape(count, -1))
        return deliver_table(rows, output, as_json)
    if output or not as_json:
        deliver(fasta_text(rows).encode(), output)
    return print_json(rows.sequences) if as_json else None


def _condition(model: Any, text: str, is_sequence: bool) -> tuple[Any, Any]:
    encoding = model._encoding
    names = model.positions_.tolist() if is_sequence else encoding.variables
    # Names and levels may hold "=" themselves.
    cuts = [i for i, letter in enumerate(text) if letter == "="]
    if not cuts:
        raise click.UsageError(f"write a column or site, then = and its level, not {text!r}")
    cut = next((i for i in cuts if text[:i] in map(str, names)), cuts[0])
    column, level = names.index(find(text[:cut].strip(), names)), text[cut + 1 :].strip()
    if is_sequence:
        return column, level.upper()
    return encoding.variables[column], find(level, encoding.levels[column])


@click.command()
@model_argument
@click.argument("data", type=options.INPUT)
@options.output("By default the filled file goes to standard output.")
@click.option(
    "--decode",
    type=options.Name(["marginal", "joint", "draw"]),
    default="marginal",
    help="Each cell's likeliest level, each row's likeliest completion, or a random one.",
)
@options.seed
@options.common
@options.handle_unknown
@options.table
@options.focus
def impute(model_file: Path, data: Path, output: Path | None, as_json: bool, **given: Any) -> None:
    """Fill the missing cells of a file, and change nothing else."""
    check_not_input(output, model_file)
    if as_json and output is None:
        raise click.UsageError("--json needs --output for the filled file")
    model = load_model(model_file, given)
    recipe = Recipe.of(model)
    if recipe.grey is not None or getattr(model, "binarize", None) is not None:
        raise ValueError("this model knows only 0 and 1, so it cannot fill in the file's numbers")
    (X, _), file = read_for(model, data, given)
    if given["decode"] == "draw":
        seed = np.random.default_rng(given["seed"])
        filled = model.impute(X, draws=1, random_state=seed)[0]
    else:
        filled = model.impute(X, decode=given["decode"], random_state=given["seed"])

    if isinstance(file, Alignment):
        n_filled, n_left = int((X.codes == MISSING).sum()), 0
        content = fasta_text(filled).encode()
    else:
        names = recipe.match(file.table, quiet=True)
        binned = [name for name, cuts in zip(names, recipe.cuts, strict=True) if cuts]
        gaps = file.table.isna().sum()
        if unfilled := [name for name in binned if gaps[name]]:
            note(f"a bin is no value to write, so the gaps stay in {listing(unfilled)}")
        filled = filled.set_axis(names, axis=1).drop(columns=binned)
        n_filled = int(gaps[filled.columns].sum())
        n_left = int(gaps.sum()) - n_filled
        content = file.filled_bytes(filled, format_suffix(output or ""))
    note(f"filled {n_filled:,} cells" + f"; {n_left:,} in other columns stay empty" * bool(n_left))
    deliver(content, output)
    if as_json:
        print_json({"output": output, "n_filled": n_filled, "n_left": n_left})
