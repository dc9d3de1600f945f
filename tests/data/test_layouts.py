"""Lines that are no data, other quotes and escapes, and the flags that the messages name."""

import csv
import io
import re
import shlex

import pytest

from nbcli.support.errors import DataError, SpecError

from .reading import csv_of, read

SIZES = [i * 1.25 for i in range(40)]
KINDS = ["uvw"[i % 3] for i in range(40)]
LABELS = [["yes", "never"][i % 2] for i in range(40)]
HEADER = "size,kind,label\n"
ROWS = "".join(f"{size},{kind},{label}\n" for size, kind, label in zip(SIZES, KINDS, LABELS))


def assert_is_the_table(found, kinds=KINDS):
    assert (found.columns, found.labels) == ({"size": SIZES, "kind": kinds}, LABELS)
    assert not found.warnings


def advised(cli, file, flag):
    """Give each use of a flag that training on a file suggests, as a setting."""
    said = cli(f"train {shlex.quote(file)} --model nb --quiet", code=None).err
    values = re.findall(rf"--{flag} ([\d,-]*\d|none|'.')", said)
    return [{flag.replace("-", "_"): value.strip("'")} for value in values]


@pytest.mark.parametrize(
    ("text", "choice"),
    [
        (HEADER + "How large?,Which kind?,Did it work?\n" + ROWS, 0),
        (HEADER + 'How large?,"Which kind?\nPick one.",Why?\n{id1},{id2},{id3}\n' + ROWS, 0),
        ("Export\n\n" + HEADER + "[kg],,\n" + ROWS, 0),
        (HEADER + "continuous,discrete,discrete\n" + ROWS, 0),
        ("Q1,Q2,Q3\n" + HEADER + ROWS, 1),
        (HEADER + ROWS[: ROWS.index("25.0,")] + HEADER + ROWS[ROWS.index("25.0,") :], 0),
    ],
)
def test_the_advised_skip_rows_gives_the_table(text, choice, cli, write, any_size):
    found = read(file := write(text), **advised(cli, file, "skip-rows")[choice])
    assert_is_the_table(found)
    assert "empty row" not in found.notices


def test_questions_above_words_alone_get_a_warning(write):
    rows = "".join(f"{'ab'[i % 2]},{'uvw'[i % 3]},{'xy'[i % 5 < 2]}\n" for i in range(20))
    assert "--skip-rows 2," in read(write("p,q,y\nWho?,What?,Why?\n" + rows)).warnings
    assert not read(write("p,q,y\na,rare,x\n" + rows)).warnings


def test_skipped_lines_keep_the_numbers_of_the_others(write, any_size):
    with pytest.raises(DataError, match="line 44: the row has 4 cells"):
        read(write(f'an "open quote\n{HEADER}a,b,c,d\n{ROWS}1,u,v,yes\n'), skip_rows="1,3")


@pytest.mark.parametrize(
    "footer",
    [
        "(40 rows)\n\n",
        "\n(40 rows affected)\n\nCompletion time: 2025-03-04T10:00:00\n",
        "(40 row(s) affected),,",
        "\n40 rows selected.\n",
        "40 rows in set (0.01 sec)\r\n",
    ],
)
def test_a_count_of_rows_is_skipped(footer, write, any_size):
    found = read(write(HEADER + ROWS + footer))
    assert_is_the_table(found)
    assert "skipped the footer" in found.notices


def test_a_count_that_is_not_the_number_of_rows_gets_a_warning(write):
    assert "counts 41 rows, but 40 were read" in read(write(HEADER + ROWS + "(41 rows)")).warnings


@pytest.mark.parametrize(
    "footer",
    [
        "\nClosing balance,1204.10\nItems,40\n\n",
        "End of report",
        ",,\nExported by finance,,\nPage 1,,\n,,\n",
        "Total,,\n",
        "Closing balance:,12,\n",
    ],
)
def test_the_advised_skip_footer_gives_the_table(footer, cli, write, any_size):
    file = write(HEADER + ROWS + footer)
    assert_is_the_table(read(file, **advised(cli, file, "skip-footer")[0]))


def test_a_footer_may_be_longer_than_a_block(write, tiny_pieces):
    assert_is_the_table(read(write(HEADER + ROWS + 'a "note",b,c,d\n\n' * 500), skip_footer=500))
    with pytest.raises(DataError, match=r"is empty.*--skip-footer"):
        read(write(HEADER + ROWS), skip_footer=99)


def written(kinds, **dialect):
    text = io.StringIO()
    rows = [HEADER.strip().split(","), *zip(SIZES, kinds, LABELS)]
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


AWKWARD = [['a "b", c', "it's", "c:\\d\\", '5"', "two\nlines"][i % 5] for i in range(40)]


@pytest.mark.parametrize(
    ("dialect", "settings"),
    [
        ({"escapechar": "\\", "doublequote": False}, {"escape": "\\"}),
        ({"escapechar": "\\", "quoting": csv.QUOTE_NONE}, {"escape": "\\"}),
        ({"escapechar": "^", "doublequote": False, "quoting": csv.QUOTE_ALL}, {"escape": "^"}),
        ({"quotechar": "'", "quoting": csv.QUOTE_ALL}, {"quote": "'"}),
        (
            {"quotechar": "'", "escapechar": "\\", "doublequote": False},
            {"quote": "'", "escape": "\\"},
        ),
        ({"quotechar": "~", "delimiter": ";", "quoting": csv.QUOTE_ALL}, {"quote": "~"}),
        ({}, {"escape": '"'}),
    ],
)
def test_what_pythons_csv_writes_is_read_back(dialect, settings, write, any_size):
    assert_is_the_table(read(write(written(AWKWARD, **dialect)), **settings), AWKWARD)


@pytest.mark.parametrize("kind", ['the "u" side', 'u, "v"', '"u", v', '5"'])
def test_backslashes_are_never_misread_in_silence(kind, cli, write):
    kinds = [kind, "v"] * 20
    file = write(written(kinds, escapechar="\\", doublequote=False, quoting=csv.QUOTE_NONNUMERIC))
    assert_is_the_table(read(file, **advised(cli, file, "escape")[0]), kinds)


@pytest.mark.parametrize("pair", [('"u', "v"), ('"u', 'v"'), ('"u" v', '"w')])
def test_the_advised_quote_none_keeps_stray_quotes(pair, cli, write, any_size):
    kinds = [pair[0], "x", "x", pair[1]] * 10
    file = write(written(kinds, delimiter="\t", quotechar=None, quoting=csv.QUOTE_NONE))
    assert_is_the_table(read(file, **advised(cli, file, "quote")[0]), kinds)


@pytest.mark.parametrize("settings", [{"quote": ","}, {"escape": ":", "delimiter": ":"}])
def test_a_delimiter_can_have_no_other_part(settings, write):
    with pytest.raises(SpecError, match="not the delimiter"):
        read(write(HEADER + ROWS), **settings)


def test_runs_of_spaces_part_the_cells_but_not_a_quoted_one(write, any_size):
    kinds = ["u  v", "w"] * 20
    lines = [
        f'{size:8}   "{kind}"\t {label:9}\n' for size, kind, label in zip(SIZES, kinds, LABELS)
    ]
    file = write("  size  kind label\n" + "".join(lines))
    assert_is_the_table(read(file, delimiter="space"), kinds)


@pytest.mark.parametrize(
    ("mark", "quote", "name"), [(" ", '"', "{}"), (",", '"', "car {}"), ("\t", "", "gene{}")]
)
def test_row_names_are_ids(mark, quote, name, write, any_size):
    rows = [["size", "kind", "label"], *zip(map(name.format, range(40)), SIZES, KINDS, LABELS)]
    text = "".join(mark.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in rows)
    found = read(write(text), **({"delimiter": "space"} if mark == " " else {}))
    assert_is_the_table(found)
    assert found.carried == {"column_1": [name.format(i) for i in range(40)]}


def test_row_names_that_may_be_a_stray_comma_get_a_warning(write):
    text = "id,name,y\n" + "".join(f"{i},Lee, {'uvw'[i % 3]},{'ab'[i % 2]}\n" for i in range(12))
    assert "one cell more than the header" in read(write(text)).warnings


@pytest.mark.parametrize("last", ["9,u,ye", "9,u,N", '9,u,"nev"'])
def test_a_file_cut_off_in_its_last_label_fails_under_strict(last, cli, write, any_size):
    file = write(HEADER + ROWS + last)
    assert "line 42: the file ends in" in cli("train --model nb --strict", file, code=1).err


@pytest.mark.parametrize("last", ["9,u,yes", "9,u,maybe", "9,u,ye\n"])
def test_a_whole_last_label_gets_no_warning(last, write):
    assert not read(write(HEADER + ROWS + last)).warnings


def test_a_cut_number_is_noticed_only_as_a_label(write):
    text = "y,x\n" + "a,12\nb,20\n" * 9 + "a,1"
    assert "cut off" in read(write(text)).warnings
    assert not read(write(text), target="y").warnings


@pytest.mark.parametrize("place", [3, 250])
@pytest.mark.parametrize("gap", ["NaN", "null", "NA", "-nan", "None"])
@pytest.mark.parametrize("mark", ".,")
def test_a_word_for_a_gap_is_noticed_at_any_size(gap, place, mark, write, any_size):
    cells = [gap if i in (place, 290) else f"{i}{mark}25" for i in range(300)]
    found = read(write(csv_of(cells, ";")))
    assert found.columns["x"] == [None if i in (place, 290) else i + 0.25 for i in range(300)]
    assert f"'{gap}' is read as missing (2 cells)" in found.notices


def test_what_only_arrow_takes_for_a_gap_is_an_error_at_any_size(write, any_size):
    with pytest.raises(DataError, match=r"line 302: column 'x' .*'nan\(1\)'"):
        read(write(csv_of([*(i + 0.25 for i in range(300)), "nan(1)"])))


@pytest.mark.parametrize("footer", ["Total rows,40,\n", "TRAILER,40,x\n1,2,yes\n"])
def test_a_word_among_the_last_numbers_names_the_flag_that_skips_it(footer, write):
    file, count = write(HEADER + ROWS + footer), footer.count("\n")
    with pytest.raises(DataError, match=f"--skip-footer {count} leaves it out"):
        read(file)
    assert read(file, skip_footer=count).labels == LABELS


def test_a_table_with_spaces_between_its_cells_names_that_delimiter(write):
    file = write((HEADER + ROWS).replace(",", " "))
    with pytest.raises(DataError, match="--delimiter space"):
        read(file)
    assert read(file, delimiter="space").labels == LABELS
