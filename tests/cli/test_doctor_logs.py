"""`envforge doctor LOG`: the cause, the facts and the fix, however the log was saved."""

import gzip
import json
import random
import re
import subprocess
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import REPOSITORY, SHARED, not_under_wine

PAGE = 1 << 16
RULES = sorted((REPOSITORY / "manifests/doctor").glob("*.json"))
RANKS = ("root", "direct", "indirect", "vague", "warned", "guessed", "generic", "unexplained")
ORDINARY = (
    b"v3 (iou loss, Normalizer: (iou: 0.07, obj: 1.00, cls: 1.00) Region 30 Avg (IOU: 0.712), count: 3\n"
    b" 1207: 0.831169, 0.674900 avg loss, 0.001000 rate, 4.804868 seconds, 77248 images, 3.87 hours left\n"
    b"\r      7/100      2.41G      1.412      2.903      1.388         41        640: 120/120\n"
)
OUT_OF_MEMORY = b"RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
many_runs = not_under_wine("starting the program hundreds of times is slow under Wine")
# What the first finding must say for each report in ../shared, if its fix is to do what solved that report.
CURES = {
    "container-ptx-newer-than-driver": ["the host's driver", "CUDA 11.4 or older"],
    "darknet-class-id-out-of-range": ["Number the classes from 0"],
    "darknet-compute30-removed": ["Delete that target"],
    "darknet-compute89-old-nvcc": ["CUDA 11.8 or later"],
    "darknet-copied-to-older-gpu": ["code=sm_75"],
    "darknet-device-flags-bug": ["git pull"],
    "darknet-map-bad-param": ["hank-ai", "without -map"],
    "darknet-mosaic-without-opencv": ["OPENCV=1", "mosaic=0"],
    "darknet-msvc-stale-cuda9-header": ["Take the CUDA 9.0 folder out"],
    "darknet-no-forward-algo": ["Raise subdivisions"],
    "darknet-notebook-no-gpu": ["GPU runtime"],
    "darknet-windows-dll": ["CUDNN=0"],
    "darknet-windows-driver-385": ["driver to 411.31"],
    "darknet-zlibwapi": ["64-bit zlibwapi.dll"],
    "fcos-gcc7-cuda9": ["-ccbin g++-6"],
    "jetson-xavier-no-kernel": ["JetPack", "torchvision", "7.2"],
    "mmdet-no-mmcv-ext": ["mim install", "mmcv-full"],
    "nvml-half-upgraded-driver": ["finish or redo the driver's upgrade"],
    "onnxruntime-pascal-cudnn914": ["--cudnn 9.10"],
    "paddle-batch-too-large": ["Halve the batch size"],
    "paddle-cublas-error-126": ["cublas64_11.dll", "PATH"],
    "paddle-illegal-address": ["2.4.2"],
    "paddle-one-hot-class-count": ["num_classes"],
    "paddle-rtx5070ti-wheel": ["paddlepaddle-gpu==3.", "/cu129/"],
    "paddle-two-cudnn-copies": ["take the other copies out"],
    "tensorflow-kernel-vs-dso": ["Restart the machine"],
    "tensorflow-odapi-older-cudnn": ["Put cuDNN 8.1.0"],
    "tensorrt-magic-tag": ["trtexec", "metadata"],
    "ultralytics-cpu-wheel": ["pip uninstall -y torch torchvision", "/whl/cu12"],
    "ultralytics-rtx5090-cu124": ["torch==2.7", "/whl/cu128"],
    "ultralytics-wsl-pinned-memory": ["PIN_MEMORY=False"],
    "yolov5-colab-t4-inplace": ["git pull"],
    "yolov5-ddp-watchdog": ["timeout="],
    "yolov5-falls-back-to-cpu": ["Update the NVIDIA driver", "/whl/cu101"],
    "yolov7-indices-device": ["utils/loss.py", "PyTorch 1.12.1"],
    "yolov7-paging-file": ["Enlarge the paging file"],
    "yolov8-plan-failed-warning": [],
}


@dataclass
class Case:
    name: str
    log: bytes
    causes: list
    facts: dict
    says: list = field(default_factory=list)


def own_cases():
    text = Path(__file__).with_name("doctor_logs.txt").read_text(encoding="utf-8")
    for block in text.split("\n=== ")[2:]:
        header, log = block.split("\n", 1)
        name, cause, *pairs = re.split(r": |; ", header)
        pairs = [pair.split("=", 1) for pair in pairs]
        facts = {key: value for key, value in pairs if key != "says"}
        yield Case(name, log.encode() + b"\n", [cause], facts, [v for key, v in pairs if key == "says"])


def shared_cases():
    if not (SHARED / "cases/field").is_dir():
        pytest.skip("needs the crash logs in ../shared")
    for path in sorted([*SHARED.glob("cases/logs/*.log"), *SHARED.glob("cases/field/*.log")]):
        label = json.loads(path.with_suffix(".json").read_text())
        accepted = [label["cause"], *label["also_acceptable"]]
        yield Case(path.stem, path.read_bytes(), accepted, label["facts"], CURES[path.stem])


def by_line(change):
    def changed(log):
        return "".join(f"{new}\n" for line in log.decode().split("\n") for new in change(line)).encode()

    return changed


def cut(line, width):
    return [line[start : start + width] for start in range(0, len(line) or 1, width)]


timestamped = by_line(lambda line: [f"2025-03-01T12:00:07.1234567Z {line}"])
hard_wrapped = by_line(lambda line: cut(line, 80))
SAVED = {
    "as it is": lambda log: log,
    "UTF-16": lambda log: log.decode().replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian, unmarked": lambda log: f" {log.decode()}".encode("utf-16-be"),
    "timestamps": timestamped,
    "cut at 80": hard_wrapped,
    "cut at 80 bytes": lambda log: b"\n".join(part for line in log.split(b"\n") for part in cut(line, 80)),
    "wrapped at words": by_line(lambda line: textwrap.wrap(line, 80)),
    "cut, then timestamps": lambda log: timestamped(hard_wrapped(log)),
    "timestamps, then cut": lambda log: hard_wrapped(timestamped(log)),
    "coloured, bare CR": lambda log: re.sub(rb"(?<= )(\w+)", b"\x1b[1;31m\\1\x1b[0m", log).replace(
        b"\n", b"\r"
    ),
    "in ordinary output": lambda log: ORDINARY * 400 + log + b"\n" + ORDINARY * 400,
}


def diagnose(project, log, *options):
    (project.folder / "train.log").write_bytes(log)
    process = project.start("doctor", "train.log", "--json", *options)
    out, err = process.communicate(timeout=600)
    assert process.returncode in (0, 1), err
    result = json.loads(out)
    assert process.returncode == bool(result["findings"])
    return result


def causes(result):
    return [finding["cause"] for finding in result["findings"]]


def faults(project, case, saved):
    result = diagnose(project, saved(case.log))
    first = next(iter(result["findings"]), None)
    if (first["cause"] if first else "none") not in case.causes:
        yield f"{case.name}: {causes(result)}"
    for key, value in case.facts.items():
        if result["facts"].get(key) != value:
            yield f"{case.name}: {key} is {result['facts'].get(key)}"
    for finding in result["findings"]:
        if not (finding["summary"] and finding["fix"] and finding["evidence"]):
            yield f"{case.name}: incomplete {finding}"
        if finding["fix_certainty"] == "likely" and not finding["confirm"]:
            yield f"{case.name}: nothing would confirm {finding['cause']}"
    for text in case.says if first else []:
        if text not in f"{first['summary']} {first['fix']}":
            yield f"{case.name}: no {text!r} in {first['summary']} {first['fix']}"


def check(project, cases, saved):
    assert [fault for case in cases for fault in faults(project, case, saved)] == []


@many_runs
def test_each_kind_of_log(project):
    check(project, own_cases(), SAVED["as it is"])


@many_runs
@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.slow
def test_reports_however_saved(project, saved):
    check(project, shared_cases(), SAVED[saved])


@pytest.mark.parametrize("saved", SAVED)
def test_a_banner_however_saved(project, saved):
    check(project, [next(own_cases())], SAVED[saved])


@pytest.mark.full
@pytest.mark.parametrize("saved", SAVED)
def test_each_kind_of_log_however_saved(project, saved):
    cases = list(own_cases())
    if saved == "in ordinary output":
        cases = [case for case in cases if not case.name.startswith("at the end")]
        for case in cases:
            case.facts.pop("framework", None)
    check(project, cases, SAVED[saved])


@pytest.mark.full
def test_reports_inside_100_megabytes(project):
    half = ORDINARY * (50_000_000 // len(ORDINARY))
    check(project, shared_cases(), lambda log: half + log + b"\n" + half)


@many_runs
@pytest.mark.parametrize("filler", [b"0.5 0.25\n", b"0.5 0.25 "], ids=["lines", "one line"])
def test_a_message_is_seen_wherever_a_page_ends(project, filler):
    harmless = (
        b" Plan failed with a cudnnException: Descriptor Failed cudnn_status: CUDNN_STATUS_NOT_SUPPORTED "
    )
    for edge in (PAGE - 8192, PAGE - 6144, PAGE - 4096, PAGE):
        for place in (edge - 70, edge - 20, edge):
            before, after = (filler * PAGE)[:place], filler * 9000
            assert causes(diagnose(project, before + OUT_OF_MEMORY[:-1] + after)) == ["out-of-memory"], place
            assert causes(diagnose(project, before + harmless + after)) == [], place


def test_every_pattern_compiles(project):
    """The rules' own text holds every pattern's literal part, and a pattern that does not compile aborts."""
    assert causes(diagnose(project, b"".join(path.read_bytes() for path in RULES)))


def names_in(entry, *texts):
    terms = [term for condition in entry.get("when", []) for term in condition.split(" or ")]
    tested = {term.lstrip("!").split()[0] for term in terms}
    return tested | set(re.findall(r"\{(\w+)\}", " ".join([*terms, *texts])))


def test_rules_refer_only_to_what_exists():
    documents = [json.loads(path.read_text(encoding="utf-8")) for path in RULES]
    text = json.dumps(documents)
    entries = [
        entry for doc in documents for key in ("facts", "signs", "rules") for entry in doc.get(key, [])
    ]
    signs = {entry["sign"] for entry in entries if "sign" in entry}
    derived = re.findall(
        r'\{"(\w+)", (?:NULL,|\.derive)', (REPOSITORY / "src/envforge/doctor/log_derive.c").read_text()
    )
    names = signs | {*derived, *re.findall(r"\(\?<(\w+)>", text)}
    names |= {name for entry in entries for name in entry.get("set", {})}
    names |= {name for entry in entries for name in entry.get("with", {})}
    (phrases,) = (doc["phrases"] for doc in documents if "phrases" in doc)
    names |= set(phrases)
    for wording in (wording for wordings in phrases.values() for wording in wordings):
        assert names_in(wording, wording["text"]) <= names, wording
    (vocabulary,) = (doc for doc in documents if "parts" in doc)
    assert set(re.findall(r"%[a-z]+%", text)) == set(vocabulary["parts"])
    manual = (REPOSITORY / "docs/doctor.md").read_text(encoding="utf-8")
    assert [name for name in derived if f"`{name}`" not in manual] == []
    cause_table = (REPOSITORY / "src/envforge/finding/finding.c").read_text()
    keys = {
        "cause",
        "rank",
        "likely",
        "sure_fix",
        "match",
        "on",
        "when",
        "with",
        "explains",
        "summary",
        "fix",
        "confirm",
        "defect",
    }
    for rule in (entry for entry in entries if "cause" in entry):
        whole = {**vocabulary["causes"].get(rule["cause"], {}), **rule}
        assert set(whole) <= keys and {"summary", "fix"} <= set(whole), rule
        assert rule["rank"] in RANKS, rule
        assert f"`{rule['cause']}`" in manual and set(rule.get("on", [])) <= signs, rule
        assert f'= {{"{rule["cause"]}"' in cause_table, rule
        assert "confirm" in whole or not (rule.get("likely") or rule["rank"] in ("guessed", "generic")), rule
        if isinstance(rule.get("sure_fix"), dict):
            assert names_in(rule["sure_fix"]) <= names, rule
        assert names_in(rule, whole["summary"], whole["fix"]) <= names, rule


def test_what_people_see(project):
    (project.folder / "train.log").write_bytes(b"TF-TRT Warning: Could not find TensorRT\n" + OUT_OF_MEMORY)
    assert project.run("doctor", "train.log", status=1).out.startswith(
        "Facts: pytorch\n\n"
        "cause: The GPU's memory ran out. [out-of-memory]\n"
        "  | RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
        "  likely fix: Halve the batch size"
    )
    assert "harmless: TensorRT" in project.run("doctor", "train.log", status=1).out
    (project.folder / "train.log").write_bytes(ORDINARY)
    assert "The log shows no failure." in project.run("doctor", "train.log").out


def test_a_known_defect_has_its_versions_and_link(project):
    log = b"darknet detector train a.data a.cfg -map\ncalculation mAP\ncuDNN Error: CUDNN_STATUS_BAD_PARAM\n"
    (finding,) = diagnose(project, log)["findings"]
    assert finding["certainty"] == "established" and finding["link"].startswith("https://")
    assert re.search("Affected: .*\nFixed in: .*\nWorkaround: ", finding["fix"])


def test_nvidia_smi_does_not_show_a_toolkit(project):
    log = b"| NVIDIA-SMI 535.104.05   Driver Version: 535.104.05   CUDA Version: 12.2     |\n"
    assert diagnose(project, log)["facts"] == {"driver": "535.104.05", "cuda_driver_api": "12.2"}


def test_gpu_option_fills_in_but_does_not_overrule(project):
    log = b"darknet: CUDA Error: no kernel image is available for execution on the device\n"
    assert "code=sm_89" in diagnose(project, log, "--gpu", "RTX 4090")["findings"][0]["fix"]
    result = diagnose(project, log + b"GPU 0: Tesla T4\n", "--gpu", "RTX 4090")
    assert "code=sm_75" in result["findings"][0]["fix"] and "compute_capability" not in result["facts"]
    assert "--gpu" in project.fails(2, "doctor", "train.log", "--gpu", "Voodoo 2")


def test_several_logs_are_one_report(project):
    (project.folder / "smi é.txt").write_bytes("Driver Version: 470.82\r\n".encode("utf-16"))
    command = [*project.wrapper, project.program, "doctor", "smi é.txt", "-", "--json"]
    done = subprocess.run(
        command, input=OUT_OF_MEMORY, capture_output=True, cwd=project.folder, env=project.env
    )
    result = json.loads(done.stdout)
    assert causes(result) == ["out-of-memory"] and result["facts"]["driver"] == "470.82"


def test_a_pipe_without_its_dash_is_pointed_out(project):
    command = [*project.wrapper, project.program, "doctor"]
    done = subprocess.run(
        command, input=OUT_OF_MEMORY, capture_output=True, cwd=project.folder, env=project.env
    )
    assert b"`envforge doctor -`" in done.stderr and b"out-of-memory" not in done.stdout


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_survives_a_lone_surrogate_and_a_pair_across_blocks(project, encoding):
    log = "x\ud800".ljust(32766, "\n") + "\n\U0001f680 CUDA error: out of memory\n"
    (finding,) = diagnose(project, log.encode(encoding, "surrogatepass") + b"x")["findings"]
    assert finding["evidence"][0] == "\U0001f680 CUDA error: out of memory"


def test_utf16_appended_to_bytes(project):
    assert causes(diagnose(project, ORDINARY + OUT_OF_MEMORY.decode().encode("utf-16"))) == ["out-of-memory"]


@pytest.mark.parametrize(
    "log", [b"", b" \r\n\r\n", gzip.compress(random.Random(1).randbytes(9000), mtime=0)], ids=len
)
def test_what_is_no_log_is_not_called_healthy(project, log):
    (project.folder / "train.log").write_bytes(log)
    assert "train.log holds no text" in project.fails(2, "doctor", "train.log")


def test_paths_that_are_no_file(project):
    assert "gone.log does not exist" in project.fails(2, "doctor", "gone.log")
    assert "is a folder" in project.fails(2, "doctor", ".")


def test_a_cfg_is_not_called_a_healthy_log(project):
    (project.folder / "yolo.cfg").write_text("[net]\n")
    assert "--cfg" in project.fails(2, "doctor", "yolo.cfg")


def test_junk_and_huge_lines_hide_nothing(project):
    junk = random.Random(2).randbytes(2_000_000)
    for around in (b"go" + junk, b"x" * 5_000_000, b"\x1b[" * 500_000 + b"m", b"go" + bytes(2_000_000)):
        (finding,) = diagnose(project, around + b" " + OUT_OF_MEMORY[:-1] + b" " + around)["findings"]
        assert finding["cause"] == "out-of-memory" and max(map(len, finding["evidence"])) < 300


def test_escape_codes_do_not_reach_the_terminal(project):
    log = b"\x1b]0;title\x07\x1b[2J\xc2\x9b31m\x9b\x08 Could not locate \x1b[1ma.dll \x1bP\x00\x7f\x1b"
    (project.folder / "train.log").write_bytes(log + b"\n" + ORDINARY)
    for options in ([], ["--json"]):
        out = project.run("doctor", "train.log", *options, status=1).out
        assert "a.dll was not found" in out and not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|\\u00", out)


def test_evidence_holds_no_credentials(project):
    result = diagnose(project, b"OSError: cannot fetch https://anna:hunter2@files.example/weights.pt\n")
    assert causes(result) == ["unknown"] and "hunter2" not in json.dumps(result)


def test_a_warning_comes_after_the_failure(project):
    log = b"setUpNet DNN module was not built with CUDA backend\n" + ORDINARY + b"KeyError: 'boxes'\n"
    assert causes(diagnose(project, log)) == ["user-code", "cpu-only-build"]


@many_runs
@pytest.mark.parametrize("gpu", ["Tesla K80", "GTX 1080", "RTX 3090", "H100", "RTX 5090"])
def test_a_fix_names_only_builds_that_resolve(project, gpu):
    named = 0
    for driver in ("440.33", "470.82", "535.104", "580.95"):
        log = f"Driver Version: {driver}\nAssertionError: Torch not compiled with CUDA enabled\n"
        fix = diagnose(project, log.encode(), "--gpu", gpu)["findings"][0]["fix"]
        if build := re.search(r'"torch==([\d.]*\d)(?:\.\*)?" .*/whl/(cu\d+)', fix):
            named += 1
            project.run(
                "resolve", "--gpu", gpu, "--driver", driver, "--framework", f"pytorch {build[1]}+{build[2]}"
            )
    assert named


def test_one_message_may_have_two_causes(project):
    log = b"CUDA Error: CUDA driver version is insufficient for CUDA runtime version\n"
    assert causes(diagnose(project, log)) == ["driver-too-old", "no-device"]


def test_facts_beside_a_message_are_seen_across_a_page_end(project):
    before = (b"0.5 0.25\n" * PAGE)[: 2 * PAGE - 3 * 4096 - 200]
    log = before + OUT_OF_MEMORY + b"0.5 0.25\n" * 40 + b"GPU 0: Tesla T4\n" + before
    assert diagnose(project, log)["facts"]["gpu"] == "Tesla T4"


def test_a_fix_is_established_apart_from_its_cause(project):
    log = b"darknet: CUDA Error: no kernel image is available for execution on the device\n"
    (unsure,) = diagnose(project, log)["findings"]
    assert (unsure["certainty"], unsure["fix_certainty"]) == ("established", "likely") and unsure["confirm"]
    out = project.run("doctor", "train.log", status=1).out
    assert "\ncause: " in out and "  likely fix: " in out
    (sure,) = diagnose(project, log, "--gpu", "RTX 4090")["findings"]
    assert sure["fix_certainty"] == "established" and not sure["confirm"]


def test_a_complaint_counts_only_at_the_end(project):
    complaint = b"tile 14 could not be stitched\n"
    assert causes(diagnose(project, ORDINARY * 900 + complaint)) == ["unknown"]
    for lines_after in (20, 900):
        assert causes(diagnose(project, complaint + ORDINARY * lines_after)) == []
