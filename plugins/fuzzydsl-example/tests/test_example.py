import pytest
from fuzzydsl_example import parabola, sugeno_weber, worst_miss

from fuzzydsl import laws


def test_parabola_satisfies_membership_laws():
    laws.check_membership(parabola, 3, 0.5)


@pytest.mark.parametrize("slack", [-0.5, 0, 4])
def test_sugeno_weber_satisfies_tnorm_laws(slack):
    laws.check_tnorm(sugeno_weber, slack=slack)


def test_worst_miss_satisfies_criterion_laws():
    laws.check_criterion(worst_miss)
