"""Runs and times whole processes, and reports tables."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import netCDF4
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Cell = str | float | None
Settings = Mapping[str, object]  # keys of the problem file; None removes one

REPEATS = 3  # of a timing that is compared with a peer's; odd, so that the median is a real run
# How many times faster this machine is than the 2.0 GHz Xeon on which GpGp was timed. On the AMD
# EPYC of docs/performance.md, both our jobs and PyTorch take about half of their time there.
XEON_FACTOR = 2.0
ROOT = Path(__file__).resolve().parents[1]
CORES = sorted(os.sched_getaffinity(0))[:2]
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


class BenchError(Exception):
    pass


@dataclass
class Process:
    seconds: float
    megabytes: float  # the peak resident memory of the largest process, so of one rank
    output: str


@dataclass
class Peer(Process):
    report: dict[str, Any]


@dataclass
class Run(Process):
    """A `featureflow run`, with what its result says of it."""

    features: int  # 0 for a whole model
    converged: bool
    lengthscale: float  # NaN unless there is just one
    phases: dict[str, float]  # seconds on rank 0
    collectives: float
    collective_bytes: float
    gradient_evaluations: float  # of the corrector, a chain


Timed = TypeVar("Timed", bound=Process)


def toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def as_options(settings: Settings) -> list[str]:
    return [f"--set={key}={'' if v is None else toml(v)}" for key, v in settings.items()]


def show(cell: Cell) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 999.5 else f"{cell:.3g}"


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(CORES)} cores of {names[0] if names else os.uname().machine}"


@dataclass
class Bench:
    """One part's tools. Its files live in a scratch folder, and leaving saves PART.json."""

    part: str
    program: str
    baseline_python: str
    output: Path
    small: bool
    repeats: int = REPEATS
    peer_repeats: int = REPEATS
    rows: Sequence[str] = ()  # of the table of peers; all if empty
    data: Path | None = None  # a folder of public data sets
    xeon_factor: float = XEON_FACTOR
    failures: list[str] = field(default_factory=list)
    tables: dict[str, list[dict[str, Cell]]] = field(default_factory=dict)
    commands: list[dict[str, object]] = field(default_factory=list)

    def __enter__(self) -> Self:
        self.output.mkdir(parents=True, exist_ok=True)
        self.scratch = tempfile.TemporaryDirectory(prefix=f"{self.part}-", dir=self.output)
        self.folder = Path(self.scratch.name)
        print(f"## {self.part}{' (small)' if self.small else ''}, on {machine()}\n", flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        kept = {key: getattr(self, key) for key in ("small", "tables", "failures", "commands")}
        text = json.dumps({"machine": machine()} | kept, indent=1)
        (self.output / f"{self.part}.json").write_text(text + "\n")
        self.scratch.cleanup()

    def execute(self, command: Sequence[object], **environment: str) -> Process:
        words = [str(word) for word in command]
        # The system's own count would start from this process's memory, which a child inherits.
        with tempfile.NamedTemporaryFile("r", dir=self.folder) as peak:
            began = time.perf_counter()
            done = subprocess.run(
                ["time", "--format=%M", f"--output={peak.name}", *words],
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            seconds = time.perf_counter() - began
            if done.returncode != 0:
                raise BenchError(f"{shlex.join(words)} failed:\n{done.stderr[-2000:]}")
            megabytes = int(peak.read()) * 1024 / 1e6
        log = done.stdout + done.stderr
        self.commands.append({"command": shlex.join(words), "seconds": seconds, "log": log})
        return Process(seconds, megabytes, done.stdout)

    def featureflow(self, *arguments: object, ranks: int = 2) -> Process:
        launcher = ["mpirun", "-n", ranks, "--bind-to", "none"]
        return self.execute([*launcher, self.program, *arguments], **MPI_ENVIRONMENT)

    def peer(self, script: str, *arguments: object) -> tuple[Process, dict[str, Any]]:
        """Runs a script of this folder, whose last line of output is JSON."""
        command = [self.baseline_python, "-B", ROOT / "bench" / script, *arguments]
        threads = str(len(CORES))
        process = self.execute(command, OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads)
        return process, json.loads(process.output.splitlines()[-1])

    def median_peer(self, script: str, *arguments: object) -> Peer:
        def once() -> Peer:
            process, report = self.peer(script, *arguments)
            return Peer(**vars(process), report=report)

        return self.median(once, self.peer_repeats)

    def run(self, problem: str, settings: Settings, ranks: int = 2, repeats: int = 1) -> Run:
        """The median of some runs, each of which writes result.nc."""
        return self.median(lambda: self.run_once(problem, settings, ranks), repeats)

    def side_by_side(self, problem: str, settings: Settings) -> Process:
        """The slower of two jobs of one rank each, which share nothing but the machine."""

        def job(number: int) -> Process:
            output = f"apart-{number}.nc"
            (self.folder / output).unlink(missing_ok=True)
            return self.featureflow("run", problem, "-o", output, *as_options(settings), ranks=1)

        with ThreadPoolExecutor(2) as pool:
            return max(pool.map(job, range(2)), key=lambda process: process.seconds)

    def median(self, measure: Callable[[], Timed], repeats: int | None = None) -> Timed:
        """The one of median time among some repeats, or the slower of the middle two."""
        timed = [measure() for _ in range(1 if self.small else repeats or self.repeats)]
        return sorted(timed, key=lambda process: process.seconds)[len(timed) // 2]

    def run_once(self, problem: str, settings: Settings, ranks: int) -> Run:
        result = self.folder / "result.nc"
        result.unlink(missing_ok=True)
        options = ["-o", result.name, *as_options(settings)]
        process = self.featureflow("run", problem, *options, ranks=ranks)
        with netCDF4.Dataset(result) as file:
            phases = file["timings/seconds"].variables
            evaluations = file["diagnostics"].variables.get("gradient_evaluations")
            weights = file["weights"].variables.get("coefficients")
            scale = file.variables.get("lengthscale")
            return Run(
                **vars(process),
                features=0 if weights is None else len(weights),
                converged=bool(file.converged),
                lengthscale=np.nan if scale is None else float(scale[...]),
                phases={name: float(seconds[...]) for name, seconds in phases.items()},
                collectives=float(file["timings/collective_calls"][...]),
                collective_bytes=float(file["timings/collective_bytes"][...]),
                gradient_evaluations=0 if evaluations is None else float(evaluations[...]),
            )

    def read(self, name: str, variable: str) -> Array:
        with netCDF4.Dataset(self.folder / name) as file:
            return np.asarray(np.ma.filled(file[variable][...].astype(float), np.nan))

    def write_rows(self, name: str, **columns: Array) -> None:
        with netCDF4.Dataset(self.folder / name, "w") as file:
            file.createDimension("row", len(next(iter(columns.values()))))
            for column, values in columns.items():
                file.createVariable(column, "f8", ("row",))[:] = values

    def require(self, holds: object, complaint: str) -> None:
        if not holds:
            self.failures.append(complaint)

    def table(
        self, title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]], note: str = ""
    ) -> None:
        self.tables[title] = [dict(zip(columns, row, strict=True)) for row in rows]
        print(f"### {title}\n")
        for line in (columns, ["---"] * len(columns), *rows):
            print("| " + " | ".join(map(show, line)) + " |")
        print(f"\n{note}\n" if note else "", flush=True)
