"""The sparse solver on the globe: its rates, 2 ranks against 1, and a model of a year's job."""

import sys
import time

import netCDF4
import numpy as np
from globe_model import LAYER_DAYS, ROWS_AN_UNKNOWN, Measured, report_model
from harness import ROOT, Bench, Cell, toml

LATITUDE = 67  # degrees: as far as the satellites go
KM_A_DEGREE = 111.2
TOPOGRAPHY_STEP = 0.5  # degrees


class Globe:
    """Gaussian rows over the ocean, as dense for their mesh as those of the modelled job."""

    def __init__(self, bench: Bench, degrees: float, layers: int) -> None:
        self.bench, self.layers, self.name = bench, layers, f"globe-{degrees:g}"
        days = LAYER_DAYS * (layers - 1)
        count = int(ROWS_AN_UNKNOWN * layers * 360 * 2 * LATITUDE / degrees**2)
        random, top = np.random.default_rng(2), np.sin(np.radians(LATITUDE))
        bench.write_rows(
            f"{self.name}-rows.nc",
            lat=np.degrees(np.arcsin(random.uniform(-top, top, count))),
            lon=random.uniform(-180, 180, count),
            time=np.sort(random.uniform(0, days, count)),
            value=random.normal(0, 1, count),
        )
        spacing = 1.01 * KM_A_DEGREE * degrees  # it is rounded down to whole steps of the grid
        tables = {
            "domain": {
                "file": "topo.nc",
                "inside": "topo < 0",
                "window": {"lat": [-LATITUDE, LATITUDE]},
                "axes": [{"name": "time", "from": 0, "to": days, "points": 2}],
            },
            "prior": {
                "kernel": "matern",
                "smoothness": 2,
                "time_kernel": "matern12",
                "lengthscale": {"space": 3 * spacing, "time": 25},
            },
            "basis": {"kind": "mesh", "spacing": {"space": spacing, "time": LAYER_DAYS}},
            "output": {"draws": 0},
            "condition": [{"kind": "gaussian", "data": f"{self.name}-rows.nc", "noise": 1}],
        }
        text = "".join(f"{name} = {toml(table)}\n" for name, table in tables.items())
        (bench.folder / f"{self.name}.toml").write_text(text)

    def run(self, ranks: int) -> Measured:
        path = self.bench.folder / "result.nc"
        path.unlink(missing_ok=True)
        process = self.bench.featureflow("run", f"{self.name}.toml", "-o", path.name, ranks=ranks)
        with netCDF4.Dataset(path) as result:
            counts = result["timings/sparse"].variables
            return Measured(
                **vars(process),
                layers=self.layers,
                sparse={name: float(count[...]) for name, count in counts.items()},
                collective_bytes=float(result["timings/collective_bytes"][...]),
                result_bytes=path.stat().st_size,
            )


def dgemm_rate(order: int) -> float:
    """The best of a few products by NumPy, in operations a second."""
    matrix, best = np.full((order, order), 0.5), np.inf
    for _ in range(5):
        began = time.perf_counter()
        matrix @ matrix
        best = min(best, time.perf_counter() - began)
    return 2 * order**3 / best


def one_core_rate(bench: Bench) -> float:
    code = f"import globe; print(globe.dgemm_rate({256 if bench.small else 2048}))"
    environment = {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(ROOT / "bench")}
    return float(bench.execute([sys.executable, "-B", "-c", code], **environment).output)


def report_rates(bench: Bench, runs: dict[int, Measured]) -> None:
    dgemm = one_core_rate(bench)
    rows: list[list[Cell]] = []
    for ranks, run in runs.items():
        for name, kind in (("factorisations", "factor"), ("solves", "solve")):
            flops, seconds = run.sparse[f"{kind}_flops"], run.sparse[f"{kind}_seconds"]
            rate = flops / seconds / ranks
            rows.append([name, ranks, flops / 1e9, seconds, rate / 1e9, 100 * rate / dgemm])
    bench.table(
        "The sparse solver against DGEMM",
        ["work", "ranks", "GFLOP", "seconds", "GFLOP/s a rank", "% of DGEMM"],
        rows,
        f"One core does {dgemm / 1e9:.1f} GFLOP/s in NumPy's DGEMM. One rank factors by CHOLMOD, "
        "and two by MUMPS. The operations are their own counts, and 4 for each entry of the factor "
        "and right-hand side. Solves take 32 of those at a time, and include their messages.",
    )


def measure(bench: Bench) -> None:
    bench.execute(["cdo", "-f", "nc", "topo", "topo.nc"])
    wide, long = (
        (Globe(bench, 6, 3), Globe(bench, 8, 5))
        if bench.small
        else (Globe(bench, 1, 5), Globe(bench, 3, 13))
    )
    one, two = wide.run(1), wide.run(2)
    apart = bench.side_by_side(f"{wide.name}.toml", {}).seconds
    bench.table(
        f"2 ranks against 1: the globe, {two.unknowns:,.0f} unknowns on {wide.layers} layers",
        ["seconds on 1", "seconds on 2", "efficiency", "of two independent jobs", "target"],
        [
            [
                one.seconds,
                two.seconds,
                one.seconds / (2 * two.seconds),
                one.seconds / apart,
                min(0.8, 0.9 * one.seconds / apart),
            ]
        ],
        "Whole processes, each run once.",
    )
    report_rates(bench, {1: one, 2: two})
    lat = bench.read("topo.nc", "lat")
    wet = np.count_nonzero(bench.read("topo.nc", "topo")[np.abs(lat) <= LATITUDE] < 0)
    report_model(bench, one, two, long.run(2), wet * TOPOGRAPHY_STEP**2)
