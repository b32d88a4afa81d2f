"""The table of a page: opened, uploaded or pasted, and optionally edited."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np

from fuzzydsl.arrays import Mask
from fuzzydsl.config import Config
from fuzzydsl.diagnostics import FuzzyDSLError, make_error
from fuzzydsl.files import translate_write_errors
from fuzzydsl.tables import Table, TableOptions, read_table, write_table
from fuzzydsl.tables.reading import parse_table
from fuzzydsl.tables.text_output import encode_tables
from fuzzydsl.workbench.state.directory import WorkingDirectory
from fuzzydsl.workbench.state.settings import FormSettings

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
PASTED_TABLE_NAME = "pasted.csv"


class TableBuffer:
    """An in-memory table, read from `directory` or an upload with `config`. The file is never modified."""

    def __init__(self, directory: WorkingDirectory, config: Config) -> None:
        self._directory, self._config = directory, config
        self._reader: Callable[[TableOptions], Table] | None = None
        #: The `table` section holds the read options.
        self.settings = FormSettings(config)
        self.table: Table | None = None
        #: The error of the last read, if it failed. Other read options may succeed.
        self.error: FuzzyDSLError | None = None
        self.name, self.is_edited, self._is_file = "", False, False

    @property
    def is_on_disk(self) -> bool:
        """Whether the table is an unedited file in the directory."""
        return self._is_file and not self.is_edited

    @property
    def file_name(self) -> str:
        """The name to use in a command: the path in the directory, or else the download name."""
        return self.name if self.is_on_disk else derive_file_name(self.name, "-edited" * self.is_edited)

    def require_table(self) -> Table:
        """Return the table, or raise the read error or a `no-table` error."""
        if self.table is None:
            raise self.error or make_error("no-table", "there is no table yet", help="open or paste one")
        return self.table

    def open_file(self, name: str) -> None:
        """Load the file `name` from the directory. A read error is stored in `error`."""
        name = self._directory.get_relative_name(name)
        self._load(
            name, lambda options: read_table(self._directory.resolve_path(name), options), is_file=True
        )

    def open_upload(self, name: str, content: bytes) -> None:
        """Load the uploaded `content` as `name`. A read error is stored in `error`."""
        self._load(name, partial(parse_table, content, name), is_file=False)

    def reload(self) -> None:
        """Read the table with the current settings, discarding cell edits."""
        assert self._reader
        self.is_edited = False
        try:
            self.table, self.error = (
                replace(self._reader(self.settings.build_config().table), name=self.name),
                None,
            )
        except FuzzyDSLError as error:
            self.table, self.error = None, error

    def set_cell(self, row_index: int, column: str, text: str) -> None:
        """Set the cell at `row_index` and `column` to `text`. Blank text is a missing value."""
        self.table = self.require_table().replace_cells(
            column, [row_index], np.array([text.strip() or None], object)
        )
        self.is_edited = True

    def to_text(self) -> str:
        """Return the table as delimited text for editing."""
        return b"".join(encode_tables([self.require_table()], self.name, is_for_display=True)).decode()

    def replace_text(self, text: str) -> None:
        """Replace the table with `text`, an edited result of `to_text`."""
        self.settings["table.encoding"] = self.settings["table.sheet"] = None
        self.name = f"{PurePath(self.name).stem}.csv"
        self._reader, self._is_file = partial(parse_table, text.encode(), self.name), False
        self.reload()
        self.is_edited = True

    def _load(self, name: str, reader: Callable[[TableOptions], Table], *, is_file: bool) -> None:
        self.name, self._reader, self._is_file, self.settings = (
            name,
            reader,
            is_file,
            FormSettings(self._config),
        )
        self.reload()


def derive_file_name(name: str, stem_suffix: str) -> str:
    """Return `name` with `stem_suffix` added to its stem. A format that cannot be written becomes CSV."""
    path = PurePath(name)
    is_writable_format = path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet")
    return f"{path.stem}{stem_suffix}{path.suffix if is_writable_format else '.csv'}"


def compute_missing_mask(table: Table) -> Mask:
    """Return the (row_count, column_count) mask of the cells of `table` that are missing values."""
    missing_mask = np.zeros((len(table), len(table.columns)), bool)
    for column_index, name in enumerate(table.columns):
        try:
            is_number = table.get_kind(name) == "number"
            missing_mask[:, column_index] = (
                np.isnan(table.get_numbers(name)) if is_number else _find_missing_labels(table, name)
            )
        except FuzzyDSLError:  # The job reports non-numeric cells.
            missing_mask[:, column_index] = _find_missing_labels(table, name)
    return missing_mask


def serialise_table(table: Table, name: str, directory: WorkingDirectory) -> bytes:
    """Return the bytes that `write_table` writes for `table` as `name`, using `directory` temporarily."""
    suffix = PurePath(name).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return b"".join(encode_tables([table], name))
    with (
        translate_write_errors(name),
        tempfile.TemporaryDirectory(prefix=".", dir=directory.root) as temporary_directory,
    ):
        write_table(table, path := Path(temporary_directory, f"table{suffix}"))
        return path.read_bytes()


def _find_missing_labels(table: Table, name: str) -> list[bool]:
    return [label is None for label in table.get_labels(name)]
