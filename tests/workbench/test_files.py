import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import fuzzydsl
from fuzzydsl.library import Library
from fuzzydsl.workbench.state.rule_buffer import SaveConflictError
from fuzzydsl.workbench.state.session import WorkbenchSession


def assert_error_code(code, function, *arguments):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error_info:
        function(*arguments)
    assert error_info.value.diagnostics[0].code == code


@pytest.mark.parametrize("name", ["../out.fuzzy", "{outside}/out.fuzzy", "link.fuzzy", "linked/out.fuzzy"])
def test_paths_outside_directory_are_not_read_written_or_listed(session, root, name):
    (outside_path := root.parent / "out.fuzzy").write_text("# private")
    (root / "link.fuzzy").symlink_to(outside_path)
    (root / "linked").symlink_to(root.parent)
    for function in (
        session.rule_file.open_file,
        session.rule_file.save,
        session.learn_state.table_buffer.open_file,
    ):
        assert_error_code("outside-folder", function, name.format(outside=root.parent))
    assert outside_path.read_text() == "# private"
    assert session.directory.list_files([".fuzzy"]) == ["tipper.fuzzy"]


def test_library_path_is_confined_to_directory(session, root):
    assert_error_code(
        "outside-folder",
        lambda: WorkbenchSession(root, session.config, Library(root.parent / "x.sqlite")).library,
    )
    assert session.library.models() == []
    (root / "models.sqlite").symlink_to(root.parent / "elsewhere.sqlite")
    assert_error_code("outside-folder", lambda: session.library)


def test_named_pipe_is_rejected_without_blocking(session, root):
    os.mkfifo(root / "pipe.fuzzy")
    assert_error_code("bad-name", session.rule_file.open_file, "pipe.fuzzy")


def test_only_rule_files_are_written(session):
    assert_error_code("unknown-format", session.rule_file.save, "plugin.py")
    assert_error_code("unknown-format", session.rule_file.save, "penguins.csv")


def test_listing_skips_hidden_directories_and_virtual_environments(session, root):
    for name in ("b/deep.FUZZY", ".git/no.fuzzy", "venv/pyvenv.cfg", "venv/no.fuzzy"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).touch()
    assert session.directory.list_files([".fuzzy"]) == ["tipper.fuzzy", "b/deep.FUZZY"]


def test_overwrite_requires_current_disk_digest(session, root):
    buffer, path = session.rule_file, root / "tipper.fuzzy"
    buffer.open_file("tipper.fuzzy")
    buffer.text = "# mine"
    path.write_text("# theirs")
    with pytest.raises(SaveConflictError) as first_conflict:
        buffer.save("./tipper.fuzzy")
    path.write_text("# theirs, again")
    with pytest.raises(SaveConflictError) as second_conflict:
        buffer.save("tipper.fuzzy", first_conflict.value.digest)
    assert (path.read_text(), buffer.is_edited) == ("# theirs, again", True)
    buffer.save("tipper.fuzzy", second_conflict.value.digest)
    buffer.text += "!"
    buffer.save("tipper.fuzzy")
    assert (path.read_text(), buffer.is_edited) == ("# mine!", False)


def test_saving_new_file_over_existing_file_raises_conflict(session):
    with pytest.raises(SaveConflictError):
        session.rule_file.save("tipper")


def test_line_endings_are_preserved(session, root):
    (root / "old.fuzzy").write_bytes(b"# one\r\n")
    session.rule_file.open_file("old.fuzzy")
    session.rule_file.text += "# two\n"
    session.rule_file.save("old.fuzzy")
    assert (root / "old.fuzzy").read_bytes() == b"# one\r\n# two\r\n"


def test_export_keeps_buffer_name_and_import_creates_new_file(session):
    buffer, row = session.rule_file, {"service": 3, "food": 8}
    buffer.open_file("tipper.fuzzy")
    expected = buffer.parse_system(buffer.text).evaluate(row)
    buffer.save("tipper.fll")
    assert buffer.name == "tipper.fuzzy"
    buffer.open_file("tipper.fll")
    assert (buffer.name, buffer.digest) == ("tipper-2.fuzzy", None)
    assert buffer.parse_system(buffer.text).evaluate(row) == pytest.approx(expected)


def test_unsaved_edits_are_written_to_recovery_file(session, root):
    session.rule_file.open_file("tipper.fuzzy")
    assert session.rule_file.save_recovery_file() is None
    session.rule_file.text = "# half done"
    assert [session.rule_file.save_recovery_file(), session.rule_file.save_recovery_file()] == [
        "tipper-unsaved.fuzzy",
        "tipper-unsaved-2.fuzzy",
    ]
    assert (root / "tipper-unsaved.fuzzy").read_text() == "# half done"


def test_overlapping_saves_do_not_conflict(session, root):
    session.rule_file.open_file("tipper.fuzzy")

    def edit_and_save(index):
        session.rule_file.text = f"# edit {index}"
        session.rule_file.save("tipper.fuzzy")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(edit_and_save, range(100)))
    assert (root / "tipper.fuzzy").read_text() == session.rule_file.text
