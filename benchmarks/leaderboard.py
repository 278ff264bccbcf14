"""The leaderboard of 20,000 real titles and four simulated judges in Chromium, against a page that only loads its data."""

import json
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from harness import data_folder, read_jsonl, report
from playwright.sync_api import sync_playwright

import ps_tools as ps

SIZE, REPEATS = 20_000, 7
# Each is timed on a fresh page, until the table is laid out again.
ACTIONS = {
    "the first search": "search.value = 'graph neural'; search.dispatchEvent(new Event('input'))",
    "a sort by title": "document.getElementById('by-1').click()",
    "a sort by a judge": "document.querySelector('th.judge button').click()",
    "another judge's view": "judge.selectedIndex = 2; judge.dispatchEvent(new Event('change'))",
}


def build(folder: Path) -> None:
    papers = read_jsonl(data_folder() / "iclr-abstracts.jsonl.gz")[:SIZE]
    random = np.random.default_rng(0)
    quality = random.normal(size=SIZE)
    ratings = [
        {"id": paper["id"], "judge": judge, "theta": theta, "sigma": 0.5, "prior_sd": 2}
        for judge in "abcd"
        for paper, theta in zip(papers, (quality + random.normal(size=SIZE)).tolist(), strict=True)
    ]
    ps.fuse(ratings).save(folder / "fused.jsonl")
    named = ({name: paper[name] for name in ("id", "title", "abstract")} for paper in papers)
    (folder / "papers.jsonl").write_text("".join(json.dumps(paper) + "\n" for paper in named))
    ps.write_report(folder / "fused.jsonl", folder / "ours", papers=folder / "papers.jsonl")
    (folder / "bare").mkdir()
    (folder / "bare" / "index.html").write_text('<script src="../ours/leaderboard.data.js"></script>')


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        build(folder := Path(scratch))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def seconds(site: str, action: str = "") -> float:
            page = browser.new_page()
            page.goto((folder / site / "index.html").as_uri())
            start = "performance.now()" if action else "0"
            taken = page.evaluate(
                f"() => {{ const start = {start}; {action}; document.body.offsetHeight; return performance.now() - start; }}"
            )
            page.close()
            return taken / 1000

        ours, bare = np.median([[seconds("ours"), seconds("bare")] for _ in range(REPEATS)], axis=0)
        report("load, to that of its data alone", ours / bare, note=f"{ours:.2f} s")
        for name, action in ACTIONS.items():
            report(f"seconds for {name}", statistics.median(seconds("ours", action) for _ in range(REPEATS)), most=0.3)


if __name__ == "__main__":
    main()
