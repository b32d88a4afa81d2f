"""Everything that a plugin may import, besides the public names of `fuzzydsl`.

The imports are lazy, so a plugin loads only the parts of fuzzydsl that it uses.
"""

lazy from fuzzydsl.arrays import Array, Indices, Mask
lazy from fuzzydsl.config import Config
lazy from fuzzydsl.diagnostics import Diagnostic, Source, Span, make_error
lazy from fuzzydsl.engine import DescentSchedule, GradientDescent, RuleStrength, compile_queries
lazy from fuzzydsl.formats.report import FormatReport
lazy from fuzzydsl.language.printer import print_operator_call
lazy from fuzzydsl.learning.fit.calibration import calibrate_scores
lazy from fuzzydsl.learning.fit.problem import Factor, Hint, MethodReport, MethodResult, TrainingData
lazy from fuzzydsl.learning.fit.ridge import fit_ridge
lazy from fuzzydsl.learning.impute.method import (
    ColumnDomain,
    Estimates,
    FittedImputer,
    HoldoutPredictions,
    ImputationData,
)
lazy from fuzzydsl.learning.linear_algebra import TruncatedSVD
lazy from fuzzydsl.learning.optimisation.population import tabulate_population
lazy from fuzzydsl.learning.optimisation.problem import OptimisationProblem
lazy from fuzzydsl.learning.parallel import run_tasks
lazy from fuzzydsl.learning.permutation import compute_permutation_effects
lazy from fuzzydsl.learning.progress import ProgressCallback, ProgressEvent, scale_progress, split_progress
lazy from fuzzydsl.learning.tune.tune import TuneResult
lazy from fuzzydsl.model.builder import RuleBaseBuilder
lazy from fuzzydsl.model.curves import make_curve
lazy from fuzzydsl.model.formulas import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
    make_linear_formula,
)
lazy from fuzzydsl.model.nodes import OperatorCall
lazy from fuzzydsl.model.rounding import round_knots, round_range_outward, round_significant, rounded
lazy from fuzzydsl.model.rulebase import RuleBase, Statement
lazy from fuzzydsl.model.rules import (
    MISSING,
    NOT,
    And,
    Assignment,
    Clause,
    Condition,
    Not,
    Or,
    Rule,
    get_conjuncts,
    iter_clauses,
    make_term_list,
)
lazy from fuzzydsl.model.shapes import TermShape
lazy from fuzzydsl.model.statements import BlockHeader, SystemHeader, UseSetting, UseStatement
lazy from fuzzydsl.model.structure import ResolvedRuleBase
lazy from fuzzydsl.model.terms import make_term_names, row_of_triangles
lazy from fuzzydsl.model.transform import transform_nodes
lazy from fuzzydsl.model.variables import Term, Variable
lazy from fuzzydsl.names import NameIndex, format_count, format_name_list, normalise_name
lazy from fuzzydsl.plugins.configuration import ConfiguredPlugin, SettingError
lazy from fuzzydsl.plugins.operators import Operator

__all__ = [  # noqa: RUF022  The names are grouped by the kind of plugin.
    # Every plugin
    "Array",
    "Indices",
    "Mask",
    "ConfiguredPlugin",
    "Operator",
    "SettingError",
    "Diagnostic",
    "make_error",
    "NameIndex",
    "format_count",
    "format_name_list",
    "ProgressEvent",
    "ProgressCallback",
    "scale_progress",
    "split_progress",
    "TuneResult",
    "tabulate_population",
    # Syntax nodes
    "RuleBase",
    "Statement",
    "SystemHeader",
    "UseStatement",
    "UseSetting",
    "OperatorCall",
    "Variable",
    "Term",
    "BlockHeader",
    "Rule",
    "Condition",
    "Clause",
    "NOT",
    "MISSING",
    "Not",
    "And",
    "Or",
    "Assignment",
    "Formula",
    "NumberLiteral",
    "VariableReference",
    "UnaryMinus",
    "ArithmeticExpression",
    "FunctionCall",
    "iter_clauses",
    "get_conjuncts",
    "transform_nodes",
    "make_linear_formula",
    "make_term_list",
    "make_curve",
    # Evaluating a rule base
    "compile_queries",
    "RuleStrength",
    # Formats
    "ResolvedRuleBase",
    "FormatReport",
    "Source",
    "Span",
    "TermShape",
    "print_operator_call",
    "normalise_name",
    # Methods of `fit`
    "TrainingData",
    "Factor",
    "Hint",
    "MethodResult",
    "MethodReport",
    "RuleBaseBuilder",
    "rounded",
    "round_significant",
    "round_range_outward",
    "round_knots",
    "row_of_triangles",
    "make_term_names",
    "fit_ridge",
    "calibrate_scores",
    "TruncatedSVD",
    "compute_permutation_effects",
    "run_tasks",
    # Optimisers
    "OptimisationProblem",
    "GradientDescent",
    "DescentSchedule",
    # Imputers
    "ImputationData",
    "ColumnDomain",
    "Config",
    "FittedImputer",
    "Estimates",
    "HoldoutPredictions",
]
