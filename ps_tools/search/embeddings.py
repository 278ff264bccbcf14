"""Retrieval by a sentence-embedding model. The first query of a corpus keeps its vectors for the later ones."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ps_tools.llm.questions import fingerprint
from ps_tools.papers import RULES_VERSION
from ps_tools.records.atomic import atomic_file
from ps_tools.records.paths import absolute
from ps_tools.records.private import private_file
from ps_tools.search.index import Hits, Index
from ps_tools.search.vectors import PROBE, Vector, are_alike, load_model, paper_vectors

# The format of the vector store, which is keyed by text and so outlives an index.
_STORE_VERSION = 2


class Embeddings:
    """A retriever that holds the embedding of every paper in an index."""

    def __init__(self, name: str, index: Index, folder: Path) -> None:
        self._model = load_model(name)
        key = f"{_STORE_VERSION}-{fingerprint(absolute(name) if Path(name).is_dir() else name)}"
        file = index.path and index.path.with_suffix(f".{fingerprint(key, RULES_VERSION)}.npy")
        # Row 0 of the matrix is the probe's vector as a query, and the others are the index's rows.
        probe = self._embed(PROBE)
        with suppress(OSError, ValueError, EOFError):
            if file and are_alike((kept := np.load(file, mmap_mode="r"))[0], probe):
                self._matrix: Vector = kept
                return
        self._matrix = np.array([probe, *paper_vectors(self._model, index.papers(), folder / f"vectors-{key}.sqlite")])
        if file:
            with atomic_file(private_file(file)) as opened:
                np.save(opened, self._matrix)

    def _embed(self, query: str) -> Vector:
        text = query.encode(errors="replace").decode()
        return np.asarray(
            self._model.encode_query(text, normalize_embeddings=True, show_progress_bar=False), np.float32
        )

    def search(self, query: str, top: int) -> Hits:
        """Return the `top` papers by cosine similarity to the query."""
        scores = self._matrix[1:] @ self._embed(query)
        return [(int(at) + 1, float(scores[at])) for at in np.argsort(-scores, kind="stable")[:top]]
