"""Encodings of tables and rule files: what is detected, and what is reported."""

from contextlib import nullcontext

import pytest

from fuzzydsl.diagnostics import FuzzyDSLError, FuzzyDSLWarning
from fuzzydsl.files import read_text
from fuzzydsl.tables import delimited

RUSSIAN = ("город", "температура", "давление")
SAMPLES = [
    *((encoding, RUSSIAN) for encoding in ("koi8-r", "cp866", "cp1251")),
    *((encoding, RUSSIAN) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
    ("cp1250", ("miejscowość", "wysokość", "ciśnienie")),
    ("cp1250", ("město", "výška", "průměr")),
    ("cp1252", ("région", "température", "durée")),
    ("cp1252", ("größe", "höhe", "t °C")),
    ("cp1253", ("πόλη", "θερμοκρασία", "πίεση")),
    ("gbk", ("城市", "温度", "压力")),
    ("shift_jis", ("都市", "気温", "データ")),
]


def expect_encoding_warning(encoding):
    if encoding.startswith("utf"):
        return nullcontext()
    return pytest.warns(FuzzyDSLWarning, match="ambiguous-encoding.*decoded as")


@pytest.mark.parametrize("row_count", [1, 3000])
@pytest.mark.parametrize(("encoding", "names"), SAMPLES)
def test_header_above_numbers_is_decoded(read_content, write_to_bytes, encoding, names, row_count):
    text = ",".join(names) + "\n" + "".join(f"{index}.5,17,{index % 7}\n" for index in range(row_count))
    with expect_encoding_warning(encoding):
        table = read_content(text.encode(encoding))
    assert table.columns == names
    assert write_to_bytes(table) == text.encode(encoding)


@pytest.mark.parametrize(("encoding", "names"), SAMPLES)
def test_rule_file_is_decoded(tmp_path, encoding, names):
    text = "INPUT {0} [0, 9]\nINPUT {1} [0, 9]\nOUTPUT {2}\nALWAYS {2} = {0} + {1}\n".format(*names)
    (tmp_path / "a.fuzzy").write_bytes(text.encode(encoding))
    with expect_encoding_warning(encoding):
        assert read_text(tmp_path / "a.fuzzy", limit=1000).text == text


@pytest.mark.parametrize("cell", ["£3.50", "12,50 €", "1\u00a0234,5", "São Paulo", "Peña"])
def test_western_cell_after_many_ascii_rows(read_content, cell):
    with expect_encoding_warning("cp1252"):
        table = read_content(("a;b\n" + "7;2\n" * 70_000 + f"{cell};3\n").encode("cp1252"))
    assert table.columns_by_name["a"].text[-1] == cell


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk", "shift_jis"])
@pytest.mark.parametrize("sample_bytes", range(200, 204))
def test_sample_may_end_inside_a_character(monkeypatch, read_content, encoding, sample_bytes):
    monkeypatch.setattr(delimited, "ENCODING_SAMPLE_BYTES", sample_bytes)
    label = "東京の気温です" if encoding == "shift_jis" else "北京市的温度"
    with expect_encoding_warning(encoding):
        assert set(read_content(("a,b\n" + f"{label},1\n" * 50).encode(encoding)).get_labels("a")) == {label}


def test_encoding_option_overrides_detection_without_a_warning(read_content):
    content = "a,ж\n1,2\n".encode("mac-cyrillic")
    with pytest.warns(FuzzyDSLWarning, match="table.encoding"):
        read_content(content)
    assert read_content(content, encoding="mac-cyrillic").columns == ("a", "ж")


def test_truncated_character_is_an_error(tmp_path):
    (tmp_path / "a.fuzzy").write_bytes("# температура".encode()[:-1])
    with pytest.raises(FuzzyDSLError, match="not-text"):
        read_text(tmp_path / "a.fuzzy", limit=1000)
