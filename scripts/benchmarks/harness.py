"""Timing commands side by side."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
WORK = Path(os.environ.get("TILEWOOD_BENCH", ROOT / "build/bench"))
PROGRAM = ROOT / "build/tilewood"
REPEATS = int(os.environ.get("TILEWOOD_REPEATS", 3))

Rows = Iterator[tuple[str, str, str]]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float = 0
    result: Any = None


def execute(*command: object, text: str = "", status: int = 0, env: dict[str, str] | None = None) -> Cost:
    """The result is what the command printed."""
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "input").write_text(text)
    with (WORK / "input").open() as stdin, (WORK / "output").open("w") as stdout, (WORK / "log").open("w") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdin=stdin, stdout=stdout, stderr=stderr, env={**os.environ, **(env or {})}
        )
        _, ending, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(ending)
    if process.returncode != status:
        raise RuntimeError(f"{command}: {(WORK / 'log').read_text()[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, (WORK / "output").read_text())


def launcher(ranks: int) -> list[object]:
    return ["mpirun", "--oversubscribe", "-n", ranks] if ranks else []


def write_config(config: dict[str, Any], output: str = "out") -> Path:
    (WORK / "config.yaml").write_text(json.dumps({**config, "output": output}, default=str))
    return WORK / "config.yaml"


def tilewood(
    stage: str, config: dict[str, Any], ranks: int = 0, output: str = "out", env: dict[str, str] | None = None
) -> Cost:
    """A run from nothing. The result is its summary."""
    shutil.rmtree(WORK / output, ignore_errors=True)
    cost = execute(*launcher(ranks), PROGRAM, stage, write_config(config, output), env=env)
    summary = json.loads((WORK / output / "summary.json").read_text())
    return cost._replace(result=summary, megabytes=max(rank["peak_memory"] for rank in summary["ranks"]) / 2**20)


def floor(files: Iterable[Path]) -> Cost:
    """libdeflate on every block of some TIFF files, and nothing else."""
    return execute(ROOT / "build/tests/floor", text="".join(f"{file}\n" for file in files))


def call(function: Callable[[], Any]) -> Cost:
    cpu, wall = time.process_time(), time.perf_counter()
    result = function()
    return Cost(time.process_time() - cpu, time.perf_counter() - wall, 0, result)


def race(runners: dict[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """Each runner's fastest of a few rounds. They take turns, so that a busy spell of the machine hits all alike."""
    rounds = [{name: runner() for name, runner in runners.items()} for _ in range(REPEATS)]
    return {name: min((costs[name] for costs in rounds), key=lambda cost: cost.wall) for name in runners}


def ratio(own: float, other: float) -> str:
    return f"{own / other:.3g} ({own:.3g} s / {other:.3g} s)"


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    """A folder of inputs, which later runs find ready."""
    folder = WORK / name
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "ready").touch()
    return folder
