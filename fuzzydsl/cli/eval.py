"""`fuzzydsl eval`."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzydsl.cli.options import (
    EVALUATION_KEYS,
    GlobalOptions,
    RulesArgument,
    TableOrValuesArgument,
    add_global_options,
)
from fuzzydsl.cli.output import print_diagnostics, print_json, stream_json_array
from fuzzydsl.cli.row_arguments import is_table_argument, parse_row_arguments
from fuzzydsl.evaluation import DataEvaluator
from fuzzydsl.system import make_data_evaluator
lazy from fuzzydsl.tables import (
    Table,
    TableOptions,
    as_table,
    read_batches,
    read_table,
    write_batches,
    write_table,
)


@add_global_options
def command(
    options: GlobalOptions,
    rules: RulesArgument,
    data: TableOrValuesArgument,
    output_path: Annotated[
        str | None, typer.Option("-o", "--output", metavar="OUT", help="Where to write the table.")
    ] = None,
    details: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KINDS",
            help="Extra columns: label, degrees, probabilities, contributions, rules, interval.",
        ),
    ] = None,
) -> None:
    """Evaluate a rule file on a table, adding its outputs as columns, or on one row."""
    options.check_usage("eval", EVALUATION_KEYS)
    if options.json and output_path == "-":
        raise typer.BadParameter("--json takes standard output, so give -o the name of a file")
    options.check_output_paths({"the rules": rules}, tables={"-o": output_path})
    system = options.load_system(rules)
    if is_table_argument(data):
        evaluator = make_data_evaluator(system, details, options.config.jobs)
        _evaluate_table(options, evaluator, data[0], output_path)
    else:
        evaluator = make_data_evaluator(system, details)
        _evaluate_row(options, evaluator, parse_row_arguments(system, data), output_path)
    print_diagnostics(evaluator.diagnostics)


def _evaluate_row(
    options: GlobalOptions, evaluator: DataEvaluator, row: dict[str, Any], output_path: str | None
) -> None:
    results = evaluator.evaluate_mapping(row)
    if output_path:
        write_table(as_table({name: [value] for name, value in (row | results).items()}), output_path)
    if options.json:
        print_json(results)
    elif not output_path:
        for name, value in results.items():
            formatted = (
                "no answer"
                if value is None or value != value
                else value
                if isinstance(value, str)
                else f"{value:.10g}"
            )
            print(f"{name} = {formatted}")


def _read_batches(evaluator: DataEvaluator, path: str, options: TableOptions) -> Iterator[Table]:
    """Yield the batches of `path`, or the whole file if `evaluator` must reorder its rows."""
    batches = read_batches(path, options)
    first_batch = next(batches)
    if evaluator.needs_sorting(first_batch) and Path(path).is_file() and next(batches, None) is not None:
        yield read_table(path, options)
    else:
        yield first_batch
        del first_batch
        yield from batches


def _evaluate_table(
    options: GlobalOptions, evaluator: DataEvaluator, path: str, output_path: str | None
) -> None:
    def iter_evaluated_batches() -> Iterator[Table]:
        with stream_json_array() if options.json else nullcontext() as print_batch:
            for batch in _read_batches(evaluator, path, options.config.table):
                results = evaluator.evaluate_table(batch)
                if print_batch:
                    print_batch(results)
                yield batch.append_columns(results)

    if output_path or not options.json:
        write_batches(iter_evaluated_batches(), output_path)
    else:
        deque(iter_evaluated_batches(), maxlen=0)
