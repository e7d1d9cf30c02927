import problems
import pytest
from program import Folder


def with_problems(path):
    folder = Folder(path)
    for write in (problems.write_bay, problems.write_disc, problems.write_line):
        write(folder)
    return folder


@pytest.fixture
def folder(tmp_path):
    """Has bay.toml, disc.toml, line.toml and their data."""
    return with_problems(tmp_path)


@pytest.fixture(scope="session")
def bay(tmp_path_factory):
    """The same with bay.nc, solved on 2 ranks, and its log. Tests may only add files."""
    solved = with_problems(tmp_path_factory.mktemp("bay"))
    solved.log = solved.run("run", "bay.toml", ranks=2)
    return solved
