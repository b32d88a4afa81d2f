"""Check that the command of a study reads the settings that the study gives and varies."""

from collections.abc import Sequence

from fuzzydsl.config import Config, LayeredSettings
from fuzzydsl.config.usage import GLOBAL_KEYS, find_unused_keys, report_unused_keys
from fuzzydsl.learning.study.plan import StudyPlan, make_study_error
from fuzzydsl.names import normalise_name
lazy from fuzzydsl.learning.fit.fit import list_fit_keys
lazy from fuzzydsl.learning.impute.model import list_impute_keys
lazy from fuzzydsl.learning.tune.tune import TUNE_KEYS


def check_variants(
    plan: StudyPlan, file: LayeredSettings, common: LayeredSettings, variants: Sequence[Config]
) -> list[Config]:
    """Return `variants` marked as checked. A setting counts as used if any variant reads it.

    A varied setting that none reads is an error located in `file`, since its variants would be identical.
    """
    used_keys = {key for variant in variants for key in _list_used_keys(plan.command, variant)}
    override_paths = [("vary", key) for key in plan.vary] + [
        ("variants", str(name), key) for name, settings in plan.variants.items() for key in settings or {}
    ]
    variable_keys = {*GLOBAL_KEYS, *used_keys} - {"table"}  # The table is read once, before any variant runs.
    for path in override_paths:
        prefix = f"{normalise_name(path[-1])}."
        if not any(prefix.startswith(f"{key}.") or key.startswith(prefix) for key in variable_keys):
            message = f"varying `{path[-1]}` has no effect on any variant of this `{plan.command}` study"
            raise make_study_error(file, path, message, "remove it, or choose a method that reads it")
    unused_keys = find_unused_keys(common.data, used_keys)
    report_unused_keys(common, unused_keys, f"on this `{plan.command}` study", "remove it")
    return [variant.check_usage("a study", variant.layers.data) for variant in variants]


def _list_used_keys(command: str, config: Config) -> Sequence[str]:
    if command == "tune":
        return TUNE_KEYS
    return ["fit", *list_fit_keys(config)] if command == "fit" else ["impute.hide", *list_impute_keys(config)]
