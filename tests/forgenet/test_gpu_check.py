"""The steps that tools/gpu-check.sh takes only with a GPU, on the simulation. It is no GPU result."""

import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest
from cli.test_nvrtc_build import NVRTC
from forgenet_support import ROOT
from harness import ENVFORGE
from redist import shared_library
from simulated import NVCC, SIMULATION, library_with_code

pytestmark = pytest.mark.full

WHEELS = "venv/lib/python3.12/site-packages/nvidia"
SIMULATED = "needs a real GPU; passed on a simulation"

# It claims to have PyTorch, and fails to run it.
PYTHON = """#!/bin/sh
case $2 in
*find_spec*) ;;
*sys.prefix*) cd "${0%/*}/.." && pwd ;;
*torch.empty*) ;;
*) exit 3 ;;
esac
"""
SANITIZER = """#!/bin/sh
while [ "$1" != --tool ]; do shift; done
[ "$2" = memcheck ] || { echo "========= Error: Device not supported."; exit 1; }
shift 2
FORGENET_SIM_FAULT=sum_moments exec "$@"
"""


def install_machine(root):
    """cuDNN is only among the wheels of a Python environment, as is usual beside PyTorch."""
    files = {
        "cuda/include/cuda_runtime_api.h": b"#define CUDART_VERSION 12090\n",
        "cuda/bin/nvcc": NVCC.encode(),
        "cuda/bin/compute-sanitizer": SANITIZER.encode(),
        "cuda/lib64/libcublas.so.12": (SIMULATION / "libcublas.so.12").read_bytes(),
        "cuda/lib64/libcublasLt.so.12": library_with_code("libcublasLt.so.12"),
        "cuda/lib64/libcudart.so.12": shared_library("libcudart.so.12"),
        "cuda/lib64/libnvrtc.so.12": shared_library("libnvrtc.so.12", NVRTC),
        "cuda/lib64/libnvrtc-builtins.so.12.9": shared_library("libnvrtc-builtins.so.12.9"),
        "cuda/bin/nvidia-smi": b"#!/bin/sh\necho 0\n",
        "venv/bin/python": PYTHON.encode(),
        f"{WHEELS}/cudnn/include/cudnn_version.h": (
            b"#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 10\n#define CUDNN_PATCHLEVEL 2\n"
        ),
        f"{WHEELS}/cudnn/lib/libcudnn_adv.so.9": library_with_code("libcudnn_adv.so.9"),
    }
    for folder, pattern in [(f"{WHEELS}/cudnn/lib", "libcudnn*"), ("driver", "*.so.1")]:
        files |= {f"{folder}/{path.name}": path.read_bytes() for path in SIMULATION.glob(pattern)}
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
        (root / name).chmod(0o755)
    return {
        **{name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"},
        "PATH": f"{root}/cuda/bin:{os.environ['PATH']}",
        "GPU_PYTHON": str(root / "venv/bin/python"),
        "LD_LIBRARY_PATH": str(root / "driver"),
        "GPU_PATIENCE": "10",
    }


def start_check(tmp_path, env):
    command = ["sh", ROOT / "tools/gpu-check.sh", tmp_path / "bundle.tar.gz", tmp_path / "check"]
    return subprocess.Popen(command, env=env)


def bundle(tmp_path, program):
    with tarfile.open(tmp_path / "bundle.tar.gz", "w:gz", compresslevel=1) as packed:
        packed.add(program, "envforge")


def packed_report(tmp_path):
    """The report, and the results in its two tables."""
    with tarfile.open(tmp_path / "check.tar.gz") as results:
        report = results.extractfile("report.md").read().decode()
    rows = re.compile(r"^\| (.*?) \| (.*?) \| [\d.]* \|$", re.MULTILINE)
    return report, *(dict(rows.findall(part)) for part in report.split("\n## Speed\n"))


def test_every_step_is_reached_and_reported(tmp_path):
    bundle(tmp_path, ENVFORGE)
    assert start_check(tmp_path, install_machine(tmp_path)).wait() == 1
    report, correctness, speed = packed_report(tmp_path)
    assert speed.pop("PyTorch's smoke-train under 10 s") == "not measured: none passed on a GPU"
    assert speed.pop("Smoke-train under 10 s") in ("met", "missed") and not speed, report
    assert correctness == {
        "This machine": "passed",
        "Verification, with the recipe that setup chooses": SIMULATED,
        "Every operation against the CPU": "passed",
        "A job to rehearse": "passed",
        "The project check, on forgenet": SIMULATED,
        "The project check, on PyTorch": "failed with status 1",
        "Building trainer-nvrtc": "passed",
        "Staging it": "passed",
        "Verification, with trainer-nvrtc": SIMULATED,
        "Provoked: a cuDNN part missing, in forgenet": "passed",
        "Provoked: the failures of a CUDA program": "skipped: nvcc did not build it",
        "Provoked: no memory, in forgenet": "passed",
        "Provoked: no memory, in PyTorch": "skipped: it did not fail on this machine",
        "Provoked: a bad class id, in PyTorch": "failed: the doctor found nothing, not bad-labels",
        "Memory beside the estimates": "failed with status 3",
        "compute-sanitizer: races": "skipped: compute-sanitizer does not support this GPU or sandbox",
        "compute-sanitizer: memory": "failed with status 1",
        "The benchmark": "failed with status 3",
    }, report
    assert set(re.findall(r'"op":.*"passed": *(\w+)', report)) == {"false"}


# The tests below are about the script alone, so small scripts play all that it runs.
SLOW_BUT_RIGHT = """#!/bin/sh
[ "$1" != host ] || exec echo '"found_by": "driver"'
bin=$2/.envforge/linux-$(uname -m)/bin
mkdir -p "$bin" && ln -s /bin/true "$bin/forgenet" && touch "$2/envforge.lock"
echo "  train  pass  mAP@0.5 0.9 in 31.5 s on a GPU"
"""
MISSES_ITS_TARGET = """#!/bin/sh
case $2 in *find_spec* | *sys.prefix*) ;; *) echo "0.5 x PyTorch; target 1.3, MISSED" ;; esac
"""
# One child leaves its session and its environment, and one its parent.
HANGS = """#!/bin/sh
[ "$1" = host ] || exit 1
setsid env -i sleep 600 &
echo $! >"$PIDS.part"
(setsid sleep 600 & echo $! >>"$PIDS.part")
mv "$PIDS.part" "$PIDS"
wait
"""
# The script's clock jumps past the first step's limit once that step has its children.
DATE = """#!/bin/sh
if [ -f "$PIDS" ]; then echo 1100; else echo 1000; fi
"""


def play(tmp_path, **scripts):
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    bundle(tmp_path, tmp_path / "envforge")
    settings = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PIDS": str(tmp_path / "pids")}
    return {**settings, "GPU_PARTS": "speed"}


def still_running(tmp_path):
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 2
    commands = [Path(f"/proc/{pid}/cmdline") for pid in pids]
    return [path for path in commands if path.exists() and path.read_bytes()]


def test_a_missed_speed_target_does_not_fail_the_check(tmp_path):
    assert (
        start_check(tmp_path, play(tmp_path, envforge=SLOW_BUT_RIGHT, python=MISSES_ITS_TARGET)).wait() == 0
    )
    report, _, speed = packed_report(tmp_path)
    assert report.startswith("# The GPU check passed")
    assert speed == {"Smoke-train under 10 s": "missed", "The benchmark": "missed"}


def test_a_step_out_of_time_leaves_no_children_and_the_next_runs(tmp_path):
    assert start_check(tmp_path, play(tmp_path, envforge=HANGS, date=DATE)).wait() == 1
    _, correctness, _ = packed_report(tmp_path)
    assert correctness["This machine"] == "failed: out of time" and not still_running(tmp_path)
    assert correctness["Verification, with the recipe that setup chooses"] == "failed with status 1"


def test_an_interrupted_check_leaves_its_archive_and_no_children(tmp_path):
    check = start_check(tmp_path, play(tmp_path, envforge=HANGS))
    while not (tmp_path / "pids").exists():
        assert check.poll() is None
        time.sleep(0.05)
    check.send_signal(signal.SIGTERM)
    assert check.wait() == 130 and not still_running(tmp_path)
    assert packed_report(tmp_path)[0].startswith("# The GPU check was interrupted")


@pytest.mark.parametrize(("math", "least", "most"), [("tf32", 3500, 4500), ("bf16", 1500, 2500)])
def test_measured_memory_stands_beside_the_estimate_for_its_precision(tmp_path, math, least, most):
    """The trainer takes 2000 MiB on top of the desktop's 300, and ends once that has been seen."""
    env = play(
        tmp_path,
        envforge=f'#!/bin/sh\nexec "{ENVFORGE}" "$@"\n',
        forgenet='#!/bin/sh\ntouch "$PIDS"\nwhile [ -f "$PIDS" ]; do sleep 0.05; done\n'
        f"echo '{json.dumps({'math': math})}'\n",
        **{"nvidia-smi": '#!/bin/sh\nif rm "$PIDS"; then echo 2300; else echo 300; fi\n'},
    )
    script = [sys.executable, ROOT / "tools/bench/gpu_memory.py", "envforge", "forgenet"]
    subprocess.run([*script, "--json", tmp_path / "memory.json"], env=env, check=True)
    rows = json.loads((tmp_path / "memory.json").read_text())["rows"]
    assert len(rows) == 6 and least < rows[2]["estimated_megabytes"] < most
    for ours, darknet in zip(rows[::2], rows[1::2], strict=True):
        assert ours["measured_megabytes"] == pytest.approx(2000 * 2**20 / 1e6)
        assert darknet["measured_megabytes"] is None
        assert 800 < ours["estimated_megabytes"] < darknet["estimated_megabytes"]
