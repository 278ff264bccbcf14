"""What each part of the built-in text model adds, and what other parts would.

Each paper is predicted from all the others, at fixed settings. Ridge regression gives that in closed form.
"""

import numpy as np
from harness import data_folder, read_jsonl
from scipy.linalg import inv
from scipy.stats import zscore

from ps_tools.models.card import BUILTIN_FOLDER
from ps_tools.models.linear.probe import is_steady
from ps_tools.models.linear.weights import Weights
from ps_tools.records.labels import Skipped
from ps_tools.stats.metrics import plain_auc
from ps_tools.stats.reviewers import reviewer_agreement
from ps_tools.training.ridge.cells import centred, rank_correlation
from ps_tools.training.ridge.fit import Design
from ps_tools.training.ridge.term_counts import read_corpus
from ps_tools.training.screening import Screen

PENALTY, PROBE_SHARE, ABSTRACT_WEIGHT = 1.8, 0.05, 0.04
_CLEAN = ("iclr-2018-2023-texts", "iclr-2024-texts-1", "iclr-2024-texts-2")
_LEAKY = ("iclr-2024-2025-leaky-texts", "iclr-2025-2026-leaky-texts")
_TERMS_AT_A_TIME = 5000


def main() -> None:
    data = data_folder()
    clean, leaky = (
        [paper for name in names for paper in read_jsonl(data / f"{name}.jsonl.gz")] for names in (_CLEAN, _LEAKY)
    )
    # A second version of a paper would predict the first.
    ids = {paper["id"] for paper in clean}
    leaky = [paper for paper in leaky if paper["id"] not in ids]
    corpus = read_corpus([(clean, False), (leaky, True)], "text", Skipped(), Screen())
    design = Design(corpus, np.ones(len(corpus.labels), bool))
    abstract_model = Weights.load(BUILTIN_FOLDER / "text").abstract_model
    abstract = np.nan_to_num(
        zscore([abstract_model.abstract_score(each) for each in corpus.summaries], nan_policy="omit")
    )
    of_2024, older, newer = ~corpus.leaky & (corpus.years == 2024), corpus.years < 2024, corpus.years > 2024
    ratings = [label["ratings"] for label, chosen in zip(corpus.labels, of_2024, strict=True) if chosen]

    def row(name: str, gram: np.ndarray, added: np.ndarray | float = 0) -> None:
        # The last term gives each cell a level of its own.
        inverse = inv(
            gram + PENALTY * np.eye(len(gram), dtype="f4") + np.float32(10) * (corpus.cells[:, None] == corpus.cells)
        )
        scores = centred(design.target - inverse @ design.target / np.diag(inverse) + added, corpus.cells)
        figures = [
            reviewer_agreement(scores[of_2024], ratings).others_rho,
            *(plain_auc(scores[rows], corpus.accepted[rows]) for rows in (of_2024, older)),
            rank_correlation(scores[newer], corpus.ratings[newer], corpus.cells[newer]),
        ]
        print(f"{name:42}", *(f"{value:12.3f}" for value in figures), flush=True)

    def kernel(features: np.ndarray) -> np.ndarray:
        within = centred(features, corpus.cells).astype("f4")
        return PROBE_SHARE * within @ within.T / features.shape[1]

    print(f"{'':42}", *(f"{name:>12}" for name in ("ρ 2024", "AUC 2024", "AUC 2018-23", "ρ 2025-26")))
    terms = design.terms.astype("f4").tocsc()
    blocks = (terms[:, at : at + _TERMS_AT_A_TIME].toarray() for at in range(0, terms.shape[1], _TERMS_AT_A_TIME))
    words = sum(block @ block.T for block in blocks)
    steady = design.probe[:, list(map(is_steady, corpus.probe_names))]
    added = ABSTRACT_WEIGHT * abstract
    row("words and word pairs", words)
    row("and the steady counts", words + kernel(steady))
    row("and the abstract model: the built-in", words + kernel(steady), added)
    row("with all the counts", words + kernel(design.probe), added)
    row("with the counts' squares too", words + kernel(steady) + kernel(zscore(steady**2)) / 4, added)


if __name__ == "__main__":
    main()
