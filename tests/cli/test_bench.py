"""The benchmarks' command, on the part that needs neither PyTorch nor NumPyro."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from program import ENVIRONMENT, EXECUTABLE, PATIENCE, ROOT


@pytest.mark.skipif(not shutil.which("time"), reason="the benchmarks need GNU time")
def test_the_eigenvalues_agree_with_scipy(tmp_path):
    pytest.importorskip("scipy")
    subprocess.run(
        [ROOT / "bench/run", "eigen", "--small", "--program", EXECUTABLE, "--output", tmp_path],
        env=ENVIRONMENT | {"PYTHON": sys.executable},
        timeout=PATIENCE,
        check=True,
    )
    assert os.listdir(tmp_path) == ["eigen.json"]
    report = json.loads((tmp_path / "eigen.json").read_text())
    assert report["failures"] == []
    ((scipy, ours),) = report["tables"].values()
    assert ours["times faster"] == pytest.approx(scipy["seconds"] / ours["seconds"])
