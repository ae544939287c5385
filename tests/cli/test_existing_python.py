"""`doctor --python`, `stage --python` and `init --from` on a venv or a conda environment of the user's."""

import random
import sys

import pytest
from binaries import elf, pe_bytes, put
from harness import ENVFORGE, Project, not_under_wine, snapshot
from older_catalog import without_newest_releases
from test_doctor_machine import play_cudnn

pytestmark = not_under_wine("its environments are Linux's")

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


def install(packages, name, version, *requires, folder_version=None, **files):
    record = packages / f"{name.replace('-', '_')}-{folder_version or version}.dist-info"
    headers = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    put(record / "METADATA", "\r\n".join([*headers, "", "Version: 0.1 is in the description"]).encode())
    for file, text in files.items():
        put(record / file.replace("_json", ".json"), text.encode())


def environment(root, record="pyvenv.cfg"):
    put(root / record, b"home = /usr/bin\ninclude-system-site-packages = false\nversion = 3.11.2\n")
    (root / "bin").mkdir()
    (root / "bin/python").symlink_to(sys.executable)
    return root / "lib/python3.11/site-packages"


@pytest.fixture
def venv(no_gpu, tmp_path):
    """As `pip install ultralytics` leaves it: the version of torch does not tell that it is for CUDA 13."""
    packages = environment(tmp_path / "my venv")
    install(packages, "pip", "25.0")
    install(
        packages, "ultralytics", "8.4.1", "torch>=1.8", "torchvision", "pyyaml", "onnx; extra == 'export'"
    )
    install(packages, "torch", "2.11.0", "nvidia-cudnn-cu13==9.19.0.56", folder_version="2.99")
    install(packages, "torchvision", "0.26.0", "torch==2.11.0")
    install(packages, "nvidia-cudnn-cu13", "9.19.0.56")
    install(packages, "PyYAML", "6.0.2")
    install(packages, "onnx", "1.17.0")
    put(packages / "torch/version.py", b"cuda: Optional[str] = '13.0'\n")
    elf(packages / "torch/lib/libtorch_cuda.so", "libcudnn.so.9", code=CUDA_13)
    play_cudnn(packages / "nvidia/cudnn/lib", "9.19.0")
    return tmp_path / "my venv"


@pytest.mark.parametrize(
    "machine, causes",
    [
        (["--gpu", "GTX 1060"], ["arch-not-in-binary"]),
        (["--gpu", "RTX 3060", "--driver", "535"], ["driver-too-old"]),
        (["--gpu", "GTX 1060", "--driver", "535.183.01"], ["driver-too-old", "arch-not-in-binary"]),
    ],
)
def test_all_three_name_the_one_command_that_mends_it(project, venv, machine, causes):
    before = snapshot(venv)
    findings = project.json("doctor", "--python", venv, *machine, status=1)["findings"]
    assert [finding["cause"] for finding in findings] == causes
    (command,) = {finding["fix"].split("`")[1] for finding in findings}
    assert command.startswith(f"'{venv}/bin/python' -m pip install ")
    build = "cu126" if "GTX 1060" in machine else "cu12"
    assert f"torch==2.11.0+{build}" in command and f"torchvision==0.26.0+{build}" in command
    assert command in project.fails(3, "stage", "--python", venv, *machine)
    assert command in project.run("init", "--from", venv, *machine).err
    assert "torch==2.11.0" in project.manifest["packages"] and "framework" not in project.manifest
    assert snapshot(venv) == before


def test_no_build_of_an_unknown_release_is_assumed_to_exist(project, no_gpu, tmp_path):
    packages = environment(tmp_path / "venv")
    install(packages, "torch", "2.90.0")
    put(packages / "torch/version.py", b"cuda = '13.0'\n")
    elf(packages / "torch/lib/libtorch_cuda.so", code=CUDA_13)
    older = without_newest_releases(ENVFORGE, tmp_path)  # its newest release still has a build for Pascal
    asking = Project(tmp_path / "older", project.store, older)
    asking.env = project.env
    finding = asking.json("doctor", "--python", tmp_path / "venv", "--gpu", "GTX 1080", status=1)["findings"][
        0
    ]
    assert "+cu126" in finding["fix"] and "2.90" not in finding["fix"]


def test_a_build_that_fits_is_judged_by_its_own_libraries_alone(project, venv):
    result = project.json("doctor", "--python", venv, "--gpu", "RTX 5090", "--driver", "580")
    assert result["facts"]["cuda_runtime"] == "13.0" and result["facts"]["cudnn"] == "9.19.0"
    assert result["machine"]["nvcc"] == result["machine"]["toolkits"] == []
    assert all(copy["path"].startswith(str(venv)) for copy in result["machine"]["libraries"])


@pytest.mark.parametrize("version, hides", [("9.8.0", True), ("9.19.0", False)])
def test_the_library_path_is_blamed_only_for_another_cudnn(project, venv, tmp_path, version, hides):
    env = {"LD_LIBRARY_PATH": str(play_cudnn(tmp_path / "other", version))}
    result = project.json("doctor", "--python", venv, "--gpu", "A100", env=env, status=int(hides))
    assert [finding["cause"] for finding in result["findings"]] == ["library-mixed"] * hides


def test_init_takes_the_packages_that_nothing_requires_and_the_build(project, venv):
    packages = venv / "lib/python3.11/site-packages"
    install(packages, "mine", "0.1", "tqdm", direct_url_json='{"url": "https://me:secret@example.org/mine"}')
    install(packages, "tqdm", "4.67.1")
    install(packages, "hen", "1.0", "egg")
    install(packages, "egg", "2.0", "hen")
    result = project.run("init", "--from", venv, "--gpu", "RTX 5090", "--driver", "580")
    assert project.manifest["packages"] == [
        *("egg==2.0", "onnx==1.17.0", "torch==2.11.0", "torchvision==0.26.0"),
        *("tqdm==4.67.1", "ultralytics==8.4.1"),
    ]
    assert project.manifest["python"] == "3.11" and project.manifest["framework"] == "pytorch 2.11.0+cu130"
    assert "leaving out mine" in result.err and "secret" not in result.err


def test_init_frees_a_release_that_has_no_build_for_the_gpu(project, no_gpu, tmp_path):
    packages = environment(tmp_path / "venv")
    install(packages, "torch", "2.4.1+cu124")
    project.run("init", "--from", tmp_path / "venv/bin/python", "--gpu", "RTX 5090")
    assert project.manifest["packages"] == ["torch"]


def test_a_conda_environment_has_its_own_cudnn(project, no_gpu, tmp_path):
    root = tmp_path / "conda"
    packages = environment(root, "conda-meta/python-3.11.17-h5f976f7_2_cpython.json")
    (root / "lib").mkdir()
    (root / "lib/python3.1").symlink_to("python3.11")
    put(root / "conda-meta/cudnn-9.10.2.21-hbcb9cd8_0.json", b"{}")
    install(packages, "torch", "2.5.1.post306", direct_url_json="{}", INSTALLER="conda")
    put(packages / "torch/version.py", b"cuda: Optional[str] = '12.6'\n")
    elf(packages / "torch/lib/libtorch_cuda.so", "libcudnn.so.9", code=CUDA_13)
    assert "pytorch 2.5.1+cu126 has its own" in project.run("stage", "--python", root).err
    project.run("init", "--from", root, "--gpu", "A100")
    assert project.manifest["packages"] == ["torch==2.5.1"] and project.manifest["python"] == "3.11"


def test_imports_tell_the_build_where_nothing_else_does(project, no_gpu, tmp_path):
    packages = environment(tmp_path / "venv")
    install(packages, "onnxruntime-gpu", "1.17.1")
    elf(packages / "onnxruntime/capi/libonnxruntime_providers_cuda.so", "libcublas.so.11", "libcudnn.so.8")
    result = project.json("doctor", "--python", tmp_path / "venv", "--gpu", "A100", status=1)
    assert result["machine"]["frameworks"][0]["cuda"] == "11"
    (finding,) = result["findings"]
    assert finding["cause"] == "library-missing" and "libcudnn.so.8" in finding["evidence"][0]


def test_a_windows_environment_with_the_cpu_wheel_is_read_from_linux(project, no_gpu, tmp_path):
    put(tmp_path / "venv/Scripts/python.exe", pe_bytes(program=True))
    put(tmp_path / "venv/pyvenv.cfg", b"version = 3.11.9\r\n")
    install(tmp_path / "venv/Lib/site-packages", "torch", "2.6.0")
    put(tmp_path / "venv/Lib/site-packages/torch/version.py", b"cuda: Optional[str] = None\r\n")
    (finding,) = project.json("doctor", "--python", tmp_path / "venv", "--gpu", "T4", status=1)["findings"]
    assert finding["cause"] == "cpu-only-build" and "torch==2.6.0+cu12" in finding["fix"]


def test_bad_input_is_explained(project, venv, tmp_path):
    assert "there is no Python at" in project.fails(2, "doctor", "--python", tmp_path)
    assert "--driver cannot be" in project.fails(2, "doctor", "--python", venv, "--driver", "new")
    assert "add --python" in project.fails(2, "doctor", "--driver", "535")
    environment(tmp_path / "empty")
    assert "has no packages" in project.fails(2, "init", "--from", tmp_path / "empty", "--gpu", "A100")


def test_damaged_records_never_crash_it(project, venv):
    numbers = random.Random(1)
    files = [venv / "pyvenv.cfg", *sorted(venv.rglob("METADATA")), *venv.rglob("version.py")]
    whole = {path: path.read_bytes() for path in files}
    pieces = [b":", b"=", b"\n", b"\0", b"\xff", b"'", b".", b";", b"[", b"9" * 40, b""]
    for _ in range(12):
        for path, content in whole.items():
            at = numbers.randrange(len(content))
            path.write_bytes(
                content[:at] + numbers.choice(pieces) + content[at + numbers.choice([0, 3, 99]) :]
            )
        process = project.start("init", "--force", "--from", venv, "--gpu", "GTX 1060")
        process.communicate()
        assert process.returncode in (0, 2, 3)
