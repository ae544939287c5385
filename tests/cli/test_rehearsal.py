"""The project check and the report files. With no manifest the other checks are skipped, which is quick."""

import shutil
import sys
import time
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from darknet_job import write_job
from harness import FORGENET_EXE, UNDER_WINE, not_under_wine, shown, snapshot
from redist import shared_library
from simulated import SIMULATION, failure, statuses, with_driver

FORGENET = shown(FORGENET_EXE if UNDER_WINE else SIMULATION / "forgenet")
JOB = ["--data", "obj.data", "--cfg", "obj.cfg"]
linux_only = not_under_wine("its stand-ins are Linux scripts and libraries")

ALEXEYAB = " {0}: 9.5, 9.5 avg loss, 0.001000 rate, 0.2 seconds, 8 images, -1.0 hours left"
HANK_AI = "\x1b[1m{0}\x1b[0m: loss=\x1b[36m9.5\x1b[0m, avg loss=9.5, rate=0.001, 8 images"
PJREDDIE = "{0}: 9.5, 9.5 avg, 0.001000 rate, 0.2 seconds, 8 images"
MAP = "print(' mean average precision (mAP@0.50) = 0.000000, or 0.00 %')"


@pytest.fixture
def job(project, no_gpu):
    write_job(project.folder)
    return project


@pytest.fixture
def gpu_job(project, tmp_path):
    write_job(project.folder)
    return with_driver(project, tmp_path / "driver")


def script(project, body, name="darknet"):
    path = project.folder / name
    path.write_text(f"#!{sys.executable}\nimport ctypes, json, os, sys, time\n{body}\n")
    path.chmod(0o755)
    return f"./{name}"


def progress(form):
    return f"for i in 1, 2, 3: print({form!r}.format(i))\n"


def users_files(project):
    return {name: data for name, data in snapshot(project.folder).items() if not name.startswith(".envforge")}


def test_forgenet_reaches_map_and_nothing_of_the_users_changes(job):
    before = users_files(job)
    report = job.json("verify", "--trainer", FORGENET, *JOB)
    assert report["verdict"] == "cpu-only" and report["project"]["evaluated"] and report["map50"] is None
    assert [name for name, status in statuses(report).items() if status != "skipped"] == ["project"]
    assert (
        "3 iterations at 32 x 32, mini-batch 4, on the CPU, and reached mAP" in report["checks"][-1]["detail"]
    )
    assert users_files(job) == before and not (job.folder / ".envforge/rehearsal").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(job, encoding):
    for name in ("obj.cfg", "obj.data", "train.txt"):
        path = job.folder / name
        path.write_bytes(path.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    assert job.json("verify", "--trainer", FORGENET, *JOB)["project"]["evaluated"]


@linux_only
def test_a_trainer_that_overwrites_all_that_it_is_given_harms_only_copies(job, tmp_path):
    outside = write_job(tmp_path / "elsewhere")
    (job.folder / "train.txt").write_text(f"obj/0.png\n{outside}/obj/1.png\n../elsewhere/obj/2.png\n")
    vandal = """
data = dict(line.split("=") for line in open(sys.argv[3]).read().split())
assert open(sys.argv[4]).read().splitlines()[1:3] == ["batch=8", "subdivisions=2"]
images = open(data["train"]).read().splitlines()
assert len(images) == 3
for path in [*sys.argv[3:6], data["names"], *images, *(image[:-3] + "txt" for image in images)]:
    open(path, "r+").write("spoilt")
for path in data["backup"] + "/obj_final.weights", "chart.png", "bad.list":
    open(path, "w").write("new")
"""
    trainer = script(job, vandal + progress(ALEXEYAB) + MAP)
    before = users_files(job), snapshot(outside)
    job.run("verify", "--trainer", trainer, *JOB, "--weights", "backup/obj_final.weights")
    assert (users_files(job), snapshot(outside)) == before


@linux_only
def test_a_fork_finds_its_labels_when_another_copy_lies_beside_the_images(job):
    for folder in "images", "labels":
        shutil.copytree(job.folder / "obj", job.folder / folder)
    listed = job.folder / "train.txt"
    listed.write_text(listed.read_text().replace("obj/", "images/"))
    reader = """
for image in open("rehearsal.train").read().splitlines():
    assert open(image.replace("images/", "labels/")[:-3] + "txt").read()
"""
    trainer = script(job, reader + progress(ALEXEYAB) + MAP)
    assert job.json("verify", "--trainer", trainer, *JOB)["project"]["evaluated"]


@linux_only
@pytest.mark.parametrize("form", [ALEXEYAB, HANK_AI])
def test_a_fork_with_map_must_reach_it(job, form):
    assert job.json("verify", "--trainer", script(job, progress(form) + MAP), *JOB)["project"]["evaluated"]
    assert "without reaching mAP" in failure(job, "--trainer", script(job, progress(form)), *JOB)[2]


@linux_only
def test_a_fork_without_map_is_said_to_be_untested_in_that(job):
    out = job.run("verify", "--trainer", script(job, progress(PJREDDIE)), *JOB).out
    assert "it has no -map, so evaluation was not tested" in out and "Evaluation was not tested" in out


@linux_only
@pytest.mark.parametrize(
    "body, cause, words",
    [
        ("print('Goodbye')", "unknown", "ended without training\nGoodbye"),
        (progress(ALEXEYAB.replace("9.5", "-nan")) + MAP, "loss-not-finite", "at iteration 1"),
        ("ctypes.string_at(0)", "crash", "signal 11"),
        (
            "sys.exit('CUDA Error: no kernel image is available for execution on the device')",
            "arch-not-in-binary",
            "status 1",
        ),
    ],
)
def test_a_trainers_failure_gets_its_cause(job, body, cause, words):
    found = failure(job, "--trainer", script(job, body), *JOB)
    assert found[:2] == ("project", cause) and words in found[2]


@linux_only
def test_a_crash_after_the_final_weights_is_mentioned_and_forgiven(job):
    body = progress(PJREDDIE) + "print('Saving weights to a_final.weights'); ctypes.string_at(0)"
    assert "it crashed at exit" in job.run("verify", "--trainer", script(job, body), *JOB).out


@linux_only
def test_what_a_c_program_printed_before_its_crash_is_kept(job):
    body = "os.execv('/usr/bin/perl', ['perl', '-e', 'print qq(last words\\n); kill 9, $$'])"
    assert failure(job, "--trainer", script(job, body), *JOB)[2].endswith("last words")


@linux_only
def test_a_hung_trainer_is_ended_with_its_children(job, tmp_path):
    body = f"""
if not os.fork():
    open({str(tmp_path / "child")!r}, "w").write(str(os.getpid()))
time.sleep(600)"""
    assert failure(job, "--trainer", script(job, body), *JOB, "--time-limit", "3")[1] == "hang"
    status = Path(f"/proc/{(tmp_path / 'child').read_text()}/stat")
    for _ in range(100):
        if not status.exists() or ") Z " in status.read_text():
            return
        time.sleep(0.1)
    pytest.fail("the trainer's child is still running")


@linux_only
@pytest.mark.parametrize("largest, smallest", [(3, 4), (1, 8), (0, None)])
def test_the_smallest_subdivisions_that_fit_are_found(job, largest, smallest):
    body = f"""
subdivisions = int(open(sys.argv[4]).read().split("subdivisions=")[1].split()[0])
if 8 // subdivisions > {largest}:
    sys.exit("CUDA Error: out of memory")
"""
    report = job.json("verify", "--trainer", script(job, body + progress(ALEXEYAB) + MAP), *JOB, status=1)
    assert report["findings"][0]["cause"] == "out-of-memory" and report["project"]["subdivisions"] == smallest
    assert (f"set subdivisions={smallest} in" if smallest else "lower width and height") in report["next"]


@linux_only
def test_a_trainer_that_reuses_its_training_workspace_for_map_is_caught(gpu_job):
    trainer = ["--trainer", SIMULATION / "stale_darknet", *JOB]
    check, cause, detail = failure(gpu_job, *trainer)
    assert (check, cause) == ("project", "eval-bad-param") and "CUDNN_STATUS_BAD_PARAM" in detail
    cfg = gpu_job.folder / "obj.cfg"
    cfg.write_text(cfg.read_text().replace("subdivisions=2", "subdivisions=8"))
    assert gpu_job.json("verify", *trainer)["verdict"] == "simulated"


@linux_only
def test_forgenet_on_a_small_gpu_gets_the_subdivisions_that_fit(gpu_job):
    cfg = gpu_job.folder / "obj.cfg"
    cfg.write_text(cfg.read_text().replace("=32", "=256").replace("subdivisions=2", "subdivisions=1"))
    verify, env = ["verify", "--trainer", FORGENET, *JOB], {"FORGENET_SIM_MEMORY": "12000000"}
    fitting = gpu_job.json(*verify, status=1, env=env)["project"]["subdivisions"]
    assert fitting in (2, 4, 8)
    cfg.write_text(cfg.read_text().replace("subdivisions=1", f"subdivisions={fitting}"))
    assert gpu_job.json(*verify, env=env)["verdict"] == "simulated"


@linux_only
def test_a_trainer_that_leaves_the_gpu_idle_fails(gpu_job):
    assert (
        failure(gpu_job, "--trainer", script(gpu_job, progress(ALEXEYAB) + MAP), *JOB)[1] == "cpu-only-build"
    )


@linux_only
def test_what_a_trainer_loads_is_listed_and_two_cudnns_are_a_fault(job, tmp_path):
    paths = [tmp_path / "old/libcudnn.so.8", tmp_path / "new/libcudnn_ops.so.9"]
    for path in paths:
        path.parent.mkdir()
        path.write_bytes(shared_library(path.name, "__attribute__((constructor)) void start(void) {}"))
    loads = [f"ctypes.CDLL({str(path)!r})\n" for path in paths]
    out = job.run("verify", "--trainer", script(job, loads[0] + progress(ALEXEYAB) + MAP), *JOB).out
    assert f"loaded {paths[0]}" in out
    _, cause, detail = failure(job, "--trainer", script(job, "".join(loads) + progress(ALEXEYAB) + MAP), *JOB)
    assert cause == "library-mixed" and all(str(path) in detail for path in paths)


@linux_only
def test_two_folders_are_a_fault_only_if_their_cudnns_differ(job, tmp_path):
    def write(path, release):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(
            shared_library(path.name, f"__attribute__((constructor)) void v{release}(void) {{}}")
        )

    wheel, staged = tmp_path / "wheel/libcudnn.so.9", tmp_path / "staged/libcudnn_graph.so.9"
    write(wheel, 95)
    write(staged, 95)
    staged.with_name(wheel.name).write_bytes(wheel.read_bytes())
    loads = f"ctypes.CDLL({str(wheel)!r})\nctypes.CDLL({str(staged)!r})\n"
    trainer = ["--trainer", script(job, loads + progress(ALEXEYAB) + MAP), *JOB]
    out = job.run("verify", *trainer).out
    assert f"loaded {wheel}" in out and f"loaded {staged}" in out
    write(wheel, 91)
    assert failure(job, *trainer)[1] == "library-mixed"


@linux_only
def test_a_command_must_reach_its_pattern(job):
    command = ["--expect", r"mAP \d", "--", sys.executable, "-c"]
    assert job.run("verify", *command, "print('mAP 1')").out.count("reached mAP") == 1
    assert "no line matched" in failure(job, *command, "print('mAP soon')")[2]
    assert "status 3" in failure(job, *command, "print('mAP 1'); exit(3)")[2]


@linux_only
@pytest.mark.slow
def test_a_command_that_goes_on_is_interrupted_after_its_pattern(job):
    body = """
try:
    print("10% mAP", end="\\r", file=sys.stderr, flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    open("tidied", "w")"""
    assert "was then stopped" in job.run("verify", "--expect", "mAP", "--", script(job, body)).out
    assert (job.folder / "tidied").exists()


@linux_only
def test_reports_keep_text_as_text_and_credentials_out(job):
    nasty = "<script>alert('&')</script> ]]> \x07\x1b[2J https://me:hunter2@example.org/x"
    trainer = script(job, f"sys.stdout.buffer.write({nasty.encode()!r} + b'\\xff'); sys.exit(1)")
    options = [
        "--junit",
        "junit.xml",
        "--html",
        "report.html",
        "--expect",
        "x",
        "--",
        trainer,
        "--token=hunter2",
    ]
    result = job.run("verify", *options, status=1)
    page, junit = ((job.folder / name).read_text() for name in ("report.html", "junit.xml"))
    assert "<script>alert('&')</script> ]]>" in ElementTree.fromstring(junit).find(".//failure").get(
        "message"
    )
    assert "<script" not in page and "&lt;script&gt;" in page
    assert not any("hunter2" in text or "\x1b" in text for text in (page, junit, result.out, result.err))


def test_junit_fails_where_a_gpu_was_required(job):
    job.run("verify", "--trainer", FORGENET, *JOB, "--require-gpu", "--junit", "junit.xml", status=1)
    suite = ElementTree.parse(job.folder / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("8", "1", "6")


@pytest.mark.parametrize(
    "args, words",
    [
        (["--trainer", "darknet"], "--trainer needs --data"),
        (["--data", "obj.data"], "--data needs --cfg"),
        (JOB, "no trainer is named"),
        (["--trainer", "./absent", *JOB], "there is no program at"),
        (["--trainer", FORGENET, "--data", "obj.cfg", "--cfg", "obj.data"], "obj.cfg:1"),
        (["--trainer", "./darknet detector train", *JOB], 'no program named "./darknet ..."'),
        (["--expect", "x", "--", "python tools/train.py"], 'no program named "python ..."'),
        (["--expect", "x", "--", "python train.py --token=secret"], 'no program named "python ..."'),
        (["--trainer", FORGENET, *JOB, "--weights", "none"], "there is no weights file"),
        (["--expect", "x"], "--expect needs a command"),
        (["--expect", "(", "--", "true"], "parenthesis"),
        (["true"], "needs --expect"),
        (["--time-limit", "soon"], "--time-limit"),
        (["--html", "obj"], "is a folder"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(job, args, words):
    error = job.run("verify", "--json", *args, status=2).json["error"]
    assert words in error["message"] and error["hint"]


def test_a_refusal_by_forgenet_names_the_users_file_and_gives_its_advice(job):
    report = job.json("verify", "--trainer", FORGENET, *JOB, "--weights", "obj.data", status=1)
    assert "error: obj.data: this is not a Darknet .weights file" in report["checks"][-1]["detail"]
    assert "the download was complete" in report["next"]


def test_a_key_without_a_value_is_left_to_the_trainer(job):
    cfg = job.folder / "obj.cfg"
    cfg.write_text(cfg.read_text().replace("[net]", "[net]\nmosaic="))
    assert job.json("verify", "--trainer", FORGENET, *JOB)["project"]["evaluated"]


@linux_only
@pytest.mark.parametrize("given, copied", [(800, 2), (1, 1)])
def test_layers_that_are_held_at_first_learn_within_the_rehearsal(job, given, copied):
    cfg = job.folder / "obj.cfg"
    cfg.write_text(cfg.read_text().replace("[yolo]", f"stopbackward={given}\n[yolo]", 1))
    body = f"assert 'stopbackward={copied}' in open(sys.argv[4]).read().split()\n"
    job.run("verify", "--trainer", script(job, body + progress(ALEXEYAB) + MAP), *JOB)


def test_swapped_files_are_said_to_be_so(job):
    swapped = ["--data", "obj.cfg", "--cfg", "obj.data"]
    assert "looks like a cfg" in job.fails(2, "verify", "--trainer", FORGENET, *swapped)


def test_a_missing_image_is_named_with_its_line(job):
    (job.folder / "obj/2.png").unlink()
    assert "train.txt:3: there is no image" in job.fails(2, "verify", "--trainer", FORGENET, *JOB)


@linux_only
def test_a_manifest_without_the_bundled_trainer_rehearses_inside_its_environment(no_gpu, served):
    probe = "import os; print('home is', os.environ['CUDA_HOME'])"
    served.change_manifest(trainer=False)
    served.run("lock")
    locked = served.lock_path.read_bytes()
    assert "nothing to verify with" in served.fails(2, "verify")
    served.change_manifest(verify={"command": [sys.executable, "-c", probe], "expect": r"home is .*prefix"})
    assert statuses(served.json("verify"))["project"] == "pass" and served.lock_path.read_bytes() == locked


@linux_only
def test_a_named_python_must_have_a_framework(job):
    assert failure(job, "--python", sys.executable)[1] == "framework-missing"


@linux_only
def test_a_run_in_which_every_check_is_skipped_fails(no_gpu, served, redist):
    redist.publish_cudnn("9.1.0.70")
    served.change_manifest(trainer=False, framework="torch 2.4.1+cu124")
    served.run("lock")
    _, cause, detail = failure(served)
    assert cause == "framework-missing" and "pytorch was not tested: it is not installed" in detail
