"""Formats that read and write bytes."""

import gzip
import json

import pytest

import fuzzydsl

PLUGIN = """
import gzip

import fuzzydsl

class Compressed:
    binary = True

    def read(self, source, report):
        if not source.data.startswith(b"\\x1f\\x8b"):
            return report.refuse("syntax", "the gzip header is missing")
        return fuzzydsl.parse(gzip.decompress(source.data)).base

    def write(self, structure, report):
        return gzip.compress(str(fuzzydsl.System(structure)).encode(), mtime=0)

class Undeclared:
    def write(self, structure, report):
        return b"content"

@fuzzydsl.hookimpl
def fuzzydsl_formats():
    return {"gz": Compressed, "undeclared": Undeclared}
"""


@pytest.fixture
def system(tmp_path, examples_directory):
    (tmp_path / "compressed.py").write_text(PLUGIN)
    return fuzzydsl.load(
        examples_directory / "tipper.fuzzy", registry=fuzzydsl.Registry([tmp_path / "compressed.py"])
    )


def test_binary_file_round_trips(system, tmp_path):
    path = tmp_path / "tipper.gz"
    system.save(path)
    assert gzip.decompress(path.read_bytes()).decode() == str(system)
    assert fuzzydsl.load(path, registry=system.registry) == system
    assert fuzzydsl.parse(path.read_bytes(), format="gz", registry=system.registry) == system


def test_commands_read_and_write_bytes(system, run_cli, examples_directory):
    plugin = ("--plugin", "compressed.py")
    assert run_cli("convert", examples_directory / "tipper.fuzzy", "tipper.gz", *plugin).code == 0
    assert json.loads(run_cli("convert", "tipper.gz", "-", "--json", *plugin).out)["text"] == str(system)
    assert run_cli("convert", "tipper.gz", "-", "--to", "gz", "--json", *plugin).code == 2


def test_error_in_binary_file_names_the_file(system, tmp_path):
    (tmp_path / "bad.gz").write_bytes(b"\0\1")
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="gzip header") as caught:
        fuzzydsl.load(tmp_path / "bad.gz", registry=system.registry)
    assert caught.value.diagnostics[0].location == str(tmp_path / "bad.gz")


def test_text_and_bytes_are_not_confused(system, tmp_path):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="is binary"):
        fuzzydsl.parse("text", format="gz", registry=system.registry)
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="binary = True"):
        system.save(tmp_path / "out.undeclared")
    assert not (tmp_path / "out.undeclared").exists()
