"""The card that says what a model is, what it was trained on and how well it did."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError
from ps_tools.models.calibration import Calibration

FORMAT_VERSION = 1
CARD_FILE = "card.json"
BUILTIN_FOLDER = Path(__file__).parent / "builtin"
BUILTIN_VIEWS = ("text", "abstract")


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

    def to_record(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **vars(self), "calibration": self.calibration.to_record()}

    def save(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(json.dumps(self.to_record(), indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Card":
        path = folder / CARD_FILE
        if not path.is_file():
            raise PsError(f"{folder} is not a model: it has no {CARD_FILE}. Make one with ps-train.")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise PsError(f"{folder} is in format {stored['format_version']}, from a newer ps-tools. Upgrade.")
            known = {name: value for name, value in stored.items() if name in cls.__dataclass_fields__}
            known["calibration"] = Calibration.from_record(stored["calibration"])
            return cls(**known)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PsError(f"{path} is damaged ({error!r}). Copy or train the model again.") from None

    def track_record(self) -> str:
        """How often the model is right, in one plain line."""
        measured = self.results.get("held_out") or self.results.get("out_of_fold")
        if not measured:
            return f"How often {self.name} is right has not been measured."
        line = (
            f"{self.name} got above/below right {measured['balanced_accuracy']:.0%} of the time on "
            f"{measured['n']:,} held-out {measured['papers']} papers; a coin gets 50%."
        )
        return line + (" Unverified on newer papers." if self.drift else "")


def builtin_cards() -> list[Card]:
    return [Card.load(BUILTIN_FOLDER / view) for view in BUILTIN_VIEWS]
