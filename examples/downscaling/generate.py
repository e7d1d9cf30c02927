"""A field with a cross in it, coarsened to 8 x 8 maxima and minima, and 32 values of it.

Usage: generate.py FOLDER [SIDE], for a grid of SIDE x SIDE points: 96, or another multiple of 8.
"""

import sys

import numpy as np
from scipy.spatial.distance import cdist
from writing import Array, write_table

LENGTHSCALE, VARIANCE, WAVES = 0.096, 2.486, 2000
SIDE = int(sys.argv[2]) if len(sys.argv) > 2 else 96
random = np.random.default_rng(6)
wavenumbers = random.normal(0, 1 / LENGTHSCALE, (2, WAVES))
phases = random.uniform(0, 2 * np.pi, WAVES)


def prior_draw(points: Array) -> Array:
    sums = [np.cos(part @ wavenumbers + phases).sum(1) for part in np.array_split(points, 16)]
    return np.asarray(np.sqrt(2 * VARIANCE / WAVES) * np.concatenate(sums))


def field(points: Array) -> Array:
    """The prior draw, bent to 5 along one diagonal and -5 along the other (appendix D.1.1)."""
    steps = np.linspace(0.1, 0.9, 9)
    anchors = np.r_[np.c_[steps, steps], np.delete(np.c_[steps, steps[::-1]], 4, axis=0)]
    wanted = np.where(np.arange(17) < 9, 5, -5) - prior_draw(anchors)
    near, among = (np.exp(-((cdist(p, anchors) / LENGTHSCALE) ** 2) / 2) for p in (points, anchors))
    return np.asarray(prior_draw(points) + near @ np.linalg.solve(among, wanted))


axis = np.linspace(0, 1, SIDE)
y, x = np.meshgrid(axis, axis, indexing="ij")
truth = field(np.c_[x.ravel(), y.ravel()])
write_table("truth.csv", x=x, y=y, value=truth)

boxes = {name: v.reshape(8, SIDE // 8, 8, -1) for name, v in {"x": x, "y": y, "f": truth}.items()}
margin = {"x": 0.25 / SIDE, "y": 0.25 / SIDE, "f": 0}
write_table(
    "boxes.csv",
    **{f"{name}_min": v.min((1, 3)) - margin[name] for name, v in boxes.items()},
    **{f"{name}_max": v.max((1, 3)) + margin[name] for name, v in boxes.items()},
)
points = random.random((32, 2))
write_table("data.csv", x=points[:, 0], y=points[:, 1], value=field(points))
