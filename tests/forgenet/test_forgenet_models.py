"""What a cfg may say about layers and the loss, through the program itself."""

import math
import re
import shutil
import struct

import pytest
from forgenet_support import HERE, ROOT, SIMULATED, floats

MODELS = ROOT.parent / "shared/data/darknet-cfg"
FIRST_LAYER = 4 * 4 + 4 * 3 * 3 * 3  # its floats in a weights file


@pytest.fixture
def project(project):
    (project.folder / "net.cfg").write_text((HERE / "every_layer.cfg").read_text())
    return project


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[dropout]", "[sam]", "the layer [sam] is not supported"),
        ("activation=mish", "activation=hard_mish", "use one of: linear, leaky, logistic, relu"),
        ("groups=4", "groups=3", "does not divide both the 4 input channels and the 4 filters"),
        ("groups=4", "dilation=2", "dilation=2 is not supported"),
        ("groups=4", "stopbackward=-1", "from 0 to "),
        ("groups=4", "dontload=1", "dontload=1 is not supported"),
        ("groups=2\ngroup_id=1", "groups=4", "does not divide the 6 channels of layer 4"),
        ("group_id=1", "group_id=2", "from 0 to 1"),
        ("from=4", "from=4,6", "only one layer"),
        ("from=4", "from=7", "from -7 to 6"),
        ("from=4", "from=4\nweights_type=per_feature", "weights_type=per_feature is not supported"),
        ("probability=0.25", "probability=1", "from 0 to 0.999"),
        ("probability=0.25", "dropblock=1", "dropblock=1 is not supported"),
        ("iou_loss=ciou", "iou_loss=siou", "use one of: mse, iou, giou, diou, ciou"),
        ("nms_kind=greedynms", "nms_kind=cornersnms", "use one of: default, greedynms, diounms"),
        ("max_delta=5", "truth_thresh=.9", "truth_thresh=.9 is not supported"),
        ("max_delta=5", "focal_loss=1", "focal_loss=1 is not supported"),
        ("max_delta=5", "new_coords=1", "set activation=logistic in the layer before"),
    ],
)
def test_a_bad_key_is_refused_at_its_line(project, old, new, cause):
    line = project.edit("net.cfg", old, new)
    errors = project.train(status=2).errors
    assert f"net.cfg:{line}: " in errors
    assert cause in errors


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("from=-2", "from=0", "cannot join layer 2 (8 x 6) and layer 0 (16 x 12)"),
        ("from=-2", "", "the key 'from' is missing"),
        ("[convolutional]", "[shortcut]\nfrom=-1\n[convolutional]", "no layer before it"),
        ("filters=14", "filters=14\nstopbackward=1", "no layer before the [yolo] layer 13 can be trained"),
    ],
)
def test_layers_that_do_not_fit_together(project, old, new, cause):
    project.edit("net.cfg", old, new)
    assert cause in project.train(status=2).errors


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("iou_loss=ciou", "iou_loss=diou"),
        ("iou_normalizer=0.07", "iou_normalizer=0.5"),
        ("iou_thresh=0.213", "iou_thresh=1"),
        ("max_delta=5", "max_delta=0.01"),
        ("max_delta=5", "obj_normalizer=0.5"),
        ("max_delta=5", "delta_normalizer=0.5"),
        ("max_delta=5", "ignore_thresh=0.1"),
        ("max_delta=5", "objectness_smooth=1"),
        ("scale_x_y=1.1", "scale_x_y=2"),
        ("label_smooth_eps=0.1", "label_smooth_eps=0"),
        ("probability=0.25", "probability=0"),
        ("activation=linear\n\n[yolo]", "activation=logistic\n[yolo]\nnew_coords=1"),
    ],
)
def test_each_key_changes_what_is_learnt(project, old, new):
    project.train()
    before = project.final.read_bytes()
    project.edit("net.cfg", old, new)
    project.train()
    assert project.final.read_bytes() != before


def weights_after(project, iterations):
    project.edit("net.cfg", "[net]", f"[net]\nmax_batches={iterations}")
    project.train()
    return floats(project.final)


@pytest.mark.parametrize("key", ["stopbackward=1", "dont_update=1", "learning_rate=0"])
def test_a_frozen_layer_keeps_its_weights(project, key):
    project.edit("net.cfg", "filters=4", f"filters=4\n{key}")
    early, late = weights_after(project, 1), weights_after(project, 3)
    moved = {i for i in range(FIRST_LAYER) if early[i] != late[i]}
    rolling_statistics = set(range(8, 16))
    assert moved == (set() if key == "stopbackward=1" else rolling_statistics)
    assert early[FIRST_LAYER] != late[FIRST_LAYER]


def test_a_held_layer_starts_to_learn_after_its_iterations(project):
    project.edit("net.cfg", "filters=4", "filters=4\nstopbackward=2")
    held, released = weights_after(project, 2), weights_after(project, 3)
    assert not any(held[:4]) and all(released[:4])  # its biases, which start at 0
    assert held[FIRST_LAYER] != 0


def test_a_layers_own_learning_rate(project):
    plain = weights_after(project, 1)
    project.edit("net.cfg", "filters=4", "filters=4\nlearning_rate=0.5")
    slowed = weights_after(project, 1)
    assert slowed[:4] == pytest.approx([bias / 2 for bias in plain[:4]], rel=1e-5)
    assert slowed[FIRST_LAYER:] == plain[FIRST_LAYER:]


def test_max_step_shortens_only_a_longer_step(project):
    project.edit("net.cfg", "[net]", "[net]\nlearning_rate=0\ndecay=0")
    start = weights_after(project, 1)
    steps = {}
    for limit in (0, 1000, 0.25):
        project.edit("net.cfg", "[net]", f"[net]\nlearning_rate=0.5\nmax_step={limit}")
        steps[limit] = [new - old for new, old in zip(weights_after(project, 1), start, strict=True)]
    length = math.hypot(*steps[0])
    assert steps[1000] == steps[0] and length > 1
    assert steps[0.25] == pytest.approx([step * 0.25 / length for step in steps[0]], abs=1e-6)


def test_ema_alpha_averages_from_halfway_and_is_applied_1000_iterations_before_the_end(project):
    """The training resumes at iteration 1001 of 2006, and has no steps after 1006."""
    project.train()
    first = bytearray(project.final.read_bytes())
    struct.pack_into("<Q", first, 12, 1001 * 2)
    (project.folder / "start").write_bytes(first)
    keys = "max_batches=2006\nema_alpha=0.75\nbatch=2\nsubdivisions=1\npolicy=steps\nsteps=1007\nscales=0"
    project.edit("net.cfg", "[net]", f"[net]\n{keys}")
    backup, biases = project.final.parent, {}
    data = (project.folder / "net.data").read_text()
    for iteration in (1003, 1004, 1005):
        (project.folder / "net.data").write_text(f"{data}saveweights = {iteration}\nsavelast = 5000\n")
        project.train("start")
        biases[iteration] = floats(backup / f"net_{iteration}.weights")[:4]
    expected = [0.75 * (0.75 * a + 0.25 * b) + 0.25 * c for a, b, c in zip(*biases.values(), strict=True)]
    assert biases[1005] != pytest.approx(expected, abs=1e-5)
    assert floats(project.final)[:4] == pytest.approx(expected, abs=1e-7)
    assert floats(backup / "net_ema.weights") == floats(project.final)


@pytest.mark.parametrize(
    ("name", "keys"), [("every_layer", ""), ("unequal_shortcuts", "max_step=0.002\nema_alpha=0.9")]
)
def test_every_layer_trains_alike_on_the_simulation(project, name, keys):
    (project.folder / "net.cfg").write_text((HERE / f"{name}.cfg").read_text())
    project.edit("net.cfg", "[net]", f"[net]\n{keys}")
    expected = project.train()
    weights = floats(project.final)
    found = project.train(program=SIMULATED, gpu=True, FORGENET_SIM_GPUS="6.1")
    assert found.losses == pytest.approx(expected.losses, rel=1e-3)
    assert floats(project.final) == pytest.approx(weights, abs=1e-3)


def shrink(project, path):
    """Gives the project one of Darknet's models, with a small input and one iteration."""
    if not path.exists():
        pytest.skip("Darknet's own cfg files are not in ../shared")
    cfg = path.read_text().replace("random=1", "random=0")
    side = 128 if "p6" in path.stem else 64
    small = f"[net]\nwidth={side}\nheight={side}\nbatch=2\nsubdivisions=1\nmax_batches=1\n"
    (project.folder / "net.cfg").write_text(cfg.replace("[net]", small))  # a key's first value wins
    classes = int(re.findall(r"^classes *= *(\d+)", cfg, re.MULTILINE)[0])
    (project.folder / "net.names").write_text("".join(f"class {number}\n" for number in range(classes)))
    project.edit("net.data", "classes = 2", f"classes = {classes}")


# The counts of floats are those of the published weights files, for 80 classes.
@pytest.mark.parametrize(
    ("model", "count"),
    [("yolov3-tiny", 8_858_734), ("yolov4-tiny", 6_062_814), ("yolov3", 62_001_757), ("yolov4", 64_429_405)],
)
@pytest.mark.slow
@pytest.mark.unsanitized
def test_darknets_models_train(project, model, count):
    shrink(project, MODELS / f"{model}.cfg")
    (loss,) = project.train().losses
    size = project.final.stat().st_size
    shutil.rmtree(project.final.parent)
    assert 0 < loss < math.inf
    assert size == 20 + 4 * count


@pytest.mark.parametrize(
    "cfg", [pytest.param(path, id=path.stem) for path in sorted(MODELS.parent.glob("darknet-cfg*/*.cfg"))]
)
@pytest.mark.full
def test_every_stock_model_trains_and_infers_on_both_devices(project, cfg):
    shrink(project, cfg)
    losses = []
    for device in ({}, {"program": SIMULATED, "gpu": True, "FORGENET_SIM_GPUS": "6.1"}):
        losses += project.train(**device).losses
        (found,) = project.detector("test", project.final, "images/0.png", "-json", **device).lines
        shutil.rmtree(project.final.parent)
        assert found["filename"] == "images/0.png"
    assert 0 < losses[0] < math.inf
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
