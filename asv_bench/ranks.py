"""Seconds of `fit` on one-thread MPI ranks. Run it under `mpiexec -n 1`, then with more."""

import time

import numpy as np
from mpi4py import MPI

import gibbsfit as gf
from benchmarks.workloads import Clusters

bits = Clusters(784).draw(10_000)
letters = np.random.default_rng(0).integers(21, size=(10_000, 100), dtype=np.uint8)
# The model, its data, and the numbers of particles and of updates.
JOBS = [
    ("RBM 784 × 500", gf.RBM(500), bits, [(256, 30), (2000, 20), (10_000, 10), (30_000, 6)]),
    ("Potts 100 × 21", gf.Potts(), letters, [(256, 10), (2000, 10), (10_000, 5), (30_000, 4)]),
]

for name, model, rows, sizes in JOBS:
    for n_particles, n_updates in sizes:
        learner = gf.learners.PSMC(n_particles)
        model.set_params(learner=learner, max_iter=n_updates, n_threads=1, random_state=0, mpi=True)
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        model.fit(rows)
        seconds = time.perf_counter() - start
        if MPI.COMM_WORLD.rank == 0:
            update = 1e3 * model.history_["time"].diff().mean()
            print(f"{name}, {n_particles:,} particles: fit {seconds:.2f} s, update {update:.1f} ms")
