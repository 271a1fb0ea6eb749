"""The scripts in jobs/. Those that need SLURM are run through scripts/with-slurm."""

import csv
import os
import signal
import subprocess
import time
import xml.etree.ElementTree as ET

import pytest
from support import ENVIRONMENT, PROGRAM, ROOT, assert_same_outputs, summary, tilewood

SLOW = ("--set", "model={trees: 600}")
needs_slurm = pytest.mark.skipif("TILEWOOD_SLURM" not in os.environ, reason="no SLURM")


def slurm(*command, **environment):
    return subprocess.run(
        command, env={**os.environ, "TILEWOOD": PROGRAM, **environment}, capture_output=True, text=True, check=True
    ).stdout.strip()


def wait_for(condition, log):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.02)


@pytest.fixture(scope="module")
def unbroken(simulated, tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken")
    tilewood("run", simulated / "config.yaml", *SLOW, output=output)
    return output


@needs_slurm
@pytest.mark.parametrize("launcher", ["", "mpirun"])
@pytest.mark.parametrize("trouble", ["time limit", "killed rank"])
def test_production_carries_on(simulated, unbroken, tmp_path, launcher, trouble):
    log, output = tmp_path / "log", tmp_path / "out"
    arguments = [ROOT / "jobs/production.sbatch", simulated / "config.yaml", *SLOW, "--set", f"output={output}"]
    (rank := tmp_path / "rank").write_text(f'#!/bin/sh\necho $$ >>{tmp_path}/pids\nexec {PROGRAM} "$@"\n')
    rank.chmod(0o755)
    job = slurm(
        "sbatch", "--parsable", "--nodes=3", "--ntasks=3", "-o", log, *arguments, LAUNCHER=launcher, TILEWOOD=str(rank)
    )
    wait_for(lambda: any(output.glob(".tilewood/models/*")), log)
    if trouble == "time limit":
        slurm("scancel", "--batch", "--signal=USR1", job)
    else:
        os.kill(int((tmp_path / "pids").read_text().split()[1]), signal.SIGKILL)
    wait_for(lambda: not slurm("squeue", "-h", "-j", job), log)
    facts = slurm("scontrol", "show", "job", job)
    assert "JobState=COMPLETED" in facts and "Restarts=1" in facts, log.read_text()
    assert len(summary(output)["ranks"]) == 3 and summary(output)["tasks"]["sample"]["done"] == 0
    assert_same_outputs(unbroken, output)


@needs_slurm
def test_the_wrong_mpi_plugin_is_refused(simulated, tmp_path):
    arguments = [PROGRAM, "run", simulated / "config.yaml", "--set", f"output={tmp_path}"]
    result = subprocess.run(["srun", "--mpi=none", "-n", "4", *arguments], capture_output=True, text=True)
    assert result.returncode == 2 and "--mpi=pmix" in result.stderr


@pytest.mark.parametrize(
    "start", [(), pytest.param(("sbatch", "--wait", "--ntasks=3", "-o", "/dev/null"), marks=needs_slurm)]
)
def test_the_scaling_experiment(simulated, tmp_path, start):
    launcher = {} if start else {**ENVIRONMENT, "LAUNCHER": "mpirun --oversubscribe", "MOST_RANKS": "3"}
    slurm(*start, ROOT / "jobs/scaling.sbatch", simulated / "config.yaml", tmp_path, **launcher)
    rows = list(csv.DictReader((tmp_path / "scaling.csv").open()))
    expected = [("strong", n, 144 * 144) for n in (1, 2, 3)] + [("weak", n, 144 * 48 * n) for n in (1, 2, 3)]
    assert [(row["experiment"], int(row["ranks"]), int(row["pixels"])) for row in rows] == expected
    assert float(rows[1]["speedup"]) == pytest.approx(float(rows[0]["seconds"]) / float(rows[1]["seconds"]), rel=0.05)
    assert len(ET.parse(tmp_path / "scaling.svg").findall("{*}polyline[@stroke-width]")) == 4
