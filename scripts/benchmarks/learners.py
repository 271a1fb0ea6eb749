"""The learners on one core, against oneDAL, scikit-learn and the libraries that they share."""

import ctypes
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import rasterio
import sklearn.ensemble
import sklearn.linear_model
import sklearn.pipeline
import sklearn.preprocessing
import sklearn.svm
import sklearnex.ensemble
import xgboost
from harness import ROOT, WORK, Cost, Rows, call, made_once, race, ratio, tilewood
from numpy.typing import NDArray
from stacks import published, standard


def predictor(model: Path) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Through the C API. It takes features as [feature][pixel]."""
    library, handle = ctypes.CDLL(str(ROOT / "build/libtilewood.so")), ctypes.c_void_p()
    if library.tw_predictor_open(bytes(model), ctypes.byref(handle), None) != 0:
        raise RuntimeError(f"{model} does not open")

    def predict(features: NDArray[Any]) -> NDArray[Any]:
        values = np.empty(features.shape[1], "f4")
        columns = (ctypes.c_void_p * len(features))(*(column.ctypes.data for column in features))
        library.tw_predictor_predict(handle, columns, ctypes.c_size_t(len(values)), ctypes.c_void_p(values.ctypes.data))
        return values

    return predict


def write_labels(folder: Path) -> None:
    """125,000 pixels, so that 100,000 train. The classes are steps of cover."""
    with rasterio.open(standard() / "true_cover.tif") as file:
        cover, profile = file.read(1), file.profile
    chosen = np.random.default_rng(2).random(cover.shape) < 125_000 / cover.size
    for name, values in {"value": cover, "class": cover // 17 + 1}.items():
        with rasterio.open(folder / f"{name}.tif", "w", **profile) as file:
            file.write(np.where(chosen, values, 255).astype("u1"), 1)


def train(kind: str, model: dict[str, Any], **keys: Any) -> Cost:
    """The time is that of the stage, which includes the out-of-bag figures and writing the model."""
    reference = {"path": made_once("labels", write_labels) / f"{kind}.tif", "type": kind}
    cost = tilewood("train", published(standard(), reference=reference, model=model, **keys))
    return cost._replace(cpu=cost.result["seconds"]["train"], wall=cost.result["seconds"]["train"])


def samples() -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Those of the last run: features as [pixel][feature], labels, and which pixels are held out."""
    with h5py.File(WORK / "out/samples.h5") as file:
        stored = (file["features"][own["name"]] for own in json.loads(file.attrs["description"])["features"])
        columns = [own[:] * own.attrs.get("scale_factor", 1) + own.attrs.get("add_offset", 0) for own in stored]
        labels = file["reference"][:] + ("classes" in json.loads(file.attrs["description"]))  # from places to codes
        return np.ascontiguousarray(np.array(columns, "f4").T), labels, file["holdout"][:] == 1


def forests() -> Rows:
    """100,000 rows of 50 metrics and 20 full trees. Prediction is of 500,000 rows through the C API."""
    for kind, name, per_split, leaf in [
        ("value", "RandomForestRegressor", 16, 5),
        ("class", "RandomForestClassifier", 7, 1),
    ]:
        model = {"trees": 20, "max_rows": 0, "features_per_split": per_split, "min_leaf": leaf}
        train(kind, model)
        x, y, held = samples()
        keys = {"n_estimators": 20, "max_features": per_split, "min_samples_leaf": leaf, "n_jobs": 1, "random_state": 1}
        onedal, scikit = (getattr(library.ensemble, name)(**keys) for library in (sklearnex, sklearn))
        costs = race(
            {"own": partial(train, kind, model), "peer": partial(call, partial(onedal.fit, x[~held], y[~held]))}
        )
        yield f"{kind}: oneDAL's training / ours", ratio(costs["peer"].cpu, costs["own"].cpu), "2 at least"

        rows = np.tile(x, (4, 1))
        runners = {"own": partial(predictor(WORK / "out/model.h5"), np.ascontiguousarray(rows.T))}
        runners |= {
            "oneDAL": partial(onedal.predict, rows),
            "scikit-learn": partial(scikit.fit(x[~held], y[~held]).predict, rows),
        }
        costs = race({own: partial(call, runner) for own, runner in runners.items()})
        fastest = min(costs["oneDAL"].cpu, costs["scikit-learn"].cpu)
        yield (
            f"{kind}: the faster peer's prediction / ours",
            ratio(fastest, costs["own"].cpu),
            "8 at least" * (kind == "value"),
        )
        errors = [(cost.result[: len(y)] - y)[held] for cost in costs.values()]
        figures = [np.sqrt(np.mean(own**2)) if kind == "value" else 100 * np.mean(own == 0) for own in errors]
        yield (
            f"{kind}: {'RMSE' if kind == 'value' else 'accuracy'} of ours, oneDAL, scikit-learn",
            ", ".join(f"{own:.2f}" for own in figures),
            "equal",
        )


def machines() -> Rows:
    """The other kinds on 10,000 rows of 50 metrics and six classes: the peer's time / ours, to train and to map."""
    scaled = partial(sklearn.pipeline.make_pipeline, sklearn.preprocessing.StandardScaler())
    weights = np.random.default_rng(0).uniform(-0.25, 0.25, (50, 300)).astype("f4")
    units = sklearn.preprocessing.FunctionTransformer(lambda x: np.tanh(x @ weights))
    peers = {
        "svm": ("LIBSVM, which trains both", scaled(sklearn.svm.SVC(C=10, gamma="auto"))),
        "boosted-trees": ("XGBoost, which trains both", xgboost.XGBClassifier(learning_rate=0.1, n_jobs=1)),
        "elm": ("NumPy", scaled(units, sklearn.linear_model.RidgeClassifier(0.01))),
        "bagged-trees": ("scikit-learn", sklearn.ensemble.RandomForestClassifier(25, max_features=None)),
    }
    for kind, (name, peer) in peers.items():
        own = train("class", {"kind": kind, "repeats": 0}, max_samples=13_000)
        x, y, held = samples()
        trained = call(partial(peer.fit, x[~held], y[~held].astype(int) - 1))
        rows = np.tile(x, (4, 1))
        runners = {
            "own": partial(predictor(WORK / "out/model.h5"), np.ascontiguousarray(rows.T)),
            "peer": partial(peer.predict, rows),
        }
        costs = race({side: partial(call, runner) for side, runner in runners.items()})
        yield (
            f"`{kind}`: {name}",
            f"{ratio(trained.cpu, own.cpu)}; {ratio(costs['peer'].cpu, costs['own'].cpu)}",
            f"{5 if kind == 'svm' else 2} at least to map",
        )
