import numpy as np
import pandas as pd
import pytest

from ramscan.golden import InputError
from ramscan.media.numbers import parse_number
from ramscan.media.samples import read_labelled_samples, read_samples

EXPECTED = pd.DataFrame({"mass": [1234.5, np.nan, -0.25], "line": ["a", "b", None]})


@pytest.mark.parametrize(
    "text",
    [
        "mass,line,label\n1234.5,a,007\n,b,1.0\n-0.25,,NA\n",
        "\ufeffmass;line;label\r\n1.234,5;a;007\r\n;;\r\n#N/A;b;1.0\r\n-0,25;;NA\r\n",
        'Night shift,,\n\n mass , line ,Label,,\n"1,234.50",a,007,,\n?,b,1.0\n(0.25),,NA,\n',
        ",label,mass,line\n0,007,1234.5,a\n1,1.0,NaN,b\n,label,mass,line\n2,NA,-25%\n",
        "Unnamed: 0\tmass\tline\tlabel\n0\t1 234,5 €\ta\t007\n1\t\tb\t1.0\n2\t\u22120,25\t\tNA",
    ],
)
def test_spreadsheet_dialects_read_alike(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text, "utf-8", newline="")
    frame, labels = read_labelled_samples(path)
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert labels.tolist() == ["007", "1.0", "NA"]


def test_parquet_reads_like_csv(tmp_path):
    table = EXPECTED.assign(kind=["x", "y", "x"]).set_axis([7, 3, 5])
    table.to_parquet(path := tmp_path / "table.parquet")
    frame, labels = read_labelled_samples(path, target="kind")
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert labels.tolist() == ["x", "y", "x"]


@pytest.mark.parametrize(
    "text", ["1,5;2;3\n4;5;6\n", "Title\n1.5,2,3\n4,5,6", ",0,1,2\n0,1.5,2,3\n1,4,5,6"]
)
def test_table_without_names_is_read_by_position(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    assert read_samples(path).to_numpy().tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_decimal_mark_comes_from_other_columns(tmp_path):
    (path := tmp_path / "table.csv").write_text("a;b\n1.234;0,5\n2.000;1,250\n")
    assert read_samples(path).to_numpy().tolist() == [[1234, 0.5], [2000, 1.25]]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("TRUE", 1),
        ("1970-01-02", 86400),
        ("1970/01/01T01:00+01:00", 0),
        ("7.5-", -7.5),
        ("1_0", None),
        ("1,23", None),
    ],
)
def test_cell_values(cell, expected):
    assert parse_number(cell) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n", r"no column is headed 'label': its columns are \['a', 'b'\]"),
        ("a,label\n", "no rows"),
        ("a,label\n1,x\nTotal,\n", "line 3 has no value in the column 'label'"),
        ("a,a,label\n1,2,x\n", "several columns are headed `a`"),
        ("a,,label\n1,2,x\n", "column 2 has values but no heading"),
        ('a,label\n"1,234",x\n', "line 2, column 'a': '1,234' is ambiguous"),
        ("a;label\n1.234;x\n", "'1.234' is ambiguous"),
        ("a,label\n01/02/2024,x\n", "YYYY-MM-DD"),
        ("a,label\n1 Mar 2024,x\n", "YYYY-MM-DD"),
        ("a,label\ninf,x\n", "is infinite"),
        ("a,label\n1O,x\n" + "".join(f"{n},x\n" for n in range(20)), "'1O' is not a number"),
    ],
)
def test_ambiguous_table_is_refused(tmp_path, text, cause):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labelled_samples(path)
