"""Taking the authors out of a source, so that the pages are laid out as an anonymous submission's are."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from ps_tools.papers.identity.author_fields import Authors
from ps_tools.papers.identity.detector import Clue, identity_spans
from ps_tools.papers.identity.people import names_in, organizations_in
from ps_tools.papers.latex.document import INPUTS, Document
from ps_tools.papers.latex.syntax import as_text, calls, edited, group_end
from ps_tools.papers.latex.templates import in_review_mode, without_submission_number
from ps_tools.papers.structure.markdown_writing import with_masks
from ps_tools.papers.structure.phrases import section_name

# The first use of each command gets these arguments, and its other uses are deleted.
_NEUTRAL_ARGUMENTS = {
    "author|aistatsauthor|coltauthor|authorrunning|runningauthor": ["Anonymous authors"],
    "institute|aistatsaddress|affiliations": ["Anonymous institution"],
    "icmlauthor": ["Anonymous authors", "anon"],
    "icmlaffiliation": ["anon", "Anonymous institution"],
    "icmlcorrespondingauthor": ["Anonymous authors", "anon@example.org"],
    "printAffiliationsAndNotice|date|emails|markright": [""],
    "markboth": ["", ""],
}
PLACEHOLDERS = [text for arguments in _NEUTRAL_ARGUMENTS.values() for text in arguments]
_HEADER_COMMANDS = "[lcr](?:head|foot)|fancy(?:head|foot|hf)"
_DELETED_COMMANDS = (
    "thanks|affil|affiliation|address|email|orcid|orcidID|orcidlink|authornote|titlenote|correspondingauthor"
    "|correspondence|pdfinfo|acks|acknowledge?ments?"
)
_NAMING_COMMANDS = (
    "author",
    "aistatsauthor",
    "coltauthor",
    "icmlauthor",
    "icmlaffiliation",
    "institute",
    "affil",
    "affiliation",
    "affiliations",
)
_ENVIRONMENT = re.compile(r"\\begin\{(acks?|acknowledge?ments?|credits|comment)\}")
_MAX_THANKS_CHARACTERS = 10_000
_HEADINGS = ("section", "subsection", "subsubsection", "paragraph", "textbf")
_OTHER_SECTION = re.compile(r"limitation|impact|ethic|reproducib|conclusion|reference|appendi", re.IGNORECASE)
_SECTION_END = re.compile(
    r"(?:\\(?P<heading>(?:sub){0,2}section|paragraph)|\n[^\S\n]{0,200}+\n\s{0,200}+(?:\\noindent\s*)?\\(?P<lead>textbf))(?![A-Za-z])"
    r"|\\(?:bibliography(?:style)?|printbibliography|appendix|newpage|clearpage|else|fi)(?![A-Za-z])"
    r"|\\end\{|(?P<opens>\\begin\{(?P<environment>[^{}]{1,40})\}|\\if[a-z]*|\{)|\\.|\}"
)
# The sentence that holds it is then cut from the PDF, as from any other. Behind other words, only a code host's is.
_NEUTRAL_LINK = "https://github.com/anonymous"
PLACEHOLDER_LINK = "https://example.org/anonymous"
"""The link that replaces the authors' own in a submission, which must not point to a stranger's account."""
# What only looks like an address or a link: a file with @ in its name, or an internal macro.
_NO_ADDRESS = re.compile(r"^[^.]*$|^[^@]*@[^@]*\.(?:pdf|png|jpe?g|eps|tex)$|^\[")
_PDF_AUTHOR = re.compile(r"pdfauthor\s*=\s*(?:\{(?:[^{}\n]|\{[^{}\n]{0,20}\}){0,500}\}|[^,{}\]\n]{0,200})")
_BETWEEN_NAMES = re.compile(
    r"\\(?:[Aa]nd|AND|q?quad|name|addr|email|IEEEauthorblock[NA]|IEEEauthorrefmark\{\d\}|hspace\*?\{[^{}]*\}|equalcontrib|footnotemark(?:\[\d\])?)(?![A-Za-z])|\\;|\$[^$]*\$"
)


def scrubbed(
    document: Document, *, acknowledgments: bool = True, own_link: str = "", keeps_number: bool = False
) -> tuple[dict[str, str], list[str]]:
    """Return the document's texts in review mode and without its authors, and the names found in them.

    `own_link` takes the place of the links that seem to be the authors' own, and the others stay. Without it, none does.
    `keeps_number` keeps the submission number, which a venue asks for and a model must not see.
    """
    texts, names, seen = {}, [], set[str]()
    takes_options = _takes_options(document)
    for name, text in document.texts.items():
        text = in_review_mode(text, takes_options)
        text = text if keeps_number else without_submission_number(text)
        text = edited(text, _acknowledgment_edits(text, document) if acknowledgments else ())
        for count in (1, 2):
            for commands, neutral in [*_NEUTRAL_ARGUMENTS.items(), (_DELETED_COMMANDS, [""])]:
                edits = []
                for call in calls(text, commands, count) if len(neutral) == count else ():
                    if call.name in _NAMING_COMMANDS:
                        names += _names(document, call.arguments[-1 if call.name == "icmlaffiliation" else 0])
                    kept = f"\\{call.name}" + "".join(f"{{{argument}}}" for argument in neutral)
                    edits.append(
                        (call.start, call.end, "{}" if commands == _DELETED_COMMANDS or call.name in seen else kept)
                    )
                    seen.add(call.name)
                text = edited(text, edits)
        text = edited(
            text, ((call.end - 1 - len(call.arguments[0]), call.end - 1, "") for call in calls(text, _HEADER_COMMANDS))
        )
        texts[name] = _replaced(_PDF_AUTHOR.sub("pdfauthor={}", text), Clue.EMAIL, "anon@example.org")
    names = list(dict.fromkeys(names))
    if own_link:
        return {name: _replaced(text, Clue.OWN_LINK, own_link, names) for name, text in texts.items()}, names
    return {name: _without_links(text) for name, text in texts.items()}, names


def _without_links(text: str) -> str:
    text = edited(
        text, ((call.start, call.end, f"\\{call.name}{{{_NEUTRAL_LINK}}}") for call in calls(text, "url|href"))
    )
    return _replaced(text, Clue.LINK, _NEUTRAL_LINK)


def _replaced(text: str, clue: Clue, neutral: str, names: Sequence[str] = ()) -> str:
    """Return TeX with `neutral` in place of each address or link of this kind."""
    masks = []
    # A footnote and a paragraph start a sentence too.
    for part in re.finditer(r"(?s).+?(?=\n\n|\\footnote|\Z)", text):
        for start, end, _ in identity_spans(part[0], [clue], Authors(list(names), [])):
            if not _NO_ADDRESS.search(part[0][start:end]) and part[0][start - 1 : start] != "\\":
                is_verbatim = part[0].endswith(("\\url{", "\\href{"), 0, start)
                typed = neutral if is_verbatim else re.sub("[_&]", r"\\\g<0>", neutral)
                masks.append((part.start() + start, part.start() + end, typed))
    return with_masks(text, masks)


def _takes_options(document: Document) -> bool:
    """Return whether the venue's style has a review option, judging by the style file if the source has it."""
    template = document.template
    styles = [
        content
        for name, content in document.files.items()
        if template and posixpath.basename(name) == f"{template.style}.sty"
    ]
    if styles:
        return bool(re.search(rb"Declare\w*Option\s*(?:\[\w*\])?\{(?:review|submission)\}", styles[0]))
    return "finalcopy" not in document.whole


def _names(document: Document, block: str) -> list[str]:
    """Return the people and organizations named in an author block."""
    block = document.expanded(block[:20_000]).replace("\\IEEEauthorblockA", "\\\\")
    for call in calls(block, INPUTS):
        block += "\\\\" + document.texts.get(document.resolve(call.arguments[0]) or "", "")
    block = edited(block, ((call.start, call.end, ",") for call in calls(block, "thanks|footnote|textsuperscript")))
    rows = _BETWEEN_NAMES.sub(",", re.sub(r"\\(?:And|AND|and)\b", "\f", block[:20_000]))
    people = ["\n".join(map(as_text, person.split("\\\\")[:20])) for person in rows.split("\f")[:100]]
    return [name for person in people for name in names_in(person) + organizations_in(person)]


def _acknowledgment_edits(text: str, document: Document) -> Iterator[tuple[int, int, str]]:
    """Yield the edits that delete acknowledgments, whether an environment, a section or a bold lead-in."""
    for found in _ENVIRONMENT.finditer(text):
        if (end := text.find(closing := f"\\end{{{found[1]}}}", found.end())) < 0:
            break
        yield found.start(), end + len(closing), ""
    done = 0
    for call in calls(text, "|".join(_HEADINGS)):
        if call.start >= done and section_name(as_text(call.arguments[0][:200])) == "acknowledgments":
            is_lead = call.name == "textbf"
            if is_lead and "cknowle" not in call.arguments[0]:
                continue  # a bold "Funding" may well be a table's heading
            done = _section_end(text, call.end, _HEADINGS.index(call.name), document)
            if is_lead and (blank := text.find("\n\n", call.end + 3, done)) >= 0:
                done = blank
            yield call.start, done, ""


def _section_end(text: str, start: int, level: int, document: Document) -> int:
    """Return the offset where the acknowledgments end.

    It is never inside a pair of braces, an environment or a conditional.
    """
    inside_until, end = 0, len(text)
    for found in _SECTION_END.finditer(text, start):
        if found.start() < inside_until or len(found[0]) == 2:
            continue
        is_below = (heading := found["heading"] or found["lead"]) and _HEADINGS.index(heading) > level
        if is_below and not _OTHER_SECTION.search(text[found.end() : found.end() + 80].partition("}")[0]):
            continue
        inside_until = _closed_at(text, found) if found["opens"] else 0
        if not inside_until or _starts_other_content(text[found.start() : inside_until]):
            end = found.start()
            break
    for call in calls(text[start:end], INPUTS):
        if _starts_other_content(document.texts.get(document.resolve(call.arguments[0]) or "", "")):
            return start + call.start
    return end


def _closed_at(text: str, opening: re.Match[str]) -> int:
    """Return the offset just past the end of a group, environment or conditional, or 0 if none is found."""
    if opening[0] == "{":
        return (group_end(text, opening.start()) or -1) + 1
    closing = f"\\end{{{opening['environment']}}}" if opening["environment"] else "\\fi"
    at = text.find(closing, opening.end(), opening.end() + _MAX_THANKS_CHARACTERS)
    return at + len(closing) if at >= 0 else 0


def _starts_other_content(text: str) -> bool:
    """Return whether TeX holds the start of a section, bibliography, appendix, figure or table."""
    return bool(re.search(r"\\(?:section|bibliography|appendix|begin\{(?:thebibliography|appendi|figure|table))", text))
