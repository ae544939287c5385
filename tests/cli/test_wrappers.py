"""The lock wins over the habits of Makefiles, on a stand-in toolkit. tests/real has the real compilers."""

import subprocess
import uuid

import pytest
from harness import not_under_wine
from redist import compile_c, shared_library, toolkit_components

pytestmark = not_under_wine("the compiler wrappers are for Linux")

NVCC = '#!/bin/sh\necho "locked $*" | tee -a nvcc.log\n'
PROGRAM = """#include <cuda_runtime_api.h>
#include <stdio.h>
const char *cudart_version(void);
int main(void) { printf("%d %s", CUDART_VERSION, cudart_version()); }
"""
LOCKED = "-gencode arch=compute_86,code=sm_86 -gencode arch=compute_86,code=compute_86"
LINK = "echo 'int main(){}' | $(CC) -x c - -o $@"


@pytest.fixture
def own(served, redist):
    cudart = toolkit_components("12.4.1")["cuda_cudart"]
    del cudart["lib/stubs/libcuda.so"]
    cudart["include/cuda.h"] = b"#define cuMemAlloc cuMemAlloc_v2\nint cuInit(int), cuMemAlloc(void);\n"
    redist.publish_cuda("12.4.1", cuda_nvcc={"bin/nvcc": NVCC.encode()}, cuda_cudart=cudart)
    (served.folder / "tool.c").write_text(PROGRAM)
    return served


@pytest.fixture
def other(tmp_path):
    """Another CUDA, as in /usr/local/cuda. Its path is new, since a terminal hears of each only once."""
    root = tmp_path / uuid.uuid4().hex / "cuda-11.0"
    files = {
        "bin/nvcc": b"#!/bin/sh\necho the other nvcc; exit 1\n",
        "include/cuda_runtime_api.h": b"#define CUDART_VERSION 11000\n",
        "include/cusparse.h": b"",
        "lib64/libcudart.so": shared_library("libcudart.so.11", 'char *cudart_version() { return "11"; }'),
        "lib64/libcusparse_static.a": b"!<arch>\n",
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    (root / "bin/nvcc").chmod(0o755)
    return root


def makefile(project, *commands, head=""):
    (project.folder / "Makefile").write_text(
        head + "\ntool: tool.c\n" + "".join(f"\t{c}\n" for c in commands)
    )


def nvcc_calls(project):
    return (project.folder / "nvcc.log").read_text().splitlines()


@pytest.mark.parametrize("command", [("build", "make"), ("run", "make")])
@pytest.mark.parametrize(
    "flags", ["-I{0}/include -L{0}/lib64", "-isystem {0}/include/ -Wl,-L,{0}/lib64", "@flags"]
)
def test_hard_coded_paths_lead_to_the_lock(own, other, command, flags):
    (own.folder / "flags").write_text(f"'-I{other}/include' -L{other}/lib64")
    makefile(own, *[f"$(CC) {flags.format(other)} $< -o $@ -lcudart"] * 2, head="CC = gcc")
    assert own.run(*command).err.count(f"in place of {other}") == 1
    assert own.run("run", "./tool").out == "12040 12.4.1"


@pytest.mark.parametrize("command", [("build", "make"), ("run", "make")])
@pytest.mark.parametrize(
    "head, call",
    [
        ("", "{0}/bin/nvcc"),
        ("", "cd . && '/usr/local/cuda-0.1/bin/nvcc'"),
        ("SHELL := /bin/bash\nTOOLS := {0}/bin", "[[ a ]] && $(TOOLS)/nvcc"),
        ("export PATH := {0}/bin:$(PATH)", "nvcc"),
        ("SEEN := $(shell {0}/bin/nvcc --version)", "test '$(firstword $(SEEN))' = locked && nvcc"),
        ("", "$(MAKE) -f inner.mk\n\ttrue"),
    ],
)
def test_every_way_to_call_nvcc_reaches_the_locked_one(own, other, command, head, call):
    (own.folder / "inner.mk").write_text(f"all:\n\t{other}/bin/nvcc -c a.cu\n")
    makefile(own, f"{call.format(other)} -c a.cu", LINK, head=head.format(other))
    own.run(*command)
    assert nvcc_calls(own)[-1].endswith(f"{LOCKED} -c a.cu")


def test_a_makefile_without_cuda_sees_nothing_of_this(own):
    makefile(own, "@echo $(SHELL) $(MAKEFILE_LIST) $(CC)", "@gcc --version")
    machines = subprocess.check_output(["gcc", "--version"], env=own.env, text=True)
    assert own.run("run", "make").out == f"/bin/sh Makefile cc\n{machines}"


@pytest.mark.parametrize(
    "asked, under_build, under_run",
    [
        ("", LOCKED, LOCKED),
        ("-arch=native", LOCKED, LOCKED),
        ("-arch sm_35", LOCKED, LOCKED),
        (
            "--gpu-architecture=compute_70 -code=sm_70",
            LOCKED,
            f"{LOCKED} --gpu-architecture=compute_70 -code=sm_70",
        ),
        (
            "-gencode=arch=compute_30,code=sm_30 -gencode arch=compute_75,code=sm_75",
            LOCKED,
            f"{LOCKED} -gencode arch=compute_75,code=sm_75",
        ),
        ("--options-file targets", LOCKED, f"{LOCKED} -arch=sm_75"),
        ("-arch=all", LOCKED, "-arch=all"),
        ("-ptx -arch=sm_75", "-ptx -arch=sm_75", "-ptx -arch=sm_75"),
        ("-cubin -arch=sm_30", "-arch=sm_86 -cubin", "-arch=sm_86 -cubin"),
    ],
)
def test_build_replaces_the_targets_and_run_adds_to_them(own, asked, under_build, under_run):
    (own.folder / "targets").write_text("-arch=sm_75\n")
    makefile(own, f"nvcc {asked} a.cu", LINK)
    own.run("build", "make")
    assert nvcc_calls(own)[-1].endswith(f"/c++ {under_build} a.cu")
    assert own.run("run", "nvcc", *asked.split(), "a.cu").out == f"locked {under_run} a.cu\n"


def test_the_user_can_keep_their_own(own, other):
    makefile(own, "nvcc -arch=sm_75 a.cu", f"$(CC) -I{other}/include $< -o $@ -lcudart")
    assert "ENVFORGE_KEEP=architectures,paths" in own.run("build", "make").err
    own.change_manifest(build={"make": {"keep": ["architectures"]}})
    own.run("build", "make", env={"ENVFORGE_KEEP": "paths"})
    assert (
        nvcc_calls(own)[-1].endswith("/c++ -arch=sm_75 a.cu") and own.run("run", "tool").out == "11000 12.4.1"
    )
    assert own.run("run", "nvcc", "-arch=sm_35", env={"ENVFORGE_KEEP": "all"}).out == "locked -arch=sm_35\n"
    assert "name architectures" in own.fails(2, "build", "make", env={"ENVFORGE_KEEP": "gpus"})
    own.change_manifest(build={"make": {"keep": ["gpus"]}})
    assert "name architectures" in own.fails(2, "build", "make")


@pytest.mark.parametrize(
    "head, call", [("CC = gcc-4.8 -DOWN", "$(CC)"), ("", "g++-4.8 -x c -DOWN # nvcc\n\ttrue")]
)
def test_a_compiler_is_replaced_and_its_flags_stay(own, head, call):
    (own.folder / "tool.c").write_text("int main(void) { return OWN; }")
    makefile(own, call.replace("-DOWN", "-DOWN $< -o $@") + " $< -o $@", head=head)
    assert "compiler in place of g" in own.run("build", "make").err
    own.run("run", "tool", status=1)


@pytest.mark.parametrize("flags", ["", "-MMD", "-MD -MF rules"])
def test_a_header_of_another_cuda_fails_the_build_each_time(own, other, flags):
    (own.folder / "tool.c").write_text(PROGRAM.replace("<cuda_r", f"<{other}/include/cuda_r"))
    makefile(own, f"$(CC) {flags} $< -o $@ -lcudart")
    for _ in range(2):
        assert f"{other}/include/cuda_runtime_api.h belongs to another CUDA" in own.fails(6, "build", "make")


def test_a_projects_own_cuda_folder_and_header_stay(own):
    (own.folder / "cuda/include").mkdir(parents=True)
    (own.folder / "cuda/include/cuda.h").write_text("#define OWN 0\n")
    (own.folder / "tool.c").write_text('#include "cuda.h"\nint main(void) { return OWN; }')
    makefile(own, '$(CC) "-I$(CURDIR)/cuda/include" $< -o $@')
    assert "in place of" not in own.run("build", "make").err


@pytest.mark.parametrize("library", ["-lcusparse_static", "{0}/lib64/libcusparse_static.a"])
def test_a_static_library_of_another_cuda_fails_the_build(own, other, library):
    own.run("lock")
    makefile(own, f"$(CC) $< -o $@ -lcudart {library.format(other)}")
    failed = own.run("build", "make", "--locked", env={"LIBRARY_PATH": f"{other}/lib64"}, status=6)
    assert "cannot find -lcusparse_static in the lock" in failed.err


def test_the_driver_links_without_a_stub_in_the_lock_and_no_stub_is_loaded(own, tmp_path):
    (own.folder / "tool.c").write_text(
        "#include <cuda.h>\nint main(void) { return cuInit(0) + cuMemAlloc(); }"
    )
    makefile(own, "$(CC) $< -o $@ -lcuda")
    own.run("build", "make")
    assert not list(own.bin.glob("libcuda.*"))
    driver = "int cuInit(int flags) { return 40; } int cuMemAlloc_v2(void) { return 2; }"
    (tmp_path / "libcuda.so.1").write_bytes(compile_c(driver, "-shared"))
    own.run("run", "tool", env={"LD_LIBRARY_PATH": str(tmp_path)}, status=42)


def test_words_reach_the_tool_as_text(own):
    makefile(own, "echo '$(value WORD)' >>log", LINK)
    for word in ("{cuda} a", "{cuda} a", "$b"):
        own.run("build", "make", "--", f"WORD={word}", "-s")
    assert (own.folder / "log").read_text() == "{cuda} a\n$b\n"
    assert "takes words" in own.run("build", "trainer", "--", "GPU=1", status=2).err


@pytest.mark.parametrize(
    "flags", ["-include absent/absent.h", "-labsent", "`pkg-config --libs absent` -Dmain"]
)
def test_a_missing_system_library_names_the_next_step(own, flags):
    makefile(own, f"$(CC) $< -o $@ -lcudart {flags}")
    assert " development " in own.fails(6, "build", "make")


def test_a_path_of_the_environment_may_come_without_quotes(own):
    assert " " in str(own.prefix)
    own.run("run", "sh", "-c", "gcc -isystem $CUDA_HOME/include -L$CUDA_HOME/lib tool.c -o tool -lcudart")
    assert own.run("run", "./tool").out == "12040 12.4.1"
