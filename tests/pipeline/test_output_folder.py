"""What users keep in an output folder, and what they take out of one."""

import numpy as np
from support import box, config, raster_job, summary, tilewood, write_raster, write_shapes


def test_a_run_never_learns_from_its_own_map(tmp_path):
    path, _, cover = raster_job(tmp_path, (40, 50), output="lidar/out", reference={"path": "lidar", "type": "cover"})
    write_raster(tmp_path / "lidar/strip.tif", cover[:10].astype("u1"))
    tilewood("run", path)
    assert "nothing to do" in tilewood("run", path).stderr
    assert summary(tmp_path / "lidar/out")["reference"]["pixels"] == 500


def test_an_input_is_neither_deleted_nor_replaced(tmp_path):
    path, _, _ = raster_job(tmp_path, (20, 30), samples_csv=True)
    tilewood("run", path)
    text = (tmp_path / "out/samples.csv").read_text()
    reference = {"path": "out/samples.csv", "type": "cover", "field": "reference"}
    tilewood("run", path, reference=reference, samples_csv=False)
    assert "is an input" in tilewood("run", path, reference=reference, seed=2, status=2).stderr
    assert (tmp_path / "out/samples.csv").read_text() == text
    assert "is an input" in tilewood("run", path, layers__earlier="out/cover.vrt", status=2).stderr


def test_edits_to_a_table_are_kept(tmp_path):
    write_shapes(tmp_path / "zones.gpkg", [(box(0, 0, 9, 9), {})])
    path, _, _ = raster_job(tmp_path, (20, 30), zones={"path": "zones.gpkg"})
    tilewood("run", path)
    (tmp_path / "out/zones.csv").touch()  # as copying the folder would
    tilewood("run", path, seed=2)
    assert not list((tmp_path / "out").glob("edited*"))
    (tmp_path / "out/zones.csv").write_text("my notes")
    assert "nothing to do" in tilewood("run", path, seed=2).stderr
    assert "changed by hand" in tilewood("run", path, seed=3).stderr
    assert (tmp_path / "out/edited-1-zones.csv").read_text() == "my notes"
    assert "mean_cover" in (tmp_path / "out/zones.csv").read_text()


def test_the_summary_stays_that_of_the_map(tmp_path):
    path, _, _ = raster_job(tmp_path, (20, 30))
    tilewood("run", path)
    tilewood("features", path)
    assert "accuracy" in summary(tmp_path / "out") and (tmp_path / "out/features.h5").exists()
    tilewood("train", path, output="other", model__trees=3)
    assert "model.h5 is from an earlier run" in tilewood("run", path, model={"path": "other/model.h5"}).stderr


def test_a_saved_model_knows_its_files_and_its_split(tmp_path):
    path, bands, _ = raster_job(tmp_path, (20, 30), layers={"scene": {"path": ["red.tif", "nir.tif"]}})
    for name, band in {"red": 0, "nir": 1, "red2": 0}.items():
        write_raster(tmp_path / f"{name}.tif", bands[band])
    tilewood("run", path)
    saved = {"output": "again", "model": {"path": "out/model.h5"}}
    tilewood("run", path, **saved, layers__scene__path=["red2.tif", "nir.tif"])
    assert summary(tmp_path / "again")["accuracy"]["holdout"] == summary(tmp_path / "out")["accuracy"]["holdout"]
    swapped = tilewood("run", path, **saved, layers__scene__path=["nir.tif", "red.tif"], status=2)
    assert "in another order" in swapped.stderr
    assert "another split" in tilewood("run", path, **saved, seed=2, status=2).stderr


def test_a_saved_model_keeps_the_scale_of_its_epoch(tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(0, 101, (60, 60))
    for year, offset in {2001: 40, 2002: 0}.items():
        write_raster(tmp_path / f"{year}.tif", (truth + offset + random.normal(0, 0.3, truth.shape)).astype("f4"))
    write_raster(tmp_path / "cover.tif", truth.astype("u1"))
    reference = {"path": "cover.tif", "type": "cover", "epoch": 2002}
    path = config(tmp_path, epochs=[2001, 2002], layers={"a": "{epoch}.tif"}, reference=reference, model={"trees": 5})
    tilewood("run", path)
    saved = {"output": "again", "model": {"path": "out/model.h5"}, "reference": None}
    tilewood("run", path, **saved)
    assert summary(tmp_path / "again")["totals"] == summary(tmp_path / "out")["totals"]
    tilewood("train", path, output="single", epochs=None, reference__epoch=None, layers={"a": "2002.tif"})
    tilewood("run", path, **{**saved, "model": {"path": "single/model.h5"}})
    assert summary(tmp_path / "again")["shifts"]["base"] == "2002"
    (tmp_path / "2002.tif").rename(tmp_path / "2003.tif")
    (tmp_path / "2001.tif").rename(tmp_path / "2000.tif")
    assert "none of these epochs" in tilewood("run", path, **saved, epochs=[2000, 2003], status=2).stderr
