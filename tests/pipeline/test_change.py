"""IR-MAD and transitions against NumPy and SciPy, on simulated pairs."""

import csv

import numpy as np
import pytest
from scipy import stats
from support import (
    assert_same_file,
    config,
    irmad,
    patchy,
    physical,
    read_shapes,
    stored,
    summary,
    tilewood,
    write_raster,
    write_shapes,
)


def pair(bands=5, shape=(120, 130), seed=0, change=True):
    random = np.random.default_rng(seed)
    ground = np.einsum(
        "ab,byx->ayx", random.normal(size=(bands, bands)) + 2 * np.eye(bands), random.normal(size=(bands, *shape))
    )
    before, after = (ground + 0.1 * random.standard_t(8, ground.shape) + 30 for _ in range(2))
    changed = np.zeros(shape, bool)
    changed[20:50, 30:70] = change
    after[:, changed] += random.choice([-1, 1], (bands, 1)) * random.uniform(1.5, 2.5, (bands, changed.sum()))
    return before.astype("f4"), after.astype("f4"), changed


def detect(folder, before, after, ranks=0, status=0, **change):
    write_raster(folder / "old.tif", before)
    write_raster(folder / "new.tif", after)
    path = config(
        folder, layers={"old": "old.tif", "new": "new.tif"}, change={"before": "old", "after": "new", **change}
    )
    result = tilewood("run", path, ranks=ranks, status=status)
    return result.stderr if status else (physical(folder / "out/mosaic.h5"), summary(folder / "out"))


@pytest.mark.parametrize(("bands", "passes"), [(5, None), (6, None), (4, 1), (4, 3)])
def test_matches_scipy(tmp_path, bands, passes):
    before, after, changed = pair(bands)
    before[0, :5], after[2, :, :7] = np.nan, np.nan
    layers, own = detect(tmp_path, before, after, passes=passes)
    valid = ~np.isnan(before + after).any(0)
    correlations, variates, chi_square, count = irmad(before[:, valid], after[:, valid], passes or 500)
    np.testing.assert_allclose(own["change"]["correlations"], correlations, atol=1e-7)
    np.testing.assert_allclose([layers[f"mad_{i + 1}"][valid] for i in range(bands)], variates, atol=1e-4)
    np.testing.assert_allclose(layers["chi_square"][valid], chi_square, rtol=1e-3)
    np.testing.assert_allclose(layers["no_change"][valid], stats.chi2.sf(layers["chi_square"][valid], bands), atol=1e-6)
    assert own["change"]["passes"] == count and all(np.array_equal(np.isnan(each), ~valid) for each in layers.values())
    assert passes or (layers["change"] == changed)[valid].mean() > 0.995


def test_a_large_pair_converges_to_the_same_in_few_whole_passes_at_any_rank_count(tmp_path):
    before, after, _ = pair(6, (700, 600))
    own = detect(tmp_path, before, after)[1]["change"]
    np.testing.assert_allclose(own["correlations"], irmad(before.reshape(6, -1), after.reshape(6, -1))[0], atol=1e-5)
    assert own["converged"] and 1 < own["whole_passes"] <= 6
    tilewood("run", tmp_path / "config.yaml", ranks=3, output="three", env={"TILEWOOD_SIMD": "baseline"})
    assert_same_file(tmp_path / "out/mosaic.h5", tmp_path / "three/mosaic.h5")
    assert "nothing to do" in tilewood("run", tmp_path / "config.yaml").stderr


@pytest.mark.parametrize("bands", [1, 2, 3, 6])
def test_finds_change_and_not_noise_with_any_number_of_bands(tmp_path, bands):
    before, after, changed = pair(bands)
    layers, own = detect(tmp_path, before, after)
    assert own["change"]["converged"] and (layers["change"] == changed).mean() > 0.99
    assert detect(tmp_path, *pair(bands, change=False)[:2])[0]["change"].mean() < 0.03


def test_images_that_are_the_same(tmp_path):
    before, after, changed = pair()
    layers, own = detect(tmp_path, before, 3 * before + 7)
    assert not layers["change"].any() and own["change"]["correlations"] == pytest.approx([1] * 5)
    assert np.array_equal(detect(tmp_path, before, np.where(changed, after, before))[0]["change"], changed)


def test_constant_and_repeated_bands_are_passed_over(tmp_path):
    before, after, _ = pair()
    plain = detect(tmp_path, before, after)[0]
    layers, own = detect(tmp_path, *(np.concatenate([each, each[:1] * 0 + 0.1, each[1:2]]) for each in (before, after)))
    np.testing.assert_allclose(layers["chi_square"], plain["chi_square"], rtol=1e-4)
    assert "only 5 variates" in own["warnings"][0]
    assert "every band of one date is constant" in detect(tmp_path, before, 0 * after, ranks=2, status=2)
    assert "only 0 pixels" in detect(tmp_path, before, np.nan * after, ranks=2, status=2)


def test_a_border_that_is_not_marked_as_nodata_never_gives_nan(tmp_path):
    before, after, _ = pair()
    before[:, 40:], after[:, 40:] = 0, 0
    layers, own = detect(tmp_path, before, after)
    assert all(np.isfinite(each).all() for each in layers.values()) and "did not converge" in own["warnings"][0]


def test_thresholds_on_a_variate(tmp_path):
    before, after, changed = pair()
    layers = detect(tmp_path, before, after, threshold=0.5, variate=2)[0]
    score = (layers["mad_2"] - layers["mad_2"].mean()) / layers["mad_2"].std()
    assert (layers["change"] == np.select([score > 0.5, score < -0.5], [1, 2])).mean() > 0.9999

    write_raster(tmp_path / "truth.tif", changed.astype("u1"))
    layers, own = detect(tmp_path, before, after, threshold="best", reference={"path": "truth.tif", "type": "class"})
    own, variate = own["change"], layers[f"mad_{own['change']['threshold']['variate']}"]
    assert [point["k"] for point in own["curve"]["points"]] == pytest.approx(np.arange(1, 21) / 10)
    for point in own["curve"]["points"]:
        flagged = np.abs(variate - variate.mean()) > point["k"] * variate.std()
        assert point["false_detections"] == pytest.approx(flagged[~changed].mean(), abs=0.01)
        assert point["missed_detections"] == pytest.approx(1 - flagged[changed].mean(), abs=0.02)
    assert own["threshold"]["k"] == max(own["curve"]["points"], key=lambda point: point["overall"])["k"]
    assert own["accuracy"]["overall"] > 0.99 and own["accuracy"]["n"] < 0.22 * changed.size
    assert "needs change.reference" in detect(tmp_path, before, after, status=2, threshold="best")


@pytest.mark.parametrize("per_epoch", [False, True])
def test_from_to_and_hidden_change(tmp_path, per_epoch):
    random = np.random.default_rng(0)
    classes = {2007: patchy((280, 270), 0, 8)}
    classes[2010] = classes[2007].copy()
    classes[2010][240:270, 240:265] = 4
    for year, own in classes.items():
        image = np.stack([own, own % 2, own > 2]) * 10.0 + random.normal(0, 0.2, (3, *own.shape))
        image[2, 30:42, 50:60] += 3 * (year == 2010)
        write_raster(tmp_path / f"{year}.tif", (image[::-1] if per_epoch and year == 2010 else image).astype("f4"))
        write_raster(
            tmp_path / f"classes{year}.tif", np.where(random.random(own.shape) < 0.1, own, 255).astype("u1"), nodata=255
        )
    reference = [{"path": f"classes{year}.tif", "type": "class", "epoch": year} for year in classes]
    keys = {"epochs": list(classes), "layers": {"scene": "{epoch}.tif"}, "harmonise": False, "sieve": 2}
    path = config(
        tmp_path, **keys, reference=reference, model={"trees": 9, "per_epoch": per_epoch}, change={"method": "irmad"}
    )
    tilewood("run", path, ranks=2)
    mosaic = stored(tmp_path / "out/mosaic.h5")
    first, last = mosaic["class_2007"], mosaic["class_2010"]
    assert (first == classes[2007]).mean() > 0.999 and (last == classes[2010]).mean() > 0.999
    assert np.array_equal(mosaic["transition"], np.where(first == last, 0, 4 * (first - 1) + last - 1))
    for row in csv.DictReader((tmp_path / "out/transitions.csv").open()):
        assert float(row["area_ha"]) == pytest.approx(
            0.09 * ((first == int(row["from"])) & (last == int(row["to"]))).sum()
        )
    (spot,) = read_shapes(tmp_path / "out/hidden_change.gpkg")
    assert (
        spot["area_ha"] == pytest.approx(0.09 * 120, rel=0.05)
        and (tmp_path / "out/model_2010.h5").exists() == per_epoch
    )

    write_shapes(tmp_path / "labelled.gpkg", [(spot["shape"].ExportToWkt(), {"class": "thinned"})])
    together = [
        {"path": "labelled.gpkg", "type": "class", "field": "class"},
        {"path": "classes2010.tif", "type": "class", "classes": {4: "four"}},
    ]
    tilewood("run", path, output="together", features=["scene@2007", "scene@2010"], reference=together)
    assert (stored(tmp_path / "together/mosaic.h5")["class"] == 5).sum() == pytest.approx(120, abs=8)
