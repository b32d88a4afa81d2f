"""Write fuzzy rules in plain text, then check, run, tune and learn them."""

from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning
from fuzzydsl.display import SYSTEM_RENDERERS as _SYSTEM_RENDERERS
from fuzzydsl.plugins.facts import operator, where
from fuzzydsl.plugins.kinds import hookimpl
from fuzzydsl.plugins.operators import part
from fuzzydsl.plugins.registry import Registry
lazy from fuzzydsl.learning.adapt.adapt import adapt
lazy from fuzzydsl.learning.fit.estimators import FuzzyClassifier, FuzzyRegressor
lazy from fuzzydsl.learning.fit.fit import fit
lazy from fuzzydsl.learning.forecast.forecast import forecast
lazy from fuzzydsl.learning.impute.estimator import FuzzyImputer
lazy from fuzzydsl.learning.impute.impute import impute
lazy from fuzzydsl.learning.study.study import study
lazy from fuzzydsl.learning.tune.tune import tune
lazy from fuzzydsl.learning.workers import cluster
lazy from fuzzydsl.library import Library
lazy from fuzzydsl.loading import load, parse
lazy from fuzzydsl.reporting.pages.report import report
lazy from fuzzydsl.reporting.pages.systems import make_system_card as _make_system_card
lazy from fuzzydsl.reporting.plots.kinds import plot_system as _plot_system
lazy from fuzzydsl.system import System, check

__all__ = [
    "FuzzyClassifier",
    "FuzzyDSLError",
    "FuzzyDSLWarning",
    "FuzzyImputer",
    "FuzzyRegressor",
    "Library",
    "Registry",
    "System",
    "adapt",
    "check",
    "cluster",
    "fit",
    "forecast",
    "hookimpl",
    "impute",
    "load",
    "operator",
    "parse",
    "part",
    "report",
    "study",
    "tune",
    "where",
]

# The lambdas keep the imports lazy: reporting loads Matplotlib.
_SYSTEM_RENDERERS["plot"] = lambda *arguments: _plot_system(*arguments)
_SYSTEM_RENDERERS["html"] = lambda system: _make_system_card(system)._repr_html_()
