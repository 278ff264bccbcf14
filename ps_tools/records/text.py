"""Decoding bytes to text, in the encodings that Linux, Windows and spreadsheets save."""

import io
import json
import math
import unicodedata
from collections.abc import Iterator
from typing import IO

from ps_tools.errors import PaperError, PsError
from ps_tools.progress import alert

_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
MAX_LINE_BYTES = 64 * 2**20


class Decoder:
    """Turns one file's bytes into text: UTF-8, UTF-16 or Windows-1252. It says once if the file was not UTF-8."""

    def __init__(self, name: str, *, is_quiet: bool = False) -> None:
        self.name = name
        self._is_quiet = is_quiet

    def __call__(self, data: bytes) -> str:
        if data.isascii():
            return data.decode()  # as all our own JSONL is, and a pipe should not wait for the library to load
        from charset_normalizer import from_bytes

        readings = from_bytes(
            data,
            cp_isolation=list(_ENCODINGS),
            threshold=math.inf,
            steps=1,
            chunk_size=4,
            preemptive_behaviour=False,
        )
        # Not the library's `best`, which takes some valid UTF-8 with formulas in it for Windows-1252.
        for reading in sorted(readings, key=lambda reading: reading.encoding == "cp1252"):
            if reading.encoding != "utf_8":
                self.report(_ENCODINGS[reading.encoding])
            return str(reading)
        raise PaperError("not_utf8", f"{self.name} is not UTF-8, UTF-16 or Windows-1252 text", "save it as UTF-8")

    def report(self, encoding: str) -> None:
        """Tell the user, once, that the file is read in this encoding and not as UTF-8."""
        if not self._is_quiet:
            alert(
                f"{self.name} is not UTF-8, and is read as {encoding}. If letters come out wrong, save it as UTF-8 "
                "(in Excel: Save As, CSV UTF-8)"
            )
        self._is_quiet = True


def decode(data: bytes, name: str) -> str:
    """Decode a whole file's bytes, with no notice about its encoding."""
    return Decoder(name, is_quiet=True)(data)


def composed(text: str) -> str:
    """Join each letter and its accents into one character, as most keyboards type them."""
    return unicodedata.normalize("NFC", text)


def decomposed(text: str) -> str:
    """Split each letter from its accents, and each ligature into its letters. The dotless i that TeX accents becomes i."""
    return unicodedata.normalize("NFKD", text).replace("ı", "i")


def read_whole(file: IO[bytes] | io.BufferedIOBase, limit: int) -> bytes | None:
    """Return a file's bytes, or None if they exceed `limit`. Read in steps, so that a small file reserves little."""
    content = io.BytesIO()
    while content.write(file.read(2**22)):
        if content.tell() > limit:
            return None
    return content.getvalue()


def lines_of(file: io.BufferedReader, decoder: Decoder) -> Iterator[bytes]:
    """Yield a stream's lines as they arrive, as bytes for the decoder. UTF-16 and UTF-32 are converted to UTF-8."""
    if (encoding := json.detect_encoding(file.peek(4)[:4])).startswith("utf-8"):
        lines = iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
    else:
        decoder.report(encoding.upper())
        text = io.TextIOWrapper(file, encoding, errors="replace")
        lines = iter(lambda: text.readline(MAX_LINE_BYTES + 1).encode(), b"")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_BYTES:
            raise PsError(f"{decoder.name}:{number}: a line is over {MAX_LINE_BYTES >> 20} MB. Is this the right file?")
        yield line
