"""Open a text file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from ted_bench.core.errors import UserError
from ted_bench.datasets.io.columns import normalize_name
from ted_bench.datasets.io.layout import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, check_size

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # What errors="surrogateescape" decodes a bad byte to.


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[tuple[TextIO, str]]:
    """Yield the decompressed text stream, and the suffix of the decompressed file."""
    stream, suffix = _open_bytes(path)
    with stream:
        try:
            file = io.TextIOWrapper(stream, encoding, newline="")
        except LookupError as error:
            raise UserError(
                f"dataset.encoding={encoding} is unknown. Try cp1252 or utf-16."
            ) from error
        try:
            yield file, suffix.lower()
        except UnicodeError as error:
            raise UserError(
                f"Line {_find_undecodable_line(stream, encoding):,} of {normalize_name(path)} is "
                f"not valid {encoding.removesuffix('-sig')}. If a character there is damaged, "
                "correct it. If the file has another encoding, save it as CSV UTF-8, or set "
                "dataset.encoding, such as dataset.encoding=cp1252 or utf-16."
            ) from error


def check_decompressed_size(path: Path) -> None:
    """Measure a compressed file in constant memory, before any of it is parsed."""
    if path.suffix.lower() in (".zip", *DECOMPRESSORS):
        byte_count = 0
        with _open_bytes(path)[0] as stream:
            while block := stream.read(2**20):
                byte_count += len(block)
                check_size(byte_count=byte_count)


def _find_undecodable_line(stream: BinaryIO, encoding: str) -> int:
    line_number = 1
    # UTF-16 raises again, because its bad bytes cannot be escaped. A pipe cannot seek.
    with suppress(UnicodeError, OSError):
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding, "surrogateescape") as file:
            for line in file:
                if ESCAPED_BYTE.search(line):
                    break
                line_number += 1
    return line_number


def _open_bytes(path: Path) -> tuple[Any, str]:
    suffix = path.suffix.lower()
    if suffix in DECOMPRESSORS:
        return DECOMPRESSORS[suffix](path), Path(path.stem).suffix
    if suffix != ".zip":
        return path.open("rb"), suffix
    # An open member stays readable after its archive is closed.
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n[-1:] != "/" and Path(n).name[:1] != "."]
        if len(names) != 1 or names[0].lower().endswith(WORKBOOK_SUFFIXES + PARQUET_SUFFIXES):
            raise UserError(
                f"{normalize_name(path)} does not contain exactly one text file. Unzip it, and "
                "pass the path of one table."
            )
        try:
            return archive.open(names[0]), Path(names[0]).suffix
        except RuntimeError as error:  # An encrypted member, or an unsupported compression.
            raise zipfile.BadZipFile(error) from error
