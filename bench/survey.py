"""The simulated survey of examples/sea-level, and the two jobs that map it."""

import json
import shutil

from harness import ROOT, Bench, Run, Settings, as_options

PROBLEM = "sea-level.toml"
STEPS = 100  # of the paper's sampler
TRUE_PRIOR: dict[str, object] = {"prior.lengthscale": 75.0, "prior.variance": 0.025}
# Appendix D.3.3, at the true prior.
PAPER = TRUE_PRIOR | {
    "learning": None,
    "basis": {"kind": "fourier", "features": 512},
    "sampler.method": "monte-carlo",
    "sampler.steps": STEPS,
    "sampler.bridge_draws": 1,
    "sampler.clip": 1000,
}
SMALL_SEA = [
    {"name": "lat", "from": -37.0, "to": -34.0, "points": 16},
    {"name": "lon", "from": -134.0, "to": -131.0, "points": 16},
]


class Survey:
    """Echoes over one true sea, whatever their number."""

    def __init__(self, bench: Bench, shots: int | None = None) -> None:
        self.bench = bench
        self.shots = shots or (1000 if bench.small else 63_458)
        self.file = f"echoes-{self.shots}.nc"
        self.common: dict[str, object] = {"condition.0.data": self.file}
        if bench.small:
            self.common |= {"domain.axes": SMALL_SEA, "prior.lengthscale": 90.0}
        shutil.copy(ROOT / "examples/sea-level/problem.toml", bench.folder / PROBLEM)
        options = as_options(self.common | TRUE_PRIOR)
        bench.featureflow("simulate", PROBLEM, "--shots", self.shots, "-o", self.file, *options)

    def default_job(self, changes: Settings | None = None, ranks: int = 2, repeats: int = 1) -> Run:
        return self.bench.run(PROBLEM, {**self.common, **(changes or {})}, ranks, repeats)

    def paper_job(self, changes: Settings | None = None, ranks: int = 2, repeats: int = 1) -> Run:
        return self.default_job({**PAPER, **(changes or {})}, ranks, repeats)

    def forget_eigenbasis(self) -> None:
        (self.bench.folder / "basis.nc").unlink(missing_ok=True)

    def track_error(self) -> float:
        """The RMSE of the last result at the shots, in cm."""
        return self.error("--at", self.file, "--value", "truth")

    def field_error(self) -> float:
        return self.error("--map", "truth.nc")

    def error(self, *against: str) -> float:
        self.bench.featureflow("score", "result.nc", *against, "-o", "scores.json")
        return 100 * float(json.loads((self.bench.folder / "scores.json").read_text())["rmse"])
