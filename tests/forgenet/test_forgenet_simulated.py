"""The unchanged CUDA device on the stand-ins in simulation/. Nothing here is evidence about a real GPU."""

import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from forgenet_support import (
    FORGENET,
    KERNELS,
    OWN_CONVOLUTIONS,
    ROOT,
    SIMULATED,
    SIMULATION,
    floats,
    kernels_in,
    run,
    smoke,
)

FLOAT_KERNELS = {
    kernel
    for name in ("channels", "elements", "learning", "sampling")
    for kernel in kernels_in(ROOT / f"kernels/{name}.cuh")
}

# Each with a driver and a cuDNN of its time, the GPU to use, and the maths that it has.
MACHINES = {
    "Pascal": ("6.1", "440.33.01", "7605", "10020", "100202", "0", {"fp32"}),
    "Turing": ("7.5", "440.33.01", "7605", "10020", "100202", "0", {"fp32", "fp16"}),
    "Turing with cuDNN 9": ("7.5", "575.57.08", "91002", "12090", "120902", "0", {"fp32", "fp16"}),
    "Ampere": ("8.6", "520.61.05", "8907", "11080", "111103", "0", {"fp32", "tf32", "fp16"}),
    "Blackwell": ("12.0", "580.95.05", "91900", "13000", "130100", "0", {"fp32", "tf32", "fp16", "bf16"}),
    "two GPUs": ("6.1,8.9", "575.57.08", "91002", "12090", "120902", "1", {"fp32", "tf32", "fp16", "bf16"}),
}


@pytest.fixture(params=MACHINES)
def machine(request):
    *values, index, maths = MACHINES[request.param]
    names = [f"FORGENET_SIM_{name}" for name in ("GPUS", "DRIVER", "CUDNN", "CUDNN_CUDA", "CUBLAS")]
    environment = dict(zip(names, values, strict=True))
    in_blocks = maths & {"fp16", "bf16"} if environment["FORGENET_SIM_CUDNN"].startswith("9") else set()
    return SimpleNamespace(environment=environment, choice=("-i", index), maths=maths, in_blocks=in_blocks)


@pytest.fixture
def staged(tmp_path):
    return shutil.copytree(SIMULATION, tmp_path / "dossier à part")


def test_every_kernel_is_listed_by_the_host():
    source = '#include "src/forgenet/cuda/kernel_names.h"\n#define NAME(name) name\nFN_KERNELS(NAME)\n'
    expanded = subprocess.check_output(["cpp", "-P"], input=source, text=True, cwd=ROOT)
    assert sorted(expanded.splitlines()[-1].split()) == sorted(KERNELS)


def test_device_and_numerics(machine):
    assert all(line["passed"] for line in run(SIMULATED, "check", "device", **machine.environment).lines)
    lines = run(SIMULATED, "check", "numerics", *machine.choice, **machine.environment).lines
    assert all(line["passed"] for line in lines)
    assert {line["math"] for line in lines} == machine.maths
    assert {line["math"] for line in lines if line["difference"] > 2e-5} == machine.maths - {"fp32"}
    assert {line["math"] for line in lines if line.get("tensor_cores")} == machine.maths - {"fp32", "bf16"}
    assert {line["math"] for line in lines if "NHWC" in line["shape"]} == machine.in_blocks
    assert {line["math"] for line in lines if line["op"].startswith("replayed")} == machine.in_blocks


def test_each_math_trains_like_the_cpu(project, machine):
    expected = project.train("-map")
    weights = floats(project.final)
    for math in machine.maths:
        words = ("-map", "-precision", math, *machine.choice)
        found = project.train(*words, program=SIMULATED, gpu=True, **machine.environment)
        tolerance = 1e-4 if math == "fp32" else 1e-2
        assert found.losses == pytest.approx(expected.losses, rel=tolerance)
        assert floats(project.final) == pytest.approx(weights, abs=tolerance)


def test_numerics_covers_every_operation():
    table = re.findall(r"\(\*(\w+)\)\(fn_device", (ROOT / "src/forgenet/device/device.h").read_text())
    compared = {line["op"].split()[0] for line in run(SIMULATED, "check", "numerics").lines}
    assert set(table) - compared == {
        "allocate",
        "release",
        "upload",
        "download",
        "wait",
        "send",
        "fetch",
        "await",
        "allocate_host",
        "release_host",
        "reserve_convolution",
        "convolve_with",
    }


def slow_if_narrow(kernel):
    """One shape of each kind stands for the others, which are slow to simulate."""
    return pytest.param(
        kernel,
        marks=[pytest.mark.full] * bool(re.match(r"narrow.*_(\d+_64|64_32)|.*stem.*_(mish|swish)", kernel)),
    )


@pytest.mark.parametrize("kernel", map(slow_if_narrow, KERNELS))
@pytest.mark.slow
def test_numerics_catches_a_fault_in_each_kernel(kernel):
    """With cuDNN 8 the check has no blocks, which makes it quicker."""
    cudnn = "8907" if kernel in FLOAT_KERNELS else "91002"
    machine = OWN_CONVOLUTIONS if re.search("narrow|direct|stem", kernel) else {"FORGENET_SIM_CUDNN": cudnn}
    lines = run(SIMULATED, "check", "numerics", "own", status=1, FORGENET_SIM_FAULT=kernel, **machine).lines
    assert not all(line["passed"] for line in lines)


@pytest.mark.parametrize(("gpu", "narrow_kernels"), [("9.0", 10), ("8.6", 3)])
def test_our_own_convolutions_agree_with_the_cpu_where_they_fit(tmp_path, gpu, narrow_kernels):
    log = tmp_path / "calls.log"
    machine = OWN_CONVOLUTIONS | {"FORGENET_SIM_GPUS": gpu, "FORGENET_SIM_LOG": str(log)}
    assert all(line["passed"] for line in run(SIMULATED, "check", "numerics", **machine).lines)
    assert len(set(re.findall(r"launch (narrow\w+)", log.read_text()))) == narrow_kernels


def test_a_nan_fails_numerics():
    lines = run(SIMULATED, "check", "numerics", status=1, FORGENET_SIM_FAULT="nan").lines
    failed = {
        (line["op"].removeprefix("replayed "), line["difference"]) for line in lines if not line["passed"]
    }
    assert failed == {("convolve_backward_kernel", None), ("block_backward kernel", None)}


def test_each_gpu_gets_its_own_verdict():
    lines = run(SIMULATED, "check", "device", status=1, FORGENET_SIM_GPUS="6.1,3.5,12.0").lines
    verdicts = [(line["index"], line["compute_capability"], line["passed"]) for line in lines]
    assert verdicts == [(0, "6.1", True), (1, "3.5", False), (2, "12.0", True)]
    assert "simulation" in lines[0]["name"]
    assert "209 (CUDA_ERROR_NO_BINARY_FOR_GPU): this program holds no code for this GPU" in lines[1]["detail"]


@pytest.mark.parametrize(
    ("fault", "cause"), [("sum_moments", "returned 0 where"), ("illegal-access", "error 700")]
)
def test_a_faulty_gpu(fault, cause):
    (line,) = run(SIMULATED, "check", "device", status=1, FORGENET_SIM_FAULT=fault).lines
    assert cause in line["detail"]


@pytest.mark.parametrize(
    ("code", "meaning"),
    [
        ("35", "older than"),
        ("100", "sees no GPU"),
        ("803", "differ in version"),
        ("12345", "refused the call"),
    ],
)
def test_a_driver_that_does_not_start(code, meaning):
    (line,) = run(SIMULATED, "check", "device", status=1, FORGENET_SIM_INIT_ERROR=code).lines
    assert f"CUDA error {code} " in line["error"]
    assert meaning in line["error"]


def test_a_build_without_gpu_code_says_so():
    (line,) = run(FORGENET, "check", "numerics", status=1, LD_LIBRARY_PATH=str(SIMULATION)).lines
    assert "built without GPU code" in line["error"]


def test_choosing_a_gpu():
    assert run(SIMULATED, "check", "numerics", "-i", "1", FORGENET_SIM_GPUS="3.5,6.1").lines
    assert "there is no GPU 1" in run(SIMULATED, "check", "numerics", "-i", "1", status=2).lines[0]["error"]


@pytest.mark.parametrize(("number", "version"), [("7605", "7.6.5"), ("8907", "8.9.7"), ("91002", "9.10.2")])
def test_versions(number, version):
    (line,) = run(SIMULATED, "check", "load", FORGENET_SIM_CUDNN=number).lines
    assert (line["cudnn"], line["cudnn_cuda"], line["cublas"], line["opencv"]) == (
        version,
        "12.9",
        "12.9.2",
        None,
    )


def test_only_the_programs_own_libraries_load(staged):
    shutil.copy(staged / "libcudnn_graph.so.9", staged / "libcudnn_future.so.9")
    (line,) = run(staged / "forgenet", "check", "load", LD_LIBRARY_PATH=str(SIMULATION)).lines
    loaded = {Path(path) for path in line["loaded"] if re.search("libcudnn|libcublas", path)}
    assert loaded == {*staged.glob("libcudnn*"), *staged.glob("libcublas*")}


@pytest.mark.parametrize("stem", ["libcudnn", "libcudnn_heuristic", "libcublas", "libcublasLt"])
def test_a_missing_library_is_not_taken_from_elsewhere(staged, stem):
    next(staged.glob(f"{stem}.so.*")).unlink()
    (line,) = run(staged / "forgenet", "check", "load", status=1, LD_LIBRARY_PATH=str(SIMULATION)).lines
    assert re.fullmatch(rf"{stem}\.so\.\S+ is missing from {re.escape(str(staged))}", line["error"])


def test_nvrtc_without_a_version_in_its_name_is_the_programs_own(staged):
    shutil.copy(staged / "libcudnn_graph.so.9", staged / "libnvrtc.so")
    (line,) = run(staged / "forgenet", "check", "load").lines
    names = [Path(path).name for path in line["loaded"]]
    assert str(staged / "libnvrtc.so") in line["loaded"]
    assert names.index("libnvrtc.so") < names.index("libcublasLt.so.12")


def test_a_damaged_library(staged):
    (staged / "libcudnn_ops.so.9").write_text("not a library")
    assert (
        "cannot load libcudnn_ops.so.9"
        in run(staged / "forgenet", "check", "load", status=1).lines[0]["error"]
    )


def test_a_preloaded_cudnn_is_refused(staged):
    other = SIMULATION / "libcudnn_graph.so.9"
    environment = {"LD_PRELOAD": str(other), "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}
    (line,) = run(staged / "forgenet", "check", "load", status=1, **environment).lines
    assert f"{other} was loaded from outside" in line["error"]


# The smaller memory has no room for the preferred algorithm's workspace.
@pytest.mark.parametrize("memory", ["4000000000", "950000"])
def test_training_and_map_agree_with_the_cpu(project, memory):
    project.edit("net.cfg", "channels=3", "channels=3\nresize_step=8")
    project.edit("net.cfg", "random=0", "random=1")
    expected = project.train("-map")
    weights = floats(project.final)
    found = project.train(
        "-map", program=SIMULATED, gpu=True, FORGENET_SIM_GPUS="6.1", FORGENET_SIM_MEMORY=memory
    )
    assert "on simulation" in found.errors
    assert found.losses == pytest.approx(expected.losses, rel=1e-4)
    assert floats(project.final) == pytest.approx(weights, abs=1e-4)
    assert found.out.split("detections_count")[1] == expected.out.split("detections_count")[1]


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"FORGENET_SIM_MEMORY": "20000"}, "the GPU is out of memory\nhint: raise subdivisions"),
        ({"FORGENET_SIM_FAULT": "illegal-access"}, "CUDA_ERROR_ILLEGAL_ADDRESS"),
        (
            {"FORGENET_SIM_FAULT": "no-algorithm", "FORGENET_SIM_CUDNN": "8907"},
            "cudnnConvolutionForward failed with CUDNN_STATUS_NOT_SUPPORTED",
        ),
        ({"FORGENET_SIM_FAULT": "nan"}, "iteration 4: the gradients were NaN"),
    ],
)
def test_a_fault_stops_training(project, environment, cause):
    assert cause in project.train(program=SIMULATED, gpu=True, status=1, **environment).errors
    assert not project.final.exists()


@pytest.mark.slow
@pytest.mark.unsanitized
def test_smoke_on_the_simulation(tmp_path):
    last = smoke(SIMULATED, tmp_path)[-1]
    assert "simulation" in last["device"]
    assert {"NHWC tensors through cuDNN's backend API", "graph replay"} <= set(last["covered"])
    assert ("bf16" in last["covered"]) == ("bf16" in last["math"])


@pytest.mark.full
def test_smoke_on_each_machine(tmp_path, machine):
    last = smoke(SIMULATED, tmp_path, *machine.choice, **machine.environment)[-1]
    assert ("fp16" in last["math"]) == ("fp16" in machine.maths)
    assert ("graph replay" in last["covered"]) == bool(machine.in_blocks)
