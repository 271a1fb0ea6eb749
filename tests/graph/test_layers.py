"""Rasters as layers, arithmetic on them, and the region."""

import numpy as np
import pytest
from osgeo import gdal
from support import (
    ALBERS,
    CORNER,
    box,
    config,
    physical,
    random_archive,
    summary,
    tilewood,
    transform,
    write_raster,
    write_shapes,
)

RANDOM = np.random.default_rng(0)


def features(folder, ranks=0, status=0, **keys):
    result = tilewood("features", config(folder, **keys), ranks=ranks, status=status)
    return result.stderr if status else physical(folder / "out/features.h5")


@pytest.mark.parametrize("kind", ["u1", "i2", "u2", "i4", "f4", "f8"])
@pytest.mark.parametrize(("driver", "name"), [("GTiff", "a.tif"), ("ENVI", "a.bsq"), ("HFA", "a.img")])
def test_nothing_is_lost(tmp_path, kind, driver, name):
    values = (RANDOM.random((2, 30, 40)) * {"u1": 255, "u2": 65535}.get(kind, 30000)).astype(kind)
    values[0, 0, 0] = 7
    write_raster(tmp_path / name, values, nodata=7, driver=driver, options=())
    found = features(tmp_path, layers={"a": {"path": name, "bands": ["one", "two"]}})
    np.testing.assert_array_equal([found["a.one"], found["a.two"]], np.where(values == 7, np.nan, values.astype("f4")))


@pytest.mark.parametrize(
    ("size", "keys", "method"), [(90, {}, "bilinear"), (7, {}, "average"), (90, {"type": "class"}, "near")]
)
def test_resampling_is_gdals_whatever_the_blocks(tmp_path, size, keys, method):
    write_raster(tmp_path / "grid.tif", np.ones((300, 280), "u1"))
    x, y = transform([CORNER], ALBERS, "EPSG:32610")[0]
    side = 14000 // size
    other = write_raster(
        tmp_path / "other.tif", RANDOM.random((side, side), "f4"), (x - 1000, y + 3000), size, "EPSG:32610"
    )
    found = features(tmp_path, 2, layers={"grid": "grid.tif", "other": {"path": "other.tif", **keys}})["other"]
    bounds = (CORNER[0], CORNER[1] - 9000, CORNER[0] + 8400, CORNER[1])
    scale = ["XSCALE=1", "YSCALE=1"] if method == "bilinear" else []
    warped = gdal.Warp(
        "",
        str(other),
        format="MEM",
        dstSRS=ALBERS,
        outputBounds=bounds,
        xRes=30,
        yRes=30,
        resampleAlg=method,
        errorThreshold=0,
        dstNodata=np.nan,
        warpOptions=scale,
    )
    np.testing.assert_allclose(found, warped.ReadAsArray(), atol=1e-5)


def test_rasters_without_a_crs_must_match_in_size(tmp_path):
    values = RANDOM.random((20, 30), "f4")
    for name, own in {"a": values, "b": 2 * values, "c": values[1:]}.items():
        write_raster(tmp_path / f"{name}.tif", own, corner=None, crs=None)
    assert (features(tmp_path, layers={"a": "a.tif", "b": "b.tif"})["b"] == 2 * values).all()
    assert "c.tif: " in features(tmp_path, status=1, layers={"a": "a.tif", "c": "c.tif"})


def test_files_side_by_side_are_tiles(tmp_path):
    values = RANDOM.random((20, 60), "f4")
    for i in range(3):
        write_raster(tmp_path / f"dem/{i}.tif", values[:, 20 * i : 20 * i + 20], (CORNER[0] + 600 * i, CORNER[1]))
    assert (features(tmp_path, layers={"dem": "dem/*.tif"})["dem"] == values).all()


FORMULAS = {
    "4 * s.b1 / (s.b1 + s.b2)": lambda a, b: 4 * a / (a + b),
    "-s.b1^2 + 2**-s.b2 - 1 - 2": lambda a, b: -(a**2) + 2**-b - 3,
    "10*log10(s.b1) + ln(s.b2) + exp(s.b1) * sqrt(abs(s.b2))": lambda a, b: (
        10 * np.log10(a) + np.log(b) + np.exp(a) * np.sqrt(abs(b))
    ),
    "where(s.b1 > 0.5 and not s.b2 <= 0, min(s.b1, s.b2), max(s.b1, 1e-1))": lambda a, b: (
        np.where((a > 0.5) & (b > 0), np.minimum(a, b), np.maximum(a, 0.1)) + 0 * b
    ),
    "s.b1 / (s.b2 - s.b2)": lambda a, b: a * np.nan,
}


def test_arithmetic(tmp_path):
    a, b = values = RANDOM.uniform(-0.2, 1, (2, 30, 40)).astype("f4")
    b[0, 0] = np.nan
    write_raster(tmp_path / "s.tif", values)
    layers = {f"f{i}": {"expr": text} for i, text in enumerate(FORMULAS)}
    found = features(tmp_path, layers={"s": "s.tif", "index": {"nd": ["s.b1", "s.b2"]}, **layers})
    with np.errstate(all="ignore"):
        for name, formula in zip(layers, FORMULAS.values(), strict=True):
            np.testing.assert_allclose(found[name], formula(a.astype(float), b.astype(float)), rtol=1e-5, atol=1e-5)
    a, b = np.maximum(values, 1e-4)
    np.testing.assert_allclose(found["index"], (a - b) / (a + b), atol=1e-6)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ({"expr": "s.b1 +"}, "expr"),
        ({"expr": "s.b7"}, "no band 'b7'"),
        ({"expr": "t"}, "made from itself"),
        ({"expr": "(" * 5000 + "s.b1"}, "fewer than"),
        ({"nd": ["s", "s"]}, "name one"),
        ({"exp": "s"}, "'expr'"),
    ],
)
def test_a_bad_layer_names_its_line(tmp_path, layer, cause):
    write_raster(tmp_path / "s.tif", np.ones((2, 3, 4), "f4"))
    message = features(tmp_path, status=2, layers={"s": "s.tif", "t": layer})
    assert cause in message and "config.yaml:" in message


def test_a_region_reads_only_what_it_covers(tmp_path):
    random_archive(tmp_path / "ard", 2, (600, 600))
    series = {"path": "ard", "min_observations": 1, "check_reflectance": False}
    whole = features(tmp_path, series=series)["red_p50"]
    bytes_read = summary(tmp_path / "out")["io"]["bytes_read"]
    write_shapes(tmp_path / "county.gpkg", [(box(300, 310, 40, 30), {"n": 1})])
    write_shapes(tmp_path / "sea.shp", [(box(300, 310, 10, 30), {"n": 1})], driver="ESRI Shapefile")
    part = features(tmp_path, series=series, region={"path": "county.gpkg", "mask": "sea.shp"})["red_p50"]
    np.testing.assert_array_equal(part, np.where(np.arange(40) < 10, np.nan, whole[310:340, 300:340]))
    assert summary(tmp_path / "out")["io"]["bytes_read"] < bytes_read / 4
    left, top = CORNER[0] + 30 * 250, CORNER[1] - 30 * 5
    part = features(tmp_path, series=series, region={"box": [left, top - 300, left + 600, top]})["red_p50"]
    np.testing.assert_array_equal(part, whole[5:15, 250:270])


def at(column, row=0):
    return CORNER[0] + 30 * column, CORNER[1] - 30 * row


def test_given_and_declared_nodata_both_survive_resampling(tmp_path):
    heights = np.full((60, 60), 500, "i2")
    heights[:10, :10], heights[29:40, 29:40] = -9999, 0
    write_raster(tmp_path / "dem.tif", heights, size=10, nodata=-9999)
    (found,) = features(tmp_path, layers={"dem": {"path": "dem.tif", "nodata": 0}}, region={"resolution": 30}).values()
    assert np.nanmin(found) == np.nanmax(found) == 500 and np.isnan(found[1, 1]) and np.isnan(found[11, 11])


def test_tiles_may_each_be_a_stack_of_files(tmp_path):
    bands = RANDOM.random((3, 20, 60), "f4")
    for band, (tile, first) in [(band, tile) for band in range(3) for tile in (("east", 30), ("west", 0))]:
        write_raster(tmp_path / f"in/B{band}_{tile}.tif", bands[band, :, first : first + 30], corner=at(first))
    assert np.array_equal(list(features(tmp_path, ranks=2, layers={"a": "in"}).values()), bands)
    mixed = [f"in/B{name}.tif" for name in ("0_west", "1_west", "1_east", "0_east")]
    assert "in another order" in features(tmp_path, status=1, layers={"a": {"path": mixed}})
    (tmp_path / "in/B1_west.tif").unlink()
    assert "other numbers of files or bands" in features(tmp_path, status=1, layers={"a": "in"})


def test_files_that_half_overlap_need_a_word(tmp_path):
    values = RANDOM.random((20, 80), "f4")
    write_raster(tmp_path / "in/a.tif", values[:, :60])
    write_raster(tmp_path / "in/b.tif", values[:, 20:], corner=at(20))
    assert "overlap by 67 %" in features(tmp_path, status=2, layers={"a": "in"})
    assert np.array_equal(features(tmp_path, layers={"a": {"path": "in", "combine": "tiles"}})["a"], values)
    assert len(features(tmp_path, layers={"a": {"path": "in", "combine": "bands"}})) == 2


def test_coordinates_without_a_crs_are_not_ignored(tmp_path):
    values = RANDOM.random((30, 40), "f4")
    write_raster(tmp_path / "a.tif", values)
    write_raster(tmp_path / "b.tif", values, crs=None)
    assert np.array_equal(features(tmp_path, layers={"a": "a.tif", "b": "b.tif"})["b"], values)
    write_raster(tmp_path / "b.tif", values, crs=None, corner=at(20))
    assert "coordinates differ" in features(tmp_path, status=1, layers={"a": "a.tif", "b": "b.tif"})


def test_complex_radar_keeps_its_power_on_another_grid(tmp_path):
    write_raster(tmp_path / "hh.tif", (RANDOM.normal(size=(200, 200, 2)) @ [1, 1j]).astype("c8"))
    layers = {"hh": "hh.tif", "power": {"sigma0": "hh", "factor": 0}}
    (power,) = features(tmp_path, layers=layers, features="power", region={"resolution": 100}).values()
    assert np.nanmean(power) == pytest.approx(2, rel=0.1)


def test_a_mask_in_degrees_needs_no_prj_file(tmp_path):
    write_raster(tmp_path / "a.tif", RANDOM.random((40, 40), "f4"))
    ring = transform([at(10, 10), at(30, 10), at(30, 30), at(10, 30), at(10, 10)], ALBERS, "EPSG:4326")
    polygon = f"POLYGON(({','.join(f'{x} {y}' for x, y in ring)}))"
    write_shapes(tmp_path / "mask.shp", [(polygon, {})], "EPSG:4326", "ESRI Shapefile")
    (tmp_path / "mask.prj").unlink()
    assert np.isnan(features(tmp_path, layers={"a": "a.tif"}, region={"mask": "mask.shp"})["a"]).sum() == 400
    assert "there is none" in features(tmp_path, status=2, layers={"a": "a.tif"}, region={"tiles": "h03v01"})


def test_slope_is_true_on_web_mercator(tmp_path):
    latitude = np.radians(60)
    corner = transform([(10, 60)], "EPSG:4326", "EPSG:3857")[0]
    meridian = (1 - 0.00669438) / (1 - 0.00669438 * np.sin(latitude) ** 2) ** 1.5
    heights = -np.arange(9)[:, None] * np.ones(9) * 30 * np.cos(latitude) * meridian * np.tan(np.radians(30))
    write_raster(tmp_path / "dem.tif", heights.astype("f4"), corner=tuple(corner), crs="EPSG:3857")
    layers = {"dem": "dem.tif", "slope": {"terrain": "dem", "measures": "slope"}}
    (slope,) = features(tmp_path, layers=layers, features="slope").values()
    np.testing.assert_allclose(slope, 30, atol=0.01)
