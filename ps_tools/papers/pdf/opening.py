"""Opening a PDF, or saying exactly why it cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pymupdf

from ps_tools.errors import PaperError, arg

MAX_BYTES = 200 * 10**6
MAX_PAGES = 1000
_DOWNLOAD_AGAIN = "download or export it again"


@contextmanager
def open_pdf(path: str | Path) -> Iterator[pymupdf.Document]:
    """Open a PDF. What MuPDF raises while it is open becomes a `PaperError`."""
    path = Path(path)
    has_eof = check_bytes(path)
    pymupdf.TOOLS.mupdf_display_errors(False)
    cut_short = PaperError("truncated", f"{path.name} is cut short", _DOWNLOAD_AGAIN)
    try:
        # MuPDF cannot open a name that is not UTF-8.
        origin = {"filename": path} if str(path).isprintable() else {"stream": path.read_bytes()}
        with pymupdf.open(**origin, filetype="pdf") as document:
            if document.needs_pass:
                raise PaperError("encrypted", f"{path.name} is encrypted", "save a copy without the password")
            # MuPDF would rebuild what it can, and half a paper would be scored as a whole one.
            if document.is_repaired and not has_eof:
                raise cut_short
            if document.page_count == 0:
                raise PaperError("empty", f"{path.name} has no pages", _DOWNLOAD_AGAIN)
            if document.page_count > MAX_PAGES:
                limit = f"{document.page_count:,} pages, over the limit of {MAX_PAGES:,}"
                raise PaperError("too_many_pages", f"{path.name} has {limit}", "put each paper in its own file")
            yield document
    except (RuntimeError, pymupdf.mupdf.FzErrorBase) as error:
        if not has_eof:
            raise cut_short from None
        raise PaperError("damaged", f"{path.name} is damaged ({error})", _DOWNLOAD_AGAIN) from None
    finally:
        # Both grow for as long as the process lives.
        pymupdf.TOOLS.reset_mupdf_warnings()
        pymupdf.TOOLS.store_shrink(100)


def check_bytes(path: Path) -> bool:
    """Raise `PaperError` for a file that is plainly not a paper's PDF. Return whether it ends with a PDF's `%%EOF`."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise PaperError("missing_file", f"{path} is not a file", "check the path")
        with path.open("rb") as file:
            head = file.read(1024)
            file.seek(max(0, size - 2048))
            tail = file.read(2048)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise PaperError("missing_file", f"cannot read {path} ({reason})", f"check the path or {arg('root')}") from None
    if size == 0:
        raise PaperError("empty", f"{path.name} is empty", _DOWNLOAD_AGAIN)
    if size > MAX_BYTES:
        limit = f"{size / 1e6:,.0f} MB, over the limit of {MAX_BYTES / 1e6:.0f} MB"
        raise PaperError("too_large", f"{path.name} is {limit}", "compress its images")
    if b"%PDF-" not in head:
        is_page = b"<html" in head.lower() or b"<!doctype html" in head.lower()
        what = "an HTML page, perhaps a login or error page, and not a PDF" if is_page else "not a PDF"
        raise PaperError("not_pdf", f"{path.name} is {what}", _DOWNLOAD_AGAIN)
    return b"%%EOF" in tail
