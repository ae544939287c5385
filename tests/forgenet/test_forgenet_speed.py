"""The CPU device's settings, the bench commands, and the benchmark's scripts. No test looks at a time."""

import importlib
import json
import os
import sys

import pytest
from forgenet_support import FORGENET, ROOT, run

sys.path.insert(0, str(ROOT / "tools/bench"))
models = importlib.import_module("bench_models")

BENCH = [sys.executable, ROOT / "tools/bench/bench_trainer.py"]
GPU_BENCH = ROOT / "tools/bench/bench_gpu.py"
# Wide and large enough for Winograd's method, and for each operation to be shared among threads.
WIDE = """[net]
width=96
height=96
channels=3
batch=4
learning_rate=0.001
max_batches=3
[convolutional]
batch_normalize=1
filters=16
size=3
stride=2
pad=1
activation=mish
[convolutional]
batch_normalize=1
filters=32
size=3
pad=1
activation=leaky
[maxpool]
size=2
stride=2
[convolutional]
filters=7
activation=linear
[yolo]
anchors=20,30
num=1
classes=2
"""


@pytest.fixture
def wide(project):
    (project.folder / "net.cfg").write_text(WIDE)
    return project


def test_the_number_of_threads_does_not_change_the_weights(wide):
    def weights(threads, seed=1):
        wide.train(seed=seed, FORGENET_THREADS=threads, FORGENET_BLAS="built-in")
        return wide.final.read_bytes()

    assert weights("1") == weights("2") == weights("7") != weights("7", seed=2)


def test_the_portable_loops_train_as_the_widest_do(wide):
    expected = wide.train().losses
    assert len(expected) == 3
    assert wide.train(FORGENET_VECTORS="portable").losses == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FORGENET_THREADS", "0"),
        ("FORGENET_THREADS", "2.5"),
        ("FORGENET_THREADS", "all"),
        ("FORGENET_THREADS", "1025"),
        ("FORGENET_VECTORS", "sve"),
        ("FORGENET_BLAS", "mkl"),
    ],
)
def test_a_bad_setting_is_named(project, name, value):
    errors = project.train(status=2, **{name: value}).errors
    assert f'error: {name} is "{value}"' in errors
    assert "hint: unset it" in errors


@pytest.mark.parametrize(("mode", "batch"), [("train", 4), ("infer", 2)])
def test_bench_says_what_it_ran(project, mode, batch):
    settings = {"FORGENET_THREADS": "3", "FORGENET_VECTORS": "portable", "FORGENET_BLAS": "built-in"}
    (line,) = run(FORGENET, "bench", mode, project.folder / "net.cfg", "0", "-nogpu", **settings).lines
    assert line.pop("images_per_second") > 0
    expected = {"device": "cpu", "math": "fp32", "threads": 3, "vectors": "portable", "blas": "built-in"}
    assert line == {"batch": batch, "rounds": 3, **expected}


def test_bench_takes_no_weights(project):
    (line,) = run(
        FORGENET, "bench", "infer", project.folder / "net.cfg", "a.weights", "-nogpu", status=2
    ).lines
    assert "'a.weights'" in line["error"]


@pytest.mark.parametrize("model", models.BUILT)
def test_the_built_networks_are_the_published_ones(model):
    published = next(ROOT.parent.glob(f"shared/data/darknet-cfg*/{model}.cfg"), None)
    if not published:
        pytest.skip("../shared has no cfgs")
    assert models.BUILT[model]() == models.read(published)[1:]


STAND_IN_PEER = """#!/bin/sh
case $3:$4 in */untuned.cfg:compiled) echo "no compiler"; exit 3 ;; *:compiled) rate=8 ;; *) rate=4 ;; esac
echo '{"stage": "compiled"}' && read -r _ && echo '{"stage": "warm"}' && read -r _
echo '{"stage": "measured", "images_per_second": '$rate'}'
"""


def test_a_row_has_the_fastest_variant_and_a_failure_loses_no_other(tmp_path):
    """Scripts that give fixed figures stand in for both sides."""
    ours = """#!/bin/sh\necho '{"images_per_second": 11}'\n"""
    for name, text in {"python": STAND_IN_PEER, "forgenet": ours, "nvidia-smi": "#!/bin/sh\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    options = ["forgenet", "--python", "python", "--rows", "untuned,tiny-resident,inference"]
    path = f"{tmp_path}:{os.environ['PATH']}"
    outcome = run(sys.executable, GPU_BENCH, *options, status=1, cwd=tmp_path, PATH=path)
    rows = json.loads((tmp_path / "speed.json").read_text())["rows"]
    assert [(row["name"], row["ours"], row["peer"], row["met"]) for row in rows] == [
        ("untuned", 11, 4, None),
        ("tiny-resident", 11, 8, False),
        ("inference", 11, 8, True),
    ]
    assert "no compiler" in outcome.out and "target 1.5, MISSED" in outcome.out


def test_a_profile_has_the_last_step_alone():
    profile = importlib.import_module("kernel_profile")
    names = ["trial"] * 9 + ["forward", "descend", "descend"] * 3
    log = '==PROF== Connected\n"Kernel Name","Grid Size","Block Size","Metric Value"\n'
    log += "".join(f'"{name}","(1, 1, 1)","(32, 1, 1)","1,500"\n' for name in names)
    assert profile.summarise(profile.last_step(profile.read_launches(log)))["kernels"] == [
        {"name": "descend", "count": 2, "microseconds": 3},
        {"name": "forward", "count": 1, "microseconds": 1.5},
    ]


def pytorch():
    return f"{os.environ['FRAMEWORKS']}/bin/python"


@pytest.mark.full
@pytest.mark.parametrize(("model", "file_bytes"), [("yolov3-tiny", 35434956), ("yolov4-tiny", 24251276)])
def test_pytorch_builds_networks_of_the_published_weights_size(model, file_bytes):
    script = f"""
import bench_models, torch_network, torch
network = torch_network.Network(bench_models.BUILT["{model}"]())
print(sum(value.numel() for value in network.modules.state_dict().values() if value.is_floating_point()))
print([list(head.shape) for head in network(torch.rand(1, 3, 416, 416))])
"""
    values, shapes = run(pytorch(), "-c", script, cwd=ROOT / "tools/bench").lines
    assert 20 + 4 * values == file_bytes
    assert shapes == [[1, 255, 13, 13], [1, 255, 26, 26]]


@pytest.mark.full
def test_the_comparison_runs_with_both_real_peers(tmp_path):
    report = tmp_path / "report.json"
    options = ["--side", "96", "--seconds", "0", "--json", report]
    run(*BENCH, FORGENET, "--python", pytorch(), "--darknet", "darknet", *options, PATH=os.environ["PATH"])
    results = json.loads(report.read_text())["results"]
    assert [result["peer"] for result in results] == ["PyTorch", "PyTorch", "Darknet", "Darknet"]
    assert all(result["ratio"] > 0 and result["theirs"]["megabytes"] > 0 for result in results)


@pytest.mark.full
@pytest.mark.parametrize("model", ["yolov4-tiny", "yolov4", "yolov7-tiny"])
def test_pytorch_learns_what_forgenet_does(tmp_path, model):
    script = ROOT / "tests/forgenet/peer_differences.py"
    (differences,) = run(pytorch(), script, FORGENET, model, cwd=tmp_path, PATH=os.defpath).lines
    assert all(difference < 0.01 for difference in differences), differences
