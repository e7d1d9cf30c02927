"""predict and the ocean products."""

import shutil

import netCDF4
import numpy as np
import pytest
from problems import write_line
from program import Folder


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_every_row_is_kept_in_order(bay, ranks):
    # A node, land, far away, no longitude, and a node a whole turn to the west.
    bay.write("at.csv", "lat,lon,k\n41,11,1\n43,14,2\n0,0,3\n41,,4\n40.2,-349.6,5\n")
    bay.run("predict", "bay.nc", "--at", "at.csv", "--of", "f + k", "-o", "at.nc", ranks=ranks)
    grid, (draws, lat) = bay.read("bay.nc", "draws"), bay.read("at.nc", "draws", "lat")
    assert lat.tolist() == [41, 43, 0, 41, 40.2]
    assert np.isnan(draws[:, 1:4]).all()
    np.testing.assert_allclose(draws[:, 0], grid[:, 5, 5] + 1, atol=1e-5)
    np.testing.assert_allclose(draws[:, 4], grid[:, 1, 2] + 5, atol=1e-5)


def test_more_ranks_than_points(bay):
    bay.write("one.txt", "11,000;41,000\n")
    table = ["--at", "one.txt", "--names", "lon,lat", "--decimal", ","]
    bay.run("predict", "bay.nc", *table, "-o", "one.nc", ranks=3)
    assert bay.read("one.nc", "mean") == pytest.approx([bay.read("bay.nc", "mean")[5, 5]], abs=1e-5)


def test_a_finer_grid_needs_only_the_result(bay, tmp_path):
    alone = Folder(tmp_path)
    shutil.copy(bay / "bay.nc", tmp_path)
    alone.run("predict", "bay.nc", "--refine", 3, "--of", "f + mdt", "-o", "fine.nc", ranks=2)
    lon, lat, fine = alone.read("fine.nc", "lon", "lat", "draws")
    np.testing.assert_allclose(lon, np.linspace(10, 14, 61))
    anomaly = fine - (0.1 * lat[:, None] - 0.3 * lon)
    np.testing.assert_allclose(anomaly[:, ::3, ::3], bay.read("bay.nc", "draws"), atol=1e-4)


def test_quantiles_and_exceedance_come_from_the_draws(bay):
    asked = ["--of", "exp(f)", "--quantiles", "0.9,0.05,1", "--exceed", "-2,1.02", "--no-draws"]
    bay.run("predict", "bay.nc", *asked, "-o", "odds.nc", ranks=3)
    draws = np.exp(bay.read("bay.nc", "draws"))
    probability, quantiles, exceedance = bay.read(
        "odds.nc", "probability", "quantiles", "exceedance"
    )
    assert probability.tolist() == [0.05, 0.9, 1]
    np.testing.assert_allclose(quantiles, np.quantile(draws, probability, axis=0), atol=1e-12)
    expected = [
        np.where(np.isnan(draws[0]), np.nan, (draws > level).mean(0)) for level in (-2, 1.02)
    ]
    np.testing.assert_allclose(exceedance, expected)
    with netCDF4.Dataset(bay / "odds.nc") as file:
        assert "draws" not in file.variables


def test_currents_of_a_known_surface(folder):
    folder.write(
        "tropics.toml",
        """
        [domain]
        axes = [
          { name = "lat", from = -20.0, to = 20.0, points = 11 },
          { name = "lon", from = 0.0, to = 20.0, points = 6 },
        ]
        [prior]
        kernel = "rbf"
        lengthscale = 2000.0
        variance = 1e-20
        mean = "0.3 * sin(lon / 4) * cos(lat / 5)"
        """,
    )
    folder.run("run", "tropics.toml")
    lon, lat = np.meshgrid(*np.radians(np.linspace([0, -20], [20, 20], 11)).T)
    lon, lat, radius, step = lon[:, ::2], lat[:, ::2], 6371e3, 1e-4

    def height(lon, lat):
        return 0.3 * np.sin(np.degrees(lon) / 4) * np.cos(np.degrees(lat) / 5)

    def east(field, lon, lat):
        return (field(lon + step, lat) - field(lon - step, lat)) / (2 * step * radius * np.cos(lat))

    def north(field, lon, lat):
        return (field(lon, lat + step) - field(lon, lat - step)) / (2 * step * radius)

    def u(lon, lat):
        return -9.81 * north(height, lon, lat) / (2 * 7.292115e-5 * np.sin(lat + 1e-30))

    def v(lon, lat):
        return 9.81 * east(height, lon, lat) / (2 * 7.292115e-5 * np.sin(lat + 1e-30))

    curl = east(v, lon, lat) - north(lambda x, y: u(x, y) * np.cos(y), lon, lat) / np.cos(lat)
    for name, expected, units, standard_name in [
        (
            "eastward_current",
            u(lon, lat),
            "m s-1",
            "surface_geostrophic_eastward_sea_water_velocity",
        ),
        (
            "northward_current",
            v(lon, lat),
            "m s-1",
            "surface_geostrophic_northward_sea_water_velocity",
        ),
        ("current_speed", np.hypot(u(lon, lat), v(lon, lat)), "m s-1", "sea_water_speed"),
        ("vorticity", curl, "s-1", "ocean_relative_vorticity"),
    ]:
        folder.run("predict", "tropics.nc", "--of", name, "-o", "product.nc")
        expected = np.where(abs(lat) < np.radians(5), np.nan, expected)
        tolerance = 1e-4 * np.nanmax(abs(expected))
        np.testing.assert_allclose(folder.read("product.nc", "mean"), expected, atol=tolerance)
        with netCDF4.Dataset(folder / "product.nc") as file:
            assert (file["mean"].units, file["mean"].standard_name) == (units, standard_name)


def test_results_take_the_units_of_their_data(folder):
    rows = (folder / "gauges.csv").read_text()
    currents = {}
    for units in ("m", "cm", "degC"):
        folder.write("gauges.csv", rows.replace("sla", f"sla ({units})"))
        folder.run("run", "bay.toml")
        with netCDF4.Dataset(folder / "bay.nc") as file:
            assert (file["sd"].units, file["variance"].units) == (units, units + "2")
        words = ("predict", "bay.nc", "--of", "eastward_current", "-o", "u.nc")
        if units == "degC":
            assert "needs a height" in folder.refuse(*words)
        else:
            folder.run(*words)
            currents[units] = folder.read("u.nc", "mean")
    np.testing.assert_allclose(currents["cm"], currents["m"] / 100)


def test_the_curvature_of_a_mean_from_a_coarse_grid(folder):
    write_line(folder)
    nodes = np.arange(-3.0, 14)
    folder.grid("coarse.nc", {"x": nodes}, m=nodes**2)
    sets = ["--set", "grids.m.file=coarse.nc", "--set", "prior.mean=m"]
    folder.run("run", "line.toml", *sets, "--set", "prior.variance=1e-12", "-o", "line.nc")
    folder.run("predict", "line.nc", "--of", "lap(f)", "-o", "bend.nc")
    np.testing.assert_allclose(folder.read("bend.nc", "mean"), 2, atol=1e-3)


@pytest.mark.parametrize(
    ("setting", "asked", "warning"),
    [
        ("prior.kernel=matern32", ["--of", "d(f, x)"], "smoothed field"),
        ("basis.kind=dense", ["--refine", 2], "between its grid points"),
    ],
)
def test_error_bars_that_the_basis_cannot_fill_are_reported(folder, setting, asked, warning):
    write_line(folder)
    sets = ["--set", setting, "--set", "prior.lengthscale=0.2"]
    folder.run("run", "line.toml", *sets, "-o", "line.nc")
    assert "warning" not in folder.run("predict", "line.nc", "-o", "same.nc")
    assert warning in folder.run("predict", "line.nc", *asked, "-o", "more.nc", ranks=2)
