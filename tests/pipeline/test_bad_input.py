"""Every rank ends, one message names the file and the cause, and no mosaic appears."""

import json
import os
import shutil

import numpy as np
import pytest
from osgeo import gdal
from support import CORNER, assert_same_file, config, random_archive, read_raster, summary, tilewood, write_raster


def damage_one_block(path):
    band = (file := gdal.Open(str(path))).GetRasterBand(1)
    offset = int(band.GetMetadataItem("BLOCK_OFFSET_1_1", "TIFF"))
    data = bytearray(path.read_bytes())
    data[offset + 100 : offset + 108] = b"damaged!"
    del file
    path.write_bytes(data)


DAMAGE = {
    "missing": ("SR_B4", lambda path: path.unlink(), "missing"),
    "missing qa": ("QA_PIXEL", lambda path: path.unlink(), "missing"),
    "empty": ("SR_B4", lambda path: path.write_bytes(b""), "empty"),
    "cut short": ("SR_B5", lambda path: os.truncate(path, path.stat().st_size // 2), "cut short"),
    "html": ("SR_B7", lambda path: path.write_text("<!DOCTYPE html><html>Please log in</html>"), "HTML"),
    "interior block": ("SR_B3", damage_one_block, "damaged"),
    "other size": ("SR_B4", lambda path: write_raster(path, read_raster(path)[:-1]), "grid"),
    "shifted": ("SR_B4", lambda path: write_raster(path, read_raster(path), (CORNER[0] + 30, CORNER[1])), "grid"),
}


@pytest.fixture
def job(tmp_path):
    small_blocks = ("TILED=YES", "BLOCKXSIZE=32", "BLOCKYSIZE=32", "COMPRESS=DEFLATE", "PREDICTOR=2")
    random_archive(tmp_path / "ard", 8, (96, 96), options=small_blocks)
    write_raster(tmp_path / "cover.tif", np.random.default_rng(0).integers(0, 100, (20, 20)).astype("u1"))
    (tmp_path / "ard/LT05_CU_003001_20060501_20210601_02_thumb_large.jpeg").write_text("not a band")
    reference = {"path": "cover.tif", "type": "cover"}
    return config(tmp_path, series={"path": "ard", "min_observations": 2}, reference=reference, model={"trees": 8})


def victim(job, ending, index=3):
    return sorted(job.parent.glob(f"ard/*_{ending}.TIF"))[index]


def refusal(job, ranks=0, **settings):
    lines = [
        line
        for line in tilewood("run", job, ranks=ranks, status=1, **settings).stderr.splitlines()
        if line.startswith("tilewood:")
    ]
    assert len(lines) == 1 and not (job.parent / "out/mosaic.h5").exists()
    return lines[0]


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_product_ends_the_run(job, kind, ranks):
    ending, spoil, cause = DAMAGE[kind]
    spoil(path := victim(job, ending))
    message = refusal(job, ranks)
    assert path.name in message and cause in message


@pytest.mark.parametrize("kind", ["missing", "html", "interior block"])
def test_skipping_equals_a_run_without_the_product(job, kind):
    ending, spoil, _ = DAMAGE[kind]
    spoil(path := victim(job, ending))
    tilewood("run", job, ranks=2, on_bad_input="skip")
    (skipped,) = summary(job.parent / "out")["inputs"]["metrics"]["skipped"]
    assert path.name in skipped["problem"]
    for file in path.parent.glob(path.name[:35] + "*"):
        file.unlink()
    tilewood("run", job, output="without")
    assert_same_file(job.parent / "out/mosaic.h5", job.parent / "without/mosaic.h5")


def test_plan_names_every_bad_file_at_once(job):
    paths = [victim(job, ending, index) for index, ending in enumerate(["SR_B4", "QA_PIXEL", "SR_B7"])]
    for path, kind in zip(paths, ["empty", "missing", "html"], strict=True):
        DAMAGE[kind][1](path)
    problems = json.loads(tilewood("plan", job, "--json", ranks=2, status=1).stdout)["problems"]
    assert len(problems) == 3 and all(path.name in text for path, text in zip(paths, problems, strict=True))
    assert not (job.parent / "out").exists()


def test_reference_that_misses_the_region(job):
    write_raster(job.parent / "cover.tif", np.full((9, 9), 50, "u1"), (0, 0))
    assert "cover.tif: the reference does not overlap" in refusal(job, 2)


def test_no_product_in_the_period(job):
    assert "ard: no product lies in the period" in refusal(job, 2, series__years="1990-1995")


def test_no_folder(job):
    shutil.rmtree(job.parent / "ard")
    assert "/ard: " in refusal(job, 2)


def test_a_model_that_is_not_one(job):
    assert "cover.tif: " in refusal(job, 2, model={"path": "cover.tif"})


def test_tasks_that_did_not_find_each_other(job):
    assert "srun --mpi=pmix" in tilewood("run", job, status=2, env={"SLURM_NTASKS": "4"}).stderr


def test_a_tiny_file_that_claims_a_huge_block_is_refused_at_once(tmp_path):
    """A finding of scripts/fuzz."""
    options = ["TILED=YES", "BLOCKXSIZE=32768", "BLOCKYSIZE=16384", "SPARSE_OK=YES", "COMPRESS=LZW"]
    gdal.GetDriverByName("GTiff").Create(str(tmp_path / "huge.tif"), 9, 9, 1, gdal.GDT_UInt16, options).FlushCache()
    message = tilewood("features", config(tmp_path, layers={"a": "huge.tif"}), status=1).stderr
    assert "huge.tif: its blocks of 1024 MB" in message
