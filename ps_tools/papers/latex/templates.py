"""Venues' style files, and how each is switched to review mode."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ps_tools.papers.latex.syntax import Call, calls, edited

_LOADS = "usepackage|RequirePackage"
_STYLE = re.compile(
    r"(iclr|neurips|nips|icml|tmlr|colm|cvpr|iccv|eccv|wacv|acl|emnlp|naacl|eacl|coling|aaai|ijcai|aistats|corl)"
    r"[_-]?(\d{4}|\d\d)?(?:[_-]?(?:conference|workshop|submission|preprint|arxiv|data|hlt|camera[_-]?ready|final))*",
    re.IGNORECASE,
)
_ID_OPTION = re.compile(r"\bID\s*=[^,\]]*")
_NAMING_OPTIONS = ("final", "preprint", "accepted", "pagenumbers", "nonanonymous")
_FINAL_COPY = re.compile(
    r"(?<!\\def)(?<!command)(?<!command\{)(?<!\\let)\\(?!if)(?:[a-z]+final(?:copy|true)|preprintcopy)(?![A-Za-z])"
)
# Styles that name the authors unless they are told otherwise.
_REVIEW_OPTION = {
    "review": re.compile(r"acl|emnlp202[23]|acl2023|eacl2023|naacl2021|coling|cvpr|iccv|eccv|wacv"),
    "submission": re.compile(r"aaai(?:20)?2[3-9]|aaai(?:20)?[3-9]\d"),
}


class Template(NamedTuple):
    """The venue style that a source loads, with its options."""

    venue: str
    year: int | None
    style: str
    options: str


def _venue_style(package: str) -> re.Match[str] | None:
    return _STYLE.fullmatch(package.strip().rpartition("/")[2])


def find_template(text: str) -> Template | None:
    for call in calls(text, _LOADS):
        if style := next(filter(None, map(_venue_style, call.arguments[0].split(","))), None):
            stated = re.search(r"year\s*=\s*(\d{4})", call.options or "") or re.search(r"\\confYear\s*\{(\d{4})", text)
            year = style[2] or (stated and stated[1])
            venue = style[1].lower().replace("nips", "neurips")
            return Template(venue, int(year) % 2000 + 2000 if year else None, style[0], call.options or "")
    return None


def _style_loads(text: str) -> Iterator[Call]:
    """Yield the commands that load a venue's style."""
    return (call for call in calls(text, _LOADS) if any(map(_venue_style, call.arguments[0].split(","))))


def final_copy_switch(text: str) -> int | None:
    """Return the offset of a command or an option that makes the venue's style name the authors, or None."""
    loads = _style_loads(text)
    naming = (call.start for call in loads if any(option in (call.options or "") for option in _NAMING_OPTIONS[:3]))
    return next(chain((found.start() for found in _FINAL_COPY.finditer(text)), naming), None)


def in_review_mode(text: str, takes_options: bool) -> str:
    """Switch the venue's style to review mode.

    `takes_options` is false for a style's older edition, which is anonymous until a command says otherwise.
    """
    return _FINAL_COPY.sub("", edited(text, _loading_edits(text, takes_options)))


def without_submission_number(text: str) -> str:
    """Hide the number that review mode prints, by which a paper could be looked up."""
    loads = _style_loads(text)
    text = edited(
        text, ((call.start, call.end, _ID_OPTION.sub("ID=****", text[call.start : call.end])) for call in loads)
    )
    ids = calls(text, r"def\\(?:[a-z]+PaperID|paperID|aclpaperid|ECCVSubNumber)")
    return edited(text, ((call.start, call.end, f"\\{call.name}{{****}}") for call in ids))


def _loading_edits(text: str, takes_options: bool) -> Iterator[tuple[int, int, str]]:
    """Yield the edits that load the venue's style with its review options."""
    for call in calls(text, _LOADS):
        packages = [package.strip() for package in call.arguments[0].replace("%", "").split(",")]
        if not any(map(_venue_style, packages)):
            continue
        options = [option.strip() for option in (call.options or "").replace("%", "").split(",")]
        options = [option for option in options if option and option not in _NAMING_OPTIONS]
        loads = []
        for package in filter(None, packages):
            package_options, after = options, ""
            if style := _venue_style(package):
                wanted = [
                    name
                    for name, styles in _REVIEW_OPTION.items()
                    if takes_options and styles.fullmatch(style[0].lower())
                ]
                package_options = list(dict.fromkeys(wanted + options))
                if (venue := style[1].lower()) in ("cvpr", "iccv", "wacv"):
                    # Review mode prints these, and a final copy often leaves them undefined.
                    after = f"\\AtBeginDocument{{\\providecommand{{\\{venue}PaperID}}{{****}}\\providecommand{{\\paperID}}{{****}}"
                    after += f"\\providecommand{{\\confName}}{{{venue.upper()}}}\\providecommand{{\\confYear}}{{}}}}"
            bracketed = f"[{','.join(package_options)}]" if package_options else ""
            loads.append(f"\\{call.name}{bracketed}{{{package}}}{after}")
        yield call.start, call.end, "".join(loads)
