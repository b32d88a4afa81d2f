import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def oil_table():
    """Return a complete table: two kinds of oil, a skewed viscosity, an integer count and a noise column."""
    rng = np.random.default_rng(0)
    heavy = rng.random(160) < 0.5
    density = np.where(heavy, 930, 850) + rng.normal(0, 15, 160)
    return pd.DataFrame(
        {
            "kind": np.where(heavy, "heavy", "light oil"),
            "density": density.round(1),
            "viscosity": np.exp((density - 820) / 16 + rng.normal(0, 0.3, 160)).round(3),
            "cloud (°C)": ((density - 880) ** 2 / 200 - 20 + rng.normal(0, 1, 160)).round(2),
            "stages": np.rint((density - 780) / 30),
            "noise": rng.normal(0, 1, 160),
        }
    )


@pytest.fixture(scope="session")
def mask_cells():
    """Return a function that masks a fraction of a frame's or an array's cells, but never a whole row."""

    def mask_table(table, fraction=0.2, seed=1):
        missing_mask = np.random.default_rng(seed).random(table.shape) < fraction
        missing_mask[missing_mask.all(axis=1), 0] = False
        return (
            table.mask(missing_mask)
            if isinstance(table, pd.DataFrame)
            else np.where(missing_mask, np.nan, table)
        )

    return mask_table
