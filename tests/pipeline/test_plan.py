import json

import pytest
from support import summary, tilewood


def test_plan_lists_the_inputs_and_forecasts(simulated, tmp_path):
    text = tilewood("plan", simulated / "config.yaml", output=tmp_path / "out").stdout
    assert all(
        word in text for word in ["144 products in 4 tiles", "h04v02", "LE07", "core-hours", "sbatch --ntasks=1 "]
    )
    forecast = json.loads(tilewood("plan", simulated / "config.yaml", "--json", ranks=2).stdout)["forecast"]
    assert forecast["reference_pixels"] == pytest.approx(summary(simulated / "out")["reference"]["pixels"], rel=0.1)


@pytest.mark.parametrize("command", ["plan", "run"])
@pytest.mark.parametrize(("pattern", "named"), [("*004002_200[789]*", "h04v02"), ("*_2008????_20*", "2008")])
def test_a_half_finished_download_is_pointed_out(archive, command, pattern, named):
    for file in archive.glob(f"ard/**/{pattern}.TIF"):
        file.unlink()
    warnings = [line for line in tilewood(command, archive / "config.yaml").stderr.splitlines() if "warning" in line]
    assert any(named in line for line in warnings)


def test_a_whole_download_gets_no_warning(simulated):
    assert summary(simulated / "out")["warnings"] == []
