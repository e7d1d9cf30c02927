"""Labels drawn from known log-odds."""

import numpy as np
from writing import Array, write_table


def log_odds(x: Array) -> Array:
    return np.asarray(3 * np.sin(0.9 * x))


random = np.random.default_rng(2)
x, grid = random.uniform(0, 10, 120), np.linspace(0, 10, 101)
write_table("data.csv", x=x, value=random.logistic(size=x.size) < log_odds(x))
write_table("truth.csv", x=grid, value=log_odds(grid))
