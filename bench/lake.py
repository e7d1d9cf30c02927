"""A lake with an island, in the unit square: the mask of the benchmarks that are not at sea."""

import netCDF4
import numpy as np
from harness import Array, Bench
from numpy.typing import NDArray

PROBLEM = "lake.toml"
TEXT = """
[domain]
file = "lake.nc"
inside = "water == 1"

[prior]
lengthscale = 0.05
"""


def clearance(x: Array, y: Array) -> Array:
    """About the distance to the shore; negative on land."""
    bearing = np.arctan2(y - 0.5, x - 0.5)
    shore = 0.44 + 0.03 * np.sin(3 * bearing) + 0.02 * np.cos(7 * bearing + 1)
    island = np.hypot(x - 0.62, y - 0.42) - 0.1
    return np.asarray(np.minimum(shore - np.hypot(x - 0.5, y - 0.5), island))


def write_problem(bench: Bench, side: int) -> NDArray[np.bool_]:
    """Writes the problem, without conditions, and returns its mask of side x side nodes."""
    axis = np.linspace(0, 1, side)
    water = clearance(*np.meshgrid(axis, axis)) > 0
    with netCDF4.Dataset(bench.folder / "lake.nc", "w") as file:
        for name in "yx":
            file.createDimension(name, side)
            file.createVariable(name, "f8", (name,))[:] = axis
        file.createVariable("water", "i1", ("y", "x"))[:] = water
    (bench.folder / PROBLEM).write_text(TEXT)
    return water


def scatter(count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Points in no order, far enough from the shore to be inside on any grid used here."""
    x, y = random.random((2, 3 * count + 100))
    kept = np.flatnonzero(clearance(x, y) > 0.02)[:count]
    return x[kept], y[kept]


def ripples(x: Array, y: Array) -> Array:
    return np.asarray(np.sin(9 * x + 4 * y) * np.cos(11 * y - 3 * x))
