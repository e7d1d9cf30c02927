"""Noisy values of two bumps that fall to nothing between them."""

import numpy as np
from writing import observe_curve

x = np.linspace(0, 10, 201)
observe_curve(
    [0.5, 2.2, 4.6, 6.0, 8.3],
    x,
    1.6 * np.exp(-((x - 2.5) ** 2) / 2) + np.exp(-((x - 8) ** 2) / 2),
    noise=0.1,
)
