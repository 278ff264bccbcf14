"""The functions of ps-render, ps-anonymize and ps-history."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from ps_tools.errors import ArgumentError, arg
from ps_tools.options.declaring import Call, Option, as_names, operand, refuse
from ps_tools.options.shared import ClusterAddress, Jobs, OutDir, Papers, Timeout
from ps_tools.options.values import Choice, Paths, count
from ps_tools.progress import counted
from ps_tools.records.fields import Record
from ps_tools.records.inputs import count_of, read_papers
from ps_tools.records.results import adds_to_records, gives_records

_PDF_READER = "Reading PDFs"
_MANY = "With --check, for many papers"
_RULES = "With --check or --submission"


@adds_to_records
def render(
    papers: Papers,
    *,
    view: Annotated[
        str | Sequence[str],
        Option(
            "Make markdown, one image for each page, or ten pages on one sheet. The text is always made.",
            Choice("text", "pages", "panel"),
            repeatable=True,
        ),
    ] = "text",
    preview: Annotated[bool, Option("Also draw the removed regions over the original pages, for people.")] = False,
    out_dir: OutDir = None,
    engine: Annotated[str, Option("What reads a PDF.", Choice("pymupdf", "mineru"), group=_PDF_READER)] = "pymupdf",
    tier: Annotated[
        str | None,
        Option(
            "MinerU's tier. By default flash; the others download models, and read formulas and scans.",
            Choice("flash", "basic", "standard", "advanced"),
            group=_PDF_READER,
        ),
    ] = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    cluster: ClusterAddress = None,
) -> Iterable[Record]:
    """Add to each paper its anonymized markdown, in `text`, and any page images."""
    from ps_tools.papers.render import Rendering, render_records

    if engine != "mineru":
        refuse(arg("engine", "mineru"), tier=tier)
    rendering = Rendering(as_names(view), preview, Path(out_dir) if out_dir else None, engine, tier or "flash")
    rendered = render_records(read_papers(papers), rendering, jobs=jobs, timeout=timeout, cluster=cluster)
    return counted(rendered, "Rendering", count_of(papers))


@adds_to_records
def anonymize(
    papers: Papers,
    *,
    check: Annotated[
        bool, Option("Change nothing, and list in `violations` what would break double-blind review or is unfinished.")
    ] = False,
    submission: Annotated[
        bool, Option("Write the whole anonymous PDF and a cleaned LaTeX source, and check them.")
    ] = False,
    venue: Annotated[
        str | Path | None,
        Option(
            "The venue whose rules hold, such as iclr2027, or a .toml file. By default, that of the style.",
            metavar="NAME",
            group=_RULES,
        ),
    ] = None,
    max_pages: Annotated[
        int | None, Option("The most pages of main text. By default, the venue's limit.", count(1, 1000), group=_RULES)
    ] = None,
    waive: Annotated[
        str | Sequence[str],
        Option(
            "The id of a finding, or a kind of finding, that is no fault.", metavar="ID", repeatable=True, group=_RULES
        ),
    ] = (),
    link: Annotated[
        str | None,
        Option(
            "Your anonymous link, which takes the place of your own links in a submission.", metavar="URL", group=_RULES
        ),
    ] = None,
    keep_text: Annotated[
        bool, Option("Also add each PDF's anonymized text, so that ps-score need not read the PDF again.", group=_MANY)
    ] = False,
    cache: Annotated[
        str | Path | None,
        Option(
            "Keep each PDF's result in this folder, and check again only those that changed.",
            Paths.NEW_FOLDER,
            group=_MANY,
        ),
    ] = None,
    out_dir: Annotated[
        str | Path | None,
        Option(
            "The folder for the files that are made: by default the user's cache, or for a submission `submission`. "
            "A check writes a PDF with its findings boxed there.",
            Paths.NEW_FOLDER,
        ),
    ] = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    cluster: ClusterAddress = None,
) -> Iterable[Record]:
    """Give what may be handed on of each paper: a redacted PDF, anonymized text and its facts. The input is never changed."""
    call = Call(anonymize, locals())
    from ps_tools.papers.anonymize import anonymize_records, check_records

    records = read_papers(papers)
    if check and submission:
        raise ArgumentError(f"{arg('submission', True)} checks what it writes. Leave out {arg('check', True)}.")
    if not check:
        call.refuse(arg("check", True), _MANY)
    if check or submission:
        if cluster:
            raise ArgumentError(
                f"{arg('check', True)} and {arg('submission', True)} run on this machine. Leave out {arg('cluster')}."
            )
        if check:
            refuse(arg("submission", True), link=link)
        rules: Record = {"venue": venue, "max_pages": max_pages, "waive": as_names(waive), "link": link}
        rules |= (
            {"submissions": Path(out_dir or "submission")} if submission else {"out_dir": out_dir and Path(out_dir)}
        )
        rules |= {"keep_text": keep_text, "cache": cache and Path(cache)}
        return check_records(records, total=count_of(papers), jobs=jobs, timeout=timeout, **rules)
    call.refuse(f"{arg('check', True)} or {arg('submission', True)}", _RULES)
    folder = Path(out_dir) if out_dir else None
    anonymized = anonymize_records(records, folder, jobs=jobs, timeout=timeout, cluster=cluster)
    return counted(anonymized, "Anonymizing", count_of(papers))


@gives_records
def history(
    project: Annotated[
        str | Path, operand("A folder that git keeps, or its main .tex file. Nothing in it is changed.")
    ],
    *,
    last: Annotated[int, Option("How many commits to list.", count(1, 1000))] = 12,
) -> Iterable[Record]:
    """List the drafts of a LaTeX project, each as a `source`: its git commits, oldest first, and the uncommitted draft."""
    from ps_tools.papers.drafts.history import drafts_of

    return drafts_of(Path(project).expanduser(), last)
