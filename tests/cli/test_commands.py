import os
import pty
import subprocess

import pytest
from support import ENVIRONMENT, ROOT, command, tilewood

COMMANDS = [line.split()[0] for line in tilewood("--help").stdout.splitlines() if line.startswith("  ")]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_refuses_other_options(name):
    assert f"tilewood {name}" in tilewood(name, "--help").stdout
    assert "usage" in tilewood(name, "--nonsense", status=2).stderr


def test_a_mistyped_command():
    assert tilewood("predikt", status=2, ranks=2).stderr.count("the nearest is 'predict'") == 1


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.stem)
def test_init_prints_a_config_that_is_sound(tmp_path, path):
    (tmp_path / "c.yaml").write_text(text := tilewood("init", path.stem).stdout)
    assert text == path.read_text()
    assert str(tmp_path) in tilewood("run", tmp_path / "c.yaml", status=1).stderr  # only its files are missing


def test_the_page_of_keys_is_current():
    assert tilewood("keys").stdout == (ROOT / "docs/keys.md").read_text(), "run: tilewood keys > docs/keys.md"


def test_progress_is_a_bar_only_on_a_terminal(simulated, tmp_path):
    assert "\r" not in tilewood("sample", simulated / "config.yaml", output=tmp_path / "plain").stderr
    screen, terminal = pty.openpty()
    subprocess.run(
        command("sample", simulated / "config.yaml", "--set", f"output={tmp_path}"),
        stderr=terminal,
        env={**ENVIRONMENT, "TERM": "xterm"},
        check=True,
    )
    assert b"\rsample" in os.read(screen, 65536).replace(b"\x1b[K", b"")


def test_simulate_never_mixes_with_real_data(tmp_path):
    (tmp_path / "ard").mkdir()
    assert "give a new folder" in tilewood("simulate", tmp_path, status=1).stderr


def test_a_missing_database_of_proj_is_named(tmp_path):
    nowhere = {"PROJ_DATA": str(tmp_path), "PROJ_LIB": str(tmp_path)}
    assert "set PROJ_DATA" in tilewood("simulate", tmp_path / "demo", env=nowhere, status=1).stderr
