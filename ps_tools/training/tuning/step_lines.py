"""A fine-tune's steps as plain lines, which read as well in a cluster's job log as in a terminal."""

import time
from datetime import timedelta

from ps_tools.progress import log
from ps_tools.records.fields import Record

_SECONDS_BETWEEN_LINES = 5
_SFT = "loss {loss:.3f}  {tokens_per_second:,.0f} tokens/s  utilization {utilization:.0%}"
_GRPO = "reward {reward:.3f}  right {right:.0%}  well formed {well_formed:.0%}  {reply_tokens:,.0f} tokens a reply"


class StepLines:
    """A logger of training progress: every validation, and at most one step every few seconds."""

    _due = 0.0

    def add(self, entry: Record) -> None:
        if figures := entry.get("validation"):
            auc = "" if figures["auc"] is None else f"  AUC {figures['auc']:.3f}"
            measures = f"loss {figures['loss']:.3f}  accuracy {figures['accuracy']:.1%}{auc}"
            log.info(f"epoch {entry['epoch']:.0f}, validation: {measures}")
        elif time.monotonic() >= self._due or entry["step"] == entry["steps"]:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            measures = (_GRPO if "reward" in entry else _SFT).format_map(entry)
            left = timedelta(seconds=round(entry["seconds_left"]))
            log.info(f"step {entry['step']}/{entry['steps']}  {measures}  {left} left")
