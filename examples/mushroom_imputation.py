"""Fill the gaps in a table of categories with one line: `gf.MRF().fit(table).impute(table)`.

    python examples/mushroom_imputation.py DIR

DIR holds mushroom.csv. Each sample takes 1,000 of its rows and hides a tenth of their cells.
"""

import loaders
import numpy as np
import pandas as pd
import script

import gibbsfit as gf


def sample_with_gaps(table: pd.DataFrame, n_rows: int, seed: int) -> tuple[pd.DataFrame, ...]:
    """The true rows, and the same with cells hidden."""
    random = np.random.default_rng(seed)
    truth = table.sample(n_rows, random_state=random)
    return truth, truth.mask(random.random(truth.shape) < 0.1)


def share_correct(filled: pd.DataFrame, truth: pd.DataFrame, gappy: pd.DataFrame) -> float:
    """Cells that were missing from the start have no right answer, and do not count."""
    hidden = (gappy.isna() & truth.notna()).to_numpy()
    return float(np.mean(filled.to_numpy()[hidden] == truth.to_numpy()[hidden]))


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--samples", type=int, default=5)
    args = parser.parse_args(argv)
    n_samples, n_rows, max_iter = (1, 200, 100) if args.quick else (args.samples, 1000, None)

    table, results = loaders.mushroom_table(args.folder), []
    for seed in range(n_samples):
        truth, gappy = sample_with_gaps(table, n_rows, seed)
        model = gf.MRF(max_iter=max_iter, n_threads=args.threads, random_state=seed).fit(gappy)
        fillings = model.impute(gappy), gappy.fillna(gappy.mode().iloc[0])
        results.append([share_correct(filled, truth, gappy) for filled in fillings])
        print(f"sample {seed}: {results[-1][0]:.3f} after {model.n_iter_} updates", flush=True)
    ours, commonest = np.mean(results, axis=0)
    print(f"filled correctly by the MRF: {ours:.3f}")
    print(f"filled correctly by each column's commonest level: {commonest:.3f}")


if __name__ == "__main__":
    main()
