"""The tree cover job on one core, against the baseline and the floor."""

import json
import os
import sys
import tarfile
from functools import partial
from pathlib import Path
from typing import Any

import rasterio
import stacks
from harness import ROOT, Cost, Rows, execute, floor, made_once, race, ratio, tilewood
from stacks import files, published, simulated, standard, with_model

BASELINE = Path(os.environ.get("TILEWOOD_BASELINE", ROOT.parent / "shared/peers/tree_cover.py"))
FRACTIONS = [0.0008, 0.0016, 0.004, 0.0064, 0.008, 0.016, 0.024, 0.032, 0.04, 0.048, 0.056, 0.064, 0.072, 0.08]
ANGLES = ("SZA", "VZA", "SAA", "VAA")
LEVELS = {
    "sr": ("SR_",),
    "toa": ("TOA_",),
    "nbar": ("SR_", *ANGLES),
    "nbar-weekly": ("SR_", "TOA_B[34]", "BT_", *ANGLES),
}


def job() -> Rows:
    """1024 x 1024 pixels, 270 dates and 339,153 reference pixels, in CPU time."""
    stack = standard()
    study = {"series.level": list(LEVELS), "model.sample_fraction": FRACTIONS}
    runners: dict[str, Any] = {
        "floor": lambda: floor(files(stack / "ard", "SR_")),
        "published": lambda: tilewood("run", published(stack)),
        "avx2": lambda: tilewood("run", published(stack), env={"TILEWOOD_SIMD": "avx2"}),
        "default": lambda: tilewood("run", published(stack, model=None)),
        "predict": partial(tilewood, "predict", with_model(stack / "ard")),
    }
    if BASELINE.exists():
        runners["baseline"] = lambda: execute(sys.executable, BASELINE, stack / "ard", stack / "reference.tif")
    costs = race(runners)
    yield "`predict` with a model / floor", ratio(costs["predict"].cpu, costs["floor"].cpu), "1.2 at most"
    yield "Published job / floor", ratio(costs["published"].cpu, costs["floor"].cpu), ""
    yield "Published job with AVX2 / with the best set", ratio(costs["avx2"].cpu, costs["published"].cpu), "1.3 at most"
    if BASELINE.exists():
        peer = json.loads(costs["baseline"].result)
        own = {name: costs[name].result["accuracy"]["holdout"]["rmse"] for name in ("published", "default")}
        compared = tilewood("train", published(stack, compare=study)).result["seconds"]["compare"]
        yield "Baseline / published job", ratio(costs["baseline"].cpu, costs["published"].cpu), "8 at least"
        yield "Baseline / default job", ratio(costs["baseline"].cpu, costs["default"].cpu), "4 at least"
        yield "Training and scoring 56 models / the baseline training one", ratio(compared, peer["train"]), "1 at most"
        yield (
            "Hold-out RMSE: baseline, published, default",
            "{:.2f}, {:.2f}, {:.2f}".format(peer["rmse"], *own.values()),
            "",
        )
        yield (
            "Memory: baseline, published",
            f"{costs['baseline'].megabytes:.0f} MB, {costs['published'].megabytes:.0f} MB",
            "",
        )


def levels() -> Rows:
    """`predict` at each level, against the floor of the files that it must read."""
    ard = standard() / "ard"
    for level, kinds in LEVELS.items():
        costs = race(
            {"own": partial(tilewood, "predict", with_model(ard, level)), "floor": partial(floor, files(ard, *kinds))}
        )
        yield f"`{level}`", ratio(costs["own"].cpu, costs["floor"].cpu), "1.6 at most"


def bundle(source: Path, folder: Path) -> None:
    for product in source.glob("*/*"):
        with tarfile.open(folder / f"{product.name}_SR.tar", "w") as archive:
            for file in files(product, "SR_"):
                archive.add(file, file.name)


def rewrite(source: Path, folder: Path, as_scenes: bool = False, **encoding: Any) -> None:
    """Scenes of one path and row start at other corners, so each is cropped by its own few pixels."""
    for file in files(source, "SR_"):
        sensor, _, _, date, produced, _, ending = file.name.split("_", 6)
        name = f"{sensor}_L2SP_046027_{date}_{produced}_02_T1_{ending}" if as_scenes else file.name
        left, top = (int(date) % 37, int(date) % 29) if as_scenes else (0, 0)
        with rasterio.open(file) as original:
            values, profile = original.read(1)[top:, left:], {**original.profile, "predictor": 2, **encoding}
        profile.update(
            height=len(values),
            width=values.shape[1],
            transform=profile["transform"] * rasterio.Affine.translation(left, top),
        )
        with rasterio.open(folder / name, "w", **profile) as copy:
            copy.write(values, 1)


def read_with_gdal(folder: Path) -> Cost:
    script = "import sys, rasterio\nfor name in sys.stdin.read().splitlines(): rasterio.open(name).read(1)"
    return execute(
        sys.executable,
        "-c",
        script,
        text="\n".join(map(str, files(folder, "SR_"))),
        env={"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"},
    )


def inputs() -> Rows:
    """`predict` on 1300 x 1300 pixels and 90 dates, as users have them."""
    ard = simulated("other", "--tiles 1x1 --size 1300 --dates 90 --seed 7 --sr-only") / "ard"
    forms = {
        "loose": ard,
        "bundles": made_once("bundles", partial(bundle, ard)),
        "scenes": made_once("scenes", partial(rewrite, ard, as_scenes=True)),
        "strips": made_once("strips", partial(rewrite, ard, tiled=False, blockysize=3)),
        "lzw": made_once("lzw", partial(rewrite, ard, compress="lzw")),
    }
    runners: dict[str, Any] = {name: partial(tilewood, "predict", with_model(path)) for name, path in forms.items()}
    runners |= {f"{name} floor": partial(floor, files(forms[name], "SR_")) for name in ("loose", "scenes", "strips")}
    costs = race({**runners, "gdal": partial(read_with_gdal, forms["lzw"])})
    yield "Loose files / floor", ratio(costs["loose"].cpu, costs["loose floor"].cpu), ""
    yield "Bundles / loose files", ratio(costs["bundles"].cpu, costs["loose"].cpu), "1.05 at most"
    yield "Scenes in one zone / floor", ratio(costs["scenes"].cpu, costs["scenes floor"].cpu), "1.7 at most"
    yield "Striped files / floor", ratio(costs["strips"].cpu, costs["strips floor"].cpu), ""
    yield "LZW files / GDAL only reading them", ratio(costs["lzw"].cpu, costs["gdal"].cpu), ""


def growth() -> Rows:
    """The published job from tiny to large, in CPU time."""
    shapes = {
        "tiny": "--size 64 --dates 10",
        "small": "--size 1024 --dates 10",
        "wide": "--size 3238 --dates 10",
        "short": "--size 512 --dates 200 --distinct 50",
        "long": "--size 512 --dates 2000 --distinct 50",
    }
    series = {name: simulated(name, f"--tiles 1x1 --sr-only {options}") for name, options in shapes.items()}
    jobs = {
        name: published(path, series={"path": path / "ard", "min_observations": 1}) for name, path in series.items()
    }
    jobs["lidar"] = {**jobs["wide"], "reference": {"path": series["wide"] / "lidar", "type": "canopy-height"}}
    for name, count in {"few": 300_000, "many": 3_000_000}.items():
        whole = {"path": series["wide"] / "true_cover.tif", "type": "cover"}
        jobs[name] = {**jobs["wide"], "reference": whole, "max_samples": count, "model": stacks.PUBLISHED}
    costs = race(
        {name: partial(tilewood, "train" if name in ("few", "many") else "run", own) for name, own in jobs.items()}
    )
    yield "64 x 64 pixels and 10 dates, by the clock", f"{costs['tiny'].wall:.2f} s", "0.5 s at most"
    yield "Ten times the pixels (10 dates)", ratio(costs["wide"].cpu, costs["small"].cpu), "11 at most"
    yield "2,000 dates / 200", ratio(costs["long"].cpu, costs["short"].cpu), "11 at most"
    yield "Training on 3 million reference pixels / 300,000", ratio(costs["many"].cpu, costs["few"].cpu), "11 at most"
    yield "1 m LiDAR strips as reference / a cover raster", ratio(costs["lidar"].cpu, costs["wide"].cpu), ""
    yield "Memory with 2,000 dates", f"{costs['long'].megabytes:.0f} MB", "512 MB at most"
