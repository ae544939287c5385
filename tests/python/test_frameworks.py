"""Which build of a framework is locked and installed, and whose CUDA libraries it gets."""

import pytest
from harness import snapshot
from redist import Redist, versioned
from stand_ins import LINUX, WINDOWS, Index

OLD_MACHINE = {"gpus": ["GTX 1060"], "driver": "535.104.05"}


@pytest.fixture(autouse=True)
def default_builds(index):
    index.torch("2.7.1", "0.22.1", "12.6.77", "9.5.1.17")
    index.torch("2.14.1", "0.29.1", "13.0.96", "9.24.0.43")
    index.wheel("ultralytics", "8.4.0", ["torch>=1.8", "torchvision"])


@pytest.fixture
def makers(server, index):
    """The sources of a project that may ask a loopback copy of PyTorch's index."""
    cu126 = Index(server.root / "makers/cu126")
    cu126.torch("2.14.1+cu126", "0.29.1+cu126", "12.6.77", "9.10.2.21", [LINUX, WINDOWS], libraries=index)
    cu126.wheel("base", "0.1")
    for name in ("torch", "torchvision", "base"):
        page = (cu126.root / "simple" / name / "index.html").read_text()
        (cu126.root / name).mkdir()
        (cu126.root / name / "index.html").write_text(page.replace("../../", "../").replace("+", "%2B"))
    return [{"kind": "framework", "url": server.url + "makers"}]


def nvidia_source(server, cuda):
    redist = Redist(server.root / "nvidia")
    redist.publish_cuda(cuda, libcufft=versioned("cufft", 11, cuda))
    redist.publish_cudnn("9.8.0.87")
    return [{"kind": "nvidia", "url": server.url + "nvidia/"}]


def framework_of(target):
    return "{name} {version} {build}".format(**target["python"]["framework"])


def test_with_only_the_users_index_the_newest_default_build_that_fits_is_taken(project, server):
    project.ask_for("ultralytics", **OLD_MACHINE)
    project.run("sync")
    assert framework_of(project.target) == "pytorch 2.7.1 cu126"
    assert project.installed == project.locked and project.locked["torchvision"] == "0.22.1"
    assert project.target["archives"] == [] and project.target["cudnn"] == "9.5.1.17"
    project.change_manifest(gpus=["RTX 5090"], driver="580.95.05")
    project.run("sync")
    assert framework_of(project.target) == "pytorch 2.14.1 cu130"
    assert project.installed == project.locked and "nvidia-cudnn-cu12" not in project.installed


def test_the_makers_index_serves_the_framework_and_its_companions_alone(project, server, index, makers):
    index.wheel("torchvision", "0.29.2", ["torch>=2.14"], tag=LINUX)
    project.ask_for("ultralytics", "tool", **OLD_MACHINE, sources=makers)
    project.run("sync")
    assert project.installed == project.locked
    assert [project.locked[name] for name in ("torch", "torchvision", "base")] == [
        "2.14.1+cu126",
        "0.29.1+cu126",
        "1.0",
    ]
    assert "127.0.0.1" not in project.lock_path.read_text()
    project.run("mirror", server.root / "mirror")
    for name, env in {"online": {}, "mirrored": {"ENVFORGE_MIRROR": str(server.root / "mirror")}}.items():
        other = project.colleague(name, project.store.with_name(name + " store"))
        other.run("sync", "--locked", *(["--offline"] if env else []), env=env)
        assert other.installed == project.locked
        assert snapshot(other.site / "torch") == snapshot(project.site / "torch")


def test_a_makers_index_that_is_down_is_no_reason_for_an_older_build(project, server, makers):
    server.faults["/makers/"] = lambda handler: handler.reply(b"", 503)
    project.ask_for("torch", **OLD_MACHINE, sources=makers)
    assert 'remove "framework"' in project.fails(4, "lock")


def test_a_framework_behind_an_unknown_package_is_chosen_as_well(project, index, makers):
    index.wheel("my-detector", "1.0", ["torchvision"])
    project.ask_for("my-detector", **OLD_MACHINE, sources=makers)
    project.run("lock")
    assert (project.locked["torch"], project.locked["torchvision"]) == ("2.14.1+cu126", "0.29.1+cu126")


@pytest.mark.slow
def test_a_package_that_limits_the_framework_gets_the_newest_build_that_it_allows(project, index):
    index.wheel("my-detector", "1.0", ["torch<2.8"])
    project.ask_for("my-detector")
    project.run("lock")
    assert framework_of(project.target) == "pytorch 2.7.1 cu126"
    project.change_manifest(gpus=["RTX 5090"])
    assert "no build of pytorch" in project.fails(3, "lock")


def test_windows_never_gets_the_cpu_wheel(project, index, makers):
    index.wheel("torch", "2.14.1", tag=WINDOWS)
    project.ask_for("torch", gpus=["GTX 1060"], driver="561.09", platforms=["windows"])
    assert "framework" in project.fails(3, "lock")
    project.change_manifest(sources=makers)
    project.run("lock")
    assert project.locked == {"torch": "2.14.1+cu126"} and "cudnn" in project.target["python"]["supplies"]


def test_a_locked_build_stays_until_it_is_upgraded(project, index):
    project.ask_for("torch<2.8")
    project.run("lock")
    project.run("add", "torch>=2", "tool")
    assert project.locked["torch"] == "2.7.1"
    project.run("lock", "--upgrade", "torch")
    assert project.locked["torch"] == "2.14.1"


def test_the_frameworks_libraries_come_first_and_none_is_fetched_twice(project, server, tmp_path):
    (tmp_path / "machine").mkdir()
    (tmp_path / "machine/libcudnn.so.9").write_text("another")
    project.ask_for("torch", libraries=["cudnn"])
    script = "import ctypes; ctypes.CDLL('libcudnn.so.9'); print(open('/proc/self/maps').read())"
    loaded = project.run(
        "run", "python", "-c", script, env={"LD_LIBRARY_PATH": str(tmp_path / "machine")}
    ).out
    assert f"{project.site}/nvidia/cudnn/lib/libcudnn.so.9" in loaded
    assert [path.parent.parent.name for path in project.folder.rglob("libcudnn.so*")] == ["cudnn"]
    server.requests.clear()
    other = project.colleague("other", tmp_path / "other store")
    other.run("sync")
    wheels = [path for path in server.requests if path.endswith(".whl")]
    assert len(wheels) == len(set(wheels)) == 3


def test_what_a_framework_lacks_comes_from_a_source(project, server, index):
    index.wheel("onnxruntime-gpu", "1.20.1", tag=LINUX)
    project.ask_for("onnxruntime-gpu==1.20.1", sources=nvidia_source(server, "12.4.1"))
    project.run("sync")
    assert {"cudart", "cublas", "cudnn", "cufft", "curand"} <= {
        archive["component"] for archive in project.target["archives"]
    }
    script = "import ctypes; ctypes.CDLL('libcudart.so'); print(open('/proc/self/maps').read())"
    assert f"{project.prefix}/envforge-run/libcudart.so.12" in project.run("run", "python", "-c", script).out


@pytest.mark.parametrize("keys", [{"libraries": ["nvcc"]}, {"trainer": True}])
def test_builds_get_the_frameworks_own_libraries_without_a_second_download(project, server, keys):
    project.ask_for("torch<2.8", sources=nvidia_source(server, "12.6.3"), **keys)
    project.run("lock")
    server.requests.clear()
    project.run("sync")
    assert len([path for path in server.requests if "cudnn" in path and not path.endswith("/")]) == 1
    own = project.site / "nvidia/cudnn/lib/libcudnn.so.9"
    assert (project.prefix / "lib/libcudnn.so").read_bytes() == own.read_bytes()
    assert (project.prefix / "bin/nvcc").exists()
    assert project.json("cache", "verify")["whole"]
    project.run("mirror", server.root / "mirror")


def test_a_second_framework_gets_only_the_libraries_that_the_first_lacks(project, server, index):
    index.wheel("onnxruntime-gpu", "1.20.1", tag=LINUX)
    project.ask_for("torch<2.8", "onnxruntime-gpu==1.20.1", sources=nvidia_source(server, "12.6.3"))
    project.run("lock")
    sources = {archive["component"]: archive["source"] for archive in project.target["archives"]}
    assert (sources["curand"], sources["cudnn"]) == ("nvidia", "wheel")


def test_wheels_for_another_cuda_do_not_take_the_place_of_the_frameworks(project, index):
    index.nvidia("nvidia-cudnn-cu11", "8.5.0.96", "cudnn", "libcudnn.so.8")
    index.nvidia("nvidia-cuda-runtime-cu11", "11.7.99", "cuda_runtime", "libcudart.so.11.0")
    others = ["nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cuda-runtime-cu11"]
    project.ask_for("torch", *others)
    assert "nvidia-cudnn-cu12 9.5.1.17 is left out" in project.run("sync").err
    assert project.target["cudnn"] == "9.24.0.43"
    assert [name in project.installed for name in others] == [True, False, True]
    project.run("sync", "--locked")
    project.change_manifest(**OLD_MACHINE)
    project.run("lock")
    assert (framework_of(project.target), project.target["cudnn"]) == ("pytorch 2.7.1 cu126", "9.5.1.17")


def test_a_limit_that_a_package_does_not_declare_is_added_and_owned(project, index):
    index.wheel("yolov5", "7.0.14", ["torch", "torchvision", "numpy"])
    for version in ("2.3.5", "2.4.0"):
        index.wheel("numpy", version)
    project.ask_for("yolov5", "torch>=2.14")
    project.run("lock")
    assert project.locked["numpy"] == "2.3.5"
    assert "envforge adds numpy<2.4, since yolov5" in project.fails(3, "add", "numpy==2.4.0")
