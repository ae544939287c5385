"""Small stand-ins for Python packages, on a loopback index that the real uv and pip can read."""

import base64
import hashlib
import os
import shutil
import sys
import time
from pathlib import Path
from zipfile import ZipInfo

from harness import Project
from redist import CUDNN_PARTS, shared_library, tar_bytes, zip_bytes
from wheel_index import WheelIndex

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "envforge-tests"
UV = CACHE / "uv/bin/uv"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
LINUX = "py3-none-manylinux_2_28_x86_64"
WINDOWS = "py3-none-win_amd64"

# A backend inside the source package, so that building it needs no other package. It leaves a trace.
BACKEND = """
import os, pathlib, shutil
pathlib.Path({trace!r}).write_text(os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    shutil.copy("built.zip", os.path.join(wheel_directory, {wheel!r}))
    return {wheel!r}
"""


def wheel_bytes(name, version, requires=(), files=None, tag="py3-none-any"):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        f"{module}/__init__.py": f"__version__ = {version!r}\n",
        **(files or {}),
        f"{info}/METADATA": "\n".join(lines + [f"Requires-Dist: {one}" for one in requires]) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    members = {path: data.encode() if isinstance(data, str) else data for path, data in members.items()}
    record = [
        f"{path},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for path, data in members.items()
    ]
    members[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,"])
    # A ZipInfo has a fixed date, so a wheel that is written twice keeps the hash on its page.
    return zip_bytes({ZipInfo(path): data for path, data in members.items()})


def source_files(name, version, trace):
    return {
        "pyproject.toml": b'[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND.format(trace=str(trace), wheel=f"{name}-{version}-py3-none-any.whl").encode(),
        "built.zip": wheel_bytes(name, version),
    }


class Index(WheelIndex):
    def link(self, file, attributes=""):
        """The server dates a page by the second, and would otherwise tell uv that it has not changed."""
        super().link(file, attributes)
        page = self.root / "simple" / file.split("-")[0].replace("_", "-") / "index.html"
        os.utime(page, (0, time.time() + page.stat().st_size))

    def wheel(self, name, version, requires=(), files=None, tag="py3-none-any"):
        file = f"{name.replace('-', '_')}-{version}-{tag}.whl"
        (self.root / "files" / file).write_bytes(wheel_bytes(name, version, requires, files, tag))
        self.link(file)
        return self.root / "files" / file

    def source(self, name, version, trace):
        members = {
            f"{name}-{version}/{path}": data for path, data in source_files(name, version, trace).items()
        }
        (self.root / "files" / f"{name}-{version}.tar.gz").write_bytes(tar_bytes(members))
        self.link(f"{name}-{version}.tar.gz")

    def nvidia(self, name, version, folder, *sonames):
        files = {f"nvidia/{folder}/lib/{soname}": shared_library(soname) for soname in sonames}
        self.wheel(name, version, files=files, tag=LINUX)
        return f"{name}=={version}; sys_platform == 'linux'"

    def torch(self, version, vision, cuda, cudnn, tags=(LINUX,), libraries=None):
        """`libraries` is the index that gets NVIDIA's wheels."""
        libraries, major = libraries or self, cuda.split(".")[0]
        runtime = "nvidia-cuda-runtime" + ("-cu12" if major == "12" else "")
        requires = [
            libraries.nvidia(runtime, cuda, "cuda_runtime", f"libcudart.so.{major}"),
            libraries.nvidia(
                f"nvidia-cudnn-cu{major}",
                cudnn,
                "cudnn",
                "libcudnn.so.9",
                *(f"libcudnn_{part}.so.9" for part in CUDNN_PARTS),
            ),
        ]
        for tag in tags:
            self.wheel("torch", version, requires, tag=tag)
            self.wheel("torchvision", vision, [f"torch=={version}"], tag=tag)


class PythonProject(Project):
    """Has the real uv on its PATH, and a loopback index as the user's own."""

    def __init__(self, folder, store, index_url):
        super().__init__(folder, store)
        self.tools = self.store.parent / "tools"
        self.tools.mkdir(exist_ok=True)
        for name, program in {"uv": UV, "python3": Path(sys.executable).resolve()}.items():
            if not (self.tools / name).exists():
                (self.tools / name).symlink_to(program)
        self.env.update(PATH=str(self.tools), UV_DEFAULT_INDEX=index_url, UV_HTTP_RETRIES="0")

    def ask_for(self, *packages, **keys):
        base = {"gpus": ["RTX 3060"], "driver": "580.95.05", "python": PYTHON, "sources": ["wheel"]}
        self.write_manifest(**{**base, "packages": list(packages), **keys})

    def colleague(self, name, store=None):
        other = PythonProject(self.folder.parent / name, store or self.store, self.env["UV_DEFAULT_INDEX"])
        for file in ("envforge.json", "envforge.lock"):
            shutil.copy(self.folder / file, other.folder)
        return other

    @property
    def venv(self):
        return self.folder / ".envforge/linux-x86_64/venv"

    @property
    def site(self):
        return self.venv / f"lib/python{PYTHON}/site-packages"

    @property
    def locked(self):
        return {package["name"]: package["version"] for package in self.target["python"]["packages"]}

    @property
    def installed(self):
        stems = (path.name.removesuffix(".dist-info").split("-") for path in self.site.glob("*.dist-info"))
        return {name.replace("_", "-"): version for name, version in stems}
