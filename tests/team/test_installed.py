"""What `make dist` made, used by an ordinary user in copies of a minimal Debian."""

import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile

import pytest
from bare_machine import NO_GPU, Machine
from harness import ENVFORGE, REPOSITORY, Project
from team_support import code_blocks, tool

pytestmark = pytest.mark.full

DIST = ENVFORGE.parent / "dist"


def download(pattern):
    return next(DIST.glob(pattern), None) or pytest.skip("needs `make dist`")


@pytest.fixture(scope="module")
def cloned(tmp_path_factory):
    """With a clone in root's home, and make as the only package that was added."""
    made = Machine(tmp_path_factory.mktemp("cloned") / "root")
    subprocess.run(["git", "clone", "-q", f"file://{REPOSITORY}", made.root / "root/envforge"], check=True)
    made.install("make")
    yield made
    shutil.rmtree(made.root)


def test_the_debian_package(machine, source):
    shutil.copy(download("*.deb"), machine.root / "tmp/envforge.deb")
    machine.install("/tmp/envforge.deb")
    machine.set_up(source)
    assert (machine.root / "usr/share/man/man1/envforge-setup.1.gz").exists()


def test_make_install_from_a_clone(cloned, source):
    cloned.shell("cd envforge; tools/need-packages.sh build; make -j$(nproc) install", as_root=True)
    cloned.set_up(source)


@pytest.mark.parametrize("target, ending", [("quickstart", "Verdict: cpu-only"), ("test", " passed")])
def test_the_readmes_command(cloned, target, ending):
    (command,) = re.findall(rf"^make {target}\b.*", code_blocks(REPOSITORY / "README.md", "sh")[0], re.M)
    # The project names conda, so that no test asks NVIDIA's server. The clients trust what they do here.
    sample = {"gpus": ["RTX 3060"], "driver": "575.57.08", "opencv": "4", "sources": ["conda"]}
    (cloned.root / "root/envforge/build/quickstart").mkdir(parents=True, exist_ok=True)
    (cloned.root / "root/envforge/build/quickstart/envforge.json").write_text(json.dumps(sample))
    shutil.copy(tool("micromamba"), cloned.root / "usr/local/bin")
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", cloned.root / "etc/trusted.crt")
    assert ending in cloned.shell(
        f"cd envforge; {command}",
        as_root=True,
        MAMBA_SSL_VERIFY="/etc/trusted.crt",
        PIP_CERT="/etc/trusted.crt",
    )


def test_the_linux_binary_needs_no_package(machine, source):
    assert not re.search("libcurl|libarchive", machine.shell("/sbin/ldconfig -p"))
    shutil.copy(download("*-linux-*.tar.gz"), machine.home)
    (command,) = re.findall(r"`(mkdir .* tar .*?)`", (REPOSITORY / "docs/install.md").read_text())
    machine.shell(command)
    machine.set_up(source, "~/.local/bin/envforge")


def test_the_dockerfiles_instructions(machine, user):
    """No Docker engine is at hand, so this carries them out, with the bare root as the base image."""
    user.clone_fleet()
    subprocess.run(
        [
            "tar",
            "-xzf",
            download("*-linux-*.tar.gz"),
            "--strip-components=2",
            "--wildcards",
            "*/bin/envforge",
        ],
        cwd=user.folder,
        check=True,
    )
    text = user.run("export", "dockerfile", "--variant", "cluster").out
    env, folder, entry = {**NO_GPU}, "/", None
    for verb, rest in re.findall(r"^([A-Z]+) (.*)", text, re.M):
        if verb == "ENV":
            env.update(word.split("=") for word in rest.split())
        elif verb == "WORKDIR":
            (machine.root / (folder := rest).lstrip("/")).mkdir()
        elif verb == "COPY":
            *names, place = rest.split()
            for name in names:
                shutil.copy(user.folder / name, f"{machine.root}{os.path.join(folder, place)}")
        elif verb == "RUN":
            machine.shell(f"cd {folder}; {rest}", as_root=True, no_proxy="127.0.0.1", **env)
        elif verb == "ENTRYPOINT":
            entry = shlex.join(json.loads(rest))
        else:
            assert verb in ("FROM", "ARG", "CMD")
    assert (
        machine.shell(f"cd {folder}; {entry} sh -c 'nvcc; echo $CUDAARCHS'", **env)
        == "stand-in nvcc 12.9.1\n89\n"
    )


def test_the_windows_zip(tmp_path):
    zipfile.ZipFile(download("*.zip")).extractall(tmp_path)
    (program,) = tmp_path.glob("*/envforge.exe")
    assert Project(tmp_path / "project", tmp_path / "store", program).json("resolve", "--gpu", "T4")["cuda"]
    assert {"curl", "zlib", "stb", "mingw-w64-common", "expat", "libjpeg-turbo", "yajl"} <= whole_notices(
        program.parent / "licenses"
    )


def whole_notices(folder):
    notices = {path.stem: path.read_text() for path in folder.glob("*.txt")}
    assert all(len(text) > 500 for text in notices.values())
    for referred in re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)", "".join(notices.values())):
        assert (folder / referred).stat().st_size > 500
    return set(notices)


def test_the_linux_tarball_has_the_licence_of_each_linked_library(tmp_path):
    subprocess.run(
        ["tar", "-xzf", download("*-linux-*.tar.gz"), "--strip-components=1"], cwd=tmp_path, check=True
    )
    linked = re.search(r"-Bstatic (.*)", (REPOSITORY / "tools/make/package.mk").read_text())[1]
    libraries = set(re.findall(r"-l([a-z0-9]+)", linked)) - {"crypto"}  # a part of libssl's package
    notices = whole_notices(tmp_path / "share/doc/envforge/licenses")
    assert {name.removeprefix("lib") for name in notices} == libraries | {
        "stb",
        "expat1",
        "jpeg",
        "yajl",
        "yaml",
        "webp",
    }


def test_the_source_tarball_holds_what_git_tracks():
    listed = subprocess.check_output(["tar", "-tzf", download("envforge-*[0-9].[0-9].tar.gz")], text=True)
    tracked = subprocess.check_output(["git", "ls-files"], cwd=REPOSITORY, text=True)
    assert {name.split("/", 1)[1] for name in listed.split("\n") if name and name[-1] != "/"} == set(
        tracked.split("\n")[:-1]
    )
