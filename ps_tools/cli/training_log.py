"""How a fine-tune's log looks on stderr."""

import time
from collections.abc import Callable
from datetime import timedelta

from ps_tools.records.fields import Record

_SECONDS_BETWEEN_LINES = 5
_SFT = "loss {loss:.3f}  {tokens_per_second:,.0f} tokens/s  utilization {utilization:.0%}"
_GRPO = "reward {reward:.3f}  right {right:.0%}  well formed {well_formed:.0%}  {reply_tokens:,.0f} tokens a reply"


def log_printer(note: Callable[[str], None]) -> Callable[[Record], None]:
    """Plain lines, which read as well in a cluster's job log as in a terminal."""
    due = 0.0

    def show(entry: Record) -> None:
        nonlocal due
        if figures := entry.get("validation"):
            auc = "" if figures["auc"] is None else f"  AUC {figures['auc']:.3f}"
            note(
                f"epoch {entry['epoch']:.0f}, validation: loss {figures['loss']:.3f}  accuracy {figures['accuracy']:.1%}{auc}"
            )
        elif time.monotonic() >= due or entry["step"] == entry["steps"]:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            figures = (_GRPO if "reward" in entry else _SFT).format_map(entry)
            note(
                f"step {entry['step']}/{entry['steps']}  {figures}  {timedelta(seconds=round(entry['seconds_left']))} left"
            )

    return show
