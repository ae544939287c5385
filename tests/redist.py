"""Small stand-in archives and indexes in the layout of NVIDIA's redistrib folders."""

import functools
import hashlib
import io
import json
import re
import subprocess
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harness import UNDER_WINE
from wine import dll_bytes

PLATFORMS = ["linux-x86_64", "linux-sbsa", "windows-x86_64"]
CUDNN_PARTS = ["adv", "cnn", "engines_precompiled", "engines_runtime_compiled", "graph", "heuristic", "ops"]


@dataclass
class Link:
    target: str


def compile_c(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        subprocess.run(
            ["cc", "-x", "c", "-", "-x", "none", *flags, "-o", output], input=source.encode(), check=True
        )
        return output.read_bytes()


def preloading(project, source):
    """The variables that make envforge call these functions in place of libc's."""
    names = ["dlfcn", "fcntl", "signal", "stdio", "string", "unistd"]
    headers = "".join(f"#include <{name}.h>\n" for name in names)
    library = project.store.with_name("preloaded.so")
    library.write_bytes(compile_c(headers + source, "-D_GNU_SOURCE", "-shared", "-fPIC"))
    return {"LD_PRELOAD": str(library)}


@functools.cache
def shared_library(soname, source="", needs=()):
    with tempfile.TemporaryDirectory() as folder:
        for name in needs:
            Path(folder, name).write_bytes(shared_library(name))
        needed = [str(Path(folder, name)) for name in needs]
        return compile_c(
            source, "-shared", "-fPIC", f"-Wl,-soname,{soname},--no-as-needed,-rpath,$ORIGIN", *needed
        )


def tar_bytes(members, compression="gz"):
    """`members` maps a name to bytes, a Link or a whole TarInfo."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            info = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo()
            info.name = name
            if isinstance(content, Link):
                info.type, info.linkname = tarfile.SYMTYPE, content.target
            elif isinstance(content, bytes):
                info.size, info.mode = len(content), 0o755 if "bin/" in name else 0o644
            archive.addfile(info, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()


def zip_bytes(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def library_files(soname, version, content):
    stem = soname[: soname.index(".so") + 3]
    return {
        f"lib/{stem}.{version}": content,
        f"lib/{soname}": Link(f"{stem}.{version}"),
        f"lib/{stem}": Link(soname),
    }


def versioned(name, major, version, needs=()):
    """A library whose function NAME_version() tells which copy was loaded."""
    source = f'const char *{name.replace("-", "_")}_version(void) {{ return "{version}"; }}'
    return library_files(
        f"lib{name}.so.{major}", version + ".1", shared_library(f"lib{name}.so.{major}", source, needs)
    )


def toolkit_components(release):
    major, minor, _ = release.split(".")
    number = int(major) * 1000 + int(minor) * 10
    return {
        "cuda_cudart": {
            **versioned("cudart", major, release),
            "lib/stubs/libcuda.so": shared_library("libcuda.so.1"),
            "include/cuda_runtime_api.h": f"#define CUDART_VERSION {number}\n".encode(),
        },
        "libcublas": {
            **versioned("cublasLt", major, release),
            **versioned("cublas", major, release, (f"libcublasLt.so.{major}",)),
        },
        "cuda_nvrtc": {
            **versioned("nvrtc", major, release),
            **versioned("nvrtc-builtins", f"{major}.{minor}", release),
        },
        "libcurand": versioned("curand", 10, release),
        "cuda_nvcc": {"bin/nvcc": f"#!/bin/sh\necho stand-in nvcc {release}\n".encode()},
        "cuda_cccl": {"include/cub/cub.cuh": b"// stand-in\n"},
    }


def cudnn_files(version):
    major, minor, patch = version.split(".")[:3]
    files = {
        "include/cudnn_version.h": (
            f"#define CUDNN_MAJOR {major}\n#define CUDNN_MINOR {minor}\n#define CUDNN_PATCHLEVEL {patch}\n"
        ).encode()
    }
    for name in ["cudnn"] + [f"cudnn_{part}" for part in CUDNN_PARTS]:
        files.update(versioned(name, major, version))
    return files


def dll_name(soname):
    stem, version = re.fullmatch(r"lib(.*)\.so\.(.*)", soname).groups()
    numbers = {("cudart", "11"): "110", ("nvrtc", "11"): "112_0", ("nvrtc", "12"): "120_0"}
    return f"{stem}64_{numbers.get((stem, version), version.replace('.', ''))}.dll"


def for_windows(files):
    """The same headers, and an empty DLL for each soname."""
    sonames = [path for path, content in files.items() if isinstance(content, Link) and ".so." in path]
    headers = {path: content for path, content in files.items() if path.startswith("include/")}
    return {**headers, **{f"bin/{dll_name(Path(path).name)}": dll_bytes() for path in sonames}}


class Redist:
    def __init__(self, root):
        self.root = Path(root)

    def write_archive(self, product, component, platform, version, files, suffix=""):
        stem = f"{component}-{platform}-{version}{suffix}-archive"
        if platform.startswith("windows"):
            members = {f"bin/{component}.dll": version, "LICENSE": "terms"}
            members.update(for_windows(files) if UNDER_WINE else {})
            name, data = f"{stem}.zip", zip_bytes({f"{stem}/{path}": item for path, item in members.items()})
        else:
            members = {f"{stem}/{path}": content for path, content in {"LICENSE": b"terms", **files}.items()}
            name, data = f"{stem}.tar.xz", tar_bytes(members, "xz" if component == "cuda_cccl" else "gz")
        return self.write_bytes(product, f"{component}/{platform}/{name}", data)

    def write_bytes(self, product, relative, data):
        path = self.root / product / "redist" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return {"relative_path": relative, "sha256": hashlib.sha256(data).hexdigest(), "size": str(len(data))}

    def index_path(self, product, release):
        return self.root / product / "redist" / f"redistrib_{release}.json"

    def publish_cuda(self, release, **replaced):
        index = {"release_date": "2025-01-01"}
        for component, files in {**toolkit_components(release), **replaced}.items():
            index[component] = {"name": component, "license": "CUDA Toolkit", "version": release}
            for platform in PLATFORMS:
                index[component][platform] = self.write_archive("cuda", component, platform, release, files)
        self.index_path("cuda", release).write_text(json.dumps(index))

    def publish_cudnn(self, version, files=None, cuda="12"):
        entry = {"name": "cuDNN", "license": "cudnn", "version": version, "cuda_variant": [cuda]}
        for platform in PLATFORMS:
            file = self.write_archive(
                "cudnn", "cudnn", platform, version, files or cudnn_files(version), f"_cuda{cuda}"
            )
            entry[platform] = {f"cuda{cuda}": file}
        self.index_path("cudnn", version.rsplit(".", 1)[0]).write_text(json.dumps({"cudnn": entry}))

    def replace_archive(self, release, component, data):
        """Lists other bytes for an archive, under their own right hash."""
        index = json.loads(self.index_path("cuda", release).read_text())
        file = self.write_bytes("cuda", f"{component}/other.tar.xz", data)
        index[component].update(dict.fromkeys(PLATFORMS, file))
        self.index_path("cuda", release).write_text(json.dumps(index))
