"""`fuzzydsl convert`."""

from typing import Annotated

import typer

from fuzzydsl.cli.options import GlobalOptions, add_global_options
from fuzzydsl.cli.output import print_diagnostics, print_json
from fuzzydsl.files import write_bytes
from fuzzydsl.formats import NATIVE_FORMAT, get_format_names, infer_format, is_binary_format
from fuzzydsl.formats.exporting import export_rule_base
from fuzzydsl.loading import load_without_warnings
from fuzzydsl.names import format_name_list


@add_global_options
def command(
    options: GlobalOptions,
    source: Annotated[str, typer.Argument(metavar="IN", help="A .fuzzy, .fis, .fcl or .fll file.")],
    output_path: Annotated[
        str, typer.Argument(metavar="OUT", help="Its suffix chooses the format; - prints the text.")
    ],
    input_format: Annotated[
        str | None, typer.Option("--from", metavar="FORMAT", help="Overrides IN's suffix.")
    ] = None,
    output_format: Annotated[
        str | None,
        typer.Option("--to", metavar="FORMAT", help="Overrides OUT's suffix; also `octave` or `iec`."),
    ] = None,
) -> None:
    """Convert a rule file to another format, and report where the outputs may differ."""
    options.check_usage("convert", ["operators"])
    format_index = get_format_names(options.registry)
    for name in filter(None, (input_format, output_format)):
        if format_index.find(name) is None:
            raise typer.BadParameter(f"there is no format `{name}`; {format_index.suggest(name)}")
    format_name = output_format or (
        NATIVE_FORMAT if output_path == "-" else infer_format(output_path, options.registry)
    )
    if format_name is None:
        choices = format_name_list([NATIVE_FORMAT, *options.registry["format"]], "or")
        raise typer.BadParameter(f"the suffix of `{output_path}` names no format; give `--to` with {choices}")
    is_binary = is_binary_format(format_name, options.registry)
    if is_binary and output_path == "-" and options.json:
        raise typer.BadParameter(
            f"`--json` cannot hold the binary format `{format_name}`; give OUT a file name"
        )
    options.check_output_paths({"IN": source}, rules={"OUT": None if output_path == "-" else output_path})
    system = load_without_warnings(source, options.registry, input_format)
    content, diagnostics = export_rule_base(options.config.apply(system).structure, format_name)
    diagnostics = [*system.notices, *diagnostics]
    if output_path != "-":
        write_bytes(output_path, content)
    if options.json:
        result = {"text": content.decode()} if output_path == "-" else {"file": output_path}
        print_json(
            result
            | {
                "format": format_index.find(format_name),
                "notices": [diagnostic.as_json() for diagnostic in diagnostics],
            }
        )
        return
    print_diagnostics(diagnostics)
    if output_path == "-":
        typer.echo(content if is_binary else content.decode(), nl=False, color=True)
