"""The card that says what a model is, what it was trained on and how well it did."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError
from ps_tools.models.calibration import DEFAULT_BASE_RATE, Calibration
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, without
from ps_tools.records.json_files import refuse_newer_format

FORMAT_VERSION = 2
CARD_FILE = "card.json"
LOG_FILE = "log.jsonl"
UNFINISHED = "unfinished"
"""The folder, inside a model's, that holds its checkpoints while it trains."""
BUILTIN_FOLDER = Path(__file__).parent / "builtin"
BUILTIN_VIEWS = ("text", "abstract")
BUILTIN_MODELS = {"builtin": BUILTIN_FOLDER} | {f"builtin-{view}": BUILTIN_FOLDER / view for view in BUILTIN_VIEWS}


@dataclass(frozen=True)
class Card:
    name: str
    """What a scored record's `model` says."""
    kind: str
    view: str
    calibration: Calibration
    prompt: dict[str, str] | None = None
    trained_on: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    drift: dict[str, Any] | None = None
    """Under `offsets`, what is added to the log-odds of each year's papers."""
    training_papers: str = ""
    """Their fingerprints."""

    @property
    def identity(self) -> dict[str, str]:
        """The fields by which a score names this model."""
        fingerprint = self.calibration.model_fingerprint
        return {"model": self.name} | ({"model_fingerprint": fingerprint} if fingerprint else {})

    def summary(self) -> dict[str, Any]:
        """The card as a command writes it."""
        return without(self.to_record(), ["training_papers"])

    def to_record(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **vars(self), "calibration": self.calibration.to_record()}

    def save(self, folder: Path) -> None:
        with atomic_file(folder / CARD_FILE) as file:
            file.write(json.dumps(self.to_record(), indent=2).encode() + b"\n")

    @classmethod
    def load(cls, folder: Path) -> "Card":
        path = folder / CARD_FILE
        if not path.is_file():
            raise PsError(f"{folder} is not a model: it has no {CARD_FILE}. Make one with ps-train.")
        return cls.parse(path.read_bytes(), path)

    @classmethod
    def parse(cls, text: str | bytes, path: Path) -> "Card":
        try:
            stored = json.loads(text)
            refuse_newer_format(stored["format_version"], FORMAT_VERSION, path)
            known = {name: value for name, value in stored.items() if name in cls.__dataclass_fields__}
            known["calibration"] = Calibration.from_record(stored["calibration"])
            if stored["format_version"] == 1 and (drift := stored.get("drift")):
                last = drift["applies_after"]
                known["drift"] = drift | {"offsets": {str(last): 0.0, str(last + 1): drift["offset"]}}
            base64.b64decode(known.get("training_papers", ""), validate=True)
            return cls(**known)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PsError(f"{path} is damaged ({error!r}). Copy or train the model again.") from None

    def seeing(self, view: str | None) -> "Card":
        return self if view in (None, self.view) else self.variant(str(view), str(view), self.prompt)

    def variant(self, label: str, view: str, prompt: dict[str, str] | None) -> "Card":
        """For another input than the model's own, for which neither its calibration nor its results hold."""
        plain = plain_card(f"{self.name}:{label}", self.kind, view, prompt, self.calibration.base_rate)
        if rate := self.settings.get("natural_rate"):
            plain = replace(plain, calibration=plain.calibration.trained_at(rate))
        return replace(plain, settings=self.settings, training_papers=self.training_papers)

    @property
    def reasons(self) -> bool:
        """Whether it writes its reasoning before it decides, as a model from GRPO does."""
        return "think" in (self.prompt or {})

    @property
    def is_published_form(self) -> bool:
        """Whether it was trained on the published corpus's own form of a paper, and not on ps-render's."""
        return "form" in (self.prompt or {})

    @property
    def measured(self) -> dict[str, Any] | None:
        """Its results on papers that it was not trained on."""
        return self.results.get("held_out") or self.results.get("out_of_fold") or self.results.get("validation")

    def similar_scores(self, log_odds: float) -> dict[str, Any] | None:
        """How many held-out papers there were in this score's tenth, and how many of them were accepted."""
        if not self.measured or not (tenths := self.measured.get("by_score")):
            return None
        own = next((tenth for tenth in tenths if log_odds <= tenth["up_to"]), tenths[-1])
        rate = self.measured["accepts"] / self.measured["n"]
        return {"papers": self.measured["papers"], "n": own["n"], "accepts": own["accepts"], "sample_rate": rate}

    def track_record(self) -> str:
        """How often the model is right, in one plain line."""
        line = self._accuracy()
        if "quant" not in self.settings or not self.results:
            return line
        if check := self.results.get("export_check"):
            return f"{line} Its export moved {check['n']:,} scores by at most {check['largest_change']:.2g} log-odds."
        return f"{line} That was before its export to {self.settings['quant']}, which is unchecked."

    def _accuracy(self) -> str:
        measured = self.measured
        if not measured and (published := self.results.get("published")):
            return (
                f"By its authors' report, {self.name} got above/below right {published['balanced_accuracy']:.0%} of the "
                f"time on held-out {published['papers']} papers; a coin gets 50%. Unverified with ps-tools' rendering."
            )
        if not measured:
            return f"How often {self.name} is right has not been measured."
        line = (
            f"{self.name} got above/below right {measured['balanced_accuracy']:.0%} of the time on "
            f"{measured['n']:,} held-out {measured['papers']} papers; a coin gets 50%."
        )
        if measured.get("implied_rejects"):
            line += " Their rejects were implied, and not on record."
        if allowed := self.trained_on.get("audit", {}).get("leaks_allowed"):
            line += f" Its papers leak their decisions ({', '.join(allowed)}), so that may be too good."
        return line + (" Unverified on newer papers." if self.drift else "")


def plain_card(
    name: str, kind: str, view: str, prompt: dict[str, str] | None, base_rate: float = DEFAULT_BASE_RATE
) -> Card:
    """For a model about which nothing is known."""
    return Card(name, kind, view, Calibration(name, base_rate, 0), prompt)


def builtin_cards() -> list[Card]:
    return [Card.load(BUILTIN_FOLDER / view) for view in BUILTIN_VIEWS]


def earlier_builtin_cards() -> list[Card]:
    """Those of weights that are no longer shipped, for the scores that users have stored."""
    return [Card.parse(path.read_bytes(), path) for path in sorted((BUILTIN_FOLDER / "earlier").glob("*.json"))]


def all_builtin_cards() -> list[Card]:
    return builtin_cards() + earlier_builtin_cards()


def card_for(scored: Record, cards: Iterable[Card]) -> Card | None:
    """That of the model, and the weights, that gave a score."""
    return next((card for card in cards if card.calibration.fits(scored)), None)
