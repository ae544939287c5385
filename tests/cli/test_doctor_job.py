"""`doctor --data --cfg`: a training job is checked before it starts."""

import json
import re
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import SHARED, driver_like
from machines import play_driver

DARKNET_CFGS = Path("/usr/share/darknet/cfg")
GIB = 1 << 30
CFG = """[net]
batch=8
subdivisions=2
width=64
height=64
channels=3
max_batches=1000
policy=steps
steps=800,900
scales=.1,.1
some_forks_key=1

[convolutional]
batch_normalize=1
filters=16
size=3
stride=2
pad=1
activation=mish

[maxpool]
size=2
stride=2

[upsample]
stride=2

[route]
layers=-1,0

[convolutional]
filters=14
activation=linear

[yolo]
mask=0,1
anchors=4,4, 8,8, 16,16
classes=2
num=3
"""
RNN = (
    "[net]\nbatch=128\ninputs=256\ntime_steps=576\nmax_batches=2000\n"
    + "[rnn]\nbatch_normalize=1\noutput=1024\nhidden=1024\n" * 3
    + "[connected]\noutput=256\n[softmax]\n"
)


def png():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b"")


def jpeg_segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, 2 + len(body)) + body


# A grey square of 400 blocks, two bits each. Its thumbnail has an end marker of its own.
JPEG = b"".join(
    [
        b"\xff\xd8",
        jpeg_segment(0xE1, b"ab\xff\xd8\xff\xd9"),
        jpeg_segment(0xDB, b"\0" + b"\1" * 64),
        jpeg_segment(0xC0, struct.pack(">BHH", 8, 160, 160) + b"\1\1\x11\0"),
        jpeg_segment(0xC4, b"\0\1" + bytes(16) + b"\x10\1" + bytes(16)),
        jpeg_segment(0xDA, b"\1\1\0\0\x3f\0"),
        bytes(100),
        b"\xff\xd9",
    ]
)


class Job:
    def __init__(self, project):
        self.project, self.images = project, []
        (project.folder / "backup").mkdir()
        self.write("obj.data", "classes=2\ntrain=train.txt\nnames=obj.names\nbackup=backup\nodd_key=1\n")
        self.write("obj.names", "cat\ndog\n")
        self.write("obj.cfg", CFG)
        self.add("a.png", png(), "0 0.5 0.5 0.2 0.2\n1 0.3 0.3 0.1 0.1\n")
        self.add("b é.jpg", JPEG, "")

    def write(self, name, text):
        (self.project.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.project.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def add(self, name, image, labels):
        self.images.append(name)
        self.write("train.txt", "\n".join(self.images))
        if image is not None:
            (self.project.folder / name).write_bytes(image)
        if labels is not None:
            self.write(Path(name).with_suffix(".txt"), labels)

    def check(self, *options, status=1):
        return self.project.json("doctor", "--data", "obj.data", "--cfg", "obj.cfg", *options, status=status)

    def finding(self, *options):
        (finding,) = self.check(*options)["findings"]
        return finding

    def notes(self, *options):
        return "\n".join(self.check(*options, status=0)["job"]["notes"])


@pytest.fixture
def job(project):
    return Job(project)


def cfg_alone(project, text, *options):
    (project.folder / "net.cfg").write_text(text)
    process = project.start("doctor", "--json", "--cfg", "net.cfg", *options)
    out, err = process.communicate()
    assert process.returncode in (0, 1), out + err
    return json.loads(out)


def test_a_sound_job_has_no_finding(job):
    result = job.check(status=0)
    assert result["findings"] == [] and result["job"]["train"] == {"images": 2, "objects": 2}
    assert result["job"]["layers"] == [
        [32, 32, 16],
        [16, 16, 16],
        [32, 32, 16],
        [32, 32, 32],
        [32, 32, 14],
        [32, 32, 14],
    ]
    assert "No problem found" in job.project.run("doctor", "--data", "obj.data", "--cfg", "obj.cfg").out


@pytest.mark.parametrize(
    "name, old, new, evidence, said",
    [
        ("obj.cfg", "filters=14", "filters=255", "obj.cfg:32: filters=255", "filters=14"),
        ("obj.cfg", "mask=0,1\n", "", "filters=14", "filters=21"),
        ("obj.cfg", "[yolo]", "[Gaussian_yolo]", "filters=14", "filters=22"),
        ("obj.cfg", "[yolo]", "[region]", "filters=14", "filters=21"),
        ("obj.cfg", "mask=0,1", "mask=0,3", "mask=0,3", "beyond num=3"),
        ("obj.cfg", "num=3", "num=4", "num=4", "6 numbers"),
        ("obj.cfg", "width=64", "width=66", "[route] joins 34 x 32 with 33 x 32", "width=64 or 68"),
        ("obj.cfg", "layers=-1,0", "layers=-1,9", "obj.cfg:28: [route] refers to 9", "cannot build"),
        ("obj.cfg", "channels=3\n", "", "[net] needs width", "cannot build"),
        ("obj.cfg", "subdivisions=2", "subdivisions=16", "obj.cfg:3: subdivisions=16", "above batch"),
        ("obj.cfg", "batch=8\nsubdivisions=2", "batch=1", "batch=1", "does not train"),
        ("obj.cfg", "max_batches=1000\n", "", "has no max_batches", "set max_batches"),
        ("obj.cfg", "scales=.1,.1", "scales=.1", "scales=.1", "steps=800,900"),
        ("obj.cfg", "filters=16", "filters=l6", "obj.cfg:15: filters cannot be 'l6'", "whole number"),
    ],
)
def test_a_fault_of_the_configuration_is_named_with_its_line(job, name, old, new, evidence, said):
    job.edit(name, old, new)
    finding = job.finding()
    assert finding["cause"] == "bad-config" and evidence in "\n".join(finding["evidence"])
    assert said in finding["summary"] + finding["fix"]


@pytest.mark.parametrize(
    "name, old, new, cause, evidence, said",
    [
        ("obj.data", "classes=2", "classes=3", "bad-labels", "obj.data:1: classes=3", "the cfg has 2"),
        ("obj.names", "dog", "dog\nbird", "bad-labels", "obj.data:3", "3 names for 2 classes"),
        ("obj.data", "obj.names", "gone.names", "file-missing", "obj.data:3", "gone.names"),
        ("obj.data", "train.txt", "gone.txt", "file-missing", "obj.data:2", "gone.txt"),
        ("obj.data", "backup=backup", "backup=gone", "file-missing", "obj.data:4", "no folder gone"),
    ],
)
def test_a_fault_of_the_data_file_has_the_cause_that_its_log_would(
    job, name, old, new, cause, evidence, said
):
    job.edit(name, old, new)
    finding = job.finding()
    assert finding["cause"] == cause and evidence in "\n".join(finding["evidence"])
    assert said in finding["summary"]


def test_a_log_names_the_gpu_of_a_job(job):
    (job.project.folder / "train.log").write_text("GPU 0: Tesla T4\n")
    out = job.project.run("doctor", "train.log", "--cfg", "obj.cfg").out
    assert "Tesla T4, with 16.0 GiB" in out


def test_heads_must_agree(job):
    job.edit("obj.cfg", "[route]", "[conv]\nfilters=85\n[yolo]\nclasses=80\n[route]")
    assert "disagree" in job.finding()["summary"]


@pytest.mark.parametrize(
    "old, new, note",
    [
        ("subdivisions=2", "subdivisions=3", "only 6 images"),
        ("max_batches=1000", "max_batches=850", "steps=680,765"),
        ("max_batches=1000", "max_batches=1000\nburn_in=1000", "never reached"),
        ("[upsample]", "[some_forks_layer]\nx=y\n[upsample]", "no estimate of memory"),
    ],
)
def test_what_darknet_survives_is_only_a_note(job, old, new, note):
    job.edit("obj.cfg", old, new)
    assert note in job.notes()


def test_filters_are_checked_beyond_an_unknown_layer(job):
    job.edit("obj.cfg", "[upsample]", "[some_forks_layer]")
    job.edit("obj.cfg", "filters=14", "filters=18")
    assert "filters=14" in job.finding()["fix"]


def test_every_bad_label_is_counted_and_the_first_are_listed(job):
    job.add("c.png", png(), "0 0.5 0.5 0.1 0.1\n" + "2 0.5 0.5 0.1 0.1\n" * 25 + "1 120 80 30 30\n")
    classes, boxes = job.check()["findings"]
    assert (classes["cause"], classes["summary"]) == ("bad-labels", "25 labels have a class id out of range")
    assert classes["evidence"][0].startswith("c.txt:2:") and classes["evidence"][10:] == ["and 15 more"]
    assert boxes["cause"] == "bad-labels" and boxes["evidence"][0].startswith("c.txt:27:")


def test_labels_that_count_from_one_are_recognised(job):
    job.write("a.txt", "1 0.5 0.5 0.2 0.2\n2 0.3 0.3 0.1 0.1\n")
    assert "count from 1" in "\n".join(job.check()["job"]["notes"])


def test_a_job_without_objects_has_nothing_to_learn(job):
    job.write("a.txt", "")
    assert "nothing to learn" in job.finding()["summary"]


def test_the_validation_list_is_read_too(job):
    job.edit("obj.data", "odd_key=1", "valid=valid.txt")
    job.write("valid.txt", "a.png\n\ngone.png\n")
    finding = job.finding()
    assert finding["cause"] == "file-missing" and finding["evidence"][0].startswith("valid.txt:3:")


def test_a_missing_label_file_is_a_likely_fault(job):
    job.add("c.png", png(), None)
    finding = job.finding()
    assert (finding["cause"], finding["certainty"]) == ("bad-labels", "likely")


def test_images_are_judged_by_their_bytes(job):
    bitmap = b"BM" + struct.pack("<I", 58) + bytes(52)
    webp = b"RIFF" + struct.pack("<I", 24) + b"WEBP" + bytes(20)
    for number, sound in enumerate(
        [JPEG + bytes(5000), png(), bitmap, webp, b"P6 1 1 255 abc", b"II*\0" * 9]
    ):
        job.add(f"sound{number}.jpg", sound, "")
    faults = [
        (b"", "is empty"),
        (JPEG[:-40], "is cut short"),
        (JPEG[:12], "is cut short"),
        (JPEG[:-50] + JPEG[-2:], "has damaged pixel data"),
        (png()[:-5], "is cut short"),
        (bitmap[:-1], "is cut short"),
        (webp[:-1], "is cut short"),
        (b"<html>404</html>", "is not an image"),
        (b"\0\0\0\x18ftypheic", "is HEIC"),
        (b"version https://git-lfs", "is a pointer"),
    ]
    for number, (image, _) in enumerate(faults):
        job.add(f"bad{number}.jpg", image, "")
    evidence = job.finding()["evidence"]
    for number, (line, (_, fault)) in enumerate(zip(evidence, faults, strict=True)):
        assert line.startswith(f"bad{number}.jpg {fault}")


def test_real_photographs_pass_and_their_halves_do_not(job):
    photographs = sorted((SHARED / "data/bccd/JPEGImages").glob("*.jpg"))[:20]
    if not photographs:
        pytest.skip("needs ../shared/data/bccd")
    for path in photographs:
        job.add(path.name, path.read_bytes(), "")
        job.add(f"half-{path.name}", path.read_bytes()[: path.stat().st_size // 2], "")
    finding = job.finding()
    assert finding["summary"] == "20 images cannot be read"
    assert all(line.startswith("half-") for line in finding["evidence"][:10])


def test_files_as_windows_saves_them_give_the_same_result(job):
    expected = job.check(status=0)
    for name in ["obj.data", "obj.cfg", "obj.names", "train.txt", "a.txt"]:
        path = job.project.folder / name
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert job.check(status=0) == expected


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--cfg", "gone.cfg"], "gone.cfg"),
        (["--data", "gone.data"], "gone.data"),
        (["--cfg", "obj.data"], "obj.data:1"),
        (["--data", "obj.cfg"], "obj.cfg:1"),
        (["--cfg", "obj.cfg", "--gpu", "RTX 9999"], "9999"),
    ],
)
def test_input_that_cannot_be_read_is_an_error(job, options, expected):
    assert expected in job.project.fails(2, "doctor", *options)


def test_either_file_alone_is_checked(job):
    job.write("a.txt", "2 0.5 0.5 0.2 0.2\n")
    assert job.project.json("doctor", "--data", "obj.data", status=1)["findings"][0]["cause"] == "bad-labels"
    assert job.project.json("doctor", "--cfg", "obj.cfg")["findings"] == []


def test_the_estimate_follows_the_documented_method(project):
    per_image = (
        2 * 64 * 64 * 3 + 4 * 32 * 32 * 16 + 3 * 16 * 16 * 16 + 32 * 32 * (2 * 16 + 2 * 32 + 2 * 14 + 3 * 14)
    )
    weights = 3 * 16 * 9 + 32 * 14
    workspace, halves = 32 * 32 * (32 + 14), 32 * 32 * (32 + 16) / 2
    assert cfg_alone(project, CFG)["job"]["estimated_memory_bytes"] == 0.8e9 + 4 * (
        4 * (per_image + workspace + halves) + 3 * weights
    )


def test_forgenet_has_an_estimate_only_for_the_layers_that_it_knows(project):
    assert cfg_alone(project, RNN)["job"]["estimated_forgenet_memory_bytes"] is None
    large = CFG.replace("batch=8", "batch=20000")
    (finding,) = cfg_alone(project, large, "--gpu", "RTX 3060 12GB")["findings"]
    assert "Darknet needs" in finding["summary"] and "forgenet needs only" in finding["fix"]
    (finding,) = cfg_alone(project, large, "--gpu", "RTX 3060 2GB")["findings"]
    assert "forgenet" not in finding["fix"]


@pytest.mark.parametrize(
    ("gpu", "condition"),
    [
        ("RTX 3060", "with cuDNN 9, so"),
        ("RTX 2060", "with cuDNN 9 and -precision fp16, so"),
        ("GTX 1060", None),
    ],
)
def test_forgenet_fits_in_16_bits_only_on_a_gpu_that_has_them(project, gpu, condition):
    large = CFG.replace("batch=8", "batch=20000")
    (finding,) = cfg_alone(project, large, "--gpu", f"{gpu} 6GB")["findings"]
    assert condition in finding["fix"] if condition else "forgenet" not in finding["fix"]


def test_the_recurrent_network_of_the_known_failure_does_not_fit_six_gigabytes(project):
    result = cfg_alone(project, RNN, "--gpu", "GTX 1060 6GB")
    rows = 128 * 576
    sublayers, states = rows * 1024 * 4 * 4 * 9, rows * 1024 * 4 * 3
    assert round(sublayers / 1e9, 1) == 10.9
    assert 0 < result["job"]["estimated_memory_bytes"] - sublayers - states - 0.8e9 < 0.7e9
    (finding,) = result["findings"]
    assert finding["cause"] == "out-of-memory" and "subdivisions=4" in finding["fix"]
    mended = RNN.replace("batch=128", "batch=128\nsubdivisions=4")
    assert cfg_alone(project, mended, "--gpu", "GTX 1060 6GB")["findings"] == []


def test_gated_layers_need_more_than_plain_ones(project):
    plain, gru, lstm = (
        cfg_alone(project, RNN.replace("[rnn]", kind))["job"]["estimated_memory_bytes"]
        for kind in ("[rnn]", "[gru]", "[lstm]")
    )
    assert 1.7 * plain < gru < lstm < 3 * plain


@pytest.mark.parametrize(
    "name, gibibytes",
    [
        ("NVIDIA GeForce RTX 3060", 12),
        ("rtx3060 8 GB", 8),
        ("RTX 3060 Laptop GPU", 6),
        ("1080 ti", 11),
        ("T4", 16),
        ("A100-SXM4-40GB", 40),
        ("8.6", None),
    ],
)
def test_a_named_gpu_has_its_memory(project, name, gibibytes):
    result = cfg_alone(project, CFG, "--gpu", name)["job"]
    assert result["gpu_memory_bytes"] == (gibibytes and gibibytes * GIB)
    assert ("is not known" in "\n".join(result["notes"])) == (gibibytes is None)


def test_this_machines_gpu_is_the_default(project):
    play_driver(project, {"NVIDIA GeForce GTX 1060 6GB": 61}, driver_like("575.57.08"))
    assert cfg_alone(project, RNN)["job"]["fitting_subdivisions"] == 4


def test_the_map_defect_is_noted_only_where_it_can_strike(job):
    assert "-map" in job.notes("--gpu", "T4")
    assert "-map" not in str(cfg_alone(job.project, RNN, "--gpu", "T4"))
    job.edit("obj.cfg", "subdivisions=2", "subdivisions=8")
    assert "-map" not in job.notes("--gpu", "T4")


@pytest.mark.parametrize(
    "size, mini_batch, gpu, fits",
    [
        (608, 1, "RTX 2080", True),
        (608, 2, "RTX 2080", False),
        (608, 1, "RTX 2080 Ti", True),
        (608, 2, "RTX 2080 Ti", False),
        (960, 1, "RTX 2080 Ti", False),
        (512, 8, "V100 32GB", True),
        (608, 8, "V100 32GB", False),
        (608, 4, "V100 32GB", True),
    ],
)
def test_the_advice_for_yolov4_agrees_with_public_reports(project, size, mini_batch, gpu, fits):
    path = SHARED / "data/darknet-cfg/yolov4.cfg"
    if not path.exists():
        pytest.skip("needs ../shared/data/darknet-cfg")
    text = re.sub(r"(width|height)=608", rf"\1={size}", path.read_text())
    fewest = cfg_alone(project, text, "--gpu", gpu)["job"]["fitting_subdivisions"]
    assert (fewest is not None and fewest <= 64 // mini_batch) == fits


QUICK_CFGS = ["yolov3-tiny", "yolov2-tiny", "resnet18", "cifar"]
SLOW_CFGS = [
    "yolov2",
    "yolov3-spp",
    "yolov1",
    "densenet201",
    "resnext50",
    "alexnet",
    "strided",
    "go",
    "writing",
]


@pytest.mark.parametrize("name", QUICK_CFGS + [pytest.param(n, marks=pytest.mark.full) for n in SLOW_CFGS])
def test_shapes_agree_with_darknets_own_table(project, name):
    path = DARKNET_CFGS / f"{name}.cfg"
    if not shutil.which("darknet") or not path.exists():
        pytest.skip("needs Debian's darknet")
    layers = cfg_alone(project, path.read_text())["job"]["layers"]
    table = subprocess.run(["darknet", "ops", path], capture_output=True, text=True, check=True).stderr
    rows = re.findall(r"^ *(\d+) .*-> *(\d+) x *(\d+) x *(\d+)", table, re.MULTILINE)
    assert len(rows) > len(layers) / 2
    for index, *shape in rows:
        assert layers[int(index)] == [int(number) for number in shape], index
