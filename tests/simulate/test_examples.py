"""Each job's config runs on its simulated example, here a small one with few trees."""

import pytest
from support import needs, summary, tilewood


def example(folder, job, size, **settings):
    tilewood("simulate", folder, "--job", job, "--size", size)
    assert (folder / "config.yaml").read_text().startswith(tilewood("init", job).stdout[:500])
    tilewood("run", folder / "config.yaml", ranks=2, **settings)
    return summary(folder / "out"), (folder / "out/report.html").read_text()


def test_crops(tmp_path):
    grid = {"model.trees": [20, 40], "model.features_per_split": ["1/3 sqrt", "3 sqrt"]}
    own, page = example(tmp_path, "crops", 90, compare=[grid, {"model.select": ["all", 25, 50]}], model__repeats=2)
    assert own["reference"]["training"] == pytest.approx(0.05 * own["reference"]["pixels"], rel=0.02)
    assert own["accuracy"]["holdout"]["overall"] > 0.8 and len(own["model"]["permutation"]["importance"]) == 356
    assert "Importance by wavelength" in page and "Correlations of the features" in page


def test_glaciers(tmp_path):
    own, page = example(tmp_path, "glaciers", 100, model__trees=10)
    spectral, _, with_velocity = (case["holdout"]["overall"] for case in own["comparison"][0])
    assert spectral < with_velocity and own["objects"]["agreement"]["iou"] > 0.85 and "Hypsometry" in page


@needs("svm")
@needs("xgboost")
def test_change(tmp_path):
    own, page = example(tmp_path, "change", 70, model__trees=8, model__units=30)
    assert len(own["comparison"][0]) == 28 and own["accuracy"]["refined"]["overall"] > 0.9
    assert own["change"]["accuracy"]["overall"] > 0.9 and "From class to class" in page and "MAD variates" in page


def test_lakes(tmp_path):
    own, _ = example(tmp_path, "lakes", 90, model__trees=10)
    assert own["objects"]["agreement"]["iou"] > 0.9 and own["objects"]["accuracy"]["overall"] > 0.75
