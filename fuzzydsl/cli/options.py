"""The options common to all commands, and the loading of rule files and tables with them."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzydsl.files import StrPath, check_writable, is_same_file
from fuzzydsl.loading import load
from fuzzydsl.plugins.registry import Registry, get_default_registry
from fuzzydsl.system import System
lazy from fuzzydsl.config import Config, LayeredSettings, configure
lazy from fuzzydsl.library import Library
lazy from fuzzydsl.tables import Table, read_table
lazy from fuzzydsl.tables.writing import validate_table_suffix

LabelledPaths = Mapping[str, StrPath | None]
NO_PATHS: LabelledPaths = {}
#: The settings that a command reads if it only evaluates rules.
EVALUATION_KEYS = ("operators", "table")
RulesArgument = Annotated[
    str, typer.Argument(metavar="RULES", help="A rule file, or a model in the library.")
]
OptionalTableArgument = Annotated[
    str | None, typer.Argument(metavar="[TABLE]", help="Rows to check the rules against.")
]
TableOrValuesArgument = Annotated[
    list[str], typer.Argument(metavar="TABLE | NAME=VALUE...", help="A table, or one row's inputs.")
]
TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="A CSV, TSV, Excel or Parquet file, or - for standard input.")
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        envvar="FUZZYDSL_CLUSTER",
        metavar="tcp://HOST:PORT",
        help="A Dask scheduler that you trust.",
    ),
]


def make_option(metavar: str, help: str, *names: str, **bounds: Any) -> Any:
    """Return a Typer option with `metavar`, `help`, optional flag `names` and numeric `bounds`."""
    return typer.Option(*names, metavar=metavar, help=help, **bounds)


def _validate_assignments(assignments: list[str] | None) -> list[str] | None:
    for assignment in assignments or ():
        if not assignment.partition("=")[0].strip() or "=" not in assignment:
            raise typer.BadParameter(f"`{assignment}` is not of the form key=value")
    return assignments


@dataclass
class GlobalOptions:
    """The options common to all commands, and the registry, configuration and library that they select."""

    config_file: Annotated[Path | None, typer.Option("--config", metavar="FILE.yaml", help="Settings.")] = (
        None
    )
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            callback=_validate_assignments,
            help="Override one setting. Repeatable.",
        ),
    ] = None
    plugin_files: Annotated[
        list[Path] | None, typer.Option("--plugin", metavar="FILE.py", help="A plugin. Repeatable.")
    ] = None
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")
    ] = None
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Cores to use; all by default, and -2 is all but one.")
    ] = None
    library_file: Annotated[
        str | None, typer.Option("--library", metavar="FILE", help="The library of saved models.")
    ] = None
    json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False

    @cached_property
    def registry(self) -> Registry:
        """The installed plugins and those of `--plugin`."""
        return Registry(self.plugin_files) if self.plugin_files else get_default_registry()

    @cached_property
    def config(self) -> Config:
        """The configuration without command-specific overrides."""
        return self.build_config({})

    def build_config(self, overrides: Mapping[str, tuple[str, Any]]) -> Config:
        """Return the configuration with `overrides`, such as {"--only": ("tune.only", value or None)}."""
        return configure(
            self.apply_overrides(
                LayeredSettings.read(self.config_file) if self.config_file else LayeredSettings(), overrides
            ),
            self.registry,
        )

    def apply_overrides(
        self, layers: LayeredSettings, overrides: Mapping[str, tuple[str, Any]]
    ) -> LayeredSettings:
        """Return `layers` with `--set` applied, and then `overrides`, `--seed` and `--jobs`.

        An override that selects a plugin by name is also applied first, so that `--set` can add its settings.
        """
        all_overrides = {**overrides, "--seed": ("seed", self.seed), "--jobs": ("jobs", self.jobs)}
        for option, (key, value) in all_overrides.items():
            if value is not None and key.endswith(".name"):
                layers = layers.with_value(key, value, option)
        for assignment in self.assignments or ():
            layers = layers.apply_assignment(assignment)
        for option, (key, value) in all_overrides.items():
            if value is not None:
                layers = layers.with_value(key, value, option)
        return layers

    @cached_property
    def library(self) -> Library:
        """The library that `--library` or the configuration names, or the default one."""
        configured_path = self.config.library if self.config_file or self.assignments else None
        return Library(self.library_file or configured_path, registry=self.registry)

    def check_usage(self, command: str, used_keys: Collection[str]) -> None:
        """Report each setting from `--config` or `--set` outside the dotted `used_keys` of `command`."""
        if self.config_file or self.assignments:
            self.config.check_usage(f"`{command}`", used_keys)

    def is_library_reference(self, reference: str) -> bool:
        """Return whether `reference` is looked up in the library. A file of that name takes precedence."""
        return not os.path.isfile(reference) and self.library.may_contain(reference)

    def load_system(self, reference: str) -> System:
        """Load the rule file or library model `reference`, and apply the configured operators."""
        system = (
            self.library.load(reference)
            if self.is_library_reference(reference)
            else load(reference, registry=self.registry)
        )
        return self.config.apply(system) if self.config_file or self.assignments else system

    def load_table(self, path: str) -> Table:
        """Read the table at `path` with the configured table options."""
        return read_table(path, self.config.table)

    def check_output_paths(
        self, inputs: LabelledPaths, *, rules: LabelledPaths = NO_PATHS, tables: LabelledPaths = NO_PATHS
    ) -> None:
        """Reject an output path that is unwritable, or is the same file as an input or another output.

        `inputs` maps descriptions to paths. `rules` and `tables` map options to output paths, as in {"-o":
        path}; only a table may be "-". Call this before any computation.
        """
        outputs = {option: path for option, path in {**tables, **rules}.items() if path and path != "-"}
        if option := next((option for option, path in rules.items() if path == "-"), None):
            raise typer.BadParameter(f"{option} takes the name of a file, as in `{option} model.fuzzy`")
        if not outputs:
            return
        reserved_paths = [
            *inputs.items(),
            ("the settings", self.config_file),
            ("the library", self.library.path),
        ]
        reserved_paths += [("a plugin", path) for path in self.plugin_files or ()]
        for option, path in outputs.items():
            for description, reserved_path in reserved_paths:
                if reserved_path and is_same_file(
                    "/dev/stdin" if reserved_path == "-" else reserved_path, path
                ):
                    raise typer.BadParameter(f"{option} would write over {description}; give it another name")
            reserved_paths.append((f"the file of {option}", path))
            if option in tables:
                validate_table_suffix(os.fspath(path))
            check_writable(path)


def parse_column_names(arguments: list[str], table: Table) -> list[str]:
    """Split `arguments` at commas, except an argument that is itself a column name of `table`."""
    names = (name for text in arguments for name in ([text] if table.find_column(text) else text.split(",")))
    return [name.strip() for name in names if name.strip()]


def add_global_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the global options to `command`, which receives a `GlobalOptions` as its first argument."""
    command_parameters = list(inspect.signature(command).parameters.values())[1:]
    global_parameters = inspect.signature(GlobalOptions).parameters

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        command(GlobalOptions(**{name: arguments.pop(name) for name in global_parameters}), **arguments)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for parameter in [*command_parameters, *global_parameters.values()]
    ]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
