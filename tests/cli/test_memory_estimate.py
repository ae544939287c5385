"""The doctor's figure for forgenet, against what forgenet allocates on the simulation."""

import re
import subprocess

import pytest
from harness import REPOSITORY, not_under_wine
from simulated import SIMULATION

pytestmark = not_under_wine("the simulation is for Linux")

KEYS = {"fp32": "estimated_forgenet_memory_bytes", "bf16": "estimated_forgenet_16_bit_memory_bytes"}


def cost_of_four_images(project, tmp_path, text, precision):
    """As estimated, and as allocated. The difference between two batches leaves out the allowance."""

    def at(batch):
        cfg, log = tmp_path / "net.cfg", tmp_path / f"{batch}.log"
        cfg.write_text(re.sub(r"(?m)^batch=\d+", f"batch={batch}", text))
        bench = [SIMULATION / "forgenet", "bench", "train", cfg, "0", "-precision", precision]
        subprocess.run(bench, env={"FORGENET_SIM_LOG": log}, check=True)
        before_work = re.split("convolve|launch pack_planes", log.read_text())[0]
        *tensors, _made_up_workspace = re.findall(r"allocate device (\d+)", before_work)
        return project.json("doctor", "--cfg", cfg)["job"][KEYS[precision]], sum(map(int, tensors))

    small, large = at(4), at(8)
    return large[0] - small[0], large[1] - small[1]


def residual_network(frozen):
    """Its channels fill whole packs of 8, as those of real networks do."""

    def convolution(filters, stride=1):
        shape = f"filters={filters}\nsize=1\nstride={stride}\n"
        return f"[convolutional]\nbatch_normalize=1\n{shape}activation=leaky\n"

    unit = convolution(16) + convolution(32) + "[shortcut]\nfrom=-3\n"
    return (
        "[net]\nmax_batches=9\nbatch=4\nsubdivisions=1\nwidth=32\nheight=32\nchannels=3\n"
        + (convolution(32, stride=2) + 4 * unit + f"stopbackward={int(frozen)}\n")
        + (convolution(16) + convolution(16) + "[route]\nlayers=-1,-2\n")
        + (convolution(32) + "[maxpool]\nsize=2\nstride=2\n")
        + "[convolutional]\nfilters=8\nactivation=linear\n[yolo]\nclasses=3\nnum=1\nmask=0\nanchors=8,8\n"
    )


# The margins are for the workspace, which only the doctor counts, and for the boxes and the upload slots,
# which only the simulation counts.
@pytest.mark.parametrize("name", ["two_heads.cfg", "every_layer.cfg", "unequal_shortcuts.cfg"])
def test_an_image_more_costs_what_the_doctor_says(project, tmp_path, name):
    text = (REPOSITORY / "tests/forgenet" / name).read_text()
    estimated, allocated = cost_of_four_images(project, tmp_path, text, "fp32")
    assert estimated == pytest.approx(allocated, rel=0.2)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("precision", KEYS)
def test_the_estimate_follows_the_precision_and_frozen_layers(project, tmp_path, precision, frozen):
    estimated, allocated = cost_of_four_images(project, tmp_path, residual_network(frozen), precision)
    assert estimated == pytest.approx(allocated, rel=0.2)
