"""What clusters do: poor file systems, the wrong launcher, another BLAS, signals, long waits."""

import errno
import os
import pty
import re
import select
import signal
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from checkpoints import CHECKPOINT
from program import EXECUTABLE, MPIEXEC, PATIENCE, finish, wait_for_writing

POOR_FILE_SYSTEM = os.environ.get(
    "POOR_FILE_SYSTEM", str(Path(EXECUTABLE).parent / "tests/libpoor_file_system.so")
)
ENOTSUPP = 524  # the kernel's own, which Cray's DVS lets out
ENDLESS = ["run", "disc.toml", "--set", "sampler.method=monte-carlo"]
ENDLESS += ["--set", "sampler.steps=1000000", "--set", "checkpoint.every=1e9"]


def poor(folder, error):
    """The environment in which the folder has no locks and no fallocate."""
    environment = {
        "LD_PRELOAD": POOR_FILE_SYSTEM,
        "POOR_FOLDER": str(folder.path.resolve()),
        "POOR_ERRNO": str(error),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    lock = "import fcntl; fcntl.flock(open('line.csv'), fcntl.LOCK_SH)"
    assert f"Errno {error}" in finish(folder.launch([sys.executable, "-c", lock], environment)).text
    return environment


def write_compound(folder):
    """line.csv as a table that netCDF cannot read alone, so that HDF5 opens it too."""
    with h5py.File(folder / "line.h5", "w") as file:
        file["rows"] = np.array([(2.0, 1.0), (7.0, -0.5)], [("x", "f8"), ("value", "f8")])
    return ["run", "line.toml", "--set", "condition.0.data=line.h5"]


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.ENOTSUP, errno.ENOLCK, ENOTSUPP])
def test_a_run_without_locks_or_fallocate(folder, error):
    folder.run(*write_compound(folder), environment=poor(folder, error))
    np.testing.assert_allclose(folder.read("line.nc", "mean")[[10, 35]], [1, -0.5], atol=0.1)


@pytest.mark.parametrize("mpi_io", ["ompio", "^ompio"])
def test_ranks_write_without_locks_in_a_folder_with_a_colon(folder, mpi_io):
    (folder / "2022-01-05T12:00").mkdir()
    result = "2022-01-05T12:00/bay:1.nc"
    environment = poor(folder, errno.ENOSYS) | {"OMPI_MCA_io": mpi_io}
    folder.run("run", "bay.toml", "-o", result, ranks=2, environment=environment)
    assert os.listdir(folder / "2022-01-05T12:00") == ["bay:1.nc"]
    folder.run("run", "bay.toml")
    np.testing.assert_allclose(
        folder.read(result, "draws"), folder.read("bay.nc", "draws"), atol=1e-5
    )
    folder.run("predict", result, "-o", "ufs:again.nc", ranks=3, environment=environment)
    np.testing.assert_allclose(
        folder.read("ufs:again.nc", "draws"), folder.read("bay.nc", "draws"), atol=1e-5
    )


def test_stored_files_are_read_without_locks(folder):
    options = {"environment": poor(folder, errno.ENOLCK) | {"HDF5_USE_FILE_LOCKING": "TRUE"}}
    cached = ["run", "disc.toml", "--set", "basis.cache=cache.nc"]
    cached += ["--set", "learning.parameters=[]"]
    folder.run(*cached, **options)
    assert "using the cached" in folder.run(*cached, **options)
    folder.run("predict", "disc.nc", "-o", "again.nc", **options)
    folder.run("plot", "again.nc", **options)


def test_an_input_that_is_being_written_is_refused(folder):
    words = write_compound(folder)
    with h5py.File(folder / "line.h5", "a", locking=True):
        unset = {"HDF5_USE_FILE_LOCKING": ""}
        assert "still being written" in folder.refuse(*words, environment=unset)
        folder.run(*words, environment={"HDF5_USE_FILE_LOCKING": "FALSE"})


# Without SLURM_NODELIST, Open MPI starts as a job of one rank, as it does under the wrong PMI.
@pytest.mark.parametrize(
    "size, rank, advice",
    [("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "--mpi=pmix"), ("PMI_SIZE", "PMI_RANK", "--version")],
)
def test_processes_that_mpi_did_not_join_are_refused(folder, size, rank, advice):
    processes = [
        folder.start("run", "line.toml", environment={size: "2", rank: str(index)})
        for index in range(2)
    ]
    first, second = map(finish, processes)
    assert first.status == second.status == 2 and first.text.count("error: ") == 1
    assert "2 processes" in first.text and advice in first.text
    assert "error" not in second.text and not (folder / "line.nc").exists()


@pytest.mark.parametrize(
    "launcher, variables",
    [
        ([], {"SLURM_NTASKS": "8", "SLURM_PROCID": "0", "SLURM_ARRAY_TASK_ID": "3"}),  # sbatch
        ([], {"SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "1"}),  # srun -n 1
        ([], {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PTY_PORT": "1", "SLURM_TASK_PID": "1"}),
        ([MPIEXEC, "-n", 1], {"SLURM_STEP_NUM_TASKS": "8"}),  # srun started mpirun's daemons
    ],
)
def test_one_rank_within_an_allocation_runs(folder, launcher, variables):
    finished = finish(folder.launch([*launcher, EXECUTABLE, "run", "line.toml"], variables))
    assert finished.status == 0 and (folder / "line.nc").exists(), finished.text


def wait_for_line(process, words):
    while words not in (line := process.stdout.readline()):
        assert line, f"the run ended before it said '{words}'"


def test_sigterm_saves_the_work(folder):
    process = folder.start(*ENDLESS)
    wait_for_line(process, "round")
    process.terminate()
    process.terminate()  # as timeout does
    finished = finish(process)
    assert finished.status == 75 and finished.text.count("SIGTERM") == 1
    assert "--resume" in finished.text and (folder / CHECKPOINT).exists()
    assert not folder.leftovers()


def test_sigterm_in_the_eigensolve_saves_the_eigenbasis(folder):
    folder.run("basis", "disc.toml", "--set", "domain.inside=x^2 + y^2 < 0.5", "-o", "other.nc")
    process = folder.start(*ENDLESS, "--set", "basis.cache=other.nc")
    wait_for_line(process, "computing another")
    process.terminate()
    assert finish(process).status == 75
    with h5py.File(folder / CHECKPOINT) as file:
        assert "eigenbasis" in file["run/state"]


def test_sigterm_to_mpirun_saves_the_work_if_it_waits(folder):
    waits = {"OMPI_MCA_odls_base_sigkill_timeout": "3"}
    process = folder.start(*ENDLESS, ranks=2, environment=waits)
    wait_for_line(process, "round")
    process.terminate()
    finish(process)
    with h5py.File(folder / CHECKPOINT) as file:
        assert "eigenbasis" in file["run/state"]


def test_sigterm_ends_a_run_that_reaches_no_pause(folder):
    noting = ["sh", "-c", 'echo $$ >$0; exec "$@"']
    ranks = [["-n", 1, *noting, name, EXECUTABLE, *ENDLESS] for name in ("first", "second")]
    process = folder.launch([MPIEXEC, *ranks[0], ":", *ranks[1]], {"FEATUREFLOW_GRACE": "1"})
    wait_for_line(process, "round")
    os.kill(int((folder / "second").read_text()), signal.SIGSTOP)  # the first waits for it
    os.kill(int((folder / "first").read_text()), signal.SIGTERM)
    finished = finish(process)
    assert finished.status == 128 + signal.SIGTERM and "within 1 s" in finished.text
    assert not (folder / CHECKPOINT).exists()


def test_a_grace_that_is_no_number(folder):
    message = folder.refuse("run", "line.toml", environment={"FEATUREFLOW_GRACE": "5m"})
    assert "FEATUREFLOW_GRACE" in message and "seconds" in message


def start_stalled(folder, name="stalled", **options):
    """A run that waits within one read, of its problem, and the stream that would feed it."""
    os.mkfifo(folder / f"{name}.toml")
    process = folder.start("run", f"{name}.toml", **options)
    return process, open(folder / f"{name}.toml", "w")


def test_sigterm_ends_a_run_that_has_nothing_to_save(folder):
    process, feed = start_stalled(folder)
    with feed:
        process.terminate()
        assert finish(process).status == -signal.SIGTERM


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_while_predicting_leaves_no_file(folder, number):
    folder.run("run", "line.toml")
    process = folder.start(
        *["predict", "line.nc", "--refine", "20000", "-o", "fine.nc"],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    wait_for_writing(folder, process)
    process.send_signal(number)
    assert finish(process).status == -number
    assert not folder.leftovers() and not (folder / "fine.nc").exists()


def listen(terminal, pattern):
    """All that the terminal shows, until that has `pattern`."""
    shown = ""
    while not re.search(pattern, shown):
        assert select.select([terminal], [], [], PATIENCE)[0], shown
        shown += os.read(terminal, 1000).decode()
    return shown


def test_terminals_hear_of_a_silent_phase_and_logs_are_spared(folder):
    terminals = {kind: pty.openpty() for kind in ("xterm", "dumb")}
    with open(folder / "log", "w") as log:
        runs = [start_stalled(folder, "logged", stderr=log, environment={"TERM": "xterm"})]
    for kind, (_, theirs) in terminals.items():
        runs.append(start_stalled(folder, kind, stderr=theirs, environment={"TERM": kind}))
    try:
        redrawn = listen(terminals["xterm"][0], r"(\rreading: \d+ s so far.*){2}")
        plain = listen(terminals["dumb"][0], r"reading: \d+ s so far\r\n")
        logged = (folder / "log").read_text()
    finally:
        for _, feed in runs:
            with feed:
                feed.write((folder / "line.toml").read_text())
    assert [finish(process).status for process, _ in runs] == [0, 0, 0]
    for ends in terminals.values():
        for end in ends:
            os.close(end)
    assert "\n" not in redrawn and "\033" not in plain
    assert int(re.findall(r"\d+", plain)[0]) < 10 and not re.search(r" \d s so far", logged)


# Debian's other build of OpenBLAS. Clusters and conda environments often have this kind.
OPENMP_BLAS = ":".join(map(str, Path("/usr/lib").glob("*/openblas-openmp")))
CUBE = """
    domain.axes = [
      { name = "x", from = 0, to = 1, points = 7 },
      { name = "y", from = 0, to = 1, points = 7 },
      { name = "z", from = 0, to = 1, points = 7 },
    ]
    prior = { kernel = "matern12", lengthscale = 0.3 }
    basis = { kind = "mesh", boundary = "none", spacing = 0.2 }
    condition = [{ kind = "gaussian", data = "rows.csv", noise = 0.5 }]
"""


@pytest.mark.skipif(not OPENMP_BLAS, reason="libopenblas0-openmp is not installed")
@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_mesh_is_factored_with_a_blas_that_uses_openmp(folder, threads):
    folder.table("rows.csv", x=[0.5, 0.2], y=[0.5, 0.3], z=[0.5, 0.4], value=[1, 0])
    folder.write("cube.toml", CUBE)
    folder.run("run", "cube.toml", "-o", "usual.nc")
    environment = {"LD_LIBRARY_PATH": OPENMP_BLAS, "OPENBLAS_NUM_THREADS": threads}
    folder.run("run", "cube.toml", environment=environment)
    found, wanted = (folder.read(name, "mean") for name in ("cube.nc", "usual.nc"))
    np.testing.assert_allclose(found, wanted, atol=1e-9)
