"""Contacts and pair correlations of the Kunitz domain PF00014, and the effective size of DHFR.

    python examples/protein_contacts.py DIR

DIR holds PF00014_mgap6.fasta.gz and PF00014_struct.dat (from github.com/pagnani/ArDCAData) and
DHFR.a2m.gz (from github.com/debbiemarkslab/plmc), itself or in a folder `protein`.
"""

import time
from pathlib import Path

import numpy as np
import script

import gibbsfit as gf

CONTACT_ANGSTROMS = 8


def known_contacts(path: Path, n_sites: int) -> np.ndarray:
    """The file's columns are two sites counted from 1, a figure not used here, and the distance."""
    i, j, _, distance = np.loadtxt(path).T
    close = np.zeros((n_sites, n_sites), dtype=bool)
    close[i.astype(int) - 1, j.astype(int) - 1] = distance < CONTACT_ANGSTROMS
    return close | close.T


def report_precision(model: gf.Potts, truth: np.ndarray) -> None:
    pairs = model.top_contacts(min_separation=5)
    hits = truth[pairs["i"] - 1, pairs["j"] - 1]
    for top in (len(truth), 2 * len(truth)):
        print(f"  precision in the top {top}: {hits[:top].mean():.3f}")


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--pl-time", type=float, default=25, help="seconds of pseudo-likelihood")
    parser.add_argument("--psmc-time", type=float, default=150, help="seconds of PSMC; 0 skips it")
    parser.add_argument("--samples", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="a folder for the contact map and the moments")
    args = parser.parse_args()
    folder = args.folder / "protein" if (args.folder / "protein").is_dir() else args.folder
    settings = {"n_threads": args.threads, "random_state": args.seed}
    if args.quick:
        settings, args.samples = settings | {"max_iter": 3}, 50

    dhfr = gf.io.read_alignment(folder / "DHFR.a2m.gz", focus="DYR_ECOLI", handle_unknown="drop")
    print(f"DHFR: {len(dhfr)} rows, {dhfr.shape[1]} columns, {dhfr.n_effective:.1f} effective")

    start = time.perf_counter()
    family = gf.io.read_alignment(folder / "PF00014_mgap6.fasta.gz")
    family = family[::50] if args.quick else family
    truth = known_contacts(folder / "PF00014_struct.dat", family.shape[1])
    model = gf.Potts(learner="pl", max_time=args.pl_time, monitor=False, **settings).fit(family)
    seconds = time.perf_counter() - start
    print(f"PF00014 by pseudo-likelihood: {model.n_iter_} updates, {seconds:.1f} s with reading")
    report_precision(model, truth)
    if args.plot:
        gf.plot.contacts(model, truth).savefig(args.plot / "contacts.png", dpi=130)
    if not args.psmc_time:
        return

    model = gf.Potts(max_time=args.psmc_time, **settings)
    seconds = script.timed_fit(model, family)
    print(f"PF00014 by PSMC: {model.n_iter_} updates, {seconds:.1f} s")
    report_precision(model, truth)
    start = time.perf_counter()
    report = model.check(family, n_samples=args.samples)
    print(
        f"  Pearson of connected correlations, weighted data against {args.samples} fresh samples: "
        f"{report.table['correlation']['pairs']:.3f} ({time.perf_counter() - start:.1f} s more)"
    )
    if args.plot:
        gf.plot.moments(report).savefig(args.plot / "moments.png", dpi=130)


if __name__ == "__main__":
    main()
