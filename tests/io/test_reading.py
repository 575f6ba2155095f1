import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordinate import InputError, read_table
from ordinate.io.reading import delimited
from ordinate.io.reading.parsing import parse_ragged

CLEAN = "dose,site,seen,pain\n1.5,Zürich,2024-01-31,None\n2.25,Bern,2024-02-01,mild\n,Bern,2024-03-15,None\n1200.5,Zürich,2024-04-02,mild\n"
EXPECTED = {
    "dose": [1.5, 2.25, -1, 1200.5],
    "site": ["Zürich", "Bern", "Bern", "Zürich"],
    "seen": list(pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-15", "2024-04-02"])),
    "pain": ["None", "mild", "None", "mild"],
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def dated(*dates):
    text = CLEAN
    for old, new in zip(EXPECTED["seen"], dates, strict=True):
        text = text.replace(f"{old:%Y-%m-%d}", new)
    return text


VARIANTS = {
    "clean": CLEAN.encode(),
    "semicolons": SEMICOLONS.encode(),
    "grouped digits": SEMICOLONS.replace("1200", "1.200").encode(),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "title": f"Pain study, 2024\n\n{CLEAN}".encode(),
    "padded title": f"Pain study;;;\nExported;2024-05-01;;\n;;;\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("mild\n", "mild\n\n,,,\n  \n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "case": CLEAN.replace(",Bern,2024-03", ",BERN\u00a0,2024-03").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "NA": CLEAN.replace("\n,", "\nNA,").encode(),
    "day first": dated("31.01.2024", "01.02.2024", "15.03.2024", "02.04.2024").encode(),
    "month first": dated("1/31/24", "2/1/24", "3/15/24", "4/2/24").encode(),
    "named months": dated("31 Jan 2024", "1-Feb-24", '"March 15, 2024"', "2024/04/02").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


def contents(frame):
    return frame.fillna({"dose": -1}).to_dict("list")


@pytest.mark.parametrize("block", [30, 2**24])
@pytest.mark.parametrize("variant", VARIANTS)
def test_ordinary_variations_read_alike(read, variant, block, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    assert contents(read(VARIANTS[variant])) == EXPECTED


def test_other_formats_read_alike(read, tmp_path):
    frame = read(CLEAN)
    assert contents(read(gzip.compress(CLEAN.encode()), "data.csv.gz")) == EXPECTED
    frame.to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        frame.to_excel(book, index=False, startrow=4, startcol=1)
        book.sheets["Sheet1"]["B2"] = "Pain study"
    for name in ("data.parquet", "data.xlsx"):
        assert contents(read_table(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_give_the_order(tmp_path, suffix):
    labels = {"pain": {1: "None", 2: "mild", 3: "bad", 9: "refused"}, "mood": {1: "worst", 5: "best"}}
    frame = pd.DataFrame({"pain": [3, 1, np.nan, 2], "mood": [1.0, 3, 4, 5]})
    getattr(pyreadstat, f"write_{suffix}")(
        frame, str(tmp_path / f"data.{suffix}"), variable_value_labels=labels
    )
    table = read_table(tmp_path / f"data.{suffix}")
    assert (table.pain.cat.ordered, list(table.pain.cat.categories)) == (True, ["None", "mild", "bad"])
    assert (table.pain.cat.codes.tolist(), table.mood.tolist()) == ([2, 0, -1, 1], [1, 3, 4, 5])


def test_a_late_accent_and_long_identifiers_survive(read):
    table = read(
        ("id,town\n" + "12345678901234567,Bern\n" * 60_000 + "12345678901234568,Zürich\n").encode("cp1252")
    )
    assert table.iloc[-1].tolist() == ["12345678901234568", "Zürich"]


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        (
            "a,b\n1,x\n2,x\nten,y\n4,y\n5,y\n",
            "Row 4 of the column 'a' holds 'ten'",
            {"categorical": ["a"]},
            "1",
        ),
        ("a;b\n1,234;x\n2,500;y\n", "decimal=", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n2.500;y\n", "decimal=", {"decimal": ","}, 1234),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "dates=", {"dates": "dmy"}, pd.Timestamp("2024-02-01")),
    ],
)
def test_what_is_ambiguous_is_asked_about(read, text, message, options, first):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **options)["a"][0] == first


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "empty"),
        ("a,b\n", "a.csv", "no rows"),
        ("1,2\n3,4\n5,6\n", "a.csv", "header"),
        ("a,a\n1,2\n", "a.csv", "2 columns named"),
        ("a,b\n" + "1,2\n" * 30 + "3,4,5\n", "a.csv", "Row 32 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "a.csv", "Row 3.*unclosed quote"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "a.csv", "totals"),
        *(
            (b"not really", f"a.{suffix}", "a." + suffix)
            for suffix in ("xlsx", "parquet", "sav", "dta", "csv.gz")
        ),
    ],
)
def test_broken_files_are_explained(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*',;\t\n\n\r" .-%é', "1", "2.5", "x", "NA", "1/2/2024", "1e999"]), max_size=25),
    st.binary(max_size=2),
)
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, tokens, noise):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(b"a,b\n1,2\n"[: 4 * (len(tokens) % 3)] + "".join(tokens).encode() + noise)
    try:
        assert len(read_table(path))
    except InputError as error:
        assert "fuzz.csv" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    "text",
    [
        "g,y,\na,low,\nb,high,\na,low,check\nb,mid,\n",
        ",y\nann,low\nbob,high\ncy,low\ndi,mid\n",
        "Exported by,Ann\n\ng,y\na,low\nb,high\na,low\nb,mid\n",
        "g,y\na,low\n\nb,high\nc,top\nd,mid\n",
        "y,2022,2023\na,1,2\nb,2,3\nc,1,5\nd,4,4\n",
        "x,y\n1,2\nNA,\n,\n3,4\n5,6\n",
    ],
)
def test_the_header_is_found_and_no_row_is_lost(read, text):
    table = read(text)
    assert ("y" in table, len(table)) == (True, 4)


def test_a_text_cell_does_not_change_a_spreadsheets_numbers(tmp_path):
    pd.DataFrame({"a": [1.125, 2.375, "."], "b": [1.37e-10, "2", 3]}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert read_table(tmp_path / "a.xlsx").fillna(0).to_dict("list") == {
        "a": [1.125, 2.375, 0],
        "b": [1.37e-10, 2, 3],
    }
    pd.DataFrame({"a": [1.125, 2.375, 3.625, "4,5"]}).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match="Row 5"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("title", [None, "A1", "C1", "H2"])
@pytest.mark.parametrize(("row", "column"), [(2, 0), (2, 1), (4, 3)])
def test_a_table_anywhere_on_a_sheet_keeps_its_names(title, row, column, tmp_path):
    table = pd.DataFrame({"a": range(400), "b": np.arange(400) % 3, "c": np.arange(400) / 4})
    with pd.ExcelWriter(tmp_path / "sheet.xlsx") as book:
        table.to_excel(book, startrow=row, startcol=column, index=False)
        if title:
            book.sheets["Sheet1"][title] = "Our survey"
    pd.testing.assert_frame_equal(read_table(tmp_path / "sheet.xlsx"), table)


@pytest.mark.parametrize(("short", "year"), [("70", 1970), ("68", 2068), ("05", 2005)])
def test_two_digits_are_one_year_in_every_spelling(short, year, tmp_path):
    spellings = [f"13/01/{short}", f"13-Jan-{short}", f"13th January {short} 00:00", f"13 Jan {year}"]
    (tmp_path / "dates.csv").write_text("when,x\n" + "".join(f"{each},1\n" for each in spellings))
    assert (read_table(tmp_path / "dates.csv")["when"] == pd.Timestamp(year, 1, 13)).all()


@pytest.mark.parametrize("separator", ";\t|,")
def test_answers_of_several_lines_do_not_hide_the_separator(read, separator):
    rows = [f'{row}{separator}"Well, one\nand, two; or\nthree"{separator}{row % 3}' for row in range(40)]
    table = read("\n".join([separator.join("abc"), *rows]))
    assert (table.shape, table["c"].sum()) == ((40, 3), 39)


@pytest.mark.parametrize(
    ("towns", "encoding"),
    [("Łódź Kraków Gdańsk", "cp1250"), ("Plzeň Třebíč Děčín", "cp1250"), ("Москва Казань Тверь", "cp1251")],
)
def test_another_code_page_is_never_garbled(read, towns, encoding):
    content = ("town,x\n" + "".join(f"{town},1\n" for town in towns.split()) * 20).encode(encoding)
    with pytest.raises(InputError, match="encoding="):
        read(content)
    assert set(read(content, encoding=encoding)["town"]) == set(towns.split())


def test_one_stray_byte_does_not_garble_utf_8(read):
    with pytest.raises(InputError, match="encoding="):
        read(("town,x\n" + "Zürich,1\nGenève,2\n" * 50).encode() + b"Caf\xe9,3\n")


def test_an_emoji_is_read_wherever_it_lies_in_utf_16(read):
    table = read(("a,b\n" + "\U0001f600,1\n" * 2**18).encode("utf-16"))
    assert table["a"].value_counts().to_dict() == {"\U0001f600": 2**18}


def test_a_backslash_may_escape_a_quote_or_end_a_path(read):
    assert read('a,b\n"say \\"yes, please\\"",1\nno,2\n')["a"].tolist() == ['say "yes, please"', "no"]
    assert read('a,b\n"C:\\",1\nno,2\n')["a"].tolist() == ["C:\\", "no"]


@pytest.mark.parametrize("odd", ["None", "#DIV/0!", "-"])
@pytest.mark.parametrize("unit", [1, pd.Timedelta(hours=10)])
def test_an_odd_cell_in_a_sheet_is_named_as_in_a_csv_file(tmp_path, odd, unit):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *([value * unit, 0] for value in (1, 2, 3, 1)), [odd, 1]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=f"Row 6 of the column 'a' holds '{odd}'"):
        read_table(tmp_path / "a.xlsx")
    book.active["A6"] = None
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx")["a"][2] == 3 * unit


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_ticked_numbers_are_not_decimals(tmp_path, suffix):
    table = pd.DataFrame({"ticks": ["1", "1,3", "2,3"], "dose": [1.5, 2.25, 3]})
    getattr(table, "to_csv" if suffix == "csv" else "to_excel")(tmp_path / f"a.{suffix}", index=False)
    found = read_table(tmp_path / f"a.{suffix}").to_dict("list")
    assert found == table.to_dict("list") | {
        "ticks [1]": [1, 1, 0],
        "ticks [2]": [0, 0, 1],
        "ticks [3]": [0, 1, 1],
    }


def test_half_stars_with_a_decimal_comma_are_numbers(read):
    assert read("a;b\n" + "1,5;1\n4,5;2\n5;3\n" * 10)["a"].sum() == 110


@pytest.mark.parametrize("suffix", ["parquet", "sav"])
@pytest.mark.parametrize("texts", [["02134", "2134"], ["1.1", "1.10"], ["1" * 15, "1" * 19, "1" * 18 + "2"]])
def test_typed_text_stays_distinct(tmp_path, suffix, texts):
    table, path = pd.DataFrame({"a": texts}), tmp_path / f"a.{suffix}"
    table.to_parquet(path) if suffix == "parquet" else pyreadstat.write_sav(table, str(path))
    assert read_table(path)["a"].tolist() == texts


def test_spss_types_are_the_whole_files(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame(
            {"region": [1.0, 2, 3], "took": [100_000.0, 5, 6], "mood": [1.0, 5, 5], "fair": [1.0, 3, 2]}
        ),
        str(tmp_path / "a.sav"),
        variable_value_labels={
            "region": {1: "north", 2: "east", 3: "south"},
            "mood": {1: "glum", 5: "merry"},
            "fair": {1: "Disagree", 2: "Not sure", 3: "Agree"},
        },
        variable_measure={"region": "nominal"},
        variable_format={"took": "TIME8"},
    )
    table = read_table(tmp_path / "a.sav")
    assert (table["region"].cat.ordered, table["mood"].tolist()) == (False, [1, 5, 5])
    assert (table["took"][0].total_seconds(), table["fair"].cat.codes.tolist()) == (100_000, [0, 2, 1])


def test_a_binary_column_does_not_stop_the_rest(tmp_path):
    pd.DataFrame({"a": [1, 2], "blob": [b"\xff\x00", None]}).to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet")["a"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "labels",
    ["Approved|Declined|Refused", "6 months|1 year|2 years", "Room 7|Room 12|Room 3", "Yes|No|Not sure"],
)
def test_ordinary_categories_are_left_as_they_are(read, labels):
    column = read("a,b\n" + "".join(f"{label},1\n" for label in labels.split("|")) * 9)["a"]
    assert (column.cat.ordered, set(column)) == (False, set(labels.split("|")))


def test_questions_are_kept_as_labels(read):
    table = read("Q1,Q2\nHow old are you?,How far is it?\n" + "31,2\n45,3\n" * 5)
    assert (len(table), table.attrs["labels"]) == (10, {"Q1": "How old are you?", "Q2": "How far is it?"})


def test_a_zone_after_a_time_is_read(read):
    assert read("a,b\n2026/03/16 9:23:43 AM GMT+1,1\n")["a"][0] == pd.Timestamp("2026-03-16 08:23:43")


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.text('ab,; "\n', max_size=4), min_size=1, max_size=4), min_size=1), st.integers(1, 3)
)
def test_ragged_rows_come_back_as_pythons_own_writer_wrote_them(rows, width):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    assert parse_ragged(text.getvalue(), ",", width).rows() == rows


def test_a_space_may_stand_before_a_quoted_value(read):
    table = read('a, b\n1, "x, y"\n2, "say, ""no"", please"\n')
    assert table["b"].tolist() == ["x, y", 'say, "no", please']


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_a_short_row_is_padded_and_changes_no_number(read, separator, mark):
    table = read("a|b|c\n1:5|2|x\n2:25|3\nNA|4|y\n".replace("|", separator).replace(":", mark))
    assert table[["a", "b"]].fillna(0).to_dict("list") == {"a": [1.5, 2.25, 0], "b": [2, 3, 4]}
    assert table["c"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\nr1\t1\t2\n\nr2\t3\t4\nr3\t5\t6\n",
        "a\tb\tc\n1\tNA\t2\tx\n2\t3\t4\ty\n3\t5\t6\tx\n",
        "Study;2024\nid;a;b\nann;x;2\nbob;y;4\ncy;x;6\n",
    ],
)
def test_r_s_row_names_are_told_from_a_header_below_a_title(read, text):
    assert read(text)["b"].tolist() == [2, 4, 6]


@pytest.mark.parametrize("separator", " ,")
@pytest.mark.parametrize("names", [['"1" ', '"2" ', '"3" '], [""] * 3])
def test_r_s_write_table_is_read(read, separator, names):
    rows = ['1 1.5 "a~b"', '2 NA "c|~d"', '3 -3 "e"']
    text = "\n".join(['"y" "x" "s"', *map(str.__add__, names, rows, strict=True)]).replace(" ", separator)
    table = read(text.replace("~", " ").replace("|", ","))
    assert table[["y", "s"]].to_dict("list") == {"y": [1, 2, 3], "s": ["a b", "c, d", "e"]}


def test_infinity_is_a_number_and_a_limit_of_detection_is_not_called_missing(read):
    assert read("low,high\n1,Inf\n-Inf,2\n3,4\n").to_dict("list") == {
        "low": [1, -np.inf, 3],
        "high": [np.inf, 2, 4],
    }
    with pytest.raises(InputError, match="interval"):
        read("y,x\n<0.5,1\n1.2,2\n3.1,3\n2.2,4\n4,5\n")
