"""The simulated archives that the benchmarks read."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from harness import PROGRAM, WORK, execute, launcher, made_once, tilewood

PUBLISHED = {"kind": "bagged-trees", "trees": 25, "sample_fraction": 0.08, "min_gain": 0.001}
REFERENCE_PIXELS = 339_153  # as in the published study


def simulated(name: str, options: str) -> Path:
    def make(folder: Path) -> None:
        execute(*launcher(os.cpu_count() or 1), PROGRAM, "simulate", folder, *options.split())
        if "--job" in options:
            return
        with rasterio.open(folder / "true_cover.tif") as file:
            cover, profile = file.read(1), file.profile
        reference = np.full(cover.size, 255, "u1")
        chosen = np.random.default_rng(1).choice(cover.size, min(REFERENCE_PIXELS, cover.size), replace=False)
        reference[chosen] = cover.ravel()[chosen]
        with rasterio.open(folder / "reference.tif", "w", **profile) as file:
            file.write(reference.reshape(cover.shape), 1)

    return made_once(name, make)


def standard() -> Path:
    return simulated("stack", "--tiles 1x1 --size 1024 --dates 270")


def published(stack: Path, **changes: Any) -> dict[str, Any]:
    reference = {"path": stack / "reference.tif", "type": "cover"}
    return {"series": {"path": stack / "ard"}, "reference": reference, "model": PUBLISHED, **changes}


def with_model(path: Path, level: str = "sr") -> dict[str, Any]:
    """A job that only maps, with the published model as trained on the standard stack."""
    model = WORK / f"model-{level}/model.h5"
    if not model.exists():
        tilewood(
            "train",
            published(standard(), series={"path": standard() / "ard", "level": level}),
            output=model.parent.name,
        )
    return {"series": {"path": path, "level": level}, "model": {"path": model}}


def files(folder: Path, *kinds: str) -> list[Path]:
    return sorted(file for kind in ("QA_", *kinds) for file in folder.rglob(f"*_{kind}*.TIF"))
