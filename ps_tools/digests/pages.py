"""Write a digest as a page, as Markdown and as an Atom feed, inside the site of its leaderboard."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ps_tools.digests.folder import Folder
from ps_tools.llm.costs import Spent
from ps_tools.llm.questions import fingerprint
from ps_tools.records.fields import Record, failure_of, has_failed
from ps_tools.records.inputs import read_input
from ps_tools.report.material import gather
from ps_tools.report.pages import open_site

KEPT_ISSUES = 30
"""How many of the latest issues are in the feed and on the leaderboard."""


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&|#!~$@])", r"\\\1", text)


def _without_remedy(paper: Record) -> Record:
    """Return a failed paper with only the cause as its message, since a digest does not ask about it again."""
    return paper | {"error": paper["error"] | {"message": failure_of(paper).cause}} if has_failed(paper) else paper


def _reasons_left_out(papers: Sequence[Record]) -> list[str]:
    """Count an issue's unrated papers by their reasons, in words."""

    def reason(paper: Record) -> str:
        if has_failed(paper):
            return "withdrawn" if paper["error"]["code"] == "withdrawn" else "that the judges could not rate"
        return "less relevant than the day's others" if paper.get("relevance") else "outside your interests"

    counts = Counter(reason(paper) for paper in papers if "theta" not in paper)
    return [f"{count:,} {why}" for why, count in counts.most_common()]


def write_digest(folder: Folder, categories: Sequence[str], top: int, status: str, seed: int) -> Path:
    """Write the digest's site, and return its page. `status` says what the last run found."""
    latest = folder.issues[-1]
    recent = [issue for issue in folder.issues if issue.summary["rated"] or issue == latest][-KEPT_ISSUES:]
    by_issue = [list(map(_without_remedy, issue.papers)) for issue in recent]
    newcomers = [paper for papers in by_issue for paper in papers if "ratings_sha256" in paper or "error" in paper]
    records = [*read_input([folder.ratings, folder.orderings]), *newcomers]
    material = gather(records, read_input(folder.incumbents), is_public=True)
    material.checksums = {
        checksum: file for checksum, file in material.checksums.items() if file == str(folder.ratings)
    }
    issues = []
    for issue, papers in zip(recent, by_issue, strict=True):
        shown = [
            paper | material.facts[paper["id"]] | material.details_of(paper["id"])
            for paper in papers[:top]
            if "rank" in paper
        ]
        summary = issue.summary
        cost = (
            "an unknown cost" if summary["cost"] is None else str(Spent(summary["cost"], summary.get("unconfirmed", 0)))
        )
        issues.append(summary | {"papers": shown, "cost": cost, "left_out": _reasons_left_out(papers)})
    title = f"arXiv {', '.join(categories)}"
    values: Record = {
        "issues": [issue for issue in reversed(issues) if issue["papers"]],
        "latest": issues[-1],
        "status": status,
        "feed": fingerprint(categories, folder.issues[0].summary["time"]),
    }
    with open_site(folder.site, material, title) as site:
        site.templates.filters["markdown"] = _escape_markdown
        site.add("Digest", "digest.html", **values)
        site.add(None, "digest.md", "digest.md", **values)
        site.add(None, "digest.xml", "digest.xml", **values)
        site.add_ratings(seed)
    return folder.site / "index.html"
