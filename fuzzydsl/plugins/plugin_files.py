"""Load a plugin from a Python file, with the sibling modules that it imports.

The sources are stored, so that they reach worker processes that do not share a disk. The plugin becomes a
package with a content-derived name, and its siblings become submodules. Two plugins can therefore each have
a sibling of the same name, and `sys.path` is never changed.
"""

import ast
import builtins
import hashlib
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import ExecutionLoader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.files import read_text
from fuzzydsl.plugins.discovery import LoadedPlugin, make_plugin_diagnostic

MAX_PLUGIN_FILE_BYTES = 16 * 2**20


class ModuleSource(NamedTuple):
    """The `text` of the module at `path`, whose dotted `name` is relative to the plugin's directory."""

    name: str
    path: str
    text: str
    is_package: bool = False


class PluginFile(NamedTuple):
    """The `text` of the plugin at `path`, and the sources of the `siblings` that it imports."""

    path: str
    text: str
    siblings: tuple[ModuleSource, ...] = ()

    @classmethod
    def read(cls, path: str | Path) -> PluginFile:
        """Read the file at `path`, and transitively the modules of its directory that it imports."""
        text, directory = _read_source(path), Path(path).parent
        siblings: dict[str, ModuleSource] = {}
        pending_texts = [text]
        while pending_texts:
            for name in _iter_local_imports(pending_texts.pop()):
                if name not in siblings:
                    sources = list(_read_modules(directory / name, name))
                    siblings |= {source.name: source for source in sources}
                    pending_texts += [source.text for source in sources]
        return cls(str(path), text, tuple(siblings.values()))

    def load(self) -> LoadedPlugin:
        """Import the stored sources, or raise a `FuzzyDSLError` at the line that failed."""
        content = repr([self.text, *((source.name, source.text) for source in self.siblings)])
        name = "fuzzydsl_plugin_" + hashlib.sha256(content.encode()).hexdigest()[:16]
        if name not in sys.modules:
            importer = _SourceImporter(name, self)
            sys.meta_path.insert(0, importer)
            try:
                importlib.import_module(name)
            except (Exception, SystemExit) as error:
                sys.meta_path.remove(importer)
                texts = {source.path: source.text for source in importer.sources.values()}
                raise FuzzyDSLError(
                    make_plugin_diagnostic(f"plugin `{self.path}` could not be imported", error, texts)
                ) from error
        return LoadedPlugin(self.path, sys.modules[name])


class _SourceImporter(ExecutionLoader):
    """Serve the sources of `file` as `package` to the import system, and to `linecache` for tracebacks."""

    def __init__(self, package: str, file: PluginFile) -> None:
        self._package = package
        self.sources = {f"{package}.{source.name}": source for source in file.siblings}
        self.sources[package] = ModuleSource("", file.path, file.text, is_package=True)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (source := self.sources.get(fullname)) is None:
            return None
        spec = ModuleSpec(fullname, self, origin=source.path, is_package=source.is_package)
        spec.has_location = True
        return spec

    def get_filename(self, fullname: str) -> str:
        return self.sources[fullname].path

    def get_source(self, fullname: str) -> str:
        return self.sources[fullname].text

    def exec_module(self, module: ModuleType) -> None:
        if len(self.sources) > 1:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_module}
        super().exec_module(module)

    def _import_module(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """Act as `__import__`, but resolve the absolute `name` of a sibling within the plugin's package."""
        root = name.partition(".")[0]
        if level == 0 and f"{self._package}.{root}" in self.sources and not _is_importable(root):
            return builtins.__import__(name, {"__package__": self._package}, None, fromlist or (), 1)
        return builtins.__import__(name, globals, locals, fromlist or (), level)


def _read_source(path: str | Path) -> str:
    return read_text(path, limit=MAX_PLUGIN_FILE_BYTES).text


def _is_importable(name: str) -> bool:
    return name in sys.modules or find_spec(name) is not None


def _iter_local_imports(text: str) -> Iterator[str]:
    """Yield the top-level names that `text` imports relatively, or that the ordinary import cannot find."""
    try:
        tree = ast.parse(text)
    except SyntaxError:  # `load` reports it, with its location.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            for name in [module] if module else [alias.name for alias in node.names]:
                root = name.partition(".")[0]
                if getattr(node, "level", 0) or not _is_importable(root):
                    yield root


def _read_modules(stem: Path, name: str) -> Iterator[ModuleSource]:
    """Yield the module `name` at `stem` (a path without `.py`), or the package there with its submodules."""
    module_path, init_path = stem.with_name(f"{stem.name}.py"), stem / "__init__.py"
    if module_path.is_file() and not init_path.is_file():
        yield ModuleSource(name, str(module_path), _read_source(module_path))
    elif stem.is_dir():
        text = _read_source(init_path) if init_path.is_file() else ""
        yield ModuleSource(name, str(init_path), text, is_package=True)
        for child in sorted({path.stem for path in stem.iterdir()} - {"__init__", "__pycache__"}):
            if child.isidentifier():
                yield from _read_modules(stem / child, f"{name}.{child}")
