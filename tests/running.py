"""Running the installed commands as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from forking import CAN_FORK, run_forked

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "tests" / "cases" / "short-paper" / "paper.pdf"
"""Four simulated pages, which are quick to read and too few to get a chance."""
FULL_EXAMPLE = ROOT / "examples" / "paper.pdf"
"""The docs' simulated paper, of a real submission's length."""
SCRIPTS = Path(sys.executable).parent


def environment(**extra):
    """As in a user's shell. A make that knows of another one above it prints its folder and takes its flags."""
    own = {name: value for name, value in os.environ.items() if name not in ("MAKELEVEL", "MAKEFLAGS", "MFLAGS")}
    return own | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "200"} | extra


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(path, records):
    path.write_text(jsonl(records))
    return path


def _runs_a_language_model(name, arguments):
    """A test names the CPU, so that it means the same on a machine with a GPU."""
    named = dict(pairwise(arguments))
    if name in ("ps-score", "ps-explain"):
        return not named.get("--model", "builtin").startswith(("builtin", "api:", "agent:"))
    return name == "ps-export" or (
        name in ("ps-train", "torchrun") and named.get("--base", "linear").lower() != "linear"
    )


def run(name, *arguments, given="", status=0, cwd=None, env=None):
    """`given` is stdin, as text or records. Checks the exit status, and that there is no traceback."""
    arguments, given, env = list(map(str, arguments)), given if isinstance(given, str) else jsonl(given), env or {}
    if _runs_a_language_model(name, arguments) and "--device" not in arguments:
        arguments += ["--device", "cpu"]
    if CAN_FORK and name.startswith("ps-") and not any(key.startswith("PYTHON") for key in env):
        result = Result(*run_forked(name, arguments, given, cwd, environment(**env), 120))
    else:
        options = {"capture_output": True, "encoding": "utf-8", "cwd": cwd, "env": environment(**env), "timeout": 120}
        done = subprocess.run([SCRIPTS / name, *arguments], input=given, **options)
        result = Result(done.returncode, done.stdout, done.stderr)
    assert "Traceback" not in result.stderr, result.stderr
    assert status is None or result.status == status, result.stderr
    return result


def run_twice(name, *arguments):
    """As two processes under torchrun, which meet on loopback."""
    launch = ["--nproc-per-node", 2, "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    launch += ["--local-addr", "127.0.0.1", "--no-python", name]
    return run("torchrun", *launch, *arguments, env={"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"})


def make(recipe, *settings, status=0, cwd=None):
    """A recipe, with the installed commands."""
    command = ["make", "-f", ROOT / "recipes" / recipe, "BIN=", *settings]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, env=environment(), timeout=300)
    assert "Traceback" not in done.stderr and done.returncode == status, done.stderr
    return done
