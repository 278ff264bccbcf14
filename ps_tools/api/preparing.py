"""Getting papers ready: their views, their decisions, their splits, and an audit for leaks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ps_tools.api.chatting import as_chats, log_name
from ps_tools.arguments import Range, as_names, refuse, require
from ps_tools.errors import ArgumentError
from ps_tools.llm.chat import Chat
from ps_tools.progress import counted
from ps_tools.records.fields import Record
from ps_tools.records.inputs import Input, count_of, read_input, read_labelled, read_papers, read_side, with_labels
from ps_tools.records.labels import Skipped
from ps_tools.records.results import adds_to_records, gives_records


@adds_to_records
def render(
    papers: Input,
    *,
    view: str | Sequence[str] = "text",
    preview: bool = False,
    out_dir: str | Path | None = None,
    engine: str = "pymupdf",
    tier: str | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
) -> Iterable[Record]:
    """Each paper with its anonymized markdown, in `text`, and any page images.

    Args:
        papers: PDF, markdown, text or LaTeX files, folders of them, or records with a `pdf`, `text` or `source`.
        view: One or more of text, pages and panel. The text is always made.
        preview: Also draw the removed regions over the original pages.
        out_dir: The folder for the images. By default, the user's cache.
        engine: What reads a PDF: pymupdf or mineru.
        tier: MinerU's tier: flash, which is the default, basic, standard or advanced.
        jobs: Papers at a time. By default, one a core.
        timeout: Seconds after which a paper fails. By default 120, or 1800 with MinerU.
        cluster: The address or the .json file of a Dask scheduler to hand the papers to.
    """
    from ps_tools.papers.render import VIEWS, Rendering, render_records

    require("view", as_names(view), VIEWS)
    if engine != "mineru":
        refuse("`engine='mineru'`", tier=tier)
    rendering = Rendering(as_names(view), preview, Path(out_dir) if out_dir else None, engine, tier or "flash")
    rendered = render_records(read_papers(papers), rendering, jobs=jobs, timeout=timeout, cluster=cluster)
    return counted(rendered, "Rendering", count_of(papers))


@adds_to_records
def anonymize(
    papers: Input,
    *,
    check: bool = False,
    submission: bool = False,
    venue: str | Path | None = None,
    max_pages: int | None = None,
    waive: str | Sequence[str] = (),
    out_dir: str | Path | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
) -> Iterable[Record]:
    """Each paper with a truly redacted PDF in `pdf`, and an anonymized text. The input is never changed.

    Args:
        papers: As for `render`.
        check: Change nothing, and list in `violations` what would break double-blind review or is unfinished.
        submission: Write the whole paper, anonymous, and a cleaned LaTeX source. `violations` has what is left in it.
        venue: For these two: a venue whose rules hold, such as iclr2026, or a .toml file of rules.
        max_pages: For these two: the most pages of main text.
        waive: For these two: the ids or kinds of findings that are no fault.
        out_dir: The folder for the redacted PDFs. By default the user's cache, or for a submission `submission`.
        jobs: Papers at a time. By default, one a core.
        timeout: Seconds after which a paper fails. By default 120.
        cluster: The address or the .json file of a Dask scheduler to hand the papers to.
    """
    from ps_tools.papers.anonymize import anonymize_records, check_records

    records = read_papers(papers)
    if check and submission:
        raise ArgumentError("`submission=True` checks what it writes. Leave out `check=True`.")
    if check or submission:
        if cluster:
            raise ArgumentError("`check=True` and `submission=True` run on this machine. Leave out `cluster=`.")
        rules: Record = {"venue": venue, "max_pages": max_pages, "waive": as_names(waive)}
        rules["submissions"] = Path(out_dir or "submission") if submission else None
        return counted(check_records(records, jobs=jobs, timeout=timeout, **rules), "Checking", count_of(papers))
    refuse("`check=True` or `submission=True`", venue=venue, max_pages=max_pages, waive=waive or None)
    folder = Path(out_dir) if out_dir else None
    anonymized = anonymize_records(records, folder, jobs=jobs, timeout=timeout, cluster=cluster)
    return counted(anonymized, "Anonymizing", count_of(papers))


@gives_records
def label(papers: Input, lists: Input, *, jobs: int | None = None, timeout: float | None = None) -> Iterable[Record]:
    """The arXiv papers that can be given a decision from the lists of accepted papers, each with that decision.

    Args:
        papers: LaTeX sources, or records with a `title`, `venue` and `year`.
        lists: One or more results of `fetch_paperlist`, or their files.
        jobs: Papers at a time. By default, one a core.
        timeout: Seconds after which a paper fails. By default 120.
    """
    from ps_tools.sources.labelling import Lists, label_records

    known = Lists(read_side(lists))
    return counted(label_records(read_input(papers), known, Skipped(), jobs=jobs, timeout=timeout), "Labelling")


@gives_records
def split(
    papers: Input,
    *,
    ratios: Sequence[float] | None = None,
    balance_by: str | Sequence[str] | None = None,
    only: str | None = None,
    natural: bool = False,
    sample: float | None = None,
    train_share: float | None = None,
    train_years: int | str | Sequence[int] = (),
    test_years: int | str | Sequence[int] = (),
    rating_agreeing: bool = False,
    min_per_class: Sequence[int] = (0, 0, 0),
    labels: Input | None = None,
    seed: int = 42,
) -> Iterable[Record]:
    """Each paper with its `split`, and `surplus` if balancing leaves it out. The input's order does not matter.

    Args:
        papers: Records with decisions.
        ratios: Of train, validation and test. By default 85, 5 and 10.
        balance_by: The fields within which to stratify and balance. By default year; "none" is over all papers.
        only: Give only this split, balanced: train, validation or test.
        natural: With `only`, keep the surplus, and so the natural acceptance rate.
        sample: First take this share of each year. Alone, it only samples, and needs no decisions.
        train_share: Keep this share of the training split alone. A smaller share lies within a larger one.
        train_years: Train and validate on these years alone: a list, or a text such as "2020-2023,2025".
        test_years: Test on these years alone.
        rating_agreeing: Train only on accepts in their year's top 40% by rating, and rejects in its bottom 40%.
        min_per_class: Stop unless train, validation and test have this many accepts, and as many rejects.
        labels: Records that give the decision, rating, year and venue, by id.
        seed: Decides all randomness.
    """
    from ps_tools.splitting import Splitting, split_records

    if not only:
        refuse("`only=`", natural=natural)
    if ratios is not None and not (_are_three("ratios", ratios, Range(0)) and any(ratios)):
        raise ArgumentError("`ratios=` gives train, validation and test, as in `ratios=(85, 5, 10)`.")
    if not _are_three("min_per_class", min_per_class, Range(0, whole=True)):
        raise ArgumentError("`min_per_class=` gives train, validation and test, as in `min_per_class=(10, 10, 1)`.")
    years = (_years("train_years", train_years), _years("test_years", test_years))
    asks_for_splits = train_share or any(years) or only or rating_agreeing or any(min_per_class)
    if ratios is None and (asks_for_splits or sample is None):
        ratios = Splitting.ratios
    fields = [name for name in as_names("year" if balance_by is None else balance_by) if name.lower() != "none"]
    fields = [name.lower() if name.lower() in ("year", "venue") else name for name in fields]
    records = with_labels(read_input(papers, expected=fields), labels, fields)
    return split_records(
        records,
        Splitting(ratios, fields, sample, rating_agreeing, only, natural, seed, min_per_class, train_share, *years),
    )


def _years(name: str, given: int | str | Sequence[int]) -> list[int]:
    typed = str(given) if isinstance(given, int | str) else ",".join(map(str, given))
    years: list[int] = []
    for part in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*(?:[-–]|\.\.)\s*", "-", typed))):
        if not re.fullmatch(r"\d{4}(-\d{4})?", part) or part[:4] > part[-4:]:
            raise ArgumentError(f"`{name}=` has {part[:20]!r}. Give years in full, as in 2020-2023,2025.")
        years += range(int(part[:4]), int(part[-4:]) + 1)
    return years


def _are_three(name: str, values: object, allowed: Range) -> bool:
    if not isinstance(values, list | tuple):
        return False
    for value in values:
        require(name, value, allowed)
    return len(values) == 3


@gives_records
def audit_papers(
    papers: Input,
    *,
    allow: str | Sequence[str] = (),
    memory: str | Chat | None = None,
    per_class: int | None = None,
    by: str | None = None,
    labels: Input | None = None,
    seed: int = 42,
    jobs: int | None = None,
    timeout: float | None = None,
) -> Iterator[Record]:
    """One record for each signal that could give the decision away. `leak` says whether it does.

    Args:
        papers: Papers with decisions.
        allow: Signals that are reported as `allowed`.
        memory: Audit this chat model instead: does it remember the papers' outcomes?
        per_class: With `memory`, the accepts, and the rejects, to ask about. By default 100.
        by: With `memory`, report on each value of this field apart, such as year.
        labels: Records that give the decisions, by id.
        seed: Decides the sample for `memory`.
        jobs: Papers at a time. By default, one a core.
        timeout: Seconds after which a paper fails. By default 120.
    """
    records = read_labelled(papers, labels, as_names(by), as_names(by))
    skipped = Skipped()
    if memory is None:
        from ps_tools.audit.corpus import audit_records

        refuse("`memory=`", per_class=per_class, by=by)
        records = counted(records, "Auditing", count_of(papers))
        results = audit_records(records, as_names(allow), skipped=skipped, jobs=jobs, timeout=timeout)
        skipped.report()
        yield from results
        return
    from ps_tools.audit.memory import PER_CLASS, audit_memory, require_enough_answers
    from ps_tools.llm.session import open_sessions

    (chat,) = as_chats(memory)
    with open_sessions([chat], log_name("memory", str(chat.model).removeprefix("api:"))) as sessions:
        results = audit_memory(
            records,
            sessions[chat.name],
            as_names(allow),
            per_class=per_class or PER_CLASS,
            by=by,
            seed=seed,
            skipped=skipped,
            jobs=jobs,
            timeout=timeout,
        )
    skipped.report()
    if chat.dry_run:
        yield sessions[chat.name].estimate()
    else:
        require_enough_answers(results)
        yield from results


@gives_records
def history(project: str | Path, *, last: int = 12) -> Iterable[Record]:
    """The drafts of a LaTeX project, each as a `source`: its git commits, oldest first, and the uncommitted draft.

    Args:
        project: A folder that git keeps, or its main .tex file. Nothing in it is changed.
        last: How many commits.
    """
    from ps_tools.papers.history import drafts_of

    return drafts_of(Path(project).expanduser(), last)
