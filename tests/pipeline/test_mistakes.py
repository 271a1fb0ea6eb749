"""Inputs that look sound, and would give a wrong map if they were taken at their word."""

import gzip
import tarfile

import numpy as np
import pytest
from osgeo import gdal
from support import (
    ALBERS,
    CORNER,
    assert_metrics,
    box,
    config,
    dates,
    expected_metrics,
    given_classes,
    patchy,
    random_archive,
    raster_job,
    stored,
    summary,
    tilewood,
    write_product,
    write_raster,
    write_shapes,
)


def test_one_file_of_fractions_among_percent(tmp_path):
    path, _, cover = raster_job(tmp_path, (40, 60), reference={"path": "ref", "type": "cover"})
    fractions = (cover[:, 30:] / 100).astype("f4")
    fractions[3, 3] = 1.04  # as cubic resampling leaves
    write_raster(tmp_path / "ref/a.tif", cover[:, :30].astype("f4"))
    write_raster(tmp_path / "ref/b.tif", fractions, corner=(CORNER[0] + 900, CORNER[1]))
    assert "b.tif: all its cover lies from 0 to 1" in tilewood("run", path, ranks=2, status=1).stderr
    assert "b.tif: all its cover" in tilewood("plan", path, status=1, on_bad_input="skip").stdout
    write_raster(tmp_path / "ref/b.tif", fractions * (fractions > 0.9), corner=(CORNER[0] + 900, CORNER[1]))
    tilewood("sample", path)  # a few shrubs in a desert


def test_heights_are_converted_from_the_unit_that_they_declare(tmp_path):
    path, _, _ = raster_job(tmp_path, (10, 12), reference={"path": "chm.tif", "type": "canopy-height"})
    metres = np.random.default_rng(0).choice([1.0, 3.0, 4.9, 5.1, 30.0], (100, 120))
    write_raster(tmp_path / "chm.tif", (metres / 0.3048).astype("f4"), size=3)
    file = gdal.Open(str(tmp_path / "chm.tif"), gdal.GA_Update)
    file.GetRasterBand(1).SetUnitType("ft")
    del file
    tilewood("sample", path)
    expected = (metres > 5).reshape(10, 10, 12, 10).sum((1, 3))
    np.testing.assert_allclose(stored(tmp_path / "out/samples.h5")["reference"], expected.ravel(), atol=1e-4)


@pytest.mark.parametrize(("factor", "kind"), [(10000, "u2"), (1, "f4")])
def test_a_few_products_that_were_rescaled(tmp_path, factor, kind):
    random_archive(tmp_path / "ard")
    for date in dates(3):
        stem = write_product(tmp_path / "ard", date, np.zeros((4, 40, 50)))
        for band, reflectance in zip("3457", (0.03, 0.3, 0.15, 0.07), strict=True):
            write_raster(f"{stem}_SR_B{band}.TIF", np.full((40, 50), reflectance * factor, kind))
    assert "implausible" in tilewood("features", config(tmp_path, series={"path": "ard"}), status=1).stderr


def test_no_product_is_lost_to_how_it_was_downloaded(tmp_path):
    reflectance = random_archive(tmp_path / "ard")
    path, files = config(tmp_path, series={"path": "ard"}), sorted((tmp_path / "ard").iterdir())
    for file in files[:5]:
        file.with_suffix(".TIF.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    tilewood("features", path)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance))

    bundle = tmp_path / "ard" / files[-1].name.replace("_B7.TIF", ".tar")
    with tarfile.open(bundle, "w", format=tarfile.USTAR_FORMAT) as archive:
        for file in files[-5:]:
            archive.add(file, file.name)
            file.unlink()
        end = archive.offset
    bundle.write_bytes(bundle.read_bytes()[: end + 100])  # inside the header of a further file
    assert "cut short" in tilewood("features", path, status=1).stderr
    bundle.rename(f"{bundle}.crdownload")
    assert "is missing" in tilewood("features", path, status=1).stderr


def test_identifiers_and_coordinates_are_no_features(tmp_path):
    names = ["OBJECTID", "plot_id", "PlotID", "POINT_X", "x_utm", "acid", "velocity_x", "wet_index", "cover"]
    numbers = np.random.default_rng(0).random((50, len(names))) * 100
    np.savetxt(tmp_path / "t.csv", numbers, delimiter=",", header=",".join(names), comments="")
    tilewood("train", config(tmp_path, reference={"path": "t.csv", "type": "cover", "field": "cover"}))
    assert list(summary(tmp_path / "out")["model"]["importance"]) == ["acid", "velocity_x", "wet_index"]


def test_places_of_points_in_any_form(tmp_path):
    path, _, _ = raster_job(tmp_path, (20, 30))
    points = [(CORNER[0] + 30 * i + 15, CORNER[1] - 45, 3.0 * i) for i in range(30)]
    np.savetxt(tmp_path / "t.csv", points, delimiter=",", header="loc_x,loc_y,cover", comments="")
    write_shapes(tmp_path / "p.mif", [(f"POINT({x} {y})", {"cover": z}) for x, y, z in points], driver="MapInfo File")
    write_shapes(tmp_path / "p.gpkg", [(f"POINT({x} {y})", {"cover": z}) for x, y, z in points], ALBERS)
    for keys in (
        {"path": "t.csv", "x": "loc_x", "y": "loc_y"},
        {"path": "p.mif"},
        {"path": "p.gpkg", "crs": "EPSG:4326"},
    ):
        tilewood("sample", path, reference={**keys, "type": "cover", "field": "cover"})
        assert np.array_equal(stored(tmp_path / "out/samples.h5")["x"], np.array(points)[:, 0])


def test_every_missing_file_is_named_before_any_work(tmp_path):
    path, _, _ = raster_job(
        tmp_path, (20, 30), zones={"path": "counties.gpkg"}, reference={"path": "r*.tif", "type": "cover"}
    )
    for name in ("r1.tif", "r2.tif"):
        (tmp_path / name).touch()
    listed = tilewood("plan", path, ranks=2, status=1).stdout
    assert all(f"{name}: " in listed for name in ("r1.tif", "r2.tif", "counties.gpkg"))
    assert "counties.gpkg: no such file" in tilewood("run", path, status=1).stderr


def test_numbers_in_rules_keep_their_codes(tmp_path):
    classes = patchy((40, 40)) % 3 + 1
    write_shapes(tmp_path / "edits.gpkg", [(box(0, 0, 5, 5), {"to": "9"}), (box(5, 0, 5, 5), {"to": "4"})])
    path = given_classes(tmp_path, classes, rules=[{"inside": "edits.gpkg", "field": "to"}, {"class": 300, "from": 1}])
    tilewood("run", path)
    classes[:5, :5], classes[:5, 5:10] = 9, 4
    assert np.array_equal(stored(tmp_path / "out/mosaic.h5")["class"], np.where(classes == 1, 300, classes))
    clash = [{"class": "lake", "from": 1}, {"class": 4, "from": 2}]
    assert "has taken as its code" in tilewood("run", path, rules=clash, status=2).stderr


def class_job(folder, features, classes, **keys):
    write_raster(folder / "scene.tif", features.astype("f4"))
    write_raster(folder / "classes.tif", classes.astype("u1"))
    reference = {"path": "classes.tif", "type": "class"}
    return config(folder, layers={"scene": "scene.tif"}, reference=reference, validation={"folds": 0}, **keys)


def test_choosing_among_noise_looks_no_better_than_chance(tmp_path):
    random = np.random.default_rng(0)
    noise, classes = random.random((300, 10, 15)), random.integers(1, 3, (10, 15))
    tilewood("run", class_job(tmp_path, noise, classes, model={"repeats": 5}, compare={"model.select": ["all", 15]}))
    assert all(case["inner"]["overall"] < 0.6 for case in summary(tmp_path / "out")["comparison"][0])


def test_weights_find_more_of_a_rare_class(tmp_path):
    random = np.random.default_rng(0)
    rare = random.random((100, 120)) < 0.05
    path = class_job(tmp_path, random.normal(size=(4, 100, 120)) + 0.9 * rare, 1 + rare, model={"trees": 31})
    found = []
    for weights in (None, "balanced", {"2": 200}):
        tilewood("run", path, model__class_weights=weights)
        found.append(summary(tmp_path / "out")["accuracy"]["holdout"]["classes"][1]["producers"])
    assert found[0] + 0.1 < found[1] < found[2] - 0.1


def test_cases_with_other_labels_cannot_win(tmp_path):
    path, _, _ = raster_job(tmp_path, (30, 30), compare={"reference.scale": [1, 0.1]})
    assert "cannot be ranked" in tilewood("run", path).stderr
    assert [case["chosen"] for case in summary(tmp_path / "out")["comparison"][0]] == [True, False]


def test_chips_hold_nothing_of_the_held_out_area(tmp_path):
    write_shapes(tmp_path / "area.gpkg", [(box(10, 10, 50, 40), {})])
    keys = {"chips": {"size": 16, "negatives": 1000}, "validation": {"region": "area.gpkg"}}
    path = given_classes(tmp_path, patchy((90, 90)), **keys)
    tilewood("sample", path)
    assert np.isfinite(stored(tmp_path / "out/chips.h5")["labels"]).sum() == 90 * 90 - 50 * 40
    assert "whole chips" in tilewood("sample", path, validation__split="polygon", status=2).stderr


def test_transitions_are_between_the_epochs_of_change(tmp_path):
    classes, random = patchy((60, 60), 0, 6), np.random.default_rng(0)
    for year in (2001, 2002, 2003):
        own = np.where((year == 2002) & (np.indices(classes.shape) < 15).all(0), classes % 4 + 1, classes)
        write_raster(
            tmp_path / f"{year}.tif",
            (10 * np.stack([own, own % 2, own > 2]) + random.normal(0, 0.2, (3, 60, 60))).astype("f4"),
        )
    change = {"before": 2001, "after": 2002}
    path = given_classes(
        tmp_path,
        classes,
        layers={"a": "{epoch}.tif"},
        features="a",
        epochs=[2001, 2002, 2003],
        change=change,
        harmonise=False,
    )
    tilewood("run", path, reference__epoch=2001)
    mosaic = stored(tmp_path / "out/mosaic.h5")
    assert (mosaic["transition"] > 0).sum() == 225 and not mosaic["hidden_change"][:15, :15].any()
    assert "this job has none" in tilewood("run", path, reference=None, sieve=5, status=2).stderr


def test_a_model_too_large_for_the_memory(tmp_path):
    path, _, _ = raster_job(tmp_path, memory="128 MB", model={"trees": 70, "min_leaf": 1})
    assert "the model needs" in tilewood("train", path, status=2).stderr


def test_intervals_hold_on_land_beside_much_water(tmp_path):
    path, bands, cover = raster_job(tmp_path, (100, 150), model={"trees": 40}, validation={"folds": 0})
    bands[:, :, 25:], cover[:, 25:] = -1, 0
    write_raster(tmp_path / "scene.tif", bands)
    write_raster(tmp_path / "cover.tif", cover.astype("u1"))
    tilewood("run", path)
    mosaic, held = stored(tmp_path / "out/mosaic.h5"), stored(tmp_path / "out/samples.h5")["holdout"].reshape(100, 150)
    inside = (mosaic["cover_low"] <= cover) & (cover <= mosaic["cover_high"])
    assert 0.85 < inside[:, :25][held[:, :25] == 1].mean() < 0.95
