import numpy as np
from numpy.testing import assert_allclose

import fuzzydsl


def test_compiled_log_matches_numpy(recwarn):
    rng = np.random.default_rng(0)
    x = np.concatenate([np.exp(rng.uniform(-744, 709, 2000)), 1 + rng.normal(0, 1e-9, 100), [1, 0, -1]])
    actual = fuzzydsl.parse("INPUT x OUTPUT y ALWAYS y = max(log(x), -1000)", mode="compiled").evaluate(
        {"x": x}
    )["y"]
    with np.errstate(all="ignore"):
        assert_allclose(actual, np.maximum(np.log(x), -1000), rtol=5e-16)
