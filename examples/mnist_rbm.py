"""Train an RBM on the 60,000 MNIST digits, and print its test log-likelihood.

    python examples/mnist_rbm.py DIR

DIR holds train-images-idx3-ubyte.gz and t10k-images-idx3-ubyte.gz. Each pixel is drawn once as
Bernoulli(grey / 255). The likelihood is exact up to about 25 hidden units, and annealed beyond.
"""

from pathlib import Path

import loaders
import script

import gibbsfit as gf


def main(argv: list[str] | None = None) -> None:
    parser = script.parser(__doc__)
    parser.add_argument("--hidden", type=int, default=16, help="hidden units")
    parser.add_argument("--max-time", type=float, default=30, help="seconds of training")
    parser.add_argument("--max-iter", type=int, help="updates, in place of --max-time")
    parser.add_argument("--grey", action="store_true", help="train on the grey values")
    parser.add_argument("--learner", default="psmc", choices=gf.learners.NAMES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="a file for the model")
    parser.add_argument("--samples", type=Path, help="a file for a picture of 64 samples")
    args = parser.parse_args(argv)
    if args.quick:
        args.hidden, args.max_iter = 10, 100

    data = loaders.mnist(args.folder, grey=args.grey, n_rows=2000 if args.quick else None)
    model = gf.RBM(
        args.hidden,
        learner=args.learner,
        max_iter=args.max_iter,
        max_time=args.max_time if args.max_iter is None else None,
        n_threads=args.threads,
        random_state=args.seed,
        verbose=not args.quick,
    )
    seconds = script.timed_fit(model, data.train)
    print(f"{args.hidden} hidden units, {model.n_iter_} updates in {seconds:.1f} s")
    if args.save:
        model.save(args.save)
    print(f"test log-likelihood: {script.in_words(model.log_likelihood(data.test))}")
    if args.samples:
        gf.plot.images(model.sample(64)).savefig(args.samples)


if __name__ == "__main__":
    main()
