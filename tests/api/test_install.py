"""An installed Tilewood, used from outside the checkout: the program, the library and what comes with them."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import ENVIRONMENT, PROGRAM, SANITIZED, raster_job, stored, tilewood

BUILD = Path(PROGRAM).parent
pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitized library needs a sanitized caller")


def shell(*command, **keys):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"env": ENVIRONMENT, **keys})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    shell("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def run_demo(program, folder):
    shell(program, "simulate", "demo", "--size", 32, "--dates", 24, cwd=folder)
    shell("mpirun", "--oversubscribe", "-n", 2, program, "run", "demo/config.yaml", cwd=folder)
    assert stored(folder / "demo/out/mosaic.h5")["cover"].shape == (64, 64)


def test_installed_program_runs_the_demo(prefix, tmp_path):
    run_demo(prefix / "bin/tilewood", tmp_path)
    assert (prefix / "share/tilewood/config/tree-cover.yaml").exists()
    assert (prefix / "share/tilewood/jobs/production.sbatch").exists()


@pytest.mark.skipif(not Path("/usr/bin/dpkg-shlibdeps").exists(), reason="not Debian")
def test_debian_package_runs_the_demo(tmp_path):
    shell("cpack", "--config", BUILD / "CPackConfig.cmake", "-D", "CPACK_DEBIAN_PACKAGE_SHLIBDEPS=OFF", cwd=tmp_path)
    (package,) = tmp_path.glob("tilewood_*.deb")
    shell("dpkg-deb", "--extract", package, tmp_path / "root")
    run_demo(tmp_path / "root/usr/bin/tilewood", tmp_path)


@pytest.mark.parametrize("way", ["cmake", "pkg-config"])
def test_example_gives_what_the_map_holds(prefix, tmp_path, way):
    examples, program = prefix / "share/tilewood/examples", tmp_path / "train_and_ask"
    if way == "cmake":
        shell("cmake", "-S", examples, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
        shell("cmake", "--build", tmp_path)
    else:
        (found,) = prefix.rglob("pkgconfig")
        flags = shell("pkg-config", "--cflags", "--libs", "tilewood", env={**os.environ, "PKG_CONFIG_PATH": found})
        shell("cc", examples / "train_and_ask.c", "-o", program, *flags.split(), f"-Wl,-rpath,{found.parent}")
    path, bands, _ = raster_job(tmp_path)
    printed = shell(program, path, tmp_path / "out/model.h5", *(f"{value:.9g}" for value in bands[:, 5, 7]))
    tilewood("predict", path)
    assert printed.splitlines()[0].startswith("scene.b1 = ")
    assert printed.splitlines()[-1] == f"answer = {stored(tmp_path / 'out/mosaic.h5')['cover'][5, 7]}"
    assert shell(program, path, tmp_path / "out/model.h5").endswith("answer = nan\n")

    failed = subprocess.run([program, tmp_path / "absent.yaml", "model.h5"], capture_output=True, text=True)
    assert failed.returncode == 2 and "absent.yaml" in failed.stderr


def complete(prefix, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _tilewood "$1" "${@: -1}" "${@: -2:1}"'
    completions = prefix / "share/bash-completion/completions/tilewood"
    return shell(
        "bash", "-c", script + '; echo "${COMPREPLY[@]}"', completions, prefix / "bin/tilewood", *words
    ).split()


def test_completion_and_man_page_know_every_command(prefix):
    assert complete(prefix, "p") == ["plan", "predict"]
    assert complete(prefix, "init", "tr") == ["tree-cover"]
    assert complete(prefix, "export", "--pe") == ["--per-tile"]
    assert complete(prefix, "run", "--set", "model.tr") == ["model.trees="]
    page = (prefix / "share/man/man1/tilewood.1").read_text()
    commands = complete(prefix, "")
    assert len(commands) > 10 and all(re.search(rf"^\.B.*\b{name}\b", page, re.MULTILINE) for name in commands)
