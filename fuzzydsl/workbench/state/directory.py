"""The only directory that the workbench may read and write."""

import os
from collections.abc import Collection, Iterator
from itertools import count, islice
from pathlib import Path

from fuzzydsl.diagnostics import make_error
from fuzzydsl.files import StrPath

#: A home directory can contain millions of files, so only the shallowest are listed.
MAX_DIRECTORIES, MAX_FILES = 300, 2000


class WorkingDirectory:
    """File access that is confined to the directory `root`."""

    def __init__(self, root: StrPath) -> None:
        self.root = Path(os.path.realpath(root))

    def resolve_path(self, name: StrPath) -> Path:
        """Resolve `name`, following symlinks. It must be under the root, and a regular file if it exists."""
        if "\0" in (name := os.fspath(name)):
            raise make_error("bad-name", "a file's name cannot have a null character", help="retype the name")
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root):
            message = "this path is outside the directory that the workbench was started in"
            help_text = "copy it into the directory, or start `fuzzydsl serve` in one that contains it"
            raise make_error("outside-folder", message, help=help_text, location=name)
        if os.path.exists(path) and not os.path.isfile(path):
            raise make_error("bad-name", "this is not a file", help="choose another name", location=name)
        return path

    def get_relative_name(self, name: StrPath) -> str:
        """Return the canonical POSIX path of `name`, relative to the root."""
        return self.resolve_path(name).relative_to(self.root).as_posix()

    def list_files(self, suffixes: Collection[str]) -> list[str]:
        """Return the relative paths of up to `MAX_FILES` files with one of the lower-case `suffixes`."""
        matching_paths = (path for path in self._iter_files() if path.suffix.lower() in suffixes)
        contained_paths = (
            path for path in matching_paths if Path(os.path.realpath(path)).is_relative_to(self.root)
        )
        return [path.relative_to(self.root).as_posix() for path in islice(contained_paths, MAX_FILES)]

    def find_unused_name(self, stem: str, suffix: str) -> str:
        """Return `stem` + `suffix`, with "-2", "-3" and so on inserted if that file exists."""
        names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
        return next(name for name in names if not os.path.lexists(self.root / name))

    def _iter_files(self) -> Iterator[Path]:
        """Yield files breadth-first, skipping hidden names, virtual environments and directory symlinks."""
        queue = [self.root]
        for directory in islice(queue, MAX_DIRECTORIES):
            _, subdirectories, files = next(os.walk(directory), ("", [], []))
            if directory == self.root or "pyvenv.cfg" not in files:
                yield from _list_visible_paths(directory, files)
                queue += [
                    path for path in _list_visible_paths(directory, subdirectories) if not path.is_symlink()
                ]


def _list_visible_paths(directory: Path, names: list[str]) -> list[Path]:
    visible_names = (name for name in names if name.isprintable() and not name.startswith((".", "~$")))
    return [directory / name for name in sorted(visible_names, key=str.casefold)]
