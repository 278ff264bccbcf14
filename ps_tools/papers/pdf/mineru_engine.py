"""MinerU as the extractor. Its blocks go through the same rules as any others."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pymupdf

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.papers.pdf.lines import PdfLines
from ps_tools.papers.pdf.redaction import redacted_pdf
from ps_tools.papers.pdf.regions import remove_from_pdf
from ps_tools.papers.rules.findings import introduction_height
from ps_tools.papers.rules.removal import Removal, remove_from_blocks
from ps_tools.papers.structure.layout import Block, Box, Kind, Page, Region, Role
from ps_tools.papers.structure.markdown_reading import assign_title
from ps_tools.papers.structure.phrases import section_name

_FURNITURE = {"header": Kind.HEADER, "footer": Kind.FOOTER, "page_number": Kind.FOOTER, "aside_text": Kind.STAMP}
_ROLES = {
    "doc_title": Role.HEADING,
    "paragraph_title": Role.HEADING,
    "page_footnote": Role.FOOTNOTE,
    "image_body": Role.FIGURE,
    "chart_body": Role.FIGURE,
    **dict.fromkeys(("table_body", "code_body", "algorithm_body", "equation"), Role.VERBATIM),
    **{f"{kind}_caption": Role.CAPTION for kind in ("image", "chart", "table", "code")},
}


def remove_with_mineru(document: pymupdf.Document, source: PdfLines, tier: str, authors: Sequence[str]) -> Removal:
    """Anonymize a PDF with MinerU as the extractor.

    MinerU reports no font sizes or colours, and joins footnotes to paragraphs whose boxes do not hold them. So it gets
    the redacted PDF if there is a text layer, and the original only for a scan.
    """
    try:
        first = remove_from_pdf(document, authors, source=source)
    except PaperError as error:
        if error.code not in ("no_text", "unreadable_pages") or tier == "flash":
            raise
        return remove_from_scan(document, tier, authors)
    parsed = _parse(redacted_pdf(document, source, first), tier, "txt")
    second = remove_from_blocks(*blocks_of(parsed, first.pages), first.names)
    # What MinerU calls a header is left out of the text, but the first pass has already cleared the real ones.
    added = [region for region in second.regions if region.kind not in _FURNITURE.values()]
    return replace(first, text=second.text, regions=first.regions + added)


def remove_from_scan(document: pymupdf.Document, tier: str, authors: Sequence[str], mode: str = "ocr") -> Removal:
    """Anonymize a PDF from MinerU's blocks alone, by default with its OCR."""
    pages = [Page(page.number + 1, Box(*page.rect), []) for page in document.pages()]
    blocks, furniture = blocks_of(_parse(document.tobytes(), tier, mode), pages)
    removal = remove_from_blocks(blocks, furniture, authors)
    if not removal.text:
        raise PaperError("no_text", "MinerU read no text in this PDF", "check that its pages are not blank")
    last = removal.last_page
    removal.pages = pages[:last]
    removal.regions += [Region(Kind.REFERENCES, block.page, block.box) for block in removal.later if block.page <= last]
    removal.regions += [Region(Kind.REFERENCES, page.number, page.box) for page in pages[last:]]
    removal.found["introduction_height"] = introduction_height(blocks, pages)
    return removal


def _parse(pdf: bytes, tier: str, mode: str) -> list[dict[str, Any]]:
    # onnxruntime reports to its maker unless this is set before it loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import mineru
    from loguru import logger

    logger.disable("mineru")
    logger.disable("docvortex")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.pdf")
        path.write_bytes(pdf)
        try:
            pages: list[dict[str, Any]] = mineru.parse(path, tier=tier, ocr_mode=mode).to_dict()["pages"]
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            if isinstance(error, ImportError):
                raise PsError(f"MinerU's {tier} tier is not installed ({cause}). Use {arg('tier', 'flash')}.") from None
            remedy = (
                f"try {arg('engine', 'pymupdf')}"
                if tier == "flash"
                else f"the {tier} tier must download its models once"
            )
            raise PaperError("mineru_failed", f"MinerU failed ({cause})", remedy) from None
    return pages


def blocks_of(parsed: list[dict[str, Any]], pages: list[Page]) -> tuple[list[Block], list[Region]]:
    """Convert MinerU's pages to blocks and furniture. Its boxes run from 0 to 1, and its pages count from 0."""
    blocks, furniture = [], []
    for parsed_page in parsed:
        page = pages[parsed_page["page_idx"]]
        for part in (part for block in parsed_page["blocks"] for part in _parts(block)):
            x0, y0, x1, y1 = part["bbox"]
            box = Box(x0 * page.box.x1, y0 * page.box.y1, x1 * page.box.x1, y1 * page.box.y1).grown(1, 1)
            text, kind = _text(part).strip(), part["type"]
            if not text:
                continue
            if kind in _FURNITURE and not section_name(text):
                furniture.append(Region(_FURNITURE[kind], page.number, box, text))
                continue
            role = Role.HEADING if section_name(text) else _ROLES.get(kind, Role.PARAGRAPH)
            text = f"$$\n{text}\n$$" if kind == "equation" else text
            blocks.append(Block(text, role, part.get("level") or 2, page=page.number, box=box))
    assign_title(blocks)
    return blocks, furniture


def _parts(block: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield a block's innermost parts. A figure, table or list holds blocks that have boxes too."""
    content = block.get("content")
    inner = [part for part in content if "bbox" in part] if isinstance(content, list) else []
    if not inner:
        yield block
    for part in inner:
        yield from _parts(part)


def _text(part: dict[str, Any]) -> str:
    content = part.get("content") or ""
    text = content if isinstance(content, str) else "".join(map(_text, content))
    if part.get("url"):
        return f"{text} ({part['url']})"
    return f"${text}$" if part["type"] == "equation_inline" else text
