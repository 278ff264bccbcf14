"""Time and memory of ps-pl-fit as a whole process, against choix in the same run. The tournaments are simulated."""

import json
import tempfile
from pathlib import Path
from shlex import join

import numpy as np
from harness import median_seconds, peak_megabytes, report

CHOIX = """
import choix, json, sys
rankings = [[int(name) for name in json.loads(line)["ranking"]] for line in open(sys.argv[1])]
choix.{}(int(sys.argv[2]), rankings, alpha=0.5)
"""


def write_tournament(path: Path, size: int) -> None:
    random = np.random.default_rng(0)
    truth = random.normal(size=size)
    with path.open("w") as file:
        for _ in range(10):
            order = random.permutation(size)
            noisy = truth + random.gumbel(size=size)
            for batch in np.array_split(order, -(-size // 6)):
                file.write(json.dumps({"ranking": list(map(str, batch[np.argsort(-noisy[batch])]))}) + "\n")


def main() -> None:
    fixed = {}
    with tempfile.TemporaryDirectory() as folder:
        for size, peer, least in ((1900, "opt_rankings", 30), (19_000, "mm_rankings", 4), (190_000, None, 0)):
            path = Path(folder, f"{size}.jsonl")
            write_tournament(path, size)
            fit = ["ps-pl-fit", "-q", str(path), "--prior-sd"]
            seconds = median_seconds({"fixed": join([*fit, "1"]), "auto": join([*fit, "auto"])}, 3 if peer else 1)
            fixed[size] = seconds["fixed"]
            if peer:
                theirs = median_seconds({peer: join(["python", "-c", CHOIX.format(peer), str(path), str(size)])}, 1)[
                    peer
                ]
                report(
                    f"{size:,} papers, choix {peer} / ours",
                    theirs / fixed[size],
                    least=least,
                    note=f"ours {fixed[size]:.2f} s",
                )
            report(f"{size:,} papers, auto / fixed prior", seconds["auto"] / fixed[size], most=4)
        report("190,000 papers / 19,000, time", fixed[190_000] / fixed[19_000], most=15, note=f"{fixed[190_000]:.1f} s")
        report("190,000 papers, peak MB", peak_megabytes([*fit, "1"]), most=1500)


if __name__ == "__main__":
    main()
