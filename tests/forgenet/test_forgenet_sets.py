"""Which images are trained on and which are scored, and which of a folder's two formats counts."""

import pytest
from forgenet_support import FORGENET, run
from test_forgenet_formats import labelme
from test_forgenet_import import CAT, DOG, Importer, coco, image, voc

CLASSES = {"classes.txt": "cat\ndog\n"}
PLACES = "train: images/train\nval: images/val\nnames: [cat, dog]\n"


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def sets(importer, *names):
    return tuple(sorted(importer.shades(f"{name}.txt")) for name in names or ("train", "val"))


def images(numbers, folder=""):
    return {f"{folder}{n}.png": image(n) for n in numbers}


def yolo(numbers, folder=""):
    return images(numbers, folder) | {f"{folder}{n}.txt": CAT for n in numbers}


def in_voc(numbers, folder=""):
    return images(numbers, folder) | {f"{folder}{n}.xml": voc() for n in numbers}


def listed(numbers, pattern="{}"):
    return "".join(pattern.format(n) + "\n" for n in numbers)


def voc_lists(**lists):
    return in_voc(range(6)) | {
        f"ImageSets/Main/{name}.txt": listed(numbers) for name, numbers in lists.items()
    }


def coco_files(**lists):
    return images(range(6)) | {
        f"{name}.json": coco(*(f"{n}.png" for n in numbers)) for name, numbers in lists.items()
    }


def darknet_lists(**lists):
    return (
        yolo(range(6), "obj/")
        | CLASSES
        | {f"{name}.txt": listed(ns, "obj/{}.png") for name, ns in lists.items()}
    )


def yaml_lists(**lists):
    return darknet_lists(**lists) | {
        "data.yaml": "".join(f"{name}: {name}.txt\n" for name in lists) + "nc: 1\n"
    }


def copied_folders(**lists):
    return {path: content for name, ns in lists.items() for path, content in in_voc(ns, f"{name}/").items()}


@pytest.mark.parametrize("layout", [voc_lists, coco_files, darknet_lists, yaml_lists, copied_folders])
@pytest.mark.parametrize(
    ("train", "val", "keeper", "expected"),
    [
        (range(6), [4, 5], "val", ([0, 1, 2, 3], [4, 5])),
        ([0, 1, 2, 3], range(6), "train", ([0, 1, 2, 3], [4, 5])),
    ],
)
def test_the_smaller_set_keeps_the_images_that_both_have(importer, layout, train, val, keeper, expected):
    errors = importer.run(layout(train=train, val=val)).errors
    assert sets(importer) == expected
    assert "train and val share" in errors and f"only in {keeper}" in errors


@pytest.mark.parametrize("layout", [voc_lists, coco_files, yaml_lists, copied_folders])
@pytest.mark.parametrize("shared", [5, 6])
def test_sets_that_are_nearly_equal_are_split_anew(importer, layout, shared):
    importer.run(layout(train=range(6), val=range(shared)))
    train, val = sets(importer)
    assert len(val) == 2 and sorted(train + val) == list(range(6))


@pytest.mark.parametrize("layout", [voc_lists, coco_files])
@pytest.mark.parametrize("name", ["train", "trainval"])
def test_the_test_set_is_not_trained_on(importer, layout, name):
    importer.run(layout(**{name: range(6), "test": [5]}))
    assert sets(importer, "trainval", "test") == ([0, 1, 2, 3, 4], [5])


def test_renamed_copies_of_a_scored_image_are_not_trained_on(importer):
    importer.run(in_voc(range(6), "train/") | in_voc([5], "train/copy of ") | in_voc([5, 6], "val/renamed "))
    assert sets(importer) == ([0, 1, 2, 3, 4], [5, 6])


def test_a_list_does_not_take_the_namesakes_in_another_sets_folder(importer):
    files = yolo(range(6), "train/images/") | yolo([0], "test/images/") | {"test/images/0.png": image(9)}
    importer.run(files | CLASSES | {"test.txt": "test/images/0.png\n"})
    assert sets(importer, "train", "test") == (list(range(6)), [9])


def test_a_folder_for_val_inside_the_one_for_train(importer):
    files = yolo(range(4), "images/") | yolo([4, 5], "images/val/")
    importer.run(files | {"data.yaml": "train: images\nval: images/val\nnc: 1\n"})
    assert sets(importer) == ([0, 1, 2, 3], [4, 5])


@pytest.mark.parametrize("layout", [voc_lists, coco_files])
@pytest.mark.parametrize(
    "halves", [{"train": [0, 1], "val": [4, 5]}, {"val": [4, 5]}, {"train": [0, 1, 2, 3]}]
)
def test_trainval_completes_its_halves(importer, layout, halves):
    importer.run(layout(trainval=range(6), **halves))
    assert sets(importer) == ([0, 1, 2, 3], [4, 5])


@pytest.mark.parametrize(("folder", "prefix"), [("obj_train_data/", ""), ("obj/", "cat_")])
def test_darknets_lists_under_other_names(importer, folder, prefix):
    lists = {
        f"{prefix}train.txt": listed(range(3), "{}.png"),
        f"{prefix}valid.txt": listed([3, 4, 5], "{}.png"),
    }
    importer.run(yolo(range(6), folder) | CLASSES | lists)
    assert sets(importer) == ([0, 1, 2], [3, 4, 5])


def test_a_text_that_lists_no_image_holds_none_out(importer):
    importer.run(yolo(range(6)) | CLASSES | {"train.txt": "0.png\n", "test_results.txt": "mAP 0.5\n"})
    assert sets(importer, "trainval") == (list(range(6)),)


def test_folders_of_classes_that_are_named_like_sets(importer):
    files = {}
    for n, kind in enumerate(["car", "train", "test_tube"]):
        files |= in_voc([n], f"train/{kind}/") | in_voc([n + 3], f"val/{kind}/")
    importer.run(files)
    assert sets(importer) == ([0, 1, 2], [3, 4, 5])


def test_sets_inside_a_folder_that_is_named_like_one(importer):
    importer.run(in_voc([0], "train/train/") | in_voc([1], "train/val/") | in_voc([2], "test/test/"))
    assert sets(importer, "train", "val", "test") == ([0], [1], [2])


@pytest.mark.parametrize(("forms", "photos"), [(3, (8, 2)), (12, (2, 1))])
def test_the_forms_of_one_photo_are_held_out_together(importer, forms, photos):
    names = [f"photo{n // forms}_jpg.rf.{n * 7919:032x}" for n in range(30)]
    files = {f"{name}.png": image(n) for n, name in enumerate(names)} | {f"{name}.txt": CAT for name in names}
    importer.run(files | CLASSES)
    train, val = (
        {line.split(".")[0] for line in importer.text(name).split()} for name in ("train.txt", "val.txt")
    )
    assert (len(train), len(val)) == photos and not train & val


def test_copies_are_held_out_together(importer):
    importer.run(yolo(range(10)) | yolo(range(10), "copy of ") | CLASSES)
    train, val = sets(importer)
    assert len(val) == 4 and not set(train) & set(val)


@pytest.mark.parametrize("boxed", [0, 1])
def test_the_only_box_is_trained_on(importer, boxed):
    errors = importer.run(yolo([0, 1]) | {f"{1 - boxed}.txt": ""} | CLASSES).errors
    assert boxed in importer.shades("train.txt") and errors.count("held out") == 1


def converted(numbers):
    files = images(range(4), "images/train/") | images([4, 5], "images/val/") | {"data.yaml": PLACES}
    files |= {f"Annotations/{n}.xml": voc() for n in range(6)}
    return files | {f"labels/{'train' if n < 4 else 'val'}/{n}.txt": CAT for n in numbers}


BOX = ("cat", "rectangle", [[10, 15], [40, 35]])
TWO_FORMATS = {
    "a finished conversion": (converted(range(6)), "YOLO", "Pascal VOC"),
    "a conversion that stopped halfway": (converted([0, 1, 2, 4]), "Pascal VOC", "YOLO"),
    "a stray VOC file": (coco_files(all=range(6)) | {"0.xml": voc()}, "COCO", "Pascal VOC"),
    "a stray COCO file": (in_voc(range(6)) | images([9]) | {"a.json": coco("0.png")}, "Pascal VOC", "COCO"),
    "a trial of a converter": (
        coco_files(trial=[0]) | {f"{n}.json": labelme(BOX) for n in range(6)},
        "LabelMe",
        "COCO",
    ),
    "empty label files": (
        in_voc(range(6))
        | images([9])
        | {f"{n}.txt": "" for n in (1, 2, 3, 4, 5, 9)}
        | {"0.txt": CAT}
        | CLASSES,
        "Pascal VOC",
        "YOLO",
    ),
    "a few images in each format": (in_voc(range(6)) | yolo([7, 8]) | CLASSES, "Pascal VOC", "YOLO"),
    "boxes that only the other format has": (yolo(range(6)) | in_voc([7, 8]) | CLASSES, "YOLO", "Pascal VOC"),
    "a change of tool": (yolo(range(6)) | in_voc(range(4)) | CLASSES, "YOLO", "Pascal VOC"),
}


@pytest.mark.parametrize("case", TWO_FORMATS)
def test_of_two_formats_the_fuller_is_read_and_the_other_named(importer, case):
    files, read, other = TWO_FORMATS[case]
    outcome = importer.run(files, "-json")
    assert outcome.lines[0]["format"] == read and sets(importer, "trainval") == (list(range(6)),)
    assert f"but also has {other} (" in outcome.errors


def test_a_fault_in_one_format_does_not_hide_that_there_is_another(importer):
    errors = importer.run(converted(range(6)) | {"labels/val/5.txt": "7" + CAT[1:]}, status=2).errors
    assert "there is no class 7" in errors and "but also has Pascal VOC" in errors


def test_copies_of_the_images_beside_their_labels_count_once(importer):
    importer.run(images(range(6), "images/") | yolo(range(6), "labels/") | CLASSES)
    assert sets(importer, "trainval") == (list(range(6)),)


def test_a_conversion_that_has_not_begun_is_not_mentioned(importer):
    outcome = importer.run(converted([]), "-json")
    assert outcome.lines[0]["format"] == "Pascal VOC" and "warning" not in outcome.errors


def test_key_points_that_nothing_states(importer):
    hidden, seen = " 0 0 0" * 4, " 0.1 0.3 2 0.4 0.3 1 0.4 0.7 2.000 0 0 0"
    importer.run(images([0, 1]) | CLASSES | {"0.txt": CAT[:-1] + hidden, "1.txt": DOG[:-1] + seen})
    assert (importer.text("images/0.txt"), importer.text("images/1.txt")) == (CAT, DOG)


def first_box(importer, *lines):
    importer.run(images(range(len(lines))) | CLASSES | {f"{n}.txt": line for n, line in enumerate(lines)})
    return pytest.approx([float(word) for word in importer.text("images/0.txt").split()])


KEY_POINTS = {
    "plate": ("0 .7 .6 .2 .1", ".6 .55 .8 .56 .8 .65 .6 .64"),
    "face": ("0 .7 .6 .2 .4", ".65 .5 .75 .5 -1 -1 .66 .7 .74 .7"),
    "face without landmarks": ("0 .5 .5 .6 .8", "-1 " * 10),
    "visibility of 1": ("0 .7 .6 .2 .4", ".65 .5 1 .75 .5 1"),
    "scores": ("0 .7 .6 .2 .4", ".65 .5 .93 .75 .5 .88 0 0 0"),
    "body that fills the frame": ("0 .5 .5 .6 .8", ".4 .2 .6 .2 .4 .4 .6 .4 .4 .7 .7 .7"),
}
OUTLINES = {
    "oriented box": ".4 .4 .6 .4 .6 .6 .4 .6",
    "corners out of order": ".4 .4 .6 .4 .4 .6 .6 .6",
    "closed rectangle": ".4 .4 .6 .4 .6 .6 .4 .6 .4 .4",
    "hexagon": ".6 .5 .55 .6 .45 .6 .4 .5 .45 .4 .55 .4",
    "jagged": ".4 .4 .6 .4 .45 .45 .6 .5 .45 .55 .6 .6 .4 .6",
}
CROSSED = "0 .4 .4 .6 .4 .4 .6 .6 .6 .5 .45"


@pytest.mark.parametrize("name", KEY_POINTS)
def test_key_points_without_a_visibility_of_2(importer, name):
    box, points = KEY_POINTS[name]
    assert first_box(importer, *[f"{box} {points}"] * 2) == [float(word) for word in box.split()]


@pytest.mark.parametrize("name", OUTLINES)
def test_outlines_that_lie_in_the_box_of_their_first_numbers(importer, name):
    assert first_box(importer, *[f"0 {OUTLINES[name]}"] * 2) == [0, 0.5, 0.5, 0.2, 0.2]


@pytest.mark.parametrize("others", [[CROSSED + " .45 .42"], ["0 " + OUTLINES["closed rectangle"]] * 3])
def test_a_crossed_outline_among_others(importer, others):
    assert first_box(importer, CROSSED, *others) == [0, 0.5, 0.5, 0.2, 0.2]


@pytest.mark.parametrize("folder", ["labels/train/", "images/train/", "exported/"])
def test_labels_without_their_image_are_named(importer, folder):
    files = images([0, 1], "images/train/") | {f"{folder}{n}.txt": CAT for n in range(3)}
    errors = importer.run(files | CLASSES | {f"{folder}notes.txt": "drawn on Monday\n"}).errors
    assert f"{folder}2.txt:1: there is no image named 2" in errors and errors.count("warning") == 1


def test_a_format_that_needs_opencv_is_named(importer):
    errors = importer.run({"a.tif": b"II*\0" + bytes(60), "a.txt": CAT} | CLASSES, status=2).errors
    assert "it is TIFF, which only a forgenet with OpenCV reads" in errors
    assert "hint: copy it again or save it again as JPEG or PNG" in errors


def test_a_16_bit_ppm_is_not_read_from_its_low_bytes(project):
    project.train()
    (project.folder / "deep.ppm").write_bytes(b"P6\n8 8\n65535\n" + b"\xf0\x07" * 192)
    words = ["detector", "test", "net.data", "net.cfg", project.final, "deep.ppm", "-nogpu"]
    assert "cannot decode deep.ppm" in run(FORGENET, *words, cwd=project.folder, status=2).errors
