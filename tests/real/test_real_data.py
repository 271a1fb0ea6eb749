"""Real imagery and labels, against NumPy, GDAL and the accuracy that scikit-learn reaches."""

import numpy as np
import pytest
from osgeo import gdal
from support import (
    BANDS,
    REAL,
    ROOT,
    assert_metrics,
    assert_same_file,
    c_factor,
    config,
    expected_metrics,
    mean_accuracy,
    physical,
    read_raster,
    stored,
    summary,
    tilewood,
    write_raster,
)

pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason="no real data")

PUBLISHED = {"kind": "bagged-trees", "trees": 25, "sample_fraction": 0.08, "min_gain": 0.001}
WASHINGTON = {
    "series": {"path": REAL / "washington-series/ard", "years": "2001-2005", "weeks": "16-46"},
    "reference": {"path": REAL / "washington-series/stand_in_cover.tif", "type": "cover"},
}
FOSTER = {
    "layers": {f"y{year}": REAL / f"treecover-foster-als/Landsat_BAP_{year}.tif" for year in (2006, 2007, 2008)},
    "reference": {"path": REAL / "treecover-foster-als/ALS_metrics_cov_mean.tif", "type": "cover"},
}
GEWATA = {
    "layers": {"scene": REAL / "treecover-gewata-vcf/GewataB*.tif"},
    "reference": {"path": REAL / "treecover-gewata-vcf/vcfGewata.tif", "type": "cover"},
}
MARCH = REAL / "usgs-ard-c1/LE07_CU_014007_20150311_20170330_C01_V01"


def test_washington_metrics(tmp_path):
    tilewood("features", config(tmp_path, **WASHINGTON))
    file = gdal.Open(str(REAL / "washington-series/expected_metrics.tif"))
    bands = [file.GetRasterBand(i + 1) for i in range(file.RasterCount)]
    names = ["observations"] + [band.GetDescription() for band in bands[1:]]
    assert_metrics(tmp_path / "out", {name: band.ReadAsArray() for name, band in zip(names, bands, strict=True)})


def test_washington_toa_against_sr_under_mpirun(tmp_path):
    tilewood("run", config(tmp_path, **WASHINGTON, model=PUBLISHED, compare={"series.level": ["toa", "sr"]}), ranks=2)
    rows = summary(tmp_path / "out")["comparison"][0]
    assert [row["labels"]["series.level"] for row in rows] == ["toa", "sr"]
    assert all(row["holdout"]["r"] > 0.9 for row in rows) and rows[0]["holdout"] != rows[1]["holdout"]


def usgs_reflectance(product, window, angles=False):
    def read(ending):
        return gdal.Open(str(product / f"{product.name}_{ending}.tif")).ReadAsArray(*window).astype(int)

    numbers = np.array([read(f"SRB{n}") for n in "3457"])
    unusable = (
        (read("PIXELQA") & 0x39 != 0) | (read("RADSATQA") & 0b10111000 != 0) | (numbers < -2000) | (numbers > 16000)
    )
    sun, view, azimuth = (
        (read("SOZ4") / 100, read("SEZ4") / 100, (read("SOA4") - read("SEA4")) / 100) if angles else (0, 0, 0)
    )
    return np.where(
        unusable,
        np.nan,
        numbers * 1e-4 * np.array([c_factor(b, sun, view, azimuth) * np.ones(window[:1:-1]) for b in BANDS]),
    )


def seen_window():
    """Around the part of the tile that is not fill, as (column, row, width, height) and as a box."""
    rows, columns = np.nonzero(read_raster(MARCH / f"{MARCH.name}_PIXELQA.tif") & 0x39 == 0)
    column, row = (min(max(int(np.median(places)) - 300, 0), 4400) for places in (columns, rows))
    left, top = -465585 + 30 * column, 2264805 - 30 * row
    return (column, row, 600, 600), [left, top - 18000, left + 18000, top]


def test_whole_usgs_tiles(tmp_path):
    series = {"path": REAL / "usgs-ard-c1", "sensors": "LE07", "min_observations": 1, "percentiles": [50]}
    tilewood("features", config(tmp_path, series=series, features=["red_p50", "nd_swir2_nir_p50"]))
    products = sorted((REAL / "usgs-ard-c1").glob("LE07*"))
    window, _ = seen_window()
    expected = expected_metrics(np.array([usgs_reflectance(product, window) for product in products]), 1, [50])
    assert expected["observations"].sum() > 10000
    for name, values in physical(tmp_path / "out/features.h5").items():
        assert values.shape == (5000, 5000)
        own = values[window[1] : window[1] + 600, window[0] : window[0] + 600]
        np.testing.assert_allclose(own, expected[name], atol=2e-4)


def test_nbar_of_a_usgs_tile(tmp_path):
    window, box = seen_window()
    series = {"path": MARCH, "level": "nbar", "min_observations": 1}
    tilewood("features", config(tmp_path, series=series, region={"box": box}))
    assert_metrics(tmp_path / "out", expected_metrics(usgs_reflectance(MARCH, window, angles=True)[None], 1))


def test_bundles_as_delivered(tmp_path):
    path = config(tmp_path, series={"path": MARCH, "min_observations": 1}, region={"box": seen_window()[1]})
    tilewood("features", path)
    tilewood("features", path, output="bundled", series__path=REAL / "usgs-ard-c1/original_tars")
    assert_same_file(tmp_path / "out/features.h5", tmp_path / "bundled/features.h5")


def test_a_collection_2_scene(tmp_path):
    folder = REAL / "landsat-c2-l2-scene"
    tilewood("features", config(tmp_path, series={"path": folder, "min_observations": 1}))
    qa, saturation, *numbers = (
        read_raster(next(folder.glob(f"*_{e}.TIF"))) for e in ["QA_PIXEL", "QA_RADSAT", *(f"SR_B{n}" for n in "4567")]
    )
    numbers = np.array(numbers)
    unusable = (qa & 0x3F != 0) | (saturation & 0b1111000 != 0) | (numbers == 0)
    assert_metrics(tmp_path / "out", expected_metrics(np.where(unusable, np.nan, numbers * 2.75e-5 - 0.2)[None], 1))


@pytest.mark.parametrize("crs", ["EPSG:32611", "EPSG:5070"])
def test_canopy_cover_agrees_with_gdals_warper(tmp_path, crs):
    heights = str(REAL / "chm-kootenay/kootenayCHM.tif")
    grid = gdal.Warp("", heights, format="MEM", dstSRS=crs, xRes=15, yRes=15, targetAlignedPixels=True)
    left, _, _, top, _, _ = grid.GetGeoTransform()
    rows, columns = grid.RasterYSize, grid.RasterXSize
    bounds = (left, top - 15 * rows, left + 15 * columns, top)
    fine = gdal.Warp(
        "",
        heights,
        format="MEM",
        dstSRS=crs,
        outputBounds=bounds,
        xRes=0.1,
        yRes=0.1,
        dstNodata=np.nan,
        errorThreshold=0,
    )
    cells = fine.ReadAsArray().reshape(rows, 150, columns, 150)
    valid = (~np.isnan(cells)).sum((1, 3))
    write_raster(tmp_path / "grid.tif", np.ones((rows, columns), "f4"), (left, top), 15, crs)
    tilewood(
        "sample", config(tmp_path, layers={"one": "grid.tif"}, reference={"path": heights, "type": "canopy-height"})
    )
    table = stored(tmp_path / "out/samples.h5")
    place = ((top - table["y"]) // 15).astype(int), ((table["x"] - left) // 15).astype(int)
    assert (valid >= 0.52 * 150**2).sum() <= len(table["x"]) <= (valid >= 0.48 * 150**2).sum()
    errors = table["reference"] - 100 * (cells >= 5).sum((1, 3))[place] / valid[place]
    assert np.abs(errors).max() < 1.5 and np.abs(errors).mean() < 0.3


def test_foster(tmp_path):
    path = config(tmp_path, **FOSTER)
    assert mean_accuracy(path, range(1, 6), "holdout.rmse", model=PUBLISHED)[0] <= 8.7
    rmse, coverage = mean_accuracy(path, range(1, 6), "holdout.rmse", "interval.coverage")
    assert rmse <= 8.1 and 0.87 <= coverage <= 0.93


def test_gewata(tmp_path):
    path = config(tmp_path, **GEWATA)
    assert mean_accuracy(path, [1], "holdout.rmse", model=PUBLISHED)[0] <= 8.2
    assert summary(tmp_path / "out")["reference"]["dropped"]["flagged"] > 3000
    assert stored(tmp_path / "out/samples.h5")["reference"].max() <= 100
    rmse, coverage = mean_accuracy(path, [1], "holdout.rmse", "interval.coverage")
    assert rmse <= 6.9 and 0.87 <= coverage <= 0.93


def test_the_published_config_runs_on_washington(tmp_path):
    tilewood(
        "run",
        ROOT / "config/tree-cover.yaml",
        ranks=3,
        output=tmp_path,
        **{k: {n: str(v) for n, v in own.items()} for k, own in WASHINGTON.items()},
    )
    assert summary(tmp_path)["accuracy"]["holdout"]["r"] > 0.9
