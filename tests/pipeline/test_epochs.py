"""Several periods under one model, on a simulated landscape that TM sees first and OLI later."""

import numpy as np
import pytest
from support import assert_same_outputs, config, physical, read_raster, summary, tilewood

EPOCHS = ["2008-2010", "2014-2016", "2017-2019"]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("epochs")
    tilewood(
        "simulate",
        folder,
        "--tiles",
        "1x1",
        "--size",
        160,
        "--years",
        "2008-2010,2014-2019",
        "--dates",
        230,
        "--clearing",
        2017,
        "--sr-only",
        ranks=2,
    )
    series = {"path": "ard", "years": "{epoch}", "sensors": ["LT05", "LC08"]}
    reference = {"path": "true_cover.tif", "type": "cover", "epoch": 2009}
    path = config(
        folder, series=series, reference=reference, epochs=EPOCHS, model={"trees": 30}, validation={"folds": 0}
    )
    tilewood("run", path)
    return path


def test_a_new_sensor_is_not_change(job):
    tilewood("run", job, output="raw", harmonise=False)
    shifts = []
    for name in ("out", "raw"):
        mosaic = physical(job.parent / name / "mosaic.h5")
        shifts.append(abs(np.nanmean(mosaic["cover_2014-2016"] - mosaic["cover_2008-2010"])))
    assert shifts[0] < 1 and shifts[1] > 5
    assert (
        abs(summary(job.parent / "out")["shifts"]["epochs"]["2014-2016"]["features"]["nd_nir_red_p50"]["shift"]) > 0.005
    )


def test_clearings_are_found_and_dated(job):
    mosaic = physical(job.parent / "out/mosaic.h5")
    before, after = (read_raster(path).astype(float) for path in sorted(job.parent.glob("true_cover*.tif")))
    cleared = before - after > 50
    np.testing.assert_array_equal(mosaic["cover_change"], mosaic["cover_2017-2019"] - mosaic["cover_2008-2010"])
    assert cleared.sum() > 100 and (mosaic["loss_epoch"][cleared] == 3).mean() > 0.9
    assert (mosaic["change_significant"][cleared] == 1).mean() > 0.9
    assert (mosaic["change_significant"][before == after] > 0).mean() < 0.1
    assert summary(job.parent / "out")["totals"]["mean_change"] == pytest.approx(
        np.nanmean(mosaic["cover_change"]), rel=1e-4
    )


def test_any_rank_count_gives_the_same(job):
    tilewood("run", job, output="three", ranks=3)
    assert_same_outputs(job.parent / "out", job.parent / "three")


def test_reference_must_say_its_epoch(job):
    assert "must say which" in tilewood("run", job, output="bad", status=2, reference__epoch=None).stderr
