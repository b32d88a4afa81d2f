import shlex
import threading
from typing import Annotated, Literal

import pydantic
import pytest
import yaml

import fuzzydsl
from fuzzydsl.config import configure
from fuzzydsl.learning.fit.fit import configure_method
from fuzzydsl.learning.progress import ProgressEvent
from fuzzydsl.plugins.registry import get_default_registry
from fuzzydsl.workbench.state.jobs import BackgroundJob
from fuzzydsl.workbench.state.settings import FormSettings, format_field_value, format_job_yaml


def custom_method(
    problem,
    rng,
    *,
    depth: Annotated[int, pydantic.Field(ge=1, description="The depth")] = 2,
    mode: Literal["fast", "exact"] | None = None,
    label="on",
    verbose=False,
    selector=fuzzydsl.part("selection", "tournament"),
):
    """A test method."""


class CustomMethodPlugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_methods(self):
        return {"custom_method": custom_method}


def get_method_fields(settings, default="custom_method", kind="method"):
    return {field.key: field for field in settings.iter_part_fields("method", kind, default)}


def test_form_fields_are_derived_from_plugin_signature():
    settings = FormSettings(configure(None, fuzzydsl.Registry([CustomMethodPlugin()])))
    fields = get_method_fields(settings)
    assert {key: field.widget for key, field in fields.items()} == {
        "method": "part",
        "method.depth": "value",
        "method.mode": "choice",
        "method.label": "text",
        "method.verbose": "switch",
        "method.selector": "part",
        "method.selector.size": "value",
    }
    assert (fields["method"].help, fields["method.depth"].help) == ("A test method.", "The depth. At least 1")
    for key, text in {"method.depth": "", "method.label": "no", "method.selector.size": "7"}.items():
        settings.set_field(fields[key], text)
    method_config = settings.build_config().get_plugin("method").as_config()
    assert (method_config["depth"], method_config["label"], method_config["selector"]) == (
        2,
        "no",
        {"name": "tournament", "size": 7},
    )
    settings.set_field(fields["method.selector"], "roulette")
    assert "method.selector.size" not in get_method_fields(settings)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in ("method", "imputer") for name in get_default_registry()[kind]],
)
def test_displayed_field_values_round_trip(kind, name):
    settings, expected = (
        FormSettings(configure(), kind),
        configure({"method": name}).get_plugin("method", kind),
    )
    for field in get_method_fields(settings, name, kind).values():
        settings.set_field(
            field, format_field_value(field.value) if field.widget in ("text", "value") else field.value
        )
    reloaded = yaml.safe_load(
        format_job_yaml(
            settings.build_config(), [], "fit", settings.build_config().get_plugin("method", kind)
        )
    )
    assert configure(reloaded).get_plugin("method", kind).as_config() == expected.as_config()


def test_form_is_initialised_from_configuration():
    config = configure({"method": "singleton", "optimiser": {"name": "cma_es", "sigma": 0.3}})
    settings = FormSettings(config)
    assert get_method_fields(settings)["method.optimiser.sigma"].value == 0.3
    assert configure_method(settings.build_config()).as_config() == configure_method(config).as_config()
    assert FormSettings(configure({"method": "anfis"}), "imputer")["method"] is None


def test_python_yaml_tag_in_field_is_not_executed():
    settings = FormSettings(configure())
    [field] = settings.iter_section_fields("seed")
    settings.set_field(field, "!!python/object/apply:int [3]")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="`seed` cannot be"):
        settings.build_config()


def test_arguments_cannot_escape_yaml_header_comment():
    text = format_job_yaml(configure(), ["fit", "a b.csv", "--target=y\njobs: 9\u2028$(x)"], "fit", None)
    assert "jobs" not in yaml.safe_load(text)
    assert shlex.split(text.splitlines()[0][1:])[2:4] == ["a b.csv", "--target=y jobs: 9 $(x)"]


def test_cancellation_stops_job_at_next_progress_event():
    has_started, is_cancelled, completed_steps = threading.Event(), threading.Event(), []

    def job_function(progress):
        progress(ProgressEvent("first", 0.5, 2.0))
        has_started.set()
        is_cancelled.wait(30)
        progress(ProgressEvent("second", 0.6))
        completed_steps.append("completed")

    job = BackgroundJob(job_function)
    has_started.wait(30)
    assert (job.state, job.losses) == ("running", [2.0])
    job.cancel()
    is_cancelled.set()
    job.thread.join(30)
    assert (job.state, job.result, completed_steps) == ("cancelled", None, [])


def test_unexpected_exception_fails_job_with_message():
    job = BackgroundJob(lambda progress: 1 / 0)
    job.thread.join(30)
    assert job.state == "failed"
    assert "ZeroDivisionError" in str(job.error)


def test_hints_are_parsed_as_text_not_as_path(session, root):
    session.learn_state.table_buffer.open_file("penguins.csv")
    session.learn_state.target, session.learn_state.hints = "body_mass_g", str(root / "tipper.fuzzy")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"hints\.fuzzy:1"):
        session.learn_state.prepare_fit()


@pytest.mark.parametrize("method_name", ["prepare_imputation", "prepare_simulation"])
def test_cancellation_stops_imputation_during_training(session, method_name):
    session.impute_state.table_buffer.open_file("penguins.csv")
    job_function, stages = getattr(session.impute_state, method_name)(), []
    is_training, is_cancelled = threading.Event(), threading.Event()

    def run_observed(progress):
        def observe_event(event):
            stages.append(event.stage)
            if event.fraction > 0:
                is_training.set()
                is_cancelled.wait(30)
            progress(event)

        return job_function(observe_event)

    job = BackgroundJob(run_observed)
    assert is_training.wait(60)
    job.cancel()
    is_cancelled.set()
    job.thread.join(30)
    assert (job.state, job.result, job.error, job.thread.is_alive()) == ("cancelled", None, None, False)
    assert all(stage.startswith("Training") for stage in stages)
