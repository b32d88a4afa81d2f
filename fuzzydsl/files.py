"""Reading text files in any supported encoding, and writing files atomically."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import difflib

lazy import chardet

from fuzzydsl.diagnostics import Source, make_error, warn

StrPath = str | os.PathLike[str]

# Each additional candidate lowers the accuracy on short texts, so the user must name a rare encoding.
CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "ascii"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "koi8-r", "cp866", "gb18030", "cp932"),
)
MAX_RULE_FILE_BYTES = 64_000_000
DESCRIPTOR_PATH = re.compile(r"/dev/std(?:out|err)|/dev/fd/\d+|/proc/self/fd/\d+")


def read_text(path: StrPath, *, limit: int) -> Source:
    """Return the text of the file at `path`, normalised by `decode_text`. `limit` is its maximum bytes."""
    name = os.fspath(path)
    return Source(name, decode_text(read_bytes(path, limit=limit), name))


def read_bytes(path: StrPath, *, limit: int) -> bytes:
    """Return the content of the file at `path`, or raise an error if it exceeds `limit` bytes."""
    name = os.fspath(path)
    with translate_read_errors(name), open(path, "rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        message = f"the file is larger than the limit of {format_size(limit)}"
        raise make_error(
            "file-too-large", message, help="check that this is the file you meant", location=name
        )
    return data


def decode_text(data: bytes, name: str) -> str:
    """Decode `data`, read from the file `name`, without a byte-order mark and with "\\n" line endings."""
    encoding = detect_encoding(data, name)
    try:
        text = data.decode(encoding)
    except UnicodeError:
        message = f"the file ends inside a {encoding} character"
        raise make_error(
            "not-text", message, help="check that it was copied completely", location=name
        ) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_plain_ascii(data: bytes) -> bool:
    """Return whether `data` is ASCII text, so that no encoding has to be detected. UTF-16 has NUL bytes."""
    return data.isascii() and b"\0" not in data[:512]


def detect_encoding(
    data: bytes, name: str, help_text: str = "save the file as UTF-8", sample: bytes = b""
) -> str:
    """Return the codec name for `data`, read from the file `name`, and warn unless it is a Unicode encoding.

    `help_text` tells the user how to correct a wrong choice. Binary data raises `not-text`.
    `sample` is the part of `data` to score, if not all of it.
    """
    if is_plain_ascii(data):
        return "utf-8"
    result = chardet.detect(
        sample or data,
        max_bytes=len(sample or data),
        include_encodings=CANDIDATE_ENCODINGS,
        prefer_superset=True,
        compat_names=False,
        no_match_encoding=None,
    )
    if (encoding := result["encoding"]) is None:
        raise make_error(
            "not-text", "the file is not text in a supported encoding", help=help_text, location=name
        )
    if not encoding.startswith("utf"):
        message = f"the file is not Unicode, and was decoded as {encoding}"
        warn("ambiguous-encoding", message, help=f"if its text is garbled, {help_text}", location=name)
    return encoding


def format_size(size: int) -> str:
    """Format `size`, in bytes, as megabytes, or as bytes below 1 MB."""
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size:,} bytes"


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Convert an `OSError` in the block to a `FuzzyDSLError` located at the input file `name`."""
    try:
        yield
    except FileNotFoundError:
        raise make_error(
            "missing-file", "there is no such file", help=_suggest_similar_file(name), location=name
        ) from None
    except OSError as exception:
        if os.path.isdir(name):
            message, help_text = "this is a directory, not a file", "name a file inside it"
        else:
            message, help_text = (
                f"cannot read the file: {_describe_os_error(exception)}",
                "check its path and permissions",
            )
        raise make_error("unreadable-file", message, help=help_text, location=name) from None


def write_text(path: StrPath, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    write_bytes(path, text.encode())


def write_bytes(path: StrPath, data: bytes) -> None:
    """Write `data` to `path` atomically."""
    with write_atomically(path) as temporary:
        temporary.write_bytes(data)


@contextmanager
def write_atomically(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, which replaces `path` if the block succeeds.

    An existing file keeps its mode, and a symbolic link is followed. A device or a pipe cannot be replaced,
    so the complete content is copied to it.
    """
    name = os.fspath(path)
    with (
        translate_write_errors(name),
        (_copy_to_stream_on_success if _is_stream(name) else _replace_on_success)(
            Path(name)
        ) as temporary_path,
    ):
        yield temporary_path


def check_writable(path: StrPath) -> None:
    """Raise the error that writing to `path` would raise, without modifying the file."""
    name = os.fspath(path)
    with translate_write_errors(name):
        if not _is_stream(name):
            _create_temporary_sibling(Path(name)).unlink()


def is_same_file(first: StrPath, second: StrPath) -> bool:
    """Return whether the paths `first` and `second` are one regular file, or would be once it is written."""
    if os.path.exists(first) and os.path.exists(second):
        return os.path.isfile(first) and os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_stream(name: str) -> bool:
    if os.path.isdir(name or ".") or name.endswith(os.sep):
        raise make_error(
            "unwritable-file", "this is a directory, not a file", help="add a file name", location=name
        )
    return bool(DESCRIPTOR_PATH.fullmatch(name)) or (os.path.exists(name) and not os.path.isfile(name))


@contextmanager
def translate_write_errors(name: str) -> Iterator[None]:
    """Convert an `OSError` in the block to a `FuzzyDSLError` located at the output file `name`."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reading process, such as `head`, closed the pipe; this is not a user error.
    except OSError as exception:
        if isinstance(exception, FileNotFoundError | NotADirectoryError):
            reason, help_text = f"there is no directory `{Path(name).parent}`", "create it, or choose another"
        elif isinstance(exception, PermissionError):
            reason, help_text = (
                _describe_os_error(exception),
                "close it in other programs, or choose another path",
            )
        else:
            reason, help_text = _describe_os_error(exception), "check the free space, or choose another path"
        raise make_error(
            "unwritable-file", f"cannot write the file: {reason}", help=help_text, location=name
        ) from None


def _create_temporary_sibling(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    temporary = target.with_name(f".{target.stem[:40]}.{os.urandom(6).hex()}{path.suffix[:20]}")
    # A private file must not be readable by other users while its replacement is written.
    temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    return temporary


@contextmanager
def _replace_on_success(path: Path) -> Iterator[Path]:
    target, temporary = Path(os.path.realpath(path)), _create_temporary_sibling(path)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _copy_to_stream_on_success(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        temporary = Path(directory, path.name)
        temporary.touch()
        yield temporary
        sys.stdout.flush()
        # Appending keeps what a redirected standard output already holds.
        with temporary.open("rb") as content, path.open("ab") as stream:
            shutil.copyfileobj(content, stream)


def _describe_os_error(exception: OSError) -> str:
    reason = exception.strerror or str(exception)
    return reason[:1].lower() + reason[1:]


def _suggest_similar_file(name: str) -> str:

    directory, filename = os.path.split(name)
    try:
        matches = difflib.get_close_matches(filename, os.listdir(directory or "."), n=1, cutoff=0.75)
    except OSError:
        matches = []
    return (
        f"did you mean `{os.path.join(directory, matches[0])}`?"
        if matches
        else "check the name and the directory"
    )
