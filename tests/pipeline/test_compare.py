import csv

import numpy as np
import pytest
from support import ROOT, assert_same_file, raster_job, summary, tilewood, write_raster


def rows(output):
    return list(csv.DictReader((output / "comparison.csv").open()))


def test_the_study_of_56_models(simulated, tmp_path):
    paths = {"series__path": simulated / "ard", "reference__path": simulated / "lidar/*_CHM.tif"}
    tilewood("run", ROOT / "config/processing-levels.yaml", ranks=3, output=tmp_path / "three", **paths)
    tilewood("run", ROOT / "config/processing-levels.yaml", output=tmp_path / "one", **paths)
    table = rows(tmp_path / "one")
    assert table == rows(tmp_path / "three") and len(table) == 56 and len({row["n"] for row in table}) == 1
    (winner,) = (row for row in table if row["chosen"] == "true")
    assert float(winner["inner_rmse"]) == min(float(row["inner_rmse"]) for row in table)
    facts = summary(tmp_path / "one")
    assert facts["accuracy"]["holdout"]["rmse"] == pytest.approx(float(winner["rmse"]))
    assert facts["config"]["series"]["level"] == winner["series.level"]
    assert facts["tasks"]["sample"]["done"] <= 4 * 4
    assert all(float(table[i]["rmse"]) > float(table[i + 13]["rmse"]) for i in range(0, 56, 14))


def test_the_winner_is_mapped_as_it_would_be_alone(tmp_path):
    path, _, _ = raster_job(tmp_path)
    cases = {"noise": {"features": ["scene.b3"]}, "signal": {"features": ["scene.b1", "scene.b2"]}}
    tilewood("run", path, ranks=2, compare=[{"cases": cases}, {"model.max_depth": [1, 8]}])
    chosen = [
        (row["step"], row["case"], row["model.max_depth"]) for row in rows(tmp_path / "out") if row["chosen"] == "true"
    ]
    assert chosen == [("1", "signal", ""), ("2", "", "8")]
    tilewood("run", path, output="alone", features=["scene.b1", "scene.b2"], model__max_depth=8)
    assert_same_file(tmp_path / "out/mosaic.h5", tmp_path / "alone/mosaic.h5")


def test_the_holdout_has_no_say_in_the_choice(tmp_path):
    """The hold-out follows the third band and the training pixels the first."""
    from support import stored

    path, bands, _ = raster_job(tmp_path)
    tilewood("sample", path)
    held = stored(tmp_path / "out/samples.h5")["holdout"].reshape(bands[0].shape) == 1
    write_raster(tmp_path / "cover.tif", 100 * np.where(held, bands[2], 0.7 * bands[0] + 0.3 * bands[2]))
    tilewood("run", path, compare={"features": ["scene.b3", "scene.b1"]})
    third, first = rows(tmp_path / "out")
    assert first["chosen"] == "true" and float(third["rmse"]) < float(first["rmse"])


def test_cases_share_the_pixels_that_all_have(tmp_path):
    path, bands, _ = raster_job(tmp_path)
    write_raster(tmp_path / "holed.tif", np.where(np.arange(150) < 50, np.float32("nan"), bands[0]))
    tilewood("run", path, layers__holed="holed.tif", compare={"features": ["scene", "holed"]})
    assert len({row["n"] for row in rows(tmp_path / "out")}) == 1
    assert summary(tmp_path / "out")["reference"]["pixels"] == 120 * 100


@pytest.mark.parametrize(
    ("compare", "cause"),
    [
        ({"model.tres": [1, 2]}, "nearest is 'trees'"),
        ({"validation.holdout": [0.1, 0.2]}, "cannot be compared"),
        ({"model.trees": 5}, "needs a list"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_work(tmp_path, compare, cause):
    path, _, _ = raster_job(tmp_path, compare=compare)
    assert cause in tilewood("run", path, status=2).stderr
