import shutil

import pytest
from support import tilewood


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A simulated archive of four tiles, with its finished run in `out`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("simulated") / "archive"
    tilewood("simulate", folder, "--size", 72, "--dates", 36)
    tilewood("run", folder / "config.yaml")
    return folder


@pytest.fixture
def archive(simulated, tmp_path):
    """A copy of it, without the run, for a test to change."""
    return shutil.copytree(simulated, tmp_path / "archive", ignore=shutil.ignore_patterns("out"))
