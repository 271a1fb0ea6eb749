"""Importance, selection, rules and the sieve, on simulated classes."""

import numpy as np
import pytest
from scipy import ndimage
from sklearn import metrics
from support import (
    assert_same_outputs,
    box,
    config,
    given_classes,
    needs,
    patchy,
    stored,
    summary,
    tilewood,
    write_raster,
    write_shapes,
)


def two_of_twelve(folder, **model):
    bands = np.random.default_rng(0).random((12, 50, 60), "f4")
    write_raster(folder / "scene.tif", bands)
    write_raster(folder / "truth.tif", (1 + (bands[4] > 0.5) + 2 * (bands[9] > 0.85)).astype("u1"))
    return config(folder, layers={"s": "scene.tif"}, reference={"path": "truth.tif", "type": "class"}, model=model)


@pytest.mark.parametrize(
    "kind",
    ["random-forest", "regularised-forest", "elm", "bagged-mars"]
    + [pytest.param("svm", marks=needs("svm")), pytest.param("boosted-trees", marks=needs("xgboost"))],
)
def test_shuffling_finds_the_features_that_matter(tmp_path, kind):
    path = two_of_twelve(tmp_path, kind=kind, trees=8, units=150 if kind == "elm" else None, repeats=2, select=2)
    tilewood("run", path)
    tilewood("run", path, ranks=3, output="three", env={"TILEWOOD_SIMD": "baseline"})
    assert_same_outputs(tmp_path / "out", tmp_path / "three")
    own = summary(tmp_path / "out")
    importance = own["model"]["permutation"]["importance"]
    assert list(own["model"]["importance"]) == ["s.b5", "s.b10"] and own["accuracy"]["holdout"]["overall"] > 0.9
    # Shuffling flips the first test for half of the pixels, and the second for 2 x 0.85 x 0.15.
    assert 0.3 < importance.pop("s.b5") < 0.53 and 0.03 < importance.pop("s.b10") < 0.28
    assert max(importance.values()) < 0.03

    tilewood("predict", path, output="again", model={"path": "out/model.h5"})
    assert np.array_equal(stored(tmp_path / "again/mosaic.h5")["class"], stored(tmp_path / "out/mosaic.h5")["class"])


def test_forward_selection_stops_and_never_sees_the_hold_out(tmp_path):
    path = two_of_twelve(tmp_path, trees=20, select="forward")
    tilewood("train", path)
    first = summary(tmp_path / "out")["model"]
    kept = list(first["importance"])
    assert kept[:2] == ["s.b5", "s.b10"] and len(kept) < 6 and len(first["permutation"]["steps"]) >= len(kept) + 5

    bands = np.random.default_rng(0).random((12, 3000), "f4")
    held = stored(tmp_path / "out/samples.h5")["holdout"] == 1
    bands[:, held] = np.random.default_rng(1).random((12, held.sum()))
    write_raster(tmp_path / "scene.tif", bands.reshape(12, 50, 60))
    tilewood("train", path)
    assert summary(tmp_path / "out")["model"] == first


def test_figures_of_classes_match_scikit_learn(tmp_path):
    tilewood("run", two_of_twelve(tmp_path, trees=3, max_depth=3))
    samples, own = stored(tmp_path / "out/samples.h5"), summary(tmp_path / "out")["accuracy"]["holdout"]
    mapped = stored(tmp_path / "out/mosaic.h5")["class"].ravel()
    truth, mapped = samples["reference"][samples["holdout"] == 1] + 1, mapped[samples["holdout"] == 1]
    assert own["confusion"] == metrics.confusion_matrix(truth, mapped).T.tolist() and own["overall"] < 0.99
    assert own["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, mapped))
    for name, score in {
        "producers": metrics.recall_score,
        "f1": metrics.f1_score,
        "iou": metrics.jaccard_score,
    }.items():
        assert [each[name] for each in own["classes"]] == pytest.approx(score(truth, mapped, average=None))


@pytest.mark.parametrize(("given", "expected"), [(None, 0.8), (0.3, 0.3)])
def test_a_threshold_is_found_or_given(tmp_path, given, expected):
    index = np.random.default_rng(0).random((60, 70), "f4")
    write_raster(tmp_path / "index.tif", index)
    write_raster(tmp_path / "truth.tif", np.where(index > 0.8, 1, 2 + (index > 0.4)).astype("u1"))
    reference = {"path": "truth.tif", "type": "class", "classes": {1: "water", 2: "land", 3: "Land"}}
    model = {"kind": "threshold", "threshold": given}
    tilewood("run", config(tmp_path, layers={"index": "index.tif"}, reference=reference, model=model))
    assert ((stored(tmp_path / "out/mosaic.h5")["class"] == 1) == (index > expected)).mean() > 0.999


def test_rules_apply_in_turn(tmp_path):
    classes, index = patchy((300, 280)), np.random.default_rng(1).random((300, 280), "f4")
    classes[:9], index[20:30] = 255, np.nan
    write_raster(tmp_path / "index.tif", index)
    write_shapes(tmp_path / "ice.gpkg", [(box(200, 200, 70, 90), {})])
    write_shapes(tmp_path / "edits.gpkg", [(box(0, 0, 9, 40), {"to": "Lake"}), (box(50, 50, 9, 9), {"to": ""})])
    rules = [
        {"class": "rock", "from": "snow", "where": "index < 0.4"},
        {"class": "glacier", "from": ["SNOW", 2]},
        {"class": "glacier", "from": "shadow", "inside": "ice.gpkg"},
        {"class": "rock", "from": "shadow"},
        {"inside": "edits.gpkg", "field": "to"},
        {"class": "nodata", "where": "index > 0.99"},
    ]
    path = given_classes(tmp_path, classes, layers={"index": "index.tif"}, rules=rules)
    tilewood("run", path, ranks=2)
    expected = np.where((classes == 1) & (index < 0.4), 4, np.where(classes <= 2, 5, classes))
    expected[200:290, 200:270][expected[200:290, 200:270] == 3] = 5
    expected[expected == 3], expected[:40, :9], expected[index > 0.99] = 4, 6, 255
    mosaic, own = stored(tmp_path / "out/mosaic.h5"), summary(tmp_path / "out")
    assert np.array_equal(mosaic["class"], expected) and np.array_equal(mosaic["model_class"], classes)
    assert own["totals"]["class_glacier_ha"] == pytest.approx(0.09 * (expected == 5).sum())
    assert [each["name"] for each in own["accuracy"]["refined"]["classes"]] == ["rock", "glacier", "Lake"]
    held = np.zeros(classes.shape, bool)
    held[classes < 255] = stored(tmp_path / "out/samples.h5")["holdout"] == 1
    right = (expected == np.where(classes <= 2, 5, 4))[held & (expected < 255) & (classes % 2 == 0)]  # undivided
    assert own["accuracy"]["refined"]["overall"] == pytest.approx(right.mean())

    assert (
        "'ice' is not one of the classes: snow"
        in tilewood("run", path, rules=[{"class": 1, "from": "ice"}], status=2).stderr
    )


def sieved(classes, least):
    """The rule of docs/glaciers.md, one patch at a time."""
    labels, classes = np.zeros(classes.shape, int), classes.copy()
    for code in np.unique(classes[classes < 255]):
        own = ndimage.label(classes == code)[0]
        labels += np.where(own > 0, own + labels.max(), 0)
    sizes = np.bincount(labels.ravel())
    settled = (sizes >= least)[labels] & (labels > 0)
    for _ in range(8):
        votes, padded = np.zeros((len(sizes), 256)), np.pad(np.where(settled, classes, 0), 1)
        for beside in padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]:
            np.add.at(votes, (labels, beside), beside > 0)
        reached = votes.any(1)[labels] & ~settled & (labels > 0)
        classes[reached] = votes.argmax(1)[labels][reached]
        settled |= reached
    return classes


@pytest.mark.parametrize(("least", "smoothness"), [(5, 0.7), (150, 2)])
def test_the_sieve_has_no_seams(tmp_path, least, smoothness):
    classes = patchy((300, 290), 3, smoothness)
    classes[250:260, 100:270] = 255
    tilewood("predict", given_classes(tmp_path, classes, sieve=least), ranks=2)
    found = stored(tmp_path / "out/mosaic.h5")["class"]
    assert np.array_equal(found, sieved(classes, least)) and (found != classes).mean() > 0.1
