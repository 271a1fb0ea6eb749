"""The learners against scikit-learn, on simulated features."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import assert_same_outputs, config, needs, raster_job, stored, summary, tilewood, write_raster

ONE_TREE = {"kind": "bagged-trees", "trees": 1, "sample_fraction": 1, "replace": False, "min_leaf": 5, "min_split": 10}


def run(folder, bands, truth, kind, model):
    write_raster(folder / "scene.tif", bands)
    write_raster(folder / "truth.tif", truth)
    reference = {"path": "truth.tif", "type": kind}
    tilewood("predict", config(folder, layers={"scene": "scene.tif"}, reference=reference, model=model))
    training = stored(folder / "out/samples.h5")["holdout"] == 0
    return bands.reshape(len(bands), -1).T, truth.ravel(), training, stored(folder / "out/mosaic.h5")[kind].ravel()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("min_gain", [0.001, 0.0001])
def test_one_tree_is_the_exact_one(tmp_path, seed, min_gain):
    random = np.random.default_rng(seed)
    bands = random.lognormal(size=(7, 100, 130)).astype("f4")
    bands[2] = bands[2].round()
    truth = (np.sin(bands[0]) * 30 + 5 * bands[2] * (bands[1] > 1) + random.normal(0, 3, bands[0].shape)).astype("f4")
    x, y, training, mapped = run(tmp_path, bands, truth, "value", {**ONE_TREE, "min_gain": min_gain})
    tree = DecisionTreeRegressor(
        min_impurity_decrease=min_gain * y[training].var(), min_samples_leaf=5, min_samples_split=10
    )
    np.testing.assert_allclose(mapped[training], tree.fit(x[training], y[training]).predict(x[training]), atol=1e-3)
    assert np.isclose(mapped, tree.predict(x), atol=1e-3).mean() > 0.999 and tree.get_n_leaves() > 20


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("weights", [None, "balanced"])
def test_one_tree_of_classes_is_the_exact_one(tmp_path, criterion, weights):
    random = np.random.default_rng(1)
    bands = random.random((5, 90, 90), "f4")
    truth = (1 + 4 * bands[0] * bands[1] + random.random(bands[0].shape)).astype("u1")
    model = {**ONE_TREE, "max_depth": 4, "criterion": criterion, "class_weights": weights}
    x, y, training, mapped = run(tmp_path, bands, truth, "class", model)
    tree = DecisionTreeClassifier(
        criterion=criterion, max_depth=4, min_samples_leaf=5, min_samples_split=10, class_weight=weights
    )
    assert (mapped == tree.fit(x[training], y[training]).predict(x)).mean() > 0.999


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("random-forest", RandomForestRegressor(50, max_features=2, min_samples_leaf=5, random_state=0)),
        pytest.param("boosted-trees", HistGradientBoostingRegressor(random_state=0), marks=needs("xgboost")),
    ],
)
def test_as_accurate_as_scikit_learn_at_any_rank_count(tmp_path, kind, peer):
    path, bands, cover = raster_job(tmp_path, model={"kind": kind})
    tilewood("run", path)
    tilewood("run", path, ranks=3, output="three")
    assert_same_outputs(tmp_path / "out", tmp_path / "three")
    x, y, held = bands.reshape(3, -1).T, cover.ravel(), stored(tmp_path / "out/samples.h5")["holdout"] == 1
    accuracy = summary(tmp_path / "out")["accuracy"]
    assert accuracy["holdout"]["rmse"] < 1.02 * np.sqrt(
        np.mean((peer.fit(x[~held], y[~held]).predict(x[held]) - y[held]) ** 2)
    )
    assert 0.87 < accuracy["interval"]["coverage"] < 0.93


def test_the_defaults_suit_300_pixels(tmp_path):
    path, _, _ = raster_job(tmp_path, (15, 20), model=None)
    tilewood("run", path)
    assert summary(tmp_path / "out")["accuracy"]["holdout"]["rmse"] < 6.5
