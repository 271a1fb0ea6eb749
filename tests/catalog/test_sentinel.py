"""Sentinel-1 and 2, from simulated files with their makers' names."""

import shutil

import numpy as np
from osgeo import gdal
from support import assert_same_file, config, physical, tilewood, write_raster

GRID = {"corner": (600000, 3300000), "crs": "EPSG:32646"}
SERIES = {"path": "s2", "bands": ["green", "swir1"], "percentiles": 50, "min_observations": 1}


def write_product(folder, day, baseline, random):
    """Returns green and SWIR1 on the 10 m grid, NaN where they are not usable."""
    safe = folder / f"S2B_MSIL2A_{day}T042711_N{baseline}_R133_T46RFS_20230101T080000.SAFE/GRANULE/L2A_T46RFS/IMG_DATA"
    green, swir, classes = random.integers(1, 4000, (70, 90)), *random.integers(0, [[[4000]], [[12]]], (2, 35, 45))
    for name, values in {
        "B03_10m": green,
        "B03_20m": swir,
        "B11_20m": swir,
        "SCL_20m": classes,
        "B11_60m": swir,
    }.items():
        plain = write_raster(
            folder / "plain.tif", values.astype("u1" if "SCL" in name else "u2"), size=int(name[4:6]), **GRID
        )
        (own := safe / f"R{name[4:]}").mkdir(parents=True, exist_ok=True)
        gdal.Translate(
            str(own / f"T46RFS_{day}T042711_{name}.jp2"), str(plain), creationOptions=["QUALITY=100", "REVERSIBLE=YES"]
        )
    swir, classes = (np.kron(each, np.ones((2, 2))) for each in (swir, classes))
    usable = np.isin(classes, [2, 4, 5, 6, 7]) & (swir > 0)
    return np.where(usable, (np.stack([green, swir]) - 1000 * (baseline >= "0400")) / 10000, np.nan)


def test_sentinel_2_with_sentinel_1(tmp_path):
    random = np.random.default_rng(0)
    days = {20190701: "0213", 20190801: "0500", 20220701: "0400", 20210701: "0301", 20220801: "0400"}
    expected = np.nanmedian([write_product(tmp_path / "s2", *each, random) for each in days.items()], 0)
    power = random.gamma(4, 0.04, (3, 70, 90)).astype("f4")
    for day, values in enumerate(power, 1):
        write_raster(
            tmp_path / f"s1/S1A_IW_2021070{day}T115500_DVP_RTC10_G_gpuned_AB0{day}_VV.tif", values, size=10, **GRID
        )
    radar = {"path": "s1", "bands": "vv", "range": [0, 2], "percentiles": 50, "min_observations": 1}
    box = [600030, 3299330, 600870, 3299950]  # it starts inside a 20 m pixel
    path = config(tmp_path, layers={"s2": {"series": SERIES}, "s1": {"series": radar}}, region={"box": box})
    tilewood("features", path)
    found = physical(tmp_path / "out/features.h5")
    np.testing.assert_allclose([found["s2.green_p50"], found["s2.swir1_p50"]], expected[:, 5:67, 3:87], atol=1e-4)
    np.testing.assert_allclose(found["s1.vv_p50"], np.median(power, 0)[5:67, 3:87], atol=1e-4)

    for safe in (tmp_path / "s2").glob("*.SAFE"):
        shutil.make_archive(tmp_path / "zipped" / safe.stem, "zip", safe.parent, safe.name)
    tilewood("features", path, ranks=2, output="zip", layers__s2__series__path="zipped")
    assert_same_file(tmp_path / "out/features.h5", tmp_path / "zip/features.h5")


def test_the_offset_is_never_guessed(tmp_path):
    expected = write_product(tmp_path / "safe", 20220701, "0400", np.random.default_rng(0))
    (tmp_path / "s2").mkdir()
    for file in (tmp_path / "safe").rglob("*.jp2"):
        shutil.copy(file, tmp_path / "s2")
    path = config(tmp_path, series=SERIES)
    assert "processing baseline" in tilewood("features", path, status=1).stderr
    tilewood("features", path, series__offset=-0.1)
    np.testing.assert_allclose(physical(tmp_path / "out/features.h5")["green_p50"], expected[0], atol=1e-4)
