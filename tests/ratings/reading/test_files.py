"""Formats, compression, encodings and limits."""

import gzip
import json
import re
import tracemalloc
import zipfile

import duckdb
import pandas as pd
import pytest
from helpers import as_frame
from tables import CLEAN, INPUTS, ORDINARY, base, believable, read

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.ratings.reading import files


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl", "xlsx"])
def test_every_format_gives_the_same_table(form, tmp_path):
    expected, path = read(tmp_path, CLEAN), tmp_path / f"t.{form}"
    frame = pd.read_csv(
        tmp_path / "t.csv", dtype={"user": object}, keep_default_na=False, na_values=[""], parse_dates=["date"]
    )
    if form == "parquet":
        duckdb.from_df(frame).write_parquet(str(path))
    elif form == "jsonl":
        frame.to_json(path, orient="records", lines=True, date_format="iso")
    elif form == "xlsx":
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    assert load_ratings(frame if form == "frame" else path).checksum == expected.checksum


def test_json_values_of_mixed_types(tmp_path):
    rows = [
        {"user": 7, "item": "a", "overall": 5, "food": "n/a"},
        {"user": "007", "item": "a", "overall": "4", "food": 3},
    ]
    table = as_frame(read(tmp_path, "\n".join(map(json.dumps, rows)), "t.jsonl"))
    assert table.fillna(0).to_numpy().tolist() == [["007", "a", 4, 3], ["7", "a", 5, 0]]


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    frame = believable(100)
    with pytest.raises(InputError, match=r"67 aspects .* limit of 64"):
        load_ratings(pd.concat([frame, pd.DataFrame({f"a{n}": frame["food"] for n in range(65)})], axis=1))
    monkeypatch.setattr(files, "MAX_ROWS", 3)
    with pytest.raises(InputError, match=r"rows in .* past the limit of 3"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    "name", ["ratings.csv.gz", "excel_cp1252.csv", "python_dict_lines.json", "rb_two_stray_quotes.inter"]
)
def test_other_spellings_of_the_base(name):
    assert load_ratings(INPUTS / name).checksum == load_ratings(base()).checksum


@pytest.mark.parametrize("name", ["t.csv.bz2", "t.csv.xz", "t.zip", "t.tar.gz", "t.jsonl.gz", "json.zip"])
def test_compressed_files(name, tmp_path):
    if "json" in name:
        base().to_json(tmp_path / name, orient="records", lines=True)
    else:
        base().to_csv(tmp_path / name, index=False)
    assert load_ratings(tmp_path / name).checksum == load_ratings(base()).checksum


def test_encodings(tmp_path):
    text = base().to_csv(sep="\t", index=False)
    assert read(tmp_path, text.encode("utf-16"), "t.txt").checksum == load_ratings(base()).checksum
    assert "Юг" in read(tmp_path, CLEAN.replace("b #1", "Юг").encode("cp1251"), encoding="cp1251").item_ids
    for data in (text.encode() + text.encode("cp1252"), text.encode("utf-16-le")):
        with pytest.raises(InputError, match="--encoding"):
            read(tmp_path, data)


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ("100000000000000000000::DECIMAL(30, 0) + n", ["100000000000000000000", "100000000000000000001"]),
        ("(n * 10)::DECIMAL(9, 2)", ["0", "10"]),
        ("('é' || n).encode()", ["é0", "é1"]),
        ("unhex('ff0' || n)", ["ff00", "ff01"]),
        ("{'id': 9007199254740992 + n}", ["9007199254740992", "9007199254740993"]),
    ],
)
def test_parquet_ids_stay_whole(cells, ids, tmp_path):
    query = (
        f"SELECT {cells} AS user, 'a' AS item, 4.5 + n / 2 AS overall FROM range(2) t(n) UNION ALL SELECT NULL, 'a', 5"
    )
    duckdb.sql(query).write_parquet(str(tmp_path / "t[1].parquet"))
    assert list(load_ratings(tmp_path / "t[1].parquet").user_ids) == ids


def test_an_error_cell_in_a_workbook_is_refused(tmp_path):
    frame = base().astype(object)
    frame.loc[3, "rooms"] = "#DIV/0!"
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 4 .*'#DIV/0!' is not a number"):
        load_ratings(tmp_path / "t.xlsx")


def test_a_damaged_sheet(tmp_path):
    base().to_excel(tmp_path / "t.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "t.xlsx") as whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -99 if "sheet1" in name else None])
    with pytest.raises(InputError, match=r"cut\.xlsx: it is damaged"):
        load_ratings(tmp_path / "cut.xlsx")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "damaged"),
        ("t.xz", b"plain", "damaged"),
        ("t.parquet", b"plain text, and no more", "damaged"),
        ("t.jsonl", b'{"user": 1}\n{"user": \n{"user": 2}', "damaged.*JSON"),
        ("t.json", b"[1, 2]", "damaged"),
        ("t.json", b"{'user': 1}\n{'user': print(1)}", "line 2"),
        ("t.xls", b"\xd0\xcf", "save it as CSV or xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_without_the_readers_inner_words(name, data, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as error:
        read(tmp_path, data, name)
    assert name in str(error.value) and not re.search("SELECT|FROM|read_json|read_parquet|DUCKDB", str(error.value))


@pytest.mark.parametrize(("name", "end"), [("t.csv", b"\r"), ("t.csv.gz", b"\n")])
def test_too_many_rows_are_refused_before_they_are_held(name, end, tmp_path, monkeypatch):
    data = (b"1,2,3" + end) * 3_000_000
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith("gz") else data)
    monkeypatch.setattr(files, "MAX_ROWS", 1_000_000)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"or more rows .* past the limit"):
        load_ratings(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) / 3


def test_an_archive_of_several_files_says_so():
    with pytest.raises(InputError, match="holds several files; unpack it"):
        load_ratings(ORDINARY / "zip-with-readme.zip")


def test_json_with_many_optional_keys(tmp_path):
    rows = [{"user": n, "item": "a", "rating": 5, f"note {n}": 7} for n in range(300)]
    assert len(read(tmp_path, "\n".join(map(json.dumps, rows)), "t.jsonl")) == 300


@pytest.mark.parametrize("rows", [[{"value": 4, "Value": 5}], [{"value": 4}, {"Value": 5}]])
def test_json_keys_that_differ_only_in_case_are_refused(rows, tmp_path):
    with pytest.raises(InputError, match="two columns called 'value'"):
        read(tmp_path, json.dumps([{"user": 1, "item": "a", "rating": 5} | row for row in rows]), "t.json")
