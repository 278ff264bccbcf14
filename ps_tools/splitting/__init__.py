"""What ps-split does: a sample, a split and a balance that do not depend on the order of the input."""

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ps_tools.errors import PsError, arg
from ps_tools.papers.same_paper import PaperIndex, fingerprints_of, title_key
from ps_tools.progress import log
from ps_tools.records.fields import Record, edition_of, has_failed, lookup, parse_decision, year_of
from ps_tools.records.labels import Skipped, is_surplus, labelled, named_split, number_in, require_both_classes
from ps_tools.records.spool import Spool
from ps_tools.sources.arxiv_client import parse_id
from ps_tools.splitting.dealing import deal
from ps_tools.stats.groups import linked_groups
from ps_tools.stats.metrics import percentiles_within

SPLITS = ("train", "validation", "test")
# A title that more papers than this have is a template's, and not the mark of one paper.
_MOST_VERSIONS = 6
_LEAST_SHARED_TEXT = 200
_AGREEING_ACCEPT, _AGREEING_REJECT = 0.6, 0.4


@dataclass(frozen=True)
class Splitting:
    ratios: Sequence[float] | None = (85, 5, 10)
    """None only samples, and needs no decisions."""
    balance_by: Sequence[str] = ("year",)
    sample: float | None = None
    rating_agreeing: bool = False
    only: str | None = None
    natural: bool = False
    """With `only`, whether the surplus is kept."""
    seed: int = 42
    min_per_class: Sequence[int] = (0, 0, 0)
    """The accepts, and the rejects, that train, validation and test must each have, with their surplus."""
    train_share: float | None = None
    train_years: Sequence[int] = ()
    """For validation too."""
    test_years: Sequence[int] = ()

    @property
    def narrows(self) -> bool:
        return bool(self.train_share or self.train_years or self.test_years or self.rating_agreeing)


@dataclass
class _Paper:
    draw: str
    exact_keys: list[str]
    """Its id and its whole texts, which join any number of papers."""
    loose_keys: list[str]
    """Its title and its fingerprints, which a template's papers may share too."""
    cell: str
    edition: str
    accepted: bool | None
    rating: float | None
    year: int | None
    split: str | None = None
    """The record's own, until it is dealt one."""
    surplus: bool | None = None
    is_kept: bool = True


def split_records(
    records: Iterable[Record],
    splitting: Splitting = Splitting(),
    skipped: Skipped | None = None,
) -> Iterator[Record]:
    """The records in their order, with `split` and `surplus`. They wait on disk until all are read."""
    skipped = Skipped() if skipped is None else skipped
    papers: list[_Paper | None] = []
    waiting = Spool()
    for record in records:
        passes = has_failed(record) and not splitting.only
        if passes or not (splitting.ratios or has_failed(record)) or any(labelled([record], skipped)):
            papers.append(None if passes else _paper(record, splitting))
            waiting.append(record)
    shuffled = sorted(filter(None, papers), key=lambda paper: paper.draw)
    if splitting.sample is not None:
        shuffled = _sample(shuffled, splitting.sample)
    if splitting.ratios and (shuffled or skipped.total):
        _assign(shuffled, splitting, skipped)
    skipped.report()
    for paper, record in zip(papers, waiting, strict=True):
        if paper is None or (paper.is_kept and not splitting.ratios):
            yield record
        elif paper.is_kept and (
            not splitting.only or (paper.split == splitting.only and (splitting.natural or not paper.surplus))
        ):
            yield record | {"split": paper.split, "surplus": paper.surplus}


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def _paper(record: Record, splitting: Splitting) -> _Paper:
    name, title = str(record.get("id") or ""), title_key(str(record.get("title") or ""))
    texts = [str(record.get(field) or "") for field in ("abstract", "text")]
    ids = [f"id {arxiv[0] if (arxiv := parse_id(name)) else name}"] if name else []
    titles = [f"title {title}"] if title else []
    bodies = [f"text {_digest(text.split())}" for text in texts if len(text) >= _LEAST_SHARED_TEXT]
    names = ids + titles + bodies
    values = [year_of(record) if field == "year" else lookup(record, field) for field in splitting.balance_by]
    accepted = parse_decision(record.get("decision"))
    # The id alone decides the order, so that a sample is the same before and after decisions or texts are added.
    draw = _digest(splitting.seed, name or names) + _digest(names, edition_of(record), accepted)
    cell = ", ".join(str(value).strip().lower() for value in values if value is not None)
    return _Paper(
        draw,
        ids + bodies,
        # ps-train refuses papers in two splits that share a fingerprint.
        [*titles, *fingerprints_of(record)],
        cell,
        edition_of(record),
        accepted,
        number_in(record, "rating") if splitting.rating_agreeing else None,
        year_of(record),
        named_split(record) or None,
        None if record.get("surplus") is None else is_surplus(record),
    )


def _by(papers: Iterable[_Paper], key: Callable[[_Paper], object]) -> list[list[_Paper]]:
    grouped = defaultdict(list)
    for paper in papers:
        grouped[key(paper)].append(paper)
    return list(grouped.values())


def _sample(shuffled: list[_Paper], share: float) -> list[_Paper]:
    """The same share of each year, as nearly as the whole sample's size allows."""
    places = [
        ((place + 0.5) / len(own), paper.draw, paper)
        for own in _by(shuffled, lambda paper: paper.cell)
        for place, paper in enumerate(own)
    ]
    for *_, paper in sorted(places, key=lambda each: each[:2])[max(1, round(share * len(shuffled))) :]:
        paper.is_kept = False
    return [paper for paper in shuffled if paper.is_kept]


def _assign(shuffled: list[_Paper], splitting: Splitting, skipped: Skipped) -> None:
    accepts = sum(bool(paper.accepted) for paper in shuffled)
    require_both_classes(accepts, len(shuffled) - accepts, 1, "a split", skipped)
    if list(splitting.balance_by) not in ([], ["year"]) and not any(paper.cell for paper in shuffled):
        raise PsError(
            f"{arg('balance_by')}: no record has {', '.join(splitting.balance_by)}. Name a field that they have."
        )
    earlier = [paper.split for paper in shuffled]
    # Dealing again would put papers that a model was trained on into its test set.
    keeps_splits = bool(splitting.only or splitting.narrows) and set(earlier) <= set(SPLITS)
    if keeps_splits:
        log.info(f"the papers keep the `split` that they have, so {arg('ratios')} and {arg('seed')} deal nothing")
    else:
        _deal(shuffled, splitting)
    if moved := sum(split not in (None, paper.split) for split, paper in zip(earlier, shuffled, strict=True)):
        log.warning(
            f"{moved:,} papers had another `split`, so a model trained on that one cannot be tested on this one"
        )
    if splitting.rating_agreeing:
        _keep_agreeing(shuffled, skipped)
    if splitting.narrows:
        _keep_years(shuffled, splitting)
        _thin(shuffled, splitting.train_share or 1)
    _require_sizes(shuffled, splitting, keeps_splits, skipped)
    if not keeps_splits or splitting.sample is not None or any(paper.surplus is None for paper in shuffled):
        _mark_surplus([paper for paper in shuffled if paper.is_kept])
    elif splitting.narrows:
        _mark_surplus([paper for paper in shuffled if paper.is_kept and paper.split == "train"])
    for own in _by(shuffled, lambda paper: paper.cell):
        if len({paper.accepted for paper in own}) == 1:
            log.warning(
                f"{own[0].cell or 'the rest'} has one class only, so all of its {len(own):,} papers are surplus"
            )
    counts = Counter((paper.split, paper.surplus) for paper in shuffled if paper.is_kept)
    log.info("; ".join(f"{split} {counts[split, False]:,} and {counts[split, True]:,} surplus" for split in SPLITS))


def _keep_years(papers: list[_Paper], splitting: Splitting) -> None:
    """After the dealing, so that a year's test papers are the same whichever years are trained on."""
    present = {paper.year for paper in papers}
    for name, years in (("train_years", splitting.train_years), ("test_years", splitting.test_years)):
        if years and present.isdisjoint(years):
            known = ", ".join(map(str, sorted(filter(None, present)))) or "none"
            raise PsError(f"{arg(name)}: no paper is of those years. The papers' own: {known}.")
    for paper in papers:
        years = splitting.test_years if paper.split == "test" else splitting.train_years
        paper.is_kept &= not years or paper.year in years


def _thin(shuffled: list[_Paper], share: float) -> None:
    """The first of each cell and decision stay, so that a smaller share lies within a larger one."""
    training = [paper for paper in shuffled if paper.is_kept and paper.split == "train"]
    for own in _by(training, lambda paper: (paper.cell, paper.accepted)):
        for paper in own[int(share * len(own) + 0.5) :]:
            paper.is_kept = False
    for accepted, name in ((True, "accepted"), (False, "rejected")):
        own = [paper for paper in training if paper.accepted is accepted]
        if training and not any(paper.is_kept for paper in own):
            cause = f"{arg('train_share', share)} leaves none of the {len(own):,}" if own else "those years have no"
            raise PsError(f"{cause} {name} papers to train on. Give a larger share, or more papers.")


def _require_sizes(papers: list[_Paper], splitting: Splitting, keeps_splits: bool, skipped: Skipped) -> None:
    counts = Counter((paper.split, paper.accepted) for paper in papers if paper.is_kept)
    shortfalls = [
        f"{split} needs at least {least} accepted and {least} rejected, and would have "
        f"{counts[split, True]} and {counts[split, False]}"
        for split, least in zip(SPLITS, splitting.min_per_class, strict=True)
        if min(counts[split, True], counts[split, False]) < least
    ]
    if shortfalls:
        left_out = f" ({skipped})" if skipped.total else ""
        remedy = "The papers keep the `split` that they have." if keeps_splits else _remedy(papers, splitting)
        raise PsError(f"too few papers: {'; '.join(shortfalls)}{left_out}. {remedy}")


def _remedy(papers: list[_Paper], splitting: Splitting) -> str:
    """How many papers these ratios need, and other ratios if there are some that these papers fill."""
    accepts = sum(bool(paper.accepted) for paper in papers)
    fewer = min(accepts, len(papers) - accepts)
    ratios = splitting.ratios or ()
    wanted = [(least, ratio) for least, ratio in zip(splitting.min_per_class, ratios, strict=True) if least]
    remedy = "A split with a ratio of 0 gets no paper."
    if all(ratio for _, ratio in wanted):
        needed = max(least * sum(ratios) / ratio for least, ratio in wanted)
        remedy = (
            f"These ratios need about {math.ceil(needed * len(papers) / fewer):,} papers at this acceptance rate, "
            f"and there are {len(papers):,}."
        )
        if needed <= fewer:
            remedy = "Shares are rounded, and papers with the same id, title, abstract or text stay in one split."
            if splitting.rating_agreeing:
                remedy += " Training papers whose rating disagrees are dropped."
    # Rounding within each year, and versions that stay together, can cost a split a few papers. So each is tried.
    for keeps_ratios, spare in product((True, False), range(4)):
        held_out = [
            max(math.ceil(100 * (least + spare) / fewer), round(100 * ratio / sum(ratios)) if keeps_ratios else 0)
            for least, ratio in zip(splitting.min_per_class[1:], ratios[1:], strict=True)
        ]
        other = [100 - sum(held_out), *held_out]
        if other[0] > 0 and _would_fill(papers, replace(splitting, ratios=other)):
            return f"{remedy} {arg('ratios', tuple(other))} would do."
    return remedy


def _would_fill(papers: list[_Paper], splitting: Splitting) -> bool:
    trial = [replace(paper, is_kept=True) for paper in papers]
    _deal(trial, splitting)
    if splitting.rating_agreeing:
        _keep_agreeing(trial, Skipped())
    counts = Counter((paper.split, paper.accepted) for paper in trial if paper.is_kept)
    return all(
        min(counts[split, True], counts[split, False]) >= least
        for split, least in zip(SPLITS, splitting.min_per_class, strict=True)
    )


def _deal(shuffled: list[_Paper], splitting: Splitting) -> None:
    exact = PaperIndex(enumerate(paper.exact_keys for paper in shuffled), most_sharers=math.inf)
    loose = PaperIndex(enumerate(paper.loose_keys for paper in shuffled), _MOST_VERSIONS)
    links = [*exact.groups().values(), *loose.groups().values()]
    strata = np.unique([f"{paper.cell} {paper.accepted}" for paper in shuffled], return_inverse=True)[1]
    for paper, part in zip(
        shuffled, deal(linked_groups(len(shuffled), links), strata, np.array(splitting.ratios, float)), strict=True
    ):
        paper.split = SPLITS[part]


def _mark_surplus(shuffled: list[_Paper]) -> None:
    for own in _by(shuffled, lambda paper: (paper.split, paper.cell)):
        classes = [[paper for paper in own if paper.accepted is accepted] for accepted in (True, False)]
        fewer = min(map(len, classes))
        for papers in classes:
            for place, paper in enumerate(papers):
                paper.surplus = place >= fewer


def _keep_agreeing(papers: list[_Paper], skipped: Skipped) -> None:
    """Only training papers are dropped: validation and test must stay as hard as a real year."""
    rated = [paper for paper in papers if paper.rating is not None]
    if not rated:
        raise PsError(f"{arg('rating_agreeing', True)} needs each paper's `rating`, and none has one.")
    editions = np.unique([paper.edition for paper in rated], return_inverse=True)[1]
    places = percentiles_within(np.array([paper.rating for paper in rated]), editions)
    agreeing = {
        id(paper)
        for paper, place in zip(rated, places, strict=True)
        if (place >= _AGREEING_ACCEPT if paper.accepted else place <= _AGREEING_REJECT)
    }
    for paper in papers:
        if paper.split == "train" and id(paper) not in agreeing:
            paper.is_kept = False
            skipped.add("without a rating" if paper.rating is None else "whose rating does not agree")
