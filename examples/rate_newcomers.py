"""Rate newcomers from Python, on the simulated tournament. Needs no key."""

import tempfile
from pathlib import Path

from ps_tools.ranking.frozen import Frozen
from ps_tools.ranking.fuse import fuse_ratings
from ps_tools.ranking.newcomers import rate_from_orderings
from ps_tools.ranking.ratings import fit_ratings
from ps_tools.records.reading import Reader
from ps_tools.records.writing import save_records


def read(name: str):
    return Reader(strict=True).read([Path(__file__).parent / "tournament" / f"{name}.jsonl"])


with tempfile.TemporaryDirectory() as folder:
    save_records(fuse_ratings(fit_ratings(read("orderings"))), Path(folder, "frozen.jsonl"))
    frozen = Frozen.load(Path(folder, "frozen.jsonl"))

for paper in rate_from_orderings(read("newcomers"), frozen, read("newcomer-orderings")):
    low, high = paper["percentile_ci"]
    print(f"{paper['title']}: percentile {paper['percentile']:.0f} (95% interval {low:.0f} to {high:.0f})")
