"""Observes a sea full of eddies with altimeters, tide gauges and drifters.

Usage: generate.py FOLDER
"""

import sys
from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

KM_PER_DEGREE = 111.195
RANDOM = np.random.default_rng(7)
# The true sea: 300 waves whose sum has a length scale of 75 km and a standard deviation of 0.2 m.
WAVENUMBERS = RANDOM.normal(0, 1 / 75, (2, 300))
PHASES = RANDOM.uniform(0, 2 * np.pi, 300)


def height(lon: Array, lat: Array) -> Array:
    x, y = (lon - 154) * np.cos(np.radians(lat)), lat + 35.5
    angles = KM_PER_DEGREE * np.stack([x, y], axis=-1) @ WAVENUMBERS + PHASES
    return np.asarray(0.2 * np.sqrt(2 / PHASES.size) * np.cos(angles).sum(axis=-1))


def current(lon: Array, lat: Array) -> tuple[Array, Array]:
    """Eastward and northward, in m/s."""
    step = 1e-3
    factor = 9.81 / (1.458423e-4 * np.sin(np.radians(lat))) / (2e3 * step * KM_PER_DEGREE)
    north = height(lon, lat + step) - height(lon, lat - step)
    east = (height(lon + step, lat) - height(lon - step, lat)) / np.cos(np.radians(lat))
    return -factor * north, factor * east


def coast(lat: Array) -> Array:
    return 151.4 + 0.33 * (lat + 35)


def save(path: Path, columns: dict[str, Array]) -> None:
    """Writes the rows that lie in the mapped sea."""
    lon, lat = columns["lon"], columns["lat"]
    at_sea = (lon > coast(lat) + 0.1) & (lon < 158) & (abs(lat + 35.5) < 3.5)
    rows = np.stack([column[at_sea] for column in columns.values()], axis=1)
    np.savetxt(path, rows, "%.7g", ",", header=",".join(columns), comments="")


def observe_heights(path: Path) -> None:
    number, lat = np.meshgrid(np.arange(12.0), np.arange(-39, -32, 0.06), indexing="ij")
    heading = np.where(number % 2 == 0, 0.5, -0.5)
    lon = 150.3 + 1.6 * (number // 2) + heading * (lat + 35.5)
    errors = RANDOM.normal(0, 0.03, (12, 1)) + RANDOM.normal(0, 0.03, lat.shape)
    save(path, {"lon": lon, "lat": lat, "pass": number, "ssh": height(lon, lat) + errors})


def observe_gauges(path: Path) -> None:
    lat = np.linspace(-38.5, -32.5, 6)
    lon = coast(lat) + 0.15
    level = height(lon, lat) + RANDOM.normal(0, 0.015, 6) + RANDOM.normal(0, 0.005, 6)
    save(path, {"lon": lon, "lat": lat, "station": np.arange(6.0), "level": level})


def observe_drifters(path: Path) -> None:
    """Twelve drifters, carried for five days and heard from every six hours."""
    lon, lat = RANDOM.uniform(152.5, 157.5, 12), RANDOM.uniform(-38.5, -32.5, 12)
    fixes = []
    for hour in range(120):
        u, v = current(lon, lat)
        if hour % 6 == 0:
            fixes.append([lon, lat, u + RANDOM.normal(0, 0.05, 12), v + RANDOM.normal(0, 0.05, 12)])
        lon = lon + 3.6 * u / KM_PER_DEGREE / np.cos(np.radians(lat))
        lat = lat + 3.6 * v / KM_PER_DEGREE
    save(path, dict(zip(["lon", "lat", "u", "v"], np.array(fixes).swapaxes(0, 1), strict=True)))


def write_truth(path: Path) -> None:
    axes = {"lat": np.linspace(-39, -32, 71), "lon": np.linspace(150, 158, 81)}
    lon, lat = np.meshgrid(axes["lon"], axes["lat"])
    with netCDF4.Dataset(path, "w") as file:
        for name, nodes in axes.items():
            file.createDimension(name, nodes.size)
            file.createVariable(name, "f8", (name,))[:] = nodes
        for name, values in {"truth": height(lon, lat), "u": current(lon, lat)[0]}.items():
            file.createVariable(name, "f8", tuple(axes))[:] = values


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    observe_heights(folder / "heights.csv")
    observe_gauges(folder / "gauges.csv")
    observe_drifters(folder / "drifters.csv")
    write_truth(folder / "truth.nc")
