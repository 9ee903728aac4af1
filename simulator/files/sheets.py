"""Excel workbooks and Parquet files as CSV text, so that one set of rules reads every table."""

import csv
import io
import re
from contextlib import closing
from typing import Any

from ldp_common.errors import InputError
from simulator.files.storage import Document, check_unpacked, parsing

MAX_SHEET_ROWS = 1 << 20


def is_table(document: Document) -> bool:
    return document.data.startswith(b"PAR1\x15") or "xl/workbook.xml" in document.members


def parquet_text(document: Document) -> str:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.csv import WriteOptions, write_csv
    from pyarrow.parquet import ParquetFile, read_metadata

    text, packed = io.BytesIO(), len(document.data)
    with parsing("Parquet"):
        facts = read_metadata(pa.BufferReader(document.data))
        groups = map(facts.row_group, range(facts.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups), packed)
        flat = [f.name for f in facts.schema.to_arrow_schema() if not pa.types.is_nested(f.type)]
        file = ParquetFile(pa.BufferReader(document.data), read_dictionary=flat)
        for batch in file.iter_batches(columns=flat, use_threads=False):
            # A long text that is stored once may fill every row, so it is measured first.
            repeated = (
                pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
                for column in batch.columns
                if pa.types.is_dictionary(column.type)
            )
            check_unpacked(text.tell() + sum(repeated), packed)
            write_csv(batch, text, WriteOptions(include_header=not text.tell()))
    return text.getvalue().decode()


def sheet_text(document: Document, titles: str) -> str:
    """The only sheet whose title matches `titles`, or else the only one with a table in it."""
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise InputError("reading a workbook needs: pip install openpyxl") from None

    with (
        parsing("an Excel workbook"),
        closing(load_workbook(io.BytesIO(document.data), read_only=True, data_only=True)) as book,
    ):
        named = [sheet for sheet in book.worksheets if re.search(titles, sheet.title.lower())]
        texts = {s.title: _csv_of(s, len(document.data)) for s in named or book.worksheets}
    filled = [title for title, text in texts.items() if text.strip('," \n')]
    filled = [title for title in filled if _has_columns(texts[title])] or filled
    if len(filled) > 1:
        raise InputError(f"it has several sheets ({', '.join(filled)}); save one of them alone")
    return texts[filled[0]] if filled else ""


def _has_columns(text: str) -> bool:
    """A sheet of notes has one."""
    return any(sum(map(bool, row)) > 1 for row in csv.reader(io.StringIO(text[:100_000])))


def _csv_of(sheet: Any, packed: int) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    sheet.reset_dimensions()  # Some programs state a wrong size.
    for number, row in enumerate(sheet.iter_rows(values_only=True)):
        if number == MAX_SHEET_ROWS:
            raise InputError(f"a sheet has more than Excel's {MAX_SHEET_ROWS:,} rows")
        writer.writerow(int(x) if isinstance(x, float) and x.is_integer() else x for x in row)
        check_unpacked(text.tell(), packed)
    return text.getvalue()
