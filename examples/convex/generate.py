"""Noisy values of a lopsided bowl."""

import numpy as np
from writing import observe_curve

x = np.linspace(0, 10, 201)
observe_curve([0.8, 3.0, 6.5, 9.0], x, 0.07 * (x - 4) ** 2 - 1, noise=0.1)
