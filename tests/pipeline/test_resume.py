"""Kills, signals, full disks and changed inputs. TILEWOOD_KILLS sets how many seeded kills there are."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import ENVIRONMENT, assert_same_outputs, command, summary, tilewood

SLOW = ("--set", "model={trees: 300}")


def start(*arguments, ranks=0):
    environment = {**ENVIRONMENT, "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.Popen(command(*arguments, ranks=ranks), env=environment, stderr=subprocess.PIPE, text=True)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def done(output, stage):
    return summary(output)["tasks"][stage]["done"]


@pytest.fixture(scope="module")
def unbroken(simulated, tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken")
    tilewood("run", simulated / "config.yaml", *SLOW, output=output)
    return output


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILEWOOD_KILLS", 5))))
def test_a_killed_rank(simulated, tmp_path, seed):
    chance = random.Random(seed)
    ranks = chance.choice([0, 2, 3])
    process = start("run", simulated / "config.yaml", "--set", f"output={tmp_path}", ranks=ranks)
    wait_for((tmp_path / ".tilewood").exists, process)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    victim = os.pidfd_open(int(chance.choice(children)) if ranks else process.pid)
    time.sleep(chance.uniform(0, 0.8 * summary(simulated / "out")["seconds"]["total"]))
    if process.poll() is None:
        signal.pidfd_send_signal(victim, signal.SIGKILL)
    process.communicate()
    tilewood("run", simulated / "config.yaml", ranks=chance.choice([0, 2, 3]), output=tmp_path)
    assert_same_outputs(simulated / "out", tmp_path)


@pytest.mark.skipif(not shutil.which("strace"), reason="no strace")
@pytest.mark.parametrize(
    "call", ["pwrite64:when=40", "rename:when=9", "rename:when=14", "fsync:when=7", "write:when=31"]
)
def test_a_kill_in_the_middle_of_writing(simulated, tmp_path, call):
    strace = ["strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL"]
    assert tilewood("run", simulated / "config.yaml", output=tmp_path, prefix=strace, status=None).returncode != 0
    tilewood("run", simulated / "config.yaml", output=tmp_path)
    assert_same_outputs(simulated / "out", tmp_path)


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGUSR1, 0), (signal.SIGUSR1, 2), (signal.SIGTERM, 0), (signal.SIGINT, 0)]
)
def test_a_signal_stops_cleanly_and_keeps_the_work(simulated, unbroken, tmp_path, number, ranks):
    process = start("run", simulated / "config.yaml", *SLOW, "--set", f"output={tmp_path}", ranks=ranks)
    wait_for(lambda: any(file.stat().st_size > 100000 for file in tmp_path.glob(".tilewood/models/*")), process)
    process.send_signal(number)
    process.communicate()
    assert process.returncode == 75 and not (tmp_path / "mosaic.h5").exists()
    assert "state: stopped" in tilewood("status", tmp_path).stdout
    tilewood("run", simulated / "config.yaml", *SLOW, output=tmp_path)
    assert done(tmp_path, "sample") == 0 and done(tmp_path, "train") < done(unbroken, "train")
    assert_same_outputs(unbroken, tmp_path)


def test_a_second_run_is_refused_and_status_shows_the_first(simulated, tmp_path):
    process = start("run", simulated / "config.yaml", *SLOW, "--set", f"output={tmp_path}")
    wait_for((tmp_path / "samples.h5").exists, process)
    process.send_signal(signal.SIGSTOP)
    try:
        assert "another run" in tilewood("run", simulated / "config.yaml", ranks=2, output=tmp_path, status=1).stderr
        assert "state: running\nstage: " in tilewood("status", tmp_path).stdout
    finally:
        process.kill()
        process.communicate()
    assert "state: interrupted" in tilewood("status", tmp_path).stdout
    tilewood("run", simulated / "config.yaml", output=tmp_path)
    assert "state: finished" in tilewood("status", tmp_path).stdout


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("cannot mount a file system")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_disk_that_fills_at_every_stage(simulated, small_disk, ranks):
    failures = 0
    for size in range(40, 64000, 130):
        subprocess.run(["mount", "-o", f"remount,size={size}k", small_disk], check=True)
        result = tilewood("run", simulated / "config.yaml", ranks=ranks, output=small_disk, cache=0, status=None)
        if result.returncode == 0:
            break
        assert result.returncode == 1 and str(small_disk) in result.stderr, result.stderr
        assert "No space left" in result.stderr or "disk is full" in result.stderr, result.stderr
        failures += 1
    assert failures > 3
    assert_same_outputs(simulated / "out", small_disk)


def test_a_damaged_journal_is_not_trusted(simulated, tmp_path):
    tilewood("predict", simulated / "config.yaml", output=tmp_path)
    for journal in tmp_path.glob(".tilewood/*/*.journal"):
        data = bytearray(journal.read_bytes())
        data[len(data) // 2] ^= 1
        journal.write_bytes(data[:-3])
    for name in ("mosaic.h5", "model.h5", "samples.h5"):
        (tmp_path / name).unlink()
    tilewood("run", simulated / "config.yaml", output=tmp_path)
    assert_same_outputs(simulated / "out", tmp_path)


def test_a_finished_run_does_nothing_and_spares_other_files(archive):
    (archive / "out").mkdir()
    for name in ("notes.csv", "mine.vrt"):
        (archive / "out" / name).write_text("mine")
    tilewood("run", archive / "config.yaml")
    times = {file: file.stat().st_mtime_ns for file in (archive / "out").glob("*.*") if file.is_file()}
    assert "nothing to do" in tilewood("run", archive / "config.yaml", ranks=2).stderr
    assert times == {file: file.stat().st_mtime_ns for file in times} and archive / "out/mine.vrt" in times


def test_a_file_in_the_way_is_not_replaced(simulated, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "report.html: is in the way" in tilewood("run", simulated / "config.yaml", output=tmp_path, status=1).stderr
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_new_model_setting_does_not_sample_again(archive):
    tilewood("run", archive / "config.yaml")
    tilewood("run", archive / "config.yaml", model__trees=7)
    assert done(archive / "out", "sample") == 0 and done(archive / "out", "predict") == 4
    tilewood("run", archive / "config.yaml", model__trees=7, output="fresh")
    assert_same_outputs(archive / "out", archive / "fresh")


def test_an_added_tile_maps_only_that_tile(simulated, archive):
    model = {"path": str(simulated / "out/model.h5")}
    tilewood("predict", archive / "config.yaml", model=model, region={"tiles": ["h04v01", "h03v02", "h04v02"]})
    tilewood("predict", archive / "config.yaml", model=model)
    assert summary(archive / "out")["tasks"]["predict"] == {"done": 1, "reused": 3}
    assert (archive / "out/mosaic.h5").read_bytes() == (simulated / "out/mosaic.h5").read_bytes()


@pytest.mark.parametrize("change", ["product", "reference", "setting"])
def test_stale_results_are_never_mixed_in(simulated, archive, change):
    tilewood("run", archive / "config.yaml")
    settings = {"series__exclude": "cloud"} if change == "setting" else {}
    if change == "product":
        for red, nir in zip(
            sorted(archive.glob("ard/**/*003001*SR_B3.TIF")),
            sorted(archive.glob("ard/**/*003001*SR_B4.TIF")),
            strict=True,
        ):
            shutil.copyfile(nir, red)
    if change == "reference":
        sorted(archive.glob("lidar/*"))[0].unlink()
    tilewood("run", archive / "config.yaml", **settings)
    tilewood("run", archive / "config.yaml", output="fresh", **settings)
    assert_same_outputs(archive / "out", archive / "fresh")
    assert summary(archive / "out")["accuracy"] != summary(simulated / "out")["accuracy"]
