"""setup and verify on the real trainer, against the test double."""

import hashlib
import os
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from darknet_job import write_job
from harness import not_under_wine
from machines import play_pci_bus
from redist import shared_library
from simulated import FLEET, SIMULATION, build, failure, simulated_project, statuses, with_driver

pytestmark = not_under_wine("it builds with gcc, against simulated Linux libraries")

CRASH_IN_THE_TRAINER = """
extern char *program_invocation_short_name;
__attribute__((constructor)) static void crash(void)
{
    if (*program_invocation_short_name == 'f')
        __builtin_trap();
}
"""
CHECKS = ["files", "load", "arch", "device", "numerics", "train", "project"]


@pytest.fixture
def ready(tmp_path_factory, tmp_path):
    return simulated_project(tmp_path_factory, tmp_path)


@pytest.fixture
def job(ready):
    """The manifest names a job, so that the last check runs too."""
    write_job(ready.folder / "my job")
    ready.change_manifest(verify={"directory": "my job", "data": "obj.data", "cfg": "obj.cfg"})


@pytest.mark.parametrize(
    "gpus",
    [
        pytest.param("6.1", id="pascal"),
        pytest.param("8.6", id="ampere", marks=pytest.mark.full),
        pytest.param("12.0", id="blackwell", marks=pytest.mark.full),
    ],
)
def test_a_simulated_gpu_passes_every_check_and_is_not_called_verified(ready, job, gpus):
    report = ready.json("setup", "--require-gpu", status=1, env={"FORGENET_SIM_GPUS": gpus})
    assert report["verdict"] == "simulated" and report["map50"] >= 0.8
    assert statuses(report) == dict.fromkeys(CHECKS, "pass") and report["findings"] == []
    assert (report["built"], report["fetched"]) == (False, 0)
    assert report["project"]["evaluated"] and report["facts"]["compute_capability"] == gpus
    assert any("FP16" in phrase for phrase in report["covered"]) == (gpus != "6.1")
    for loaded in (report["loaded"], report["project"]["loaded"]):
        assert str(ready.bin / "libcudnn_cnn.so.9.10.2") in loaded


def test_several_gpus_must_sum_through_the_staged_nccl(tmp_path):
    ready = with_driver(build(tmp_path, beside_cudnn=["libnccl.so.2"]), tmp_path / "driver")
    two = {"FORGENET_SIM_GPUS": "6.1,6.1"}
    name, cause, detail = failure(ready, env=two | {"FORGENET_SIM_FAULT": "nccl-wrong"})
    assert (name, cause) == ("numerics", "wrong-results") and "an all-reduce over 2 GPUs" in detail
    # A later check fails on purpose, which saves the time of a whole smoke-train.
    report = ready.json("verify", status=1, env=two | {"FORGENET_SIM_FAULT": "nan-loss"})
    assert "NCCL 2.27.5 summed correctly over 2 GPUs" in report["checks"][4]["detail"]


@pytest.mark.slow
def test_two_gpus_pass_and_the_reports_name_them(ready, job):
    options = ["--junit", "out/junit.xml", "--html", "out/report.html"]
    report = ready.json("verify", *options, env={"FORGENET_SIM_GPUS": "8.6,12.0"})
    assert statuses(report) == dict.fromkeys(CHECKS, "pass") and len(report["gpus"]) == 2
    assert "on 2 GPUs" in report["checks"][3]["detail"]
    assert "not tried together, which needs `envforge add nccl`" in report["checks"][4]["detail"]
    assert report["lock_sha256"] == hashlib.sha256(ready.lock_path.read_bytes()).hexdigest()
    suite = ElementTree.parse(ready.folder / "out/junit.xml").find("testsuite")
    assert [case.get("name") for case in suite.iter("testcase")] == CHECKS and suite.get("failures") == "0"
    page = (ready.folder / "out/report.html").read_text()
    for fact in (report["lock_sha256"], report["gpus"][0], report["driver"]):
        assert fact in page and any(fact in entry.get("value") for entry in suite.iter("property"))
    assert page.count("data:image/png;base64,iVBOR") >= 3 and 'class="found' in page
    assert page.count("<polyline") >= 3 and "libcudnn_cnn.so" in page
    assert "<script" not in page and "http:" not in page and "https:" not in page


def test_without_a_gpu_the_verdict_says_so(no_gpu, ready):
    result = ready.run("verify", env={"FORGENET_SIM_GPUS": ""})
    assert "Verdict: cpu-only, mAP@0.5 " in result.out and "the GPU was not checked" in result.out
    assert "Your own trainer was not tested" in result.out


def test_a_changed_byte_is_found_and_repaired(ready):
    library = ready.bin / "libcudnn_ops.so.9"
    before, whole = library.stat(), library.read_bytes()
    library.chmod(0o644)
    library.write_bytes(whole[:-1] + b"x")
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    detail = "libcudnn_ops.so.9 differs from its copy in the locked cudnn"
    assert failure(ready) == ("files", "library-damaged", detail)
    ready.run("setup", "--repair", status=1, env={"FORGENET_SIM_CUDNN": "91900"})
    assert library.read_bytes() == whole


def test_a_missing_part_is_found_and_staged_again(ready):
    (ready.bin / "libcudnn_cnn.so.9").unlink()
    assert failure(ready) == ("files", "library-missing", "libcudnn_cnn.so.9 is not staged")
    assert ready.json("stage")["placed"] == ["libcudnn_cnn.so.9"]


def test_a_staged_file_that_never_answers_is_a_hang(ready):
    (ready.bin / "libcudnn_adv.so.9").unlink()
    os.mkfifo(ready.bin / "libcudnn_adv.so.9")
    assert failure(ready, "--time-limit", "1")[:2] == ("files", "hang")


def test_a_library_of_another_version_is_found(ready):
    detail = "cuDNN reports 9.19.0, and the lock has 9.10.2.21"
    assert failure(ready, env={"FORGENET_SIM_CUDNN": "91900"}) == ("load", "library-mixed", detail)


def test_another_cudnn_loaded_first_is_found(ready, tmp_path):
    other = shutil.copy(SIMULATION / "libcudnn_ops.so.9", tmp_path)
    name, cause, detail = failure(ready, env={"LD_PRELOAD": other})
    assert (name, cause) == ("load", "library-mixed") and other in detail


def test_a_crash_while_loading_is_a_finding(ready, tmp_path):
    (tmp_path / "crash.so").write_bytes(shared_library("crash.so", CRASH_IN_THE_TRAINER))
    name, cause, detail = failure(ready, env={"LD_PRELOAD": str(tmp_path / "crash.so")})
    assert (name, cause) == ("load", "crash") and "signal" in detail


FAULTS = {
    "no code for the GPU": ({"GPUS": "8.9,7.5"}, "arch", "arch-not-in-binary", "no code for capability 7.5"),
    "no code in cuDNN": ({"GPUS": "13.0"}, "arch", "cudnn-arch-unsupported", "no code for capability 13.0"),
    "a driver too old": ({"DRIVER": "470.82.01"}, "device", "driver-too-old", "this one is 470.82.01"),
    "module and library differ": ({"INIT_ERROR": "803"}, "device", "driver-mismatch", "differ in version"),
    "a wrong first kernel": ({"FAULT": "sum_moments"}, "device", "wrong-results", "GPU 0"),
    "a wrong kernel": ({"FAULT": "maxpool"}, "numerics", "wrong-results", "maxpool in fp32"),
    "a wrong algorithm": (
        {"FAULT": "forward-5"},
        "numerics",
        "wrong-results",
        "in tf32 (cuDNN's FFT_TILING)",
    ),
    "a wrong gradient": ({"FAULT": "no-learning"}, "numerics", "wrong-results", "differs from the CPU"),
    "an illegal access": ({"FAULT": "illegal-access"}, "device", "illegal-access", "700"),
    "a later illegal access": (
        {"FAULT": "illegal-access", "FAULT_IN": "numerics"},
        "numerics",
        "illegal-access",
        "700",
    ),
    "a crash": ({"FAULT": "crash", "FAULT_IN": "numerics"}, "numerics", "crash", "signal 11"),
    "memory exhausted": ({"MEMORY": "4000000"}, "train", "out-of-memory", "out of memory"),
    "a NaN loss": ({"FAULT": "nan-loss"}, "train", "loss-not-finite", "the loss is NaN"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_fault_is_caught_at_its_check_with_its_cause(ready, fault):
    settings, check, cause, words = FAULTS[fault]
    found = failure(ready, env={f"FORGENET_SIM_{name}": value for name, value in settings.items()})
    assert found[:2] == (check, cause) and words in found[2], found


def test_a_failed_build_keeps_the_old_program(ready):
    before = (ready.bin / "forgenet").read_bytes()
    ready.change_manifest(gpus=[*FLEET, "A100"])
    (ready.prefix.parent / "FAIL").touch()
    assert "stand-in nvcc: cannot compile" in ready.fails(6, "build")
    assert (ready.bin / "forgenet").read_bytes() == before


def test_verify_before_a_build_says_what_to_run(served):
    served.run("lock")
    assert "envforge setup" in served.fails(2, "verify")


@pytest.mark.slow
def test_a_hang_is_ended_at_the_time_limit(ready):
    env = {"FORGENET_SIM_FAULT": "hang", "FORGENET_SIM_FAULT_IN": "device"}
    assert failure(ready, "--time-limit", "5", env=env)[:2] == ("device", "hang")


def test_a_gpu_with_no_driver_fails_and_never_falls_back_to_the_cpu(no_gpu, ready, tmp_path):
    play_pci_bus(ready, [(0x10DE, 0x2684, 0x030000)])
    (tmp_path / "driver/libnvidia-ml.so.1").unlink()
    name, cause, detail = failure(ready, env={"FORGENET_SIM_GPUS": ""})
    assert (name, cause) == ("device", "no-device") and "RTX 4090 is present, but" in detail
