"""How a review looks in a terminal."""

from collections.abc import Iterator

from ps_tools.cli.tables.drawing import Table, paper_name
from ps_tools.records.fields import Record
from ps_tools.reviews.form import LISTS, SCALES
from ps_tools.reviews.quotations import NOT_FOUND_NOTE
from ps_tools.reviews.todo import as_todo_list
from ps_tools.reviews.wording import agreement, byline, caveat, grade_line, heading_of


def _quoted(place: Record) -> list[list[str]]:
    if not place["quotation"]:
        return []
    return [["", f"“{place['quotation']}”{'' if place['found'] else NOT_FOUND_NOTE}"]]


def _point_rows(notes: Record) -> Iterator[list[str]]:
    for number, point in enumerate(notes["points"], 1):
        yield from (["", ""], ["Weaknesses" if number == 1 else "", f"{number}. {heading_of(point)} {point['point']}"])
        yield from (*_quoted(point), ["", f"Fix: {point['fix']}"])
    for point in notes.get("earlier_points", ()):
        yield from (["", ""], ["Resolved" if point["status"] == "resolved" else "Still open", point["point"]])
        yield from (*_quoted(point["evidence"]), ["", point["reason"]])
    for answer in notes["answers"]:
        yield from (["", ""], ["You asked", answer["question"]], ["", answer["answer"]])


def _rows(record: Record) -> Iterator[list[str]]:
    review, notes = record["review"], record.get("review_notes") or {}
    yield ["Paper", paper_name(record)]
    if notes:
        yield ["By", byline(notes)]
    scores = ", ".join(f"{name} {review[name]}/{most}" for name, (_, most) in SCALES.items())
    yield ["Decision", agreement(notes) or f"{review['decision'].upper()}: {scores}"]
    yield from (["", ""], ["Summary", review["summary"]])
    for name, label in LISTS.items():
        if name == "weaknesses" and "points" in notes:
            yield from _point_rows(notes)
            continue
        if review[name]:
            yield ["", ""]
        for number, point in enumerate(review[name], 1):
            yield [label if number == 1 else "", f"{number}. {point}"]
    if record.get("review_grade"):
        yield from (["", ""], ["Grade", grade_line(record["review_grade"])])


REVIEWS = Table((), _rows, lambda record: [caveat(record)], highlighted=[NOT_FOUND_NOTE.strip()], document=as_todo_list)
