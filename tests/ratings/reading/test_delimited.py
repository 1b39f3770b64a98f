"""Separators and quotes."""

import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import CLEAN, INPUTS, ORDINARY, base, counts, read

from mocrb import InputError
from mocrb.ratings import load_ratings
from mocrb.ratings.reading.text_table import TextTable

SPELLINGS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d)\.5", r'"\1,5"', CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "CR": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace("b #1", "b #1\0\0", 1),
    "bars": CLEAN.replace(",", "|"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", "\t"),
    "no-break space": CLEAN.replace("b #1", "b\N{NO-BREAK SPACE}#1", 1),
    "title": "Ratings, spring\n\n" + CLEAN,
    "comments": "# user, item, overall, food, view, date\n#spring\n" + CLEAN.replace("\nNa", "\n# late, by post\nNa"),
    "the header as a comment": "# spring\n# " + CLEAN,
    "double colons": CLEAN.replace(",", "::"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "headers": CLEAN.replace("user,item,overall,food", " UserID , Hotel ,RATING, Food "),
    "recbole": CLEAN.replace("user,item,overall,food", "user_id:token,item_id:token,rating:float,food:float"),
    "N/A": CLEAN.replace(",,", ",N/A,"),
    "minus one": CLEAN.replace(",,", ",-1,"),
    "day first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3.\2.\1", CLEAN),
    "month first": re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\2/\3/\1", CLEAN),
    "words in dates": CLEAN.replace("2023-12-25", '"Dec 25, 2023"'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it(spelling, tmp_path):
    assert read(tmp_path, SPELLINGS[spelling], "t[1].csv").checksum == read(tmp_path, CLEAN).checksum


def test_a_broken_row_far_down_is_not_cut_to_fit(tmp_path):
    text = "user,item,overall,food\n" + "".join(f"{n},a,5,4\n" for n in range(30_000))
    with pytest.raises(InputError, match=r"row 30,002 .*more cells"):
        read(tmp_path, text + "x,a,4,5,3\n")
    with pytest.raises(InputError, match=r"row 30,002 .*quote opens"):
        read(tmp_path, text + 'x,"a,4,5\ny,b,3\n')


@pytest.mark.parametrize(
    ("name", "rows"),
    [("rb_two_stray_quotes.inter", 96), ("tsv_comment_starts_with_quote.tsv", 24), ("rb_space.inter", 96)],
)
def test_every_line_is_a_rating(name, rows):
    ratings = load_ratings(INPUTS / name)
    assert (
        len(ratings) == rows and ratings.aspects.sum() == base()[["value", "rooms", "service"]][:rows].to_numpy().sum()
    )


def test_stray_quotes_among_real_ones_are_refused(tmp_path):
    lines = [
        "user,item,overall,note",
        'a,x,5,"good, cheap"',
        'b,x,4,"Best in town',
        "c,x,3,ok",
        'd,x,1,a screen of 32"',
    ]
    with pytest.raises(InputError, match=r"row 3 .*'Best in town.* swallows"):
        read(tmp_path, "\n".join(lines))


@given(
    notes=st.lists(st.text("ab \"',;\t|\n", max_size=12), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(notes, separator, quoting, tmp_path_factory):
    rows = [
        ["user", *"abcd", "How, and why?", *"efgh"],
        *([f"u{n}", *"1234", note, *"1234"] for n, note in enumerate(notes)),
    ]
    with (path := tmp_path_factory.mktemp("csv") / "t.txt").open("w", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)
    table = TextTable.read(path)
    assert [table.column("How, and why?").cell(row) for row in range(len(table.rows))] == [
        note.strip() for note in notes
    ]


def test_another_separator_inside_a_name(tmp_path):
    assert read(tmp_path, CLEAN.replace("view", "view; sea|land")).objectives == ("food", "view; sea|land")


def test_a_quoted_comma_on_every_line(tmp_path):
    ratings = read(
        tmp_path, 'user,item,"All, told",date\na,x,5,"Jan 3, 2024"\nb,x,1,"Jan 2, 2024"', overall_column="All, told"
    )
    assert (ratings.overall.tolist(), ratings.dates.tolist()) == ([5, 1], [1, 0])


@pytest.mark.parametrize("separator", ["::", "^", r"\t"])
def test_a_stated_separator(separator, tmp_path):
    text = CLEAN.replace(",", separator.replace(r"\t", "\t"))
    assert read(tmp_path, text, separator=separator).checksum == read(tmp_path, CLEAN).checksum


def test_comments_above_rows_without_a_header(tmp_path):
    with pytest.raises(InputError, match="--column-names"):
        load_ratings(ORDINARY / "hash-comments.data")
    ratings = load_ratings(ORDINARY / "hash-comments.data", column_names=["user", "item", "rating", "timestamp"])
    assert counts(ratings) == (96, 16, 12) and ratings.timestamps.min() == 1_700_000_000
    assert read(tmp_path, "#1,a,5\n#bo,a,4\n", column_names=["user", "item", "rating"]).user_ids == ("#1", "#bo")


@pytest.mark.parametrize("top", ["#From\tTo\n", "#Made: in May, by me\n#format: tsv\n", "% bip\n% 2 2\n", '# "a" b\n'])
def test_a_preamble_is_no_event(top, tmp_path):
    assert read(tmp_path, top + "1\t2\n2\t3\n", column_names=["user", "item"]).user_ids == ("1", "2")
