"""`verify` passes only on evidence, keeps the user's files, and writes reports that can be shared."""

import json
import sys
import xml.etree.ElementTree as ElementTree

import pytest
from darknet_job import write_job
from harness import not_under_wine
from machines import COMMON, NVML, play_driver
from redist import shared_library
from simulated import SIMULATION, failure, with_driver
from test_rehearsal import ALEXEYAB, JOB, MAP, progress, script, users_files

pytestmark = not_under_wine("its stand-ins are Linux scripts and libraries")

# The file gives the MiB in use and the load, for as long as the process that it names is alive.
METERS = """
static int meter(int which)
{
    int values[3] = {0};
    char process[32];
    FILE *file = fopen("%s", "r");
    if (!file) return 0;
    fscanf(file, "%%d %%d %%d", values, values + 1, values + 2);
    fclose(file);
    snprintf(process, sizeof process, "/proc/%%d/stat", values[0]);
    if (!(file = fopen(process, "r"))) return 0;
    fclose(file);
    return values[which];
}
int nvmlDeviceGetMemoryInfo(size_t i, unsigned long long *memory)
{ memory[0] = 6ull << 30; memory[2] = (unsigned long long)meter(1) << 20; return 0; }
int nvmlDeviceGetUtilizationRates(size_t i, unsigned *percent) { *percent = meter(2); return %d; }
"""
LOAD_DRIVER = "ctypes.CDLL('libcuda.so.1')\n"
WSL = {"WSL_DISTRO_NAME": "Ubuntu"}


@pytest.fixture
def job(project, no_gpu):
    write_job(project.folder)
    return project


def play_meters(project, load_status=0):
    """A GPU of 6 GiB. Gives the code by which a program takes memory and causes load on it."""
    folder = play_driver(project, {"NVIDIA GeForce RTX 3060": 86}, "575.57.08")
    source = COMMON % '{"NVIDIA GeForce RTX 3060", 86},' + (NVML % (0, "575.57.08")).replace(
        "MemoryInfo", "X"
    )
    source += METERS % (folder / "meters", load_status)
    (folder / "libnvidia-ml.so.1").write_bytes(shared_library("libnvidia-ml.so.1", source))
    write_job(project.folder)
    return lambda mib, load, owner="os.getpid()": (
        f"open({str(folder / 'meters')!r}, 'w').write('%d %d %d' % ({owner}, {mib}, {load})); time.sleep(1)\n"
    )


def command(project, body):
    return ["--expect", "mAP", "--", script(project, body, "train")]


@pytest.mark.parametrize(
    "loads, use, load_status, verdict, words",
    [
        (True, (900, 80), 0, "verified", "load rose to 80%"),
        (True, (0, 0), 0, "unconfirmed", "not seen to take any GPU memory"),
        (True, (300, 2), 0, "unconfirmed", "stayed nearly idle"),
        (True, (900, 80), 3, "unconfirmed", "does not report the GPU's load"),
        (True, (900, 80, "os.getppid()"), 0, "unconfirmed", "not seen to take any GPU memory"),
        (False, (900, 80), 0, "cpu-only", "not seen to load"),
    ],
)
@pytest.mark.slow
def test_a_command_is_verified_only_by_its_own_work(project, loads, use, load_status, verdict, words):
    body = LOAD_DRIVER * loads + play_meters(project, load_status)(*use) + "print('mAP')"
    options = ["--json", "--require-gpu", *command(project, body)]
    report = project.run("verify", *options, status=int(verdict != "verified")).json
    assert report["verdict"] == verdict and words in report["checks"][-1]["detail"]


@pytest.mark.parametrize("mib, verdict", [(900, "verified"), (0, "unconfirmed")])
def test_a_darknet_must_hold_gpu_memory(project, mib, verdict):
    body = LOAD_DRIVER + play_meters(project)(mib, 0) + progress(ALEXEYAB) + MAP
    report = project.json("verify", "--trainer", script(project, body), *JOB)
    assert report["verdict"] == verdict and (", on the GPU" in report["checks"][-1]["detail"]) == bool(mib)


def test_forgenet_is_known_to_be_on_the_gpu_without_nvmls_figures(project, tmp_path):
    write_job(project.folder)
    report = with_driver(project, tmp_path / "driver").json(
        "verify", "--trainer", SIMULATION / "forgenet", *JOB
    )
    assert ", on the GPU" in report["checks"][-1]["detail"]


def test_a_job_that_fills_the_gpu_fails_where_the_driver_would_spill(project):
    body = LOAD_DRIVER + play_meters(project)(
        "6100 if 'subdivisions=2' in open(sys.argv[4]).read() else 4000", 90
    )
    trainer = ["--trainer", script(project, body + progress(ALEXEYAB) + MAP), *JOB]
    report = project.json("verify", *trainer, status=1, env=WSL)
    assert report["findings"][0]["cause"] == "out-of-memory" and report["project"]["subdivisions"] == 4
    assert project.json("verify", *trainer)["verdict"] == "verified"


def test_the_estimate_decides_on_spilling_where_nvml_shows_nothing(project):
    play_meters(project)
    cfg = project.folder / "obj.cfg"
    cfg.write_text(cfg.read_text().replace("=32", "=8192"))
    trainer = script(project, LOAD_DRIVER + progress(ALEXEYAB) + MAP)
    _, cause, detail = failure(project, "--trainer", trainer, *JOB, env=WSL)
    assert cause == "out-of-memory" and "needs an estimated" in detail


@pytest.mark.parametrize(
    "lines, cause",
    [
        (["mAP 1", "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"], "out-of-memory"),
        (
            ["CUDA error: no kernel image is available for execution on the device", "mAP 0"],
            "arch-not-in-binary",
        ),
    ],
)
def test_a_known_failure_outweighs_the_pattern_and_the_status(job, lines, cause):
    assert failure(job, *command(job, f"print(*{lines}, sep='\\n')"))[1] == cause


@pytest.mark.slow
def test_a_command_that_raises_after_its_pattern_and_hangs_fails(job):
    body = "import threading; print('mAP'); threading.Thread(target=lambda: 1 / 0).start(); time.sleep(600)"
    assert "then raised an exception" in failure(job, *command(job, body))[2]


def test_what_a_training_survives_is_no_failure(job):
    lines = ["RuntimeError: No CUDA GPUs are available", "ERROR: the logger is offline", "mAP 1"]
    job.run("verify", *command(job, f"print(*{lines}, sep='\\n')"))


@pytest.mark.parametrize("name", ["obj.cfg", "obj.data", "train.txt"])
def test_a_file_that_darknet_cannot_read_does_not_pass_as_a_clean_copy(job, name):
    path = job.folder / name
    path.write_bytes(path.read_text().encode("utf-16"))
    _, cause, detail = failure(job, "--trainer", script(job, progress(ALEXEYAB) + MAP), *JOB)
    assert cause == "bad-config" and name in detail


@pytest.mark.parametrize("status", [0, 1])
def test_replaced_weights_are_kept_and_never_put_back(job, tmp_path, status):
    far = tmp_path / "drive/obj_last.weights"
    far.parent.mkdir()
    (job.folder / "far.data").write_text(f"backup = {far.parent}\n")
    for path in far, *(job.folder / name for name in ("best.pt", "last.pt", "same.pt", "chart.png")):
        path.write_text("earlier")
    body = f"""
for path in "best.pt", "chart.png", "new.weights", {str(far)!r}:
    open(path, "w").write("rehearsed")
os.remove("last.pt")
print("mAP")
sys.exit({status})"""
    output = job.run("verify", *command(job, body), "far.data", status=status).out
    assert "the earlier contents are in .envforge/kept-1" in output
    for path in far, job.folder / "best.pt", job.folder / "chart.png", job.folder / "new.weights":
        assert path.read_text() == "rehearsed"
    assert not (job.folder / "last.pt").exists()
    kept = {
        path.name: path.read_text() for path in (job.folder / ".envforge/kept-1").rglob("*") if path.is_file()
    }
    assert kept == dict.fromkeys(["best.pt", "last.pt", far.name], "earlier")


def test_what_the_user_saved_in_the_rehearsal_folder_is_kept(job):
    failure(job, "--trainer", script(job, "sys.exit(1)"), *JOB)
    (job.folder / ".envforge/rehearsal/rehearsal.backup/mine.weights").write_text("a week of training")
    assert "mine.weights" in job.run("verify", *command(job, "print('mAP')")).err
    kept = [path for path in (job.folder / ".envforge/kept").rglob("*") if path.is_file()]
    assert [path.read_text() for path in kept] == ["a week of training"]


def test_a_darknet_that_prints_a_known_failure_and_exits_0_fails(job):
    said = "print('CUDA Error: no kernel image is available for execution on the device')\n"
    trainer = script(job, progress(ALEXEYAB) + said + MAP)
    _, cause, detail = failure(job, "--trainer", trainer, *JOB)
    assert cause == "arch-not-in-binary" and "printed a known failure" in detail


def test_no_copies_stay_after_a_command_that_replaces_nothing(job):
    job.run("verify", *command(job, "print('mAP')"))
    assert not list(job.folder.glob(".envforge/kept-*"))


def test_a_report_is_not_written_over_another_file(job):
    before = users_files(job)
    assert "is not a report" in job.fails(2, "verify", "--html", "obj.cfg") and users_files(job) == before


@pytest.mark.parametrize("args", [["verify"], ["verify", "--time-limit", "soon"], ["setup", "--locked"]])
def test_an_error_leaves_no_green_report(job, args):
    reports = ["--junit", "junit.xml", "--html", "report.html"]
    job.run("verify", *reports, *command(job, "print('mAP')"))
    assert ElementTree.parse(job.folder / "junit.xml").find("testsuite").get("failures") == "0"
    job.fails(2, *args, *reports)
    assert ElementTree.parse(job.folder / "junit.xml").find("testsuite").get("failures") == "1"
    assert "<title>envforge verify: failed" in (job.folder / "report.html").read_text()


def test_reports_hold_nothing_private(job, tmp_path):
    home = tmp_path / "disk7/zquill"
    home.mkdir(parents=True)
    (tmp_path / "link").symlink_to(home)
    (home / "libcudnn.so.9").write_bytes(shared_library("libcudnn.so.9", "void _start_(void) {}"))
    said = f"{home}/train.py, run by zquill on rigseven with HF_TOKEN=hunter2: CUDA error: out of memory"
    arguments = command(job, f"ctypes.CDLL({str(home / 'libcudnn.so.9')!r}); sys.exit({said!r})")
    env = {"HOME": str(tmp_path / "link"), "USER": "zquill", "HOSTNAME": "rigseven"}
    out = job.run(
        "verify", "--json", "--junit", "r.xml", "--html", "r.html", *arguments, status=1, env=env
    ).out
    assert "~/libcudnn.so.9" in json.loads(out)["project"]["loaded"]
    for text in out, (job.folder / "r.xml").read_text(), (job.folder / "r.html").read_text():
        assert "~/train.py" in text
        assert [word for word in ("disk7", "zquill", "rigseven", "hunter2") if word in text] == []


def python_with(project, version, cuda):
    """Answers as the probe does in an interpreter that has this PyTorch, and no Paddle."""
    answers = [{"installed": True, "version": version, "cuda": cuda}, {"devices": []}]
    body = f"""
for answer in {answers} if sys.argv[2] == "pytorch" else [{{"installed": False}}]:
    print("envforge-probe", json.dumps(answer))"""
    return ["--python", script(project, body, "python")]


def test_the_installed_framework_must_be_the_manifests(no_gpu, served, redist):
    redist.publish_cudnn("9.1.0.70")
    served.change_manifest(trainer=False, framework="torch==2.4.1+cu124")
    served.run("lock")
    served.run("verify", *python_with(served, "2.4.1+cu124", "12.4"))
    served.run("verify", *python_with(served, "2.4.1", "12.4"))
    for other in ("2.5.1+cu124", "12.4"), ("2.4.1+cu118", "11.8"), ("2.4.1+cpu", None):
        _, cause, detail = failure(served, *python_with(served, *other))
        assert cause == "framework-mismatch" and other[0] in detail
    assert "the manifest asks for" in failure(served, "--python", sys.executable)[2]


def test_the_installed_framework_must_run_on_the_manifests_driver(no_gpu, served):
    served.change_manifest(trainer=False, driver="575.57.08")
    served.run("lock")
    served.run("verify", *python_with(served, "2.8.0+cu129", "12.9"))
    _, cause, detail = failure(served, *python_with(served, "2.9.0+cu130", "13.0"))
    assert cause == "driver-too-old" and "needs driver 580" in detail


def test_a_framework_that_sees_no_gpu_is_not_verified(project):
    play_meters(project)
    assert failure(project, *python_with(project, "2.4.1+cu124", "12.4"))[1] == "no-device"
