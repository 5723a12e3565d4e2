"""Tables to read, in chunks or whole: CSV, TSV and Parquet files, and DataFrames."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from dslbn import extras, files
from dslbn.data.cells import Mark, Spellings
from dslbn.data.columns import distinct
from dslbn.data.layout import layout_of
from dslbn.errors import Error, did_you_mean, listing
from dslbn.spreadsheets import restored

PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_CHUNK_CELLS = 1_000_000
_HEAD_LINES = 300


def chunk_rows(width: int) -> int:
    """How many rows of `width` cells to hold at a time."""
    return min(max(_CHUNK_CELLS // max(width, 1), 256), 65_536)


def open_sheet(source: object, names: Sequence[str]) -> Sheet:
    """The table in a file or a DataFrame, with its columns matched to some of `names`."""
    if isinstance(source, pd.DataFrame):
        return FrameSheet(source, names)
    if hasattr(source, "map_partitions"):
        raise Error("only `predict` takes a Dask DataFrame", hint="pass `frame.compute()`")
    if not isinstance(source, str | os.PathLike):
        raise Error(f"the data must be a pandas DataFrame or a path, not a {type(source).__name__}")
    path = Path(source)
    if files.format_suffix(path) in _WORKBOOKS:
        raise Error(f"{path} is a workbook, which cannot be read", hint="save the sheet as CSV UTF-8")
    with _reading(path):
        return (_ParquetSheet if path.suffix.lower() in PARQUET else TextSheet)(path, names)


class Sheet(ABC):
    """`columns` gives, for the position of each name that has a column, the position of that column."""

    mark: Mark = "."
    #: In a file of one column, the first empty line above a cell. It is read as a blank cell.
    gap: int | None = None

    def __init__(self, name: str, header: Sequence[Any], names: Sequence[str]) -> None:
        self.name = name
        self.header = [str(label) for label in header]
        spellings = Spellings(names)
        claims: dict[int, list[int]] = {}
        for column, label in enumerate(self.header):
            if (found := spellings.find(label)) is not None:
                claims.setdefault(found, []).append(column)
        self.columns: dict[int, int] = {}
        for found, rivals in sorted(claims.items()):
            best = [column for column in rivals if self.header[column] == names[found]] or rivals
            if len(best) > 1:
                raise Error(f"{name} has {len(best)} columns for `{names[found]}`", hint="rename all but one")
            self.columns[found] = best[0]

    @property
    def others(self) -> list[int]:
        """The columns that match no name."""
        return sorted(set(range(len(self.header))) - set(self.columns.values()))

    @property
    def other_labels(self) -> list[str]:
        return list(dict.fromkeys(self.header[column] or "(unnamed)" for column in self.others))

    def place(self, label: Any) -> str:
        """Where the row with this label in a chunk's index is, for a message."""
        return f"{self.name}, row {label + 1:,} of the data"

    def read_as_series(self) -> None:  # noqa: B027
        """Keep the same rows whichever column is wanted, so that two columns of one table line up."""

    def metadata(self, renamed: Collection[str]) -> dict[bytes, bytes]:
        """What a Parquet file that continues this table should say about its columns."""
        return {}

    def unmatched(self, names: Sequence[str]) -> Error:
        """The error for a table that has none of `names`."""
        found = f"its columns are {listing(label[:40] for label in self.header)}"
        if len(names) == 1:
            hint = did_you_mean(names[0], self.header) or found
            return Error(f"{self.name} has no column `{names[0]}`", hint=hint)
        return Error(f"no column of {self.name} matches a node", hint=f"{found}; wanted are {listing(names)}")

    @abstractmethod
    def chunks(self, rows: int | None = None) -> Iterator[tuple[pd.DataFrame, float]]:
        """At least one chunk, with the fraction read so far. Those of a file have up to `rows` rows."""


class FrameSheet(Sheet):
    def __init__(self, frame: pd.DataFrame, names: Sequence[str]) -> None:
        super().__init__("the DataFrame", list(frame.columns), names)
        self.frame = frame

    def place(self, label: Any) -> str:
        return f"{self.name}, at index {label}"

    def chunks(self, rows: int | None = None) -> Iterator[tuple[pd.DataFrame, float]]:
        yield self.frame, 1.0


class _ParquetSheet(Sheet):
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        extras.require("pyarrow", "reading Parquet")
        import pyarrow.parquet as pq

        self._path = path
        with path.open("rb") as file:
            self._schema = pq.read_schema(file)
        super().__init__(str(path), self._schema.names, names)

    def metadata(self, renamed: Collection[str]) -> dict[bytes, bytes]:
        """pandas notes there which columns are its index."""
        if not (notes := self._schema.pandas_metadata):
            return {}
        notes["columns"] = [column for column in notes["columns"] if column["name"] not in renamed]
        return {b"pandas": json.dumps(notes).encode()}

    def chunks(self, rows: int | None = None) -> Iterator[tuple[pd.DataFrame, float]]:
        import pyarrow.parquet as pq

        with _reading(self._path), self._path.open("rb") as raw:
            file = pq.ParquetFile(raw, pre_buffer=False, buffer_size=2**16)
            done, total = 0, file.metadata.num_rows
            if not total:
                yield _frame_of(self._schema.empty_table()), 1.0
            for batch in file.iter_batches(rows or chunk_rows(len(self.header))):
                start, done = done, done + batch.num_rows
                yield _frame_of(batch).set_axis(pd.RangeIndex(start, done)), done / total


def _frame_of(batch: Any) -> pd.DataFrame:
    """Columns keep their Arrow types, and a stored index is a column like any other."""
    frame: pd.DataFrame = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame


class _Text(io.TextIOWrapper):
    """Notes whether what was read has an apostrophe, which is far cheaper than a look at every cell."""

    has_apostrophes = False

    def read(self, size: int | None = -1, /) -> str:
        text = super().read(size)
        self.has_apostrophes |= "'" in text
        return text


class TextSheet(Sheet):
    """Every cell stays text, so `007` and `NA` are what they were."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self._path = path
        with self._opened() as (text, _):
            lines = list(islice(text, _HEAD_LINES))
        if any("\0" in line for line in lines):
            raise UnicodeError
        layout = layout_of(lines, Spellings(names))
        if layout is None:
            raise Error(f"{path} is empty", hint="a table starts with a row of column names")
        if layout.rival:
            hint = "remove the one that is not; if the later one is a row of data, move it to the end"
            raise Error(f"{path}: the header may be line {layout.skipped} or line {layout.rival}", hint=hint)
        super().__init__(str(path), layout.header, names)
        self._layout = layout
        self.mark = layout.mark(list(self.columns.values()))
        self._has_ids = any(map(layout.identifies, self.others))
        self._rows = self._scan_lines() if len(self.header) == 1 else None

    def read_as_series(self) -> None:
        width = len(self.header)
        self._has_ids = width > 1 and any(map(self._layout.orders, range(width)))

    @contextmanager
    def _opened(self) -> Iterator[tuple[_Text, BinaryIO]]:
        if self._path.exists() and not (self._path.is_file() or self._path.is_dir()):
            raise Error(f"{self._path} is not a regular file", hint="save the table first")
        with self._path.open("rb") as raw:
            data: Any = gzip.open(raw) if files.is_gzip(self._path) else raw  # noqa: SIM115
            with _Text(data, encoding="utf-8-sig", newline="") as text:
                yield text, raw

    def _scan_lines(self) -> int:
        """Note the first gap, and count the lines down to the last cell."""
        skipped = last = self._layout.skipped
        with self._opened() as (text, _):
            for number, line in enumerate(islice(text, skipped, None), skipped + 1):
                if not line.isspace():
                    self.gap = self.gap or (last + 1 if number > last + 1 else None)
                    last = number
        return last - skipped

    def chunks(self, rows: int | None = None) -> Iterator[tuple[pd.DataFrame, float]]:
        layout, width = self._layout, len(self.header)
        with _reading(self._path), self._opened() as (text, raw):
            size = os.fstat(raw.fileno()).st_size
            for _ in range(layout.skipped):
                text.readline()
            # Columns past the last catch a row that is too long, which pandas may cut without a word.
            with pd.read_csv(
                text,
                sep=layout.delimiter,
                names=range(max(layout.fields, width) + 1),
                dtype=object,
                na_filter=False,
                skipinitialspace=layout.padded,
                skip_blank_lines=width > 1,
                chunksize=rows or chunk_rows(width),
                nrows=self._rows or None,
                low_memory=False,
            ) as reader:
                for chunk in reader:
                    yield self._tidied(chunk, text.has_apostrophes), raw.tell() / size

    def _tidied(self, chunk: pd.DataFrame, has_apostrophes: bool) -> pd.DataFrame:
        for column in chunk.columns[len(self.header) :]:
            if not (blank := _blank(chunk.pop(column))).all():
                raise _too_long(self.place(chunk.index[~blank][0]))
        if self._has_ids:  # a row without even an id is a spreadsheet's empty row, not a case
            filled = np.zeros(len(chunk), dtype=np.bool_)
            for place in [*self.others, *self.columns.values()]:
                if (filled := filled | ~_blank(chunk[place])).all():
                    break
            chunk = chunk if filled.all() else chunk[filled].copy()
        for column in chunk.columns if has_apostrophes else ():
            if "'" in "".join(chunk[column].tolist()):
                chunk[column] = pd.Series(list(map(restored, chunk[column])), chunk.index, object)
        chunk.columns = pd.Index(self.header)
        return chunk


def _blank(column: pd.Series) -> np.ndarray[Any, np.dtype[np.bool_]]:
    codes, texts = distinct(column)
    return np.asarray(np.array([not text.strip() for text in texts])[codes])


def _too_long(where: str) -> Error:
    hint = "name every column; a cell that holds the separator, such as a decimal comma, needs quotes"
    return Error(f"{where} has more cells than the header", hint=hint)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise Error(f"{path} is not UTF-8 text", hint="save it as CSV UTF-8") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        if long := re.search(r"Expected \d+ fields in line (\d+)", str(error)):
            raise _too_long(f"{path}: line {long[1]} below the header") from None
        if "EOF inside string" in str(error):
            raise Error(f"{path}: a quote is never closed") from None
        raise Error(f"cannot read {path}: {files.reason(error)}") from None
