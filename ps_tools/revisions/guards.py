"""Check that an edit changes only wording. Code decides this, and no model."""

import re
from collections import Counter
from collections.abc import Collection

from ps_tools.papers.latex.syntax import calls, comment_spans, without_comments

_WORDS = (
    "two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty seventy eighty ninety "
    "hundreds? thousands? millions? billions? dozens? half twice thrice doubles? triples? zero"
)
_NUMBER = re.compile(
    r"(?:(?<![\w-])[-−+]|[<>≤≥±]\s?|\\(?:pm|leq?|geq?)\s?)?(?:(?<!\w)\.)?\d+(?:[.,]\d+)*(?:\s?(?:\\?%|×|\\times|percent\b|[kKMB]\b|x\b))?"
    rf"|(?i:\b(?:{_WORDS.replace(' ', '|')})\b)|[½¼¾²³]"
)
_KEYED = r"[A-Za-z]*[cC]ite[A-Za-z]*|[A-Za-z]*[rR]ef|label|bibitem"
_IN_MARKDOWN = re.compile(
    r"\b[A-Z][\w-]+(?= et al| (?:&|and) [A-Z][\w-]+,? \(?\d{4}|,? \(?(?:19|20)\d\d)|\[@[^\]]+\]"
    r"|\b(?:Figure|Fig\.|Table|Section|Appendix|Equation|Eq\.|Theorem|Lemma|Algorithm)s?[ ~]\(?(?:[A-Z]\b|\d)[\d.]*(?<!\.)"
)
# These could hide words from a reader, or change more than the section.
_POWERFUL = re.compile(
    r"\\(?:input|include\w*|[egx]?def|let|\w*newcommand|\w*newenvironment|if(?!f\b)\w*|csname|catcode|write|openout|read|usepackage|[hv]?phantom|\w*color\w*"
    r"|fontsize|tiny|scalebox|resizebox|[lr]lap|[hv]space|endinput|appendix|section|url|href|special|pdf\w+)(?![A-Za-z])|\\end\{document\}|\\begin\{comment\}"
    r"|\^\^|<!--|<(?:span|div|font|script|img)\b|https?://|(?m:^#{1,2} )"
)


def _numbers(text: str, macros: Collection[str]) -> list[str]:
    """List the numbers in the text, in order. A macro that holds a number counts as one."""
    text = re.sub(
        r"\\([A-Za-z]+)",
        lambda found: f" 0.{int.from_bytes(found[1].encode())} " if found[1] in macros else found[0],
        text,
    )
    text = re.sub(rf"\\(?:{_KEYED})\*?(?:\[[^\]]*\]){{0,2}}\{{[^{{}}]*\}}", " ", text)
    return [re.sub(r"\s", "", found).lower() for found in _NUMBER.findall(text)]


def _pointers(text: str) -> Counter[str]:
    """Count the text's citations, references and labels."""
    keys = (
        f"label {key.strip()}" if call.name == "label" else key.strip()
        for call in calls(text, _KEYED)
        for key in call.arguments[0].split(",")
    )
    return Counter([*keys, *_IN_MARKDOWN.findall(text)])


def _difference(old: Counter[str], new: Counter[str]) -> str:
    parts = (
        f"{verb} {', '.join(list(items)[:4])}" for verb, items in (("drops", old - new), ("adds", new - old)) if items
    )
    return " and ".join(parts)


def objection(old: str, new: str, is_latex: bool, number_macros: Collection[str] = ()) -> str:
    """Return why an edit must be rejected, or "" if it may stand.

    Numbers must keep their order too, or two results could change places.
    """
    if is_latex:
        if len(re.findall(r"(?<!\\)%", without_comments(new))) > len(re.findall(r"(?<!\\)%", without_comments(old))):
            return "it has a bare %, which hides the rest of its line"
        if _comments(old) != _comments(new):
            return "it puts words on the line of a comment, which hides them"
        old, new = without_comments(old), without_comments(new)
    if changed := _difference(Counter(_POWERFUL.findall(old)), Counter(_POWERFUL.findall(new))):
        return f"it changes more than the wording: it {changed}"
    if changed := _difference(_pointers(old), _pointers(new)):
        return f"it changes a citation or a reference: it {changed}"
    before, after = _numbers(old, number_macros), _numbers(new, number_macros)
    if changed := _difference(Counter(before), Counter(after)):
        return f"it changes a number: it {re.sub(r'0[.][0-9]{9,}', 'a macro that holds one', changed)}"
    return "it changes the order of the numbers" if before != after else ""


def _comments(text: str) -> list[str]:
    return [text[start:end].rstrip() for start, end in comment_spans(text)]
