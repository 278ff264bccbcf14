"""The papers' vectors, by sentence-transformers. They are kept by text, so a rescored corpus is not embedded again."""

import hashlib
import os
import sqlite3
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ps_tools.errors import PsError
from ps_tools.extras import require_extra
from ps_tools.hub_errors import explain_hub_errors
from ps_tools.models.language.hub import is_hub_name
from ps_tools.papers.render import SUMMARY_FIELDS, cleaned_summary
from ps_tools.progress import step
from ps_tools.records.fields import Record
from ps_tools.records.private import private_file
from ps_tools.search.index import searched_text

Vector = NDArray[np.float32]

PROBE = "A sentence whose vector shows whether the model is still the same."
_TEXTS_PER_SAVE = 256


def are_alike(one: Vector, other: Vector) -> bool:
    """Return whether two unit vectors are equal but for rounding."""
    return one.shape == other.shape and bool(one @ other > 0.9999)


def load_model(name: str) -> Any:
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
    with explain_hub_errors(f"load {name}"):
        return SentenceTransformer(name, trust_remote_code=False, model_kwargs={"use_safetensors": True})


def paper_vectors(model: Any, papers: Iterable[Record], path: Path) -> list[Vector]:
    """Return the embedding of each paper's anonymized summary, using the cache at `path`."""
    texts = list(map(_anonymized_text, papers))
    try:
        with closing(sqlite3.connect(private_file(path), timeout=60)) as store:
            return _cached_vectors(model, store, texts)
    except sqlite3.Error as error:
        raise PsError(f"cannot use {path} ({error}). Make room, or delete it.") from None


def _embed(model: Any, texts: list[str]) -> Any:
    return model.encode_document(texts, normalize_embeddings=True, show_progress_bar=False).astype(np.float32)


def _cached_vectors(model: Any, store: sqlite3.Connection, texts: list[str]) -> list[Vector]:
    """Return each text's vector, and embed and store those that are missing. A changed model empties the store."""
    store.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")
    cached = {digest: np.frombuffer(vector, np.float32) for digest, vector in store.execute("SELECT * FROM vectors")}
    earlier = cached.get(_digest(PROBE))
    if earlier is None or not are_alike(earlier, _embed(model, [PROBE])[0]):
        store.execute("DELETE FROM vectors")
        cached = {}
    # Texts of like length share a batch, which wastes less on padding.
    missing = sorted((text for text in dict.fromkeys(texts) if _digest(text) not in cached), key=len)
    if not cached:
        missing.insert(0, PROBE)
    for start in range(0, len(missing), _TEXTS_PER_SAVE):
        chunk = missing[start : start + _TEXTS_PER_SAVE]
        embedded = dict(zip(map(_digest, chunk), _embed(model, chunk), strict=True))
        store.executemany(
            "REPLACE INTO vectors VALUES (?, ?)", ((key, vector.tobytes()) for key, vector in embedded.items())
        )
        store.commit()
        cached |= embedded
        step("Embedding", start + len(chunk), len(missing))
    return [cached[_digest(text)] for text in texts]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _anonymized_text(record: Record) -> str:
    cleaned = cleaned_summary(record | {name: str(record[name]) for name in SUMMARY_FIELDS if record.get(name)})
    return searched_text(record | cleaned).encode(errors="replace").decode()
