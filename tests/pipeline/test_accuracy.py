"""Spatial validation, intervals, novelty and the correction."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from support import assert_same_file, box, config, raster_job, stored, summary, tilewood, write_raster, write_shapes


def test_blocks_expose_a_model_that_only_knows_the_place(tmp_path):
    random = np.random.default_rng(0)
    smooth = ndimage.gaussian_filter(random.normal(size=(128, 128)), 3)
    write_raster(tmp_path / "place.tif", np.indices((128, 128)).astype("f4"))
    write_raster(tmp_path / "truth.tif", (smooth / smooth.std()).astype("f4"))
    tilewood("run", config(tmp_path, layers={"place": "place.tif"}, reference={"path": "truth.tif", "type": "value"}))
    accuracy = summary(tmp_path / "out")["accuracy"]
    assert accuracy["holdout"]["rmse"] < 0.3 and accuracy["spatial"]["rmse"] > 0.85
    assert "Quote the spatial figure" in (tmp_path / "out/report.html").read_text()


def test_groups_agree_with_scikit_learn(tmp_path):
    random = np.random.default_rng(0)
    site, x = np.arange(2000) % 5, random.random((2000, 2))
    x[:, 1] += site
    y = 10 * x[:, 0] + np.array([0, 9, 1, 12, 3])[site]
    np.savetxt(tmp_path / "t.csv", np.c_[site, x, y], delimiter=",", header="site,a,b,height", comments="")
    tilewood(
        "run",
        config(tmp_path, reference={"path": "t.csv", "type": "value", "field": "height"}, validation={"group": "site"}),
    )
    peer = cross_val_predict(
        RandomForestRegressor(50, min_samples_leaf=5, random_state=0), x, y, groups=site, cv=LeaveOneGroupOut()
    )
    spatial = summary(tmp_path / "out")["accuracy"]["spatial"]
    assert spatial["groups"] == 5 and spatial["rmse"] == pytest.approx(np.sqrt(np.mean((peer - y) ** 2)), rel=0.02)


def test_a_held_out_area_never_trains(tmp_path):
    path, _, cover = raster_job(tmp_path, validation={"region": "east.gpkg"})
    write_shapes(tmp_path / "east.gpkg", [(box(100, 0, 50, 120), {"n": 1})])
    tilewood("run", path)
    errors = (stored(tmp_path / "out/mosaic.h5")["cover"] - cover)[:, 100:]
    assert summary(tmp_path / "out")["accuracy"]["spatial"]["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    write_raster(tmp_path / "cover.tif", np.where(np.arange(150) < 100, cover, 0).astype("u1"))
    tilewood("run", path, output="spoilt")
    assert_same_file(tmp_path / "out/mosaic.h5", tmp_path / "spoilt/mosaic.h5")


def test_intervals_and_novelty(tmp_path):
    path, bands, cover = raster_job(tmp_path, model={"trees": 40})
    bands[0, :5] += 2
    write_raster(tmp_path / "scene.tif", bands)
    write_raster(tmp_path / "cover.tif", np.where(np.arange(120)[:, None] < 5, 255, cover).astype("u1"), nodata=255)
    tilewood("run", path)
    mosaic, held = stored(tmp_path / "out/mosaic.h5"), stored(tmp_path / "out/samples.h5")["holdout"] == 1
    inside = ((mosaic["cover_low"] <= cover) & (cover <= mosaic["cover_high"]))[5:].ravel()[held].mean()
    assert (
        summary(tmp_path / "out")["accuracy"]["interval"]["coverage"] == pytest.approx(inside) and 0.87 < inside < 0.93
    )
    assert (mosaic["cover_low"] <= mosaic["cover"]).all() and (mosaic["cover"] <= mosaic["cover_high"]).all()
    assert (mosaic["novelty"][:5] == 34).all() and (mosaic["novelty"][5:] > 0).mean() < 0.001


def test_the_correction_counters_the_pull_to_the_middle(tmp_path):
    path, _, cover = raster_job(tmp_path, noise=20, model={"trees": 40, "min_leaf": 40})
    tilewood("run", path)
    tilewood("run", path, output="corrected", model__correction=True)
    plain, corrected = (stored(tmp_path / name / "mosaic.h5")["cover"] for name in ("out", "corrected"))
    for end in (cover < 10, cover > 90):
        assert abs((corrected - cover)[end].mean()) < 0.8 * abs((plain - cover)[end].mean())
    assert corrected.std() == pytest.approx(cover.std(), rel=0.04)
