"""Running the installed commands and reporting figures against their targets."""

import gzip
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

SCRIPTS = Path(sys.executable).parent
ENVIRONMENT = os.environ | {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}


def data_folder() -> Path:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(f"usage: python {sys.argv[0]} DATA_FOLDER")
    return Path(sys.argv[1]).resolve()


def read_jsonl(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def pipe(command: list, records: list[dict] | None = None) -> list[dict]:
    given = "".join(json.dumps(record) + "\n" for record in records or [])
    done = subprocess.run([*map(str, command), "-q"], input=given, capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode == 2 or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def median_seconds(commands: dict[str, str], repeats: int) -> dict[str, float]:
    """Wall time of shell commands, run in turn so that a busy moment touches them all."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def peak_megabytes(command: list) -> float:
    """The peak resident memory of a command's largest process."""
    # From a small parent, since a child's peak starts at its parent's size.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = subprocess.check_output([sys.executable, "-c", measure, *map(str, command)], env=ENVIRONMENT)
    return int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def report(what: str, value: float, *, least: float | None = None, most: float | None = None, note: str = "") -> None:
    target = f"at least {least:g}" if least is not None else f"at most {most:g}" if most is not None else ""
    if least is not None and most is not None:
        target = f"{least:g} to {most:g}"
    met = (least is None or value >= least) and (most is None or value <= most)
    verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"{what}: {value:.3f}{verdict}{f'  ({note})' if note else ''}", flush=True)
