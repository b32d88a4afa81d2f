"""`fuzzydsl plugins`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import GlobalOptions, add_global_options
from fuzzydsl.cli.output import print_json
from fuzzydsl.names import NameIndex
from fuzzydsl.plugins.kinds import KINDS
lazy from fuzzydsl.config.schema import build_json_schema
lazy from fuzzydsl.reporting.pages.listings import describe_plugins


@add_global_options
def command(
    options: GlobalOptions,
    kind: Annotated[str | None, typer.Argument(metavar="KIND", help="Only this kind, such as tnorm.")] = None,
    schema: Annotated[
        bool, typer.Option("--schema", help="Print a JSON Schema of the configuration.")
    ] = False,
) -> None:
    """List every operator and other part, with its parameters and origin."""
    options.check_usage("plugins", ())
    if schema:
        print_json(build_json_schema(options.registry))
        return
    kinds = list(KINDS)
    if kind is not None:
        kinds_by_alias = {
            alias: name
            for name, operator_kind in KINDS.items()
            for alias in (name, operator_kind.hook.removeprefix("fuzzydsl_"))
        }
        matched_alias = NameIndex(kinds_by_alias).find(kind)
        if matched_alias is None:
            raise typer.BadParameter(f"there is no kind `{kind}`; {NameIndex(KINDS).suggest(kind)}")
        kinds = [kinds_by_alias[matched_alias]]
    operators = [operator for name in kinds for operator in options.registry[name].values()]
    if options.json:
        fields = ("kind", "name", "origin", "summary")
        print_json(
            [
                {field: getattr(entry, field) for field in fields}
                | {"parameters": entry.describe_parameters()}
                for entry in operators
            ]
        )
    else:
        print(describe_plugins(operators).render_text())
