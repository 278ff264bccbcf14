"""A listing of 20,000 simulated submissions from the tests' stand-in, and title matching as the lists grow."""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from harness import ENVIRONMENT, peak_megabytes, report

from ps_tools.sources.labelling import Lists

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from services import LOGIN, OpenReview


def listing() -> None:
    with OpenReview() as site, tempfile.TemporaryDirectory() as scratch:
        for number in range(20_000):
            site.add(2026, "Reject" if number % 3 else "Accept (Poster)", stages=(), ratings=(2, 4, 6, 8))
        ENVIRONMENT.update(LOGIN, NO_PROXY="127.0.0.1")
        command = ["ps-fetch", "openreview", "--year", 2026, "--no-pdf", "--base-url", site.url, "--out-dir", scratch]
        report(
            "MB for a listing of 20,000 submissions with four reviews each",
            peak_megabytes([*command, "-q", "-o", os.devnull]),
            most=1000,
        )
        report("requests for it", len(site.requests), most=100)


def matching_seconds(size: int) -> float:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghij", k=7)) for _ in range(5000)]
    titles = [" ".join(rng.choices(words, k=9)) + r" in $\mathbb{R}^d$" * (number % 10 == 0) for number in range(size)]
    start = time.process_time()
    lists = Lists({"title": title.title(), "venue": "a", "year": 2024, "decision": "accept"} for title in titles)
    for title in titles:
        lists.label({"title": title, "venue": "a", "year": 2024})
    return time.process_time() - start


if __name__ == "__main__":
    listing()
    small, large = matching_seconds(40_000), matching_seconds(400_000)
    report("time to match 400,000 titles against as many, to 40,000", large / small, most=15, note=f"{large:.0f} s")
