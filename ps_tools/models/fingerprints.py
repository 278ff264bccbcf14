"""Store the fingerprints of a model's training papers and of its weights, and look papers up among them."""

import base64
import hashlib
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from ps_tools.papers.same_paper import FINGERPRINT_BYTES, PaperIndex


def pack_fingerprints(papers: Iterable[Iterable[str]]) -> str:
    """Pack the fingerprints of many papers into one string for a card, leaving out those of a shared template."""
    kept = sorted(PaperIndex(enumerate(papers)).groups())
    return base64.b64encode(bytes.fromhex("".join(kept))).decode()


def weights_fingerprint(content: bytes) -> str:
    """Return a short hash of the weights. It starts with a letter, so that no spreadsheet takes it for a number."""
    return "w" + hashlib.sha256(content).hexdigest()[:11]


class TrainingPapers:
    """The packed fingerprints of a model's training papers, for binary search."""

    def __init__(self, packed_fingerprints: str) -> None:
        self._packed = packed_fingerprints

    @cached_property
    def _sorted(self) -> bytes:
        return base64.b64decode(self._packed)

    def _at(self, place: int) -> bytes:
        return self._sorted[place * FINGERPRINT_BYTES : (place + 1) * FINGERPRINT_BYTES]

    def has_any(self, fingerprints: Iterable[str]) -> bool:
        places = range(len(self._sorted) // FINGERPRINT_BYTES)
        return any(
            self._at(bisect_left(places, digest, key=self._at)) == digest for digest in map(bytes.fromhex, fingerprints)
        )
