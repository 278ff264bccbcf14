"""The card that says what a model is, what it was trained on and how well it did."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError
from ps_tools.models.calibration import DEFAULT_BASE_RATE, Calibration
from ps_tools.records.atomic import atomic_file
from ps_tools.records.fields import Record, without
from ps_tools.records.json_files import refuse_newer_format

FORMAT_VERSION = 3
CARD_FILE = "card.json"
LOG_FILE = "log.jsonl"
UNFINISHED = "unfinished"
"""The folder, inside a model's, that holds its checkpoints while it trains."""
BUILTIN_FOLDER = Path(__file__).parent / "builtin"
BUILTIN_VIEWS = ("text", "abstract")
BUILTIN_MODELS = {"builtin": BUILTIN_FOLDER} | {f"builtin-{view}": BUILTIN_FOLDER / view for view in BUILTIN_VIEWS}
_YEARS_OF_PAPERS = re.compile(r"\b\d{4}(?:-\d{4})?$")


@dataclass(frozen=True)
class Card:
    """A model's description: its input, calibration, training data and results."""

    name: str
    """The value of `model` in the records that it scores."""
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
    """The fingerprints of the training papers, packed into one base64 string."""

    @property
    def identity(self) -> dict[str, str]:
        """Return the fields that identify this model in a scored record."""
        fingerprint = self.calibration.model_fingerprint
        return {"model": self.name} | ({"model_fingerprint": fingerprint} if fingerprint else {})

    def summary(self) -> dict[str, Any]:
        """Return the card as a command prints it, without the training papers' fingerprints."""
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
        """Parse a card's JSON, and migrate an older format. `path` names the file in errors."""
        try:
            stored = json.loads(text)
            refuse_newer_format(stored["format_version"], FORMAT_VERSION, path)
            values = {name: value for name, value in stored.items() if name in cls.__dataclass_fields__}
            values["calibration"] = Calibration.from_record(stored["calibration"])
            if stored["format_version"] == 1 and (drift := stored.get("drift")):
                last = drift["applies_after"]
                values["drift"] = drift | {"offsets": {str(last): 0.0, str(last + 1): drift["offset"]}}
            base64.b64decode(values.get("training_papers", ""), validate=True)
            return cls(**values)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PsError(f"{path} is damaged ({error!r}). Copy or train the model again.") from None

    def seeing(self, view: str | None) -> "Card":
        """Return the card for reading `view`: this one, or a variant if the model was trained on another view."""
        return self if view in (None, self.view) else self.variant(str(view), str(view), self.prompt)

    def variant(self, label: str, view: str, prompt: dict[str, str] | None) -> "Card":
        """Return a card for another input than the model was trained on, without its calibration and results."""
        plain = plain_card(f"{self.name}:{label}", self.kind, view, prompt, self.calibration.base_rate)
        if rate := self.settings.get("natural_rate"):
            plain = replace(plain, calibration=plain.calibration.trained_at(rate))
        return replace(plain, settings=self.settings, training_papers=self.training_papers)

    @property
    def reasons(self) -> bool:
        """Return whether the model writes its reasoning before it decides, as a model from GRPO does."""
        return "think" in (self.prompt or {})

    @property
    def is_published_form(self) -> bool:
        """Return whether the model was trained on the published corpus's format, and not on ps-render's."""
        return "form" in (self.prompt or {})

    @property
    def measured(self) -> dict[str, Any] | None:
        """Return the model's results on papers that it was not trained on, if any were measured."""
        return self.results.get("held_out") or self.results.get("out_of_fold") or self.results.get("validation")

    @property
    def venue(self) -> str | None:
        """Return the venue of the training papers, such as ICLR, or None if it is not known."""
        name = _YEARS_OF_PAPERS.sub("", str(self.trained_on.get("papers") or "")).strip()
        return name if name and name != "labelled" else None

    def track_record(self) -> str:
        """Say in one line how often the model is right."""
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
        if measured.get("others_rho") is not None:
            line += (
                f" It agrees with a paper's other reviewers at ρ {measured['others_rho']:.2f}, "
                f"and one reviewer does at {measured['reviewer_rho']:.2f}."
            )
        if measured.get("implied_rejects"):
            line += " Their rejects were implied, and not on record."
        if allowed := self.trained_on.get("audit", {}).get("leaks_allowed"):
            line += f" Its papers leak their decisions ({', '.join(allowed)}), so that may be too good."
        return line + (" Unverified on newer papers." if self.drift else "")


def plain_card(
    name: str, kind: str, view: str, prompt: dict[str, str] | None, base_rate: float = DEFAULT_BASE_RATE
) -> Card:
    """Return a card with no fitted calibration and no results, for a model that comes without one."""
    return Card(name, kind, view, Calibration(name, base_rate, 0), prompt)


def builtin_cards() -> list[Card]:
    return [Card.load(BUILTIN_FOLDER / view) for view in BUILTIN_VIEWS]


def earlier_builtin_cards() -> list[Card]:
    """Load the cards of built-in weights that are no longer shipped, for scores that users have stored."""
    return [Card.parse(path.read_bytes(), path) for path in sorted((BUILTIN_FOLDER / "earlier").glob("*.json"))]


def all_builtin_cards() -> list[Card]:
    return builtin_cards() + earlier_builtin_cards()


def card_for(scored: Record, cards: Iterable[Card]) -> Card | None:
    """Return the card of the model and the weights that scored a record, or None."""
    return next((card for card in cards if card.calibration.fits(scored)), None)
