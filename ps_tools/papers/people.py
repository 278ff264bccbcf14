"""Find a paper's authors in its record and on its title page, and mask them in messages."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ps_tools.papers.aliases import may_identify, without_folders
from ps_tools.papers.identity.detector import masked
from ps_tools.papers.marks import is_clean
from ps_tools.papers.render import pdf_of, source_of
from ps_tools.parallel.mapping import map_records
from ps_tools.records.fields import Record, text_field
from ps_tools.records.people import names_of

_PAPER_FIELDS = ("pdf", "source", "text", "anonymized", "digests", "rules_version")
# Up to three cover sheets come before the title page.
_OPENING_PAGES = 4
_FOLDERS = re.compile(r"(?:\b[A-Z]:|~|\.\.?)?[/\\]?(?:[^\s/\\“]+[/\\])+")
_FILE_NAME = re.compile(r"[^\s/\\“(]{1,255}\.(?:pdf|tex|bib|sty|md|markdown|txt|zip|gz|tgz|tar|png|jpe?g|eps)\b", re.I)


def read_title_page(record: Record) -> Record:
    """Return the `people` and `places` that the record's own PDF, source or text names. Raises `PaperError`."""
    from ps_tools.papers.latex.document import open_document
    from ps_tools.papers.latex.scrubbing import scrubbed
    from ps_tools.papers.pdf.opening import open_pdf
    from ps_tools.papers.pdf.regions import remove_from_pdf
    from ps_tools.papers.rules.removal import remove_from_text

    people, removals = [], []
    if (path := pdf_of(record)) and not is_clean(record, "pdf"):
        with open_pdf(path) as document:
            document.select(range(min(_OPENING_PAGES, document.page_count)))
            removals.append(remove_from_pdf(document, []))
    if source_of(record):
        people += scrubbed(open_document(source_of(record)))[1]
    if (text := text_field(record, "text")) and not is_clean(record, "text"):
        removals.append(remove_from_text(text))
    people += [name for removal in removals for name in removal.names]
    return {"people": people, "places": [place for removal in removals for place in removal.places]}


def title_pages(records: Iterable[Record], jobs: int | None = None) -> Iterator[Record]:
    """Read each record's title page in a worker. One that cannot be read gives no `people`."""
    papers = ({name: record[name] for name in _PAPER_FIELDS if name in record} for record in records)
    return map_records(
        read_title_page, papers, "report", jobs=jobs, isolate=lambda paper: "pdf" in paper or "source" in paper
    )


def people_of(record: Record, *, places: bool = False) -> list[str]:
    """Return the people named in the record and on its title page. Skip unreadable files."""
    (found,) = title_pages([record], jobs=1)
    return [*names_of(record), *found.get("people", ()), *(found.get("places", ()) if places else ())]


def anonymous_message(message: object, record: Record, people: Sequence[str]) -> str:
    """Return a message about a record without folders, people's names, or file names that may identify them."""

    def shown(path: str) -> str:
        name = without_folders(path)
        return "the file" if may_identify(name.rpartition(".")[0] or name, people, is_file=True) else name

    text = str(message)
    # These may hold spaces, which end any other path.
    paths = [path for field in ("pdf", "source", "id") if isinstance(path := record.get(field), str)]
    for path in filter(None, [*paths, *map(without_folders, paths)]):
        text = re.sub(rf"(?<!\w){re.escape(path)}(?:\.\w+)*(?!\w)", lambda found: shown(found[0]), text)
    return masked(_FILE_NAME.sub(lambda found: shown(found[0]), _FOLDERS.sub("", text)), people)
