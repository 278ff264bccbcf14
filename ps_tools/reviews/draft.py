"""Prepare a paper for its review: the text that a reviewer sees, and the places that its quotations lead to."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from ps_tools.errors import PaperError
from ps_tools.models.chat_input import Shown, show, summary_of
from ps_tools.models.scorer import Paper
from ps_tools.papers.places import Places
from ps_tools.papers.render import source_of
from ps_tools.papers.structure.sections import sections_of
from ps_tools.papers.whole import WHOLE
from ps_tools.records.fields import Record
from ps_tools.reviews import form, points


@dataclass
class Draft:
    record: Record
    view: str | None = None
    max_tokens: int | None = None

    @cached_property
    def later(self) -> str:
        return str(self.record.get(WHOLE, {}).get("later", ""))

    @cached_property
    def paper(self) -> Paper:
        paper = Paper.shown(self.record)
        return replace(paper, text=f"{paper.text}\n{self.later}") if self.later else paper

    @cached_property
    def text(self) -> str:
        return self.paper.text or summary_of(self.paper)

    @cached_property
    def places(self) -> Places:
        if source := source_of(self.record):
            from ps_tools.papers.latex.document import open_document

            with suppress(PaperError):
                return Places.in_source(open_document(source))
        sections = ((section.name, self.text[section.start : section.end]) for section in sections_of(self.text))
        return Places(self.record.get(WHOLE, {}).get("passages") or sections)

    @cached_property
    def shown(self) -> Shown:
        return show(
            self.paper,
            self.view,
            self.max_tokens,
            points.system(None, False) + points.request(None, []) + form.INSTRUCTIONS[:600],
        )
