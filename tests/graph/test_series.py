"""Metrics of made-up products against NumPy in float64."""

import datetime
import warnings

import numpy as np
import pytest
from support import (
    BANDS,
    BRDF,
    CORNER,
    all_series,
    assert_metrics,
    assert_same_file,
    c_factor,
    config,
    dates,
    expected_metrics,
    physical,
    random_archive,
    summary,
    tilewood,
    write_product,
    write_raster,
)


def features(folder, status=0, **series):
    return tilewood("features", config(folder, series={"path": "ard", **series}), status=status)


def layers(folder):
    return physical(folder / "out/features.h5")


def test_the_oracle_is_numpys_percentile():
    values = np.random.default_rng(0).random((9, 4, 3, 3))
    values[:3, :, 0] = np.nan
    np.testing.assert_allclose(expected_metrics(values)["nir_p25"], np.nanpercentile(values[:, 1], 25, axis=0))


@pytest.mark.parametrize("shape", [(40, 50), (270, 300)])
def test_random_reflectance(tmp_path, shape):
    reflectance = random_archive(tmp_path / "ard", 9, shape)
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance))


def test_dark_water_and_forest(tmp_path):
    numbers = np.random.default_rng(1).integers(7250, 7330, (7, 4, 30, 30))
    numbers[:, 1, 15:] += 9000
    for date, bands in zip(dates(7), numbers, strict=True):
        write_product(tmp_path / "ard", date, bands)
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(numbers * 2.75e-5 - 0.2))


def test_the_offset_is_removed_before_the_ratio_and_a_shadow_is_not_clear(tmp_path):
    bands = np.array([8364, 18182, 10000, 9000]).reshape(4, 1, 1).repeat(2, 2)
    write_product(tmp_path / "ard", dates(1)[0], bands, np.array([[21824, 23888]]), sensor="LC08")
    features(tmp_path, min_observations=1)
    np.testing.assert_allclose(layers(tmp_path)["nd_nir_red_p50"], [[0.8181, np.nan]], atol=1e-4)


def test_collections_and_sensors_mix_by_role(tmp_path):
    random, stack = np.random.default_rng(2), []
    kinds = [("LT04", 1), ("LT05", 2), ("LE07", 1), ("LC08", 1), ("LC08", 2), ("LC09", 2)] * 2
    for date, (sensor, collection) in zip(dates(12), kinds, strict=True):
        second = collection == 2
        numbers = random.integers(7000, 30000, (4, 20, 40)) if second else random.integers(-300, 6000, (4, 20, 40))
        invalid = random.random(numbers.shape) < 0.02
        numbers[invalid] = 0 if second else random.choice([-9999, 20000, 16001, -2001], invalid.sum())
        codes = [5440, 5504, 1, 5378, 5896, 7504, 13664, 5444] if second else [66, 68, 1, 72, 80, 224, 834]
        qa = random.choice(codes[:2] * 9 + codes, (20, 40))
        saturated_band = np.where(random.random((20, 40)) < 0.2, random.integers(1, 8, (20, 40)), 0)
        saturation = np.where(saturated_band > 0, 1 << np.maximum(saturated_band - second, 0), 0)
        write_product(tmp_path / "ard", date, numbers, qa, saturation, sensor=sensor, collection=collection)
        in_use = [4, 5, 6, 7] if sensor.startswith("LC") else [3, 4, 5, 7]
        unusable = invalid | ~np.isin(qa, codes[:2]) | np.isin(saturated_band, in_use)
        stack.append(np.where(unusable, np.nan, numbers * 2.75e-5 - 0.2 if second else numbers * 1e-4))
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(np.array(stack)))


def test_pixels_with_0_1_2_and_1000_observations(tmp_path):
    numbers = np.random.default_rng(3).integers(7000, 30000, (1000, 4, 1, 4))
    usable = np.arange(1000).reshape(-1, 1, 1) < np.array([[0, 1, 2, 1000]])
    for date, bands, clear in zip(dates(1000, step=1), numbers, usable, strict=True):
        write_product(tmp_path / "ard", date, bands, np.where(clear, 5440, 5896), options=["COMPRESS=DEFLATE"])
    features(tmp_path, min_observations=1)
    assert_metrics(tmp_path / "out", expected_metrics(np.where(usable[:, None], numbers * 2.75e-5 - 0.2, np.nan), 1))


def test_the_newest_production_counts_once_and_two_sensors_twice(tmp_path):
    def write(number, **keys):
        write_product(tmp_path / "ard" / str(number), dates(1)[0], np.full((4, 2, 2), number), **keys)

    write(20000, produced="20200101")
    write(12000, produced="20220101")
    write(3000, produced="20230101", collection=1)
    write(14000, sensor="LE07")
    features(tmp_path, min_observations=1)
    assert_metrics(
        tmp_path / "out", expected_metrics(np.array([12000, 14000]).repeat(16).reshape(2, 4, 2, 2) * 2.75e-5 - 0.2, 1)
    )
    assert summary(tmp_path / "out")["inputs"]["metrics"]["superseded"] == 2


def test_alaska_has_one_name_for_the_same_ground(tmp_path):
    keys = {"crs": "+proj=aea +lat_0=50 +lon_0=-154 +lat_1=55 +lat_2=65 +datum=WGS84", "corner": (798285, 1274325)}
    write_product(tmp_path / "ard", dates(1)[0], np.full((4, 2, 2), 9000), tile="AK_020008", **keys)
    write_product(tmp_path / "ard", dates(1)[0], np.full((4, 2, 2), 900), tile="AK_011008", collection=1, **keys)
    features(tmp_path, min_observations=1)
    assert summary(tmp_path / "out")["inputs"]["metrics"]["tiles"] == {"AK_h20v08": {"2006": 1}}


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({"weeks": "16-46"}, 3),
        ({"weeks": "45-10"}, 3),
        ({"years": 2008}, 1),
        ({"years": "2006\u20132007, 2009"}, 5),
        ({"sensors": "etm+"}, 1),
        ({"exclude": ["water"]}, 0),
    ],
)
def test_selection(tmp_path, settings, count):
    for day in ("2006-01-05", "2006-04-15", "2006-04-16", "2006-11-18", "2006-11-19", "2008-04-15"):
        sensor = "LE07" if day.startswith("2008") else "LT05"
        date = datetime.date.fromisoformat(day)
        write_product(tmp_path / "ard", date, np.full((4, 2, 2), 9000), np.full((2, 2), 5504), sensor=sensor)
    features(tmp_path, **settings)
    assert (layers(tmp_path)["observations"] == count).all()


def test_bands_go_by_wavelength_and_only_those_in_use_count(tmp_path):
    reflectance = random_archive(tmp_path / "ard")
    for path in (tmp_path / "ard").glob("*SR_B7.TIF"):
        path.unlink()
    features(tmp_path, bands=["SWIR1", "red"], percentiles=[0, 33, 100], min_observations=3)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance[:, [0, 2]], 3, (0, 33, 100), ("red", "swir1")))


def test_further_metrics(tmp_path):
    series = all_series(random_archive(tmp_path / "ard", 13))
    more = {
        "statistics": "min, max, mean, sd",
        "means_between": "25-75",
        "at_rank": {"of": "nir", "percentiles": [100]},
    }
    features(tmp_path, min_observations=1, **more)
    found = layers(tmp_path)
    warnings.simplefilter("ignore")
    for name, values in series.items():
        for suffix, function in {"min": np.nanmin, "max": np.nanmax, "mean": np.nanmean, "sd": np.nanstd}.items():
            np.testing.assert_allclose(found[f"{name}_{suffix}"], function(values, 0), atol=2e-4)
        last, rank = (~np.isnan(values)).sum(0) - 1, np.arange(len(values)).reshape(-1, 1, 1)
        between = (rank >= np.floor(last * 0.25 + 0.5)) & (rank <= np.floor(last * 0.75 + 0.5))
        expected = np.nanmean(np.where(between, np.sort(values, 0), np.nan), 0)
        np.testing.assert_allclose(found[f"{name}_mean_p25_p75"], expected, atol=2e-4)
    ordered = np.sort(np.nan_to_num(series["nir"], nan=-1), 0)
    clear_winner = ordered[-1] - ordered[-2] > 1e-4
    expected = np.take_along_axis(series["red"], np.nanargmax(series["nir"], 0)[None], 0)[0]
    np.testing.assert_allclose(found["red_at_nir_p100"][clear_winner], expected[clear_winner], atol=2e-4)


@pytest.mark.parametrize(
    "options",
    [
        ["COMPRESS=DEFLATE"],
        ["COMPRESS=DEFLATE", "PREDICTOR=2", "BLOCKYSIZE=7"],
        ["COMPRESS=LZW", "TILED=YES"],
        ["COMPRESS=ZSTD"],
        [],
        ["COMPRESS=DEFLATE", "PREDICTOR=2", "TILED=YES", "BLOCKXSIZE=48", "BLOCKYSIZE=16", "BIGTIFF=YES"],
        ["COMPRESS=DEFLATE", "PREDICTOR=2", "TILED=YES", "ENDIANNESS=BIG"],
        ["COMPRESS=DEFLATE", "TILED=YES", "SPARSE_OK=YES"],
    ],
    ids=" ".join,
)
def test_any_tiff_encoding(tmp_path, options):
    reflectance = random_archive(tmp_path / "ard", 6, (70, 290), options=options, saturation=np.zeros((70, 290)))
    features(tmp_path, min_observations=2)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance, 2))


def test_crops_of_different_extents(tmp_path):
    numbers = np.random.default_rng(4).integers(8000, 20000, (3, 4, 30, 30))
    stack = np.full((3, 4, 40, 44), np.nan)
    for i, (date, bands) in enumerate(zip(dates(3), numbers, strict=True)):
        write_product(tmp_path / "ard", date, bands, corner=(CORNER[0] + 210 * i, CORNER[1] - 150 * i))
        stack[i, :, 5 * i : 5 * i + 30, 7 * i : 7 * i + 30] = bands * 2.75e-5 - 0.2
    features(tmp_path, min_observations=1)
    assert_metrics(tmp_path / "out", expected_metrics(stack, 1))


def test_a_memory_cap_cuts_blocks_into_pieces_and_changes_nothing(tmp_path):
    random_archive(tmp_path / "ard", 24, (250, 251))
    path = config(tmp_path, series={"path": "ard"})
    tilewood("features", path)
    tilewood("features", path, output="capped", memory="128 MB")
    assert_same_file(tmp_path / "out/features.h5", tmp_path / "capped/features.h5")
    assert summary(tmp_path / "capped")["io"]["bytes_read"] > 1.5 * summary(tmp_path / "out")["io"]["bytes_read"]


# Solar zenith, view zenith, relative azimuth, and c for blue, green, red, NIR, SWIR1 and SWIR2.
C_FACTORS = [
    (30, 0, 0, 1, 1, 1, 1, 1, 1),
    (30, 7.5, 0, 0.960818, 0.954741, 0.959407, 0.959190, 0.960034, 0.960936),
    (30, 7.5, 180, 1.039042, 1.045721, 1.040636, 1.040804, 1.039956, 1.039021),
    (30, 7.5, 90, 1.002673, 1.003513, 1.003370, 1.002801, 1.003309, 1.003576),
    (45, 5, 40, 0.978008, 0.974803, 0.977937, 0.977038, 0.978300, 0.979301),
    (45, 5, -140, 1.021099, 1.024532, 1.021465, 1.022078, 1.021093, 1.020259),
    (60, 7.5, 55, 0.976885, 0.973914, 0.977694, 0.975841, 0.978072, 0.979716),
    (70, 7, 125, 1.019194, 1.024936, 1.022832, 1.020221, 1.022346, 1.023422),
    (30, 30, 0, 0.848596, 0.826178, 0.840672, 0.843002, 0.842867, 0.844167),
]


def angle_bands(sun, view, solar_azimuth, view_azimuth):
    angles = zip(("SZA", "VZA", "SAA", "VAA"), np.broadcast_arrays(sun, view, solar_azimuth, view_azimuth), strict=True)
    return {name: np.round(100 * values).astype("i2") for name, values in angles}


def test_nbar_gives_the_published_factors(tmp_path):
    table = np.array(C_FACTORS).T[:, None]
    bright = np.full((4, 1, len(C_FACTORS)), 60000)
    extra = {"SR_B1": bright[0].astype("u2"), "SR_B2": bright[0].astype("u2")}
    write_product(tmp_path / "ard", dates(1)[0], bright, extra=extra | angle_bands(*table[:2], 30, 30 - table[2]))
    features(tmp_path, level="nbar", min_observations=1, bands=list(BRDF))
    for band, factor in zip(BRDF, table[3:], strict=True):
        np.testing.assert_allclose(layers(tmp_path)[f"{band}_p50"], 1.45 * factor, atol=1e-4)
        np.testing.assert_allclose(c_factor(band, *table[:3]), factor, atol=1e-6)


def test_nbar_without_angles_names_them(tmp_path):
    random_archive(tmp_path / "ard", 2)
    message = features(tmp_path, level="nbar", status=1).stderr
    assert "_SZA.TIF" in message and "angle band" in message


def test_weekly_composites(tmp_path):
    random, shape, weeks = np.random.default_rng(5), (30, 40), []
    for week in range(6):
        best = np.full((4, *shape), np.nan)
        best_ndvi, best_temperature = np.full(shape, np.nan), np.full(shape, np.nan)
        for day, sensor in [(0, "LE07"), (0, "LT05"), (6, "LE07")][: 1 + week % 3]:
            numbers, top = random.integers(7500, 20000, (2, 4, *shape))
            temperature, qa = random.integers(35000, 45000, shape), random.choice([5440, 5440, 5896], shape)
            angles = random.uniform([20, 0, 100, -180], [60, 7.5, 170, 180], (*shape, 4)).round(2).transpose(2, 0, 1)
            extra = {"TOA_B3": top[0].astype("u2"), "TOA_B4": top[1].astype("u2"), "BT_B6": temperature.astype("u2")}
            date = datetime.date(2006, 4, 16) + datetime.timedelta(7 * week + day)
            write_product(tmp_path / "ard", date, numbers, qa, extra=extra | angle_bands(*angles), sensor=sensor)
            red, nir = top[:2] * 2.75e-5 - 0.2
            ndvi = (nir - red) / (nir + red)
            bare = (np.minimum(ndvi, best_ndvi) < 0.09) & (np.maximum(ndvi, best_ndvi) < 0.5)
            wins = (qa == 5440) & (
                np.isnan(best_ndvi) | np.where(bare, temperature > best_temperature, ndvi > best_ndvi)
            )
            factors = np.array([c_factor(band, angles[0], angles[1], angles[2] - angles[3]) for band in BANDS])
            best = np.where(wins, (numbers * 2.75e-5 - 0.2) * factors, best)
            best_ndvi, best_temperature = np.where(wins, ndvi, best_ndvi), np.where(wins, temperature, best_temperature)
        weeks.append(best)
    features(tmp_path, level="nbar-weekly", min_observations=2)
    assert_metrics(tmp_path / "out", expected_metrics(np.array(weeks), 2))


def test_a_scale_stored_with_the_product_is_honoured(tmp_path):
    from osgeo import gdal

    extra = {f"TOA_B{n}": np.full((2, 2), 2000, "u2") for n in "3457"}
    write_product(tmp_path / "ard", dates(1)[0], np.full((4, 2, 2), 9000), extra=extra)
    for path in (tmp_path / "ard").glob("*TOA*"):
        file = gdal.Open(str(path), gdal.GA_Update)
        file.GetRasterBand(1).SetScale(1e-4)
        del file
    features(tmp_path, level="toa", min_observations=1)
    np.testing.assert_allclose(layers(tmp_path)["red_p50"], 0.2)


@pytest.mark.parametrize(("collection", "least", "scale", "offset"), [(2, 300, 1e-4, 0), (1, 14000, 2.75e-5, -0.2)])
def test_implausible_reflectance_stops_the_run(tmp_path, collection, least, scale, offset):
    numbers = np.random.default_rng(6).integers(least, least + 3000, (3, 4, 20, 20))
    for date, bands in zip(dates(3), numbers, strict=True):
        write_product(tmp_path / "ard", date, bands, collection=collection)
    message = features(tmp_path, status=1).stderr
    assert "implausible" in message and "series.scale" in message
    features(tmp_path, scale=scale, offset=offset, min_observations=1)
    assert_metrics(tmp_path / "out", expected_metrics(numbers * scale + offset, 1))


def test_files_that_are_no_band_are_passed_over(tmp_path):
    reflectance = random_archive(tmp_path / "ard")
    stem = "LT05_CU_003001_20070101_20210601_02"
    write_raster(tmp_path / "ard" / f"{stem}.tif", np.zeros((3, 5, 5), "u1"))
    for name in (f"{stem}.xml", f"{stem}_thumb_large.jpeg", f"._{stem}_SR_B3.TIF", "notes.txt", "001.json"):
        (tmp_path / "ard" / name).write_text("?")
    (tmp_path / "ard/loop").symlink_to(tmp_path / "ard")
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance))


def test_a_coarser_map_has_the_mean_of_the_metrics(tmp_path):
    expected = expected_metrics(random_archive(tmp_path / "ard", 6, (42, 60)), 4)
    write_raster(tmp_path / "grid.tif", np.zeros((14, 20), "u1"), size=90)
    path = config(tmp_path, series={"path": "ard", "min_observations": 4}, region={"grid": "grid.tif"})
    tilewood("features", path)
    for name, found in physical(tmp_path / "out/features.h5").items():
        parts = np.ma.masked_invalid(expected[name].reshape(14, 3, 20, 3))
        means = np.where(parts.count((1, 3)) >= 5, parts.mean((1, 3)), np.nan)
        np.testing.assert_allclose(found, means, atol=0.5 if name == "observations" else 3e-4, err_msg=name)
