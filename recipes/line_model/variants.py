"""Make variants of a labelled opening, so that a few hundred papers show the model many more layouts."""

from dataclasses import replace
from random import Random

from labelled import Labelled

from ps_tools.papers.structure.layout import Box, Line, Page
from ps_tools.papers.structure.phrases import ABSTRACT, is_prose, section_name

BANNERS = (
    *("Research Article", "Original Paper", "Review", "Brief Communication", "Case Study", "Technical Note", "Letters"),
    *("Perspective", "News and Views", "Open Access", "Short Report", "Methods in Practice", "Working Paper Series"),
)
WARNINGS = ("Warning: this paper shows offensive text.", "Draft. Please do not pass it on.", "Preliminary version")
PART_LEADS = (("1.", "2.", "3.", "4."), ("•",) * 4, ("Background:", "Methods:", "Results:", "Conclusions:"))


def _move_down(line: Line, points: float) -> None:
    line.baseline += points
    line.box = line.box._replace(y0=line.box.y0 + points, y1=line.box.y1 + points)


class Variant:
    """A copy of a paper's opening to change. Other papers, in `donors`, give it words and lines."""

    def __init__(self, paper: Labelled, donors: list[Labelled], random: Random) -> None:
        self.labels = {replace(line): label for line, label in paper.labels.items()}
        self._pages, self._donors, self._random = paper.pages, donors, random

    def pages(self) -> list[Page]:
        pages = (
            replace(page, lines=[line for line in self.labels if line.page == page.number]) for page in self._pages
        )
        return [page for page in pages if page.lines]

    def vary(self) -> None:
        """Apply each change at its own probability."""
        chances = {
            self._swap_words: 0.4,
            self._resize_title: 0.4,
            self._make_subtitle: 0.15,
            self._set_byline_as_title: 0.12,
            self._add_banner: 0.35,
            self._add_line_under_title: 0.15,
            self._divide_abstract: 0.2,
            self._swap_heading: 0.3,
            self._add_teaser: 0.1,
            self._add_short_paragraphs: 0.25,
            self._drop_abstract_label: 0.2,
            self._drop_first_heading: 0.15,
            self._drop_classes: 0.35,
            self._add_foot_note: 0.15,
            self._drop_second_page: 0.1,
            self._use_one_font: 0.15,
            self._add_cover: 0.06,
        }
        for change, chance in chances.items():
            if self._random.random() < chance and self._lines("T"):
                change()

    def _lines(self, letters: str) -> list[Line]:
        return [line for line, label in self.labels.items() if label in letters]

    def _drop(self, lines: list[Line]) -> None:
        for line in lines:
            del self.labels[line]

    def _donated(self, letters: str, least: int = 4) -> Line:
        while True:
            donor = self._random.choice(self._donors)
            if lines := [line for line, label in donor.labels.items() if label in letters and len(line.text) >= least]:
                return self._random.choice(lines)

    def _insert(self, text: str, like: Line, baseline: float, size: float, label: str) -> None:
        box = Box(like.box.x0, baseline - 0.78 * size, like.box.x0 + 0.48 * size * len(text), baseline + 0.24 * size)
        line = Line(text, like.page, box, baseline, size, like.font, self._random.random() < 0.4)
        line.address = (-1, len(self.labels), int(baseline))
        self.labels[line] = label

    def _swap_words(self) -> None:
        """Give the title, the byline and the affiliations another paper's words."""
        in_capitals = self._random.random() < 0.15
        for line in self._lines("TBA"):
            if len(line.text) > 8:
                other = self._donated(self.labels[line], 9)
                line.text = other.text.upper() if in_capitals and self.labels[line] != "A" else other.text
                line.raised, line.starts_raised = other.raised, other.starts_raised

    def _resize_title(self) -> None:
        scale, bold = self._random.uniform(0.6, 1.25), self._random.random() < 0.5
        least = max((line.size for line in self._lines("B")), default=10)
        for line in self._lines("T"):
            line.size, line.bold = max(least, scale * line.size), bold

    def _make_subtitle(self) -> None:
        title = self._lines("T")
        last = max(title, key=lambda line: line.baseline)
        if last.baseline > title[0].baseline + 5 and len(last.text) > 15:
            last.size = max(11, last.size * self._random.uniform(0.5, 0.85))
            last.text, last.bold = self._donated("T", 25).text.capitalize(), self._random.random() < 0.3

    def _set_byline_as_title(self) -> None:
        title = self._lines("T")
        size = min(title[0].size, self._random.uniform(11, 15))
        for line in title + self._lines("B"):
            line.size, line.font, line.bold = size, title[0].font, title[0].bold

    def _add_banner(self) -> None:
        title = self._lines("T")[0]
        text = self._random.choice([*BANNERS, *(" ".join(self._donated("F").text.split()[:3]) for _ in range(8))])
        size = title.size * self._random.uniform(0.8, 2.4)
        baseline = title.box.y0 - self._random.uniform(0.3, 3) * size
        if baseline > size:
            self._drop([line for line in self._lines("F") if line.page == title.page and line.box.y1 < title.box.y0])
            self._insert(text.upper() if self._random.random() < 0.4 else text, title, baseline, size, "F")

    def _add_line_under_title(self) -> None:
        """Move the title up, and put a subtitle or a notice under the title."""
        last = max(self._lines("T"), key=lambda line: line.baseline)
        byline = max((line.size for line in self._lines("B")), default=10)
        label = self._random.choice("TTTF")
        size = self._random.uniform(byline, max(byline, 0.8 * last.size)) * (1 if label == "T" else 0.85)
        shift = size * self._random.uniform(1.4, 2.2)
        for line in self._lines("T") + [line for line in self._lines("F") if line.box.y1 < last.box.y0]:
            _move_down(line, -shift)
        words = self._random.choice([self._donated("T", 30).text.capitalize(), self._donated("T", 25).text])
        text = words if label == "T" else self._random.choice([*WARNINGS, self._donated("F", 25).text])
        self._insert(text, last, last.baseline + shift, size, label)

    def _add_teaser(self) -> None:
        """Move the text down, and put a figure's caption above it."""
        abstract = self._lines("S")
        if not abstract or abstract[0].page > 1:
            return
        first, height = min(abstract, key=lambda line: (line.page, line.baseline)), self._random.uniform(80, 200)
        top = first.box.y0
        for line in [line for line in self._lines("SKX") if line.page == 1 and line.box.y1 > top]:
            _move_down(line, height)
            self._drop([line] if line.baseline > 0.85 * self._pages[0].box.y1 else [])
        text = f"Figure 1: {self._donated('X', 40).text.capitalize()[:70].strip()}."
        like = self._random.choice([first, *self._lines("T")])
        self._insert(text, like, top + height - 25, self._random.uniform(8, 11), "X")

    def _add_short_paragraphs(self) -> None:
        """Make some of the body's lines paragraphs of their own, which may cite someone as a running foot does."""
        text = [line for line in self._lines("X") if len(line.text) > 40 and is_prose(line.text, 6)]
        for start in self._random.sample(range(1, len(text)), min(4, max(len(text) - 1, 0))):
            for line in text[start - 1 : start + 1]:
                words = line.text.split()[: self._random.randint(3, 7)]
                surname = self._donated("B", 9).text.split()[-1].strip(",0123456789∗*†").title()
                words[:1] = self._random.choice([words[:1], [f"{surname} et al. (2019)"], [f"{surname} (2021)"]])
                short = " ".join(words).strip(" ,.") + "."
                share, left = min(0.9, len(short) / len(line.text)), line.box.x0 + self._random.choice([0, line.size])
                line.text, line.box = (
                    short[0].upper() + short[1:],
                    line.box._replace(x0=left, x1=left + share * line.box.width),
                )

    def _divide_abstract(self) -> None:
        """Set the abstract as numbered, bulleted or labelled parts."""
        lines = [line for line in self._lines("S") if len(line.text) > 40]
        leads = self._random.choice(PART_LEADS)
        starts = sorted({0, *(self._random.randrange(len(lines)) for _ in range(3))}) if len(lines) > 6 else []
        for start, lead in zip(starts, leads, strict=False):
            line = lines[start]
            if start:
                before = lines[start - 1]
                before.text = before.text[: len(before.text) * 2 // 3].rstrip(" .,") + "."
                before.box = before.box._replace(x1=before.box.x1 - before.box.width / 3)
            if not ABSTRACT.match(line.text):
                line.text, line.lead = f"{lead} {line.text[0].upper()}{line.text[1:]}", len(lead) * (len(lead) > 2)
                line.box = line.box._replace(x0=line.box.x0 - line.size * (len(lead) <= 2))

    def _swap_heading(self) -> None:
        """Give the body's headings other words, as papers without numbered sections have."""
        for line in self._lines("X"):
            if line.bold and 8 < len(line.text) < 50 and self._random.random() < 0.5:
                line.text = " ".join(self._donated("T", 20).text.split()[: self._random.randint(2, 4)])

    def _drop_abstract_label(self) -> None:
        for line in self._lines("S")[:2]:
            if label := ABSTRACT.match(line.text):
                line.text, line.lead = line.text[label.end() :].strip(), 0
                self._drop([] if line.text else [line])

    def _drop_first_heading(self) -> None:
        """Drop the introduction's heading where the abstract's own type or width still shows its end."""
        abstract, text = ([line for line in self._lines(letter) if len(line.text) > 40] for letter in "SX")
        if not (abstract and text):
            return
        last, usual = abstract[len(abstract) // 2], text[len(text) // 2]
        if (last.size, last.bold) != (usual.size, False) or abs(last.box.width - usual.box.width) > 30:
            levels = [line for line in self._lines("X") if section_name(line.text) == "introduction"]
            for level in levels[:1]:
                self._drop([line for line in self._lines("X") if line.baseline == level.baseline and line.bold])

    def _drop_classes(self) -> None:
        """Drop kinds of line, as an anonymous, a redacted or a plain paper lacks them."""
        self._drop(self._lines(self._random.choice(["BANF", "A", "AN", "F", "NF", "K", "ANFK", "N", "SK"])))

    def _add_foot_note(self) -> None:
        page = self._pages[0]
        lowest = max((line for line in self.labels if line.page == 1), key=lambda line: line.baseline, default=None)
        text = [line for line in self._lines("X") if line.page == 1 and len(line.text) > 30]
        if lowest and text and (baseline := lowest.baseline + self._random.uniform(12, 30)) < page.box.y1:
            like, label = self._random.choice(text), self._random.choice("NFF")
            words = self._donated(label, 25).text[: len(like.text)].strip()
            self._insert(words, like, baseline, like.size * self._random.uniform(0.75, 1), label)

    def _drop_second_page(self) -> None:
        if self._lines("T")[0].page == 1:
            self._drop([line for line in self.labels if line.page > 1])

    def _use_one_font(self) -> None:
        """Lose the faces, as a scan or a PDF with bitmap fonts does."""
        for line in self.labels:
            line.font, line.bold, line.italic, line.lead = "", False, False, 0

    def _add_cover(self) -> None:
        """Put another paper's cover sheet before the title page."""
        covers = [paper for paper in self._donors if {paper.labels[line] for line in paper.pages[0].lines} == {"F"}]
        if covers and self._lines("T")[0].page == 1:
            cover, title_page = self._random.choice(covers).pages[0], replace(self._pages[0], number=2)
            own = {replace(line, page=2): label for line, label in self.labels.items() if line.page == 1}
            self.labels = {replace(line): "F" for line in cover.lines} | own
            self._pages = [cover, title_page]
