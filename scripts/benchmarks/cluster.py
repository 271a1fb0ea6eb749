"""Several ranks, whole tiles, and a continent."""

import datetime
import json
import os
import shutil
import signal
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from harness import PROGRAM, ROOT, WORK, Rows, execute, launcher, made_once, race, ratio, tilewood, write_config
from stacks import published, simulated, standard, with_model

TILES, DATES, TILE_PIXELS = 430, 390, 5000 * 5000
ENDINGS = ("QA_PIXEL", "QA_RADSAT", "SR_B3", "SR_B4", "SR_B5", "SR_B7")


def tile(dates: int) -> Path:
    return simulated(f"tile-{dates}", f"--tiles 1x1 --size 5000 --dates {dates} --distinct 8 --sr-only")


def forecast_against_run(config: dict[str, Any]) -> str:
    forecast = json.loads(execute(PROGRAM, "plan", write_config(config), "--json").result)["forecast"]
    cost = tilewood("run", config)
    disk = sum(file.stat().st_size for file in (WORK / "out").rglob("*") if file.is_file())
    shares = (
        3600 * forecast["core_hours"] / cost.cpu,
        forecast["memory_bytes"] / 2**20 / cost.megabytes,
        forecast["disk_bytes"] / disk,
    )
    return ", ".join(f"{share:.2f}" for share in shares)


def ranks() -> Rows:
    """By the clock, on 2048 x 2048 pixels and 270 dates, and the forecasts of `plan`."""
    stack = simulated("four", "--tiles 2x2 --size 1024 --dates 270 --distinct 30 --seed 3 --sr-only")
    costs = race({str(count): partial(tilewood, "run", published(stack), count) for count in (1, 2)})
    yield "One rank / two ranks", ratio(costs["1"].wall, costs["2"].wall), "1.8 at least"
    own = tilewood("predict", with_model(stack / "ard")).result
    yield (
        "Share of `predict` spent on journals and the mosaic",
        f"{100 * own['ranks'][0]['write'] / own['seconds']['total']:.1f} %",
        "3 % at most",
    )
    for name, config in {
        "1024 pixels": published(standard()),
        "2048 pixels": published(stack),
        "default model": published(stack, model=None),
    }.items():
        yield f"Forecast / measured time, memory, disk: {name}", forecast_against_run(config), "0.7 to 1.3"


def spread_over_tiles(source: Path, folder: Path) -> None:
    """Twelve tiles with the pixels of one. Dates that are links there stay links."""
    for number in range(12):
        copies: dict[int, Path] = {}
        for file in sorted(source.rglob("*.TIF")):
            name = folder / file.name.replace("003001", f"{3 + number % 4:03}{1 + number // 4:03}")
            if copies.setdefault(file.stat().st_ino, name) != name:
                os.link(copies[file.stat().st_ino], name)
                continue
            with rasterio.open(shutil.copyfile(file, name), "r+") as copy:
                copy.transform *= rasterio.Affine.translation(5000 * (number % 4), 5000 * (number // 4))


def region() -> Rows:
    """Whole tiles of 5000 x 5000 on two ranks. Most dates are links to a few."""
    deep = tilewood("run", published(tile(500)), 2)
    yield "One tile, 500 dates: memory a rank", f"{deep.megabytes:.0f} MB in {deep.wall:.0f} s", "512 MB at most"
    twelve = made_once("twelve", partial(spread_over_tiles, tile(24) / "ard"))
    one, all_tiles = (
        tilewood("run", published(tile(24), series={"path": path}), 2) for path in (tile(24) / "ard", twelve)
    )
    yield "12 tiles / one, 24 dates", ratio(all_tiles.wall, one.wall), "12 at most"
    yield "Memory a rank: one tile, 12 tiles", f"{one.megabytes:.0f} MB, {all_tiles.megabytes:.0f} MB", "flat"


def write_continent(folder: Path) -> None:
    """A million links to one real but empty file for each tile."""
    with rasterio.open(standard() / "true_cover.tif") as file:
        profile = {**file.profile, "width": 5000, "height": 5000, "dtype": "uint16", "nodata": None}
    with rasterio.open(folder / "blank.tif", "w", **profile) as file:
        file.write(np.ones((1, 5000, 5000), "u2"))
    for number in range(TILES):
        h, v = 2 + number % 27, 2 + number // 27
        (own := folder / f"h{h:02}v{v:02}").mkdir()
        with rasterio.open(shutil.copyfile(folder / "blank.tif", own / "blank.tif"), "r+") as file:
            file.transform = rasterio.Affine(30, 0, -2565585 + 150000 * h, 0, -30, 3314805 - 150000 * v)
        for step in range(DATES):
            date = datetime.date(2006, 1, 1) + datetime.timedelta(4 * step)
            for ending in ENDINGS:
                os.link(own / "blank.tif", own / f"LT05_CU_{h:03}{v:03}_{date:%Y%m%d}_20210601_02_{ending}.TIF")


def time_to_first_task(config: dict[str, Any], count: int) -> tuple[float, float]:
    """The seconds until `predict` hands out blocks, and those of them in which no rank had a task."""
    shutil.rmtree(WORK / "out", ignore_errors=True)
    process = subprocess.Popen(
        [*map(str, launcher(count)), PROGRAM, "predict", write_config(config)], stderr=subprocess.DEVNULL
    )
    started, status = time.perf_counter(), WORK / "out/.tilewood/status.json"
    while process.poll() is None and not (status.exists() and '"predict"' in status.read_text()):
        time.sleep(0.01)
    seconds = time.perf_counter() - started
    process.send_signal(signal.SIGUSR1)
    process.wait()
    return seconds, json.loads(status.read_text())["seconds_in_tasks"]


def continent() -> Rows:
    """The conterminous US: 430 tiles, 390 dates and a million files. The efficiencies are a model."""
    config = with_model(made_once("continent", write_continent))
    plan = execute(PROGRAM, "plan", write_config(config))
    yield "`plan` on one rank", f"{plan.wall:.0f} s, {plan.megabytes:.0f} MB", "60 s, 1 GB at most"
    rate = max(float(execute(*launcher(2), ROOT / "build/tests/dispatch").result) for _ in range(3))
    yield "Tasks that the coordinator hands out a second", f"{rate:,.0f}", "20,000 at least"

    seconds, shared = time_to_first_task(config, 2)
    yield (
        "Before the first block: serial part, and part that ranks share",
        f"{seconds - shared:.1f} s, {2 * shared:.0f} s",
        "",
    )
    sample = tilewood("predict", with_model(standard() / "ard")).result
    scale = TILES * TILE_PIXELS / sample["pixels"]["in_region"]
    work = (sample["seconds"]["predict"] * DATES / 270 + sample["seconds"]["mosaic"]) * scale + 2 * shared
    terabytes, serial = sample["io"]["bytes_read"] * DATES / 270 * scale / 1e12, seconds - shared
    yield "Work that ranks share, and bytes to read", f"{work / 3600:.1f} core-hours, {terabytes:.1f} TB", ""
    for count in (64, 256, 1024, 4096):
        times = [serial + max(work / count, TILES * 400 / rate, 1e3 * terabytes / speed) for speed in (np.inf, 100, 10)]
        shares = ", ".join(f"{100 * (serial + work) / count / own:.0f} %" for own in times)
        yield (
            f"Model at {count:,} ranks: with no limit on reading, at 100 GB/s, at 10 GB/s",
            shares,
            "90 % at least" * (count == 1024),
        )
