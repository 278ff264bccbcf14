"""The functions of ps-label, ps-split and ps-audit, which prepare a corpus with decisions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

from ps_tools.api.chats import as_chats, log_name
from ps_tools.errors import ArgumentError, arg
from ps_tools.llm.chat import Chat
from ps_tools.options.declaring import Option, as_names, operand, refuse
from ps_tools.options.shared import Input, Jobs, Labels, Seed, Timeout
from ps_tools.options.values import NOT_NEGATIVE, Choice, Numbers, Paths, Range, count
from ps_tools.progress import counted
from ps_tools.records.fields import Record
from ps_tools.records.inputs import count_of, read_input, read_labelled, read_secondary, with_labels
from ps_tools.records.labels import Skipped
from ps_tools.records.results import gives_records

_SELECTING = "Writing one split"
_TRAINING_SET = "Narrowing the training split"
_MEMORY = "Auditing a chat model's memory"
_SPLITS = "TRAIN,VALIDATION,TEST"


@gives_records
def label(
    papers: Annotated[Input, operand("LaTeX sources, or records with a `title`, `venue` and `year`.")],
    lists: Annotated[
        Input,
        Option(
            "A venue's papers with their decisions, as ps-fetch paperlist gives them.",
            Paths.RECORDS,
            repeatable=True,
            flags=["--list"],
        ),
    ],
    *,
    jobs: Jobs = None,
    timeout: Timeout = None,
) -> Iterable[Record]:
    """Give arXiv papers their decisions from the lists of accepted papers. Leave out those that can be given none."""
    from ps_tools.sources.labelling import Lists, label_records

    decision_lists = Lists(read_secondary(lists))
    return counted(
        label_records(read_input(papers), decision_lists, Skipped(), jobs=jobs, timeout=timeout), "Labelling"
    )


@gives_records
def split(
    papers: Annotated[Input, operand("Records with decisions.")],
    *,
    ratios: Annotated[
        Sequence[float] | None,
        Option(
            "The sizes of train, validation and test. By default, 85,5,10.",
            Numbers((NOT_NEGATIVE,) * 3, _SPLITS, "85,5,10"),
        ),
    ] = None,
    balance_by: Annotated[
        str | Sequence[str] | None,
        Option(
            "Stratify and balance within these fields, or with none over all papers. By default, year.",
            metavar="FIELD,...",
        ),
    ] = None,
    only: Annotated[
        str | None, Option("Give only this split, balanced.", Choice("train", "validation", "test"), group=_SELECTING)
    ] = None,
    natural: Annotated[
        bool, Option("Keep that split's surplus, and so the natural acceptance rate.", group=_SELECTING)
    ] = False,
    sample: Annotated[
        float | None,
        Option(
            "First take this share of each stratum. Alone, it only samples, and needs no decisions.",
            Range(0, 1, low_open=True),
        ),
    ] = None,
    train_share: Annotated[
        float | None,
        Option(
            "Keep this share of the training split. A smaller share lies within a larger one.",
            Range(0, 1, low_open=True),
            group=_TRAINING_SET,
        ),
    ] = None,
    train_years: Annotated[
        int | str | Sequence[int],
        Option("Train and validate on these years alone, as in 2020-2023,2025.", metavar="YEARS", group=_TRAINING_SET),
    ] = (),
    test_years: Annotated[
        int | str | Sequence[int], Option("Test on these years alone.", metavar="YEARS", group=_TRAINING_SET)
    ] = (),
    rating_agreeing: Annotated[
        bool,
        Option(
            "Train only on accepts in their year's top 40% by rating, and rejects in its bottom 40%.",
            group=_TRAINING_SET,
        ),
    ] = False,
    min_per_class: Annotated[
        Sequence[int],
        Option(
            "Stop unless the three splits have this many accepts, and as many rejects.",
            Numbers((count(0),) * 3, _SPLITS, "10,10,1"),
        ),
    ] = (0, 0, 0),
    labels: Labels = None,
    seed: Seed = 42,
) -> Iterable[Record]:
    """Add to each paper its `split`, and `surplus` if balancing leaves it out. The input's order does not matter."""
    from ps_tools.splitting import Splitting, split_records

    if not only:
        refuse(arg("only"), natural=natural)
    if ratios is not None and not any(ratios):
        raise ArgumentError(f"{arg('ratios')} gives no paper to any split.")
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


def _years(name: str, value: int | str | Sequence[int]) -> list[int]:
    """Parse years and ranges of years, as in 2020-2023,2025. `name` is the argument's, for the error."""
    typed = str(value) if isinstance(value, int | str) else ",".join(map(str, value))
    years: list[int] = []
    for part in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*(?:[-–]|\.\.)\s*", "-", typed))):
        if not re.fullmatch(r"\d{4}(-\d{4})?", part) or part[:4] > part[-4:]:
            raise ArgumentError(f"{arg(name)} has {part[:20]!r}. Give years in full, as in 2020-2023,2025.")
        years += range(int(part[:4]), int(part[-4:]) + 1)
    return years


@gives_records
def audit_papers(
    papers: Annotated[Input, operand("Papers with decisions.")],
    *,
    allow: Annotated[
        str | Sequence[str],
        Option("Report this signal as `allowed`, and do not fail on it.", metavar="SIGNAL", repeatable=True),
    ] = (),
    memory: Annotated[
        str | Chat | None,
        Option("Audit this chat model instead: does it remember the papers' outcomes?", metavar="NAME", group=_MEMORY),
    ] = None,
    per_class: Annotated[
        int | None,
        Option(
            "How many accepts, and how many rejects, to ask about. By default, 100.", count(1, 100_000), group=_MEMORY
        ),
    ] = None,
    by: Annotated[
        str | None, Option("Report on each value of this field apart, such as year.", metavar="FIELD", group=_MEMORY)
    ] = None,
    labels: Labels = None,
    seed: Seed = 42,
    jobs: Jobs = None,
    timeout: Timeout = None,
) -> Iterator[Record]:
    """Give one record for each signal that could give the decision away. `leak` says whether it does."""
    records = read_labelled(papers, labels, as_names(by), as_names(by))
    skipped = Skipped()
    if memory is None:
        from ps_tools.audit.corpus import audit_records

        refuse(arg("memory"), per_class=per_class, by=by)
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
