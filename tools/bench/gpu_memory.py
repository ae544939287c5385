"""Measures the GPU memory that training takes, and prints it beside the doctor's estimates."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import bench_models
from bench_process import Result, run, run_for_json
from bench_trainer import write_darknet_data

# Two batches of one network tell the fixed allowance from the cost of an image.
JOBS = [("yolov4-tiny", 4), ("yolov4-tiny", 32), ("yolov3-tiny", 16)]
SIDE, DARKNET_ITERATIONS = 416, 20


def measure(options: argparse.Namespace, folder: Path, model: str, batch: int) -> list[Result]:
    cfg = str(bench_models.write(folder / f"{model}.cfg", model, batch, SIDE, DARKNET_ITERATIONS))
    doctor = subprocess.run([options.envforge, "doctor", "--json", "--cfg", cfg], stdout=subprocess.PIPE)
    job = json.loads(doctor.stdout)["job"]
    darknet = [options.darknet, "detector", "train", str(write_darknet_data(folder, SIDE)), cfg, "-dont_show"]
    ours = run_for_json([options.forgenet, "bench", "train", cfg, "2"], gpu=True)
    tensors = "16_bit_" if ours["math"] == "bf16" else ""
    theirs = run(darknet, gpu=True)[1]["gpu_megabytes"] if options.darknet else None
    rows = []
    for trainer, estimate, used in (
        ("forgenet", f"estimated_forgenet_{tensors}memory_bytes", ours["gpu_megabytes"]),
        ("Darknet", "estimated_memory_bytes", theirs),
    ):
        estimated = job[estimate] / 1e6
        measured = f"{used:.0f} MB, {used / estimated:.2f} times that" if used else "nothing"
        print(f"{model}, batch {batch}, {trainer}: estimated {estimated:.0f} MB; measured {measured}")
        what = {"model": model, "side": SIDE, "batch": batch, "trainer": trainer}
        rows.append({**what, "estimated_megabytes": estimated, "measured_megabytes": used})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envforge")
    parser.add_argument("forgenet")
    parser.add_argument("--darknet", help="a Darknet that was built with cuDNN, to measure too")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    options = parser.parse_args()
    rows: list[Result] = []
    with tempfile.TemporaryDirectory() as folder:
        for model, batch in JOBS:
            rows += measure(options, Path(folder), model, batch)
            if options.json:
                options.json.write_text(json.dumps({"rows": rows}, indent=2) + "\n")
    if not any(row["measured_megabytes"] for row in rows):
        print("skipped: nvidia-smi does not show this GPU's memory")


if __name__ == "__main__":
    main()
