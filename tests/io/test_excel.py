"""Tables in .xlsx and .xls files."""

import csv
import io
import re
import struct
import subprocess
import sys
import zipfile
from xml.sax.saxutils import escape

import pytest

from ttsgauge.core.errors import UserError
from ttsgauge.intensity.manifest import read_manifest
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.io.excel import read_workbook

pytestmark = pytest.mark.slow  # Each workbook is parsed in a subprocess.

MANIFEST_CSV = """file,system,emotion,tier,text,speaker,knob
a.wav,ours,angry,weak,"Well, it is late.",11,0.3
b.wav,ours,angry,strong,"Well, it is late.",11,1
c.wav,ours,sad,weak,今天天气很好。,0001,0.3
"""
RELATIONSHIP_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_rows(**overrides):
    """Return the manifest's rows, with `overrides` keyed by cell address."""
    rows = list(csv.reader(io.StringIO(MANIFEST_CSV)))
    for address, value in overrides.items():
        rows[int(address[1]) - 1][ord(address[0]) - ord("A")] = value
    return rows


def format_cell_xml(address, value):
    """Return the XML of a cell. A tuple `value` gives its attributes and content verbatim."""
    if isinstance(value, str):
        value = 't="inlineStr"', f"<is><t>{escape(value)}</t></is>"
    attributes, content = value if isinstance(value, tuple) else ("", f"<v>{value}</v>")
    return f'<c r="{address}" {attributes}>{content}</c>'


def write_workbook(path, *sheets, merged_range="", hidden_sheets=(), distant_cell=""):
    sheet_numbers = range(1, len(sheets) + 1)
    sheet_elements = "".join(
        f'<sheet name="S{sheet_number}" r:id="r{sheet_number}" '
        f'state="{"hidden" if sheet_number in hidden_sheets else "visible"}"/>'
        for sheet_number in sheet_numbers
    )
    relationships = "".join(
        f'<Relationship Id="r{sheet_number}" Type="{RELATIONSHIP_NAMESPACE}/worksheet" '
        f'Target="worksheets/{sheet_number}.xml"/>'
        for sheet_number in sheet_numbers
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr(
            "_rels/.rels",
            f'<Relationships><Relationship Id="r" Type="{RELATIONSHIP_NAMESPACE}/officeDocument" '
            'Target="xl/workbook.xml"/></Relationships>',
        )
        workbook.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{RELATIONSHIP_NAMESPACE}">'
            f"<sheets>{sheet_elements}</sheets></workbook>",
        )
        workbook.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships>{relationships}</Relationships>"
        )
        workbook.writestr(
            "xl/styles.xml",
            '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
        )
        for sheet_number, rows in zip(sheet_numbers, sheets, strict=True):
            rows_xml = "".join(
                f'<row r="{row_number}">'
                + "".join(
                    format_cell_xml(f"{chr(65 + column_index)}{row_number}", value)
                    for column_index, value in enumerate(row)
                    if value
                )
                + "</row>"
                for row_number, row in enumerate(rows, start=1)
                if row
            )
            if distant_cell and sheet_number == len(sheets):
                rows_xml += f"<row>{distant_cell}</row>"
            merges_xml = (
                f'<mergeCells><mergeCell ref="{merged_range}"/></mergeCells>'
                if merged_range
                else ""
            )
            workbook.writestr(
                f"xl/worksheets/{sheet_number}.xml",
                f"<worksheet><sheetData>{rows_xml}</sheetData>{merges_xml}</worksheet>",
            )
    return path


def parse_manifest(path):
    return read_manifest(path, "en", needs_text=True)


@pytest.mark.parametrize(
    ("sheets", "options"),
    [
        ([build_rows(F2=11.0, G2=0.1 + 0.2, G3=1)], {}),
        ([build_rows(A2=('t="str"', '<f>"a"&amp;".wav"</f><v>a.wav</v>'))], {}),
        ([build_rows(F3="")], {"merged_range": "F2:F3"}),
        ([[[], ["Our clips"], *(["", *row] for row in build_rows())]], {}),
        ([[["Notes"]], build_rows(), []], {}),
        ([build_rows(B2="old"), build_rows()], {"hidden_sheets": [1]}),
    ],
    ids=["numbers", "formula", "merged", "title and margin", "other sheets", "hidden sheet"],
)
def test_workbook_parses_like_its_csv(tmp_path, sheets, options):
    (tmp_path / "m.csv").write_text(MANIFEST_CSV, encoding="utf-8")
    workbook = write_workbook(tmp_path / "m.XLSX", *sheets, **options)
    assert parse_manifest(workbook) == parse_manifest(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([[[], *build_rows(D3="weak")]], "line 4: line 3 has the same system"),
        ([build_rows(F4=11, F3="0011")], "line 3: the speaker '0011' is '11' on line 2"),
        (
            [build_rows(F3=('t="e"', "<v>#REF!</v>"))],
            "line 3: 'speaker' contains the spreadsheet error",
        ),
        (
            [build_rows(G3=('s="1"', "<v>45413</v>"))],
            "line 3: the spreadsheet converted 'knob' to a date",
        ),
        ([build_rows(), build_rows()], "the sheets 'S1', 'S2' each have the required columns"),
        (
            [[["Notes"]], [[], *build_rows(C1="mood")]],
            "line 2: the header has no column 'emotion'.",
        ),
        ([[*build_rows(), *[[]] * 500_000, ["x"]]], "has over 500,000 lines"),
    ],
    ids=["duplicate", "zeros", "error", "date", "two tables", "no table", "distant cell"],
)
def test_invalid_workbook_reports_row(tmp_path, sheets, message):
    with pytest.raises(UserError, match=rf"m\.xlsx.*{re.escape(message)}"):
        parse_manifest(write_workbook(tmp_path / "m.xlsx", *sheets))


def test_rejects_workbook_over_unpacked_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("ttsgauge.io.excel.MAX_FILE_BYTES", 2**20)
    workbook = write_workbook(tmp_path / "m.xlsx", build_rows(), [["x" * 2**20]])
    with pytest.raises(UserError, match="unpacks to over 1 MB"):
        parse_manifest(workbook)


@pytest.mark.parametrize(
    ("name", "message"), [("m.xlsx", "not readable as a workbook"), ("m.ods", "Save it as .xlsx")]
)
def test_rejects_invalid_or_unsupported_workbook(tmp_path, name, message):
    (tmp_path / name).write_text(MANIFEST_CSV, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        parse_manifest(tmp_path / name)


def test_reads_sentences_from_workbook(tmp_path):
    workbook = write_workbook(tmp_path / "s.xlsx", [["文本", "情感"], ["Well, no.", "生气"]])
    [sentence] = read_sentences(str(workbook), "zh")
    assert (sentence["text"], sentence["emotion"]) == ("Well, no.", "angry")


def write_xls(path, cells):
    """Write one BIFF8 sheet of numbers, keyed by (row, column), in a minimal compound file."""

    def pack_record(record_type, body=b""):
        return struct.pack("<HH", record_type, len(body)) + body

    def pack_substream(substream_type, records):
        header = pack_record(0x809, struct.pack("<HH12x", 0x600, substream_type))
        return header + b"".join(records) + pack_record(0x0A)

    def pack_entry(name, entry_type, child_id, start_sector, stream_size):
        encoded_name = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3i36xiQ",
            encoded_name,
            len(encoded_name),
            entry_type,
            1,
            -1,
            -1,
            child_id,
            start_sector,
            stream_size,
        )

    number_records = [
        pack_record(0x203, struct.pack("<3Hd", *index, 0, value)) for index, value in cells.items()
    ]
    stream = pack_substream(0x05, [pack_record(0x85, struct.pack("<I4Bc", 37, 0, 0, 1, 0, b"S"))])
    stream += pack_substream(0x10, number_records)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x10i", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0, 0
    )
    allocation_table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = pack_entry("Root Entry", 5, 1, -2, 0) + pack_entry("Workbook", 2, -1, 2, 4096)
    sectors = header.ljust(512, b"\xff") + allocation_table.ljust(512, b"\xff")
    path.write_bytes(sectors + directory.ljust(512, b"\0") + stream.ljust(4096, b"\0"))
    return path


def test_xls_cells_keep_their_row_and_column(tmp_path):
    path = write_xls(tmp_path / "m.xls", {(1, 1): 11, (3, 2): 0.5})
    assert read_workbook(path) == {
        "S": [["", "", ""], ["", "11", ""], ["", "", ""], ["", "", "0.5"]]
    }


MEASURE_PEAK_MEMORY = """
import pathlib, resource, sys
from ttsgauge.io.excel import read_workbook
try:
    read_workbook(pathlib.Path(sys.argv[1]))
except Exception as error:
    print(error)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_rejects_distant_cell_in_bounded_memory(tmp_path, suffix):
    path = tmp_path / f"m.{suffix}"
    if suffix == "xls":
        write_xls(path, {(0, 0): 1, (65535, 255): 1})
    else:
        write_workbook(path, build_rows(), distant_cell=format_cell_xml("XFD5000", 1))
    output = subprocess.check_output([sys.executable, "-c", MEASURE_PEAK_MEMORY, path], text=True)
    message, *peak_kilobytes = output.splitlines()
    assert message.startswith(f"{path} spans over 10,000,000 cells")
    assert sum(map(int, peak_kilobytes)) < 150_000


@pytest.mark.parametrize(
    "options",
    [
        {"distant_cell": '<c r="XFD5000" s="1"/>'},
        {"distant_cell": format_cell_xml("XFD5000", 1), "hidden_sheets": [2]},
    ],
    ids=["formatted only", "on a hidden sheet"],
)
def test_accepts_distant_cell_that_is_not_read(tmp_path, options):
    path = write_workbook(tmp_path / "m.xlsx", build_rows(), [["Notes"]], **options)
    assert read_workbook(path)["S1"] == build_rows()
