"""Reference as users have it."""

import csv
import gzip
import tarfile

import numpy as np
import pytest
from support import (
    ALBERS,
    CORNER,
    assert_same_file,
    box,
    config,
    raster_job,
    read_raster,
    stored,
    summary,
    tilewood,
    transform,
    write_raster,
    write_shapes,
)

POINTS = [(column, row, (7 * column + 3 * row) % 100 + 0.5) for row in range(0, 120, 9) for column in range(0, 150, 11)]
PLACES = np.array([(CORNER[0] + 30 * column + 15, CORNER[1] - 30 * row - 15) for column, row, _ in POINTS])
DEGREES = transform(PLACES, ALBERS, "EPSG:4326")


def sample(folder, status=0, output="out", **reference):
    path, _, _ = raster_job(folder) if not (folder / "scene.tif").exists() else (folder / "config.yaml", 0, 0)
    result = tilewood("sample", path, status=status, output=output, reference={"type": "cover", **reference})
    return result.stderr if status else stored(folder / output / "samples.h5")


def labels(table):
    found = np.full((120, 150), np.nan)
    found[((CORNER[1] - table["y"]) // 30).astype(int), ((table["x"] - CORNER[0]) // 30).astype(int)] = table[
        "reference"
    ]
    return found


def test_canopy_heights_in_overlapping_strips(tmp_path):
    heights = np.random.default_rng(0).uniform(0, 10, (150, 300)).round().astype("f4")
    heights[:30, :16] = heights[:30, 30:44] = -9999
    write_raster(tmp_path / "lidar/a.tif", heights[:, :200], size=1, nodata=-9999)
    write_raster(tmp_path / "lidar/b.tif", heights[:, 100:], (CORNER[0] + 100, CORNER[1]), 1, nodata=-9999)
    cells = heights.reshape(5, 30, 10, 30)
    expected = 100 * (cells >= 5).sum((1, 3)) / (cells >= 0).sum((1, 3))
    expected[0, 0] = np.nan
    np.testing.assert_allclose(
        labels(sample(tmp_path, path="lidar/*.tif", type="canopy-height"))[:5, :10], expected, atol=1e-4
    )
    assert summary(tmp_path / "out")["reference"]["dropped"] == {"mostly_unsurveyed": 1}


def test_heights_in_centimetres(tmp_path):
    write_raster(tmp_path / "chm.tif", np.tile(np.array([400, 2500], "i2"), (90, 45)), size=1)
    assert "500 cm" in sample(tmp_path, 1, path="chm.tif", type="canopy-height")
    assert (sample(tmp_path, path="chm.tif", type="canopy-height", tree_height="500 cm")["reference"] == 50).all()


def test_gzipped_and_in_tar_files(tmp_path):
    sample(tmp_path, path="cover.tif")
    (tmp_path / "cover.tif.gz").write_bytes(gzip.compress((tmp_path / "cover.tif").read_bytes()))
    with tarfile.open(tmp_path / "strips.tar.gz", "w:gz") as file:
        file.add(tmp_path / "cover.tif", "strips/cover.tif")
    for name in ("cover.tif.gz", "strips.tar.gz"):
        sample(tmp_path, output=f"from {name}", path=name)
        assert_same_file(tmp_path / "out/samples.h5", tmp_path / f"from {name}/samples.h5")
    assert not list(tmp_path.glob("*.properties"))


def test_flags_never_train_and_fractions_are_not_percent(tmp_path):
    raster_job(tmp_path)
    cover = read_raster(tmp_path / "cover.tif")
    write_raster(tmp_path / "flagged.tif", np.where(np.arange(150) < 10, 200, cover).astype("u1"))
    assert sample(tmp_path, path="flagged.tif")["reference"].max() <= 100
    assert summary(tmp_path / "out")["reference"]["dropped"] == {"flagged": 1200}
    write_raster(tmp_path / "fraction.tif", cover / np.float32(100))
    assert "scale: 100" in sample(tmp_path, 1, path="fraction.tif")
    np.testing.assert_allclose(labels(sample(tmp_path, path="fraction.tif", scale=100)), cover, atol=1e-4)


def assert_points(table):
    assert table["reference"].tolist() == [value for _, _, value in POINTS]
    np.testing.assert_array_equal(np.c_[table["x"], table["y"]], PLACES)


@pytest.mark.parametrize(
    ("driver", "name"), [("GPKG", "p.gpkg"), ("GeoJSON", "p.geojson"), ("ESRI Shapefile", "p.shp")]
)
def test_points_in_degrees(tmp_path, driver, name):
    shapes = [(f"POINT({x} {y})", {"Cover": point[2]}) for (x, y), point in zip(DEGREES, POINTS, strict=True)]
    write_shapes(tmp_path / name, shapes, "EPSG:4326", driver)
    assert_points(sample(tmp_path, path=name, field="cover"))


SPREADSHEETS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "german": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "title": lambda text: "Plots of 2008,,\n,,\n" + text.upper().replace("\n", "\n\n") + ",,\n",
    "quoted": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
}


@pytest.mark.parametrize("saved", SPREADSHEETS)
@pytest.mark.parametrize(("header", "places"), [("longitude,latitude", DEGREES), ("x,y", PLACES)])
def test_csv(tmp_path, saved, header, places):
    rows = "".join(f"{x:.7f},{y:.7f},{point[2]}\n" for (x, y), point in zip(places, POINTS, strict=True))
    (tmp_path / "plöts 1.csv").write_text(SPREADSHEETS[saved](f"{header},cover\n{rows}"), newline="")
    assert_points(sample(tmp_path, path="plöts 1.csv", field="cover"))


def test_swapped_coordinates_are_named(tmp_path):
    (tmp_path / "p.csv").write_text("lon,lat,cover\n" + "".join(f"{y},{x},50\n" for x, y in DEGREES))
    assert "swapped" in sample(tmp_path, 1, path="p.csv", field="cover")


def test_polygons_with_a_background(tmp_path):
    write_shapes(tmp_path / "stands.gpkg", [(box(5, 5, 10, 10), {"cover": 80})])
    write_shapes(tmp_path / "survey.gpkg", [(box(0, 0, 20, 30), {"n": 1})])
    expected = np.full((120, 150), np.nan)
    expected[5:15, 5:15] = 80
    np.testing.assert_array_equal(labels(sample(tmp_path, path="stands.gpkg", field="cover")), expected)
    expected[:30, :20] = np.nan_to_num(expected[:30, :20])
    found = sample(tmp_path, path="stands.gpkg", field="cover", background=0, surveyed="survey.gpkg")
    np.testing.assert_array_equal(labels(found), expected)


def test_any_quantity(tmp_path):
    path, bands, _ = raster_job(tmp_path)
    write_raster(tmp_path / "biomass.tif", 900 * bands[0] - 200)
    tilewood("run", path, reference={"path": "biomass.tif", "type": "value"}, model__features_per_split="all")
    np.testing.assert_allclose(stored(tmp_path / "out/mosaic.h5")["value"], 900 * bands[0] - 200, atol=3)


def test_exported_samples_train_again_as_a_table(tmp_path):
    path, bands, cover = raster_job(tmp_path)
    tilewood("run", path, samples_csv=True)
    rows = list(csv.DictReader((tmp_path / "out/samples.csv").open()))
    assert [float(row["reference"]) for row in rows] == cover.ravel().tolist()
    assert [np.float32(row["scene.b2"]) for row in rows] == bands[1].ravel().tolist()
    tilewood(
        "run",
        config(
            tmp_path,
            "t.yaml",
            output="table",
            reference={"path": "out/samples.csv", "type": "cover", "field": "reference"},
        ),
    )
    facts = summary(tmp_path / "table")
    assert (
        list(facts["model"]["importance"]) == ["scene.b1", "scene.b2", "scene.b3"]
        and facts["accuracy"]["holdout"]["rmse"] < 4.5
    )


@pytest.mark.parametrize("spelt", ["1,234.5", "1.234,5", "1 234,5", "12,345,678"])
def test_a_feature_with_thousands_separators_is_never_passed_over(tmp_path, spelt):
    (tmp_path / "t.csv").write_text("red;height;cover\n" + "".join(f"{i};{spelt};{i}\n" for i in range(60)))
    path = config(tmp_path, reference={"path": "t.csv", "type": "cover", "field": "cover"})
    assert f"t.csv:2: column height: '{spelt}' is ambiguous" in tilewood("run", path, status=1).stderr


def test_a_row_of_totals_is_no_class(tmp_path):
    rows = "".join(f"{'ice' if i % 2 else 'rock'},{i % 2 * 100 + i}%,2006-04-30\n" for i in range(60))
    (tmp_path / "t.csv").write_text(f"facies,red,seen\n{rows}Total,4770%,\n")
    tilewood("run", config(tmp_path, reference={"path": "t.csv", "type": "class", "field": "facies"}))
    facts = summary(tmp_path / "out")
    assert list(facts["model"]["importance"]) == ["red"] and len(facts["accuracy"]["holdout"]["confusion"]) == 2


def test_the_split_belongs_to_the_ground(tmp_path):
    whole = sample(tmp_path, path="cover.tif")["holdout"].reshape(120, 150)
    write_raster(
        tmp_path / "part.tif", read_raster(tmp_path / "cover.tif")[40:, 70:], (CORNER[0] + 2100, CORNER[1] - 1200)
    )
    assert (sample(tmp_path, path="part.tif")["holdout"].reshape(80, 80) == whole[40:, 70:]).all()
