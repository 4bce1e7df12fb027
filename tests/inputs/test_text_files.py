"""Reading and writing the command line's tables."""

import csv
import io
import re
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gpuforest.inputs.files.cells import ReadOptions
from gpuforest.inputs.files.table import open_table, stream_table
from gpuforest.inputs.files.writing import write_table as write_parts

CLEAN = """age,dose,grade,seen,ill
34,0.1,None,2024-01-02,TRUE
51,NA,mild,2024-03-04,FALSE
47,-2.5,severe,2024-11-25,TRUE
"""
LINES = CLEAN.splitlines()
EXPECTED = pd.DataFrame(
    {
        "age": [34, 51, 47],
        "dose": [0.1, np.nan, -2.5],
        "grade": ["None", "mild", "severe"],
        "seen": pd.to_datetime(["2024-01-02", "2024-03-04", "2024-11-25"]).as_unit("us"),
        "ill": [True, False, True],
    }
)
SUFFIXES = ["csv", "tsv", "csv.gz", "tsv.bz2", "csv.xz", "csv.zip", "csv.zst", "parquet"]


def write_table(frame, path):
    write_parts([frame], path)


def read_table(path, options=None, kinds=None):
    return open_table(path, options or ReadOptions()).frame(kinds)


@pytest.fixture
def read(tmp_path):
    def read(content, kinds=None, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options), kinds=kinds)

    return read


def numbered(header_prefix):
    return "\n".join([header_prefix + LINES[0], *(f'"{i}",{LINES[i]}' for i in (1, 2, 3))])


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "delimiter rows": CLEAN.replace("\n", "\n,,,,\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty first column": "\n".join("," + line for line in LINES),
    "delimiter after data": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "delimiter after header": CLEAN.replace("\n", ",\n", 1),
    "spaces": CLEAN.replace(",", " , ").replace("mild", '"mild"'),
    "title": "Trial 7, März\n\n" + CLEAN,
    "padded title": "Trial 7,,,,\nExported:,2024,,,\n,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "write.csv": numbered('"",'),
    "write.table": numbered("").replace("age", '"age"').replace("dose", '"dose"').replace(",", " "),
    "pandas twice": numbered("Unnamed: 0,"),
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_untidy_files_equal_the_clean_one(read, variant):
    assert_frame_equal(read(SAME_AS_CLEAN[variant]), EXPECTED)


@pytest.mark.parametrize("text", [",p\ng1,0.5\ng2,0.25\n", "p\ng1\t0.5\ng2\t0.25\n"])
def test_row_names_are_the_index(read, text):
    assert read(text).to_dict() == {"p": {"g1": 0.5, "g2": 0.25}}


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("x;y\n1,5;a\n2;b\n", "'x'.*'1,5'.*--decimal", {"decimal": ","}, [1.5, 2]),
        ('x,y\n"1,234.5",a\n2,b\n', "'x'.*--thousands", {"thousands": ","}, [1234.5, 2]),
        ("x;y\n1.234,5;a\n2;b\n", "--thousands", {"thousands": ".", "decimal": ","}, [1234.5, 2]),
        ("x;y\n1\xa0234;a\n2;b\n", "--thousands", {"thousands": " "}, [1234, 2]),
        ("x\n1\n?\n?\n?\n2\n", r"'x'.*--na='\?'", {"na": ["?"]}, [1, np.nan, np.nan, np.nan, 2]),
        ("x\n1\n2\n3+\n", "--categorical 'x'", {"categorical": ["x"]}, ["1", "2", "3+"]),
        ("x,y\n1,5%\n2,7%\n", "'5%'.*--drop 'y'", {"drop": ["y"]}, [1, 2]),
        ("x\n01/02/2024\n", "'x'.*--date-format", {"date_format": "%d/%m/%Y"}, [pd.Timestamp(2024, 2, 1)]),
        ("x,y,y\n1,2,3\n", "'y'.*--drop", {"drop": ["y"]}, [1]),
        ("x,y\n1,2\n\n3,4\nSource: us\n", "Line 5.*--skip-footer", {"skip_footer": 1}, [1, 3]),
        ("y,x\na,1\nb,2\nTotal,3\n", "totals.*--skip-footer 1", {"skip_footer": 1}, [1, 2]),
        ("x\n1\n2\n3\n4\n10\n", "--skip-footer 0", {"skip_footer": 0}, [1, 2, 3, 4, 10]),
        ("400,x\n1,a\n2,b\n", "Line 1.*--skip-rows 0", {"skip_rows": 0}, ["a", "b"]),
        ("x\nZürich\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, ["Zürich"]),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read, text, message, options, values):
    with pytest.raises(ValueError, match=message):
        read(text)
    np.testing.assert_equal(read(text, **options)["x"].tolist(), values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        ("x,y\n,\n", {}, "no rows"),
        (bytes(range(256)), {}, "neither Parquet nor text"),
        ("\n".join(LINES[1:]), {}, "looks like data"),
        ("x,y\n1,2,5\n2,3,5\n", {}, "Line 2 .* 3 cells instead of 2"),
        ('x,y\n1,"a\n2,b\n', {}, "quote"),
        (CLEAN + CLEAN, {}, "Line 5 repeats line 1"),
        ("x\n3 kg\n$4\nlots\n", {}, "'3 kg' is not a plain number"),
        ("x,,y\n1,2,3\n", {}, "Column 2 has values but no name"),
        ("x\n2024-01-01\n2024-02-30\n", {}, "2024-02-30"),
        ("x;y\n1,5;a\n", {"thousands": ","}, "'1,5'"),
        ("x;y\n1.5;a\n", {"decimal": ","}, "'1.5'"),
        (CLEAN, {"kinds": {"weight": "number"}}, "no column 'weight'"),
        (CLEAN, {"kinds": {"grade": "number"}}, "'grade' should hold numbers"),
        (CLEAN, {"encoding": "utf-9"}, "not a known encoding"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_missing_files_and_directories(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path, tmp_path / "*.csv"):
        with pytest.raises(OSError, match=re.escape(path.name)):
            read_table(path)


def test_a_row_of_missing_markers_is_kept(read):
    frame = read("x,y\n1,true\nN/A,NA\n-999.0,false\n", na=["-999"])
    np.testing.assert_equal(frame["x"].tolist(), [1, np.nan, np.nan])
    assert frame["y"].tolist() == [True, pd.NA, False]


def test_a_prediction_file_is_typed_as_the_model_knows_it(read):
    kinds = {"code": "text", "x": "number", "day": "date", "site": "text"}
    frame = read("note,x,code,day,site\n1,,007,,\noops,,1,,\n", kinds)
    assert list(frame) == list(kinds)
    assert frame["code"].tolist() == ["007", "1"]
    assert (frame["x"].dtype.kind, frame["day"].dtype.kind) == ("f", "M")
    assert frame[["x", "day", "site"]].isna().all(axis=None)


def test_parquet_types(tmp_path):
    path = tmp_path / "data.parquet"
    grade = pd.Categorical(["low", "high"], ["low", "high"], ordered=True)
    pd.DataFrame({"grade": grade, "code": [7, 8]}, index=["a", "b"]).to_parquet(path)
    frame = read_table(path, ReadOptions(categorical=["code"]))
    assert frame["code"].to_dict() == {"a": "7", "b": "8"}
    assert frame["grade"].dtype == grade.dtype
    pyarrow.parquet.write_table(pa.table({"price": [Decimal("1.50")], "day": [date(2024, 2, 1)]}), path)
    assert read_table(path).iloc[0].tolist() == [1.5, pd.Timestamp(2024, 2, 1)]


def test_a_wide_file(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 8000))).add_prefix("gene")
    assert_frame_equal(read(frame.to_csv(index=False)), frame, check_exact=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_formats_round_trip_and_truncation_is_refused(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table(EXPECTED, path)
    assert_frame_equal(read_table(path), EXPECTED)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match=r"truncated|cells instead of"):
        read_table(path)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(),
            st.integers(-(2**63), 2**63 - 1),
            st.text('ab é,;"\t\n', max_size=6).map("w{}w".format),
        ),
        min_size=1,
        max_size=4,
    ),
    suffix=st.sampled_from(SUFFIXES),
)
def test_any_values_round_trip_exactly(tmp_path_factory, rows, suffix):
    frame = pd.DataFrame(rows, columns=["x", "n", "word"])
    path = tmp_path_factory.getbasetemp() / f"round.{suffix}"
    write_table(frame, path)
    assert_frame_equal(read_table(path), frame, check_exact=True)


def test_exported_text_is_never_a_formula(capsys):
    text = ["=1+1", " @SUM(A1)", "-2+3", "a;=1", "-1", "a-b"]
    frame = pd.DataFrame({"+x": text, "level": pd.Categorical(text), "n": -1.5})
    write_table(frame, None)
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["'+x", "level", "n"]
    assert rows == [[cell, cell, "-1.5"] for cell in ["'=1+1", "' @SUM(A1)", "'-2+3", "a;'=1", "-1", "a-b"]]
    assert frame["+x"].tolist() == text


@pytest.mark.parametrize("footer", [0, 2])
def test_a_file_read_in_parts_is_the_whole(tmp_path, monkeypatch, footer):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "note": rng.choice(['a "b', "c\nd,e", "é"], 3000)})
    (path := tmp_path / "data.csv").write_text(frame.to_csv(index=False) + "The end\n" * footer, "utf-8")
    monkeypatch.setattr("gpuforest.inputs.files.text.BLOCK_CHARACTERS", 3001)
    parts = [part.frame() for part in stream_table(path, ReadOptions(skip_footer=footer))]
    assert len(parts) > 5
    assert_frame_equal(pd.concat(parts, ignore_index=True), frame, check_exact=True)


def test_totals_are_noticed_across_parts(tmp_path, monkeypatch):
    (path := tmp_path / "data.csv").write_text("x\n" + "1.5\n2.5\n" * 2000 + "8000\n")
    monkeypatch.setattr("gpuforest.inputs.files.text.BLOCK_CHARACTERS", 1000)
    with pytest.raises(ValueError, match="totals"):
        [part.frame() for part in stream_table(path, ReadOptions())]
