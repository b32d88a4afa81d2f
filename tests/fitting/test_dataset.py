import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fuzzydsl import FuzzyDSLError
from fuzzydsl.config.settings import configure
from fuzzydsl.learning.data.dataset import Dataset
from fuzzydsl.learning.data.scaling import Standardiser
from fuzzydsl.learning.data.splits import make_folds, split_holdout
from fuzzydsl.model.variables import Variable
from fuzzydsl.tables import as_table


def test_other_table_is_encoded_with_the_training_labels_and_sentinels():
    columns = {"x": [-999, -999, *np.linspace(1, 2, 18)], "size": ["big", "10", "2", "big"] * 5}
    dataset = Dataset.from_table(columns, configure(None))
    size, _ = dataset.read_column(Variable(role="input", name="size"))
    assert size.labels == ("2", "10", "big")
    other = dataset.with_table(as_table({"x": [1.0, -999, None], "size": ["big", "new", None]}))
    for variable, first_value in (Variable(role="input", name="x"), 1), (size, 2):
        values, is_excluded = other.encode_column(variable)
        assert_array_equal(values, [first_value, np.nan, np.nan])
        assert is_excluded.tolist() == [False, True, False]


def test_magnitude_error_names_the_source_row_in_a_subset():
    dataset = Dataset.from_table({"x": [1.5, 2.5, 1e90]}, configure(None))
    with pytest.raises(FuzzyDSLError) as raised:
        dataset.with_table(dataset.table.take([2, 0])).read_numbers("x")
    [diagnostic] = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.location) == ("not-finite", "the table, row 3, column `x`")


def test_folds_partition_the_rows_and_are_stratified():
    labels = np.repeat([0.0, 1.0], [16, 4])
    folds = make_folds(np.arange(20), 4, np.random.default_rng(0), strata=[labels])
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(20))
    assert [labels[fold].sum() for fold in folds] == [1, 1, 1, 1]


@pytest.mark.parametrize(("fraction", "expected"), [(0.25, [15, 16, 17, 18, 19]), (0.1, [])])
def test_ordered_holdout_is_the_last_rows_or_empty_if_too_small(fraction, expected):
    _, held_out = split_holdout(np.arange(20), fraction, np.random.default_rng(0), is_ordered=True)
    assert held_out.tolist() == expected


def test_standardiser_maps_a_constant_column_to_zero():
    values = np.array([[1.0, 7.0], [3.0, 7.0]])
    assert_allclose(Standardiser.from_values(values).transform(values), [[-1, 0], [1, 0]])
