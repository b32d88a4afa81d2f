"""The rule file that is open in the editor."""

import os
import threading
from hashlib import sha256
from pathlib import Path, PurePath

from fuzzydsl.config import Config
from fuzzydsl.diagnostics import Diagnostic, make_error
from fuzzydsl.files import (
    MAX_RULE_FILE_BYTES,
    decode_text,
    read_bytes,
    read_text,
    translate_read_errors,
    write_bytes,
    write_text,
)
from fuzzydsl.formats import NATIVE_FORMAT, infer_format
from fuzzydsl.formats.exporting import export_rule_base
from fuzzydsl.loading import parse_without_warnings
from fuzzydsl.names import format_name_list
from fuzzydsl.system import System
from fuzzydsl.workbench.state.directory import WorkingDirectory

RULE_FILE_SUFFIX = f".{NATIVE_FORMAT}"
NEW_FILE_TEMPLATE = """\
# Change anything here, and watch the findings and the answer follow.
INPUT temperature [0, 40] UNIT "°C" TERMS cold, mild, hot

OUTPUT fan [0, 100] UNIT "%" TERMS off, slow, fast

IF temperature IS cold THEN fan IS off
IF temperature IS mild THEN fan IS slow
IF temperature IS hot THEN fan IS fast
"""


class SaveConflictError(Exception):
    """The file `name` has content that the editor has not read. Saving with its `digest` overwrites it."""

    def __init__(self, name: str, digest: str) -> None:
        super().__init__(name, digest)
        self.name, self.digest = name, digest


class RuleFileBuffer:
    """The text and name of the edited rule file in `directory`, which is parsed with `config`."""

    def __init__(self, directory: WorkingDirectory, config: Config) -> None:
        self._save_lock = threading.Lock()
        self._directory, self._config = directory, config
        self.foreign_suffixes = [f".{name}" for name in config.registry["format"]]
        self.start_new_file()

    @property
    def is_edited(self) -> bool:
        """Whether the text has changed since it was created, opened or saved."""
        return self.text != self._original_text

    def start_new_file(self, name: str = "untitled", text: str = NEW_FILE_TEMPLATE) -> None:
        """Start an unsaved file with `text`, and an unused file name derived from `name`."""
        stem = "".join(
            character if character.isalnum() or character in " -_" else "-" for character in name[:60]
        )
        self.name, self.text, self._original_text = (
            self._directory.find_unused_name(stem, RULE_FILE_SUFFIX),
            text,
            text,
        )
        #: The digest of the file as it was read or written; None until it is on disk.
        self.digest: str | None = None
        self._line_ending = "\n"

    def open_file(self, name: str) -> list[Diagnostic]:
        """Open the file `name`. A foreign format is imported, and its diagnostics are returned."""
        name, path = self._directory.get_relative_name(name), self._directory.resolve_path(name)
        content = _read_content(path)  # Read first, so that a concurrent write is a conflict.
        if self._is_foreign(name):
            return self._import_foreign(name, read_bytes(path, limit=MAX_RULE_FILE_BYTES))
        text = read_text(path, limit=MAX_RULE_FILE_BYTES).text
        self.name, self.text, self._original_text, self.digest = name, text, text, _compute_digest(content)
        self._line_ending = "\r\n" if b"\r\n" in (content or b"") else "\n"
        return []

    def open_upload(self, name: str, content: bytes) -> list[Diagnostic]:
        """Open the uploaded `content` of `name` as a new file, and return any import diagnostics."""
        if self._is_foreign(name):
            return self._import_foreign(name, content)
        self.start_new_file(PurePath(name).stem, decode_text(content, name))
        return []

    def parse_system(self, text: str) -> System:
        """Parse `text`, and apply the configured operators."""
        return self._config.apply(parse_without_warnings(text, self._config.registry, self.name))

    def save(self, name: str, overwrite_digest: str | None = None) -> list[Diagnostic]:
        """Save the text as `name`. A foreign suffix exports a copy, and its diagnostics are returned.

        Unread content on disk raises `SaveConflictError`, unless its digest is `overwrite_digest`.
        """
        # An overlapping save would see the new file before its digest, and report a false conflict.
        with self._save_lock:
            name, text, diagnostics = self._validate_name(name), self.text, list[Diagnostic]()
            if is_export := self._is_foreign(name):
                content, diagnostics = export_rule_base(
                    self.parse_system(text).structure, self._detect_format(name)
                )
            else:
                content = text.replace("\n", self._line_ending).encode()
            disk_digest = _compute_digest(_read_content(self._directory.resolve_path(name)))
            if disk_digest and disk_digest not in (
                overwrite_digest,
                self.digest if name == self.name else None,
            ):
                raise SaveConflictError(name, disk_digest)
            write_bytes(self._directory.resolve_path(name), content)
            if not is_export:
                self.name, self._original_text, self.digest = name, text, _compute_digest(content)
            return diagnostics

    def save_recovery_file(self) -> str | None:
        """Write unsaved edits to a new file and return its name, or return None if there are none."""
        if not self.is_edited:
            return None
        name = self._directory.find_unused_name(f"{os.path.splitext(self.name)[0]}-unsaved", RULE_FILE_SUFFIX)
        write_text(self._directory.resolve_path(name), self.text)
        return name

    def _import_foreign(self, name: str, content: bytes) -> list[Diagnostic]:
        system = parse_without_warnings(content, self._config.registry, name, self._detect_format(name))
        self.start_new_file(PurePath(name).stem, str(system))
        return list(system.notices)

    def _validate_name(self, name: str) -> str:
        """Return the canonical `name`. Only rule files are allowed, so that no script can be written."""
        name = self._directory.get_relative_name(name if PurePath(name).suffix else name + RULE_FILE_SUFFIX)
        if self._detect_format(name) is None and not (name == self.name and self.digest):
            help_text = (
                f"end the name with {format_name_list([RULE_FILE_SUFFIX, *self.foreign_suffixes], 'or')}"
            )
            raise make_error(
                "unknown-format", "this is not the name of a rule file", help=help_text, location=name
            )
        return name

    def _detect_format(self, name: str) -> str | None:
        return infer_format(name, self._config.registry)

    def _is_foreign(self, name: str) -> bool:
        return self._detect_format(name) not in (None, NATIVE_FORMAT)


def _read_content(path: Path) -> bytes | None:
    if not os.path.exists(path):
        return None
    with translate_read_errors(str(path)), path.open("rb") as file:
        return file.read(MAX_RULE_FILE_BYTES + 1)


def _compute_digest(content: bytes | None) -> str | None:
    return None if content is None else sha256(content).hexdigest()
