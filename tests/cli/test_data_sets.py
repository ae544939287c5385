"""`doctor --data` and `verify --data` on data sets that are not in Darknet's form, or only nearly."""

import json
import subprocess

import pytest
from darknet_job import png, write_job
from harness import FORGENET_EXE, UNDER_WINE, not_under_wine, shown
from simulated import SIMULATION, statuses

FORGENET = shown(FORGENET_EXE if UNDER_WINE else SIMULATION / "forgenet")


@pytest.fixture
def job(project, no_gpu):
    write_job(project.folder)
    for name in ("train", "valid"):
        for kind in ("images", "labels"):
            (project.folder / "set" / name / kind).mkdir(parents=True)
        for i in range(4):
            (project.folder / f"set/{name}/images/{i}.png").write_bytes(png(i))
            if i:
                (project.folder / f"set/{name}/labels/{i}.txt").write_text("0 .3 .3 .7 .3 .5 .7\n")
    (project.folder / "set/data.yaml").write_text(
        "train: ../train/images\nval: ../valid/images\nnames: [a]\n"
    )
    return project


def examine(job, data, *more, status=0):
    return json.dumps(job.json("doctor", "--data", data, *more, status=status))


def rehearse(job, data, status=0):
    return job.json("verify", "--trainer", FORGENET, "--data", data, "--cfg", "obj.cfg", status=status)


@pytest.mark.parametrize("data", ["set", "set/data.yaml"])
def test_a_yolo_set_with_a_few_backgrounds_is_sound(job, data):
    found = job.json("doctor", "--data", data, "--cfg", "obj.cfg")["job"]
    assert found["train"] == found["valid"] == {"images": 4, "objects": 3}


def test_copies_in_two_sets_get_a_note(job):
    assert "train and val share 4 images" in examine(job, "set")
    for i in range(4):
        (job.folder / f"set/valid/images/{i}.png").write_bytes(png(4 + i))
    assert "share" not in examine(job, "set")


def test_a_format_that_needs_opencv_gets_a_note(job):
    (job.folder / "set/train/images/9.tif").write_bytes(b"II*\0" + bytes(60))
    assert "9.tif is TIFF, which only a forgenet with OpenCV reads" in examine(job, "set")


def test_lists_that_share_images_get_a_note(job):
    first = (job.folder / "train.txt").read_text().splitlines()[0]
    (job.folder / "valid.txt").write_text(first + "\n")
    (job.folder / "obj.data").write_text("classes=1\ntrain=train.txt\nvalid=valid.txt\nbackup=.\n")
    assert "train also lists 1 of the 1 valid images" in examine(job, "obj.data")


def test_images_in_no_set_count_as_import_counts_them(job):
    (job.folder / "set/data.yaml").write_text("names: [a]\n")
    (job.folder / "set/valid").rename(job.folder / "set/more")
    assert job.json("doctor", "--data", "set")["job"]["train"] == {"images": 4, "objects": 3}


def test_a_yolo_set_is_rehearsed(job):
    assert statuses(rehearse(job, "set/data.yaml"))["project"] == "pass"


def test_the_faults_of_a_yolo_set(job):
    (job.folder / "set/train/labels/1.txt").write_text("1 .5 .5 .2 .2\n")
    (job.folder / "set/train/images/2.png").write_bytes(png(2)[:99])
    (job.folder / "set/valid").rename(job.folder / "gone")
    found = examine(job, "set/data.yaml", status=1)
    for cause in (
        "1.txt:1: there is no class 1",
        "2.png is cut short",
        "copy a broken image again",
        "nothing at ../valid/images",
    ):
        assert cause in found
    assert "there is no class 1" in json.dumps(rehearse(job, "set/data.yaml", status=2))


@pytest.mark.parametrize(
    ("width", "status", "said"), [(32, 0, "the ids 1 to 7, with gaps"), (64, 1, "64 x 32")]
)
def test_a_coco_set(job, width, status, said):
    data = {
        "images": [{"id": 1, "file_name": "obj/0.png", "width": width, "height": 32}],
        "categories": [{"id": 1, "name": "a"}, {"id": 7, "name": "b"}],
        "annotations": [{"image_id": 1, "category_id": number, "bbox": [1, 1, 9, 9]} for number in (1, 7)],
    }
    (job.folder / "coco.json").write_text(json.dumps(data))
    assert said in examine(job, "coco.json", status=status)


def test_most_label_files_missing(job):
    for i in range(7):
        (job.folder / f"obj/{i}.txt").unlink()
    cause = "7 of the 12 images"
    assert cause in examine(job, "obj.data", status=1)
    assert cause in json.dumps(rehearse(job, "obj.data", status=2))


def test_a_sample_of_backgrounds_is_rehearsed(job):
    for i in range(0, 12, 2):
        (job.folder / f"obj/{i}.txt").unlink()
    assert statuses(rehearse(job, "obj.data"))["project"] == "pass"


def test_what_only_darknet_would_misread(job):
    data = job.folder / "obj.data"
    data.write_text(data.read_text().replace("=backup", "=backup # weights"))
    (job.folder / "obj/0.txt").write_text("0 .5 .5 .1 .1\n" * 201)
    found = examine(job, "obj.data", status=1)
    assert "Darknet takes all of this value for a path" in found
    assert "an image has 201 boxes" in found
    assert statuses(rehearse(job, "obj.data"))["project"] == "pass"


@not_under_wine("it starts forgenet itself")
def test_what_import_makes_is_sound(job):
    subprocess.run([FORGENET, "import", "set", "out"], cwd=job.folder, check=True, capture_output=True)
    assert job.json("-C", "out", "doctor", "--data", "out.data", "--cfg", "out.cfg")["findings"] == []
