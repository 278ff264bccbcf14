"""What ps-split does: sample, split and balance papers, whatever the order of the input."""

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
from ps_tools.stats import Floats, Ints
from ps_tools.stats.groups import linked_groups
from ps_tools.stats.metrics import percentiles_within

SPLITS = ("train", "validation", "test")
# A title that more papers than this have is a template's, and does not identify one paper.
_MAX_VERSIONS = 6
_MIN_SHARED_CHARACTERS = 200
# A rating agrees with the decision from this rank up for an accept, and down for a reject (0 to 1, within the edition).
_AGREEING_ACCEPT, _AGREEING_REJECT = 0.6, 0.4


@dataclass(frozen=True)
class Splitting:
    """The settings of a split."""

    ratios: Sequence[float] | None = (85, 5, 10)
    """The shares of train, validation and test. With None, papers are only sampled, and need no decisions."""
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
    """The years that train and validation keep. By default, all."""
    test_years: Sequence[int] = ()

    @property
    def drops_papers(self) -> bool:
        return bool(self.train_share or self.train_years or self.test_years or self.rating_agreeing)


@dataclass
class _Paper:
    draw: str
    """A seeded hash. Sorting by it shuffles the papers."""
    exact_keys: list[str]
    """Its id and the hashes of its texts. Papers that share one stay together, however many they are."""
    loose_keys: list[str]
    """Its title and its fingerprints, which a template's papers may share too."""
    cell: str
    """Its values of the `balance_by` fields."""
    edition: str
    accepted: bool | None
    rating: float | None
    year: int | None
    split: str | None = None
    """The split that the record names, until a new one is assigned."""
    surplus: bool | None = None
    is_kept: bool = True


def split_records(
    records: Iterable[Record],
    splitting: Splitting = Splitting(),
    skipped: Skipped | None = None,
) -> Iterator[Record]:
    """Yield the records in their input order, with `split` and `surplus`. They wait on disk until all are read."""
    skipped = Skipped() if skipped is None else skipped
    papers: list[_Paper | None] = []
    waiting = Spool()
    for record in records:
        if has_failed(record) and not splitting.only:
            papers.append(None)
            waiting.append(record)
        elif not (splitting.ratios or has_failed(record)) or any(labelled([record], skipped)):
            papers.append(_paper(record, splitting))
            waiting.append(record)
    shuffled = sorted(filter(None, papers), key=lambda paper: paper.draw)
    if splitting.sample is not None:
        shuffled = _sample(shuffled, splitting.sample)
    if splitting.ratios and (shuffled or skipped.total):
        _split_and_balance(shuffled, splitting, skipped)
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
    bodies = [f"text {_digest(text.split())}" for text in texts if len(text) >= _MIN_SHARED_CHARACTERS]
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


def _group_by(papers: Iterable[_Paper], key: Callable[[_Paper], object]) -> list[list[_Paper]]:
    grouped = defaultdict(list)
    for paper in papers:
        grouped[key(paper)].append(paper)
    return list(grouped.values())


def _sample(shuffled: list[_Paper], share: float) -> list[_Paper]:
    """Keep the same share of each cell, as nearly as the sample's size allows, and return the kept papers."""
    places = [
        ((place + 0.5) / len(members), paper.draw, paper)
        for members in _group_by(shuffled, lambda paper: paper.cell)
        for place, paper in enumerate(members)
    ]
    for *_, paper in sorted(places, key=lambda entry: entry[:2])[max(1, round(share * len(shuffled))) :]:
        paper.is_kept = False
    return [paper for paper in shuffled if paper.is_kept]


def _split_and_balance(shuffled: list[_Paper], splitting: Splitting, skipped: Skipped) -> None:
    accepts = sum(bool(paper.accepted) for paper in shuffled)
    require_both_classes(accepts, len(shuffled) - accepts, 1, "a split", skipped)
    if list(splitting.balance_by) not in ([], ["year"]) and not any(paper.cell for paper in shuffled):
        raise PsError(
            f"{arg('balance_by')}: no record has {', '.join(splitting.balance_by)}. Name a field that they have."
        )
    earlier = [paper.split for paper in shuffled]
    # Dealing again would put papers that a model was trained on into its test set.
    keeps_splits = bool(splitting.only or splitting.drops_papers) and set(earlier) <= set(SPLITS)
    if keeps_splits:
        log.info(f"the papers keep the `split` that they have, so {arg('ratios')} and {arg('seed')} do not change it")
    else:
        _deal(shuffled, splitting)
    if moved := sum(split not in (None, paper.split) for split, paper in zip(earlier, shuffled, strict=True)):
        log.warning(
            f"{moved:,} papers had another `split`, so a model trained on that one cannot be tested on this one"
        )
    if splitting.rating_agreeing:
        _keep_agreeing(shuffled, skipped)
    if splitting.drops_papers:
        _keep_years(shuffled, splitting)
        _subsample_training(shuffled, splitting.train_share or 1)
    _require_sizes(shuffled, splitting, keeps_splits, skipped)
    if not keeps_splits or splitting.sample is not None or any(paper.surplus is None for paper in shuffled):
        _flag_surplus([paper for paper in shuffled if paper.is_kept])
    elif splitting.drops_papers:
        _flag_surplus([paper for paper in shuffled if paper.is_kept and paper.split == "train"])
    for members in _group_by(shuffled, lambda paper: paper.cell):
        if len({paper.accepted for paper in members}) == 1:
            log.warning(
                f"{members[0].cell or 'the rest'} has one class only, so all of its {len(members):,} papers are surplus"
            )
    counts = Counter((paper.split, paper.surplus) for paper in shuffled if paper.is_kept)
    log.info("; ".join(f"{split} {counts[split, False]:,} and {counts[split, True]:,} surplus" for split in SPLITS))


def _keep_years(papers: list[_Paper], splitting: Splitting) -> None:
    """Drop the papers outside `train_years` and `test_years`.

    This runs after the split, so that a year's test papers are the same whichever years are trained on.
    """
    present = {paper.year for paper in papers}
    for name, years in (("train_years", splitting.train_years), ("test_years", splitting.test_years)):
        if years and present.isdisjoint(years):
            available = ", ".join(map(str, sorted(filter(None, present)))) or "none"
            raise PsError(f"{arg(name)}: no paper is of those years. The papers' own: {available}.")
    for paper in papers:
        years = splitting.test_years if paper.split == "test" else splitting.train_years
        paper.is_kept &= not years or paper.year in years


def _subsample_training(shuffled: list[_Paper], share: float) -> None:
    """Keep a share of the training papers of each cell and decision.

    The first ones stay, so that a smaller share is a subset of a larger one.
    """
    training = [paper for paper in shuffled if paper.is_kept and paper.split == "train"]
    for members in _group_by(training, lambda paper: (paper.cell, paper.accepted)):
        for paper in members[int(share * len(members) + 0.5) :]:
            paper.is_kept = False
    for accepted, name in ((True, "accepted"), (False, "rejected")):
        members = [paper for paper in training if paper.accepted is accepted]
        if training and not any(paper.is_kept for paper in members):
            cause = (
                f"{arg('train_share', share)} leaves none of the {len(members):,}" if members else "those years have no"
            )
            raise PsError(f"{cause} {name} papers to train on. Give a larger share, or more papers.")


def _require_sizes(papers: list[_Paper], splitting: Splitting, keeps_splits: bool, skipped: Skipped) -> None:
    """Raise an error if a split has fewer accepts or rejects than `min_per_class` asks for."""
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
    """Say how many papers these ratios need, and suggest other ratios if some would meet the minimums."""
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
        if other[0] > 0 and _meets_minimums(papers, replace(splitting, ratios=other)):
            return f"{remedy} {arg('ratios', tuple(other))} would do."
    return remedy


def _meets_minimums(papers: list[_Paper], splitting: Splitting) -> bool:
    """Return whether a trial split gives every split its `min_per_class`."""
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
    """Assign each paper a split, stratified by cell and decision. Versions of one paper stay together."""
    exact = PaperIndex(enumerate(paper.exact_keys for paper in shuffled), most_sharers=math.inf)
    loose = PaperIndex(enumerate(paper.loose_keys for paper in shuffled), _MAX_VERSIONS)
    links = [*exact.groups().values(), *loose.groups().values()]
    strata = np.unique([f"{paper.cell} {paper.accepted}" for paper in shuffled], return_inverse=True)[1]
    parts = _deal_groups(linked_groups(len(shuffled), links), strata, np.array(splitting.ratios, float))
    for paper, part in zip(shuffled, parts, strict=True):
        paper.split = SPLITS[part]


def _deal_groups(groups: Ints, strata: Ints, shares: Floats) -> Ints:
    """Return the index of the part that each item is assigned to.

    Items must come shuffled. A group goes whole to the part that is furthest below its quota in the stratum of the
    group's first item.
    """
    sizes, parts = np.bincount(groups), np.full(len(groups), -1)
    counts = np.bincount(strata)
    quotas = _whole_quotas(counts, shares / shares.sum())
    owed = np.zeros(quotas.shape)
    for group, stratum in zip(groups.tolist(), strata.tolist(), strict=True):
        if parts[group] < 0:
            owed[stratum] += sizes[group] * quotas[stratum] / counts[stratum]
            parts[group] = np.argmax(np.where(quotas[stratum] > 0, owed[stratum], -np.inf))
            owed[stratum, parts[group]] -= sizes[group]
    return parts[groups]


def _whole_quotas(counts: Ints, shares: Floats) -> Floats:
    """Return how many items of each stratum each part gets.

    Rounding errors carry over to the next stratum, so that many small strata still fill a small part.
    """
    quotas, behind = np.floor(counts[:, None] * shares + 1e-9), np.zeros(len(shares))
    for quota, count in zip(quotas, counts, strict=True):
        fractions = count * shares - quota
        behind += fractions
        raised = np.argsort(np.where(fractions > 1e-9, -behind, np.inf), kind="stable")[: round(fractions.sum())]
        quota[raised] += 1
        behind[raised] -= 1
    return np.asarray(quotas)


def _flag_surplus(shuffled: list[_Paper]) -> None:
    """Balance each split and cell, by flagging the extra papers of the larger class as surplus."""
    for members in _group_by(shuffled, lambda paper: (paper.split, paper.cell)):
        classes = [[paper for paper in members if paper.accepted is accepted] for accepted in (True, False)]
        fewer = min(map(len, classes))
        for papers in classes:
            for place, paper in enumerate(papers):
                paper.surplus = place >= fewer


def _keep_agreeing(papers: list[_Paper], skipped: Skipped) -> None:
    """Drop the training papers whose rating is missing or does not agree with their decision.

    Validation and test are left whole, since they must stay as hard as a real year.
    """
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
