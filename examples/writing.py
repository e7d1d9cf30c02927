"""What the examples' generate.py scripts share. Each writes to the folder that it is given."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


def output(name: str) -> Path:
    return Path(sys.argv[1]) / name


def write_table(name: str, **columns: ArrayLike) -> None:
    rows = np.column_stack([np.ravel(column) for column in columns.values()])
    np.savetxt(output(name), rows, "%.10g", ",", header=",".join(columns), comments="")


def observe_curve(x: list[float], grid: Array, truth: Array, noise: float) -> None:
    """Writes a curve to truth.csv, and noisy values of it at `x` to data.csv."""
    errors = np.random.default_rng(1).normal(0, noise, len(x))
    write_table("data.csv", x=x, value=np.interp(x, grid, truth) + errors)
    write_table("truth.csv", x=grid, value=truth)
