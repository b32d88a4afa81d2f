import pytest

from fuzzydsl.tables import TableOptions, read_table, write_table


@pytest.fixture
def read_content(tmp_path):
    """Return a function that saves text or bytes as a file and reads it as a table."""

    def read_content(content, name="in.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, TableOptions(**options))

    return read_content


@pytest.fixture
def write_to_bytes(tmp_path):
    """Return a function that writes a table and returns the bytes of the file."""

    def write_to_bytes(table, name="out.csv"):
        write_table(table, tmp_path / name)
        return (tmp_path / name).read_bytes()

    return write_to_bytes


@pytest.fixture
def get_contents():
    """Return a function that converts a table to lists of numbers or labels, with None for missing values."""

    def get_cells(table, name):
        if table.get_kind(name) != "number":
            return table.get_labels(name).tolist()
        return [None if value != value else value for value in table.get_numbers(name).tolist()]

    return lambda table: {name: get_cells(table, name) for name in table.columns}
