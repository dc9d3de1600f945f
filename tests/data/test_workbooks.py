"""A workbook reads as the CSV file of its sheet would."""

import datetime
import zipfile
from typing import NamedTuple

import pytest

from nbcli.support import limits
from nbcli.support.errors import DataError

from .reading import read


class Shown(NamedTuple):
    """A number with its format, and the text that a spreadsheet shows for it."""

    value: float
    format: str
    text: str


FAILED = object()


def save_xlsx(path, sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for i, row in enumerate(rows, 1):
            for j, cell in enumerate(row, 1):
                if isinstance(cell, Shown):
                    sheet.cell(i, j, cell.value).number_format = cell.format
                else:
                    sheet.cell(i, j, "#DIV/0!" if cell is FAILED else cell)
    book.save(path)


def save_xls(path, sheets):
    xlwt = pytest.importorskip("xlwt")
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                if cell is FAILED:
                    sheet.row(i).set_cell_error(j, "#DIV/0!")
                elif isinstance(cell, Shown):
                    sheet.write(i, j, cell.value, xlwt.easyxf(num_format_str=cell.format))
                elif isinstance(cell, datetime.date):
                    sheet.write(i, j, cell, xlwt.easyxf(num_format_str="dd/mm/yyyy"))
                else:
                    sheet.write(i, j, cell)
    book.save(path)


def ods_cell(cell):
    kind, text = "", cell
    if cell is None:
        return "<table:table-cell/>"
    if cell is FAILED:
        kind, text = '"string" office:string-value="" calcext:value-type="error"', "#DIV/0!"
    elif isinstance(cell, Shown):
        kind = f'"{"percentage" if "%" in cell.format else "float"}" office:value="{cell.value}"'
        text = cell.text
    elif isinstance(cell, bool):
        kind = f'"boolean" office:boolean-value="{str(cell).lower()}"'
    elif isinstance(cell, datetime.date):
        kind = f'"date" office:date-value="{cell.isoformat()}"'
    else:
        kind = '"string"' if isinstance(cell, str) else f'"float" office:value="{cell}"'
    lines = "".join(f"<text:p>{line}</text:p>" for line in str(text).split("\n"))
    return f"<table:table-cell office:value-type={kind}>{lines}</table:table-cell>"


def save_ods(path, sheets, repeats=1):
    """Write a workbook as LibreOffice does, which fills each sheet out with empty cells."""
    filler = '<table:table-cell table:number-columns-repeated="1000"/></table:table-row>'
    start = f'<table:table-row table:number-rows-repeated="{repeats}">'
    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(start + "".join(map(ods_cell, row)) + filler for row in rows)
        + f'<table:table-row table:number-rows-repeated="1000000">{filler}</table:table>'
        for name, rows in sheets.items()
    )
    spaces = " ".join(f'xmlns:{name}="{name}"' for name in ("office", "table", "text", "calcext"))
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        document = "office:document-content"
        archive.writestr("content.xml", f"<{document} {spaces}>{body}</{document}>")


@pytest.fixture(params=[save_xlsx, save_xls, save_ods], ids=["xlsx", "xls", "ods"])
def book(request, tmp_path):
    def save(**sheets):
        request.param(tmp_path / "book", sheets)
        return str(tmp_path / "book")

    return save


SMALL = [["x", "y"], ["u", "a"], ["v", "b"]]


def test_a_sheet_reads_as_its_csv_file(book, write):
    names = ["day", "share", "zip", "text zip", "mass", "flag", "note", "label"]
    rows, lines = [["Cases, by day"], [], [None, *names]], [",".join(names)]
    for i in range(12):
        day, zip_code = datetime.date(2025, 3, i + 1), 2134 + i % 3 * 40_000
        share = Shown((i + 0.5) / 100, "0.0%", f"{i + 0.5}%")
        note, mass = ['5", or\nmore', "1,5"][i % 2], 1.125 + i
        padded = Shown(zip_code, "00000", f"{zip_code:05}")
        rows += [[None, day, share, padded, f"00{i % 4}", mass, i < 5, note, i % 2]] + [[]] * (
            i == 4
        )
        note = note.replace('"', '""')
        cells = [
            day,
            share.text,
            padded.text,
            f"00{i % 4}",
            mass,
            str(i < 5).upper(),
            f'"{note}"',
            i % 2,
        ]
        lines.append(",".join(map(str, cells)))
    found, expected = read(book(Cases=rows)), read(write("\n".join(lines)))
    assert (found.columns, found.labels) == (expected.columns, expected.labels)
    assert found.schema == expected.schema
    assert found.columns["share"][:2] == [0.5, 1.5]
    assert found.columns["zip"][:2] == ["02134", "42134"]
    assert "starts on row 3" in found.notices
    assert "1 empty row (row 9)" in found.notices


def test_a_cell_with_an_error_is_missing(book):
    found = read(book(Cases=[["x", "y"], [1.5, "a"], [FAILED, "b"], [2, "a"], [4, "b"]]))
    assert found.columns["x"] == [1.5, None, 2, 4]
    assert "an error is read as missing in 1 cell (A3)" in found.notices


def test_a_decimal_comma_in_text_leaves_numbers_as_they_are(book):
    file = book(Cases=[["x", "z", "y"], *([1.125 + i, f"{i},5", "ab"[i % 2]] for i in range(3))])
    for settings in ({}, {"decimal": ","}):
        assert read(file, **settings).columns == {"x": [1.125, 2.125, 3.125], "z": [0.5, 1.5, 2.5]}


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named(book):
    file = book(Notes=[["Read me"]], First=SMALL, Second=[["x", "y"], ["p", "a"], ["q", "b"]])
    assert read(file).columns["x"] == ["u", "v"]
    assert "also a table in 'Second'; --sheet" in read(file).notices
    for sheet in ("second", "3"):
        found = read(file, sheet=sheet)
        assert (found.columns["x"], found.notices) == (["p", "q"], "")
    with pytest.raises(DataError, match=r"no sheet 'Secnod'.*Did you mean 'Second'"):
        read(file, sheet="Secnod")


def test_rows_are_skipped_and_named_by_their_numbers_in_the_sheet(book):
    rows = [
        ["x", "y"],
        ["How\nmuch?", "Why?"],
        *([i / 2, "ab"[i % 2]] for i in range(30)),
        ["oops", "a"],
    ]
    file = book(Notes=[], Cases=rows)
    with pytest.raises(DataError, match=r"sheet 'Cases', row 33: column 'x' .*'oops'"):
        read(file, skip_rows="2")
    assert len(read(file, skip_rows="2", skip_footer=1).labels) == 30


def test_a_hidden_sheet_is_not_chosen(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    save_xlsx(path := tmp_path / "book.xlsx", {"Lookup": [["k", "v"], [1, 2]], "Cases": SMALL})
    workbook = openpyxl.load_workbook(path)
    workbook["Lookup"].sheet_state, workbook.active = "hidden", 1
    workbook.save(path)
    assert read(path).labels == ["a", "b"]


def test_a_workbook_past_a_limit_is_refused_unread(tmp_path, monkeypatch):
    openpyxl = pytest.importorskip("openpyxl")
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "far.xlsx")
    save_ods(tmp_path / "repeated.ods", {"Cases": SMALL}, repeats=10**9)
    for name in ("far.xlsx", "repeated.ods"):
        with pytest.raises(DataError, match=r"limit of 20,000,000 cells.*CSV"):
            read(tmp_path / name)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "far.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2 << 20))
    with pytest.raises(DataError, match=r"limit for a workbook, 1 MB.*CSV"):
        read(tmp_path / "far.xlsx")


def test_a_cut_workbook_is_named(book, write, tmp_path):
    book(Cases=SMALL)
    with pytest.raises(DataError, match="damaged"):
        read(write((tmp_path / "book").read_bytes()[:700]))


MERGED = [
    ["Sales by region"],
    ["region", "Prices", None, "label"],
    [None, "low", "high", None],
    *(
        [["north", "south"][i // 5] if i % 5 == 0 else None, i + 0.5, i + 2.5, "ab"[i % 2]]
        for i in range(10)
    ),
]
# Each has its first and last row, and its first and last column.
RANGES = [
    (0, 0, 0, 3),
    (1, 2, 0, 0),
    (1, 1, 1, 2),
    (1, 2, 3, 3),
    (3, 7, 0, 0),
    (8, 12, 0, 0),
    (4, 4, 1, 2),
]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_merged_cell_has_the_value(kind, tmp_path):
    path = tmp_path / f"book.{kind}"
    if kind == "xlsx":
        save_xlsx(path, {"Cases": MERGED})
        book = pytest.importorskip("openpyxl").load_workbook(path)
        for top, bottom, left, right in RANGES:
            book["Cases"].merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
    elif kind == "xls":
        sheet = (book := pytest.importorskip("xlwt").Workbook()).add_sheet("Cases", True)
        for i, row in enumerate(MERGED):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell)
        for span in RANGES:
            sheet.write_merge(*span, MERGED[span[0]][span[2]])
    else:
        table, text = (pytest.importorskip(f"odf.{name}") for name in ("table", "text"))
        book = pytest.importorskip("odf.opendocument").OpenDocumentSpreadsheet()
        book.spreadsheet.addElement(sheet := table.Table(name="Cases"))
        spans = {(a, c): (b - a + 1, d - c + 1) for a, b, c, d in RANGES}
        for i, row in enumerate(MERGED):
            sheet.addElement(line := table.TableRow())
            for j, value in enumerate(row):
                down, across = spans.get((i, j), (1, 1))
                cell = table.TableCell(numberrowsspanned=down, numbercolumnsspanned=across)
                if value is not None:
                    cell.setAttribute("valuetype", "string")
                    cell.addElement(text.P(text=str(value)))
                line.addElement(cell)
    book.save(str(path))
    found = read(path)
    assert found.columns["region"] == ["north"] * 5 + ["south"] * 5
    assert (found.columns["high"][:3], found.labels) == ([2.5, 1.5, 4.5], list("ab") * 5)


def test_every_command_takes_a_sheet(cli, tmp_path):
    rows = [line.split(",") for line in (tmp_path / "play.csv").read_text().splitlines()]
    save_xlsx(tmp_path / "play.xlsx", {"Other": SMALL, "Play": rows})
    cli("train play.xlsx --sheet Play --model nb")
    assert (
        cli("predict model.joblib play.xlsx --sheet 2").out
        == cli("predict model.joblib play.csv").out
    )
    for command in ("evaluate", "explain", "drift", "update --allow-repeats"):
        cli(f"{command} model.joblib play.xlsx --sheet Play")
    for command in ("compare --models nb --cv 2", "check", "init"):
        cli(f"{command} play.xlsx --sheet Play")
