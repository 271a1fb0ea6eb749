"""The whole job on a simulated archive."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from osgeo import gdal
from scipy import stats
from support import (
    ALBERS,
    CORNER,
    assert_same_outputs,
    config,
    dates,
    physical,
    random_archive,
    read_raster,
    spatial_reference,
    stored,
    summary,
    tilewood,
    write_product,
    write_raster,
)


def test_the_map_follows_the_true_cover(simulated):
    mapped, truth = physical(simulated / "out/mosaic.h5")["cover"], read_raster(simulated / "true_cover.tif")
    seen = ~np.isnan(mapped)
    assert seen.mean() > 0.9 and np.corrcoef(mapped[seen], truth[seen])[0, 1] > 0.9


def test_the_figures_are_those_of_the_map_on_the_holdout(simulated):
    table = stored(simulated / "out/samples.h5")
    mosaic = stored(simulated / "out/mosaic.h5")
    held = table["holdout"] == 1
    mapped = mosaic["cover"][np.searchsorted(-mosaic["y"], -table["y"]), np.searchsorted(mosaic["x"], table["x"])][held]
    errors = mapped - table["reference"][held].astype(float)
    r, p = stats.pearsonr(mapped, table["reference"][held].astype(float))
    expected = {
        "n": held.sum(),
        "rmse": np.sqrt((errors**2).mean()),
        "r": r,
        "p": p,
        "bias": errors.mean(),
        "mae": np.abs(errors).mean(),
    }
    assert summary(simulated / "out")["accuracy"]["holdout"] == pytest.approx(expected, rel=1e-5, abs=0)
    assert 0.17 < held.mean() < 0.23


@pytest.mark.parametrize("ranks", [2, 3, 7])
def test_any_rank_count_gives_the_same(simulated, tmp_path, ranks):
    result = tilewood("run", simulated / "config.yaml", ranks=ranks, output=tmp_path)
    assert_same_outputs(simulated / "out", tmp_path)
    assert result.stderr.count("hold-out:") == 1 and len(summary(tmp_path)["ranks"]) == ranks


@pytest.mark.parametrize("component", ["ompio", "^ompio"])
def test_both_mpi_io_components_give_the_same(simulated, tmp_path, component):
    tilewood("run", simulated / "config.yaml", ranks=3, output=tmp_path, env={"OMPI_MCA_io": component})
    assert_same_outputs(simulated / "out", tmp_path)


@pytest.mark.parametrize("instructions", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("settings", [{}, {"series__level": "nbar-weekly", "model": {"trees": 12}}])
def test_every_instruction_set_gives_the_same(simulated, tmp_path, instructions, settings):
    flag = {"baseline": "", "avx2": "avx2", "avx512": "avx512bw"}[instructions]
    if flag not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the processor lacks it")
    tilewood("run", simulated / "config.yaml", output=tmp_path / "best", **settings)
    tilewood("run", simulated / "config.yaml", output=tmp_path / "own", env={"TILEWOOD_SIMD": instructions}, **settings)
    assert summary(tmp_path / "own")["versions"]["instructions"] == instructions
    assert_same_outputs(tmp_path / "best", tmp_path / "own")


def test_no_cache_and_little_memory_give_the_same(simulated, tmp_path):
    tilewood("run", simulated / "config.yaml", output=tmp_path, cache=0, memory="128 MB")
    assert_same_outputs(simulated / "out", tmp_path)


def test_the_stages_one_by_one_give_the_same(simulated, tmp_path):
    for stage, made in [
        ("features", "features.h5"),
        ("sample", "samples.h5"),
        ("train", "model.h5"),
        ("predict", "mosaic.h5"),
        ("assess", "report.html"),
    ]:
        assert not (tmp_path / made).exists()
        tilewood(stage, simulated / "config.yaml", output=tmp_path)
        assert (tmp_path / made).exists()
    assert_same_outputs(simulated / "out", tmp_path)


def test_other_programs_find_the_mosaic_on_the_ground(simulated):
    truth = gdal.Open(str(simulated / "true_cover.tif"))
    cover = stored(simulated / "out/mosaic.h5")["cover"]
    for name in (simulated / "out/cover.vrt", f'NETCDF:"{simulated}/out/mosaic.h5":cover'):
        file = gdal.Open(str(name))
        assert file.GetGeoTransform() == truth.GetGeoTransform()
        assert file.GetSpatialRef().ExportToProj4() == spatial_reference(ALBERS).ExportToProj4()
        assert file.GetRasterBand(1).GetNoDataValue() == 255 and (file.ReadAsArray() == cover).all()
    header = subprocess.run(["ncdump", "-h", simulated / "out/mosaic.h5"], capture_output=True, text=True, check=True)
    assert "ubyte cover(y, x)" in header.stdout and "albers_conical_equal_area" in header.stdout
    with h5py.File(simulated / "out/mosaic.h5") as file:
        assert file["cover"].compression == "gzip" and file["observations"].dtype == "u2"


def test_a_saved_model_maps_without_reference(simulated, tmp_path):
    path = config(tmp_path, series={"path": simulated / "ard"}, model={"path": simulated / "out/model.h5"})
    tilewood("run", path)
    assert (stored(tmp_path / "out/mosaic.h5")["cover"] == stored(simulated / "out/mosaic.h5")["cover"]).all()
    assert "which this config does not give" in tilewood("run", path, status=2, series__percentiles=[50]).stderr
    assert "other features" in tilewood("run", path, status=2, series__level="toa").stderr


def test_cloud_is_nodata_and_permanent_snow_is_treeless(tmp_path):
    random = np.random.default_rng(0)
    qa = np.full((40, 50), 5440)
    qa[:10, :10], qa[30:, :10] = 5896, 13600
    for date in dates(6):
        write_product(tmp_path / "ard", date, random.integers(8000, 20000, (4, 40, 50)), qa)
    write_raster(tmp_path / "cover.tif", random.integers(50, 100, (40, 50)).astype("u1"))
    tilewood("run", config(tmp_path, series={"path": "ard"}, reference={"path": "cover.tif", "type": "cover"}), ranks=2)
    mosaic, facts = stored(tmp_path / "out/mosaic.h5"), summary(tmp_path / "out")
    assert ((mosaic["cover"] == 255) == (qa == 5896)).all() and ((mosaic["cover"] == 0) == (qa == 13600)).all()
    assert ((mosaic["quality"] == 1) == (qa == 13600)).all()
    assert facts["pixels"]["too_few_observations"] == 100 and facts["reference"]["dropped"] == {"missing_features": 200}


def test_tiles_that_do_not_touch_leave_nodata_between(tmp_path):
    random_archive(tmp_path / "ard", 6)
    random_archive(tmp_path / "ard", 6, seed=1, tile="CU_004002", corner=(CORNER[0] + 150000, CORNER[1] - 150000))
    write_raster(tmp_path / "cover.tif", np.random.default_rng(0).integers(0, 100, (40, 50)).astype("u1"))
    path = config(
        tmp_path, series={"path": "ard", "min_observations": 1}, reference={"path": "cover.tif", "type": "cover"}
    )
    tilewood("run", path, ranks=3)
    cover = read_raster(tmp_path / "out/cover.vrt")
    assert cover.shape == (5040, 5050) and (cover[5000:, 5000:] <= 100).all() and (cover <= 100).sum() == 4000


def test_400_products_under_256_open_files(tmp_path):
    tilewood("simulate", tmp_path, "--tiles", "1x1", "--size", 48, "--dates", 400, "--distinct", 20, "--sr-only")
    tilewood("run", tmp_path / "config.yaml", prefix=["prlimit", "--nofile=256:256"])
    facts = summary(tmp_path / "out")
    assert facts["inputs"]["metrics"]["products"] == 400
    assert facts["io"]["file_opens"] >= 2400 and facts["io"]["bytes_read"] > 0
    assert {"read", "compute", "write", "idle"} <= facts["ranks"][0].keys()
