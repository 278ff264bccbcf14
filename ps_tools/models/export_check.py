"""How far an export's scores are from the original's."""

import gc
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from ps_tools.errors import PsError
from ps_tools.models.calibration import LEAST_PER_CLASS, Calibration, fit_calibration
from ps_tools.models.card import Card
from ps_tools.models.scorer import Scorer
from ps_tools.models.scoring import load_scorer, score_records
from ps_tools.papers.render import needs_rendering, with_view
from ps_tools.records.fields import Record, describe, has_failed, parse_decision
from ps_tools.records.labels import Skipped, named_split
from ps_tools.workers import map_records

DEFAULT_TOLERANCE = 0.1
"""In log-odds: about two points of probability at a base rate of 31%."""


class Check:
    def __init__(self, records: Iterable[Record], view: str, scratch: Path, skipped: Skipped) -> None:
        """The papers are rendered once and wait on disk, so that only one of the two models is in memory at a time."""
        self._path, self._view, self._skipped, self.count = scratch / "check.jsonl", view, skipped, 0
        work, is_slow = partial(with_view, view=view), partial(needs_rendering, view=view)
        with self._path.open("w", encoding="ascii") as file:
            for record in map_records(work, records, "export", isolate=is_slow):
                if has_failed(record):
                    skipped.add(
                        f"failed ({record['error'].get('code')})" if isinstance(record["error"], dict) else "failed"
                    )
                    continue
                file.write(json.dumps(record) + "\n")
                self.count += 1
        if not self.count:
            raise PsError(f"--check has no paper with the {view}" + (f" ({skipped})." if skipped.total else "."))

    def _scores(self, scorer: Scorer) -> Iterator[Record]:
        with self._path.open(encoding="ascii") as lines:
            for record in score_records(map(json.loads, lines), scorer):
                yield {
                    name: record[name]
                    for name in ("id", "model", "log_odds", "decision", "split", "error")
                    if name in record
                }

    def run(
        self,
        original: str,
        export: Path,
        card: Card,
        tolerance: float,
        device: str,
        step_done: Callable[[int, int], None],
        note: Callable[[str], None],
    ) -> Card:
        """The export's card with the comparison and, given enough decisions, a new temperature."""
        from ps_tools.models.devices import release_memory
        from ps_tools.models.transformer import TransformerScorer

        scored: list[Record] = []

        def score_with(scorer: Scorer) -> None:
            for record in self._scores(scorer):
                scored.append(record)
                step_done(len(scored), 2 * self.count)

        reference = TransformerScorer(original, view=self._view, device=device, exact=True)
        precision = "fp32" if reference.dtype.itemsize == 4 else "bf16"
        if precision == "bf16":
            note(
                "warning: the original fits only in bf16, whose own rounding can move a score by 0.1 and counts as change"
            )
        score_with(reference)
        where = reference.device
        del reference
        gc.collect()
        release_memory(where)
        score_with(load_scorer(export, device="cpu" if device == "cpu" else "auto"))
        pairs = []
        for before, after in zip(scored[: self.count], scored[self.count :], strict=True):
            if has_failed(before):
                self._skipped.add(f"that the original cannot score ({before['error']['code']})")
            elif has_failed(after):
                raise PsError(f"the export fails on {describe(after)}: {after['error']['message']}.")
            else:
                pairs.append((before, after))
        if not pairs:
            raise PsError(f"--check has no paper that the original can score ({self._skipped}).")
        exact, exported = (np.array([record["log_odds"] for record in side]) for side in zip(*pairs, strict=True))
        changes, calibration = (
            np.abs(exported - exact),
            _refitted([after for _, after in pairs], card.calibration, note),
        )
        has_order = len(pairs) > 1 and np.ptp(exact) > 0 and np.ptp(exported) > 0
        check = {
            "n": len(pairs),
            "largest_change": float(changes.max()),
            "mean_change": float(changes.mean()),
            "rank_correlation": float(spearmanr(exact, exported).statistic) if has_order else None,
            "flipped": int(((exact >= 0) != (exported >= 0)).sum()),
            "original_precision": precision,
            "tolerance": tolerance,
            "passed": bool(changes.max() <= tolerance),
            "recalibrated": calibration is not None,
        }
        return replace(
            card, calibration=calibration or card.calibration, results=card.results | {"export_check": check}
        )


def _refitted(scored: list[Record], earlier: Calibration, note: Callable[[str], None]) -> Calibration | None:
    """A model is too sure of its training papers, and the test papers must stay unseen. The base rate is the venue's, and stays."""
    usable = [record for record in scored if named_split(record) not in ("train", "test")]
    decisions = [parse_decision(record.get("decision")) for record in usable]
    if min(decisions.count(True), decisions.count(False)) < LEAST_PER_CLASS:
        return None
    fitted = fit_calibration(usable)
    for warning in fitted.get("warnings", ()):
        note(f"warning: the new calibration is doubtful: {warning}")
    return replace(Calibration.from_record(fitted), base_rate=earlier.base_rate)
