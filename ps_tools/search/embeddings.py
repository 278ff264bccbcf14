"""Retrieval by a sentence-embedding model. Vectors are kept by text, so a rescored corpus is not embedded again."""

import hashlib
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ps_tools.errors import PsError, first_line
from ps_tools.extras import require_extra
from ps_tools.models.hub import is_hub_name
from ps_tools.papers.removal import clean_field
from ps_tools.papers.render import SUMMARY_FIELDS, authors_of, is_clean
from ps_tools.records.fields import Record
from ps_tools.records.paths import absolute
from ps_tools.search.index import INDEX_VERSION, Hits, Index, searched_text

_BETWEEN_SAVES = 256
_PROBE = "A sentence whose vector shows whether the model is still the same."


class Embeddings:
    def __init__(
        self, name: str, index: Index, folder: Path, step_done: Callable[[int, int], None] = lambda done, total: None
    ) -> None:
        self._model = _load(name)
        self._rows, texts = [], []
        for row, record in index.papers():
            self._rows.append(row)
            texts.append(_anonymized(record))
        folder.mkdir(parents=True, exist_ok=True)
        path = (
            folder / f"vectors-{INDEX_VERSION}-{_digest(absolute(name) if Path(name).is_dir() else name).hex()}.sqlite"
        )
        try:
            with closing(sqlite3.connect(path, timeout=60)) as store:
                self._vectors = self._stored(store, texts, step_done)
        except sqlite3.Error as error:
            raise PsError(f"cannot use {path} ({error}). Make room, or delete it.") from None

    def search(self, query: str, top: int) -> Hits:
        """By cosine."""
        if not self._rows:
            return []
        scores = self._vectors @ self._model.encode_query(
            query.encode(errors="replace").decode(), normalize_embeddings=True
        )
        return [(self._rows[at], float(scores[at])) for at in np.argsort(-scores, kind="stable")[:top]]

    def _embed(self, texts: list[str]) -> Any:
        return self._model.encode_document(texts, normalize_embeddings=True, show_progress_bar=False).astype(np.float32)

    def _stored(self, store: sqlite3.Connection, texts: list[str], step_done: Callable[[int, int], None]) -> Any:
        store.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")
        known = {digest: np.frombuffer(vector, np.float32) for digest, vector in store.execute("SELECT * FROM vectors")}
        probe, earlier = self._embed([_PROBE])[0], known.get(_digest(_PROBE))
        if earlier is None or earlier.shape != probe.shape or earlier @ probe < 0.9999:
            store.execute("DELETE FROM vectors")
            known = {}
        # Texts of like length share a batch, which wastes less on padding.
        missing = sorted((text for text in dict.fromkeys(texts) if _digest(text) not in known), key=len)
        missing = [_PROBE] * (not known) + missing
        for start in range(0, len(missing), _BETWEEN_SAVES):
            step_done(start, len(missing))
            chunk = missing[start : start + _BETWEEN_SAVES]
            made = dict(zip(map(_digest, chunk), self._embed(chunk), strict=True))
            store.executemany(
                "REPLACE INTO vectors VALUES (?, ?)", ((key, vector.tobytes()) for key, vector in made.items())
            )
            store.commit()
            known |= made
        return np.array([known[_digest(text)] for text in texts])


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:16]


def _anonymized(record: Record) -> str:
    raw = [name for name in SUMMARY_FIELDS if record.get(name) and not is_clean(record, name)]
    cleaned = {name: clean_field(str(record[name]), authors_of(record)) for name in raw}
    return searched_text(record | cleaned).encode(errors="replace").decode()


def _load(name: str) -> Any:
    if not Path(name).is_dir() and not is_hub_name(name):
        raise PsError(
            f"no retriever {name!r}. Give bm25, a model's folder, or a hub name such as sentence-transformers/all-MiniLM-L6-v2."
        )
    require_extra("search", "an embedding retriever")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers
    from sentence_transformers import SentenceTransformer

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        return SentenceTransformer(name, trust_remote_code=False, model_kwargs={"use_safetensors": True})
    except Exception as error:  # of the hub's client, or of whatever reads a damaged file
        raise PsError(f"cannot load {name} ({first_line(error)}). Check the name and the network.") from None
