"""Totals for zones, and estimates from a probability sample."""

import csv

import numpy as np
import pytest
from osgeo import ogr
from support import CORNER, box, config, raster_job, stored, summary, tilewood, write_raster, write_shapes


def table(path):
    return list(csv.DictReader(path.open(encoding="utf-8-sig")))


def test_totals(tmp_path):
    path, bands, _ = raster_job(tmp_path, zones={"path": "zones.gpkg", "field": "name", "threshold": 60})
    bands[0, :10] = np.nan
    write_raster(tmp_path / "scene.tif", bands)
    write_shapes(
        tmp_path / "zones.gpkg",
        [(box(0, 0, 50, 40), {"name": "=1+1"}), (box(100, 60, 100, 60), {"name": "Höhe, east"})],
    )
    tilewood("run", path, ranks=2)
    cover = stored(tmp_path / "out/mosaic.h5")["cover"]
    rows = table(tmp_path / "out/zones.csv")
    for row, part, pixels in zip(rows, [cover[10:40, :50], cover[60:, 100:]], [2000, 6000], strict=True):
        expected = {
            "area_ha": 0.09 * pixels,
            "unmapped_share": 1 - part.size / pixels,
            "mean_cover": part.mean(),
            "tree_covered_ha": part.sum() * 0.0009,
            "above_threshold_ha": (part >= 60).sum() * 0.09,
        }
        assert {key: float(row[key]) for key in expected} == pytest.approx(expected, rel=1e-4)
    assert [row["zone"] for row in rows] == ["'=1+1", "Höhe, east"]
    file = ogr.Open(str(tmp_path / "out/zones.gpkg"))
    assert [(f["zone"], f.GetGeometryRef().Area()) for f in file.GetLayer()] == [("=1+1", 1.8e6), ("Höhe, east", 5.4e6)]


def ellipsoid_band(south, north, degrees):
    e, b = 0.0818191908426, 6356752.314245
    sine = np.sin(np.radians([south, north]))
    return np.diff(sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)[0] * b**2 * np.radians(degrees) / 2


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_areas_are_on_the_ground(tmp_path, crs):
    corner, size = ((10, 61), 0.01) if crs == "EPSG:4326" else ((1e6, 8.6e6), 2000)
    values = np.random.default_rng(0).integers(0, 100, (100, 100)).astype("u1")
    write_raster(tmp_path / "a.tif", values, corner, size, crs)
    tilewood(
        "run", config(tmp_path, layers={"a": "a.tif"}, reference={"path": "a.tif", "type": "cover"}, model={"trees": 5})
    )
    south, north = np.degrees(np.arctan(np.sinh(np.array([8.4e6, 8.6e6]) / 6378137)))
    area = ellipsoid_band(60, 61, 1) if crs == "EPSG:4326" else ellipsoid_band(south, north, np.degrees(2e5 / 6378137))
    assert summary(tmp_path / "out")["totals"]["area_ha"] == pytest.approx(area / 1e4, rel=1e-4)


def test_estimates_come_only_from_a_sample_and_remove_the_maps_bias(tmp_path):
    path, _, cover = raster_job(tmp_path)
    tilewood("run", path)
    assert "mean_cover_estimate" not in summary(tmp_path / "out")["totals"]
    tilewood("draw", tmp_path / "out", "--size", 400, ranks=2)
    assert "may hold labels" in tilewood("draw", tmp_path / "out", status=1).stderr
    rows, truth = table(tmp_path / "out/sample.csv"), 0.8 * cover
    pixels = tuple(
        np.array([(int((CORNER[1] - float(r["y"])) // 30), int((float(r["x"]) - CORNER[0]) // 30)) for r in rows]).T
    )
    with (tmp_path / "labelled.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows({**row, "reference": label} for row, label in zip(rows, truth[pixels], strict=True))
    tilewood("run", path, validation__sample="labelled.csv")
    totals, mapped = summary(tmp_path / "out")["totals"], stored(tmp_path / "out/mosaic.h5")["cover"]
    weights, strata = np.array([float(r["weight"]) for r in rows]) / 1620, np.array([r["stratum"] for r in rows])
    terms = weights * (truth - mapped)[pixels]
    error = np.sqrt(sum((strata == s).sum() * terms[strata == s].var(ddof=1) for s in set(strata)))
    assert len(rows) == 400 and weights.sum() == pytest.approx(1)
    assert totals["mean_cover_estimate"] == pytest.approx(mapped.mean() + terms.sum(), rel=1e-5)
    assert totals["mean_cover_high"] - totals["mean_cover_low"] == pytest.approx(2 * 1.96 * error, rel=1e-4)
    assert totals["mean_cover_low"] < truth.mean() < totals["mean_cover_high"] < totals["mean_cover"]

    lines = (tmp_path / "labelled.csv").read_text().splitlines(keepends=True)
    (tmp_path / "twice.csv").write_text("".join(lines + lines[1:]))
    assert "two draws" in tilewood("run", path, validation__sample="twice.csv", status=1).stderr
    both = {"path": "labelled.csv", "type": "cover", "field": "reference"}
    refused = tilewood("run", path, validation__sample="labelled.csv", reference=both, status=2)
    assert "is also the reference" in refused.stderr
