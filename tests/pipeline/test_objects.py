"""Inventories against SciPy and GDAL, on simulated classes."""

import csv

import numpy as np
import pytest
from osgeo import gdal, ogr
from scipy import ndimage
from support import (
    ALBERS,
    CORNER,
    box,
    given_classes,
    patchy,
    read_shapes,
    summary,
    tilewood,
    transform,
    write_raster,
    write_shapes,
)


def burn(path, shape):
    canvas = gdal.GetDriverByName("MEM").Create("", shape[1], shape[0], 1, gdal.GDT_Int32)
    canvas.SetGeoTransform((CORNER[0], 30, 0, CORNER[1], 0, -30))
    file = ogr.Open(str(path))
    canvas.SetSpatialRef(file.GetLayer().GetSpatialRef())
    gdal.RasterizeLayer(canvas, [1], file.GetLayer(), options=["ATTRIBUTE=id"])
    return canvas.ReadAsArray()


def test_each_patch_is_one_valid_polygon_with_its_figures(tmp_path):
    classes, (south, east) = patchy((300, 540), 1, 1.5), np.mgrid[:300, :540]
    heights = (3000 + 9 * east - 9 * south).astype("f4")
    speed = np.random.default_rng(0).random(classes.shape, "f4")
    write_raster(tmp_path / "dem.tif", heights)
    write_raster(tmp_path / "speed.tif", speed)
    write_shapes(tmp_path / "basins.gpkg", [(box(0, 0, 200, 300), {"name": "=west"})])
    write_shapes(tmp_path / "ice.gpkg", [(box(700, -50, 9, 9), {}), (box(100, 100, 20, 20), {})])
    objects = {
        "class": ["snow", "debris"],
        "min_area": 9000,
        "elevation": "dem",
        "shares": "debris",
        "statistics": "speed",
    }
    objects |= {"basins": {"path": "basins.gpkg", "field": "name"}, "distance_to": "ice.gpkg"}
    path = given_classes(tmp_path, classes, layers={"dem": "dem.tif", "speed": "speed.tif"}, objects=objects)
    tilewood("run", path, ranks=3)

    west, others = (ndimage.label((classes <= 2) & side)[0] for side in (east < 200, east >= 200))
    patches = np.where(others > 0, others + west.max(), west)
    patches[np.bincount(patches.ravel())[patches] < 10] = 0
    rows, ids = read_shapes(tmp_path / "out/objects.gpkg"), burn(tmp_path / "out/objects.gpkg", classes.shape)
    assert np.array_equal(ids > 0, patches > 0) and len(rows) == len(np.unique(patches)) - 1 > 100
    ice = [each["shape"] for each in read_shapes(tmp_path / "ice.gpkg")]
    for row in rows:
        own = ids == row["id"]
        assert len(np.unique(patches[own])) == 1 and row["shape"].IsValid() and row["shape"].GetGeometryCount() == 1
        assert row["basin"] == ("=west" if east[own].max() < 200 else "")
        expected = {"area_km2": row["shape"].Area() / 1e6, "debris_share": (classes[own] == 2).mean()}
        expected |= {"elevation_min": heights[own].min(), "elevation_range": np.ptp(heights[own])}
        expected |= {"slope_mean": np.degrees(np.arctan(0.3 * 2**0.5)), "speed_sd": speed[own].std()}
        expected["distance_m"] = min(row["shape"].Distance(each) for each in ice)
        longitude = transform([row["shape"].Centroid().GetPoint_2D()], ALBERS, "EPSG:4326")[0, 0]
        assert row["aspect_mean"] == pytest.approx(225 + 0.6029 * (longitude + 96), abs=0.5)  # the cone bends angles
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-5, abs=1e-5)
    assert max(row["shape"].GetGeometryRef(0).GetGeometryCount() for row in rows) > 5

    steps = list(csv.DictReader((tmp_path / "out/hypsometry.csv").open()))
    counts = [
        ((heights >= float(step["from_m"])) & (heights < float(step["to_m"])) & (ids > 0)).sum() for step in steps
    ]
    assert [float(step["area_km2"]) for step in steps] == pytest.approx(0.0009 * np.array(counts))
    assert sum(counts) == (ids > 0).sum() and "'=west" in (tmp_path / "out/objects.csv").read_text()
    tilewood("run", path, output="one")
    assert (tmp_path / "one/objects.csv").read_text() == (tmp_path / "out/objects.csv").read_text()
    assert "nothing to do" in tilewood("run", path).stderr


def test_agreement_with_an_inventory(tmp_path):
    classes = np.full((300, 300), 4)
    classes[10:20, 10:20] = classes[240:270, 240:270] = classes[100:103, 100:103] = 1
    known = [(box(12, 10, 10, 10), {}), (box(240, 240, 30, 30), {}), (box(50, 50, 4, 4), {}), (box(900, 0, 5, 5), {})]
    write_shapes(tmp_path / "known.gpkg", known)
    objects = {"class": "snow", "inventory": "known.gpkg", "size_classes": [0.05]}
    tilewood("run", given_classes(tmp_path, classes, objects=objects))
    own = summary(tmp_path / "out")["objects"]
    iou, background = 980 / (980 + 29 + 36), (90000 - 1045) / (90000 - 980)
    assert [own["agreement"]["iou"], own["agreement"]["mean_iou"]] == pytest.approx([iou, (iou + background) / 2])
    assert [[each[name] for name in ("count", "found", "missed", "false")] for each in own["size_classes"]] == [
        [1, 0, 1, 1],
        [2, 2, 0, 0],
    ]


def test_no_objects_is_an_empty_inventory(tmp_path):
    tilewood("run", given_classes(tmp_path, patchy((40, 40)), objects={"class": "snow", "min_area": 1e9}))
    assert read_shapes(tmp_path / "out/objects.gpkg") == [] and summary(tmp_path / "out")["objects"]["count"] == 0


def test_a_forest_types_objects_by_their_surroundings(tmp_path):
    random = np.random.default_rng(0)
    classes, tone, points, truth = np.full((300, 300), 4), random.random((300, 300), "f4"), [], []
    for row, column in np.ndindex(15, 15):
        truth.append(random.choice(["glacial", "other"]))
        tone[20 * row : 20 * row + 20, 20 * column : 20 * column + 20] += truth[-1] == "glacial"
        lake = np.s_[20 * row + 8 : 20 * row + 12, 20 * column + 8 : 20 * column + 12]
        classes[lake], tone[lake] = 1, 0
        place = f"POINT({CORNER[0] + 30 * (20 * column + 9.5)} {CORNER[1] - 30 * (20 * row + 9.5)})"
        points += [(place, {"type": str(truth[-1])})] * (row < 10)
    write_raster(tmp_path / "tone.tif", tone)
    write_shapes(tmp_path / "types.gpkg", points)
    objects = {"class": "snow", "statistics": "tone", "buffer": "150 m"}
    reference = {"path": "types.gpkg", "type": "class", "field": "type"}
    path = given_classes(tmp_path, classes, layers={"tone": "tone.tif"}, objects={**objects, "reference": reference})
    tilewood("run", path, ranks=2)
    rows, accuracy = read_shapes(tmp_path / "out/objects.gpkg"), summary(tmp_path / "out")["objects"]["accuracy"]
    assert [row["type"] for row in rows] == truth and accuracy["overall"] == 1 and 29 <= accuracy["n"] <= 31
    distance = ndimage.distance_transform_edt(classes[240:260, 240:260] != 1)
    assert rows[12 * 15 + 12]["around_tone_mean"] == pytest.approx(
        tone[240:260, 240:260][(distance > 0) & (distance <= 5)].mean()
    )

    tilewood("run", path, output="applied", objects={**objects, "model": {"path": "out/object_model.h5"}})
    assert [row["type"] for row in read_shapes(tmp_path / "applied/objects.gpkg")] == truth
