import numpy as np
import pytest

from fuzzydsl.tables.dates import are_compact_dates


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([20230131, 20240229, np.nan]), True),
        (["19991231", None], True),
        ([20230131, 20230229], False),
        ([20230131, 20235407], False),
        ([20230131.5], False),
        ([10010101], False),
        ([202301], False),
        ([np.nan], False),
    ],
)
def test_compact_dates_are_recognised_by_value(values, expected):
    assert are_compact_dates(values) is expected
