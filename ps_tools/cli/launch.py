"""The entry points of the installed commands. Each prepares the process before it imports its command."""

import atexit
import gc
import sys
from functools import partial
from importlib import import_module


def _launch(module: str, *, reads_pdfs: bool = False) -> None:
    # A short run would otherwise spend a tenth of its time collecting objects that the imports keep.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if reads_pdfs and any(argument.lower().endswith(".pdf") for argument in sys.argv):
        from ps_tools.parallel.workers import Worker

        Worker.start_early("ps_tools.papers.pdf.views")
    import_module(f"ps_tools.cli.{module}").main()


ps_anonymize = partial(_launch, "anonymize", reads_pdfs=True)
ps_audit = partial(_launch, "audit")
ps_calibrate = partial(_launch, "calibrate")
ps_digest = partial(_launch, "digest")
ps_eval = partial(_launch, "eval")
ps_explain = partial(_launch, "explain")
ps_export = partial(_launch, "export")
ps_fetch = partial(_launch, "fetch")
ps_fuse = partial(_launch, "fuse")
ps_history = partial(_launch, "history")
ps_judge = partial(_launch, "judge")
ps_label = partial(_launch, "label")
ps_newcomer = partial(_launch, "newcomer")
ps_pl_fit = partial(_launch, "pl_fit")
ps_render = partial(_launch, "render", reads_pdfs=True)
ps_report = partial(_launch, "report")
ps_rerank = partial(_launch, "rerank")
ps_review = partial(_launch, "review")
ps_revise = partial(_launch, "revise")
ps_score = partial(_launch, "score", reads_pdfs=True)
ps_split = partial(_launch, "split")
ps_train = partial(_launch, "train")
