import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.analysis.shapley import make_shapley_design
from fuzzydsl.reporting.pages.fill_explanation import describe_fill


@pytest.mark.parametrize("player_count", [2, 5, 40])
def test_shapley_values_split_a_pairwise_interaction_equally(player_count):
    effects = np.arange(player_count, dtype=float)
    subsets, weights = make_shapley_design(player_count, np.random.default_rng(0))
    values = (7 + subsets @ effects + 6 * subsets[:, :2].all(axis=1)) @ weights
    np.testing.assert_allclose(values, effects + 3 * (effects < 2), atol=1e-12)


@pytest.mark.parametrize("noise_count", [1, 20])
def test_contributions_match_the_terms_of_a_linear_target(noise_count):
    features = np.random.default_rng(0).normal(size=(800, 2 + noise_count))
    features[0, :2] = 1.0, -1.5
    table = {f"x{index}": column for index, column in enumerate(features.T)}
    table["y"] = np.r_[np.nan, 10 + features[1:, :2] @ [4.0, 2.0]]
    result = fuzzydsl.impute(table)
    explanation = result.explain(0, "y")
    first, second, *_ = explanation.contributions
    assert (first.column, second.column) == ("x0", "x1")
    assert [first.contribution, second.contribution] == pytest.approx([4, -3], abs=0.4)
    total = explanation.baseline + sum(cell.contribution for cell in explanation.contributions)
    assert explanation.fill == result.data["y"][0] == pytest.approx(total)
    assert len(describe_fill(explanation).render_text().splitlines()) <= 15


def test_label_is_attributed_to_the_cell_that_determines_it():
    size, noise = np.random.default_rng(0).uniform(size=(2, 300))
    size[0] = 0.95
    labels = [None, *np.where(size[1:] > 0.7, "large", "small").tolist()]
    explanation = fuzzydsl.impute({"size": size, "noise": noise, "class": labels}).explain(0, "class")
    assert (explanation.fill, explanation.baseline) == ("large", pytest.approx(np.mean(size > 0.7), abs=0.04))
    assert explanation.contributions[0] == ("size", 0.95, pytest.approx(1 - explanation.baseline, abs=0.05))
