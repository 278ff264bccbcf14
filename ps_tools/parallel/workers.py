"""Per-paper work in separate processes, so that a paper which hangs or crashes costs only itself."""

import atexit
import faulthandler
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ps_tools import errors
from ps_tools.errors import PaperError, PsError
from ps_tools.parallel.processes import kill_group, start_group
from ps_tools.records.fields import Record

# The collector would otherwise spend a tenth of the start on objects that the imports keep.
_CHILD_PROGRAM = """import gc, sys
gc.set_threshold(50_000)
sys.path[:] = sys.argv[2:]
from ps_tools.parallel.workers import serve
serve(sys.argv[1])"""

_GRACE_SECONDS = 5

Work = Callable[[Record], Record]
_started_early: list["Worker"] = []


class Worker:
    """One child process, started on demand and replaced when it dies."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch: str | None = None
        self._retired = False
        self._busy = threading.Lock()

    def _start(self, module: str = "") -> subprocess.Popen[bytes]:
        # A child that is killed cannot delete its own temporary files, which hold papers.
        self._scratch = self._scratch or tempfile.mkdtemp(prefix="ps-worker-")
        # A plain child, unlike multiprocessing's, neither forks our threads nor re-runs the user's script.
        self._process = start_group(
            [sys.executable, "-c", _CHILD_PROGRAM, module, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "TMPDIR": self._scratch},
        )
        return self._process

    @classmethod
    def start_early(cls, module: str) -> None:
        """Let one worker import a module while this process is still importing its own."""
        worker = cls()
        atexit.register(worker.retire)
        with suppress(OSError):
            worker._start(module)
            _started_early.append(worker)

    @classmethod
    def take(cls) -> "Worker":
        """Return a worker that was started early, or else a new one."""
        return _started_early.pop() if _started_early else cls()

    def run(self, work: Work, record: Record, timeout: float, naming: errors.Naming | None = None) -> Record:
        """Run `work` on a record in the child process. Raise `PaperError` if it times out or dies.

        `naming` formats arguments in the child's messages, by default as this process does.
        """
        naming = naming or errors.naming
        with self._busy:
            if self._retired:
                raise PsError("stopped")
            process = self._process or self._start()
            assert process.stdin and process.stdout
            expired = threading.Event()

            def expire() -> None:
                expired.set()
                kill_group(process)

            alarm = threading.Timer(timeout, expire)
            alarm.daemon = True
            alarm.start()
            try:
                pickle.dump((work, record, timeout, naming), process.stdin)
                process.stdin.flush()
                result: Record | Exception = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                result = _death_error(expired.is_set(), timeout, naming)
                expired.set()
            alarm.cancel()
            if expired.is_set():
                self._reap()
        if isinstance(result, Exception):
            raise result
        return result

    def retire(self) -> None:
        """Stop the child process for good, even in the middle of a task."""
        self._retired = True
        while not self._busy.acquire(timeout=0.01):
            if process := self._process:
                kill_group(process)
        self._reap()
        self._busy.release()

    def _reap(self) -> None:
        """Kill the child process, close its pipes and delete its temporary folder."""
        if process := self._process:
            self._process = None
            kill_group(process)
            with suppress(OSError), process:
                pass
        if scratch := self._scratch:
            self._scratch = None
            shutil.rmtree(scratch, ignore_errors=True)


def _death_error(timed_out: bool, timeout: float, naming: errors.Naming) -> PaperError:
    if timed_out:
        remedy = f"raise {naming('timeout', None)}, or print the paper to a new PDF"
        return PaperError("timeout", f"not finished after {timeout:g} s", remedy)
    return PaperError(
        "crashed", "the worker died on this paper, from a damaged file or lack of memory", "print it to a new PDF"
    )


def serve(module: str) -> None:
    """Run the child process's loop: import `module`, then read tasks from stdin and write their results to stdout."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    results = os.fdopen(os.dup(1), "wb")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    if module:
        with suppress(ImportError):  # the first task then says what is missing
            import_module(module)
    while True:
        try:
            work, record, timeout, errors.naming = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                Path(os.environ["TMPDIR"]).rmdir()  # the parent is gone
            return
        # Only now, so that a broken installation can still say why. Libraries' chatter would defy --quiet.
        os.dup2(silence, 2)
        # If the parent is killed, nobody else would end a hang.
        faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True, file=silence)
        result: Record | Exception
        try:
            result = work(record)
        except (PsError, OSError) as error:
            result = error
        except Exception as error:
            # A bug that one odd paper triggers must not cost the rest of a long run.
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {where.name}, line {where.lineno}: {error}"
            result = PaperError("internal", cause, "please report this with the paper")
        faulthandler.cancel_dump_traceback_later()
        try:
            pickle.dump(result, results)
            results.flush()
        except BrokenPipeError:
            os._exit(0)
