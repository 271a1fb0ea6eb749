"""Each family of products, made up here, against NumPy."""

import functools
import http.server
import io
import os
import re
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from support import (
    assert_metrics,
    config,
    dates,
    expected_metrics,
    physical,
    random_archive,
    summary,
    tilewood,
    transform,
    write_raster,
)

UTM = {"crs": "EPSG:32610", "corner": (600015, 5200005)}
RANDOM = np.random.default_rng


def features(folder, status=0, env=None, **series):
    path = config(folder, series={"path": "data", "min_observations": 1, **series})
    return tilewood("features", path, status=status, env=env)


def bundle(folder, target):
    target.mkdir(exist_ok=True)
    for stem in {path.name[:35] for path in folder.iterdir()}:
        with tarfile.open(target / f"{stem}_SR.tar", "w") as tar:
            for path in sorted(folder.glob(f"{stem}*")):
                tar.add(path, path.name)


@pytest.mark.parametrize("loose", ["elsewhere", "data"])
def test_bundles_alone_and_beside_loose_files(tmp_path, loose):
    reflectance = random_archive(tmp_path / loose)
    bundle(tmp_path / loose, tmp_path / "data")
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance, 1))


@pytest.mark.parametrize("length", [0, 300, 9000, 18000])
def test_a_bundle_that_is_cut_short(tmp_path, length):
    random_archive(tmp_path / "loose", 3)
    bundle(tmp_path / "loose", tmp_path / "data")
    victim = sorted((tmp_path / "data").iterdir())[1]
    victim.write_bytes(victim.read_bytes()[:length])
    assert victim.name[:35] in features(tmp_path, status=1).stderr


class RangeHandler(http.server.SimpleHTTPRequestHandler):
    """Files with byte ranges, and enough of S3's listing."""

    def log_message(self, *_):
        pass

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return io.BytesIO(body)

    def list_directory(self, path):
        """As Apache and nginx write it, which is the only index that GDAL reads."""
        links = "".join(f'<a href="{name}">{name}</a>\n' for name in os.listdir(path))
        return self.reply(200, f"<html><title>Index of {self.path.rstrip('/')}</title>\n{links}</html>\n".encode())

    def send_head(self):

        if prefix := re.search(r"[?&]prefix=([^&]*)", self.path):
            folder = prefix[1].replace("%2F", "/")
            files = sorted((Path(self.directory) / "bucket" / folder).glob("*"))
            keys = "".join(
                f"<Contents><Key>{folder}{f.name}</Key><Size>{f.stat().st_size}</Size></Contents>" for f in files
            )
            return self.reply(200, f"<ListBucketResult><Prefix>{folder}</Prefix>{keys}</ListBucketResult>".encode())
        path, wanted = Path(self.translate_path(self.path)), re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not (wanted and path.is_file()):
            return super().send_head()
        data, first = path.read_bytes(), int(wanted[1])
        part = data[first : int(wanted[2]) + 1]
        return self.reply(206, part, **{"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(data)}"})


@pytest.mark.parametrize("scheme", ["vsicurl", "vsis3"])
def test_a_server_on_loopback(tmp_path, scheme):
    reflectance = random_archive(tmp_path / "bucket/ard", 3)
    handler = functools.partial(RangeHandler, directory=str(tmp_path))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        s3 = {"AWS_S3_ENDPOINT": host, "AWS_HTTPS": "NO", "AWS_VIRTUAL_HOSTING": "FALSE", "AWS_NO_SIGN_REQUEST": "YES"}
        path = "/vsis3/bucket/ard" if scheme == "vsis3" else f"/vsicurl/http://{host}/bucket/ard"
        features(tmp_path, path=path, env={**s3, "no_proxy": "127.0.0.1"})
        server.shutdown()
    assert_metrics(tmp_path / "out", expected_metrics(reflectance, 1))


def write_scene(folder, date, numbers, place="046027", level="L2SP", qa=None, extra=None, **keys):
    stem = folder / f"LC08_{level}_{place}_{date:%Y%m%d}_20210601_02_T1"
    qa = np.where(numbers[0] == 0, 1, 21824) if qa is None else qa
    files = {
        f"{'SR_' if level == 'L2SP' else ''}B{n}": band.astype("u2") for n, band in zip("4567", numbers, strict=True)
    }
    for ending, values in {**files, "QA_PIXEL": qa.astype("u2"), **(extra or {})}.items():
        path = write_raster(f"{stem}_{ending}.TIF", values, **{**UTM, **keys})
        file = gdal.Open(path, gdal.GA_Update)
        file.SetMetadataItem("AREA_OR_POINT", "Point")
        del file
    return stem


def write_mtl(stem, elevation):
    def group(name, gain, bias):
        keys = "".join(f"REFLECTANCE_MULT_BAND_{n} = {gain}\nREFLECTANCE_ADD_BAND_{n} = {bias}\n" for n in range(1, 10))
        return f"GROUP = {name}\n{keys}END_GROUP = {name}\n"

    sun = f"GROUP = IMAGE_ATTRIBUTES\nSUN_ELEVATION = {elevation}\nEND_GROUP = IMAGE_ATTRIBUTES\n"
    text = group("LEVEL2_SURFACE_REFLECTANCE_PARAMETERS", 2.75e-5, -0.2) + group(
        "LEVEL1_RADIOMETRIC_RESCALING", 2e-5, -0.1
    )
    stem.with_name(f"{stem.name}_MTL.txt").write_text(sun + text)


def test_scenes_of_both_levels(tmp_path):
    first, second = RANDOM(0).integers(7500, 20000, (2, 3, 4, 30, 40))
    for date, top, surface, elevation in zip(dates(3), first, second, (30, 45, 60), strict=True):
        write_mtl(write_scene(tmp_path / "data", date, top, level="L1TP"), elevation)
        write_mtl(write_scene(tmp_path / "data", date, surface), elevation)
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(second * 2.75e-5 - 0.2, 1))
    assert summary(tmp_path / "out")["grid"]["bounds"] == [600015, 5199105, 601215, 5200005]
    features(tmp_path, level="toa")
    sines = np.sin(np.radians([30, 45, 60])).reshape(3, 1, 1, 1)
    assert_metrics(tmp_path / "out", expected_metrics((first * 2e-5 - 0.1) / sines, 1))


def test_overlapping_rows_count_once_and_fill_hides_nothing(tmp_path):
    numbers = RANDOM(1).integers(7500, 20000, (2, 4, 50, 40))
    for date, whole in zip(dates(2), numbers, strict=True):
        north, south = whole[:, :35].copy(), whole[:, 15:].copy()
        north[:, 25:, :20] = south[:, :10, 20:] = 0
        north[2, 20:25, :10] = 0  # fill in one band alone, under clear QA
        write_scene(tmp_path / "data", date, north)
        write_scene(tmp_path / "data", date, south, place="046028", corner=(600015, 5200005 - 450))
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(numbers * 2.75e-5 - 0.2, 1))


def test_scenes_of_two_zones_share_a_grid(tmp_path):
    numbers = RANDOM(2).integers(7500, 20000, (3, 4, 60, 60))
    home = (725025, 5200005)
    other = (transform([home], "EPSG:32610", "EPSG:32611")[0] // 30 * 30 + 15 + 300).tolist()
    for date, bands in zip(dates(2), numbers, strict=False):
        write_scene(tmp_path / "data", date, bands, corner=home)
    stem = write_scene(tmp_path / "data", dates(3)[2], numbers[2], place="045027", crs="EPSG:32611", corner=other)
    features(tmp_path)
    grid = summary(tmp_path / "out")["grid"]

    def warped(path):
        keys = {"dstSRS": "EPSG:32610", "outputBounds": grid["bounds"], "xRes": 30, "yRes": 30, "errorThreshold": 0}
        values = gdal.Warp("", str(path), format="MEM", **keys).ReadAsArray()
        return np.where(values == 0, np.nan, values * 2.75e-5 - 0.2)

    stems = sorted({str(path)[:-10] for path in stem.parent.glob("*SR_B4.TIF")})
    stack = np.array([[warped(f"{own}_SR_B{n}.TIF") for n in "4567"] for own in stems])
    expected = expected_metrics(stack, 1)
    found = physical(tmp_path / "out/features.h5")
    assert (expected["observations"] == 3).sum() > 1000
    np.testing.assert_array_equal(np.nan_to_num(found["observations"]), expected["observations"])
    np.testing.assert_allclose(found["nd_nir_red_p75"], expected["nd_nir_red_p75"], atol=2e-4)


@pytest.mark.parametrize("level", ["sr", "nbar"])
def test_hls_is_not_adjusted_again(tmp_path, level):
    numbers, fmask = (
        RANDOM(3).integers(-50, 6000, (4, 4, 20, 20)),
        RANDOM(4).choice([64, 96, 66, 72, 68, 255], (4, 20, 20)),
    )
    for i, date in enumerate(dates(4)):
        sensor, names = [("L30", ("B04", "B05", "B06", "B07")), ("S30", ("B04", "B8A", "B11", "B12"))][i % 2]
        stem = tmp_path / "data" / f"HLS.{sensor}.T10TEK.{date:%Y%j}T185911.v2.0"
        for name, band in {
            "B05": numbers[i, 0],
            "B11": numbers[i, 0],
            **dict(zip(names, numbers[i], strict=True)),
        }.items():
            write_raster(f"{stem}.{name}.tif", band.astype("i2"), nodata=-9999, **UTM)
        write_raster(f"{stem}.Fmask.tif", fmask[i].astype("u1"), **UTM)
    features(tmp_path, level=level)
    assert_metrics(
        tmp_path / "out", expected_metrics(np.where(np.isin(fmask, [64, 96])[:, None], numbers * 1e-4, np.nan), 1)
    )


def test_glad_ard(tmp_path):
    numbers = RANDOM(5).integers(500, 20000, (4, 8, 20, 20))
    numbers[:, 7] = RANDOM(6).choice([1, 2, 15] * 4 + [0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 17], (4, 20, 20))
    for interval, bands in zip((989, 990, 1001, 1013), numbers, strict=True):
        path = tmp_path / f"data/12S/061W_12S/{interval}.tif"
        write_raster(path, bands.astype("u2"), (-62.0005, -11.9995), 0.00025, "EPSG:4326", options=["COMPRESS=LZW"])
    features(tmp_path, years=2023)
    reflectance = np.where(np.isin(numbers[:, 7:], [1, 2, 15]), numbers[:, 2:6] / 40000, np.nan)
    assert_metrics(tmp_path / "out", expected_metrics(reflectance[1:3], 1))
    assert summary(tmp_path / "out")["inputs"]["metrics"]["last_date"] == "2023-06-26"


def test_force_cubes(tmp_path):
    stack = []
    for i, (sensor, count, picked) in enumerate([("LND08", 6, [2, 3, 4, 5]), ("SEN2A", 10, [2, 7, 8, 9])] * 2):
        numbers, qai = (
            RANDOM(i).integers(0, 6000, (count, 20, 20)),
            RANDOM(i).choice([0, 32, 64, 1, 2, 4, 6, 8, 16, 512], (20, 20)),
        )
        stem = tmp_path / f"data/X0069_Y0043/2020060{i + 1}_LEVEL2_{sensor}"
        write_raster(
            f"{stem}_BOA.tif", numbers.astype("i2"), nodata=-9999, options=["COMPRESS=ZSTD", "BIGTIFF=YES"], **UTM
        )
        write_raster(f"{stem}_QAI.tif", qai.astype("i2"), **UTM)
        stack.append(np.where(np.isin(qai, [0, 32, 64]), numbers[picked] * 1e-4, np.nan))
    features(tmp_path)
    assert_metrics(tmp_path / "out", expected_metrics(np.array(stack), 1))


def test_one_acquisition_in_two_families_counts_once(tmp_path):
    for i in range(3):
        stem = tmp_path / f"data/X0069_Y0043/2020060{i + 1}_LEVEL2_LND08"
        write_raster(f"{stem}_BOA.tif", np.full((6, 20, 20), 1000, "i2"), **UTM)
        write_raster(f"{stem}_QAI.tif", np.zeros((20, 20), "i2"), **UTM)
        stem = tmp_path / f"data/HLS.L30.T10TEK.{2020154 + i}T180000.v2.0"
        for band in ("B04", "B05", "B06", "B07", "Fmask"):
            write_raster(f"{stem}.{band}.tif", np.full((20, 20), 1000 * (band != "Fmask"), "i2"), **UTM)
    features(tmp_path)
    assert (physical(tmp_path / "out/features.h5")["observations"] == 4).all()  # 1 to 3 June, and 2 to 4 June


LISTS = {
    "clean": lambda rows: "date,file,band\n" + "".join(f"{d},{f},{b}\n" for d, f, b in rows),
    "spreadsheet": lambda rows: (
        "\ufeffMy scenes;;\r\n\r\nBand;Date;File\r\n"
        + "".join(f"{b.upper()};{d:%d.%m.%Y};{f.replace('/', chr(92))}\r\n;;\r\n" for d, f, b in rows)
    ),
    "american": lambda rows: (
        "date\tfile\tband\n" + "".join(f'{d.month}/{d.day}/{d.year}\t"{f}"\t{b} \n' for d, f, b in rows)
    ),
    "words": lambda rows: "date,file,band\n" + "".join(f'"{d:%b %d, %Y}",{f},{b}\n' for d, f, b in rows),
}


def listed_series(folder, count=5):
    values, mask = RANDOM(7).random((count, 2, 20, 20), dtype="f4") * 0.3, RANDOM(8).integers(3, 7, (count, 20, 20))
    rows = []
    for date, bands, flags in zip(dates(count), values, mask, strict=True):
        for name, band in {"red": bands[0], "nir": bands[1], "scl": flags.astype("u1")}.items():
            write_raster(folder / f"mes sc\u00e8nes/{date}-{name}.tif", band, **UTM)
            rows.append((date, f"mes sc\u00e8nes/{date}-{name}.tif", name))
    return rows, np.where((mask != 3)[:, None], values.astype(float), np.nan)


@pytest.mark.parametrize("form", LISTS)
def test_a_list_as_people_save_it(tmp_path, form):
    rows, reflectance = listed_series(tmp_path)
    (tmp_path / "list.csv").write_bytes(LISTS[form](rows).encode())
    features(tmp_path, path="list.csv", bands=["red", "nir"], mask={"band": "scl", "keep": [4, 5, 6]}, weeks="19-30")
    assert_metrics(tmp_path / "out", expected_metrics(reflectance[2:], 1, bands=("red", "nir")))


def test_a_listed_mask_is_never_ignored(tmp_path):
    (tmp_path / "list.csv").write_text(LISTS["clean"](listed_series(tmp_path)[0]))
    assert "series.mask" in features(tmp_path, path="list.csv", bands=["red", "nir"], status=1).stderr


def test_dates_that_could_be_either_way_round(tmp_path):
    rows, _ = listed_series(tmp_path, 2)
    (tmp_path / "list.csv").write_text(LISTS["american"](rows))
    message = features(tmp_path, path="list.csv", bands=["red", "nir"], status=1).stderr
    assert "list.csv:2" in message and "ambiguous" in message


def test_a_list_of_another_quantity(tmp_path):
    decibels = RANDOM(9).uniform(-30, 0, (5, 2, 20, 20)).astype("f4")
    lines = ["date,file,band,index"]
    for date, bands in zip(dates(5), decibels, strict=True):
        write_raster(tmp_path / f"{date}.tif", bands, **UTM)
        lines += [f"{date},{date}.tif,vv,1", f"{date},{date}.tif,vh,2"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    assert "series.range: radar needs" in features(tmp_path, path="list.csv", bands=["vv", "vh"], status=2).stderr
    features(tmp_path, path="list.csv", bands=["vv", "vh"], range=[-40, 10], percentiles=[50])
    np.testing.assert_allclose(
        physical(tmp_path / "out/features.h5")["vh_p50"], np.median(decibels[:, 1], 0), atol=1e-3
    )
