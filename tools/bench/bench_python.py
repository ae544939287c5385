"""Sets `sync` and `run` with Ultralytics and PyTorch beside uv, from one loopback nginx."""

import argparse
import collections
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench_sync import (
    PYTHON,
    Archive,
    Cost,
    Course,
    Tool,
    envforge_tool,
    install_cold,
    judge,
    measure,
    print_step,
    uv_project,
)
from nginx import Nginx, serving

REQUEST = {"gpus": ["GTX 1060"], "driver": "535", "python": PYTHON, "sources": ["wheel"]}
TARGETS = {"cold install": 1.1, "no-op": 1, "run true": 1}


def fill_mirror(options: argparse.Namespace) -> list[Archive]:
    """From the user's own index, the first time. The mirror also becomes an index, with metadata files."""
    project, mirror = options.cache / "project", options.cache / "mirror"
    project.mkdir(parents=True, exist_ok=True)
    (project / "envforge.json").write_text(json.dumps({**REQUEST, "packages": options.packages}))
    with tempfile.TemporaryDirectory() as store:
        env = {**os.environ, "ENVFORGE_HOME": store, "PATH": f"{options.peers}:{os.environ['PATH']}"}
        subprocess.run([options.envforge, "-C", project, "-q", "mirror", mirror], env=env, check=True)
    (target,) = json.loads((project / "envforge.lock").read_text())["targets"]
    packages: list[Archive] = target["python"]["packages"]
    for package in packages:
        path = mirror / "wheel" / package["path"]
        with zipfile.ZipFile(path) as wheel:
            name = min((name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), key=len)
            Path(f"{path}.metadata").write_bytes(wheel.read(name))
        link = f'<a href="{path.name}#sha256={package["sha256"]}" data-core-metadata="true">{path.name}</a>'
        path.with_name("index.html").write_text(link)
    return packages


def tools_for(
    options: argparse.Namespace, packages: Sequence[Archive], url: str, template: Path
) -> list[Tool]:
    """uv installs with its pip interface, and takes the other steps as a locked project."""
    env = {
        "UV_DEFAULT_INDEX": f"{url}wheel",
        "PATH": f"{options.peers}:{Path(sys.executable).parent}:/usr/bin:/bin",
    }
    (template / "pins.txt").write_text("".join(f"{one['name']}=={one['version']}\n" for one in packages))
    script = "uv venv -q && uv pip install -q --python .venv -r pins.txt"
    uv = uv_project(packages, url, template, options.peers)
    return [
        replace(envforge_tool(options.envforge, url), env=env),
        Tool("uv", ["/bin/sh", "-c", script], uv.run, again=uv.install, env=env | uv.env),
    ]


def most_downloads_of_a_wheel(tool: Tool, course: Course, server: Nginx) -> int:
    before = len(server.answers(0))
    install_cold(tool, course)
    course.remove(tool)
    paths = [path for _, path, *_ in server.answers(0)[before:] if path.endswith(".whl")]
    return max(collections.Counter(paths).values())


def compare(measured: dict[str, dict[str, Cost]]) -> None:
    for step, results in measured.items():
        print_step(step, results)
        ratio = results["envforge"].wall / results["uv"].wall
        if step in TARGETS:
            judge("times as long as uv", ratio, TARGETS[step], ratio <= TARGETS[step])
        else:
            print(f"    times as long as uv: {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envforge", type=os.path.abspath)
    parser.add_argument("peers", type=Path, help="the folder of uv")
    parser.add_argument("cache", type=Path, help="keeps the wheels between runs")
    parser.add_argument("--rounds", type=int, default=5, help="of the cold install")
    parser.add_argument("--quick-runs", type=int, default=5, help="of each other step")
    parser.add_argument("--packages", nargs="+", default=["ultralytics"])
    parser.add_argument("--memory-as-it-is", action="store_true", help="do not keep free memory warm")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    packages = fill_mirror(options)
    files = [options.cache / "mirror/wheel" / package["path"] for package in packages]
    print(f"On {len(os.sched_getaffinity(0))} cores, with a load of {os.getloadavg()[0]:.1f}")
    print(f"{len(files)} wheels, {sum(map(os.path.getsize, files)) / 1e6:,.0f} MB", flush=True)
    with serving(options.cache / "mirror") as server, tempfile.TemporaryDirectory() as scratch:
        template = Path(shutil.copytree(options.cache / "project", Path(scratch, "template")))
        course = Course(template, Path(scratch), files, not options.memory_as_it_is)
        tools = tools_for(options, packages, server.url, template)
        most = most_downloads_of_a_wheel(tools[0], course, server)
        judge("most downloads of one wheel", most, 1, most == 1)
        compare(measure(tools, course, options.rounds, options.quick_runs))
        os.chdir("/")


if __name__ == "__main__":
    main()
