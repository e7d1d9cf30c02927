"""One chain of NumPyro's NUTS on one core, for counts with a log link and white weights.

Usage: peer_numpyro.py COUNTS.npz CHAIN CORE WARM_UP DRAWS SECONDS. Sampling ends after that many
draws or seconds, and writes the weights to chain-CHAIN.npy.
"""

import json
import os
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import NUTS, init_to_median


def model(design: jax.Array, counts: jax.Array) -> None:
    weights = numpyro.sample("weights", distributions.Normal().expand([len(design)]))
    field = weights @ design  # XLA takes twice as long with the design as rows x features
    numpyro.factor("counts", jnp.sum(counts * field - jnp.exp(field)))


def main(path: str, chain: int, core: int, warm_up: int, draws: int, seconds: int) -> None:
    os.sched_setaffinity(0, {core})
    with np.load(path) as file:
        data = tuple(jnp.asarray(file[name], jnp.float32) for name in ("design", "counts"))
    # Until the mass matrix is first adapted, deeper trees only waste time.
    kernel = NUTS(model, init_strategy=init_to_median, max_tree_depth=(6, 10))
    state = kernel.init(jax.random.PRNGKey(chain), warm_up, model_args=data, model_kwargs={})
    step = jax.jit(lambda state, data: kernel.sample(state, data, {}))
    # Twice, as the first state's types may differ from the later ones'.
    jax.block_until_ready(step(step(state, data), data))

    began = time.perf_counter()
    for _ in range(warm_up):
        state = step(state, data)
    jax.block_until_ready(state)
    warmed = time.perf_counter()
    weights: list[np.ndarray] = []
    steps = 0
    while len(weights) < draws and time.perf_counter() < warmed + seconds:
        state = step(state, data)
        weights.append(np.asarray(state.z["weights"]))
        steps += int(state.num_steps)
    report = {
        "warm_up": warmed - began,
        "sampling": time.perf_counter() - warmed,
        "steps": steps / len(weights),
        "version": numpyro.__version__,
    }
    np.save(f"chain-{chain}.npy", weights)
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
