"""Animals counted in plots of unequal size, in a reserve with a lake."""

import numpy as np
from writing import Array, write_table


def log_density(x: Array, y: Array) -> Array:
    return np.asarray(1 + np.sin(0.8 * x) * np.cos(0.9 * y) + 0.6 * np.sin(0.5 * (x + 2 * y)))


random = np.random.default_rng(5)
# Plots that fall outside the reserve or in the lake are dropped, and counted, by the run.
x, y, area = random.uniform(0, 10, 700), random.uniform(0, 8, 700), random.uniform(0.5, 2, 700)
write_table("data.csv", x=x, y=y, area=area, count=random.poisson(area * np.exp(log_density(x, y))))
write_table("truth.csv", x=x, y=y, value=log_density(x, y))
