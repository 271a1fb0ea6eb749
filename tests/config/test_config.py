import pytest
from support import assert_same_file, raster_job, summary, tilewood

CLEAN = """output: out
layers:
  scene: dätä/my scene.tif
reference:
  path: cover.tif
  type: cover
model:
  trees: 4
  sample_fraction: 0.5
"""
TYPED = {
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\")).encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "case": CLEAN.replace("model", "Model").replace("type: cover", "TYPE: Cover").replace("e_f", "e-f").encode(),
    "percent": CLEAN.replace("0.5", "50 %").encode(),
    "comma": CLEAN.replace("0.5", "0,5").encode(),
}


@pytest.mark.parametrize("typed", TYPED)
def test_a_config_as_people_type_it(tmp_path, typed):
    raster_job(tmp_path, (20, 30))
    (tmp_path / "dätä").mkdir()
    (tmp_path / "scene.tif").rename(tmp_path / "dätä/my scene.tif")
    for name, text in {"clean": CLEAN.encode(), "typed": TYPED[typed]}.items():
        (tmp_path / "c.yaml").write_bytes(text)
        tilewood("predict", tmp_path / "c.yaml", output=name)
    assert_same_file(tmp_path / "clean/mosaic.h5", tmp_path / "typed/mosaic.h5")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("trees", "tress"), "c.yaml:8: model.tress: unknown key; the nearest is 'trees'"),
        (CLEAN.replace("4", "four"), "c.yaml:8: model.trees: 'four' is not a whole number"),
        (CLEAN.replace("0.5", "8"), "c.yaml:9: model.sample_fraction"),
        (CLEAN.replace("  type: cover\n", ""), "reference.type: this key is required"),
        (CLEAN + "output: again\n", "c.yaml:10: this key is given twice"),
        (CLEAN.replace("  trees", "\ttrees"), "c.yaml:8: not valid YAML"),
        (CLEAN + "series: {path: a, weeks: 0-60}", "series.weeks"),
        ("", "output: this key is required"),
        ("[" * 100000, "nested more than"),
        (BOMB, "more than 200,000 values"),
    ],
    ids=range(10),
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert message in tilewood("run", tmp_path / "c.yaml", status=2).stderr


def test_overrides_reach_the_summary(tmp_path):
    path, _, _ = raster_job(tmp_path, (20, 30))
    tilewood("train", path, model__trees=3, features=["scene.b2"])
    resolved = summary(tmp_path / "out")["config"]
    assert (
        resolved["model"]["trees"] == 3 and resolved["model"]["min_leaf"] == 5 and resolved["features"] == ["scene.b2"]
    )
