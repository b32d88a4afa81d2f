import numpy as np
import pytest


@pytest.fixture
def table():
    x = np.random.default_rng(0).uniform(size=(5, 60))
    columns = dict(zip("abcd", x, strict=False))
    return columns | {"y": np.sin(4 * x[0]) + x[1] + 0.1 * x[4]}


@pytest.fixture
def table_file(table, tmp_path):
    path = tmp_path / "table.csv"
    np.savetxt(path, np.transpose(list(table.values())), delimiter=",", header=",".join(table), comments="")
    return path
