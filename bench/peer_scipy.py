"""Usage: peer_scipy.py MATRIX.npz COUNT. Finds the lowest eigenpairs by shift-invert Lanczos."""

import json
import sys

import numpy as np
import scipy
from scipy.sparse.linalg import LinearOperator, eigsh, splu


def main(path: str, count: int) -> None:
    matrix = scipy.sparse.load_npz(path).tocsc()
    # The ordering for symmetric matrices fills less than the one that eigsh would choose.
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True})
    inverse = LinearOperator(matrix.shape, factors.solve, dtype=float)
    start = np.random.default_rng(1).normal(size=matrix.shape[0])
    values, _ = eigsh(matrix, count, sigma=0, OPinv=inverse, v0=start, tol=1e-8)
    print(json.dumps({"eigenvalues": sorted(values.tolist()), "version": scipy.__version__}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
