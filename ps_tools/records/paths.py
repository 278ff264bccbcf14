"""Paths in records: absolute in memory and on stdout, relative in files so that a corpus can be moved."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ps_tools.records.fields import SHEET_ROW, Record
from ps_tools.records.identity import IdMatcher, normal_id
from ps_tools.records.paper_files import names_a_source

PATH_FIELDS = ("pdf", "source", "pages", "panel", "preview")
_IMAGE = re.compile(r"\.(?:png|jpe?g|webp|gif|bmp|tiff?)$", re.IGNORECASE)
# OpenReview's exports give an address within its site.
_LINK = re.compile(
    r".{0,20}://|www\.|(?:[\w-]{1,60}\.){1,4}(?:com|org|net|edu|gov|io)/|/(?:pdf|attachment|references/pdf)[/?]|doi:",
    re.IGNORECASE,
)


def absolute(path: str | Path, root: str | Path = "") -> str:
    # Not Path.resolve: following links would tie a corpus to where they point today.
    return os.path.abspath(Path(root, path))  # noqa: PTH100


def is_link(value: str, root: str | Path = "") -> bool:
    """Return whether a value is a web address or a DOI, and not an existing file."""
    return bool(_LINK.match(value)) and not os.path.lexists(absolute(value, root))


def is_path(name: str, value: str, root: str | Path = "") -> bool:
    """Return whether a path field's value names a file. Users' Source, Panel and PDF columns also hold words and links."""
    if not value.strip() or is_link(value, root):
        return False
    if name == "source":
        return names_a_source(absolute(value, root))
    if name == "pdf":
        return value.lower().endswith(".pdf") or Path(value).is_absolute() or os.path.isfile(absolute(value, root))  # noqa: PTH113
    return bool(_IMAGE.search(value))


def make_absolute(record: Record, roots: Sequence[Path]) -> None:
    """Make the record's paths absolute, in place. Each is relative to the first of `roots` that holds it, or to the first."""

    def convert(name: str, path: str) -> str:
        spellings = dict.fromkeys((path, path.replace("\\", "/")))  # saved on Windows
        places = [absolute(spelling, root) for root in roots for spelling in spellings if is_path(name, spelling, root)]
        return next(filter(os.path.lexists, places), places[: len(spellings)][-1]) if places else path

    record.update(_converted(record, convert))


class NamedPdfs:
    """The PDFs of a folder that are named for their papers' ids, as `17.pdf` is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        pdfs = (path for path in sorted(folder.glob("*")) if path.suffix.lower() == ".pdf")
        self._names = {normal_id(path.stem): path.name for path in pdfs}
        self._ids = IdMatcher(self._names)
        self._unclaimed = {absolute(name, folder) for name in self._names.values()}

    def claim(self, record: Record) -> None:
        """Note that the record's PDF has a record."""
        self._unclaimed.discard(str(record.get("pdf")))

    def strays(self) -> list[str]:
        """Name the PDFs that no record has claimed, unless none has been."""
        return sorted(Path(path).name for path in self._unclaimed) if len(self._unclaimed) < len(self._names) else []

    def pdf_for(self, record: Record) -> str | None:
        """Return the PDF of a record that has no file or text. A sheet's row gets one that is missing too, and so fails."""
        is_given = record.get("text") or any(is_path(name, str(record.get(name) or "")) for name in ("pdf", "source"))
        if is_given or record.get("id") is None:
            return None
        if (found := self._ids.find(record["id"])) is not None:
            return absolute(self._names[found], self._folder)
        return absolute(f"{record['id']}.pdf", self._folder) if SHEET_ROW in record else None


def relative_to(record: Record, folder: Path) -> Record:
    """Return the record with its paths relative to a folder."""

    def convert(_name: str, path: str) -> str:
        if not Path(path).is_absolute() or is_link(path) or Path(path).drive != Path(absolute(folder)).drive:
            return path
        return Path(os.path.relpath(path, folder)).as_posix()

    return record | _converted(record, convert)


def _converted(record: Record, convert: Callable[[str, str], str]) -> Record:
    """Return the record's path fields, with `convert` applied to each string in them."""

    def convert_item(name: str, value: object) -> object:
        return convert(name, value) if isinstance(value, str) else value

    return {
        name: [convert_item(name, item) for item in value]
        if isinstance(value := record[name], list)
        else convert_item(name, value)
        for name in PATH_FIELDS
        if name in record
    }
