"""Layer operations, change detection and what follows the map, against SciPy, GDAL and Orfeo ToolBox."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.features
import rasterio.shutil
from harness import PROGRAM, WORK, Cost, Rows, call, execute, launcher, made_once, race, ratio, tilewood
from numpy.typing import NDArray
from scipy import ndimage
from stacks import simulated

Array = NDArray[Any]


def write(path: Path, values: Array) -> Path:
    count, height, width = values.reshape(-1, *values.shape[-2:]).shape
    grid = {"crs": "EPSG:32646", "transform": rasterio.Affine(30, 0, 600000, 0, -30, 3300000)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=values.dtype, tiled=True, compress="deflate", **grid
    ) as file:
        file.write(values.reshape(count, height, width))
    return path


def read(path: Path) -> Array:
    with rasterio.open(path) as file:
        return np.asarray(file.read(out_dtype="f4"))


def field(side: int, size: float, seed: int) -> Array:
    coarse = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side // 8 + 1,) * 2), size / 8)
    return np.asarray(ndimage.zoom(coarse / coarse.std(), 8, order=1)[:side, :side])


def write_images(side: int, folder: Path) -> None:
    random, ground = np.random.default_rng(side), field(side, 20, 1)
    write(folder / "grey.tif", np.clip(128 + 35 * ground + random.normal(0, 12, ground.shape), 0, 255).astype("u1"))
    write(folder / "dem.tif", (3000 + 200 * ground + random.normal(0, 1, ground.shape)).astype("f4"))
    write(folder / "power.tif", (np.exp(ground) * random.gamma(4, 0.03, ground.shape)).astype("f4"))
    write(folder / "complex.tif", (random.normal(size=(2, side, side, 2)) @ [1, 1j]).astype("c8"))


def images(side: int) -> Path:
    return made_once(f"images-{side}", partial(write_images, side))


def stage(name: str, command: str, config: dict[str, Any], ranks: int = 0) -> Cost:
    """The time of one stage, with that of the whole command as the result."""
    cost = tilewood(command, config, ranks)
    return Cost(cost.result["seconds"][name], cost.result["seconds"][name], cost.megabytes, cost.wall)


def operate(source: Path, layer: dict[str, Any], ranks: int = 0) -> Cost:
    """Reading and working it out, which is what a map pays. Writing features.h5 is deflate's time."""
    return stage("features", "features", {"layers": {"a": source, "own": layer}, "features": "own"}, ranks)


def focal_in_scipy(source: Path, side: int) -> object:
    values = read(source)[0].astype(float)
    mean = ndimage.uniform_filter(values, side)
    deviation = np.sqrt(np.abs(ndimage.uniform_filter(values * values, side) - mean * mean))
    return mean, deviation, ndimage.minimum_filter(values, side), ndimage.maximum_filter(values, side)


def decompose_in_numpy(source: Path) -> object:
    with rasterio.open(source) as file:
        hh, hv = file.read()
    first, second, cross = (ndimage.uniform_filter(own, 5) for own in (abs(hh) ** 2, abs(hv) ** 2, hh * hv.conj()))
    anisotropy = np.hypot(first - second, 2 * abs(cross)) / (first + second)
    share, angle = (1 + anisotropy) / 2, np.degrees(np.arctan2(2 * abs(cross), first - second)) / 2
    return -share * np.log2(share) - (1 - share) * np.log2(1 - share), share * angle + (1 - share) * (90 - angle)


def temperature_in_numpy(source: Path) -> object:
    return 1321.0789 / np.log(1 + 774.8853 * 0.9 * 0.97 / (read(source) + 7 - 0.9 * 0.03 * 2))


def orfeo(application: str, source: Path, options: str) -> Cost:
    arguments = ("-in", source, "-out", WORK / "orfeo.tif", *options.split())
    return execute(f"otbcli_{application}", *arguments, env={"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"})


def dem_in_gdal(source: Path) -> Cost:
    costs = [execute("gdaldem", name, source, WORK / "gdaldem.tif") for name in ("slope", "aspect", "hillshade")]
    return Cost(sum(cost.cpu for cost in costs), sum(cost.wall for cost in costs))


def operations() -> Rows:
    """2000 x 2000 pixels, read and worked out on one core: the peer's time / ours. Then 6325 x 6325 / that."""
    small, large, focal = images(2000), images(6325), {"focal": "a", "statistics": "mean, sd, min, max"}
    haralick = "-parameters.xrad 1 -parameters.yrad 1 -parameters.nbbin 64 -texture simple"
    thermal = {
        "lst": "a",
        "sensor": "landsat8",
        "transmittance": 0.9,
        "upwelling": -7,
        "downwelling": 2,
        "emissivity": 0.97,
    }
    cases: list[tuple[str, str, dict[str, Any], str, Callable[[Path], Cost]]] = [
        (
            "`glcm`, 3 x 3, one offset: Orfeo ToolBox",
            "grey",
            {"glcm": "a", "offsets": [1, 1], "range": [0, 256]},
            "otbcli",
            lambda source: orfeo("HaralickTextureExtraction", source, haralick),
        ),
        ("`focal`, 3 x 3: SciPy", "dem", focal, "", lambda source: call(partial(focal_in_scipy, source, 3))),
        (
            "`focal`, 41 x 41: SciPy",
            "dem",
            {**focal, "window": 41},
            "",
            lambda source: call(partial(focal_in_scipy, source, 41)),
        ),
        (
            "`terrain`, three measures: gdaldem",
            "dem",
            {"terrain": "a", "measures": "slope, aspect, shade"},
            "gdaldem",
            dem_in_gdal,
        ),
        (
            "`despeckle`: Orfeo ToolBox",
            "power",
            {"despeckle": "a"},
            "otbcli",
            lambda source: orfeo(
                "Despeckle", source, "-filter gammamap -filter.gammamap.rad 2 -filter.gammamap.nblooks 4"
            ),
        ),
        (
            "`decomposition`: NumPy",
            "complex",
            {"decomposition": "a"},
            "",
            lambda source: call(partial(decompose_in_numpy, source)),
        ),
        ("`lst`, a formula: NumPy", "power", thermal, "", lambda source: call(partial(temperature_in_numpy, source))),
    ]
    for title, name, layer, program, peer in cases:
        if program and not shutil.which(program):
            yield title, f"{program} is not installed", ""
            continue
        costs = race(
            {"own": partial(operate, small / f"{name}.tif", layer), "peer": partial(peer, small / f"{name}.tif")}
        )
        growth = operate(large / f"{name}.tif", layer).cpu / costs["own"].cpu
        yield (
            title,
            f"{ratio(costs['peer'].cpu, costs['own'].cpu)}; {growth:.1f}",
            f"{50 if 'glcm' in layer else 2} at least; 11 at most",
        )


def write_pair(folder: Path) -> None:
    random, fields = np.random.default_rng(5), [field(5000, 30, seed) for seed in range(7)]
    ground = np.einsum("ab,byx->ayx", (random.normal(size=(6, 6)) + 2).astype("f4"), np.array(fields[:6], "f4"))
    for name, change in {"old": 0, "new": 300 * (fields[6] > 1.5)}.items():
        bands = [
            3000 + 100 * own + change * (-1) ** i + 25 * random.standard_t(8, own.shape) for i, own in enumerate(ground)
        ]
        write(folder / f"{name}.tif", np.array(bands, "i2"))


def change() -> Rows:
    """IR-MAD to convergence on a pair of 5000 x 5000 x 6, from files to files, by the clock."""
    folder = made_once("pair", write_pair)
    config = {
        "layers": {name: folder / f"{name}.tif" for name in ("old", "new")},
        "change": {"before": "old", "after": "new"},
    }
    costs = race({str(ranks): partial(tilewood, "predict", config, ranks) for ranks in (0, 2)})
    peer = execute(
        sys.executable, Path(__file__).with_name("irmad.py"), folder / "old.tif", folder / "new.tif", WORK / "irmad.tif"
    )
    gap = np.abs(np.array(peer.result.split(), float) - costs["0"].result["change"]["correlations"]).max()
    yield "NumPy and SciPy / one rank", ratio(peer.wall, costs["0"].wall), "10 at least"
    yield "One rank / two ranks", ratio(costs["0"].wall, costs["2"].wall), ""
    yield "Memory: NumPy, a rank", f"{peer.megabytes:.0f} MB, {costs['0'].megabytes:.0f} MB", "512 MB at most"
    yield "Greatest difference of the correlations", f"{gap:.0e}", ""


def write_classes(folder: Path) -> None:
    classes = np.argmax(
        [field(3000, 16, seed) + np.random.default_rng(seed).normal(0, 0.1, (3000, 3000)) for seed in range(4)], 0
    )
    write(folder / "classes.tif", classes.astype("u1"))


def polygonise(classes: Path) -> Cost:
    (WORK / "polygons.gpkg").unlink(missing_ok=True)
    mask = write(WORK / "mask.tif", (read(classes) == 1).astype("u1"))
    return execute("gdal_polygonize.py", "-q", mask, "-mask", mask, WORK / "polygons.gpkg")


def finishing() -> Rows:
    """What follows the map, on 3000 x 3000 classes and one core: the peer's time / ours."""
    classes = made_once("classes", write_classes) / "classes.tif"
    config = {
        "layers": {"a": classes},
        "reference": {"path": classes, "type": "class"},
        "max_samples": 5000,
        "model": {"trees": 3},
    }
    costs = race(
        {
            "sieve": partial(stage, "refine", "predict", {**config, "sieve": 20}),
            "gdal sieve": partial(call, lambda: rasterio.features.sieve(read(classes)[0].astype("u1"), 20)),
            "objects": partial(stage, "objects", "run", {**config, "objects": {"class": 1}}),
            "gdal polygons": partial(polygonise, classes),
        }
    )
    yield "`sieve`: GDAL", ratio(costs["gdal sieve"].cpu, costs["sieve"].cpu), "2 at least"
    yield (
        "`objects`: gdal_polygonize; both write with GDAL",
        ratio(costs["gdal polygons"].cpu, costs["objects"].cpu),
        "2 at least",
    )
    seconds = tilewood("run", config).result["seconds"]
    yield (
        "Share of a run that its totals and report take",
        f"{100 * (seconds['zones'] + seconds['report']) / seconds['total']:.0f} %",
        "",
    )

    def export() -> Cost:
        shutil.rmtree(WORK / "out/export", ignore_errors=True)
        return execute(PROGRAM, "export", WORK / "out", "--layers", "class")

    peer = partial(rasterio.shutil.copy, classes, WORK / "cog.tif", driver="COG", compress="deflate", resampling="mode")
    costs = race({"own": export, "peer": partial(call, peer)})
    yield "`export`: GDAL's COG driver, which both use", ratio(costs["peer"].cpu, costs["own"].cpu), ""


def examples() -> Rows:
    """The simulated examples with 20 trees and no comparison: a tiny one by the clock, then one rank / two."""
    for job in ("crops", "glaciers", "change", "lakes"):
        runners: dict[str, Callable[[], Cost]] = {}
        for name, size, ranks in ("tiny", 32, 0), ("one", 256, 1), ("two", 256, 2):
            runners[name] = partial(run_example, simulated(f"{job}-{size}", f"--job {job} --size {size}"), ranks)
        costs = race(runners)
        yield f"`{job}`", f"{costs['tiny'].wall:.2f} s; {ratio(costs['one'].wall, costs['two'].wall)}", "0.5 s at most"


def run_example(folder: Path, ranks: int) -> Cost:
    shutil.rmtree(folder / "out", ignore_errors=True)
    settings = ("--set", "compare=null", "--set", "model.trees=20", "--set", "model.repeats=0")
    return execute(*launcher(ranks), PROGRAM, "run", folder / "config.yaml", *settings)
