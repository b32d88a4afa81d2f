import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fuzzydsl.tables import read_table, write_table
from fuzzydsl.tables.reading import parse_table
from fuzzydsl.workbench.state.table_buffer import compute_missing_mask, serialise_table


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_cell_edits_change_download_but_not_source_file(session, root, suffix):
    write_table(read_table(root / "penguins.csv").take(slice(3)), path := root / f"few.{suffix}")
    buffer, original_bytes = session.learn_state.table_buffer, path.read_bytes()
    buffer.open_file(path.name)
    buffer.set_cell(0, "body_mass_g", "1234.5")
    buffer.set_cell(1, "body_mass_g", " ")
    buffer.set_cell(2, "island", 'Far, "far" away')
    assert buffer.file_name == f"few-edited.{suffix}"
    for table in (
        buffer.table,
        parse_table(serialise_table(buffer.table, buffer.file_name, session.directory), "again"),
    ):
        assert_array_equal(table.get_numbers("body_mass_g"), [1234.5, np.nan, 3250])
        assert table.get_labels("island")[2] == 'Far, "far" away'
    assert path.read_bytes() == original_bytes
    assert not list(root.glob(".*"))


@pytest.mark.filterwarnings("ignore:warning.ambiguous-encoding")
def test_editing_as_text_can_add_rows(session):
    buffer = session.learn_state.table_buffer
    buffer.open_upload("old.csv", "воск;вес\n1,5;2\n2,5;3\n".encode("cp1251"))
    buffer.replace_text(buffer.to_text() + "3,5;4\n")
    assert buffer.table.get_numbers("воск").tolist() == [1.5, 2.5, 3.5]
    assert buffer.is_edited


def test_reload_applies_changed_read_options(session):
    buffer = session.impute_state.table_buffer
    buffer.open_upload("odd.csv", b"a,b\n1,-999\n2,5\nNA,7\n")
    assert np.argwhere(compute_missing_mask(buffer.table)).tolist() == [[2, 0]]
    buffer.settings["table.gaps"] = -999
    buffer.reload()
    assert np.argwhere(compute_missing_mask(buffer.table)).tolist() == [[0, 1], [2, 0]]
    assert session.impute_state.build_config().table.gaps == ("-999",)


def test_unreadable_upload_raises_when_job_is_prepared(session):
    session.learn_state.table_buffer.open_upload("data.csv", b"\x1f\x8b compressed")
    with pytest.raises(ValueError, match="compressed"):
        session.learn_state.prepare_fit()
