"""The kernel basis against dense kriging, and the automatic choice of a basis."""

import json
import shutil

import netCDF4
import numpy as np
import pytest
from checkpoints import run_keeping_checkpoints
from kriging import (
    KERNEL,
    NODES,
    NOISE,
    RADIUS,
    Kriging,
    amplified,
    basis_of,
    distances,
    gaussian,
    matern,
    nodes_of,
    observe,
    paciorek,
    solve,
    square,
    stationary,
    turned,
)
from program import Folder
from scipy import linalg, optimize, special, stats
from scipy.spatial import distance


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


VARYING = 'kernel = "matern32"\nlengthscale = "0.1 + 0.4 * x"\n'
PRIORS = {
    "rough": ('kernel = "matern12"\nlengthscale = 0.3', stationary(0.5, 0.3), NOISE),
    "any smoothness": (
        'kernel = "matern"\nsmoothness = 1.3\nlengthscale = 0.2\nvariance = 3',
        stationary(1.3, 0.2, 3),
        NOISE,
    ),
    "smooth and precise": ("lengthscale = 0.4", stationary(np.inf, 0.4), 1e-4),
    "rotated": (
        'kernel = "matern52"\nlengthscale = { x = 0.6, y = 0.2 }\nrotation = 30',
        turned,
        0.01,
    ),
    "varying": (VARYING + 'variance = "exp(3 * y)"', amplified(paciorek), NOISE),
}


@pytest.mark.parametrize("name", PRIORS)
def test_moments_evidence_and_draws(folder, name):
    prior, kernel, noise = PRIORS[name]
    rows, values = observe(folder, kernel, noise=noise)
    draws = "[sampler]\ndraws = 2000\n"
    solve(folder, f"{square()}{KERNEL}{draws}[prior]\n{prior}\n{gaussian(noise)}")
    exact = Kriging.of(kernel, rows, values, noise=noise)
    exact.check_result(folder, within=1e-4)
    exact.check_draws(folder)


# Each probe as differences: pairs of a shift and a weight.
H = 2e-3
STENCILS = {
    "f": [((0, 0), 1)],
    "d(f, x)": [((H, 0), 0.5 / H), ((-H, 0), -0.5 / H)],
    "f + d(f, y)": [((0, 0), 1), ((0, H), 0.5 / H), ((0, -H), -0.5 / H)],
    "lap(f)": [(s, H**-2) for s in ((H, 0), (-H, 0), (0, H), (0, -H))] + [((0, 0), -4 / H**2)],
}


def differenced(kernel, probe_a, a, probe_b, b):
    pairs = ((s, u, t, v) for s, u in STENCILS[probe_a] for t, v in STENCILS[probe_b])
    return sum(u * v * kernel(a + s, b + t) for s, u, t, v in pairs)


def test_derivatives_of_a_field_whose_variance_varies(folder):
    kernel, seen = amplified(stationary(4.5, 0.4)), "f + d(f, y)"
    rows, values = observe(folder, lambda a, b: differenced(kernel, seen, a, seen, b), 25)
    prior = 'kernel = "matern"\nsmoothness = 4.5\nlengthscale = 0.4\nvariance = "exp(3 * y)"\n'
    condition = gaussian(more=f'of = "{seen}"')
    solve(folder, f"{square()}{KERNEL}[sampler]\ndraws = 1000\n[prior]\n{prior}{condition}")
    of_rows = differenced(kernel, seen, rows, seen, rows) + NOISE**2 * np.eye(len(rows))
    for wanted in ("f", "d(f, x)", "lap(f)"):
        folder.run("predict", "p.nc", "--of", wanted, "-o", "at.nc")
        cross = differenced(kernel, seen, rows, wanted, NODES)
        exact = Kriging(of_rows, values, cross, differenced(kernel, wanted, NODES, wanted, NODES))
        exact.check(folder, "at.nc", within=0.01)
        exact.check_draws(folder, "at.nc")


def test_a_whole_model_on_two_bases(folder):
    """With areal means, stations that report three times, a covariate and offsets."""
    fine, broad = stationary(0.5, 0.2, 0.5), stationary(np.inf, 0.8)
    random = np.random.default_rng(2)
    rows, depth = np.tile(random.uniform(0, 1, (12, 2)), (3, 1)), random.normal(size=36)
    day, values = np.repeat([1, 2, 3], 12), random.normal(0, 0.3, 38)
    values[:36] += np.sin(5 * rows[:, 0]) + depth
    folder.table("rows.csv", x=rows[:, 0], y=rows[:, 1], depth=depth, day=day, value=values[:36])
    boxes = {"x_min": [0, 0.6], "x_max": [0.4, 1], "y_min": [0, 0], "y_max": [1, 1]}
    folder.table("boxes.csv", **boxes, value=values[36:])
    model = """
        [parameters]
        slope = "normal(0, 2)"
        [field.fine]
        kernel = "matern12"
        lengthscale = 0.2
        variance = 0.5
        [field.broad]
        lengthscale = 0.8
        basis = { kind = "sine", features = 400 }
        [define]
        f = "fine + broad"
        [sampler]
        draws = 1000
        [[condition]]
        kind = "areal"
        statistic = "mean"
        data = "boxes.csv"
        noise = 0.3
        """
    more = 'of = "f + slope * depth"\noffset = { by = "day", sd = 0.2 }'
    assert "basis of fine: kernel" in solve(folder, square() + model + gaussian(0.3, more=more))
    points = np.vstack([rows, NODES])
    joint = fine(points, points) + broad(points, points)
    lines = np.eye(38, len(points))
    for row, inside in ((36, NODES[:, 0] < 0.4), (37, NODES[:, 0] > 0.6)):
        lines[row, 36:] = inside / inside.sum()
    of_rows = lines @ joint @ lines.T + 0.09 * np.eye(38)
    of_rows[:36, :36] += 4 * np.outer(depth, depth) + 0.04 * (day[:, None] == day)
    exact = Kriging(of_rows, values, lines @ joint[:, 36:], joint[36:, 36:])
    exact.check_result(folder, within=2e-3)
    exact.check_draws(folder)


def test_the_whole_sphere_in_time(folder):
    def kernel(a, b):
        def chords(points):
            lat, lon = np.radians(points[:, 1:]).T
            return RADIUS * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

        in_time = matern(0.5, distances(a[:, :1], b[:, :1]) / 4)
        return matern(2.5, distances(chords(a), chords(b)) / 4000) * in_time

    random = np.random.default_rng(3)
    rows = random.uniform((0, -90, -180), (3, 90, 180), (60, 3))
    rows[:2] = (1, 90, 0), (1, 90, 77)  # one place by two names
    values = np.linalg.cholesky(kernel(rows, rows) + NOISE**2 * np.eye(60)) @ random.normal(size=60)
    folder.table("rows.csv", time=rows[:, 0], lat=rows[:, 1], lon=rows[:, 2], value=values)
    globe = """
        [domain]
        axes = [{ name = "time", from = 1970-01-01, to = 1970-01-04, points = 2 },
                { name = "lat", from = -90, to = 90, points = 5 },
                { name = "lon", from = 0, to = 300, points = 6 }]
        [prior]
        kernel = "matern52"
        time_kernel = "matern12"
        lengthscale = { space = 4000, time = 4 }
        [sampler]
        draws = 1000
        """
    solve(folder, globe + KERNEL + gaussian())
    grid = nodes_of([0, 3], np.linspace(-90, 90, 5), np.linspace(0, 300, 6))
    exact = Kriging.of(kernel, rows, values, grid)
    exact.check_result(folder)
    exact.check_draws(folder)

    at = random.uniform((0, -70, 0), (3, 70, 360), (8, 3))
    folder.table("at.csv", time=at[:, 0], lat=at[:, 1], lon=at[:, 2])
    folder.run("predict", "p.nc", "--at", "at.csv", "--of", "d(f, east)", "-o", "at.nc")
    step = np.array([0, 0, 0.05])
    ends = Kriging.of(kernel, rows, values, np.vstack([at + step, at - step]))
    length = 2 * RADIUS * np.radians(step[2]) * np.cos(np.radians(at[:, 1:2]))
    slopes = np.hstack([np.eye(8), -np.eye(8)]) / length
    mean, sd = folder.read("at.nc", "mean", "sd")
    assert mean == pytest.approx(slopes @ ends.mean, rel=1e-3)
    assert sd == pytest.approx(np.sqrt(np.diag(slopes @ ends.covariance @ slopes.T)), rel=1e-3)


ROUGH = f'{square()}[prior]\nkernel = "matern12"\nlengthscale = 0.3\n'


def score_of(folder, at, values):
    folder.table("held.csv", x=at[:, 0], y=at[:, 1], value=values)
    folder.run("score", "p.nc", "--at", "held.csv", "-o", "scores.json")
    return json.loads((folder / "scores.json").read_text())


def test_scores(folder):
    rows, values = observe(folder, stationary(0.5, 0.3))
    solve(folder, ROUGH + gaussian())
    exact, truth = Kriging.of(stationary(0.5, 0.3), rows, values), np.sin(3 * NODES[:, 0])
    scores = score_of(folder, NODES, truth)
    assert scores["prior_rmse"] == pytest.approx(np.sqrt(np.mean(truth**2)), rel=1e-5)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((exact.mean - truth) ** 2)), rel=1e-5)
    assert scores["spread"] == pytest.approx(np.sqrt(np.mean(exact.sd**2)), rel=1e-5)


@pytest.mark.parametrize("draws", [2, 1500])
def test_a_variance_that_is_integrated_out(folder, draws):
    rows, values = observe(folder, amplified(stationary(0.5, 0.3)), 6)
    more = 'variance = "a^2 * exp(3 * y)"\n[parameters]\na = "lognormal(0, 0.5)"\n'
    solve(folder, f"{ROUGH}{more}{KERNEL}[sampler]\ndraws = {draws}\n{gaussian()}")
    z = np.linspace(-5, 5, 61)
    laws = [Kriging.of(amplified(stationary(0.5, 0.3, np.exp(each))), rows, values) for each in z]
    weights = special.softmax([law.evidence for law in laws] - z**2 / 2)
    mean = weights @ [law.mean for law in laws]
    sd = np.sqrt(weights @ [law.sd**2 + (law.mean - mean) ** 2 for law in laws])
    found_mean, found_sd = (each.ravel() for each in folder.read("p.nc", "mean", "sd"))
    assert np.max(abs(found_mean - mean) / sd) < 0.2
    assert np.median(found_sd / sd) == pytest.approx(1, abs=0.05)
    assert score_of(folder, NODES, mean)["prior_rmse"] == pytest.approx(np.sqrt(np.mean(mean**2)))
    if draws > 2:  # each has its own variance, also far from the rows
        found, amplitude = folder.read("p.nc", "draws", "parameters/a")
        spreads = ((found.reshape(draws, -1) - mean) / sd).std(1)
        assert np.sqrt(np.mean(spreads**2)) == pytest.approx(1, abs=0.1)
        assert np.corrcoef(spreads, amplitude)[0, 1] > 0.8


def test_a_likelihood_that_is_sampled(folder):
    rows, values = observe(folder, stationary(0.5, 0.3), 20, noise=0.3)
    custom = 'kind = "custom"\ndata = "rows.csv"\nlog_likelihood = "-((value - f) / 0.3)^2 / 2"'
    log = solve(folder, f"{ROUGH}[sampler]\ndraws = 1000\n[[condition]]\n{custom}")
    assert "basis of f: kernel" in log
    exact = Kriging.of(stationary(0.5, 0.3), rows, values, noise=0.3)
    exact.check(folder, within=0.15)
    exact.check_draws(folder)


LEARNED = (
    f'{square()}[prior]\n{VARYING}variance = "exp(3 * y)"\n{gaussian(0.2)}'
    '[learning]\nparameters = ["lengthscale", "variance", "noise"]\n'
)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """The folder of a run on one rank, its rows and values, and a checkpoint from its learning."""
    folder = Folder(tmp_path_factory.mktemp("learned"))
    rows, values = observe(folder, amplified(paciorek), 200, noise=0.3)
    folder.write("p.toml", LEARNED)
    checkpoints = run_keeping_checkpoints(folder, 1, "p", lambda path: "any")
    return folder, rows, values, checkpoints["any"]


def test_learning_finds_the_top(learned):
    folder, rows, values, _ = learned
    length, sd = 0.1 + 0.4 * rows[:, 0], np.exp(1.5 * rows[:, 1])
    mean_square = (length[:, None] ** 2 + length**2) / 2
    lags = np.sqrt(3 / mean_square) * distances(rows, rows)
    heights = np.outer(length * sd, length * sd) / mean_square

    def loss(logs):
        scale, variance, noise = np.exp(logs)
        of_field = variance * heights * (1 + lags / scale) * np.exp(-lags / scale)
        return -Kriging(of_field + noise**2 * np.eye(len(rows)), values).evidence

    top = optimize.minimize(loss, [0, 0, -1])
    assert folder.read("p.nc", "log_evidence") == pytest.approx(-top.fun, abs=0.05)
    assert folder.read("p.nc", "lengthscale") == pytest.approx(0.3 * np.exp(top.x[0]), rel=0.05)


def test_predicting_at_the_nodes_gives_the_stored_draws(learned):
    folder = learned[0]
    some = np.array([40, 3, 10, 22])
    folder.table("at.csv", x=NODES[some, 0], y=NODES[some, 1])
    folder.run("predict", "p.nc", "--at", "at.csv", "-o", "at.nc", ranks=2)
    stored = folder.read("p.nc", "draws").reshape(-1, len(NODES))
    np.testing.assert_allclose(folder.read("at.nc", "draws"), stored[:, some], atol=1e-9)


@pytest.mark.parametrize("ranks, resume, within", [(1, True, 0), (2, False, 1e-5), (3, True, 1e-5)])
def test_ranks_and_checkpoints_change_nothing(learned, folder, ranks, resume, within):
    whole, _, _, checkpoint = learned
    shutil.copy(whole / "rows.csv", folder.path)
    if resume:
        shutil.copy(checkpoint, folder / "p.nc.checkpoint")
    folder.write("p.toml", LEARNED)
    assert ("resuming" in folder.run("run", "p.toml", "--resume", ranks=ranks)) == resume
    for name in ("draws", "sd", "log_evidence"):
        found, wanted = folder.read("p.nc", name), whole.read("p.nc", name)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=within)


def test_many_rows_are_learned_and_mapped_as_by_dense_kriging(folder):
    """They are enough for the search to start on patches, and the map to be made by clusters."""

    def kernel(lags, scale, variance):
        return variance * (1 + np.sqrt(3) * lags / scale) * np.exp(-np.sqrt(3) * lags / scale)

    rows, values = observe(folder, lambda a, b: kernel(distance.cdist(a, b), 0.15, 1), count=1500)
    prior = '[prior]\nkernel = "matern32"\nlengthscale = 0.3\n[output]\ndraws = 0\n'
    learning = '[learning]\nparameters = ["lengthscale", "variance", "noise"]\n'
    solve(folder, square(150) + prior + learning + gaussian() + KERNEL, ranks=2)
    names = ("lengthscale", "variance", "noise_scale")
    learned = np.hstack(folder.read("p.nc", *names)) * [1, 1, NOISE]
    lags = distance.cdist(rows, rows)

    def root_at(scale, variance, noise):
        return linalg.cholesky(kernel(lags, scale, variance) + noise**2 * np.eye(1500), lower=True)

    def evidence(logs):
        root = root_at(*learned * np.exp(logs))
        white = linalg.solve_triangular(root, values, lower=True)
        return stats.norm.logpdf(white).sum() - np.log(np.diag(root)).sum()

    top = evidence(np.zeros(3))
    assert folder.read("p.nc", "log_evidence") == pytest.approx(top, abs=1e-4)
    # The last is the ridge along which the variance grows as the cube of the length scale.
    for step in 0.03 * np.array([[0, 1, 0], [0, 0, 1], [1, 3, 0]]):
        above, below = evidence(step) - top, evidence(-step) - top
        assert (above - below) ** 2 / (-8 * (above + below)) < 0.05 and above + below < 0

    nodes = nodes_of(*[np.linspace(0, 1, 150)] * 2)[::37]
    cross = kernel(distance.cdist(rows, nodes), *learned[:2])
    lines = linalg.solve_triangular(root_at(*learned), cross, lower=True)
    sd = np.sqrt(learned[1] - np.square(lines).sum(0))
    assert folder.read("p.nc", "sd").ravel()[::37] == pytest.approx(sd, rel=5e-6)


def test_a_search_resumes_from_its_rounds_on_patches(folder):
    observe(folder, stationary(1.5, 0.15), count=1500)
    prior = '[prior]\nkernel = "matern32"\nlengthscale = 0.3\n'
    learning = '[learning]\nparameters = ["lengthscale", "variance", "noise"]\n'
    folder.write("p.toml", square() + prior + learning + gaussian() + KERNEL)
    checkpoints = run_keeping_checkpoints(folder, 1, "p", phase=lambda path: int(path.stem))
    names = ("lengthscale", "log_evidence", "mean", "sd")
    whole = folder.read("p.nc", *names)
    for k in (len(checkpoints) // 4, len(checkpoints) // 2):  # on small patches, then on large ones
        shutil.copy(checkpoints[k], folder / "p.nc.checkpoint")
        assert "resuming" in folder.run("run", "p.toml", "--resume")
        for found, wanted in zip(folder.read("p.nc", *names), whole, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-9)


def test_ordinary_kriging_of_a_few_rough_rows_is_exact(folder):
    x, nodes = np.random.default_rng(0).uniform(0, 10, (8, 1)), np.linspace(0, 10, 101)[:, None]
    values = 10 + 2 * np.sin(x[:, 0])
    folder.table("rows.csv", x=x[:, 0], value=values)
    solve(
        folder,
        '[domain]\naxes = [{ name = "x", from = 0, to = 10, points = 101 }]\n'
        '[parameters]\nlevel = "normal(0, 100)"\n'
        '[prior]\nkernel = "matern12"\nlengthscale = 2\nvariance = 4\nmean = "level"\n'
        + gaussian(0.5),
    )
    field = stationary(0.5, 2, 4)
    Kriging.of(lambda a, b: field(a, b) + 100**2, x, values, nodes, noise=0.5).check(folder)


SMOOTH = f"{square()}[prior]\nlengthscale = 0.4\n"


@pytest.mark.parametrize(
    "problem, count, kind",
    [
        (ROUGH, 100, "kernel"),
        (ROUGH + '[basis]\nboundary = "none"\n', 100, "kernel"),
        (ROUGH + "[basis]\nfeatures = 50\n", 100, "sine"),
        (SMOOTH, 100, "sine"),
        (SMOOTH, 20_000, "sine"),
        (SMOOTH + '[learning]\nparameters = ["lengthscale"]\n', 300, "kernel"),
    ],
)
def test_the_choice(folder, problem, count, kind):
    x, y = np.random.default_rng(4).uniform(0, 1, (2, count))
    folder.table("rows.csv", x=x, y=y, value=np.sin(4 * x) * np.cos(3 * y))
    folder.write("p.toml", problem + gaussian())
    log = folder.run("run", "p.toml")
    assert basis_of(folder) == kind
    assert (f"basis of f: {kind} resolves the prior" in log) == ("features" not in problem)


def test_too_many_rows_are_refused_before_the_work(folder):
    x, y = np.random.default_rng(5).uniform(0, 1, (2, 300_000))
    with netCDF4.Dataset(folder / "rows.nc", "w") as file:
        file.createDimension("row", len(x))
        for name, column in {"x": x, "y": y, "value": x}.items():
            file.createVariable(name, "f8", ("row",))[:] = column
    folder.write("p.toml", ROUGH + KERNEL + gaussian(data="rows.nc"))
    error = folder.refuse("run", "p.toml")
    assert "300000 features" in error and "TB" in error and '"mesh"' in error
    assert "needs more memory" in folder.run("check", "p.toml")


@pytest.mark.parametrize(
    "prior, more, cause",
    [
        ("lengthscale = 0.3", "features = 10", "leave out `features`"),
        ('lengthscale = "s"\n[parameters]\ns = "lognormal(-1, 0.3)"', "", "cannot be integrated"),
        (VARYING, gaussian(more='of = "d(f, x)"'), "no derivatives"),
    ],
)
def test_what_it_cannot_do_is_refused(folder, prior, more, cause):
    observe(folder, stationary(1.5, 0.3), 10)
    folder.write("p.toml", f"{square()}[prior]\n{prior}\n{KERNEL}{more}\n{gaussian()}")
    assert cause in folder.refuse("run", "p.toml")
