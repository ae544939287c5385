"""Without its newest two releases of PyTorch and of cuDNN, envforge gets the same answers from packages."""

import os
import subprocess
import sys
import venv
import zipfile

import pytest
from harness import ENVFORGE, Project
from older_catalog import newest_two, without_newest_releases

pytestmark = pytest.mark.full

PYTORCH = [row for row in newest_two("frameworks", "pytorch") if row.get("default")]


@pytest.fixture
def both(tmp_path):
    """A project with today's envforge, and one with the older. They use this machine's pip."""
    programs = {"today": ENVFORGE, "older": without_newest_releases(ENVFORGE, tmp_path)}
    store = tmp_path.parent / "older-catalog-store"  # shared, since a lock may have to download for a hash
    projects = [Project(tmp_path / name, store, program) for name, program in programs.items()]
    for project in projects:
        project.env = {**os.environ, "ENVFORGE_HOME": str(project.store)}
    return projects


@pytest.mark.parametrize("framework", [None, *(f"torch {row['version']}" for row in PYTORCH)])
def test_the_locks_are_the_same(both, framework):
    said = []
    for project in both:
        project.write_manifest(gpus=["RTX 4090"], sources=["wheel"], framework=framework)
        said.append(project.run("lock").err)
    today, older = (project.target for project in both)
    # An unknown cuDNN gets nvJitLink, whether it opens it or not.
    for key in ("archives", "libraries"):
        assert [each for each in today[key] if each not in older[key]] == []
        assert all("nvjitlink" in str(each).lower() for each in older[key] if each not in today[key])
        older[key] = today[key]
    assert today == older
    assert "newer than the catalog" in said[1]


@pytest.mark.parametrize("row", PYTORCH, ids=lambda row: row["version"])
def test_the_doctor_gives_the_same_answers(both, tmp_path, row):
    download = ["download", "--quiet", "--no-deps", "--dest", tmp_path, f"torch=={row['version']}"]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    (wheel,) = tmp_path.glob("torch-*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        read = [
            name for name in archive.namelist() if name.endswith(("/METADATA", "/version.py", "_cuda.so"))
        ]
        archive.extractall(site, read)
    wheel.unlink()
    python = tmp_path / "venv/bin/python"
    for gpu, status in (("RTX 4090", 0), ("GTX 1080", 1)):
        for project in both:
            project.env = {"PATH": "/nowhere"}
        today, older = (each.json("doctor", "--python", python, "--gpu", gpu, status=status) for each in both)
        assert today == older
        assert today["machine"]["frameworks"][0]["cudnn"].startswith(row["cudnn"])
        assert " ".join(f"sm_{sm}" for sm in row["sm"]) in "".join(today["machine"]["notes"])
