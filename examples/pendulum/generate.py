"""Five noisy angles, all from the first half of a damped pendulum's swing."""

import numpy as np
from scipy.integrate import odeint
from writing import write_table

t = np.linspace(0, 20, 201)
angle = odeint(lambda s, _: [s[1], -0.2 * s[1] - np.sin(s[0])], [2.0, 0.0], t, rtol=1e-10)[:, 0]
seen = [0, 15, 35, 60, 85]
write_table("data.csv", t=t[seen], value=angle[seen] + np.random.default_rng(3).normal(0, 0.05, 5))
write_table("truth.csv", t=t, value=angle)
