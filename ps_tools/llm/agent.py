"""Run the user's coding agent in a fresh folder for each job. The folder is no sandbox."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ps_tools.errors import PaperError, PsError, arg
from ps_tools.llm.chat import Chat
from ps_tools.llm.journal import Journal, default_log, open_journal
from ps_tools.llm.questions import Answer, fingerprint
from ps_tools.options.declaring import refuse
from ps_tools.parallel.processes import finish_group, start_group
from ps_tools.progress import log
from ps_tools.records.fields import AGENT, Record, without
from ps_tools.records.paths import absolute

INSTRUCTIONS = "AGENTS.md"
_JOB_FILES = (INSTRUCTIONS, "paper.md", "section.md", "section.tex", "EDIT.json", "PREDICTIONS.json")
_AGENT_OPTIONS = ("model", "log", "dry_run", "concurrency", "reply_timeout", "retry_failed")
_MAX_RESULT_BYTES = 2**20


def _split_command(command: str) -> list[str]:
    """Split a command without a shell, and make its program and files absolute, since it runs in another folder."""
    try:
        words = shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise PsError(f"the agent's command cannot be read ({error}). Check its quotation marks.") from None
    if not words or not (program := shutil.which(os.path.expanduser(words[0]))):  # noqa: PTH111
        raise PsError(
            f"no program {''.join(words[:1])!r} is found. Give the agent's command, as in 'agent:codex exec -'."
        )
    files = {word for word in words[1:] if word not in _JOB_FILES and os.path.isfile(word)}  # noqa: PTH113
    return [absolute(program), *(absolute(word) if word in files else word for word in words[1:])]


class Job(NamedTuple):
    """One task for an agent: the files that it gets, and the files that it must write."""

    label: str
    files: Mapping[str, bytes]
    """What the task's folder holds, by name."""
    results: Sequence[str]
    """The files to read back. The agent must write the last one."""
    parse: Callable[..., object]
    """Takes each result's text, or None if it is unchanged. Raises `ValueError` for nonsense."""


class Agent:
    """The user's coding agent, whose finished jobs are logged and never run twice."""

    def __init__(self, chat: Chat, journal: Journal) -> None:
        self.command = command = chat.name.removeprefix(AGENT)
        self._words, self._journal, self._chat = _split_command(command), journal, chat
        self.at_once, self.dry_run = chat.concurrency, chat.dry_run
        # A command may hold a key or a home folder, and so is not written to records.
        self.name = f"agent:{Path(self._words[0]).stem}-{fingerprint(command)[:6]}"
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock, self._is_closed = threading.Lock(), False
        self.runs = 0
        self._planned: dict[str, bool] = {}
        """Whether each planned job is in the log."""

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._running:
                finish_group(process, 0)

    def estimate(self) -> Record:
        logged = sum(self._planned.values())
        calls = len(self._planned) - logged
        return {"model": self.name, "calls": calls, "logged_calls": logged, "log": str(self._journal.path)}

    def _key(self, job: Job) -> str:
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in job.files.items()}
        return fingerprint(self.command, job.label, hashes)

    def _logged(self, job: Job) -> Answer | None:
        entry = self._journal.plan(self._key(job))
        answer = _answer(entry, job) if entry else None
        return None if answer and answer.error and self._chat.retry_failed else answer

    def plan(self, job: Job) -> Answer | None:
        """Return the logged answer, or count the job for `estimate`. Nothing is run."""
        answer = self._logged(job)
        self._planned[self._key(job)] = answer is not None
        return answer

    def ask(self, job: Job) -> Answer:
        """Return the logged answer, or run the agent."""
        if answer := self._logged(job):
            return answer
        entry = {"type": "agent", "key": self._key(job), "model": self.name} | self._run(job.files, job.results)
        # An agent that could not start, as without a login, has done no work to keep.
        if entry["results"] or entry["status"] in (0, None):
            self._journal.add(entry)
        return _answer(entry, job)

    def _run(self, files: Mapping[str, bytes], results: Sequence[str]) -> Record:
        with (
            tempfile.TemporaryDirectory(prefix="task-", ignore_cleanup_errors=True) as scratch,
            tempfile.TemporaryFile() as output,
        ):
            folder = Path(scratch)
            for name, content in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
            environment = {name: value for name, value in os.environ.items() if name not in ("OLDPWD", "PWD")}
            with self._lock, (folder / INSTRUCTIONS).open("rb") as instructions:
                if self._is_closed:
                    raise PaperError("stopped", "the run was stopped")
                process = start_group(
                    self._words, cwd=folder, env=environment, stdin=instructions, stdout=output, stderr=output
                )
                self._running.add(process)
                self.runs += 1
            try:
                status = finish_group(process, self._chat.reply_timeout)
            finally:
                with self._lock:
                    self._running.discard(process)
            output.seek(max(0, output.seek(0, os.SEEK_END) - 200))
            written = {name: _read(folder / name) for name in results}
            changed = {
                name: text for name, text in written.items() if text is not None and text.encode() != files.get(name)
            }
            return {
                "status": status,
                "seconds": self._chat.reply_timeout,
                "results": changed,
                "said": " ".join(output.read().decode(errors="replace").split()),
            }


@contextmanager
def open_agent(chat: Chat, log_name: str) -> Iterator[Agent]:
    """Open the agent of a `Chat` for "agent:COMMAND", and refuse the options that only a chat model has."""
    changed = {name: value for name, value in vars(chat).items() if value != getattr(Chat, name)}
    refuse("a chat model: ps-tools cannot see or cap what an agent spends", **without(changed, _AGENT_OPTIONS))
    with open_journal(Path(chat.log or default_log(log_name)), dry_run=chat.dry_run) as journal:
        with closing(Agent(chat, journal)) as agent, suppress(GeneratorExit):
            log.info("the agent runs as you, in a fresh folder that is no sandbox. What it spends is not capped.")
            yield agent
        if not chat.dry_run:
            log.info(f"runs of the agent: {agent.runs:,}. The log is {journal.path}")


def _read(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return file.read(_MAX_RESULT_BYTES).decode("utf-8-sig", errors="replace")


def _answer(entry: Record, job: Job) -> Answer:
    """Read a run's results as the job's value, or as its failure."""
    required, again = job.results[-1], f"{arg('retry_failed', True)} tries again"
    if required in entry["results"]:
        try:
            return Answer(job.parse(*map(entry["results"].get, job.results)), None)
        except ValueError as error:
            code, cause, remedy = "invalid_reply", f"the agent's {required} cannot be used: {error}", again
    elif entry["status"] is None:
        code, cause = "agent_timeout", f"the agent had not finished after {entry['seconds']:g} s"
        remedy = f"raise {arg('reply_timeout')}, and {again}"
    elif entry["status"]:
        code, cause = "agent_failed", f"the agent ended with status {entry['status']} ({entry['said']})"
        remedy = "check its command and its login"
    else:
        code, cause, remedy = (
            "no_reply",
            f"the agent wrote no {required}",
            f"check that it may write files, and {again}",
        )
    return Answer(None, None, PaperError(code, cause, remedy))
