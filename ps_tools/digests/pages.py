"""Write a digest as a page, as Markdown and as an Atom feed, inside the site of its leaderboard."""

import re
from collections.abc import Sequence
from pathlib import Path

from ps_tools.digests.folder import Folder
from ps_tools.llm.costs import Spent
from ps_tools.llm.questions import fingerprint
from ps_tools.records.fields import Record
from ps_tools.records.inputs import read_input
from ps_tools.report.material import gather
from ps_tools.report.pages import open_site

KEPT_ISSUES = 30
"""How many of the latest issues are in the feed and on the leaderboard."""


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&|#!~$@])", r"\\\1", text)


def write_digest(folder: Folder, categories: Sequence[str], top: int, status: str, seed: int) -> Path:
    """Write the digest's site, and return its page. `status` says what the last run found."""
    recent = folder.issues[-KEPT_ISSUES:]
    by_issue = [issue.papers for issue in recent]
    newcomers = [paper for papers in by_issue for paper in papers if "ratings_sha256" in paper or "error" in paper]
    material = gather([*read_input([folder.ratings, folder.orderings]), *newcomers], read_input(folder.incumbents))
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
        issues.append(summary | {"papers": shown, "cost": cost})
    title = f"arXiv {', '.join(categories)}"
    values: Record = {
        "issues": issues[::-1],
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
