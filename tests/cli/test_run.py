"""run, check and basis, and the file that run writes."""

import os
import pty
import re
import shutil
import signal
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from problems import LINE
from program import MPIEXEC, finish

COMMANDS = ["run", "check", "basis", "predict", "simulate", "retrack", "score", "plot"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(folder, command):
    assert f"featureflow {command} " in folder.run(command, "--help").split("Example:")[1]


def test_version_is_printed_once(folder):
    text = folder.run("--version", ranks=2)
    for part in ("featureflow", "MPI", "PETSc", "SLEPc", "HDF5", "BLAS", "SIMD"):
        assert len(re.findall(rf"^{part} +\S", text, re.MULTILINE)) == 1


def test_summary_is_printed_once(bay):
    summary = bay.log.split("wrote bay.nc")[1]
    assert "gauges: 60 of 60 rows" in summary
    for label in ("grid", "basis", "prior", "sampler", "evidence", "time", "memory"):
        assert len(re.findall(rf"^  {label} ", bay.log, re.MULTILINE)) == 1
    assert "\r" not in bay.log and "\033" not in bay.log


def test_draws_are_inside_and_follow_the_statistics(bay):
    lon, lat, mean, sd, draws = bay.read("bay.nc", "lon", "lat", "mean", "sd", "draws")
    assert draws.shape == (40, 16, 21)
    assert np.array_equal(np.isfinite(draws), np.tile(lon + lat[:, None] < 55.9, (40, 1, 1)))
    scaled = (draws - mean) / sd
    assert [np.nanmean(scaled), np.nanstd(scaled)] == pytest.approx([0, 1], abs=0.1)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_draws_on_any_rank_count(bay, ranks):
    bay.run("run", "bay.toml", "-o", "again.nc", "--strict", ranks=ranks)
    draws, sd = bay.read("bay.nc", "draws", "sd")
    assert np.nanmax(abs(bay.read("again.nc", "draws") - draws) / sd) <= (0 if ranks == 2 else 1e-3)
    assert not bay.leftovers()


def test_result_opens_in_xarray_and_h5py(bay):
    with xarray.open_dataset(bay / "bay.nc") as result:
        assert result["draws"].dims == ("draw", "lat", "lon")
        assert (result.format_version, result.converged) == (1, 1)
        assert "on 2 ranks" in result.history and "gauges.csv" in result.problem
        assert (float(result["lengthscale"]), result["lengthscale"].units) == (90, "km")
        assert result["noise_scale"].values.tolist() == [1]
    with xarray.open_dataset(bay / "bay.nc", group="weights") as weights:
        assert weights["coefficients"].shape[1] == 40
    with h5py.File(bay / "bay.nc") as result:
        assert result["mean"].dims[0][0].name == "/lat"
        assert result["conditions/condition_0/rows_kept"][()] == 60
        assert result["timings/collective_calls"][()] > 0
        assert result["data/condition_0/points"].shape == (60, 2)


@pytest.mark.skipif(not (shutil.which("cdo") and shutil.which("ncdump")), reason="needs both")
def test_result_with_time_opens_in_ncdump_and_cdo(folder):
    folder.write(
        "days.toml",
        """
        [domain]
        axes = [
          { name = "lon", from = 0.0, to = 2.0, points = 5 },
          { name = "lat", from = 50.0, to = 51.0, points = 4 },
          { name = "time", from = 2022-01-01, to = 2022-01-03, points = 3 },
        ]
        [prior]
        kernel = "rbf"
        lengthscale = { space = 200.0, time = 5.0 }
        variance = 1e-12
        mean = 'lon + 10 * lat + 1000 * (time - date("2022-01-01"))'
        """,
    )
    folder.run("run", "days.toml", ranks=3)
    listing = subprocess.check_output(["ncdump", folder / "days.nc"], text=True)
    assert "double mean(time, lat, lon)" in listing and "phony" not in listing
    table = [
        "cdo",
        "-s",
        "outputtab,date,lon,lat,value,nohead",
        "-selname,mean",
        folder / "days.nc",
    ]
    rows = [line.split() for line in subprocess.check_output(table, text=True).splitlines()]
    assert len(rows) == 60
    for date, lon, lat, value in rows:
        expected = float(lon) + 10 * float(lat) + 1000 * (int(date.removeprefix("2022-01-")) - 1)
        assert float(value) == pytest.approx(expected, abs=0.01)


def test_strict_writes_the_result_and_exits_3(folder):
    words = ["run", "line.toml", "--set", "sampler.method=monte-carlo", "--strict"]
    assert "converged" in folder.refuse(*words, status=3, ranks=2)
    with netCDF4.Dataset(folder / "line.nc") as result:
        assert result.converged == 0


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_bar(folder, ranks):
    ours, theirs = pty.openpty()
    slow = ["--set", "sampler.method=monte-carlo", "--set", "sampler.steps=1000000"]
    streams = {"stderr": theirs, "environment": {"TERM": "xterm"}}
    process = folder.start("run", "disc.toml", *slow, ranks=ranks, **streams)
    os.close(theirs)
    shown = ""
    while "left" not in shown:
        shown += os.read(ours, 1000).decode()
    process.send_signal(signal.SIGUSR1)
    finish(process)
    os.close(ours)
    launcher = subprocess.check_output([MPIEXEC, "--version"], text=True)
    if ranks == 1 or int(re.search(r"\) (\d+)\.", launcher)[1]) < 5:
        assert re.search(r"\r[^\n]+ \[[#-]+\] +\d+%, \S+ \w+ left", shown)
    else:  # that launcher would hold a bar back, so it is given lines
        assert re.search(r"\d+ of 1000000, about \S+ \w+ left", shown)


def megabytes(text):
    amount, unit = re.search(r"memory +([\d.]+) ([MG])B a rank", text).groups()
    return float(amount) * (1000 if unit == "G" else 1)


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize("rows, features", [(60, 200), (4000, 2500), (600_000, 300)])
def test_check_predicts_the_memory(folder, rows, features):
    random = np.random.default_rng(3)
    with h5py.File(folder / "many.h5", "w") as file:
        file["lon"], file["lat"] = random.uniform(10, 12, rows), random.uniform(40, 43, rows)
        file["sla"] = random.normal(0, 0.02, rows)
    sets = ["--set", f"basis.features={features}", "--set", "condition.0.data=many.h5"]
    report = folder.run("check", "bay.toml", *sets, "--ranks", 2)
    assert f"{rows} of {rows} rows" in report.replace(",", "") and f"{features} features" in report
    assert not (folder / "bay.nc").exists()
    used = megabytes(folder.run("run", "bay.toml", *sets, ranks=2))
    assert megabytes(report) == pytest.approx(used, rel=0.3)


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize("kind", ["sine", "laplacian"])
def test_check_foresees_what_learning_needs(folder, kind):
    random = np.random.default_rng(4)
    lon, lat = random.uniform(10, 14, 3000), random.uniform(40, 43, 3000)
    waves = random.normal(0, 1 / 14, (200, 2)) @ [83 * lon, 111 * lat]  # a length scale of 14 km
    sla = 0.01 * np.cos(waves + random.uniform(0, 2 * np.pi, (200, 1))).sum(0)
    folder.table("gauges.csv", lon=lon, lat=lat, sla=sla + random.normal(0, 0.02, 3000))
    sets = ["--set", "learning.parameters=['lengthscale']", "--set", f"basis.kind={kind}"]
    sets += ["--set", "prior.lengthscale=40"]
    used = megabytes(folder.run("run", "bay.toml", *sets, ranks=2))
    hasty = folder.run("check", "bay.toml", *sets, "--rehearse", 0, ranks=2)
    assert megabytes(hasty) < 0.7 * used and "if learning ends at a length scale of 10," in hasty
    report = folder.run("check", "bay.toml", *sets, "--rehearse", 1000, ranks=2)
    assert megabytes(report) == pytest.approx(used, rel=0.3)
    assert "if learning ends" not in report


def test_check_and_basis_on_several_ranks(folder):
    assert "80 of 80 rows" in folder.run("check", "disc.toml", ranks=3)
    folder.run("basis", "disc.toml", "-o", "basis.nc", ranks=3)
    # The disc's Neumann eigenvalues: 0, then the square of the first zero of J1', twice.
    np.testing.assert_allclose(
        folder.read("basis.nc", "eigenvalue")[:3], [0, 3.39, 3.39], 0.1, 1e-8
    )
    before = (folder / "basis.nc").stat()
    assert "cached" in folder.run("run", "disc.toml", "--set", "basis.cache=basis.nc", ranks=2)
    assert (folder / "basis.nc").stat().st_ino == before.st_ino


def test_echoes_from_simulation_to_score(folder):
    folder.write(
        "sea.toml",
        """
        [domain]
        axes = [
          { name = "lon", from = 150.0, to = 152.0, points = 21 },
          { name = "lat", from = -36.0, to = -34.0, points = 21 },
        ]
        [prior]
        kernel = "rbf"
        lengthscale = 100.0
        variance = 0.02
        [[condition]]
        kind = "altimeter"
        data = "echoes.nc"
        instrument = "jason"
        """,
    )
    folder.run("simulate", "sea.toml", "--shots", 2000, ranks=2)
    folder.run("retrack", "sea.toml", "-o", "heights.nc", ranks=3)
    errors = folder.read("heights.nc", "height") - folder.read("echoes.nc", "truth")
    assert np.nanstd(errors) < 0.12
    folder.run("run", "sea.toml", ranks=3)
    swh = folder.read("sea.nc", "sea_state/condition_0/swh")
    assert swh.size > 1900 and abs(swh.mean() - folder.read("echoes.nc", "swh").mean()) < 0.2
    report = folder.run("score", "sea.nc", "--map", "truth.nc")
    rmse, prior = re.search(r"RMSE +(\S+) m \(the prior mean's: (\S+) m", report).groups()
    assert float(rmse) < 0.7 * float(prior)


def test_a_likelihood_with_a_kink_learns_the_top_of_its_sampled_evidence(folder):
    random = np.random.default_rng(5)
    x = random.uniform(0, 10, 150)
    folder.table("line.csv", x=x, value=np.sin(1.5 * x) + random.laplace(0, 0.2, x.size))
    custom = LINE.replace('"gaussian"', '"custom"')
    folder.write("kink.toml", custom.replace("noise = 0.1", 'log_likelihood = "-5*abs(f-value)"'))
    folder.run("run", "kink.toml", "--set=learning.parameters=['lengthscale', 'variance']")
    best = folder.read("kink.nc", "log_evidence")
    for lengthscale, variance in [(1.0, 0.8), (1.7, 6.0)]:
        sets = [f"--set=prior.lengthscale={lengthscale}", f"--set=prior.variance={variance}"]
        folder.run("run", "kink.toml", *sets)
        assert folder.read("kink.nc", "log_evidence") < best - 0.3


def test_an_enclosed_eigenbasis_of_given_size_needs_no_prior(folder):
    folder.write(
        "line.toml",
        """
        domain.axes = [{ name = "x", from = 0, to = "pi", points = 200 }]
        basis = { kind = "laplacian", features = 5, padding = 0 }
        """,
    )
    folder.run("basis", "line.toml", "-o", "basis.nc")
    assert folder.read("basis.nc", "eigenvalue")[:5] == pytest.approx([1, 4, 9, 16, 25], rel=1e-3)
