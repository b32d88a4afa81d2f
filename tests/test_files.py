import errno
import os
import stat
import threading

import pytest

from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.files import read_text, write_atomically, write_text


def test_line_endings_are_normalised(tmp_path):
    (tmp_path / "a").write_bytes(b"a\r\nb\rc\n")
    assert read_text(tmp_path / "a", limit=7).text == "a\nb\nc\n"


@pytest.mark.parametrize(
    ("name", "message_pattern"),
    [
        ("rule.fuzzy", "did you mean"),
        (".", "a directory"),
        ("rules.fuzzy", "limit of 50"),
        ("zeros", "not text"),
    ],
)
def test_unreadable_file_raises_located_error(tmp_path, name, message_pattern):
    (tmp_path / "rules.fuzzy").write_text("x" * 51)
    (tmp_path / "zeros").write_bytes(bytes(20))
    with pytest.raises(FuzzyDSLError, match=message_pattern) as raised:
        read_text(tmp_path / name, limit=50)
    assert raised.value.diagnostics[0].location == str(tmp_path / name)


def test_write_follows_symlink_and_preserves_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == ("new", 0o640)


@pytest.mark.parametrize(
    ("exception", "expected_type"),
    [(OSError(errno.ENOSPC, "No space left"), FuzzyDSLError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failed_write_keeps_original_and_removes_temporary_file(tmp_path, exception, expected_type):
    def write_and_fail():
        with write_atomically(tmp_path / "a") as temporary:
            temporary.write_text("half")
            raise exception

    (tmp_path / "a").write_text("old")
    with pytest.raises(expected_type):
        write_and_fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize(
    ("name", "message_pattern"), [("absent/a", "there is no directory"), (".", "a directory")]
)
def test_unwritable_path_raises_error(tmp_path, name, message_pattern):
    with pytest.raises(FuzzyDSLError, match=message_pattern):
        write_text(tmp_path / name, "x")


def test_named_pipe_is_written_without_replacement(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write_text(pipe, "through")
    reader.join(5)
    assert received == ["through"]
    assert pipe.is_fifo()


def test_redirected_stdout_is_appended_to(capfd):
    os.write(1, b"first ")
    write_text("/dev/stdout", "second")
    assert capfd.readouterr().out == "first second"
