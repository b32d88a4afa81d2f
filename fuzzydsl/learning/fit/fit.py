"""`fuzzydsl.fit`, which the command, the estimators and `forecast` all call."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.config.settings import Config, ConfigSource, configure
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.sentinels import declare_sentinels
from fuzzydsl.learning.fit.dataset import FitData, list_rule_inputs, read_fit_data
from fuzzydsl.learning.fit.header import make_header
from fuzzydsl.learning.fit.hint_tests import HintVerdict
from fuzzydsl.learning.fit.hints import HintSource, read_hints
from fuzzydsl.learning.fit.importance import compute_importances
from fuzzydsl.learning.fit.intervals import calibrate_target_interval
from fuzzydsl.learning.fit.learner import AssembledModel, learn_model
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.learning.fit.results import (
    FitInterrupted,
    FitResult,
    HintResult,
    TargetResult,
    ValidationResult,
)
from fuzzydsl.learning.fit.rule_support import add_support_comments
from fuzzydsl.learning.fit.target_model import TargetModel
from fuzzydsl.learning.fit.validation import MIN_VALIDATION_ROWS, start_validation
from fuzzydsl.learning.progress import ProgressCallback, ignore_progress, scale_progress
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_name_list, normalise_name
from fuzzydsl.plugins.configuration import ConfiguredPlugin, configure_plugin
from fuzzydsl.system import System
from fuzzydsl.tables import as_table

FIT_INTERRUPTED_WARNING = (
    "The fit was interrupted: these are the best rules so far, and they have not been validated."
)
VALIDATION_INTERRUPTED_WARNING = (
    "The validation was interrupted: the rules are finished, but their error is not known."
)


def fit(
    data: Any,
    target: str | Sequence[str],
    config: ConfigSource = None,
    *,
    rules: HintSource = None,
    factors: Sequence[str] | None = None,
    sort_by_time: bool = True,
    interval: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> FitResult:
    """Learn rules for the column or columns `target` of `data`, which is a table, a frame or a file.

    `config` is a mapping or a YAML file; `fit.folds` of 0 skips the validation, which changes no rule.
    `rules` are an expert's hints. `factors` limits the candidates to some columns and `LET` formulas. If the
    hints have lags, the rows are sorted by time, unless `sort_by_time` is false. Unless `interval` is false,
    `ABOUT` gets a prediction interval for each numeric target. `progress` cancels by raising an exception.
    Ctrl-C raises a `KeyboardInterrupt`, which has the best model so far as `result` if one exists.
    """
    config, targets = configure(config), _to_name_list(target)
    if not targets:
        raise make_error("no-target", "there is no target", help="name the column to learn")
    if config.fit.folds == 1:
        raise config.make_setting_error(
            "bad-setting", "`folds` cannot be `1`", ("fit", "folds"), "use 2 or more, or 0 for none"
        )
    method = configure_method(config)
    config = config.check_usage(f"`fit` with the method `{method.name}`", ["fit", *list_fit_keys(config)])
    table, hints = as_table(data, config.table), read_hints(rules)
    dataset, diagnostics = read_fit_data(
        table,
        targets,
        hints,
        config,
        None if factors is None else _to_name_list(factors),
        sort_by_time=sort_by_time,
    )
    sample, fold_count, method_config = (
        TrainingSample(dataset, dataset.rows),
        config.fit.folds,
        method.as_config(),
    )
    fit_fraction, model, checkpoints = (
        1 / (1 + fold_count),
        None,
        deque[Callable[[], AssembledModel]](maxlen=1),
    )
    try:
        with start_validation(dataset, method_config, fold_count, config.seed, config.jobs) as validate:
            model = learn_model(
                sample,
                method,
                config.seed,
                config.jobs,
                scale_progress(progress, "", 0, fit_fraction),
                checkpoints.append,
            )
            validations = validate(scale_progress(progress, "", fit_fraction, 1 - fit_fraction))
    except KeyboardInterrupt:
        if not checkpoints:
            raise
        caveat = VALIDATION_INTERRUPTED_WARNING if model else FIT_INTERRUPTED_WARNING
        diagnostics.append(Diagnostic("interrupted", caveat[0].lower() + caveat[1:-1], severity="warning"))
        raise FitInterrupted(
            _make_fit_result(
                sample, model or checkpoints[0](), {}, method_config, config, diagnostics, caveat
            )
        ) from None
    if fold_count and (unvalidated := [name for name in dataset.targets if name not in validations]):
        message = (
            f"{format_name_list(unvalidated)} cannot be validated on fewer than {MIN_VALIDATION_ROWS} rows"
        )
        diagnostics.append(Diagnostic("not-validated", message, severity="warning"))
    return _make_fit_result(
        sample, model, validations, method_config, config, diagnostics, has_interval=interval
    )


def configure_method(config: Config) -> ConfiguredPlugin:
    """Return the method of `config`, which inherits the top-level optimiser, criterion and norms if unset."""
    method = config.get_plugin("method", default=defaults.FIT_METHOD)
    operators = {normalise_name(kind): call for kind, call in config.operators.items()}
    inherited = {
        key: configure_plugin(config.registry, key, operators[key])
        if key in operators
        else config.get_plugin(key)
        for key in config.get_inherited_keys(method)
        if key in config.layers.data or key in operators
    }
    return replace(method, settings=method.settings | inherited)


def list_fit_keys(config: Config) -> list[str]:
    """Return the dotted keys, outside the section `fit`, that the configured method of `fit` reads."""
    method = config.get_plugin("method", default=defaults.FIT_METHOD)
    return ["table", "data", "method", *config.get_inherited_keys(method).values()]


def _to_name_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _make_fit_result(
    sample: TrainingSample,
    model: AssembledModel,
    validations: Mapping[str, ValidationResult],
    method_config: Mapping[str, Any],
    config: Config,
    diagnostics: Sequence[Diagnostic],
    caveat: str = "",
    *,
    has_interval: bool = False,
) -> FitResult:
    diagnostics = [
        *diagnostics,
        *(
            diagnostic
            for target_model in model.target_models
            for diagnostic in target_model.result.diagnostics
        ),
    ]
    results = {
        name: _make_target_result(name, sample, model, validations.get(name))
        for name in sample.dataset.targets
    }
    for target_model in model.target_models if has_interval else ():
        result, estimated_error = results[target_model.target], target_model.result.estimated_error
        interval = calibrate_target_interval(result, model.structure, sample.dataset, estimated_error)
        results[result.name] = replace(result, interval=interval)
    time_columns = sample.dataset.time_columns
    # Evaluation detects the time again, but may skip a numeric column that the rules read.
    if not sample.dataset.is_time_stated and model.structure.variables.keys().isdisjoint(time_columns):
        time_columns = ()
    statements = (
        *make_header(list(results.values()), method_config, config.seed, caveat, time_columns),
        *add_support_comments(model.structure, sample).statements,
    )
    system = System(ResolvedRuleBase(model.structure.base.copy_with(statements=statements), config.registry))
    system = declare_sentinels(system, sample.dataset.sentinels)
    return FitResult(system, method_config, config.seed, results, tuple(dict.fromkeys(diagnostics)))


def _make_target_result(
    name: str, sample: TrainingSample, model: AssembledModel, validation: ValidationResult | None
) -> TargetResult:
    dataset, target_models = (
        sample.dataset,
        [target_model for target_model in model.target_models if target_model.target == name],
    )
    factors, labels = (
        compute_importances(target_models, sample, model.structure),
        dataset.variables[name].labels,
    )
    reports = [
        report
        if target_model.label is None
        else report._replace(title=f"{report.title}, for `{target_model.label}`")
        for target_model in target_models
        if (report := target_model.result.report)
    ]
    is_known = ~np.isnan(dataset.targets[name])
    block_names = {target_model.problem.target.name for target_model in target_models}
    return TargetResult(
        name,
        labels,
        rows=int(is_known.sum()),
        candidates=len(dataset.factors),
        rules=sum(block in block_names for block in model.structure.base.rule_blocks),
        factors=factors,
        hints=tuple(_test_hints(name, dataset, target_models, list(factors))),
        reports=tuple(reports),
        validation=validation,
        is_binary=not labels and np.array_equal(np.unique(dataset.columns[name][is_known]), [0, 1]),
    )


def _test_hints(
    name: str, dataset: FitData, target_models: Sequence[TargetModel], factors: Sequence[str]
) -> Iterator[HintResult]:
    for rule_index, rule in dataset.rules.items():
        if not (conclusions := tuple(c for c in rule.conclusions if c.variable == name)):
            continue
        hint_models = [
            (hint, target_model)
            for target_model in target_models
            for hint in target_model.problem.hints
            if hint.rule_index == rule_index
        ]
        if hint_models:
            # For a categorical target, the hint is tested on the score of the label that it concludes.
            hint, target_model = max(hint_models, key=lambda pair: pair[0].expected)
            factor_indices = {factor.name: index for index, factor in enumerate(target_model.problem.factors)}
            control_indices = [factor_indices[factor] for factor in factors if factor in factor_indices]
            verdict = HintVerdict(
                *(
                    target_model.result.verdicts.get(rule_index)
                    or target_model.problem.judge_hint(hint, control_indices)
                )
            )
        else:
            available_names = {
                factor.name for target_model in target_models for factor in target_model.problem.factors
            }
            excluded_names = [
                input_name for input_name in list_rule_inputs(rule) if input_name not in available_names
            ]
            verdict = HintVerdict(
                "undecided",
                f"it needs {format_name_list(excluded_names)}, which was left out"
                if excluded_names
                else "it reads no factor",
            )
        yield HintResult(rule.copy_with(conclusions=conclusions), verdict)
