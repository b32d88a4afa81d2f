"""Other tools' rule file formats. A name is a file suffix, or a dialect that can be selected for writing."""

from collections.abc import Callable
from typing import Any

from fuzzydsl import hookimpl
lazy from fuzzydsl.plugin_api import FormatReport, ResolvedRuleBase, RuleBase, Source
lazy from fuzzydsl_builtin.formats.detection import reject_fis
lazy from fuzzydsl_builtin.formats.reading.fcl import read_fcl
lazy from fuzzydsl_builtin.formats.reading.fis import read_fis
lazy from fuzzydsl_builtin.formats.reading.fll import read_fll
lazy from fuzzydsl_builtin.formats.writing.fcl import write_fcl
lazy from fuzzydsl_builtin.formats.writing.fis import write_fis
lazy from fuzzydsl_builtin.formats.writing.fll import write_fll


class FisFormat:
    """FIS: read from MATLAB, Octave or fuzzylite, and written for MATLAB."""

    def detect(self, source: Source) -> None:
        reject_fis(source)

    def read(self, source: Source, report: FormatReport) -> RuleBase:
        return read_fis(source, report)

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str:
        return write_fis(structure, report, is_octave=False)


class OctaveFormat(FisFormat):
    """FIS, written for Octave's fuzzy-logic-toolkit."""

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str:
        return write_fis(structure, report, is_octave=True)


class FclFormat:
    """The Fuzzy Control Language: read in any dialect, and written for fuzzylite."""

    def read(self, source: Source, report: FormatReport) -> RuleBase:
        return read_fcl(source, report)

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str:
        return write_fcl(structure, report, is_standard=False)


class IecFormat(FclFormat):
    """The Fuzzy Control Language, written as IEC 61131-7 specifies, with jFuzzyLogic's curved shapes."""

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str:
        return write_fcl(structure, report, is_standard=True)


class FllFormat:
    """The FuzzyLite Language."""

    def read(self, source: Source, report: FormatReport) -> RuleBase:
        return read_fll(source, report)

    def write(self, structure: ResolvedRuleBase, report: FormatReport) -> str:
        return write_fll(structure, report)


@hookimpl
def fuzzydsl_formats() -> dict[str, Callable[..., Any]]:
    return {"fis": FisFormat, "octave": OctaveFormat, "fcl": FclFormat, "iec": IecFormat, "fll": FllFormat}
