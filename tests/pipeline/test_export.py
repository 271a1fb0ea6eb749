import json

import numpy as np
import pytest
from osgeo import gdal, ogr
from support import ALBERS, CORNER, config, raster_job, read_raster, stored, tilewood, transform, write_raster


def test_cloud_optimized_geotiffs_with_stac(tmp_path):
    path, _, _ = raster_job(tmp_path, (1100, 600), max_samples=5000, model={"trees": 3})
    tilewood("predict", path)
    tilewood("export", tmp_path / "out", ranks=2)
    file, cover = gdal.Open(str(tmp_path / "out/export/cover.tif")), stored(tmp_path / "out/mosaic.h5")["cover"]
    band = file.GetRasterBand(1)
    assert file.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG" and file.GetGeoTransform()[::3] == CORNER
    assert (band.ReadAsArray() == cover).all() and band.GetNoDataValue() == 255
    assert band.GetColorTable().GetColorEntry(0) != band.GetColorTable().GetColorEntry(100)
    overview = band.GetOverview(0).ReadAsArray()
    assert overview.shape == (550, 300) and overview.mean() == pytest.approx(cover.mean(), abs=1)
    item = json.loads((tmp_path / "out/export/item.json").read_text())
    assert {"type", "stac_version", "id", "geometry", "bbox", "properties", "links", "assets"} <= item.keys()
    assert item["properties"]["datetime"] and item["properties"]["proj:shape"] == [1100, 600]
    assert all((tmp_path / "out/export" / asset["href"]).exists() for asset in item["assets"].values())
    assert np.isclose(item["geometry"]["coordinates"][0], transform([CORNER], ALBERS, "EPSG:4326")).all(1).any()


def test_a_file_for_each_tile(simulated, tmp_path):
    tilewood("export", simulated / "out", "--per-tile", "--layers", "cover", "--to", tmp_path)
    tiles = [[read_raster(tmp_path / f"cover_h0{h}v0{v}.tif") for h in (3, 4)] for v in (1, 2)]
    assert (np.block(tiles) == stored(simulated / "out/mosaic.h5")["cover"]).all()
    assert json.loads((tmp_path / "item_h03v01.json").read_text())["properties"]["start_datetime"].startswith("2006")
    assert "it has cover" in tilewood("export", simulated / "out", "--layers", "cuver", status=2).stderr


@pytest.mark.parametrize(("crs", "centre"), [("EPSG:3338", (180, 52)), ("EPSG:3413", (0, 90))])
def test_footprints_across_180_degrees_and_around_a_pole(tmp_path, crs, centre):
    x, y = transform([centre], "EPSG:4326", crs)[0]
    write_raster(tmp_path / "a.tif", np.arange(100, dtype="u1").reshape(10, 10), (x - 5000, y + 5000), 1000, crs)
    tilewood("predict", config(tmp_path, layers={"a": "a.tif"}, reference={"path": "a.tif", "type": "cover"}))
    tilewood("export", tmp_path / "out", "--layers", "cover")
    item = json.loads((tmp_path / "out/export/item.json").read_text())
    footprint, (west, south, east, north) = ogr.CreateGeometryFromJson(json.dumps(item["geometry"])), item["bbox"]
    assert footprint.IsValid() and north - south < 0.2
    assert west > 179.8 and east < -179.8 if centre[0] else (west, east, north) == (-180, 180, 90)
