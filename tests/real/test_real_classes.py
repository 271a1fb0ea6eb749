"""Real classes and change, against the accuracy that independent implementations reach."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, metrics, pipeline, preprocessing, svm, tree
from support import (
    REAL,
    ROOT,
    config,
    mean_accuracy,
    needs,
    physical,
    read_raster,
    read_shapes,
    stored,
    summary,
    tilewood,
    write_raster,
)

pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason="no real data")

SEEDS = range(1, 6)
PINES, NC, EVEREST = (
    REAL / "hyperspectral-indian-pines",
    REAL / "classes-nc-landsat7",
    REAL / "glacier-everest-exploradores",
)
NC_JOB = {
    "layers": {"scene": {"path": NC / "lsat7_2000_*.tif", "bands": ["blue", "green", "red", "nir", "swir1", "swir2"]}},
    "reference": {"path": NC / "landsat96_labelled_pixels.tif", "type": "class"},
    "validation": {"holdout": 0.3, "folds": 0},
}


def test_indian_pines(tmp_path):
    layers = {"image": PINES / "indian_pines_corrected.tif", "around": {"focal": "image", "window": 11}}
    reference = {"path": PINES / "indian_pines_gt.tif", "type": "class"}
    path = config(
        tmp_path, layers=layers, features=["image"], reference=reference, validation={"holdout": 0.95, "folds": 0}
    )
    assert mean_accuracy(path, SEEDS, "holdout.overall") >= 0.69
    assert mean_accuracy(path, SEEDS, "holdout.overall", features=None) >= 0.81
    assert mean_accuracy(path, [1], "spatial.overall", validation__folds=5) < 0.65
    tilewood("run", path, compare={"model.select": ["all", 25, 50]}, model__repeats=2)
    assert all(case["holdout"]["overall"] > 0.55 for case in summary(tmp_path / "out")["comparison"][0])


def test_north_carolina(tmp_path):
    assert mean_accuracy(config(tmp_path, **NC_JOB), SEEDS, "holdout.overall") >= 0.81


def test_glacier_facies(tmp_path):
    reference = {"path": REAL / "glacier-facies-table/Landsat_training_data.csv", "type": "class", "field": "class"}
    path = config(tmp_path, reference=reference, validation={"holdout": 0.3, "group": "site_name", "folds": 0})
    assert mean_accuracy(path, SEEDS, "holdout.overall") >= 0.94
    assert 0.77 < mean_accuracy(path, [1], "spatial.overall", validation__folds=5) < 0.9


def test_everest(tmp_path):
    layers = {
        "scene": [EVEREST / f"LE71400412000304SGS00_{name}.tif" for name in ("RGB", "B4")],
        "texture": {"glcm": "scene"},
    }
    reference = {
        "path": EVEREST / "15_rgi60_glacier_outlines.gpkg",
        "type": "class",
        "label": "glacier",
        "background": "other",
    }
    path = config(tmp_path, layers=layers, reference=reference, validation={"holdout": 0.3, "folds": 0})
    assert mean_accuracy(path, [1], "holdout.overall", model__trees=40) >= 0.805


def test_the_glacier_layers_run_on_athabasca(tmp_path):
    """It has no thermal band and no velocity."""
    folder = REAL / "glacier-athabasca-hls"
    (tmp_path / "job.yaml").write_text((ROOT / "config/glaciers.yaml").read_text())
    settings = {"layers__scene__path": str(folder / "*_L30.tif"), "layers__dem": str(folder / "athabasca_dem.tif")}
    tilewood(
        "features", tmp_path / "job.yaml", compare=None, features="scene, ndvi, ndwi, ndsi, texture, relief", **settings
    )
    found = physical(tmp_path / "out/features.h5")
    assert len(found) == 28 and all(np.isfinite(each).mean() > 0.97 for each in found.values())
    assert 15 < np.nanmean(found["relief.slope"]) < 35 and 0.2 < np.mean(found["ndsi"] > 0.4) < 0.8


def scaled(*steps):
    return pipeline.make_pipeline(preprocessing.StandardScaler(), *steps)


def random_units(activation):
    weights = np.random.default_rng(0).uniform(-1, 1, (7, 300)) * np.sqrt([[0.5]] * 6 + [[3]])
    hidden = preprocessing.FunctionTransformer(lambda x: activation(x @ weights[:6] + weights[6]))
    return scaled(hidden, linear_model.RidgeClassifier(0.01))


def hinges(x, y, terms=21):
    """Additive MARS by brute force, with no pruning. Returns what expands features to its terms."""

    def expand(x, knots):
        return np.stack([np.ones(len(x))] + [np.maximum(s * (x[:, f] - t), 0) for f, t in knots for s in (1, -1)], 1)

    candidates = [(f, t) for f in range(x.shape[1]) for t in np.percentile(x[:, f], range(5, 100, 9))]
    targets, knots = (y[:, None] == np.unique(y)).astype(float), []

    def error(knot):
        basis = expand(x, [*knots, knot])
        return np.sum((basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ targets, rcond=1e-12)[0] - targets) ** 2)

    while 2 * len(knots) + 1 < terms:
        knots.append(min(candidates, key=error))
    return preprocessing.FunctionTransformer(lambda x: expand(x, knots))


@pytest.mark.parametrize(
    ("model", "peer"),
    [
        ({"kind": "bagged-trees"}, ensemble.BaggingClassifier(tree.DecisionTreeClassifier(), 25, random_state=0)),
        ({"kind": "random-forest"}, ensemble.RandomForestClassifier(random_state=0)),
        ({"kind": "regularised-forest"}, ensemble.RandomForestClassifier(max_features=None, random_state=0)),
        pytest.param(
            {"kind": "boosted-trees"},
            ensemble.HistGradientBoostingClassifier(max_depth=6, random_state=0),
            marks=needs("xgboost"),
        ),
        pytest.param({"kind": "svm"}, scaled(svm.SVC(C=10, gamma="auto")), marks=needs("svm")),
        ({"kind": "elm", "activation": "tan-sigmoid"}, random_units(np.tanh)),
        ({"kind": "elm", "activation": "sine"}, random_units(np.sin)),
        ({"kind": "elm", "activation": "radial"}, random_units(lambda x: np.exp(-x * x))),
        ({"kind": "elm", "activation": "linear"}, scaled(linear_model.RidgeClassifier(0.01))),
        ({"kind": "bagged-mars"}, None),
    ],
)
def test_each_classifier_is_within_two_points_of_another_implementation(tmp_path, model, peer):
    own = mean_accuracy(config(tmp_path, **NC_JOB, model=model), [1], "holdout.overall")
    samples = stored(tmp_path / "out/samples.h5")
    x = np.array([values for name, values in samples.items() if name.startswith("features/")], float).T
    y, held = samples["reference"], samples["holdout"] == 1
    peer = (
        peer
        if peer is not None
        else pipeline.make_pipeline(hinges(x[~held], y[~held]), linear_model.RidgeClassifier(1e-3))
    )
    assert abs(own - peer.fit(x[~held], y[~held]).score(x[held], y[held])) < (0.003 if model["kind"] == "svm" else 0.02)


def test_a_threshold_and_a_forest_map_real_water(tmp_path):
    layers = {**NC_JOB["layers"], "mndwi": {"nd": ["scene.green", "scene.swir1"]}}
    reference = {**NC_JOB["reference"], "classes": {code: "water" if code == 6 else "land" for code in range(1, 8)}}
    cases = {"threshold": {"features": ["mndwi"], "model.kind": "threshold"}, "forest": {}}
    objects = {"class": "water", "min_area": 20000}
    tilewood("run", config(tmp_path, layers=layers, reference=reference, compare={"cases": cases}, objects=objects))
    threshold, forest = (case["holdout"]["mean_iou"] for case in summary(tmp_path / "out")["comparison"][0])
    assert threshold > 0.7 and forest > 0.8 and len(read_shapes(tmp_path / "out/objects.gpkg")) > 2


def test_taizhou(tmp_path):
    folder = REAL / "change-taizhou"
    path = config(
        tmp_path, layers={"old": folder / "2000TM", "new": folder / "2003TM"}, change={"before": "old", "after": "new"}
    )
    tilewood("run", path, change__passes=1)
    first = [0.113582, 0.305496, 0.476108, 0.542166, 0.713781, 0.813041]
    assert summary(tmp_path / "out")["change"]["correlations"] == pytest.approx(first, abs=1e-6)
    tilewood("run", path, ranks=2)
    own, mapped = summary(tmp_path / "out")["change"], stored(tmp_path / "out/mosaic.h5")["change"]
    assert own["correlations"] == pytest.approx([0.45762, 0.57265, 0.70874, 0.87616, 0.96716, 0.98329], abs=1e-5)
    changed, unchanged = (
        read_raster(folder / f"{name}.bmp").reshape(-1, 400, 400)[0] == 255 for name in ("change", "unchanged")
    )
    pairs = changed[changed | unchanged], mapped[changed | unchanged] > 0
    print("taizhou", metrics.accuracy_score(*pairs), metrics.cohen_kappa_score(*pairs))
    assert own["passes"] == 50 and metrics.accuracy_score(*pairs) >= 0.979 and metrics.cohen_kappa_score(*pairs) >= 0.93

    write_raster(tmp_path / "brighter.tif", read_raster(folder / "2003TM").astype("f4") * 3 + 40, corner=None, crs=None)
    tilewood("run", path, layers__new="brighter.tif")
    assert np.array_equal(stored(tmp_path / "out/mosaic.h5")["change"], mapped)


def test_the_radar_chain_on_sentinel_1(tmp_path):
    scenes = sorted((REAL / "sar-s1-myanmar-timeseries/scenes").glob("*.tif"))
    for year, scene in (2015, scenes[4]), (2018, scenes[-1]):
        (tmp_path / f"{year}.tif").symlink_to(scene)
    layers = {"given": {"path": "{epoch}.tif", "bands": ["vv", "vh"], "scale": 0.01}, "power": {"power": "given"}}
    layers |= {"filtered": {"despeckle": "power"}, "backscatter": {"db": "filtered"}}
    layers |= {"rvi": {"expr": "4 * filtered.vh / (filtered.vv + filtered.vh)"}, "texture": {"glcm": "backscatter"}}
    path = config(tmp_path, epochs=[2015, 2018], layers=layers, change={"layers": ["backscatter"]})
    tilewood("run", path)
    own = summary(tmp_path / "out")["change"]
    assert own["converged"] and 0 < own["changed_share"] < 0.1
    tilewood("features", path, change=None)
    found = physical(tmp_path / "out/features.h5")
    assert found["backscatter.vv_2018"].std() < found["given.vv_2018"].std() and 0.5 < found["rvi_2015"].mean() < 1.2
