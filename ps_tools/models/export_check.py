"""Measure how far an export's scores are from the original model's."""

import gc
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from ps_tools.errors import PsError, arg
from ps_tools.models.calibration import MIN_PER_CLASS, Calibration, fit_calibration
from ps_tools.models.card import Card
from ps_tools.models.scorer import Options, Scorer
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.papers.render import needs_rendering, with_view
from ps_tools.parallel.mapping import map_records
from ps_tools.progress import counted, log
from ps_tools.records.fields import Record, describe, has_failed, lookup, parse_decision
from ps_tools.records.labels import Skipped, named_split
from ps_tools.records.spool import Spool


class Check:
    """The papers on which an export is compared with its original."""

    def __init__(self, records: Iterable[Record], card: Card, max_tokens: int | None = None) -> None:
        """Render the papers once and spool them to disk, so that the two models can score them one after the other."""
        self._view = view = card.view
        self._max_tokens, self._skipped = max_tokens, Skipped()
        self._papers = Spool()
        work = partial(with_view, view=view, keeps_corpus=card.is_published_form)
        is_slow = partial(needs_rendering, view=view)
        for record in map_records(work, records, "export", isolate=is_slow):
            if has_failed(record):
                self._skipped.add(f"failed ({lookup(record, 'error.code')})")
            else:
                self._papers.append(record)
        self.count = len(self._papers)
        if not self.count:
            left_out = f" ({self._skipped})" if self._skipped.total else ""
            raise PsError(f"{arg('check')} has no paper with the {view}{left_out}.")

    def _scores(self, scorer: Scorer, progress_label: str) -> list[Record]:
        kept_fields = (
            "id",
            "model",
            "model_fingerprint",
            "log_odds",
            "decision",
            "split",
            "in_training",
            "training_rate",
            "error",
        )
        scored = counted(score_records(self._papers, scorer), progress_label, self.count)
        return [{name: record[name] for name in kept_fields if name in record} for record in scored]

    def run(
        self,
        original: str,
        export: Path,
        card: Card,
        tolerance: float,
        device: str,
    ) -> Card:
        """Score with both models, and return the card with the comparison and, given enough decisions, a new fit."""
        from ps_tools.models.hf.devices import release_memory
        from ps_tools.models.hf.transformer import transformer_scorer

        reference = transformer_scorer(original, Options(self._view, self._max_tokens, device=device), exact=True)
        precision = "fp32" if reference.dtype.itemsize == 4 else "bf16"
        if precision == "bf16":
            log.warning(
                "the original fits only in bf16, whose own rounding can move a score by 0.1 and counts as change"
            )
        originals = self._scores(reference, "Checking the original")
        reference_device = reference.device
        del reference
        gc.collect()
        release_memory(reference_device)
        scorer = load_scorer(export, max_tokens=self._max_tokens, device="cpu" if device == "cpu" else "auto")
        exports = self._scores(scorer, "Checking the export")
        pairs = []
        for before, after in zip(originals, exports, strict=True):
            if has_failed(before):
                self._skipped.add(f"that the original cannot score ({before['error']['code']})")
            elif has_failed(after):
                raise PsError(f"the export fails on {describe(after)}: {after['error']['message']}.")
            else:
                pairs.append((before, after))
        if not pairs:
            raise PsError(f"{arg('check')} has no paper that the original can score ({self._skipped}).")
        exact, exported = (np.array([record["log_odds"] for record in side]) for side in zip(*pairs, strict=True))
        self._skipped.report()
        changes = np.abs(exported - exact)
        # A temperature for papers that are cut short would not hold for whole ones.
        calibration = None if self._max_tokens else _refit_calibration([after for _, after in pairs], card.calibration)
        has_order = len(pairs) > 1 and np.ptp(exact) > 0 and np.ptp(exported) > 0
        check = {
            "n": len(pairs),
            "largest_change": float(changes.max()),
            "mean_change": float(changes.mean()),
            "rank_correlation": float(spearmanr(exact, exported).statistic) if has_order else None,
            "flipped": int(((exact >= 0) != (exported >= 0)).sum()),
            "original_precision": precision,
            "max_tokens": self._max_tokens,
            "tolerance": tolerance,
            "passed": bool(changes.max() <= tolerance),
            "recalibrated": calibration is not None,
        }
        return replace(
            card, calibration=calibration or card.calibration, results=card.results | {"export_check": check}
        )


def _refit_calibration(scored: list[Record], earlier: Calibration) -> Calibration | None:
    """Fit a calibration to the export's scores at the earlier base rate. Return None with too few decisions.

    Training papers are left out because a model is overconfident on them, and test papers because they must stay
    unseen.
    """
    usable = [
        record for record in scored if named_split(record) not in ("train", "test") and "in_training" not in record
    ]
    decisions = [parse_decision(record.get("decision")) for record in usable]
    if min(decisions.count(True), decisions.count(False)) < MIN_PER_CLASS:
        return None
    fitted = fit_calibration(usable)
    for warning in fitted.get("warnings", ()):
        log.warning(f"the new calibration is doubtful: {warning}")
    return replace(Calibration.from_record(fitted), base_rate=earlier.base_rate)
