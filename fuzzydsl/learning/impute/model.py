"""A wrapper that gives every fitted imputer plugin the same guarantees."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.learning.data.splits import mask_one_cell_per_row, mask_random_cells
from fuzzydsl.learning.impute.accuracy import ColumnError, ConformalIntervals
from fuzzydsl.learning.impute.complete_rows import select_complete_rows, split_mask
from fuzzydsl.learning.impute.method import (
    ColumnDomain,
    Estimates,
    FittedImputer,
    HoldoutPredictions,
    ImputationData,
)
from fuzzydsl.learning.impute.rule_bases import (
    add_input_clipping,
    add_output_rounding,
    build_constant_rule_base,
)
from fuzzydsl.learning.impute.support import clip_to_support, find_support_bounds
from fuzzydsl.learning.progress import (
    ProgressCallback,
    ProgressEvent,
    ignore_progress,
    scale_progress,
    split_progress,
    track_progress,
)
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.plugins.configuration import ConfiguredPlugin

#: The fraction of cells that is masked to validate a plugin that has no `holdout_predictions`.
HOLDOUT_FRACTION = 0.15


class ProgressRelay:
    """The `sample.progress` of a plugin. It forwards events to the callback of the current operation.

    Between operations it references no callback, so a fitted imputer that stores it can be pickled.
    """

    def __init__(self) -> None:
        self._callback: ProgressCallback = ignore_progress

    def __call__(self, event: ProgressEvent) -> object:
        return self._callback(event)

    @contextmanager
    def forward_to(self, progress: ProgressCallback) -> Iterator[None]:
        """Forward events to `progress` within the context, starting with one for the fraction 0."""
        progress(ProgressEvent("", 0.0))
        self._callback = progress
        try:
            yield
        finally:
            self._callback = ignore_progress


class ImputationModel:
    """An imputer plugin fitted to (rows, columns) `values`. Constant columns are filled here instead."""

    def __init__(
        self,
        domains: Sequence[ColumnDomain],
        values: Array,
        targets: Sequence[int],
        config: Config,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self.domains, self.targets, self.config = tuple(domains), tuple(targets), config
        method = self.method  # An invalid setting is reported even if there is nothing to fill.
        self.varying_columns = [column for column, domain in enumerate(domains) if domain.low < domain.high]
        self._plugin_indices = {
            column: index for index, column in enumerate(self.varying_columns) if column in self.targets
        }
        tracked_targets = track_progress(self._plugin_indices, scale_progress(progress, "", 0.0, 0.02))
        self._support_bounds = {
            column: bounds
            for column in tracked_targets
            if (bounds := find_support_bounds(column, domains, values))
        }
        self._imputer: FittedImputer | None = None
        self._relay = ProgressRelay()
        self._holdout_predictions: dict[int, HoldoutPredictions] | None = None
        if self._plugin_indices:
            data = ImputationData(self.domains, values, self.targets, self._relay).select_subset(
                np.arange(len(values)), self.varying_columns, list(self._plugin_indices)
            )
            with self._relay.forward_to(scale_progress(progress, "", 0.02, 0.98)):
                self._imputer = _fit_imputer(method, data, config)
            self._training_data = data if self._imputer.holdout_predictions is None else None

    @property
    def method(self) -> ConfiguredPlugin:
        """The configured imputer plugin."""
        return self.config.get_plugin("method", "imputer", defaults.IMPUTER)

    @property
    def diagnostics(self) -> Sequence[Diagnostic]:
        """The plugin's diagnostics from fitting."""
        return self._imputer.diagnostics if self._imputer else ()

    def estimate(self, values: Array, progress: ProgressCallback = ignore_progress) -> Estimates:
        """Return unrounded estimates for the missing target cells of `values`, reporting to `progress`."""
        extrapolated_rows = self.find_extrapolated_rows(values)
        stage_fraction = 1 / (1 + len(extrapolated_rows))
        result = self._estimate_unclipped(values, scale_progress(progress, "", 0.0, stage_fraction))
        for index, (target, rows) in enumerate(extrapolated_rows.items(), 1):
            clipped_estimates = self._estimate_unclipped(
                clip_to_support(self._support_bounds[target], values[rows]),
                scale_progress(progress, "", index * stage_fraction, stage_fraction),
            )
            result.values[rows, target], result.spreads[rows, target] = (
                array[:, target] for array in clipped_estimates
            )
        return result

    def find_extrapolated_rows(self, values: Array) -> dict[int, Mask]:
        """Return, by target, a mask of the rows of `values` that lack it and lie outside its support."""
        row_masks = {}
        for target, bounds in self._support_bounds.items():
            lower_bounds, upper_bounds = np.transpose(list(bounds.values()))
            inputs = values[:, list(bounds)]
            row_masks[target] = np.isnan(values[:, target]) & (
                (inputs < lower_bounds) | (inputs > upper_bounds)
            ).any(axis=1)
        return {target: rows for target, rows in row_masks.items() if rows.any()}

    def _estimate_unclipped(self, values: Array, progress: ProgressCallback) -> Estimates:
        default_fills = [domain.default_fill for domain in self.domains]
        result = Estimates(np.where(np.isnan(values), default_fills, values), np.zeros(values.shape))
        if self._imputer:
            with self._relay.forward_to(progress):
                estimates = self._imputer.estimate(values[:, self.varying_columns])
            for destination, source in zip(result, estimates, strict=True):
                destination[:, list(self._plugin_indices)] = source[:, list(self._plugin_indices.values())]
            if np.isnan(
                result.values[:, list(self._plugin_indices)][np.isnan(values[:, list(self._plugin_indices)])]
            ).any():
                help_text = "correct the plugin, or choose another method"
                raise make_error(
                    "broken-plugin", f"`{self.method.name}` returned NaN for a missing value", help=help_text
                )
        return result

    def estimate_error(self, target: int, spreads: Array) -> ColumnError | None:
        """Return the expected error of fills of `target` with `spreads`, or None without holdout predictions.

        Rows with missing values often have fewer known inputs than the holdout rows, so the holdout error is
        scaled by the ratio of the spreads.
        """
        if (holdout := self.compute_holdout_predictions().get(target)) is None:
            return None
        domain = self.domains[target]
        holdout_error = ColumnError.from_fills(
            domain, holdout.actual, domain.round_and_clip(holdout.estimated)
        )
        if domain.labels or domain.is_heavy_tailed:
            return holdout_error
        scaled_error = holdout_error.error * np.sqrt(np.mean(spreads**2) / np.mean(holdout.spreads**2))
        return replace(
            holdout_error, error=float(min(scaled_error, max(holdout_error.error, holdout_error.plain_error)))
        )

    @cached_property
    def intervals(self) -> ConformalIntervals:
        """The prediction intervals, calibrated on the holdout predictions."""
        return ConformalIntervals(self.domains, self.compute_holdout_predictions())

    def build_rule_base(self, target: int, known_mask: Mask) -> RuleBase:
        """Return the rule base that fills `target` in rows that have exactly the columns in `known_mask`."""
        if self._imputer is None or target not in self._plugin_indices:
            return build_constant_rule_base(self.domains[target])
        base = self._imputer.rules(self._plugin_indices[target], known_mask[self.varying_columns])
        if base is None:
            message = f"the method `{self.method.name}` has no rules to show"
            raise make_error("no-rules", message, help="choose another method")
        if bounds := self._support_bounds.get(target):
            base = add_input_clipping(
                base, {self.domains[column].name: limits for column, limits in bounds.items()}
            )
        return add_output_rounding(base, self.domains[target])

    def compute_holdout_predictions(
        self, progress: ProgressCallback = ignore_progress
    ) -> dict[int, HoldoutPredictions]:
        """Return the held-out estimates of each target. They are computed once, reporting to `progress`."""
        if self._imputer is None:
            return {}
        if self._holdout_predictions is None:
            predictions = self._imputer.holdout_predictions
            if predictions is None:
                assert self._training_data
                predictions = _predict_holdout(self.method, self._training_data, self.config, progress)
            self._holdout_predictions = {
                column: predictions[index]
                for column, index in self._plugin_indices.items()
                if index in predictions
            }
        return self._holdout_predictions


def _fit_imputer(method: ConfiguredPlugin, data: ImputationData, config: Config) -> FittedImputer:
    imputer = method(select_complete_rows(data) if config.impute.complete_rows else data, config)
    if not isinstance(imputer, FittedImputer):
        message = f"the imputer `{method.name}` must return a `FittedImputer`"
        raise make_error(
            "broken-plugin", message, help="subclass `FittedImputer`", location=method.operator.origin
        )
    return imputer


def _predict_holdout(
    method: ConfiguredPlugin, data: ImputationData, config: Config, progress: ProgressCallback
) -> dict[int, HoldoutPredictions]:
    rng = np.random.default_rng(config.seed)
    if config.impute.complete_rows:
        holdout_mask = mask_one_cell_per_row(data.values, data.targets, rng)
        fold_masks = split_mask(holdout_mask)
    else:
        holdout_mask = mask_random_cells(data.values, data.targets, HOLDOUT_FRACTION, rng)
        fold_masks = [holdout_mask]
    if not holdout_mask.any():
        return {}
    estimates, spreads = np.empty((2, *data.values.shape))
    for fold_mask, fold_progress in zip(fold_masks, split_progress(progress, len(fold_masks)), strict=True):
        values, relay = np.where(fold_mask, np.nan, data.values), ProgressRelay()
        targets = tuple(column for column in data.targets if fold_mask[:, column].any())
        with relay.forward_to(scale_progress(fold_progress, "", 0.0, 0.9)):
            imputer = _fit_imputer(method, ImputationData(data.domains, values, targets, relay), config)
        with relay.forward_to(scale_progress(fold_progress, "", 0.9, 0.1)):
            estimates[fold_mask], spreads[fold_mask] = (
                array[fold_mask] for array in imputer.estimate(values)
            )
    return {
        column: HoldoutPredictions(
            *(array[holdout_mask[:, column], column] for array in (data.values, estimates, spreads))
        )
        for column in data.targets
        if holdout_mask[:, column].any()
    }


def list_impute_keys(config: Config) -> list[str]:
    """Return the dotted keys that filling a table reads, with the imputer that `config` selects."""
    inherited_keys = config.get_inherited_keys(config.get_plugin("method", "imputer", defaults.IMPUTER))
    return [
        "table",
        "data",
        "method",
        "impute.only",
        "impute.ignore",
        "impute.level",
        "impute.complete_rows",
        *inherited_keys.values(),
    ]
