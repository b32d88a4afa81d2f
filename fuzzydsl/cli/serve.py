"""`fuzzydsl serve`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from fuzzydsl.cli.options import GlobalOptions, add_global_options
from fuzzydsl.diagnostics import make_error
lazy from fuzzydsl.config import configure
lazy from fuzzydsl.workbench.server import serve_workbench
lazy from fuzzydsl.workbench.state.session import WorkbenchSession


@add_global_options
def command(
    options: GlobalOptions,
    rules: Annotated[
        str | None, typer.Argument(metavar="[RULES]", help="A rule file, or a model in the library, to open.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default, any free port.")] = 0,
) -> None:
    """Edit and run the current directory's rules and tables in a web browser."""
    if find_spec("nicegui") is None:
        help_text = "install it with `pip install 'fuzzydsl[ui]'`, or in a checkout `pip install '.[ui]'`"
        raise make_error("missing-extra", "the workbench needs the extra `ui`", help=help_text)

    cli_options = [f"--plugin={path}" for path in options.plugin_files or ()]
    cli_options += [f"--library={options.library_file}"] * bool(options.library_file)
    # All pages share the settings, so drop their origins: a setting that one page ignores is no usage error.
    config = configure(options.config.layers.data, options.registry)
    session = WorkbenchSession(Path.cwd(), config, options.library, cli_options)
    if rules and options.is_library_reference(rules):
        session.open_model(rules)
    elif rules:
        session.rule_file.open_file(rules)

    def print_address(address: str) -> None:
        print(address, flush=True)
        print(f"Open this address to work in {session.directory.root}. Ctrl-C stops it.", file=sys.stderr)

    try:
        serve_workbench(session, port, print_address)
    finally:
        if recovery_file := session.rule_file.save_recovery_file():
            print(f"Your unsaved rules are in {recovery_file}.", file=sys.stderr)
