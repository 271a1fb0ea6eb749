"""Operations on a pixel's surroundings, on simulated inputs, against NumPy, scikit-image, gdaldem and examples."""

import warnings

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from osgeo import gdal
from skimage.feature import graycomatrix, graycoprops
from support import CORNER, assert_same_file, config, physical, read_raster, tilewood, write_raster

SMALL_BLOCKS = ("TILED=YES", "BLOCKXSIZE=144", "BLOCKYSIZE=144")
MEASURES = ["mean", "variance", "homogeneity", "contrast", "dissimilarity", "entropy", "second_moment", "correlation"]


def features(folder, values, status=0, raster=None, **layers):
    write_raster(folder / "a.tif", values, **{"options": SMALL_BLOCKS, **(raster or {})})
    path = config(folder, layers={"a": "a.tif", **layers}, features=[name for name in layers if name[0] != "_"])
    result = tilewood("features", path, status=status)
    return result.stderr if status else physical(folder / "out/features.h5")


def windows(values, side):
    return sliding_window_view(np.pad(values.astype(float), side // 2, constant_values=np.nan), (side, side))


def with_gaps(values, seed=0):
    values[np.random.default_rng(seed).random(values.shape) < 0.02] = np.nan
    values[..., 130:150, 135:160] = np.nan
    return values


@pytest.mark.parametrize(("window", "side"), [(1, 1), (3, 3), (11, 11), ("300 m", 11), (41, 41)])
def test_focal_statistics(tmp_path, window, side):
    values = with_gaps(np.random.default_rng(side).normal(5000, 30, (170, 180)).astype("f4"))
    values[:30, :30] = 8848.5
    found = features(tmp_path, values, f={"focal": "a", "window": window, "statistics": "mean, sd, min, max, range"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        functions = {"mean": np.nanmean, "sd": np.nanstd, "min": np.nanmin, "max": np.nanmax}
        expected = {name: function(windows(values, side), (2, 3)) for name, function in functions.items()}
    for name, own in {**expected, "range": expected["max"] - expected["min"]}.items():
        np.testing.assert_allclose(found[f"f.{name}"], own + 0 * values, rtol=1e-6, atol=1e-5, err_msg=name)


def texture_of(patch, levels, offsets):
    """Nodata is one more level, whose pairs are then struck out."""
    own = []
    for east, south in offsets:
        counts = graycomatrix(patch, [np.hypot(east, south)], [np.arctan2(south, east)], levels + 1, symmetric=True)
        counts = counts[:levels, :levels]
        if not counts.any():
            continue
        shares, grey = counts[:, :, 0, 0] / counts.sum(), np.arange(levels)
        mean = shares.sum(1) @ grey
        figures = {"mean": mean, "variance": shares.sum(1) @ (grey - mean) ** 2}
        figures["entropy"] = -np.sum(shares[shares > 0] * np.log(shares[shares > 0]))
        names = {name: "ASM" if name == "second_moment" else name for name in MEASURES if name not in figures}
        figures |= {name: graycoprops(counts, theirs)[0, 0] for name, theirs in names.items()}
        own.append([figures[name] for name in MEASURES])
    return np.mean(own, 0)


@pytest.mark.parametrize(
    ("side", "levels", "offsets"),
    [(3, 64, None), (3, 8, [(1, 0)]), (7, 16, [(2, -1), (0, 3), (-6, 6)]), (15, 200, [(1, 1)])],
)
def test_texture(tmp_path, side, levels, offsets):
    random = np.random.default_rng(side)
    grey = random.integers(0, levels, (160, 170))
    grey[10:30, 10:30] = 3
    values = with_gaps(grey.astype("f4") * 2 + 100.5)
    settings = {"glcm": "a", "window": side, "levels": levels, "range": [100, 100 + 2 * levels]}
    found = features(tmp_path, values, t={**settings, "offsets": offsets and np.ravel(offsets).tolist()})
    patches = np.nan_to_num(windows(grey + 0 * values, side), nan=levels).astype("u1")
    chosen = [(0, 0), (159, 169), (20, 20), (143, 120), (144, 120), (60, 143), (60, 144), (129, 140), (0, 77)]
    for row, column in chosen + random.integers(0, 160, (60, 2)).tolist():
        own = [found[f"t.{name}"][row, column] for name in MEASURES]
        if np.isnan(values[row, column]):
            assert np.isnan(own).all()
            continue
        expected = texture_of(np.array(patches[row, column]), levels, offsets or [(1, 0), (1, 1), (0, 1), (-1, 1)])
        np.testing.assert_allclose(own, expected, rtol=2e-6, atol=2e-6)


def test_texture_finds_its_range_and_a_model_keeps_to_it(tmp_path):
    values = np.random.default_rng(0).uniform(-30, -10, (60, 60)).astype("f4")
    assert abs(features(tmp_path, values, t={"glcm": "a", "measures": "mean"})["t"].mean() - 31.5) < 1
    write_raster(tmp_path / "b.tif", values * 2)
    tilewood("train", tmp_path / "config.yaml", reference={"path": "a.tif", "type": "value"}, model__trees=2)
    settings = {"output": "other", "layers__a": "b.tif", "model__path": "out/model.h5"}
    assert '"range": [-29.9' in tilewood("predict", tmp_path / "config.yaml", status=2, **settings).stderr


def test_terrain_worked_example(tmp_path):
    heights = np.array([[125.5, 130, 152.5], [100, 100, 118], [110.5, 106, 119.5]], "f4")
    found = {name[2:]: own[1, 1] for name, own in features(tmp_path, heights, t={"terrain": "a"}).items()}
    expected = {"elevation": 100, "slope": 26.565051, "aspect": 180 + np.degrees(np.arctan2(0.3, 0.4)), "rms": 0}
    expected |= {"profile": -0.026904, "plan": 0.0448, "longitudinal": -0.0376, "cross_sectional": -0.0224}
    expected |= {"min_curvature": -0.04118, "max_curvature": -0.01882, "shade": (0.5**0.5 - 0.05) / 1.25**0.5}
    assert found == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("side", [3, 7])
def test_terrain_is_a_least_squares_fit_beside_nodata_too(tmp_path, side):
    random = np.random.default_rng(side)
    heights = with_gaps((4000 + random.normal(0, 9, (160, 170)).cumsum(1)).astype("f4"))
    found, patches, checked = features(tmp_path, heights, t={"terrain": "a", "window": side}), windows(heights, side), 0
    y, x = (30.0 * own.ravel() for own in np.mgrid[side // 2 : -(side // 2) - 1 : -1, -(side // 2) : side // 2 + 1])
    terms = np.stack([x * x, y * y, x * y, x, y, 1 + 0 * x], 1)
    for row, column in random.integers(0, 160, (500, 2)):
        valid = ~np.isnan(z := patches[row, column].ravel())
        if np.isnan(heights[row, column]) or np.linalg.matrix_rank(terms[valid]) < 6:
            continue
        a, b, c, d, e, _ = fit = np.linalg.lstsq(terms[valid], z[valid], rcond=None)[0]
        expected = [
            np.degrees(np.arctan(np.hypot(d, e))),
            -a - b + np.hypot(a - b, c),
            np.std(terms @ fit - z, where=valid),
        ]
        own = [found[f"t.{name}"][row, column] for name in ("slope", "max_curvature", "rms")]
        np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-4)
        checked += not valid.all()
    assert checked > 30 and np.array_equal(np.isnan(found["t.elevation"]), np.isnan(heights))


def test_slope_and_aspect_agree_with_gdaldem_on_a_quadratic_surface(tmp_path):
    y, x = np.mgrid[-80:80, -75:75]
    found = features(tmp_path, (3 * x * x - 2 * y * y + x * y + x).astype("f4") / 32, t={"terrain": "a"})
    for name in ("slope", "aspect"):
        theirs = gdal.DEMProcessing("", str(tmp_path / "a.tif"), name, format="MEM").ReadAsArray()
        assert np.abs((found[f"t.{name}"] - theirs + 180) % 360 - 180)[1:-1, 1:-1].max() < 1e-3


def test_terrain_of_a_plane_in_degrees_right_to_the_edge(tmp_path):
    """At 60 degrees north, a second of longitude is 15.5 m and one of latitude 30.95 m."""
    south, east = np.mgrid[:20, :20]
    raster = {"corner": (10, 60.002), "size": 1 / 3600, "crs": "EPSG:4326"}
    found = features(tmp_path, (15.5 * east + 30.948 * south).astype("f4"), raster=raster, t={"terrain": "a"})
    np.testing.assert_allclose(found["t.slope"], np.degrees(np.arctan(2**0.5)), atol=0.01)
    np.testing.assert_allclose(found["t.aspect"], 315, atol=0.01)
    flat = features(tmp_path, np.full((5, 5), 1234.56, "f4"), t={"terrain": "a"})
    assert (flat["t.aspect"] == 180).all() and not flat["t.plan"].any() and not flat["t.slope"].any()


def test_land_surface_temperature(tmp_path):
    kelvin, emissivity = np.linspace(250, 320, 20).reshape(4, 5), np.linspace(0.93, 0.99, 20).reshape(4, 5)
    radiance = 0.8 * (emissivity * 774.8853 / np.expm1(1321.0789 / kelvin) + (1 - emissivity) * 2.5) + 1.5
    air = {"sensor": "landsat8", "transmittance": 0.8, "upwelling": 1.5, "downwelling": 2.5, "emissivity": "a.2"}
    values = np.stack([radiance, emissivity, (kelvin - 149) / 0.00341802]).astype("f4")
    found = features(
        tmp_path, values, t={"lst": "a.1", **air}, u={"lst": "a.3", "from": "level-2"}, v={"lst": "a.3", **air}
    )
    np.testing.assert_allclose([found["t"], found["u"]], [kelvin, kelvin], atol=1e-3)
    assert np.isnan(found["v"]).all()


def test_calibration_worked_examples(tmp_path):
    layers = {"s": {"sigma0": "a"}, "d": {"db": "s"}, "p": {"power": "d"}}
    found = features(tmp_path, np.array([[5000, 0]], "u2"), **layers)
    np.testing.assert_allclose(found["d"], [[-9.0206, np.nan]], atol=1e-4)
    np.testing.assert_allclose(found["p"], found["s"], rtol=1e-6)
    assert features(tmp_path, np.array([[300000 + 400000j]], "c8"), **layers)["d"] == pytest.approx(-1.0206, abs=1e-4)


def gamma_map(power, side, looks):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        mean = np.nanmean(windows(power, side), (2, 3))
        variation = np.nanvar(windows(power, side), (2, 3), ddof=1) / mean**2
        a = (1 + 1 / looks) / (variation - 1 / looks)
        b = (a - looks - 1) * mean
        between = (b + np.sqrt(b * b + 4 * a * looks * mean * power)) / (2 * a)
    return np.select([mean == 0, variation <= 1 / looks, variation >= 2 / looks], [0, mean, power], between) + 0 * power


def test_gamma_map(tmp_path):
    spread = np.sqrt((0.375 * 8 - 1 - 1 / 8) / 8)
    example = np.insert(7 / 8 + spread * np.tile([1, -1], 4), 4, 2).reshape(3, 3).astype("f4")
    assert features(tmp_path, example, g={"despeckle": "a", "window": 3})["g"][1, 1] == pytest.approx(
        1.178709, abs=1e-5
    )
    power = with_gaps(np.random.default_rng(0).gamma(4, 0.05, (160, 170)).astype("f4"))
    power[50:70, 50:70], power[100, 100] = 0, 90
    np.testing.assert_allclose(features(tmp_path, power, g={"despeckle": "a"})["g"], gamma_map(power, 5, 4), rtol=1e-5)
    assert "Decibels need" in features(tmp_path, power - 20, status=2, g={"despeckle": "a"})


def test_decomposition(tmp_path):
    example = np.ones((4, 3, 3), "f4") * np.array([1, 0.2, 0, 0.25], "f4")[:, None, None]
    found = features(tmp_path, example, d={"decomposition": "a"})
    own = [found[f"d.{name}"][1, 1] for name in ("entropy", "anisotropy", "alpha")]
    assert own == pytest.approx([0.634310, 0.68, 23.9446], abs=1e-4)

    channels = np.random.default_rng(0).normal(size=(2, 150, 150, 2)) @ [1, 1j]
    channels[1] = 0.4 * channels[1] + 0.3j * channels[0]
    found = features(tmp_path, channels.astype("c8"), d={"decomposition": "a"})
    matrices = sliding_window_view(np.einsum("ayx,byx->yxab", channels, channels.conj()), (5, 5), (0, 1)).mean((4, 5))
    eigenvalues, vectors = np.linalg.eigh(matrices)
    shares = eigenvalues / eigenvalues.sum(-1, keepdims=True)
    alpha = (shares * np.degrees(np.arccos(np.abs(vectors[..., 0, :])))).sum(-1)
    np.testing.assert_allclose(found["d.alpha"][2:-2, 2:-2], alpha, atol=1e-3)
    np.testing.assert_allclose(found["d.entropy"][2:-2, 2:-2], -(shares * np.log2(shares)).sum(-1), atol=1e-5)
    assert "needs the phase" in features(tmp_path, example[:2], status=2, d={"decomposition": "a"})


def test_slant_range_is_refused_with_the_tools_that_mend_it(tmp_path):
    file = gdal.GetDriverByName("GTiff").Create(str(tmp_path / "slant.tif"), 9, 9)
    file.SetGCPs([gdal.GCP(100 + i % 2, 20 + i // 2, 0, 9 * (i % 2), 9 * (i // 2)) for i in range(4)], "")
    del file
    message = tilewood("features", config(tmp_path, layers={"a": "slant.tif"}), status=1).stderr
    assert "slant.tif" in message and "slant" in message and "SNAP" in message


def test_velocity_from_netcdf_in_another_crs(tmp_path):
    speeds = np.random.default_rng(0).uniform(0, 200, (60, 60)).astype("f4")
    write_raster(tmp_path / "coarse.tif", speeds, (CORNER[0] - 2000, CORNER[1] + 2000), 120)
    gdal.Translate(
        str(tmp_path / "ice.nc"), gdal.Warp("", str(tmp_path / "coarse.tif"), format="MEM", dstSRS="EPSG:3413")
    )
    found = features(tmp_path, np.ones((70, 70), "f4"), raster={}, b="a.tif", v='NETCDF:"ice.nc":Band1')
    gdal.Warp(
        gdal.Open(str(tmp_path / "a.tif"), gdal.GA_Update),
        str(tmp_path / "ice.nc"),
        resampleAlg="bilinear",
        errorThreshold=0,
    )
    np.testing.assert_allclose(found["v"], read_raster(tmp_path / "a.tif"), atol=0.01)


def test_no_seam_between_blocks_tiles_ranks_or_instruction_sets(tmp_path):
    values = with_gaps(np.random.default_rng(0).gamma(4, 300, (4, 300, 310)).astype("f4"))
    write_raster(tmp_path / "whole.tif", values, options=("TILED=YES", "BLOCKXSIZE=512", "BLOCKYSIZE=512"))
    for left, right in (0, 111), (111, 310):
        write_raster(
            tmp_path / f"tile{left}.tif", values[..., left:right], (CORNER[0] + 30 * left, CORNER[1]), options=()
        )
    layers = {
        "f": {"focal": "a.1", "window": 9},
        "t": {"glcm": "f.sd", "window": 5},
        "r": {"terrain": "a.2", "window": 5},
    }
    layers |= {"g": {"despeckle": "a.3"}, "d": {"decomposition": "a"}}
    path = config(tmp_path, layers={"a": "whole.tif", **layers})
    tilewood("features", path)
    tilewood("features", path, ranks=3, output="tiles", layers__a="tile*.tif", env={"TILEWOOD_SIMD": "baseline"})
    assert_same_file(tmp_path / "out/features.h5", tmp_path / "tiles/features.h5")


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ({"focal": "a", "window": 4}, "not an odd number"),
        ({"focal": "a", "window": 99999}, "up to 1001"),
        ({"glcm": "a", "offsets": [3, 0]}, "fits in the window"),
        ({"glcm": "a", "range": [5, 5]}, "least and the greatest"),
        ({"lst": "a"}, "which sensor"),
    ],
)
def test_settings_that_make_no_sense(tmp_path, layer, cause):
    assert cause in features(tmp_path, np.ones((9, 9), "f4"), status=2, f=layer)
