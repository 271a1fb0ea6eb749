"""Networks in C against PyTorch, and the whole chain on simulated mountains."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import (
    ROOT,
    assert_same_file,
    box,
    config,
    given_classes,
    needs,
    physical,
    read_shapes,
    stored,
    summary,
    tilewood,
    write_raster,
    write_shapes,
)

TORCH = os.environ.get("TILEWOOD_TORCH", "")
pytestmark = [needs("onnxruntime"), pytest.mark.skipif(not TORCH, reason="TILEWOOD_TORCH names no Python with PyTorch")]


def torch(script, *arguments):
    result = subprocess.run(
        [TORCH, "-B", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, "OMP_NUM_THREADS": "1"},
    )
    assert result.returncode == 0, result.stderr


def helper(*arguments):
    torch(Path(__file__).with_name("networks.py"), *arguments)


def test_any_segmentation_network_maps_without_seams(tmp_path):
    image = np.random.default_rng(0).normal(0, 2, (3, 230, 250)).astype("f4")
    image[:, 100, 100] = 0
    np.save(tmp_path / "image.npy", image)
    helper("foreign", tmp_path)
    image = image * 50 + 300
    image[:, 100, 100] = np.nan
    write_raster(tmp_path / "scene.tif", image)
    expected = np.load(tmp_path / "expected.npy") + 0 * image[0]
    for name in ("free", "last"):
        layer = {"network": f"{name}.onnx", "inputs": "scene", "window": 64, "mean": 300, "deviation": 50}
        path = config(tmp_path, layers={"scene": "scene.tif", "net": layer}, features=["net"], model={"kind": "onnx"})
        tilewood("features", path)
        found = np.array([physical(tmp_path / "out/features.h5")[f"net.p{k}"] for k in range(3)])
        np.testing.assert_allclose(found[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1], atol=3e-3)
    tilewood("run", path)
    tilewood("run", path, ranks=3, output="three")
    assert_same_file(tmp_path / "out/mosaic.h5", tmp_path / "three/mosaic.h5")
    assert np.array_equal(
        stored(tmp_path / "out/mosaic.h5")["class"], np.where(np.isnan(image[0]), 255, found.argmax(0))
    )

    wrong = {"features": ["scene.1", "scene.2"], "model": {"path": "free.onnx"}}
    assert "free.onnx: takes 3 channels, and is given 2" in tilewood("run", path, ranks=2, status=1, **wrong).stderr
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "free.onnx").read_bytes()[:500])
    assert (
        "cut.onnx: ONNX Runtime cannot use it"
        in tilewood("run", path, status=1, layers__net__network="cut.onnx").stderr
    )


def test_the_published_architectures_give_in_c_what_they_give_in_pytorch(tmp_path):
    """The image starts where a chip and a window both do. Only that window covers the middle of the chip."""
    classes = np.full((192, 192), 4)
    lakes = [(20 + 40 * (i % 4), 20 + 40 * (i // 4), 5 + i, 20 - i) for i in range(12)]
    for column, row, width, height in lakes:
        classes[row : row + height, column : column + width] = 1
    grid = {"corner": (0, 0)}
    write_raster(
        tmp_path / "scene.tif", np.random.default_rng(0).normal(classes, 1, (3, 192, 192)).astype("f4"), **grid
    )
    inset = [(box(c + 0.01, r + 0.01, w - 0.02, h - 0.02, **grid), {"type": "ab"[c % 3 % 2]}) for c, r, w, h in lakes]
    write_shapes(tmp_path / "lakes.gpkg", inset)
    objects = {"class": "snow", "reference": {"path": "lakes.gpkg", "type": "class", "field": "type"}}
    path = given_classes(
        tmp_path, classes, layers={"scene": "scene.tif"}, chips={"size": 64, "object_size": 64}, objects=objects
    )
    write_raster(tmp_path / "classes.tif", classes.astype("u1"), **grid)
    tilewood("sample", path, features=["scene"])
    helper("published", tmp_path / "out/chips.h5", tmp_path / "outlines.onnx")
    helper("published", tmp_path / "out/object_chips.h5", tmp_path / "types.onnx")

    tilewood("features", path, model={"path": "outlines.onnx"}, region={"box": [0, -1920, 1920, 0]})
    expected = np.load(tmp_path / "outlines.npy")[0, 16:48, 16:48]
    np.testing.assert_allclose(physical(tmp_path / "out/features.h5")["network.p4"][16:48, 16:48], expected, atol=1e-5)
    assert expected.std() > 1e-4
    tilewood("run", path, objects__model={"path": "types.onnx"})
    rows, expected = read_shapes(tmp_path / "out/objects.gpkg")[:9], np.load(tmp_path / "types.npy")
    assert [row["type_confidence"] / 100 for row in rows] == pytest.approx(np.maximum(expected, 1 - expected), abs=1e-4)
    assert [row["type"] for row in rows] == ["ab"[int(each > 0.5)] for each in expected]


def test_the_whole_chain_on_simulated_mountains(tmp_path):
    tilewood("simulate", tmp_path, "--job", "lakes", "--size", 110)
    path, out = tmp_path / "config.yaml", tmp_path / "out"
    tilewood("sample", path, ranks=2, chips__object_size=32)
    with h5py.File(out / "chips.h5") as file:
        facts, labels, background = (
            file["chips"][:],
            file["labels"][:],
            json.loads(file.attrs["description"])["background"],
        )
        assert file["images"].shape[1:] == (6, 64, 64) and set(facts["side"]) == {0, 1, 2}
        assert np.array_equal(facts["positive"], (labels == 1 - background).any((1, 2)))
    samples = stored(out / "samples.h5")
    for chip in facts:
        inside = (np.abs(samples["x"] - chip["x"] - 320) < 320) & (np.abs(samples["y"] - chip["y"] + 320) < 320)
        assert (samples["holdout"][inside] == (chip["side"] == 1)).all()

    for chips, network in ("chips.h5", "outlines.onnx"), ("object_chips.h5", "types.onnx"):
        torch(
            ROOT / "scripts/train_network.py",
            out / chips,
            tmp_path / network,
            "--backbone",
            "small",
            "--steps",
            100,
            "--batch",
            4,
        )
    cases = {
        "threshold": {"features": ["mndwi"], "model.kind": "threshold"},
        "network": {"model.path": "outlines.onnx"},
    }
    tilewood("run", path, ranks=2, compare={"cases": cases}, objects__model={"path": "types.onnx"})
    own = summary(out)
    assert own["model"]["kind"] == "onnx" and own["accuracy"]["holdout"]["mean_iou"] > 0.85
    assert own["objects"]["agreement"]["found"] > own["objects"]["agreement"]["missed"]  # after so few steps
    assert own["objects"]["accuracy"]["overall"] > 0.7 and "Inventory" in (out / "report.html").read_text()
