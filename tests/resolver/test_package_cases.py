"""The builds that `resolve` names for Python packages, with their commands, and its refusals."""

import json
import random
import shlex

import pytest
from resolver_support import envforge, resolve_manifest

TORCH_INDEX = "https://download.pytorch.org/whl"
PIP = "python -m pip install"


def resolve(folder, options):
    return envforge(folder, "resolve", *shlex.split(options))


def named(outcome):
    return "{name} {version} {build}".format(**outcome["framework"])


# fmt: off
ANSWERS = [
    ("--gpu 'GTX 1060' --driver 535 --package ultralytics", "pytorch 2.14.1 cu126",
     f"{PIP} torch==2.14.1+cu126 torchvision==0.29.1+cu126 --index-url {TORCH_INDEX}/cu126"
     f" && {PIP} ultralytics"),
    ("--gpu 'RTX 5090' --driver 580 --package ultralytics", "pytorch 2.16.0 cu132", "'torchvision>=0.29.1'"),
    ("--gpu 'RTX 5090' --driver 570 --package rfdetr", "pytorch 2.11.0 cu128", "torchvision==0.26.0+cu128"),
    ("--gpu K80 --driver 470 --framework torch", "pytorch 2.3.1 cu118", "torchvision==0.18.1+cu118"),
    ("--gpu T4 --package torch==2.2.2", "pytorch 2.2.2 cu121", "'numpy<2'"),
    ("--gpu T4 --platform windows --framework pytorch", "pytorch 2.16.0 cu132", f"{TORCH_INDEX}/cu132"),
    ("--gpu T4 --framework 'torch>=2.4,<2.6'", "pytorch 2.5.1 cu124", "torch==2.5.1+cu124"),
    ("--gpu T4 --framework 'torch >=2.4 <2.6' --package timm", "pytorch 2.5.1 cu124", "timm"),
    ("--gpu T4 --framework 'torch 2.4.0+cu118'", "pytorch 2.4.0 cu118", "torchvision==0.19.0+cu118"),
    ("--gpu T4 --package torch --python 3.8", "pytorch 2.4.1 cu121", "torch==2.4.1+cu121 --index-url"),
    ("--gpu T4 --package torch --python 3.9.18", "pytorch 2.8.0 cu128", "torch==2.8.0"),
    ("--gpu T4 --package torch --cuda 11", "pytorch 2.7.1 cu118", "torch==2.7.1+cu118"),
    ("--gpu T4 --package Torch~=2.2.0 --package torchaudio", "pytorch 2.2.2 cu121",
     "torchaudio==2.2.2+cu121"),
    ("--gpu T4 --package 'torch<2.4.1'", "pytorch 2.4.0 cu121", "torch==2.4.0"),
    ("--gpu T4 --package 'torch<2.4.1' --package ultralytics --platform windows", "pytorch 2.3.1 cu121",
     "0.18.1"),
    ("--gpu T4 --package torchvision==0.15.1", "pytorch 2.0.0 cu117", "torchvision==0.15.1"),
    ("--gpu T4 --package torch==2.4.1+cu124", "pytorch 2.4.1 cu124", f"{TORCH_INDEX}/cu124"),
    ("--gpu T4 --package ultralytics==8.0.196", "pytorch 2.5.1 cu124", "ultralytics==8.0.196"),
    ("--gpu T4 --package mmdet", "pytorch 2.4.1 cu121", "mmdet"),
    ("--gpu 'RTX 5090' --driver 570 --package mmdet", "pytorch 2.11.0 cu128", "mmdet"),
    ("--gpu T4 --package 'torch<3'", "pytorch 2.16.0 cu132", "torch==2.16.0"),
    ("--gpu T4 --package 'torch>=2.90'", "pytorch 2.90.0 cu132", "torch==2.90.0"),
    ("--gpu T4 --package torch==2.16.3", "pytorch 2.16.3 cu132", "torch==2.16.3"),
    ("--gpu 'GTX 1660' --driver 470 --package torch", "pytorch 1.12.1 cu102", "torch==1.12.1+cu102"),
    ("--gpu 9.0 --platform linux-aarch64 --driver 570 --package torch", "pytorch 2.14.1 cu126",
     "torch==2.14.1 "),
    ("--gpu 'GTX 1060' --package onnxruntime-gpu", "onnxruntime 1.26.0 cu128",
     f"{PIP} 'onnxruntime-gpu[cuda,cudnn]==1.26.0' 'nvidia-cudnn-cu12<9.11.0'"),
    ("--gpu B200 --framework ort", "onnxruntime 1.28.0 cu130", "==1.28.0"),
    ("--gpu T4 --package onnxruntime-gpu==1.27.0", "onnxruntime 1.27.0 cu130", f"{PIP} onnxruntime-gpu=="),
    ("--gpu 'GTX 1060' --package onnxruntime-gpu --package ultralytics", "pytorch 2.14.1 cu126",
     f"&& {PIP} onnxruntime-gpu==1.23.2 ultralytics"),
    ("--gpu 'GTX 970' --package tensorflow", "tensorflow 2.16.2 cu123", "'tensorflow[and-cuda]==2.16.2'"),
    ("--gpu T4 --platform windows --package tensorflow", "tensorflow 2.10.1 cu112", '"numpy<2"'),
    ("--gpu 'GTX 1060' --package paddledet", "paddle 3.3.1 cu126", "/packages/stable/cu126"),
    ("--gpu 8.6 --platform windows --package 'paddlepaddle-gpu<2.4'", "paddle 2.2.2 post112",
     "==2.2.2.post112 --find-links https://www.paddlepaddle.org.cn/whl/windows/"),
]

REFUSALS = [
    ("--gpu 'GTX 1060' --package 'torch>=2.15'", 3, "has no code for the GTX 1060", "pytorch 2.14.1+cu126"),
    ("--gpu T4 --driver 535 --package torch==2.16.0", 3, "needs driver 580", "use driver 580"),
    ("--gpu T4 --package torch==2.0.1 --python 3.12", 3, "needs Python 3.8 to 3.11", 'Python ">=3.8 <=3.11"'),
    ("--gpu T4 --package torch==2.4.1 --package torchvision==0.20.1", 3, "goes with torchvision 0.19.1",
     "ask for no version"),
    ("--gpu T4 --package torch==2.4.1+cpu", 3, "no such build for a GPU", "ask for no version"),
    ("--gpu 'GTX 1060' --gpu 'RTX 5090' --package torch", 3, "has no code for", "split into 2 variants"),
    ("--gpu T4 --platform windows --package 'tensorflow>=2.20'", 3, "no GPU build for windows", "2.10.1"),
    ("--gpu 'DGX Spark' --package onnxruntime-gpu", 3, "needs glibc 2.34", 'set "glibc": "2.34"'),
    ("--gpu Orin --package ultralytics", 3, "JetPack", "torch @ ADDRESS"),
    ("--gpu T4 --package 'torch=2.4'", 2, "not a Python requirement", "torch>=2.4"),
    ("--gpu T4 --package torch --python three", 2, "not a range of Python", "3.12"),
]
# fmt: on


@pytest.mark.parametrize(("options", "build", "command"), ANSWERS, ids=[case[0] for case in ANSWERS])
def test_answer(tmp_path, options, build, command):
    answer = resolve(tmp_path, options)
    assert named(answer) == build and command in answer["install"]
    assert answer["cuda"].startswith(build[-3:-1])


@pytest.mark.parametrize(("options", "status", "cause", "hint"), REFUSALS, ids=[case[0] for case in REFUSALS])
def test_refusal(tmp_path, options, status, cause, hint):
    outcome = resolve(tmp_path, options)
    assert outcome.status == status and cause in outcome.message and hint in outcome.hint, outcome


def test_the_reason_says_why_the_next_release_does_not_fit(tmp_path):
    assert "pytorch 2.15.0 has no code for the GTX 1060" in resolve(tmp_path, ANSWERS[0][0])["reasons"][-1]


@pytest.mark.parametrize(
    ("wish", "version", "tested"),
    [("--framework 'tensorflow 2.10'", "2.10.1", "11.2"), ("--package onnxruntime-gpu", "1.18.1", "11.8")],
)
def test_another_minor_of_cuda_11_is_taken_only_on_request(tmp_path, wish, version, tested):
    for asked, cuda in (("11.7", "11.7"), ("11", tested)):
        answer = resolve(tmp_path, f"--gpu T4 --cuda {asked} {wish}")
        assert (answer["framework"]["version"], answer["cuda"][:4]) == (version, cuda)
        assert (f"was made with CUDA {tested}" in str(answer["warnings"])) == (cuda != tested)


def test_tensorflow_1_is_installed_with_its_gpu_code(tmp_path):
    assert "tensorflow==1.15.0" in resolve(tmp_path, "--gpu T4 --package 'tensorflow<2'")["install"]
    for package, advice in (
        ("tensorflow", "only in the package"),
        ("tensorflow-gpu", "does not choose CUDA"),
    ):
        assert advice in str(resolve(tmp_path, f"--gpu T4 --package {package}==1.15.5")["warnings"])


def test_packages_without_a_framework_get_no_build(tmp_path):
    answer = resolve(tmp_path, "--gpu T4 --package numpy --package paddlepaddle")
    assert (answer["framework"], answer["install"]) == (None, None)
    assert "paddlepaddle runs only on the CPU" in answer["warnings"][-1]


@pytest.mark.parametrize("gpu", ["GTX 1060", "RTX 3060"])
@pytest.mark.parametrize("sources", [["wheel"], ["wheel", "framework"]])
def test_paddle_on_windows_is_told_its_defect_and_the_mend(tmp_path, gpu, sources):
    manifest = {"platforms": ["windows"], "gpus": [gpu], "packages": ["paddlepaddle-gpu==2.3.2"]}
    told = json.dumps(resolve_manifest(tmp_path, manifest | {"sources": sources}).document)
    assert "nonzero" in told and "2.4.2" in told


def test_a_default_index_alone_gives_the_newest_default_build(tmp_path):
    manifest = {"gpus": ["GTX 1060"], "driver": "535", "packages": ["ultralytics"], "sources": ["wheel"]}
    answer = resolve_manifest(tmp_path, manifest)
    assert named(answer) == "pytorch 2.7.1 cu126" and answer["framework"]["index"] is None
    assert answer["install"] == f"{PIP} torch==2.7.1 torchvision==0.22.1 ultralytics"
    refusal = resolve_manifest(tmp_path, manifest | {"platforms": ["windows"]})
    assert refusal.status == 3 and "for the CPU alone" in refusal.message and '"framework"' in refusal.hint


def test_a_mirror_replaces_the_makers_address(tmp_path):
    sources = ["wheel", {"kind": "framework", "url": "https://mirror.example/torch/"}]
    answer = resolve_manifest(tmp_path, {"gpus": ["GTX 1060"], "packages": ["torch"], "sources": sources})
    assert answer["framework"]["index"] == "https://mirror.example/torch/cu126"


@pytest.mark.parametrize(
    ("marker", "holds"),
    [
        ("sys_platform == 'linux'", True),
        ('platform_system!="Linux"', False),
        ("python_version < '3.9' or (os_name == 'posix' and 'x86' in platform_machine)", True),
        ("python_version >= '3.9' and sys_platform not in 'linux darwin'", False),
        ("python_version == '3.11'", True),
        ("extra == 'gpu'", False),
    ],
)
def test_a_marker_decides_whether_a_requirement_counts(tmp_path, marker, holds):
    options = ["--gpu", "T4", "--python", "3.11", "--package", "torch", "--package", f"torch<2.5; {marker}"]
    assert envforge(tmp_path, "resolve", *options)["framework"]["version"] == ("2.4.1" if holds else "2.16.0")


def test_a_requirement_stays_one_word_of_the_command(tmp_path):
    requirement = "extra @ https://example.invalid/$(id)`id`'&.whl"
    answer = envforge(tmp_path, "resolve", "--gpu", "T4", "--package", "torch", "--package", requirement)
    assert shlex.split(answer["install"])[-1] == requirement


def test_a_fleet_is_split_where_no_one_build_serves_it(tmp_path):
    """CUDA 12.9 serves both GPUs, so only the packages make the variants."""
    options = ["--gpu", "GTX 1060", "--package", "ultralytics", "--source", "wheel", "--source", "framework"]
    assert envforge(tmp_path, "init", *options).status == 0
    assert envforge(tmp_path, "init", "--add", "--gpu", "RTX 5090").status == 0
    builds = sorted(target["framework"]["build"] for target in envforge(tmp_path, "resolve")["targets"])
    assert builds == ["cu126", "cu132"]


def test_init_refuses_as_resolve_does(tmp_path):
    options = ["--gpu", "T4", "--platform", "windows", "--package", "torch", "--source", "wheel"]
    refusal = envforge(tmp_path, "init", *options)
    assert refusal.status == 3 and "for the CPU alone" in refusal.message and '"framework"' in refusal.hint
    refusal = envforge(tmp_path, "init", "--gpu", "GTX 1060", "--package", "torch>=2.15")
    assert refusal.status == 3 and "2.16.0+cu132 has no code for the GTX 1060" in refusal.message


def test_an_extension_adds_a_package_and_a_release(tmp_path):
    extension = {
        "packages": [{"name": "our-detector", "needs": ["torch>=2.30", "torchvision"]}],
        "frameworks": [{"name": "pytorch", "version": "2.30", "tag": "cu130", "cuda": "13.0", "sm": [75]}],
        "framework_releases": [
            {"name": "pytorch", "version": "2.30.1", "python": "3.14", "companions": ["torchvision==0.45.1"]}
        ],
    }
    (tmp_path / "more.json").write_text(json.dumps(extension))
    answer = resolve_manifest(tmp_path, {"gpus": ["T4"], "catalog": "more.json"}, "--package", "our-detector")
    assert "torch==2.30.1+cu130 torchvision==0.45.1+cu130" in answer["install"]


def test_mangled_requirements_never_crash(tmp_path):
    rng = random.Random(5)
    seeds = [
        "torch[a,b] (>=2.4.0rc1,!=2.5.*) ; (os_name=='nt' or python_version~='3.8')",
        "torchvision==0.19+cu121",
    ]
    pieces = [*"()[];,@'\"*+.=<>~! ", "9" * 12, "(" * 40, " and ", ".post", "é"]
    statuses = set()
    for _ in range(60):
        text = rng.choice(seeds)
        for _ in range(rng.randint(1, 2)):
            place = rng.randrange(5, len(text))
            text = text[:place] + rng.choice(pieces) + text[place + rng.randint(0, 2) :]
        statuses.add(envforge(tmp_path, "resolve", "--gpu", "T4", "--package", text).status)
    assert {0, 2} <= statuses
