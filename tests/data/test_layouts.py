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
        ("Q1,Q2,Q3\n" + HEADER + ROWS, 1),
        (HEADER + ROWS[: ROWS.index("25.0,")] + HEADER + ROWS[ROWS.index("25.0,") :], 0),
    ],
)
def test_the_advised_skip_rows_gives_the_table(text, choice, cli, write, any_size):
    found = read(file := write(text), **advised(cli, file, "skip-rows")[choice])
    assert_is_the_table(found)
    assert "empty row" not in found.notices


def test_questions_above_words_alone_are_refused_unless_they_are_called_data(write):
    rows = "".join(f"{'ab'[i % 2]},{'uvw'[i % 3]},{'xy'[i % 5 < 2]}\n" for i in range(20))
    with pytest.raises(DataError, match=r"--skip-rows 2,.*--skip-rows none"):
        read(file := write("p,q,y\nWho?,What?,Why?\n" + rows))
    assert read(file, skip_rows="none").labels[0] == "Why?"
    assert not read(write("p,q,y\na,rare,x\n" + rows)).warnings


@pytest.mark.parametrize(
    "lines",
    [
        "[kg],,",
        "kg,-,-",
        "(mmol/L),(code),",
        "years,,",
        "-,,",
        "continuous,discrete,discrete\n,,class",
        "float64,object,object",
        "<dbl>,<chr>,<fct>",
        '"DECIMAL(8,2)",VARCHAR(10),TEXT\nEUR,,',
    ],
)
def test_rows_of_units_and_types_are_left_out(lines, write, any_size):
    found = read(write(f"Export\n\n{HEADER}{lines}\n{ROWS}"))
    assert_is_the_table(found)
    assert "line 4: skipped a row of" in found.notices


@pytest.mark.parametrize("values", [["[0-9]", "[10-19]", "[20-29]"], ["text", "date", "number"]])
def test_values_that_look_like_units_or_types_stay(values, write):
    rows = [f"{values[0]},{values[0]}"] + [
        f"{values[1 + i % 2]},{values[1 + i % 2]}" for i in range(20)
    ]
    assert len(read(write("\n".join(["x,y", *rows, ""]))).labels) == 21


# The sizes add up to 1.25 * (0 + 1 + ... + 39) = 975.
@pytest.mark.parametrize(
    "footer",
    [
        "975,,Total\n",
        "975.00,All kinds,Grand total\n",
        "Total,,\n",
        "Total rows,40,\n",
        "Closing balance:,12,\n",
        "975,** Total **,\n24.4,Average,\n0,Min,\n",
        "975,Summe,\nAverage,,\n",
        "\nClosing balance,1204.10\nItems,40\n\n",
        ",,\nExported by finance,,\nPage 1,,\n,,\n",
        "975,,Total\n\nSource: finance\n",
    ],
)
def test_plain_totals_and_notes_are_left_out(footer, write, any_size):
    found = read(file := write(HEADER + ROWS + footer))
    assert_is_the_table(found)
    assert "skipped the" in found.notices
    assert_is_the_table(read(file, schema=found.schema, purpose="evaluate"))


def test_totals_with_no_word_are_told_by_their_sums(write, any_size):
    rows = "".join(f"{i},5;{i % 7};{'ab'[i % 2]}\n" for i in range(42))  # 861 + 21, and 6 * 21
    assert len(read(write(f"x;z;y\n{rows}882,0;126;\n")).labels) == 42
    assert len(read(write(f"x;z;y\n{rows}882;126;Yhteensä\n")).labels) == 42
    assert len(read(write(f"x;z;y\n{rows}883,0;127;\n")).labels) == 43


def test_a_brand_called_total_is_data(write):
    rows = "".join(f"{['Esso', 'Shell'][i % 2]},{i},{'ab'[i % 2]}\n" for i in range(20))
    assert read(write(f"brand,x,y\n{rows}Total,7,a\n")).columns["brand"][-1] == "Total"
    with pytest.raises(DataError, match=r"line 22 looks like a row of totals.*--skip-footer 1"):
        read(file := write(f"brand,x,y\n{rows}Esso,7,a\n".replace("Esso,7,a", ",7,Total")))
    assert read(file, skip_rows="none").labels[-1] == "Total"


@pytest.mark.parametrize("last", ["3,Total disaster,", '3,"Two\nlines",\n4,Fine,', "\n3,Fine,"])
def test_texts_that_await_their_labels_are_no_footer(last, write):
    schema = read(write("n,text,y\n1,so good,a\n2,so bad,b\n"), text="text", continuous="n").schema
    found = read(write(f"n,text,y\n1,Good,\n2,Bad,\n{last}\n"), schema=schema)
    assert found.columns["n"][2] == 3


def test_empty_cells_past_the_last_column_are_dropped(write, any_size):
    rows = ROWS.replace("yes\n", "yes,\n", 1).replace("never\n", 'never,"", ,\n', 7)
    assert_is_the_table(read(write(HEADER + rows)))


@pytest.mark.parametrize("header", [HEADER, ""])
def test_single_quotes_and_a_missing_header_are_found(header, write, any_size):
    quoted = "".join(f"'{line}'\n".replace(",", "','") for line in (header + ROWS).split())
    found = read(file := write(quoted))
    assert (list(found.columns.values()), found.labels) in (
        ([SIZES, KINDS], LABELS),
        ([KINDS, SIZES], LABELS),
    )
    assert read(file, schema=found.schema).columns == found.columns


def test_a_few_rows_in_single_quotes_with_backslashes(write):
    found = read(write("'sun','a'\n'it\\'s wet','b'\n'sun','b'\n'fog','a'\n"))
    assert (found.columns["column_1"][:2], found.labels) == (["sun", "it's wet"], list("abba"))


def test_a_column_may_be_named_after_one_of_its_values(write):
    rows = "".join(f"see you at {i},{['spam', 'ham'][i % 2]}\n" for i in range(20))
    assert read(write("text,spam\n" + rows)).schema.columns == ("text", "spam")
    assert len(read(write(rows)).labels) == 20


def test_names_that_differ_only_in_case_are_two_columns(write):
    found = read(write("b,B,y\n1.5,u,p\n2.5,v,q\n"), continuous="b")
    assert found.columns == {"b": [1.5, 2.5], "B": ["u", "v"]}
    assert read(write("B,b\nv,7\n"), schema=found.schema).columns == {"b": [7], "B": ["v"]}
    with pytest.raises(DataError, match="no column 'b'"):
        read(write("B\nv\n"), schema=found.schema)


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


def test_a_count_above_the_number_of_rows_is_an_error(write):
    with pytest.raises(DataError, match="counts 41 rows, but 40 are there"):
        read(file := write(HEADER + ROWS + "(41 rows)"))
    assert "counts 41 rows, but 40 were read" in read(file, skip_rows="none").warnings


@pytest.mark.parametrize("footer", ["End of report", "12.5,u\n", "975,,\n"])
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
def test_a_file_cut_off_in_its_last_label_is_refused(last, cli, write, any_size):
    file = write(HEADER + ROWS + last)
    assert "line 42: the file ends in" in cli("train --model nb", file, code=1).err


@pytest.mark.parametrize("last", ["9,u,yes", "9,u,maybe", "9,u,ye\n"])
def test_a_whole_last_label_gets_no_warning(last, write):
    assert not read(write(HEADER + ROWS + last)).warnings


def test_a_cut_number_is_noticed_only_as_a_label(write):
    text = "y,x\n" + "a,12\nb,20\n" * 9 + "a,1"
    with pytest.raises(DataError, match="cut off"):
        read(write(text))
    assert not read(write(text), target="y").warnings


@pytest.mark.parametrize("place", [3, 250])
@pytest.mark.parametrize(("gap", "mark"), [("NaN", "."), ("null", ","), ("NA", "."), ("-nan", ",")])
def test_a_word_for_a_gap_is_noticed_at_any_size(gap, place, mark, write, any_size):
    cells = [gap if i in (place, 290) else f"{i}{mark}25" for i in range(300)]
    found = read(write(csv_of(cells, ";")))
    assert found.columns["x"] == [None if i in (place, 290) else i + 0.25 for i in range(300)]
    assert f"'{gap}' is read as missing (2 cells)" in found.notices


def test_what_only_arrow_takes_for_a_gap_is_an_error_at_any_size(write, any_size):
    with pytest.raises(DataError, match=r"line 302: column 'x' .*'nan\(1\)'"):
        read(write(csv_of([*(i + 0.25 for i in range(300)), "nan(1)"])))


@pytest.mark.parametrize("footer", ["Rows,40,\n", "TRAILER,40,x\n1,2,yes\n"])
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
