"""A query over the real abstracts, once they are indexed, against the command's own start-up.

With a second argument, the name of an embedding model, that is timed too. Embedding the corpus takes a long while.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ENVIRONMENT, data_folder, median_seconds, read_jsonl, report

QUERIES = ["speculative decoding", "learning neural network models from data with better training performance"]


def shell(command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as scratch:
    corpus, one = Path(scratch, "scored.jsonl"), Path(scratch, "one.jsonl")
    shell(f"ps-score {data_folder() / 'iclr-abstracts.jsonl.gz'} -q --max-errors 0.01 -o {corpus}")
    one.write_text(corpus.read_text().partition("\n")[0])
    print(f"{len(read_jsonl(corpus)):,} abstracts, {corpus.stat().st_size / 1e6:.0f} MB")
    for retriever in ["bm25", *sys.argv[2:]]:
        search = f"ps-rerank -q --retriever {retriever} --out-dir {scratch}"
        report(f"{retriever}: seconds to index", shell(f"{search} {corpus} --query a"))
        commands = {query: f"{search} {corpus} --query '{query}'" for query in QUERIES}
        commands |= {"--help": "ps-rerank --help", "a corpus of one paper": f"{search} {one} --query a"}
        seconds = median_seconds(commands, 15)
        for query in QUERIES:
            for peer in ("--help", "a corpus of one paper"):
                report(
                    f"{retriever}: {query!r}, to {peer}",
                    seconds[query] / seconds[peer],
                    most=2,
                    note=f"{seconds[query]:.2f} s",
                )
