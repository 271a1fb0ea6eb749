"""What format version 1 stored must open, whole, for ever. Never write the files in version-1 again.

They are simulated: a model of each kind on the inputs of job(), and what each mapped, in maps.h5.
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import assert_same_file, config, read_raster, stored, tilewood, write_raster

STORED = Path(__file__).with_name("version-1")
KINDS = ["random-forest", "bagged-trees", "regularised-forest", "boosted-trees", "svm", "elm", "bagged-mars"]


def job(folder, **keys):
    south, east = np.mgrid[:12, :15]
    write_raster(folder / "scene.tif", np.stack([east / 14, south * 7 % 12 / 11]).astype("f4"))
    write_raster(folder / "cover.tif", (5 * east + south * 7 % 12 * 2).astype("u1"))
    return config(folder, layers={"scene": "scene.tif"}, **keys)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_maps_what_it_did(tmp_path, kind):
    tilewood("predict", job(tmp_path, model={"path": STORED / f"{kind}.h5"}))
    mosaic = stored(tmp_path / "out/mosaic.h5")
    assert np.array_equal(
        [mosaic[name] for name in ("cover", "cover_low", "cover_high")], stored(STORED / "maps.h5")[kind]
    )


def test_a_mosaic_exports(tmp_path):
    shutil.copy(STORED / "mosaic.h5", tmp_path)
    tilewood("export", tmp_path)
    assert np.array_equal(read_raster(tmp_path / "export/cover.tif"), stored(STORED / "maps.h5")["random-forest"][0])


def test_samples_are_laid_out_as_they_were(tmp_path):
    tilewood("sample", job(tmp_path, reference={"path": "cover.tif", "type": "cover"}))
    assert_same_file(STORED / "samples.h5", tmp_path / "out/samples.h5")


def test_a_later_version_is_refused(tmp_path):
    with h5py.File(shutil.copy(STORED / "svm.h5", tmp_path), "r+") as file:
        file.attrs["format_version"] = 2
    assert "upgrade" in tilewood("predict", job(tmp_path, model={"path": "svm.h5"}), status=1).stderr
