"""The doctor on failures that real compilers, loaders and frameworks have here."""

import os
import subprocess

import pytest
from downloads import CACHE, conda_prefix
from harness import REPOSITORY
from wine import compile_for_windows

TOOLCHAIN = REPOSITORY / "build/toolchain/.envforge/linux-x86_64/prefix"
GXX = "bin/x86_64-conda-linux-gnu-g++"
GCC_15 = [f"{name}_linux-64=15" for name in ("gcc_impl", "gxx_impl", "libstdcxx-devel", "libgcc-devel")]
ASKS_FOR_A_GPU = r"""
#include <cstdio>
#include <cuda_runtime.h>
int main()
{
    int count;
    cudaError_t status = cudaGetDeviceCount(&count);
    std::fprintf(stderr, "CUDA Error: %s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
"""


def run(project, *command, **env):
    return subprocess.run(
        command,
        cwd=project.folder,
        env={"PATH": os.environ["PATH"], **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def findings(project, done):
    assert done.returncode
    (project.folder / "failure.log").write_text(done.stdout + (done.stderr or ""))
    return project.json("doctor", "failure.log", status=1)["findings"]


@pytest.fixture
def nvcc(project):
    if not TOOLCHAIN.exists():
        pytest.skip("needs `make need-toolchain`")
    (project.folder / "main.cu").write_text(ASKS_FOR_A_GPU)
    return lambda *flags, gcc=TOOLCHAIN: run(
        project, TOOLCHAIN / "bin/nvcc", "-ccbin", gcc / GXX, *flags, "main.cu"
    )


def test_a_gcc_that_is_too_new(project, nvcc):
    gcc = conda_prefix("gcc-15", *GCC_15, "sysroot_linux-64=2.28", "kernel-headers_linux-64")
    (finding,) = findings(project, nvcc("-c", gcc=gcc))
    assert finding["cause"] == "host-compiler-unsupported" and "g++-14" in finding["fix"]


@pytest.mark.parametrize(
    ("target", "says"), [("35", "CUDA 11.8 was the last"), ("110", "came with CUDA 13.0")]
)
def test_an_architecture_that_nvcc_lacks(project, nvcc, target, says):
    (finding,) = findings(project, nvcc("-c", "-gencode", f"arch=compute_{target},code=sm_{target}"))
    assert finding["cause"] == "arch-unsupported-by-toolkit" and says in finding["summary"]


def test_a_missing_library_and_then_no_driver(project, nvcc, no_gpu):
    built = nvcc("-cudart", "shared", "-o", "trainer")
    assert built.returncode == 0, built.stdout
    # The compiler wrote its own folder into the program, so the loader is told to ignore that.
    loader = ["/lib64/ld-linux-x86-64.so.2", "--inhibit-cache", "--inhibit-rpath", ""]
    (finding,) = findings(project, run(project, *loader, "./trainer"))
    assert (
        finding["cause"] == "library-missing" and "libcudart.so.12 belongs to CUDA 12.0 to" in finding["fix"]
    )

    # The runtime has one message for a driver that is old and for none. What nvidia-smi says decides.
    libraries = {"LD_LIBRARY_PATH": str(TOOLCHAIN / "lib")}
    undecided = findings(project, run(project, "./trainer", **libraries))
    assert {each["cause"] for each in undecided} == {"driver-too-old", "no-device"}
    assert all(each["certainty"] == "likely" and "nvidia-smi" in each["confirm"] for each in undecided)
    (finding,) = findings(project, run(project, "sh", "-c", "./trainer; nvidia-smi", **libraries))
    assert finding["cause"] == "no-device"


def test_a_missing_library_under_wine(project, wine):
    dll = compile_for_windows(project.folder / "cudnn64_8.dll", "int cudnnGetVersion(void) { return 0; }")
    source = "int cudnnGetVersion(void); int main(void) { return cudnnGetVersion(); }"
    program = compile_for_windows(project.folder / "darknet.exe", source, dll)
    dll.unlink()
    (finding,) = findings(project, wine.run(program))
    assert finding["cause"] == "library-missing" and finding["summary"] == "cudnn64_8.dll was not found."


@pytest.mark.full
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("import torch; torch.zeros(1).cuda()", "no-device"),
        ("import torch; torch.empty(1 << 45)", "host-memory"),
        ("import torch; torch.nn.functional.one_hot(torch.tensor([7]), 3)", "bad-labels"),
        ("import paddle; paddle.set_device('gpu')", "cpu-only-build"),
    ],
)
def test_frameworks(project, no_gpu, script, cause):
    python = CACHE / ("cpu-frameworks" if "paddle" in script else "frameworks") / "bin/python"
    if not python.exists():
        pytest.skip("needs `make need-frameworks need-peers`")
    assert findings(project, run(project, python, "-c", script))[0]["cause"] == cause
