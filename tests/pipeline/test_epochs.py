"""Several periods under one model, on a simulated landscape that TM sees first and OLI later."""

import numpy as np
import pytest
from support import (
    assert_same_outputs,
    config,
    dates,
    physical,
    read_raster,
    summary,
    tilewood,
    write_product,
    write_raster,
)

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


def test_epochs_must_differ_and_run_forwards(job):
    assert "same imagery" in tilewood("run", job, output="bad", status=2, series__years=2009).stderr
    assert "earliest to the latest" in tilewood("run", job, output="bad", status=2, epochs=EPOCHS[::-1]).stderr


def plain_landscape(folder, years, change):
    """Reflectance that is linear in cover. `change` takes a year, cover and the site's own reflectance, and returns the
    sensor, and those two as they are then."""
    random = np.random.default_rng(1)
    cover, site = random.integers(20, 101, (70, 70)), random.normal(0, 0.01, (4, 70, 70))
    for year in years:
        sensor, now, own = change(year, cover.copy(), site.copy())
        clear = own + np.array([[[0.12]], [[0.25]], [[0.3]], [[0.2]]]) + np.multiply.outer([-9, 8, -17, -15], now) / 1e4
        for date in dates(6, f"{year}-06-01"):
            write_product(
                folder / "ard", date, (clear + random.normal(0, 0.02, clear.shape) + 0.2) / 2.75e-5, sensor=sensor
            )
    write_raster(folder / "cover.tif", cover.astype("u1"))
    reference = {"path": "cover.tif", "type": "cover", "epoch": years[0]}
    keys = {"series": {"path": "ard", "years": "{epoch}"}, "model": {"trees": 30}, "validation": {"folds": 0}}
    tilewood("run", config(folder, epochs=years, reference=reference, **keys))
    return physical(folder / "out/mosaic.h5")


def test_thinning_under_one_sensor_is_not_taken_for_a_shift(tmp_path):
    def thin(year, cover, site):
        cover[:20] -= 15 * (year > 2001)
        return "LT05", cover, site

    change = plain_landscape(tmp_path, [2001, 2006], thin)["cover_change"]
    assert change[:20].mean() < -9 and abs(change[20:].mean()) < 0.5
    assert not summary(tmp_path / "out")["shifts"]["removed"]


def test_the_colour_of_water_does_not_shift_the_land(tmp_path):
    def lake(year, cover, site):
        cover[:, :40] = 0
        site[:, :, :40] = np.reshape([-0.09 + 0.02 * (year > 2001), -0.24, -0.29, -0.19], (4, 1, 1))
        return "LT05" if year == 2001 else "LC08", cover, site

    assert abs(plain_landscape(tmp_path, [2001, 2016], lake)["cover_change"][:, 40:].mean()) < 1
    assert summary(tmp_path / "out")["shifts"]["removed"]


def test_false_losses_do_not_pile_up_over_epochs(tmp_path):
    mosaic = plain_landscape(tmp_path, list(range(2001, 2009)), lambda year, cover, site: ("LT05", cover, site))
    assert (mosaic["loss_epoch"] > 0).mean() < 0.06
