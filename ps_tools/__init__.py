"""Anonymize papers, predict their decisions, rank them, and measure how much the answers are worth.

    import ps_tools as ps
    ps.score("paper.pdf", base_rate=0.25).to_pandas()

Each name is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

_HOMES = {
    "Chat": "llm.chat.Chat",
    "digest": "api.digests.digest",
    "fuse": "api.ranking.fuse",
    "judge": "api.ranking.judge",
    "rate_newcomers": "api.ranking.rate_newcomers",
    "calibrate": "api.scoring.calibrate",
    "evaluate": "api.evaluation.evaluate",
    "explain": "api.scoring.explain",
    "score": "api.scoring.score",
    "train": "api.training.train",
    "anonymize": "api.rendering.anonymize",
    "audit_papers": "api.corpora.audit_papers",
    "history": "api.rendering.history",
    "label": "api.corpora.label",
    "render": "api.rendering.render",
    "split": "api.corpora.split",
    "revise": "api.reviews.revise",
    "rerank": "api.search.rerank",
    "review": "api.reviews.review",
    "ArgumentError": "errors.ArgumentError",
    "PaperError": "errors.PaperError",
    "PsError": "errors.PsError",
    "fit_calibration": "models.calibration.fit_calibration",
    "export": "models.export.export_model",
    "list_models": "models.scoring.list_models",
    "load_model": "models.scoring.load_scorer",
    "on_progress": "progress.on_progress",
    "fit_ratings": "ranking.ratings.fit_ratings",
    "read": "records.inputs.read",
    "Records": "records.results.Records",
    "Summary": "records.results.Summary",
    "charts": "report.site.charts",
    "write_report": "report.site.write_report",
    "fetch_arxiv": "sources.arxiv.fetch_arxiv",
    "fetch_category": "sources.arxiv.fetch_category",
    "fetch_arxiv_bulk": "sources.arxiv_bulk.fetch_arxiv_bulk",
    "fetch_corpus": "sources.corpus.fetch_corpus",
    "fetch_openreview": "sources.openreview.fetch_openreview",
    "fetch_paperlist": "sources.paperlists.fetch_paperlist",
}

if TYPE_CHECKING:
    from ps_tools.api.corpora import audit_papers, label, split
    from ps_tools.api.digests import digest
    from ps_tools.api.evaluation import evaluate
    from ps_tools.api.ranking import fuse, judge, rate_newcomers
    from ps_tools.api.rendering import anonymize, history, render
    from ps_tools.api.reviews import review, revise
    from ps_tools.api.scoring import calibrate, explain, score
    from ps_tools.api.search import rerank
    from ps_tools.api.training import train
    from ps_tools.errors import ArgumentError, PaperError, PsError
    from ps_tools.llm.chat import Chat
    from ps_tools.models.calibration import fit_calibration
    from ps_tools.models.export import export_model as export
    from ps_tools.models.scoring import list_models
    from ps_tools.models.scoring import load_scorer as load_model
    from ps_tools.progress import on_progress
    from ps_tools.ranking.ratings import fit_ratings
    from ps_tools.records.inputs import read
    from ps_tools.records.results import Records, Summary
    from ps_tools.report.site import charts, write_report
    from ps_tools.sources.arxiv import fetch_arxiv, fetch_category
    from ps_tools.sources.arxiv_bulk import fetch_arxiv_bulk
    from ps_tools.sources.corpus import fetch_corpus
    from ps_tools.sources.openreview import fetch_openreview
    from ps_tools.sources.paperlists import fetch_paperlist

    __all__ = [
        "ArgumentError",
        "Chat",
        "PaperError",
        "PsError",
        "Records",
        "Summary",
        "anonymize",
        "audit_papers",
        "calibrate",
        "charts",
        "digest",
        "evaluate",
        "explain",
        "export",
        "fetch_arxiv",
        "fetch_arxiv_bulk",
        "fetch_category",
        "fetch_corpus",
        "fetch_openreview",
        "fetch_paperlist",
        "fit_calibration",
        "fit_ratings",
        "fuse",
        "history",
        "judge",
        "label",
        "list_models",
        "load_model",
        "on_progress",
        "rate_newcomers",
        "read",
        "render",
        "rerank",
        "review",
        "revise",
        "score",
        "split",
        "train",
        "write_report",
    ]
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ps_tools' has no attribute {name!r}")
        module, _, attribute = _HOMES[name].rpartition(".")
        return getattr(import_module(f"ps_tools.{module}"), attribute)

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]
