"""Per-paper work on a Dask cluster. Each of its threads has a `Worker`, so limits and failures are as on one machine."""

import logging
import pickle
import threading
from concurrent.futures import CancelledError

from ps_tools import __version__, errors
from ps_tools.errors import PaperError, PsError, arg
from ps_tools.extras import require_extra
from ps_tools.parallel.workers import Work, Worker
from ps_tools.records.fields import Record

_CONNECT_SECONDS = 15
# Workers may still be in a batch system's queue, so the papers in flight do not follow their current number alone.
_MIN_IN_FLIGHT, _MAX_IN_FLIGHT = 64, 1024
_local = threading.local()


class Cluster:
    """A connection to a Dask scheduler, which runs each paper on one of its workers."""

    def __init__(self, address: str) -> None:
        require_extra("cluster", arg("cluster"))
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        where = {"scheduler_file" if address.endswith(".json") else "address": address}
        try:
            self._client = Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PsError(
                f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
            ) from None
        self.jobs = min(max(2 * sum(self._client.nthreads().values()), _MIN_IN_FLIGHT), _MAX_IN_FLIGHT)

    def run(self, work: Work, record: Record, timeout: float) -> Record:
        from distributed import KilledWorker

        # As bytes, since Dask would search a dict for keys of its own.
        task = pickle.dumps((work, record, timeout, errors.naming))
        try:
            result: Record | Exception = pickle.loads(self._client.submit(_run, task, __version__, pure=False).result())
        except KilledWorker:
            raise PaperError(
                "crashed", "several workers of the cluster died on this paper", "give them more memory"
            ) from None
        except (CancelledError, OSError, RuntimeError) as error:
            raise PsError(
                f"the Dask scheduler at {self._address} is gone ({type(error).__name__}). "
                "Run this again: files already made are reused."
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._client.close()


def _run(task: bytes, version: str) -> bytes:
    """Run a pickled task on a worker of the cluster, and return its pickled result or error."""
    if not hasattr(_local, "worker"):
        _local.worker = Worker()
    try:
        if version != __version__:
            raise PsError(
                f"a worker of the cluster has ps-tools {__version__}, not {version}. Install the same on all."
            )
        return pickle.dumps(_local.worker.run(*pickle.loads(task)))
    except (PsError, OSError) as error:
        return pickle.dumps(error)
