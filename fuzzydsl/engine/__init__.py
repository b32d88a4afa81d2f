"""The engine's facade. Code outside this package imports only the names listed here.

A rule base is lowered to an intermediate representation (IR) of instructions on registers, each of which
holds a block of rows. The IR is assembled into two flat arrays, code and memory, which a small dispatch
loop executes. The same kernels run interpreted or compiled, as the `ExecutionMode` selects.
"""

lazy from fuzzydsl.engine.autodiff.descent import DescentSchedule
lazy from fuzzydsl.engine.autodiff.trainer import GradientDescent
lazy from fuzzydsl.engine.columns import decode_labels, encode_labels, encode_numbers, encode_scalar
lazy from fuzzydsl.engine.compiler import compile_kernel
lazy from fuzzydsl.engine.evaluator import EvaluationResult, EvaluationSession, Evaluator, compile_queries
lazy from fuzzydsl.engine.execution import ExecutionMode, resolve_execution_mode
lazy from fuzzydsl.engine.executor import resolve_worker_count, run_in_threads
lazy from fuzzydsl.engine.kernels.elementwise import TIE_TOLERANCE
lazy from fuzzydsl.engine.kernels.underflow import UNDERFLOW_THRESHOLD
lazy from fuzzydsl.engine.knots import OutputSets
lazy from fuzzydsl.engine.lowering.context import RowCase
lazy from fuzzydsl.engine.lowering.formulas import ARITHMETIC_OPERATORS, LAG_COMPARISONS
lazy from fuzzydsl.engine.lowering.operator_properties import (
    is_equivalent,
    is_scale_invariant,
    make_norm_function,
)
lazy from fuzzydsl.engine.population import PopulationEvaluator
lazy from fuzzydsl.engine.queries import (
    LabelProbability,
    LabelScore,
    MaxRuleStrength,
    MissingMarker,
    Query,
    RowFlag,
    RuleLogStrength,
    RuleProposal,
    RuleStrength,
    TermDegree,
    TermValue,
    VariablePosition,
    VariableValue,
)
lazy from fuzzydsl.engine.row_diagnostics import RowDiagnosticCollector, RowFlags
lazy from fuzzydsl.engine.single_row import RowFunction, compile_row_function

__all__ = [  # noqa: RUF022  The names are grouped by purpose.
    # Evaluation
    "compile_queries",
    "Evaluator",
    "EvaluationResult",
    "EvaluationSession",
    "ExecutionMode",
    "resolve_execution_mode",
    "PopulationEvaluator",
    "GradientDescent",
    "DescentSchedule",
    "RowFunction",
    "compile_row_function",
    # Queries
    "Query",
    "VariableValue",
    "VariablePosition",
    "MissingMarker",
    "TermDegree",
    "TermValue",
    "RuleStrength",
    "RuleLogStrength",
    "RuleProposal",
    "MaxRuleStrength",
    "LabelScore",
    "LabelProbability",
    "RowFlag",
    # Row flags and their diagnostics
    "RowCase",
    "RowFlags",
    "RowDiagnosticCollector",
    # Column encoding
    "encode_scalar",
    "encode_numbers",
    "encode_labels",
    "decode_labels",
    # Operator properties and numeric semantics
    "is_equivalent",
    "make_norm_function",
    "is_scale_invariant",
    "OutputSets",
    "ARITHMETIC_OPERATORS",
    "LAG_COMPARISONS",
    "UNDERFLOW_THRESHOLD",
    "TIE_TOLERANCE",
    # Kernels and threads
    "compile_kernel",
    "run_in_threads",
    "resolve_worker_count",
]
