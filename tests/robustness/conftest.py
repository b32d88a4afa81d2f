import shutil

import numpy as np
import pytest


@pytest.fixture
def write_tips_table(tmp_path, examples_directory):
    """Write `tipper.fuzzy` and `tips.csv`. The result rewrites the table with a `scale` or an `outlier`."""
    shutil.copy(examples_directory / "tipper.fuzzy", tmp_path)

    def write_table(scale=(1, 1, 1), outlier=None):
        inputs = np.random.default_rng(0).uniform(1, 9, (30, 2))
        cells = np.column_stack([inputs, inputs @ [2, 1]]) * scale
        cells[7, 1] = np.nan
        cells[3, 2] = outlier or cells[3, 2]
        np.savetxt(tmp_path / "tips.csv", cells, delimiter=",", header="service,food,tip", comments="")

    write_table()
    return write_table
