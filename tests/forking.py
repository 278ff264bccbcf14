"""Starting a command by a fork of a process that has done its imports, which are most of a short run's time.

The documentation's examples, the recipes and the tests of signals and imports start the real executables.
"""

import gc
import multiprocessing
import os
import pickle
import sys
import tempfile
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

from ps_tools.parallel import mapping

_LIBRARIES = [
    *("click", "rich.table", "httpx", "scipy.stats", "scipy.sparse.csgraph", "matplotlib.figure", "jinja2", "pytest"),
    *("jsonschema", "pymupdf", "xlsxwriter", "python_calamine", "charset_normalizer", "filelock", "platformdirs"),
    *("ps_tools.cli.contract", "ps_tools.api.reviews", "ps_tools.ranking.newcomers", "ps_tools.report.site"),
    *("ps_tools.papers.pdf.views", "ps_tools.reviews.reviewing", "ps_tools.training.linear", "ps_tools.splitting"),
    *(
        "ps_tools.audit.memory",
        "ps_tools.audit.corpus",
        "ps_tools.papers.preflight.checking",
        "ps_tools.report.validity",
        "forking",
    ),
]
_WITH_TORCH = [
    *("ps_tools.training.fine_tuning", "ps_tools.models.hf.transformer", "transformers.models.qwen2.modeling_qwen2"),
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto"),
]
CAN_FORK = sys.platform == "linux"
_one_at_a_time = threading.Lock()


def in_this_process(pool, work, record, timeout):
    """In the place of a worker, whose start would take longer than the test. PyMuPDF is not for threads."""
    with _one_at_a_time:
        work, record = pickle.loads(pickle.dumps((work, record)))
        return pickle.loads(pickle.dumps(work(record)))


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LIBRARIES + (_WITH_TORCH if "torch" in sys.modules else []))
    return context


def _command(name, arguments, streams, cwd, environment, run_work):
    mapping._Pool.run = run_work
    gc.freeze()  # a collection would touch, and so copy, all that was imported
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(streams / stream, os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0, closefd=False)
    import_module(f"ps_tools.cli.{name.removeprefix('ps-').replace('-', '_')}").main(arguments, prog_name=name)


def run_forked(name, arguments, given, cwd, environment, timeout):
    """The exit status, stdout and stderr."""
    with tempfile.TemporaryDirectory() as scratch:
        (streams := Path(scratch)).joinpath("stdin").write_text(given, encoding="utf-8")
        process = _context().Process(
            target=_command, args=(name, arguments, streams, cwd or Path.cwd(), environment, mapping._Pool.run)
        )
        process.start()
        process.join(timeout)
        process.kill()
        process.join()
        return process.exitcode, *((streams / stream).read_text("utf-8") for stream in ("stdout", "stderr"))
