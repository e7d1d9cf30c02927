"""Noisy values of a rise, a plateau and another rise."""

import numpy as np
from writing import observe_curve

x = np.linspace(0, 10, 201)
observe_curve(
    [0.7, 2.6, 4.6, 6.2, 9.3], x, np.tanh((x - 2.5) / 1.3) + 0.7 * np.tanh((x - 8) / 1.3), noise=0.1
)
