"""Make the fields and files that a command wants from one PDF, reusing those of an earlier run."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pymupdf

from ps_tools.papers.image_sizes import PANEL_COLUMNS, PANEL_ROWS
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.pdf.opening import check_bytes, open_pdf
from ps_tools.papers.pdf.regions import remove_from_pdf
from ps_tools.papers.rules.removal import Removal
from ps_tools.papers.store import Entry


def make_views(
    path: str, wanted: Collection[str], authors: Sequence[str], out_dir: Path | None, mineru_tier: str | None = None
) -> dict[str, Any]:
    """Return a PDF's `text`, `removed`, `found` and `warnings`, and paths for the `wanted` files.

    Those may be any of `pdf`, `pages`, `panel` and `preview`.
    """
    if not wanted and not mineru_tier:
        # The text alone is made about as fast as it could be looked up, and leaves nothing on disk.
        with open_pdf(path) as document:
            return remove_from_pdf(document, authors).fields()
    check_bytes(Path(path))
    entry = Entry(out_dir, path, [sorted(authors), mineru_tier])
    result, files = entry.read_index()
    missing = set(wanted) - files.keys()
    if result is None or missing:
        with open_pdf(path) as document:
            source = PdfLines(document)
            removal = _remove(document, source, authors, mineru_tier)
            # An earlier release's note lists what was removed, so its PDF is written anew.
            if "pdf" in missing and removal.earlier == [] and not removal.regions:
                return removal.fields() | {"pdf": path}
            files |= _write_files(document, source, removal, missing, entry)
        result = removal.fields()
        entry.write_index(result, files)
    paths = {view: [entry.path(name) for name in files[view]] for view in wanted}
    return result | {view: found[0] if view in ("pdf", "panel") else found for view, found in paths.items()}


def _remove(document: pymupdf.Document, source: PdfLines, authors: Sequence[str], mineru_tier: str | None) -> Removal:
    if not mineru_tier:
        return remove_from_pdf(document, authors, source=source)
    from ps_tools.papers.pdf.mineru_engine import remove_with_mineru

    return remove_with_mineru(document, source, mineru_tier, authors)


def _write_files(
    document: pymupdf.Document, source: PdfLines, removal: Removal, views: set[str], entry: Entry
) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {view: [] for view in views}
    if "pdf" in views:
        from ps_tools.papers.pdf.redaction import redacted_pdf

        files["pdf"].append(entry.write("anonymized.pdf", redacted_pdf(document, source, removal)))
    if not views - {"pdf"}:
        return files
    from ps_tools.papers.pdf import pictures

    in_panel = PANEL_COLUMNS * PANEL_ROWS if "panel" in views else 0
    cells = []
    for index, page in enumerate(removal.pages if "pages" in views else removal.pages[:in_panel]):
        image = pictures.page_image(document, source, removal, page)
        if "pages" in views:
            files["pages"].append(entry.write(f"page-{index + 1:03}.png", pictures.as_png(image, page.box)))
        if index < in_panel:
            cells.append(pictures.panel_cell(image))
    if "panel" in views:
        files["panel"].append(entry.write("panel.png", pictures.as_png(pictures.panel(cells))))
    for index, image in enumerate(pictures.previews(document, removal) if "preview" in views else ()):
        files["preview"].append(entry.write(f"preview/original-{index + 1:03}.png", pictures.as_png(image)))
    return files
