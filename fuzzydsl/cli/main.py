"""The `fuzzydsl` command."""

import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module, metadata
from typing import Annotated

import typer

from fuzzydsl.cli.output import EXIT_FAILURE, EXIT_INTERRUPTED
from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning, make_error
from fuzzydsl.files import translate_write_errors

#: Each is a module of this package with a function `command`, or a Typer `app` of subcommands.
COMMANDS = (
    "eval",
    "check",
    "explain",
    "fmt",
    "plot",
    "report",
    "tune",
    "fit",
    "adapt",
    "forecast",
    "impute",
    "study",
    "models",
    "convert",
    "plugins",
    "serve",
)


def main() -> None:
    """Run the command in `sys.argv`, and exit the process with its exit code."""
    # Imports allocate many objects but no garbage. Scanning them, and again at exit, is 10% of a short run.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected output is UTF-8, to preserve every name. A console escapes unencodable characters.
            is_redirected = stream is sys.stdout and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if is_redirected else None, errors="backslashreplace")
    exit_code = run_cli(sys.argv[1:])
    gc.freeze()
    sys.exit(exit_code)


def run_cli(arguments: Sequence[str]) -> int:
    """Run the command in `arguments`, and return its exit code.

    The codes are 0 for success, 1 for an error in the user's files, 2 for a usage error and 130 for Ctrl-C.
    """
    logger, log_handler = logging.getLogger("fuzzydsl"), logging.StreamHandler(sys.stderr)
    log_handler.setFormatter(logging.Formatter("note: %(message)s"))
    logger.addHandler(log_handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(), _translate_resource_errors():
            warnings.simplefilter("default", FuzzyDSLWarning)
            warnings.showwarning = _show_warning
            typer.main.get_command(_build_app(arguments)).main(list(arguments), prog_name="fuzzydsl")
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except FuzzyDSLError as error:
        print(error, file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # The consumer closed the pipe early, as `head` does.
        pass
    finally:
        logger.removeHandler(log_handler)
    return 0


@contextmanager
def _translate_resource_errors() -> Iterator[None]:
    """Report exhausted memory or disk space as a diagnostic, without a traceback."""
    try:
        try:
            yield
        finally:
            _flush_stdout()
    except MemoryError:
        help_text = "use fewer rows or rules, or a smaller search"
        raise make_error("out-of-memory", "there is not enough memory for this", help=help_text) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with translate_write_errors(error.filename or "standard output"):
            raise


def _flush_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:  # Otherwise Python retries the flush at exit, and prints an error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _build_app(arguments: Sequence[str]) -> typer.Typer:
    """Build the Typer app, importing only the command that `arguments` names to reduce start-up time."""
    context_settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, rich_markup_mode=None, context_settings=context_settings
    )
    app.callback()(_declare_root_options)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module = import_module(f"fuzzydsl.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _show_warning(message: object, *_: object, **__: object) -> None:
    text = str(message)
    print(text if text.startswith("warning[") else f"warning: {text}", file=sys.stderr)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print("fuzzydsl", metadata.version("fuzzydsl"))
        raise typer.Exit


def _declare_root_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Write fuzzy rules in plain text, then check, run, tune and learn them."""
