"""What a result gives, against the program's own commands and against dense algebra."""

import json
import logging
import subprocess
import sys
import warnings

import featureflow as ff
import line
import numpy as np
import pytest
import xarray as xr
from program import EXECUTABLE, MPIEXEC, ROOT

ROWS = line.table().assign(station=np.repeat(list("abcde"), 6))


@pytest.fixture(scope="module")
def result():
    return ff.run(line.problem(line.gaussian(ROWS)))


@pytest.fixture(scope="module")
def model():
    tables = {
        "field": {"ripple": {"lengthscale": 0.7, "variance": 0.01}},
        "parameters": {"sigma": "lognormal(-1.5, 0.5)"},
    }
    condition = line.gaussian(ROWS, of="f + ripple", noise="sigma", name="gauges")
    return ff.run(line.problem(condition, draws=512, **tables))


def test_a_saved_result_is_the_programs(result, folder):
    ROWS.to_csv("rows.csv", index=False)
    folder.write(
        "line.toml",
        """
        domain.axes = [{ name = "x", from = 0, to = 10, points = 21 }]
        prior.lengthscale = 1.5
        sampler.draws = 200
        condition = [{ kind = "gaussian", data = "rows.csv", noise = 0.2 }]
        """,
    )
    folder.run("run", "line.toml")
    result.save(folder / "saved.nc")
    for other in (ff.open("saved.nc"), ff.run(folder / "line.toml")):
        xr.testing.assert_identical(other.draws, result.draws)
        assert other.converged and other.log_evidence == result.log_evidence
    # NumPy may have loaded another OpenBLAS than the program's, which rounds differently.
    programs = ff.open("line.nc")
    xr.testing.assert_allclose(programs.draws, result.draws, rtol=0, atol=1e-10)
    assert programs.converged and programs.log_evidence == pytest.approx(result.log_evidence, 1e-10)

    options = ["--at", "rows.csv", "--of", "d(f, x)", "--quantiles", "0.1", "--exceed", "0"]
    folder.run("predict", "saved.nc", *options, "-o", "slopes.nc")
    ours = result.predict(ROWS, "d(f, x)", quantiles=0.1, exceed=[0])
    xr.testing.assert_allclose(ours, xr.load_dataset("slopes.nc"))
    folder.run("score", "saved.nc", "--at", "rows.csv", "--noise", "0.2", "-o", "scores.json")
    theirs = json.loads((folder / "scores.json").read_text())
    assert result.score(ROWS, noise=0.2)["crps"] == pytest.approx(theirs["crps"])
    assert "is not stored" in folder.refuse("score", "saved.nc", "--condition", "0")


def test_a_result_finds_its_files_from_any_folder(folder, monkeypatch):
    ROWS.to_csv("rows.csv", index=False)
    (folder / "elsewhere").mkdir()
    ff.run(line.problem(line.gaussian("rows.csv"))).save("elsewhere/result.nc")
    monkeypatch.chdir("elsewhere")
    assert ff.open("result.nc").score(condition=0)["count"] == len(ROWS)


def test_cross_validation_reads_the_rows_in_memory(result, folder):
    errors = [
        line.exact(ROWS[ROWS.station != name], own.x)[0] - own.value
        for name, own in ROWS.groupby("station")
    ]
    expected = pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-3)
    assert result.score(condition=0, leave_out="station")["rmse"] == expected
    rows = result.rows(condition=0, leave_out="station")
    np.testing.assert_allclose(rows["mean"] - rows["value"], np.ravel(errors), atol=1e-3)
    result.save("saved.nc")
    again = line.problem(line.gaussian(ROWS))
    assert ff.open("saved.nc").score(problem=again, leave_out="station")["rmse"] == expected


def test_a_map_is_scored(result):
    truth = xr.DataArray(np.sin(line.GRID), {"x": line.GRID})
    expected = np.sqrt(np.mean((result.mean - truth) ** 2))
    assert result.score(map=truth)["rmse"] == pytest.approx(float(expected))


def test_fields_and_parameters_are_datasets(model):
    assert list(model.fields) == ["f", "ripple"] and model.conditions == ["gauges"]
    assert model.fields["ripple"]["lengthscale"] == 0.7
    both = model.fields["f"]["draws"] + model.fields["ripple"]["draws"]
    xr.testing.assert_allclose(model.predict(of="f + ripple")["draws"], both, atol=1e-5)
    assert abs(model.parameters["sigma"].mean() - line.NOISE) < 0.06


def test_the_groups_for_arviz_fit_together(model):
    groups = model._arviz_groups()
    posterior, found = groups["posterior"], groups["log_likelihood"]["gauges"]
    assert posterior.sizes["chain"] > 1 and posterior["f"].dims == ("chain", "draw", "x")
    # Each draw is found again by its field.
    order = [
        list(model.draws.values[:, 0]).index(first) for first in posterior["f"].values[..., 0].flat
    ]
    f = model.predict(ROWS, "f + ripple")["draws"].values[order]
    sigma = posterior["sigma"].values.reshape(-1, 1)
    expected = -(((ROWS.value.values - f) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(found.values.reshape(expected.shape), expected, atol=1e-3)
    assert groups["chains"]["sigma"].size >= posterior["sigma"].size
    np.testing.assert_array_equal(groups["observed_data"]["gauges"], ROWS.value)


def test_arviz_cross_validates_as_the_closed_form_does():
    arviz = pytest.importorskip("arviz")
    result = ff.run(line.problem(line.gaussian(ROWS), draws=4000))
    loo = arviz.loo(result.to_arviz())
    exact = float(result.rows(leave_out="row")["log_density"].sum())
    assert (loo.elpd if hasattr(loo, "elpd") else loo.elpd_loo) == pytest.approx(exact, abs=1)


def test_a_figure_shows_the_result(result):
    curves = [each.get_ydata() for axes in result.plot().axes for each in axes.lines]
    assert any(np.array_equal(curve, result.mean) for curve in curves)
    checks = result.plot(checks=True, leave_out="station")
    assert len(checks.axes) > 2
    with pytest.raises(ff.InputError, match="no colour map|not one of"):
        result.plot(scale="odd")


def test_doubts_are_warnings_and_the_log_is_logged(caplog):
    problem = line.problem(line.gaussian(ROWS), basis={"kind": "sine", "features": 3})
    with caplog.at_level(logging.INFO, "featureflow"), pytest.warns(ff.RunWarning) as caught:
        result = ff.run(problem)
    assert not result.converged and result.doubts and "NOT converged" in repr(result)
    assert [str(each.message) for each in caught] == result.warnings
    assert {each.filename for each in caught} == {__file__}
    assert "30 of 30 rows" in caplog.text and "30 of 30 rows" in result.log
    with warnings.catch_warnings(), pytest.raises(ff.RunWarning):
        warnings.simplefilter("error", ff.RunWarning)
        ff.check(problem)


def test_init_gives_a_problem_that_runs():
    rows = line.table(150).rename(columns={"value": "height (m)"})
    result = ff.run(ff.init(rows))
    assert result.converged and result.mean.attrs["units"] == "m"
    assert abs(result.predict({"x": [1.5, 4.5]})["mean"] - np.sin([1.5, 4.5])).max() < 0.15


def test_results_of_the_first_release_open():
    for name in ("sine", "laplacian"):
        stored = ff.open(ROOT / f"tests/cli/stored/version-1/{name}.nc")
        xr.testing.assert_allclose(stored.predict()["draws"], stored.draws, atol=1e-5)


def test_other_files_and_bad_options_are_refused(result, folder):
    folder.write("notes.txt", "no result")
    ROWS.to_xarray().to_netcdf("rows.nc")
    result.save("result.nc")
    opened = ff.open("result.nc")
    ff.run(line.problem(line.gaussian(ROWS[:5])), output="result.nc")
    for cause, call in {
        "No such file": lambda: ff.open("absent.nc"),
        "no netCDF file": lambda: ff.open("notes.txt"),
        "not a featureflow result": lambda: ff.open("rows.nc"),
        "has changed": lambda: opened.mean,
        "cannot write": lambda: result.save("absent/result.nc"),
        "'g'": lambda: result.predict(of="g"),
        "refine cannot be": lambda: result.predict(refine=1.5),
        "probabilities": lambda: result.predict(quantiles=[50]),
        "mpi4py communicator": lambda: ff.run(line.problem(), comm=2),
        "expected a path or a dict": lambda: ff.run([1]),
    }.items():
        with pytest.raises(ff.InputError, match=cause):
            call()


def test_mpirun_still_starts_from_this_process(result):
    subprocess.run([MPIEXEC, "-n", "2", EXECUTABLE, "--version"], check=True)


@pytest.mark.parametrize("name, needs", [("regression", "pandas"), ("autodiff", "jax")])
def test_an_example_finds_its_truth(folder, name, needs):
    pytest.importorskip(needs)
    subprocess.run([sys.executable, "-B", ROOT / f"examples/python/{name}.py"], check=True)


def test_the_tutorial_runs_to_a_checked_map(folder):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code), "it is stored with its outputs"
    check = "assert result.converged and 0.8 < scores['coverage_90'] < 0.97"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    nbclient.execute(notebook, cwd=folder.path)
