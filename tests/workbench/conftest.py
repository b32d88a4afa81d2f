import shutil

import pytest

from fuzzydsl.config import configure
from fuzzydsl.library import Library
from fuzzydsl.workbench.state.session import WorkbenchSession


@pytest.fixture
def root(tmp_path, examples_directory):
    """Return the working directory. The workbench must not access its parent."""
    (root := tmp_path / "work").mkdir()
    for name in ("tipper.fuzzy", "penguins.csv"):
        shutil.copy(examples_directory / name, root)
    return root


@pytest.fixture
def session(root):
    return WorkbenchSession(root, configure(), Library("models.sqlite"))
