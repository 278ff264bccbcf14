"""Labelled papers as token ids on disk. Everything that could stop a run later is checked here first."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.models.language.base import Prepared
from ps_tools.models.language.images import Picture, load, opened
from ps_tools.models.language.prompt import Encoded, Encoder
from ps_tools.papers.render import needs_rendering, with_view
from ps_tools.papers.same_paper import fingerprints_of
from ps_tools.parallel.mapping import map_records, usable_cores
from ps_tools.parallel.threads import prefetch
from ps_tools.records.fields import Record, describe, failure_of, has_failed, parse_decision
from ps_tools.records.labels import Skipped, column_of_decisions, how_to_map_decisions, is_surplus, require_both_classes
from ps_tools.training.screening import NAME_FIELD, Screen
from ps_tools.training.truth import label_of, seeded_draw, split_of

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Example:
    """One paper's label, and where to find its tokens and images."""

    label: Record
    split: str | None
    digest: str
    """A hash of the tokens and images that the model is shown."""
    length: int
    pictures: Sequence[Picture]
    truncated: bool
    fingerprints: Sequence[str] = ()
    start: int = 0
    """The byte offset of its tokens in the file of token ids."""

    @property
    def accepted(self) -> bool:
        return bool(self.label["decision"] == "accept")


@dataclass(frozen=True)
class Examples:
    """The training and validation papers, whose token ids are in the file at `path`."""

    path: Path
    train: list[Example]
    validation: list[Example]
    base_rate: float
    """The share of accepts, before the classes were balanced."""
    audit: dict[str, Any]

    def load(self, example: Example) -> Prepared:
        ids = array("i")
        with self.path.open("rb") as file:
            file.seek(example.start)
            ids.fromfile(file, example.length)
        return Prepared(Encoded(ids, example.pictures), [load(picture) for picture in example.pictures])

    def fingerprint(self) -> str:
        listed = [[(example.digest, example.accepted) for example in part] for part in (self.train, self.validation)]
        return hashlib.sha256(repr(listed).encode()).hexdigest()[:16]


def write_examples(
    records: Iterable[Record],
    encoder: Encoder,
    path: Path,
    skipped: Skipped,
    *,
    seed: int,
    jobs: int | None,
    allow: Sequence[str] = (),
    natural: bool = False,
) -> Examples:
    """Screen and tokenize the papers, write their token ids to `path`, and return an index of them."""
    work, is_slow = partial(with_view, view=encoder.view), partial(needs_rendering, view=encoder.view)
    screen = Screen(allow, encoder.view)
    outcomes: list[bool] = []
    usable = _usable(screen.register(records), skipped, outcomes, natural)
    viewed = _screened(map_records(work, usable, "train", jobs=jobs, isolate=is_slow), screen)
    examples: dict[str, Example] = {}
    with path.open("wb") as file:
        for example, ids in prefetch(partial(_encode, encoder), viewed, jobs or usable_cores()):
            if (twin := examples.get(example.digest)) is None:
                examples[example.digest] = replace(example, start=file.tell())
                file.write(ids)
                continue
            pair = f"{twin.label.get('id')} and {example.label.get('id')} are the same paper"
            if (twin.split or "train") != (example.split or "train"):
                raise PsError(f"{pair}, in both train and validation. Keep it in one.")
            if twin.accepted != example.accepted:
                raise PsError(f"{pair} to the model, with different decisions. Keep one, or raise {arg('max_tokens')}.")
            skipped.add("repeated")
    train, validation = _split_off_validation(
        sorted(examples.values(), key=lambda example: seeded_draw(seed, example.digest))
    )
    accepts = sum(example.accepted for example in train)
    require_both_classes(accepts, len(train) - accepts, 1, "training", skipped)
    train = train if natural else _balanced(train, skipped)
    return Examples(path, train, validation, sum(outcomes) / len(outcomes), screen.check())


def _screened(records: Iterable[Record], screen: Screen) -> Iterator[Record]:
    for record in records:
        screen.add_findings(record)
        screen.add_fingerprints(fingerprints_of(record), record[NAME_FIELD], split_of(record))
        yield record


def _usable(records: Iterable[Record], skipped: Skipped, outcomes: list[bool], natural: bool) -> Iterator[Record]:
    """Yield the records to train or validate on, and append each decision outside the test split to `outcomes`."""
    for record in records:
        if has_failed(record):
            skipped.add("failed")
            continue
        split = split_of(record)
        if split != "test" and (accepted := parse_decision(record.get("decision"))) is not None:
            outcomes.append(accepted)
        if split == "test":
            skipped.add("in the test split")
        elif split == "train" and is_surplus(record) and not natural:
            skipped.add("surplus")
        elif parse_decision(record.get("decision")) is None:
            typed = str(record.get("decision") or "").strip()
            cause = f"the decision {typed[:40]!r}, which is neither accept nor reject" if typed else "no `decision`"
            remedy = f"Give it one with {arg('labels')}, or leave it out. {how_to_map_decisions(column_of_decisions(record))}"
            raise PsError(f"{describe(record)} has {cause}. {remedy}.")
        else:
            yield record


def _encode(encoder: Encoder, record: Record) -> tuple[Example, bytes]:
    try:
        if has_failed(record):
            raise failure_of(record)
        encoded = encoder.encode(encoder.shown(record))
        ids = array("i", encoded.ids).tobytes()
        digest = hashlib.sha256(ids)
        for picture in encoded.pictures:
            with opened(picture.path) as image:
                image.verify() if image.format == "PNG" else image.load()
            digest.update(Path(picture.path).read_bytes())
    except PaperError as error:
        raise PsError(f"{describe(record)}: {error}. Mend the record or leave it out.") from None
    split = split_of(record) if record.get("split") else None
    shown = (digest.hexdigest()[:24], len(encoded.ids), encoded.pictures, bool(encoded.truncated))
    return Example(label_of(record), split, *shown, list(fingerprints_of(record))), ids


def _split_off_validation(shuffled: list[Example]) -> tuple[list[Example], list[Example]]:
    """Return the training and validation examples. If no record has a `split`, a share of each class is held out."""
    held = {example.digest for example in shuffled if example.split == "validation"}
    if all(example.split is None for example in shuffled):
        for accepted in (True, False):
            digests = [example.digest for example in shuffled if example.accepted == accepted]
            held.update(digests[: int(_VALIDATION_SHARE * len(digests))])
    train = [example for example in shuffled if example.digest not in held]
    return train, [example for example in shuffled if example.digest in held]


def _balanced(shuffled: list[Example], skipped: Skipped) -> list[Example]:
    """Return as many accepts as rejects, and count the rest of the larger class in `skipped`."""
    accepts, rejects = ([example for example in shuffled if example.accepted == accepted] for accepted in (True, False))
    if extra := abs(len(accepts) - len(rejects)):
        skipped.reasons[f"{'accepts' if len(accepts) > len(rejects) else 'rejects'}, to balance the classes"] += extra
    return [example for pair in zip(accepts, rejects, strict=False) for example in pair]
