"""A sine wave that steepens under Burgers' equation, by the Cole-Hopf transform, seen at t = 0."""

import numpy as np
from writing import Array, write_table

VISCOSITY = 0.1


def velocity(x: Array, t: Array) -> Array:
    nodes, weights = np.polynomial.hermite.hermgauss(80)
    origin = x[..., None] - np.sqrt(4 * VISCOSITY * t)[..., None] * nodes
    heat = weights * np.exp(-np.cos(np.pi * origin) / (2 * np.pi * VISCOSITY))
    return np.asarray(-(heat * np.sin(np.pi * origin)).sum(-1) / heat.sum(-1))


x, t = np.meshgrid(np.linspace(-1, 1, 41), np.linspace(0, 0.6, 13))
write_table("truth.csv", x=x, t=t, value=velocity(x, t))
x, t = np.linspace(-0.9, 0.9, 12), np.zeros(12)
write_table(
    "data.csv", x=x, t=t, value=velocity(x, t) + np.random.default_rng(4).normal(0, 0.02, 12)
)
