"""Whole runs of conditions that use parameters, against sums over a grid of their values.

The field is given almost no variance, so that the parameters are all that is unknown.
"""

import numpy as np
import pytest
from program import Folder

MODEL = """
[domain]
axes = [{{ name = "x", from = 0, to = 4, points = 3 }}]
[prior]
lengthscale = 20
variance = 1e-8
[parameters]
a = "normal(0, 1)"
s = "lognormal(0, 0.5)"
[sampler]
draws = 400
[[condition]]
data = "rows.csv"
{}
"""
X = np.linspace(0.2, 3.8, 12)
VALUE = np.array([0, 2, 1, 0, 5, 1, 3, 9, 2, 4, 12, 6.0])
Z = np.linspace(-6, 6, 241)
A, S = Z[:, None, None], np.exp(0.5 * Z)[None, :, None]


def negative_binomial():
    mean = np.exp(A * X)
    ways = sum(np.where(k < VALUE, np.log((S + k) / (k + 1)), 0) for k in range(12))
    return ways + S * np.log(S / (S + mean)) + VALUE * np.log(mean / (S + mean))


def events():
    rate = A + 1e-9
    return np.log(S) + A * X - S * np.expm1(4 * rate) / rate / len(X)


def normal(residual, sd):
    return -0.5 * (residual / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


CASES = {
    "dispersion": (
        'kind = "negative-binomial"\nof = "f + a * x"\ndispersion = "s"',
        negative_binomial,
    ),
    "events": ('kind = "events"\nof = "f + log(s) + a * x"', events),
    "linked noise": (
        'kind = "gaussian"\nof = "f + a * x"\nnoise = "s * x"',
        lambda: normal(VALUE - A * X, S * X),
    ),
    "a parameter in both": (
        'kind = "gaussian"\nof = "f + a * x + s"\nnoise = "2 * s"',
        lambda: normal(VALUE - A * X - S, 2 * S),
    ),
    "added noise": (
        'kind = "gaussian"\nof = "f + a * x"\nnoise = "s + x"',
        lambda: normal(VALUE - A * X, S + X),
    ),
    "cauchy": (
        'kind = "student-t"\nof = "f + a * x"\nnoise = "s + x / 4"\ndof = 1',
        lambda: -np.log(np.pi * (S + X / 4) * (1 + ((VALUE - A * X) / (S + X / 4)) ** 2)),
    ),
    "unknown sigma": (
        'kind = "equation"\nresidual = "f + a * x - value"\nsigma = "s"',
        lambda: (-0.5 * ((A * X - VALUE) / S) ** 2 - np.log(S)) / len(X),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_that_of_a_sum_over_the_parameters(tmp_path, name):
    keys, terms = CASES[name]
    folder = Folder(tmp_path)
    folder.table("rows.csv", x=X, value=VALUE)
    folder.write("p.toml", MODEL.format(keys))
    log = folder.run("run", "p.toml", ranks=2)
    prior = np.exp(normal(Z, 1)) * (Z[1] - Z[0])
    evidence = np.log(prior @ np.exp(terms().sum(axis=2)) @ prior)
    assert folder.read("p.nc", "log_evidence") == pytest.approx(evidence, abs=0.15)
    assert ("misfit" in log) == (name != "events")


def test_a_rough_field_cannot_rise_between_the_points_of_the_integral(tmp_path):
    folder = Folder(tmp_path)
    folder.table("rows.csv", x=np.random.default_rng(1).uniform(0, 2, 4000))
    folder.write(
        "p.toml",
        """
        [domain]
        axes = [{ name = "x", from = 0, to = 2, points = 1001 }]
        [prior]
        kernel = "matern12"
        lengthscale = 1
        mean = 7
        [basis]
        features = 500
        [[condition]]
        kind = "events"
        data = "rows.csv"
        """,
    )
    folder.run("run", "p.toml")
    assert 2 * np.exp(folder.read("p.nc", "draws")).mean() == pytest.approx(4000, rel=0.01)


def test_echoes_measure_any_expression(tmp_path):
    folder = Folder(tmp_path)
    sea = """
        [domain]
        axes = [{ name = "lon", from = 150, to = 151, points = 9 },
                { name = "lat", from = -36, to = -35, points = 9 }]
        [prior]
        lengthscale = 100
        variance = 0.02
        [[condition]]
        kind = "altimeter"
        data = "echoes.nc"
        instrument = "jason"
        skewness = "skewness"
        tilt = "tilt"
        """
    folder.write("sea.toml", sea)
    folder.run("simulate", "sea.toml", "--shots", 2000)
    truth = folder.read("echoes.nc", "truth")
    for of, height in (("2 * f + 0.1", lambda f: 2 * f + 0.1), ("expm1(f)", np.expm1)):
        folder.run("run", "sea.toml", "--fresh", f"--set=condition.0.of={of}", ranks=2)
        folder.run("predict", "sea.nc", "--at", "echoes.nc", "-o", "tracks.nc")
        assert np.sqrt(np.mean((height(folder.read("tracks.nc", "mean")) - truth) ** 2)) < 0.015


def test_events_find_a_length_scale_far_below_its_start(folder):
    random = np.random.default_rng(1)
    x = random.uniform(0, 10, 1500)
    folder.table("events.csv", x=x[random.random(1500) < np.exp(np.sin(3 * x) - 1)])
    folder.write(
        "events.toml",
        """
        domain.axes = [{ name = "x", from = 0, to = 10, points = 51 }]
        prior = { lengthscale = 4, mean = 4 }
        learning.parameters = ["lengthscale"]
        condition = [{ kind = "events", data = "events.csv" }]
        """,
    )
    assert "Converged:" in folder.run("run", "events.toml")
    assert 0.4 < folder.read("events.nc", "lengthscale") < 0.9


@pytest.mark.parametrize("count", [12, 120])
def test_few_events_with_hyperpriors(folder, count):
    """The rate falls to a third. Under so vague a level, its integral has the law Gamma(count)."""
    random = np.random.default_rng(count)
    early, late = random.uniform(0, 40, 2 * count // 3), random.uniform(40, 100, count // 3)
    folder.table("events.csv", t=1850 + np.r_[early, late])
    folder.write(
        "events.toml",
        """
        domain.axes = [{ name = "t", from = 1850, to = 1950, points = 101 }]
        prior = { lengthscale = "scale", variance = "sd^2", mean = "level" }
        condition = [{ kind = "events", data = "events.csv" }]
        sampler.draws = 400
        [parameters]
        scale = "lognormal(3, 0.7)"
        sd = "lognormal(0, 1)"
        level = "normal(0, 5)"
        """,
    )
    assert "Converged:" in folder.run("run", "events.toml")
    draws, scale, sd = folder.read("events.nc", "draws", "parameters/scale", "parameters/sd")
    rates = np.exp((draws[:, 1:] + draws[:, :-1]) / 2)  # of each year
    total = rates.sum(1)
    assert total.mean() == pytest.approx(count, abs=0.25 * np.sqrt(count))
    assert total.std() == pytest.approx(np.sqrt(count), rel=0.2)
    assert 0.4 < np.mean(rates[:, :40].sum(1) / total) < 0.75
    assert 8 < np.median(scale) < 60 and 0.2 < np.median(sd) < 2


@pytest.mark.parametrize("draws", [100, 1000])
def test_many_events_give_one_map_whether_ranks_divide_the_rows_or_the_chains(folder, draws):
    """With so many events, the rate in each half of the plot is its count over its area."""
    random = np.random.default_rng(1)
    x, y = random.uniform([0, 0], [2, 1], (20_000, 2)).T
    kept = random.random(len(x)) < np.exp(-x)
    folder.table("events.csv", x=x[kept], y=y[kept])
    folder.write(
        "events.toml",
        f"""
        domain.axes = [{{ name = "y", from = 0, to = 1, points = 21 }},
                       {{ name = "x", from = 0, to = 2, points = 41 }}]
        prior = {{ lengthscale = 0.4, mean = 8 }}
        sampler.draws = {draws}
        condition = [{{ kind = "events", data = "events.csv" }}]
        """,
    )
    means = []
    for ranks in (1, 3):
        assert "Converged:" in folder.run("run", "events.toml", "--fresh", ranks=ranks)
        means.append(folder.read("events.nc", "mean"))
    assert means[0] == pytest.approx(means[1], abs=0.02)
    rates = np.exp(means[1][1:, 1:] / 2 + means[1][:-1, :-1] / 2)
    counts = np.histogram(x[kept], [0, 1, 2])[0]
    assert [rates[:, :20].mean(), rates[:, 20:].mean()] == pytest.approx(counts, rel=0.02)
