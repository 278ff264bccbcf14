"""A linear model's features and weights, and the file that holds them."""

import math
import zipfile
import zlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ps_tools.errors import PaperError, PsError
from ps_tools.models.linear.probe import probe_features
from ps_tools.models.linear.prose import READING, Prose, read_prose
from ps_tools.models.scorer import Paper
from ps_tools.stats import Floats, Ints

WEIGHTS_FILE = "weights.npz"
# No single count may carry a paper, however extreme it is.
PROBE_LIMIT = 3.0
ABSTRACT_SCORE = "score of the title and abstract"


@dataclass(frozen=True)
class Features:
    """A linear model's input for one paper: its prose and its probe features."""

    prose: Prose
    probe: dict[str, float]

    @classmethod
    def of(cls, paper: Paper, view: str, reading: int = READING) -> "Features":
        if view == "abstract":
            if not paper.abstract:
                raise PaperError("no_abstract", "no abstract was found", "give the record an `abstract` and no `text`")
            return cls(read_prose(f"{paper.title}\n\n{paper.abstract}", reading, keep_all=True), {})
        if not paper.text:
            raise PaperError(
                "no_text", "this model reads the full text", "give a `pdf` or a `text`, or use builtin-abstract"
            )
        prose = read_prose(paper.text, reading)
        return cls(prose, probe_features(paper.title, paper.abstract, prose, reading))


def standardized(probe: Floats, means: Floats, scales: Floats) -> Floats:
    """Convert probe features to clipped z-scores. A missing feature counts as the mean."""
    return np.nan_to_num(np.clip((probe - means) / scales, -PROBE_LIMIT, PROBE_LIMIT))


class Refits(NamedTuple):
    """How the weights differ when they are fitted to random halves of the papers. Each has a column for each half.

    A fit to half of the papers is about as far from the whole's as a fit to as many other papers would be.
    """

    term_weights: np.ndarray
    probe_weights: Floats
    bias: Floats


@dataclass(frozen=True)
class Weights:
    """log-odds = bias + term_weights · unit-length TF-IDF + probe_weights · standardized probe."""

    terms: list[str]
    idf: Floats
    term_weights: Floats
    probe_names: list[str]
    probe_means: Floats
    probe_scales: Floats
    probe_weights: Floats
    bias: float
    probe_quantiles: Floats
    """The quantiles of each probe feature over the training papers, in a hundred rows."""
    reading: int = 1
    abstract_model: "Weights | None" = None
    """A model of the title and abstract, whose score is one of the probe's features."""

    refits: "Refits | None" = None
    accept_medians: Floats | None = None
    """Each probe feature's median among the accepted training papers."""
    typical_terms: float = 0.0
    """What the words add for the average training paper."""

    def features_of(self, paper: Paper, view: str) -> Features:
        features = Features.of(paper, view, self.reading)
        if not self.abstract_model:
            return features
        return replace(features, probe=features.probe | {ABSTRACT_SCORE: self.abstract_model.abstract_score(paper)})

    def abstract_score(self, paper: Paper) -> float:
        return self.log_odds(self.features_of(paper, "abstract")) if paper.abstract else math.nan

    @cached_property
    def column_of(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))

    def log_odds(self, features: Features) -> float:
        return self.log_odds_and_spread(features)[0]

    def log_odds_and_spread(self, features: Features) -> tuple[float, float | None]:
        """Return the log-odds, and their standard deviation over the refits or None if there are none."""
        (columns, values), probe = self._term_values(features), self._probe_values(features)
        log_odds = float(self.bias + (values * self.term_weights[columns]).sum() + (probe * self.probe_weights).sum())
        if not self.refits:
            return log_odds, None
        from_terms = values @ self.refits.term_weights[columns].astype(float)
        changes = from_terms + probe @ self.refits.probe_weights + self.refits.bias
        return log_odds, float(np.sqrt(np.mean(changes**2)))

    def term_contributions(self, features: Features) -> tuple[Ints, Floats]:
        """Return the indices in `terms` of the paper's known terms, and what each adds to the log-odds."""
        columns, values = self._term_values(features)
        return columns, values * self.term_weights[columns]

    def probe_contributions(self, features: Features) -> Floats:
        return np.asarray(self._probe_values(features) * self.probe_weights)

    def _term_values(self, features: Features) -> tuple[Ints, Floats]:
        terms = features.prose.terms
        columns = np.fromiter(map(self.column_of.get, terms, repeat(-1)), np.int64, len(terms))
        counts = np.fromiter(terms.values(), float, len(terms))[columns >= 0]
        columns = columns[columns >= 0]
        values = (1 + np.log(counts)) * self.idf[columns]
        return columns, values / (np.linalg.norm(values) or 1)

    def _probe_values(self, features: Features) -> Floats:
        probe = np.array([features.probe[name] for name in self.probe_names], float)
        return standardized(probe, self.probe_means, self.probe_scales) if self.probe_names else probe

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), Weights):
                arrays |= {f"{field.name}.{name}": array for name, array in value._arrays().items()}
            elif isinstance(value, Refits):
                arrays |= {f"{field.name}.{name}": array.astype(np.float16) for name, array in value._asdict().items()}
            elif isinstance(value, list):
                arrays[field.name] = np.frombuffer("\n".join(value).encode(), np.uint8)
            elif value is not None:
                arrays[field.name] = np.asarray(value, np.float32)
        return arrays

    @classmethod
    def _from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Weights":
        def part(prefix: str) -> dict[str, np.ndarray]:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        values: dict[str, Any] = {name: array.astype(float) for name, array in arrays.items() if "." not in name}
        values |= {name: arrays[name].tobytes().decode().splitlines() for name in ("terms", "probe_names")}
        values |= {name: float(arrays[name]) for name in ("bias", "typical_terms") if name in arrays}
        values["reading"] = int(arrays.get("reading", 1))
        if abstract_model := part("abstract_model."):
            values["abstract_model"] = cls._from_arrays(abstract_model)
        if refits := part("refits."):
            values["refits"] = Refits(**refits)
        return cls(**values)

    def content(self) -> bytes:
        """Return the bytes of all the arrays, from which the model's fingerprint is made."""
        return b"".join(array.tobytes() for array in self._arrays().values())

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / WEIGHTS_FILE, allow_pickle=False, **self._arrays())

    @classmethod
    def load(cls, folder: Path) -> "Weights":
        try:
            with (folder / WEIGHTS_FILE).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                return cls._from_arrays(dict(stored))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise PsError(f"{folder / WEIGHTS_FILE} cannot be read ({error}). Copy or train the model again.") from None
