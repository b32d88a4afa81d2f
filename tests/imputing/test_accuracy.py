import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from fuzzydsl import FuzzyDSLError, FuzzyDSLWarning, FuzzyImputer
from fuzzydsl.learning.data.splits import mask_one_cell_per_row, mask_random_cells
from fuzzydsl.learning.impute.simulation import simulate
from fuzzydsl_builtin.imputers.clusters import imputer


def compute_fill_rmse(filled, actual, incomplete):
    return np.sqrt(np.mean((np.asarray(filled) - np.asarray(actual))[np.isnan(np.asarray(incomplete))] ** 2))


def make_gaussian_pair(row_count=1500):
    """Return a complete and an incomplete table in which y given x has standard deviation 0.6."""
    table = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], row_count)
    incomplete = table.copy()
    incomplete[::3, 1] = np.nan
    return table, incomplete


def test_gaussian_fills_reach_and_report_bayes_error():
    table, incomplete = make_gaussian_pair()
    result = FuzzyImputer().fit(incomplete).impute(incomplete)
    assert compute_fill_rmse(result.table.to_native(), 0.8 * table[:, [0, 0]], incomplete) < 0.1
    assert result.errors()["x1"].error == pytest.approx(0.6, abs=0.05)
    assert result.errors()["x1"].verdict == "fair"


@pytest.mark.parametrize(("level", "half_width"), [(0.9, 1.645 * 0.6), (0.5, 0.674 * 0.6)])
def test_gaussian_interval_width_matches_normal_quantile(level, half_width):
    table, incomplete = make_gaussian_pair()
    lower_bounds, upper_bounds = (
        FuzzyImputer(config={"impute": {"level": level}})
        .fit(incomplete)
        .impute(incomplete)
        .compute_intervals()
    )
    assert np.nanmean(upper_bounds - lower_bounds) / 2 == pytest.approx(half_width, rel=0.12)
    assert ((lower_bounds <= table) & (table <= upper_bounds)).sum() / 500 == pytest.approx(level, abs=0.05)


def test_interval_width_follows_heteroscedastic_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 800)
    table = np.column_stack([x, rng.normal(0, np.where(x > 0, 1, 0.1))])
    table[::4, 1] = np.nan
    lower_bounds, upper_bounds = FuzzyImputer().fit(table).impute(table).compute_intervals()
    assert np.nanmean((upper_bounds - lower_bounds)[x > 0.3]) > 3 * np.nanmean(
        (upper_bounds - lower_bounds)[x < -0.3]
    )


def test_nonlinear_relation_is_learned():
    x = np.linspace(-3, 3, 400)
    table = np.column_stack([x, np.cos(2 * x)])
    incomplete = np.where((np.arange(400) % 5 == 2)[:, None] & [False, True], np.nan, table)
    assert compute_fill_rmse(FuzzyImputer().fit_transform(incomplete), table, incomplete) < 0.08


def test_heavy_tailed_column_has_small_log_error(oil_table):
    incomplete = oil_table.assign(viscosity=(oil_table.viscosity**2).mask(oil_table.index % 4 == 0))
    result = FuzzyImputer().fit(incomplete).impute(incomplete)
    log_residuals = np.log(result.table.to_native().viscosity / oil_table.viscosity**2)[::4]
    # The noise in these logarithms has standard deviation 0.6.
    assert abs(log_residuals.median()) < 0.4
    assert log_residuals.abs().median() < 0.7
    assert result.errors()["viscosity"].verdict == "good on a log scale"


def test_donors_reduce_error_on_repeated_batches(mask_cells):
    table = np.repeat(np.random.default_rng(0).normal(size=(100, 4)).round(3), 4, axis=0)
    incomplete = mask_cells(table)
    donor_rmse, cluster_rmse = (
        compute_fill_rmse(
            FuzzyImputer({"name": "clusters", "precedents": use_donors}).fit_transform(incomplete),
            table,
            incomplete,
        )
        for use_donors in (True, False)
    )
    assert donor_rmse < 0.6 * cluster_rmse


def test_table_without_complete_rows_is_filled(oil_table):
    table = oil_table[["density", "cloud (°C)", "stages", "viscosity"]]
    incomplete = table.mask(np.arange(160)[:, None] % 4 == np.arange(4))
    filled = FuzzyImputer().fit_transform(incomplete)
    assert compute_fill_rmse(filled.density, table.density, incomplete.density) < 0.2 * table.density.std()


def test_wide_table_groups_correlated_columns(mask_cells):
    rng = np.random.default_rng(0)
    base_columns = rng.normal(size=(120, 35))
    table = np.hstack([base_columns, base_columns + rng.normal(0, 0.05, base_columns.shape)])
    incomplete = mask_cells(table, 0.03)
    filled = FuzzyImputer({"name": "clusters", "rules": [1], "logarithms": False}).fit_transform(incomplete)
    assert compute_fill_rmse(filled, table, incomplete) < 0.55


def test_row_sampling_retains_sparse_column(monkeypatch):
    monkeypatch.setattr(imputer, "MAX_TRAINING_ROWS", 50)
    monkeypatch.setattr(imputer, "MIN_VALUES_PER_COLUMN", 60)
    x = np.random.default_rng(0).uniform(0, 1, 5000)
    incomplete = np.column_stack([x, np.where(np.arange(5000) < 60, 2 * x, np.nan)])
    assert np.abs(FuzzyImputer().fit_transform(incomplete)[:, 1] - 2 * x).mean() < 0.05


def test_inputs_outside_support_are_clipped():
    age = np.linspace(0, 20, 200)
    frame = pd.DataFrame({"age": age, "stage": np.where(age >= 10, (age - 13) ** 2, np.nan)})
    with pytest.warns(FuzzyDSLWarning, match="100 rows .* outside the range in which `stage` is known"):
        filled = FuzzyImputer().fit_transform(frame)
    assert filled.stage[:100].nunique() == 1
    assert filled.stage[0] == pytest.approx(9, abs=3)


def test_wine_simulation_outperforms_mean_with_nominal_coverage():
    result = simulate(load_wine().data, {"impute": {"hide": 0.2}}, intervals=True)
    assert result.plain_error == pytest.approx(1, abs=0.08)
    assert result.error < 0.76
    assert 0.85 <= result.coverage <= 0.95


def test_simulation_masks_one_cell_per_row_and_identifies_noise_column(oil_table):
    result = simulate(oil_table)
    ratios = {column.column: column.ratio for column in result.columns}
    assert result.cells == len(oil_table)
    assert ratios["density"] < 0.25
    assert ratios["noise"] > 0.9


def test_seed_masks_same_cells_for_every_variant(oil_table):
    first, second = (simulate(oil_table, {"method": {"rules": rules}}) for rules in ([1], [3]))
    assert first.plain_error == second.plain_error
    assert first.error != second.error


def test_table_without_maskable_cells_is_rejected():
    with pytest.raises(FuzzyDSLError, match="no cell that can be hidden"):
        simulate({"a": [1.5, 2.5, 4.5]})


def test_masking_retains_one_value_per_row_and_two_per_column():
    values = np.array([[1, 5, np.nan], [1, 6, 2], [1, 7, 3], [2, np.nan, np.nan], [1, 8, 4.0]])
    for seed in range(20):
        rng = np.random.default_rng(seed)
        for hidden_mask in (
            mask_random_cells(values, [0, 1, 2], 0.95, rng),
            mask_one_cell_per_row(values, [0, 1, 2], rng),
        ):
            remaining = pd.DataFrame(values).mask(hidden_mask)
            assert hidden_mask.any()
            assert not np.isnan(values[hidden_mask]).any()
            assert remaining.count(axis=1).min() >= 1
            assert remaining.nunique().min() >= 2


def test_real_table_error_is_below_missforest(reference_data_directory):
    # The errors of scikit-learn's IterativeImputer with a random forest, on the same masked cells.
    for name, reference_rmse in {
        "complete/concrete": 0.519,
        "complete/oils": 0.695,
        "awkward/oils_rawvisc": 0.735,
    }.items():
        table = pd.read_csv(reference_data_directory / f"data/{name}.csv").to_numpy(float)
        hidden_mask = np.random.default_rng(0).random(table.shape) < 0.2
        hidden_mask[hidden_mask.all(axis=1), 0] = False
        incomplete, stds = np.where(hidden_mask, np.nan, table), table.std(axis=0)
        assert (
            compute_fill_rmse(FuzzyImputer().fit_transform(incomplete) / stds, table / stds, incomplete)
            < reference_rmse
        )
