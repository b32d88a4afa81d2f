"""The only module of the core that names built-in plugins."""

#: The defaults of `USE`. Aggregation and defuzzifier depend on the kind of consequent.
OPERATORS = {"tnorm": "minimum", "snorm": "maximum", "implication": "minimum", "negation": "standard"}
OUTPUT_OPERATORS = {
    "sets": {"aggregation": "maximum", "defuzzifier": "centroid"},
    "values": {"aggregation": "sum", "defuzzifier": "weighted_average"},
    "sums": {"aggregation": "sum", "defuzzifier": "weighted_sum"},
    "labels": {"aggregation": "maximum", "defuzzifier": "centroid"},
}

#: The shape of the terms that `TERMS` lists.
PARTITION_SHAPE = "triangle"

#: The shape of the first and last terms of a learned partition.
SHOULDER_SHAPE = "ramp"
#: The shape that preserves any piecewise-linear term when its range is widened.
POLYLINE_SHAPE = "points"
MIN_FUNCTION, MAX_FUNCTION = "min", "max"
WEIGHTED_AVERAGE_OPERATORS = {"tnorm": "product", "defuzzifier": "weighted_average"}
WEIGHTED_SUM_OPERATORS = {"tnorm": "product", "defuzzifier": "weighted_sum"}
#: The norms that evaluate the antecedents of an expert's hints.
HINT_OPERATORS = {"tnorm": "product", "snorm": "probabilistic_sum"}

CRITERION = "rmse"
OPTIMISER = "evolution_strategy"
FIT_METHOD = "auto"
FORECAST_METHOD = "self_organising"

IMPUTER = "clusters"
SINGLETON_SHAPE = "singleton"
ROUND_FUNCTION = "round"
