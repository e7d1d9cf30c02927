"""Time and memory on 2 ranks as the echoes, the rows, the grid and the basis grow."""

import lake
import numpy as np
from harness import Bench, Cell, Run
from survey import Survey

GAUGES = [{"kind": "gaussian", "data": "rows.nc", "noise": 0.1}]


def compare(name: str, sizes: str, runs: list[Run]) -> list[Cell]:
    before, after = runs
    features = f"{before.features:,} → {after.features:,}"
    ratio = after.seconds / before.seconds
    return [name, sizes, features, before.seconds, after.seconds, ratio, after.megabytes]


def write_gauges(bench: Bench, rows: int) -> None:
    random = np.random.default_rng(1)
    x, y = lake.scatter(rows, random)
    bench.write_rows("rows.nc", x=x, y=y, value=random.normal(lake.ripples(x, y), 0.1))


def more_echoes(bench: Bench) -> list[list[Cell]]:
    surveys = [Survey(bench, n) for n in ((600, 6000) if bench.small else (63_458, 634_580))]
    sizes = " → ".join(f"{survey.shots:,}" for survey in surveys)
    paper, default = [], []
    for survey in surveys:
        paper.append(survey.paper_job())
        survey.forget_eigenbasis()
        default.append(survey.default_job())
    bench.require(all(run.converged for run in default), "the default job did not converge")
    return [
        compare("echoes, the paper's sampler", sizes, paper),
        compare("echoes, the default job with its eigenbasis", sizes, default),
    ]


def more_rows(bench: Bench) -> list[Cell]:
    lake.write_problem(bench, 128)
    sizes = (2000, 20_000) if bench.small else (1_000_000, 10_000_000)
    runs = []
    for rows in sizes:
        write_gauges(bench, rows)
        runs.append(bench.run(lake.PROBLEM, {"prior.lengthscale": 0.15, "condition": GAUGES}))
    return compare("Gaussian rows", f"{sizes[0]:,} → {sizes[1]:,}", runs)


def finer_grid(bench: Bench) -> list[Cell]:
    write_gauges(bench, 2000)
    sides = (24, 64) if bench.small else (320, 1024)
    settings = {
        "prior.lengthscale": 0.3 if bench.small else 0.06,
        "basis.kind": "laplacian",
        "condition": GAUGES,
    }
    runs = []
    for side in sides:
        lake.write_problem(bench, side)
        runs.append(bench.run(lake.PROBLEM, settings))
    return compare("output grid, with its eigenbasis", f"{sides[0]}² → {sides[1]}²", runs)


def many_features(bench: Bench) -> None:
    """Counts, since the flow and the corrector hold more matrices than exact conditioning does."""
    features, rows = (200, 300) if bench.small else (8000, 6000)
    lake.write_problem(bench, 128)
    random = np.random.default_rng(1)
    x, y = lake.scatter(rows, random)
    counts = random.poisson(np.exp(2 + lake.ripples(x, y))).astype(float)
    bench.write_rows("rows.nc", x=x, y=y, value=counts)
    settings = {
        "prior": {"lengthscale": 0.3 if bench.small else 0.02, "variance": 0.25, "mean": 2},
        "basis.features": features,
        "condition": [{"kind": "poisson", "data": "rows.nc"}],
        "sampler.budget": 100,
    }
    run = bench.run(lake.PROBLEM, settings)
    bench.table(
        "A large basis",
        ["features", "counts", "seconds", "converged", "MB a rank", "target"],
        [[run.features, rows, run.seconds, "yes" if run.converged else "no", run.megabytes, 4000]],
        "The default sampler, with at most about 100 gradient evaluations a chain.",
    )


def measure(bench: Bench) -> None:
    bench.table(
        "Ten times the size",
        ["what grows", "size", "features", "seconds before", "after", "ratio", "MB a rank after"],
        [*more_echoes(bench), more_rows(bench), finer_grid(bench)],
        "Whole processes, with 50 draws. The targets are a ratio of 11 and 1,500 MB at most.",
    )
    many_features(bench)
