"""A model's folder while it trains: its lock, its checkpoints, its log, and the step that makes it a model."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ps_tools.errors import PsError, arg
from ps_tools.models.card import CARD_FILE, LOG_FILE, UNFINISHED, Card
from ps_tools.records.atomic import atomic_file, require_disk
from ps_tools.records.fields import Record
from ps_tools.records.json_files import refuse_newer_format
from ps_tools.records.locks import lock
from ps_tools.training.tuning.checkpoints import read_checkpoint, write_checkpoint
from ps_tools.training.tuning.group import Group
from ps_tools.training.tuning.optimizer import AdamW
from ps_tools.training.tuning.step_lines import StepLines

FORMAT_VERSION = 2


class Workspace:
    """A context manager that locks the output folder for a run, and keeps its checkpoints and log."""

    def __init__(self, out_dir: Path, group: Group, keep: int = 1) -> None:
        """Set up a run in `out_dir` that leaves its latest `keep` checkpoints on disk."""
        self.keep = keep
        self._lines = StepLines()
        self.out_dir, self.folder, self._group = out_dir, out_dir / UNFINISHED, group
        self._lock = ExitStack()
        self._existed = out_dir.exists()

    def __enter__(self) -> "Workspace":
        self._group.once(self._claim)
        return self

    def __exit__(self, *_: object) -> None:
        if self._group.rank:
            return
        self._lock.close()
        if (self.out_dir / CARD_FILE).exists():
            shutil.rmtree(self.folder, ignore_errors=True)
        elif not self.last_step():
            shutil.rmtree(self.folder, ignore_errors=True)
            log = self.out_dir / LOG_FILE
            if log.is_file() and log.stat().st_size:
                # The log shows what went wrong, and the empty folder lets the same command start again.
                self.folder.mkdir(mode=0o700, exist_ok=True)
                return
            log.unlink(missing_ok=True)
            if not self._existed:
                with suppress(OSError):
                    self.out_dir.rmdir()

    def _claim(self) -> None:
        is_taken = self.out_dir.exists() and any(self.out_dir.iterdir()) and not self.folder.is_dir()
        if is_taken or (self.out_dir / CARD_FILE).exists():
            raise PsError(f"{self.out_dir} is not empty, and a model is never overwritten. Remove it or name another.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the papers
        self._lock.enter_context(lock(self.folder / "lock", str(self.out_dir)))

    def _checkpoints(self) -> dict[int, Path]:
        return {int(path.name.removeprefix("step-")): path for path in self.folder.glob("step-[0-9]*")}

    def last_step(self) -> int:
        """Return the step of the latest checkpoint, or 0 if there is none."""
        return max(self._checkpoints(), default=0)

    def earlier_settings(self) -> dict[str, Any]:
        """Return the settings of the run that left a checkpoint here, or an empty dict if none did."""
        if not self.last_step():
            return {}
        try:
            stored = dict(json.loads((self.folder / "run.json").read_bytes()))
        except ValueError:
            raise PsError(f"{self.folder / 'run.json'} is damaged. Remove {self.out_dir} to start again.") from None
        refuse_newer_format(stored.pop("format_version", 0), FORMAT_VERSION, self.out_dir)
        if not any(self._checkpoints()[self.last_step()].glob("process-*")):
            stored.pop("processes", None)  # only the first format is tied to their number
        return stored

    def begin(self, settings: dict[str, Any], checkpoint_bytes: int, model_bytes: int) -> int:
        """Start or resume a run, and return the steps already done. Resuming needs the same settings."""
        earlier, done = self.earlier_settings(), self.last_step()
        if changed := [name for name in earlier if earlier[name] != settings.get(name)]:
            differences = "; ".join(f"{name} was {earlier[name]}, not {settings.get(name)}" for name in changed)
            raise PsError(
                f"{self.out_dir} holds another unfinished run ({differences}). Repeat its command, or name another folder."
            )
        shutil.rmtree(self.folder / "writing", ignore_errors=True)
        self._drop_old()
        # An old checkpoint goes only when the new one is whole, and the model is written beside those that stay.
        more = max(self.keep - len(self._checkpoints()), 0) * checkpoint_bytes
        what = f"the checkpoints, which {arg('keep_checkpoints', 0)} turns off," if self.keep else "the model"
        largest_write = max(checkpoint_bytes, model_bytes) if self.keep else model_bytes
        require_disk(self.folder, more + largest_write, what)
        with atomic_file(self.folder / "run.json") as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION} | settings).encode())
        self._rewind_log(done)
        return done

    def _rewind_log(self, done: int) -> None:
        path = self.out_dir / LOG_FILE
        lines = path.read_bytes().splitlines(keepends=True) if done and path.exists() else []
        with atomic_file(path) as file:
            file.writelines(line for line in lines if line.endswith(b"}\n") and json.loads(line)["step"] <= done)

    def log(self, entry: Record) -> None:
        if self._group.rank == 0:
            with (self.out_dir / LOG_FILE).open("a", encoding="ascii") as file:
                file.write(json.dumps(entry) + "\n")
            self._lines.add(entry)

    def _drop_old(self) -> None:
        for _, path in sorted(self._checkpoints().items())[: -max(self.keep, 1)]:
            shutil.rmtree(path)

    def save(self, step: int, optimizer: AdamW) -> None:
        def publish() -> None:
            (self.folder / "writing").rename(self.folder / f"step-{step:06}")
            self._drop_old()

        if self.keep:
            write_checkpoint(self.folder / "writing", optimizer, self._group)
            self._group.once(publish)

    def restore(self, step: int, optimizer: AdamW) -> None:
        read_checkpoint(self._checkpoints()[step], optimizer, self._group)

    def finish(self, write_model: Callable[[Path], None], card: Card) -> None:
        """Write the model into the output folder. The card comes last, so a folder that has one is a whole model."""
        writing = self.folder / "writing"
        write_model(writing)
        for path in writing.iterdir():
            _sync(path)
            # safetensors makes its files readable by their owner alone.
            shutil.copymode(self.folder / "run.json", path)
            path.replace(self.out_dir / path.name)
        card.save(self.out_dir)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
