"""The eight checkpoints published with the PaperScorer paper, and the figures that it gives for them."""

from dataclasses import dataclass
from pathlib import Path

from ps_tools.models.calibration import Calibration
from ps_tools.models.card import Card
from ps_tools.models.language.prompt import GENERAL_PROMPT, ICLR_PROMPT
from ps_tools.records.fields import Record


@dataclass(frozen=True)
class Published:
    """A published checkpoint."""

    corpus: str
    input: str
    size: str
    temperature: float | None = None
    accuracy: float | None = None
    """The accuracy on the balanced test set of its corpus. The AUC is from the same set."""
    auc: float | None = None

    @property
    def alias(self) -> str:
        return f"{self.corpus}-{self.input}-{self.size}".lower()

    @property
    def hub_name(self) -> str:
        return f"skonan/paperscorer-{self.size}-{self.input}-{'openreview-iclr' if self.corpus == 'ICLR' else 'arxiv'}"

    def card(self) -> Card:
        prompt, base_rate = (ICLR_PROMPT, 0.31) if self.corpus == "ICLR" else (GENERAL_PROMPT, 0.23)
        figures = {"papers": self.corpus, "balanced_accuracy": self.accuracy, "auc": self.auc}
        return Card(
            self.alias,
            "transformers",
            "text" if self.input == "text" else "pages",
            Calibration(self.alias, base_rate, 0, temperature=self.temperature or 1.0),
            prompt | {"form": f"published-{self.corpus.lower()}"},
            trained_on={"papers": self.corpus},
            results={"published": figures} if self.accuracy else {},
        )

    def listing(self) -> Record:
        """Return the model's record for `ps-score --list-models`."""
        return {
            "model": self.alias,
            "view": self.card().view,
            "hub_name": self.hub_name,
            "download_gb": _GIGABYTES[self.input, self.size],
            "temperature": self.temperature,
            "papers": self.corpus,
            "balanced_accuracy": self.accuracy,
            "auc": self.auc,
            "figures": "published",
        }


# They are stored in fp32.
_GIGABYTES = {("text", "3b"): 13.6, ("text", "7b"): 30.5, ("vision", "3b"): 16.3, ("vision", "7b"): 33.2}

# Table 3 and Figure 6a. The paper's 3B arXiv rows are for a smaller training set, so they are not given here.
PUBLISHED = (
    Published("ICLR", "text", "3b", accuracy=0.671),
    Published("ICLR", "text", "7b", 1.14, 0.660, 0.721),
    Published("ICLR", "vision", "3b", accuracy=0.671),
    Published("ICLR", "vision", "7b", 1.25, 0.683, 0.736),
    Published("arXiv", "text", "3b"),
    Published("arXiv", "text", "7b", 1.46, 0.742, 0.815),
    Published("arXiv", "vision", "3b"),
    Published("arXiv", "vision", "7b", 1.50, 0.775, 0.843),
)


def published_as(name: str) -> Published | None:
    """Return the published checkpoint with this alias or hub name, or None."""
    return next((model for model in PUBLISHED if name.lower() in (model.alias, model.hub_name)), None)


def published_in(folder: Path) -> Published | None:
    """Recognize a published checkpoint by the name of its folder, as git or the hub's cache names it."""
    names = (name.lower().removeprefix("models--skonan--") for name in folder.absolute().parts[-3:][::-2])
    return next(filter(None, (published_as(f"skonan/{name}") for name in names)), None)
