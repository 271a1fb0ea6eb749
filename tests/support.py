"""What the tests of the program share: running it, writing inputs, and independent answers from NumPy."""

import datetime
import itertools
import json
import os
import subprocess
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from osgeo import gdal, gdal_array, ogr, osr
from scipy import linalg, ndimage, stats

gdal.UseExceptions()
gdal.PushErrorHandler("CPLQuietErrorHandler")

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = os.environ.get("TILEWOOD", str(ROOT / "build/tilewood"))
REAL = Path(os.environ.get("TILEWOOD_REAL_DATA", ROOT.parent / "shared/data"))
SANITIZED = b"__asan_init" in Path(PROGRAM).read_bytes()
ENVIRONMENT = {
    **os.environ,
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}
ALBERS = "+proj=aea +lat_0=23 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=WGS84"
CORNER = (-2115585, 3164805)  # of tile h03v01
BANDS = ("red", "nir", "swir1", "swir2")
NUMBERS = {"LT04": "3457", "LT05": "3457", "LE07": "3457", "LC08": "4567", "LC09": "4567"}
USGS = ("TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=2")


def command(*arguments, ranks=0):
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)] if ranks else []
    return [*launcher, PROGRAM, *map(str, arguments)]


def tilewood(*arguments, ranks=0, status=0, env=None, prefix=(), **settings):
    """Runs the program. A keyword such as model__trees=5 becomes --set model.trees=5."""
    for key, value in settings.items():
        text = json.dumps(value) if isinstance(value, list | dict | bool | None) else value
        arguments += ("--set", f"{key.replace('__', '.')}={text}")
    leaks = {"ASAN_OPTIONS": "detect_leaks=0"} if ranks or prefix else {}  # Open MPI has leaks of its own
    result = subprocess.run(
        [*prefix, *command(*arguments, ranks=ranks)],
        env={**ENVIRONMENT, **leaks, **(env or {})},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert status is None or result.returncode == status, result.stderr
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def config(folder, name="config.yaml", **keys):
    path = Path(folder) / name
    plain = json.loads(json.dumps({"output": "out", **keys}, default=str))
    path.write_text(yaml.safe_dump(plain, sort_keys=False, allow_unicode=True))
    return path


def summary(output):
    return json.loads((Path(output) / "summary.json").read_text())


def stored(path):
    """Every dataset of an HDF5 file, as stored."""
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return found


def physical(path):
    """The 2-D layers of a mosaic, scaled and with NaN for nodata."""
    with h5py.File(path) as file:
        return {
            name: np.where(layer[()] == layer.attrs["_FillValue"], np.nan, layer[()].astype(float))
            * layer.attrs.get("scale_factor", 1)
            + layer.attrs.get("add_offset", 0)
            for name, layer in file.items()
            if layer.ndim == 2
        }


def assert_same_file(a, b):
    first, second = stored(a), stored(b)
    assert first.keys() == second.keys()
    for name in first:
        assert first[name].tobytes() == second[name].tobytes(), name


def assert_same_outputs(a, b):
    for name in ("mosaic.h5", "samples.h5", "model.h5"):
        assert_same_file(Path(a) / name, Path(b) / name)
    assert summary(a)["accuracy"] == summary(b)["accuracy"]


def spatial_reference(crs):
    reference = osr.SpatialReference()
    reference.SetFromUserInput(crs)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def transform(points, source, target):
    change = osr.CoordinateTransformation(spatial_reference(source), spatial_reference(target))
    return np.array(change.TransformPoints(np.asarray(points, float).tolist()))[:, :2]


def write_raster(path, values, corner=CORNER, size=30, crs=ALBERS, nodata=None, options=USGS, driver="GTiff"):
    values = values.reshape(-1, *values.shape[-2:])
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype)
    options = [option for option in options if values.dtype.kind in "iu" or option != "PREDICTOR=2"]
    file = gdal.GetDriverByName(driver).Create(str(path), values.shape[2], values.shape[1], len(values), kind, options)
    if corner:
        file.SetGeoTransform((corner[0], size, 0, corner[1], 0, -size))
    if crs:
        file.SetSpatialRef(spatial_reference(crs))
    for number, band in enumerate(values, 1):
        if nodata is not None:
            file.GetRasterBand(number).SetNoDataValue(nodata)
        file.GetRasterBand(number).WriteArray(band)
    return path


def read_raster(path):
    return gdal.Open(str(path)).ReadAsArray()


def write_shapes(path, features, crs=ALBERS, driver="GPKG"):
    """Each feature is (WKT, {field: value})."""
    file = ogr.GetDriverByName(driver).CreateDataSource(str(path))
    layer = file.CreateLayer("shapes", spatial_reference(crs))
    for name, value in features[0][1].items():
        layer.CreateField(ogr.FieldDefn(name, ogr.OFTString if isinstance(value, str) else ogr.OFTReal))
    for wkt, fields in features:
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
        for name, value in fields.items():
            feature.SetField(name, value)
        layer.CreateFeature(feature)
    return path


def box(column, row, width, height, corner=CORNER, size=30):
    """A polygon around some pixels."""
    left, top = corner[0] + size * column, corner[1] - size * row
    right, bottom = left + size * width, top - size * height
    return f"POLYGON(({left} {top},{right} {top},{right} {bottom},{left} {bottom},{left} {top}))"


def dates(count, start="2006-05-01", step=5):
    return [datetime.date.fromisoformat(start) + datetime.timedelta(step * i) for i in range(count)]


def product_id(date, sensor="LT05", collection=2, tile="CU_003001", produced="20210601"):
    return f"{sensor}_{tile}_{date:%Y%m%d}_{produced}_{'02' if collection == 2 else 'C01_V01'}"


def write_product(folder, date, bands, qa=None, saturation=None, extra=None, **keys):
    """An ARD product from the stored numbers of red, NIR, SWIR1 and SWIR2. `extra` has more files by their endings."""
    naming = {key: keys.pop(key) for key in ("sensor", "collection", "tile", "produced") if key in keys}
    second = naming.get("collection", 2) == 2
    stem = Path(folder) / product_id(date, **naming)
    numbers = NUMBERS[naming.get("sensor", "LT05")]
    files = {
        f"SR_B{n}" if second else f"SRB{n}": band.astype("u2" if second else "i2")
        for n, band in zip(numbers, bands, strict=True)
    }
    qa = np.full(bands[0].shape, 5440 if second else 66) if qa is None else qa
    files["QA_PIXEL" if second else "PIXELQA"] = qa.astype("u2")
    if saturation is not None:
        files["QA_RADSAT" if second else "RADSATQA"] = saturation.astype("u2" if second else "u1")
    for ending, values in {**files, **(extra or {})}.items():
        write_raster(f"{stem}_{ending}.{'TIF' if second else 'tif'}", values, **keys)
    return stem


def random_archive(folder, count=8, shape=(40, 50), seed=0, **keys):
    """Collection 2 products with cloud. Returns reflectance as [date][band][row][column], NaN under cloud."""
    random = np.random.default_rng(seed)
    numbers = random.integers(7000, 25000, (count, 4, *shape))
    qa = random.choice([5440, 5440, 5440, 5504, 5896], (count, *shape))
    for date, bands, flags in zip(dates(count), numbers, qa, strict=True):
        write_product(folder, date, bands, flags, **keys)
    return np.where(qa[:, None] == 5896, np.nan, numbers * 2.75e-5 - 0.2)


def all_series(reflectance, bands=BANDS):
    reflectance = np.where(np.isnan(reflectance).any(1, keepdims=True), np.nan, reflectance)
    series = {name: reflectance[:, i] for i, name in enumerate(bands)}
    for shorter, longer in itertools.combinations(bands, 2):
        a, b = np.maximum(series[longer], 1e-4), np.maximum(series[shorter], 1e-4)
        series[f"nd_{longer}_{shorter}"] = (a - b) / (a + b)
    return series


def expected_metrics(reflectance, least=5, percentiles=(10, 25, 50, 75, 90), bands=BANDS):
    """The definitions of docs/method.md in float64."""
    series = all_series(reflectance, bands)
    count = (~np.isnan(series[bands[0]])).sum(0)
    metrics = {"observations": count.astype(float)}
    for name, values in series.items():
        ordered = np.sort(values, 0)
        for percent in percentiles:
            place = np.maximum(count - 1, 0) * percent / 100
            low, high = (np.take_along_axis(ordered, f(place).astype(int)[None], 0)[0] for f in (np.floor, np.ceil))
            metrics[f"{name}_p{percent}"] = np.where(count >= least, low + (high - low) * (place % 1), np.nan)
    return metrics


def assert_metrics(output, expected, tolerance=2e-4):
    found = physical(Path(output) / "features.h5")
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=0, atol=tolerance, err_msg=name)


BRDF = {
    "blue": (0.0774, 0.0372, 0.0079),
    "green": (0.1306, 0.0580, 0.0178),
    "red": (0.1690, 0.0574, 0.0227),
    "nir": (0.3093, 0.1535, 0.0330),
    "swir1": (0.3430, 0.1154, 0.0453),
    "swir2": (0.2658, 0.0639, 0.0387),
}


def c_factor(band, sun, view, azimuth):
    def reflectance(s, v, phi):
        cos_phase = np.clip(np.cos(s) * np.cos(v) + np.sin(s) * np.sin(v) * np.cos(phi), -1, 1)
        phase = np.arccos(cos_phase)
        volume = ((np.pi / 2 - phase) * cos_phase + np.sin(phase)) / (np.cos(s) + np.cos(v)) - np.pi / 4
        distance2 = np.maximum(np.tan(s) ** 2 + np.tan(v) ** 2 - 2 * np.tan(s) * np.tan(v) * np.cos(phi), 0)
        path = 1 / np.cos(s) + 1 / np.cos(v)
        t = np.arccos(np.clip(2 * np.sqrt(distance2 + (np.tan(s) * np.tan(v) * np.sin(phi)) ** 2) / path, -1, 1))
        geometry = (t - np.sin(t) * np.cos(t)) * path / np.pi - path + (1 + cos_phase) / np.cos(s) / np.cos(v) / 2
        return BRDF[band][0] + BRDF[band][1] * volume + BRDF[band][2] * geometry

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        s, v, phi = np.radians(sun), np.radians(view), np.radians(azimuth)
        return reflectance(s, 0 * v, 0 * phi) / reflectance(s, v, phi)


def raster_job(folder, shape=(120, 150), seed=0, noise=4.0, **keys):
    """Three float bands and a cover that depends on two of them. Returns the config, the bands and the cover."""
    random = np.random.default_rng(seed)
    bands = random.random((3, *shape), dtype="f4")
    cover = np.clip(70 * bands[0] + 30 * (bands[1] > 0.5) + random.normal(0, noise, shape), 0, 100).round()
    write_raster(Path(folder) / "scene.tif", bands)
    write_raster(Path(folder) / "cover.tif", cover.astype("u1"))
    defaults = {"layers": {"scene": "scene.tif"}, "reference": {"path": "cover.tif", "type": "cover"}}
    return config(folder, **{**defaults, "model": {"trees": 10}, **keys}), bands, cover


def needs(library):
    """Skips a test if the program was built without an optional library."""
    return pytest.mark.skipif(f"lib{library}.so".encode() not in Path(PROGRAM).read_bytes(), reason=f"no {library}")


def given_classes(folder, classes, **keys):
    """A job whose model maps exactly these classes."""
    write_raster(folder / "classes.tif", classes.astype("u1"), nodata=255, options=("TILED=YES",))
    layers = {"given": "classes.tif", **keys.pop("layers", {})}
    reference = {"path": "classes.tif", "type": "class", "classes": {1: "snow", 2: "debris", 3: "shadow", 4: "rock"}}
    defaults = {"features": ["given"], "model": {"trees": 3}, "validation": {"folds": 0}}
    return config(folder, layers=layers, reference=reference, **{**defaults, **keys})


def patchy(shape, seed=0, smoothness=2.0):
    return (
        ndimage.gaussian_filter(np.random.default_rng(seed).random((4, *shape)), (0, smoothness, smoothness)).argmax(0)
        + 1
    )


def read_shapes(path):
    """Each feature's fields, with its geometry under `shape`."""
    file = ogr.Open(str(path))
    return [{**feature.items(), "shape": feature.GetGeometryRef().Clone()} for feature in file.GetLayer()]


def irmad(before, after, passes=500):
    """Nielsen's method in float64, on [band][pixel]. Returns the correlations, variates, chi-square and passes."""
    both, size, weights, last = np.vstack([before, after]).astype(float), len(before), None, np.inf
    for count in range(1, passes + 1):
        centred = both - np.average(both, 1, weights)[:, None]
        c = np.cov(centred, aweights=weights, bias=True)
        squares, a = linalg.eigh(c[:size, size:] @ np.linalg.solve(c[size:, size:], c[size:, :size]), c[:size, :size])
        correlations = np.sqrt(squares)
        a *= np.sign((c[:size, :size] @ a / np.sqrt(np.diag(c)[:size, None])).sum(0))
        b = np.linalg.solve(c[size:, size:], c[size:, :size] @ a) / correlations
        variates = a.T @ centred[:size] - b.T @ centred[size:]
        chi_square = (variates**2 / (2 * (1 - correlations))[:, None]).sum(0)
        if np.abs(correlations - last).max() < 1e-6 or count == passes:
            return correlations, variates, chi_square, count
        weights, last = stats.chi2.sf(chi_square, size), correlations


def mean_accuracy(path, seeds, *keys, **settings):
    figures = []
    for seed in seeds:
        tilewood("run", path, seed=seed, **settings)
        accuracy = summary(path.parent / "out")["accuracy"]
        figures.append([accuracy[key.split(".")[0]][key.split(".")[1]] for key in keys])
    print(path.parent.name, settings, dict(zip(keys, np.mean(figures, 0).round(3).tolist(), strict=True)))
    return np.mean(figures, 0)
