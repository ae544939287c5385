"""Requirements files and pyproject.toml, as `-r` reads them, and the constraints that they bring."""

import json

import jsonschema
import pytest
from harness import REPOSITORY
from stand_ins import PYTHON, source_files, wheel_bytes
from wheel_index import offer_pip

MACHINE = ["--gpu", "T4", "--driver", "580"]


def write(project, files):
    for name, text in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def init(project, name, *words):
    return project.run("init", "--force", *MACHINE, "--source", "wheel", "-r", name, *words).err


REQUIREMENTS = """# Comment é
--trusted-host 127.0.0.1

Tool >= 1.0, < 2 \\
   --hash=sha256:00  # why
-r more/extra.txt  # and more
-e .
./more[all]
winonly; sys_platform == "win32"
"""
PYPROJECT = """[build-system]
requires = ["nonesuch"]
[project]
name = "mine"
dynamic = ["version"]
requires-python = ">=3.8"
dependencies = ["Tool >= 1.0, < 2",  # é
  'other', 'winonly; sys_platform == "win32"']
[project.optional-dependencies]
dev = [
    "nonesuch",
]
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n")]
)
@pytest.mark.parametrize(
    ("name", "text"), [("my needs.txt", REQUIREMENTS), ("pyproject.toml", PYPROJECT)], ids=["txt", "toml"]
)
def test_requirement_files_as_people_save_them(project, index, name, text, encoding, newline):
    index.wheel("other", "1.0")
    (project.folder / "more").mkdir()
    (project.folder / "more/extra.txt").write_text("other\n", encoding, newline=newline)
    (project.folder / name).write_text(text, encoding, newline=newline)
    saved = (project.folder / name).read_bytes()
    project.ask_for("base")
    project.run("add", "-r", name)
    assert sorted(one.split(";")[0].strip() for one in project.manifest["packages"]) == [
        "base",
        "other",
        "tool>=1.0,<2",
        "winonly",
    ]
    assert project.installed == {"base": "1.0", "other": "1.0", "tool": "1.0"}
    assert (project.folder / name).read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("r.txt", "tool\nbase=1.0\n", "base=1.0"),
        ("r.txt", "# nothing\n", "lists no requirements"),
        ("r.txt", "\n-r absent.txt\n", "r.txt:2: "),
        ("r.txt", "tool\n-c absent.txt\n", "r.txt:2: "),
        ("r.txt", "tool\n--no-index\n", "r.txt:2: --no-index"),
        ("r.txt", "tool\n--no-binary\n", "is not a constraint"),
        ("r.txt", "tool \\\n --config-settings=cuda=1\n", "r.txt:1: --config-settings"),
        ("r.txt", "tool\nbase @ file:///absent/base_1612/work\n", "r.txt:2: there is no package"),
        ("r.txt", "tool\n-e models/ops\n", "r.txt:2: there is no package"),
        pytest.param("r.txt", "tool\n" * 5001, "r.txt:5001: more than 5000", id="many"),
        pytest.param("r.txt", "tool \\\n" + "!=1, \\\n" * 1000, "r.txt:1: the line has more", id="long"),
        ("pyproject.toml", '[tool.poetry.dependencies]\nruamel.yaml = "*"', ":2: ruamel has no version"),
        ("pyproject.toml", '[project]\nname = "a\n', ":2: a string is not closed"),
        ("pyproject.toml", "a = 1\n[b]\n[a.c]\n", ':3: "a" is not a table'),
        ("pyproject.toml", "a = " + "[" * 100, "nested more than 64"),
        ("pyproject.toml", '[tool.poetry.dependencies]\na = "^1 || ^3"\n', ":2: pip has no form"),
        (
            "pyproject.toml",
            '[project]\ndependencies = ["a"]\n[tool.uv.sources]\na.workspace = true',
            ":4: a is",
        ),
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "http://127.0.0.1:9/"\n', "not among your own indexes"),
    ],
)
def test_a_bad_requirement_file_is_named(project, name, text, said):
    project.ask_for("base")
    (project.folder / name).write_text(text)
    error = project.fails(2, "add", "-r", name)
    assert error.startswith(name) and said in error
    assert project.manifest["packages"] == ["base"]


def test_every_line_for_a_package_counts(project, index):
    index.wheel("tool", "2.0")
    (project.folder / "more").mkdir()
    (project.folder / "more/a.txt").write_text("Tool<2\n-e .\n-r ../r.txt\n")
    (project.folder / "r.txt").write_text("-r more/a.txt\ntool>=0.5\n")
    (project.folder / "dev.txt").write_text("tool[fast]\n")
    project.ask_for("base")
    said = project.run("add", "-r", "r.txt", "-r", "dev.txt").err
    assert project.manifest["packages"] == ["base", "tool[fast]<2,>=0.5"] and project.locked["tool"] == "1.0"
    assert "a.txt:2: . is left out" in said


def test_a_package_from_elsewhere_is_not_taken_from_the_index(project):
    (project.folder / "pyproject.toml").write_text(
        '[project]\nname = "a"\nversion = "1"\ndependencies = ["tool", "My_Lib", "clip", "ops"]\n'
        '[tool.uv.sources]\nmy-lib = { path = "lib" }\n# tool = { path = "." }\n'
        'clip = [\n  { git = "http://127.0.0.1:9/clip" },\n]\n'
        '[tool.uv.sources.ops]\nurl = "http://127.0.0.1:9/ops.zip"\n'
    )
    write(project, {"lib/setup.py": ""})
    init(project, "pyproject.toml")
    assert project.manifest["packages"] == [
        "tool",
        "my-lib @ ./lib",
        "clip @ git+http://127.0.0.1:9/clip",
        "ops @ http://127.0.0.1:9/ops.zip",
    ]


def test_lines_in_pips_older_and_shorter_forms(project):
    (project.folder / "more.txt").write_text("-e git+http://127.0.0.1:9/x.git@v1#egg=x\n")
    (project.folder / "r.txt").write_text("-rmore.txt\n")
    init(project, "r.txt")
    assert project.manifest["packages"] == ["x @ git+http://127.0.0.1:9/x.git@v1"]


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ("base==1!0.5", "1!0.5"),
        ("base==2.0-3", "2.0.post3"),
        ("base==2.0.post.3", "2.0.post3"),
        ("base==2.0rev3", "2.0.post3"),
        ("base==3.0-rc.1", "3.0rc1"),
        ("base==3.0preview1", "3.0rc1"),
        ("base<2; os.name == 'posix' and python_implementation == 'CPython'", "1.0"),
    ],
)
@pytest.mark.slow
def test_rarer_spellings_mean_what_they_do_to_pip(project, index, line, version):
    for offered in ("1!0.5", "2.0.post3", "3.0rc1"):
        index.wheel("base", offered)
    write(project, {"r.txt": "--requirem more.txt", "more.txt": line})
    init(project, "r.txt")
    project.run("lock")
    assert project.locked == {"base": version}


@pytest.mark.parametrize(
    "text",
    [
        'project.dependencies = ["tool"]\ntool.uv.sources.tool = [{ index = "NAMED" }]\n'
        "[[tool.uv.index]]\nexplicit = true",
        'tool.poetry.dependencies.tool = { version = "*", source = "NAMED" }\n'
        '[[tool.poetry.source]]\npriority = "explicit"',
    ],
    ids=["uv", "poetry"],
)
def test_an_explicit_index_counts_only_if_a_package_names_it(project, server, text):
    text += f'\nname = "private"\nurl = "{server.url}private"'
    write(project, {"pyproject.toml": text, "named.toml": text.replace("NAMED", "private")})
    assert "not among your own" in project.fails(2, "init", *MACHINE, "-r", "named.toml")
    init(project, "pyproject.toml")
    assert project.manifest["packages"] == ["tool"]


def test_a_new_project_starts_from_its_files(project, index, server):
    wheel = index.wheel("other", "1.0")
    (project.folder / "r.txt").write_text(f"{server.url}files/{wheel.name}\n")
    (project.folder / "pyproject.toml").write_text(
        '[project]\nname="a"\nversion="1"\nrequires-python = ">= 3.17.2, < 3.19"\ndependencies = ["tool"]\n'
    )
    words = ["--gpu", "T4", "--driver", "580", "--source", "wheel", "--package", "base"]
    project.run("init", *words, "-r", "r.txt", "-r", "pyproject.toml")
    assert project.manifest["packages"] == ["base", f"other @ {server.url}files/{wheel.name}", "tool"]
    assert project.manifest["python"] == ">=3.17 <=3.18"
    assert "(packages)" in project.fails(2, "setup", "-r", "r.txt")


def test_constraints_limit_what_the_packages_bring_and_add_nothing(project, index, server):
    index.wheel("base", "2.0")
    index.wheel("base", "3.0")
    (server.root / "shared.txt").write_text("Base<3\n")
    write(
        project, {"r.txt": "-c more/c.txt\ntool\n", "more/c.txt": f"unused==1\n-c {server.url}shared.txt\n"}
    )
    init(project, "r.txt")
    project.run("lock")
    assert project.manifest["constraints"] == ["unused==1", "base<3"]
    assert project.locked == {"base": "2.0", "tool": "1.0"}
    jsonschema.validate(
        project.manifest, json.loads((REPOSITORY / "manifests/manifest.schema.json").read_text())
    )
    assert "base<3" in project.fails(3, "add", "base>=3")
    (server.root / "shared.txt").write_text("base<2\n")
    project.run("add", "-r", "r.txt")
    assert project.manifest["constraints"] == ["unused==1", "base<2"] and project.installed["base"] == "1.0"
    project.change_manifest(constraints=["base>=3"])
    assert "constraints" in project.fails(3, "lock", "--check")


@pytest.mark.parametrize(
    ("package", "limit"),
    [("torchvision", "torch<2.7"), ("torchvision", "torchvision==0.21.*"), ("detector", "torch<2.7")],
)
def test_constraints_count_in_the_choice_of_the_build(project, index, package, limit):
    index.torch("2.6.0", "0.21.0", "12.4.127", "9.1.0.70")
    index.torch("2.7.1", "0.22.1", "12.6.77", "9.5.1.17")
    index.wheel("detector", "1.0", ["torchvision"])
    for version in ("70.0", "90.0"):
        index.wheel("setuptools", version)
    project.ask_for(package, constraints=[limit, "setuptools>=90", "paddlepaddle-gpu<1"])
    project.run("lock")
    assert [project.locked[name] for name in ("torch", "torchvision", "setuptools")] == [
        "2.6.0",
        "0.21.0",
        "90.0",
    ]


@pytest.mark.parametrize(
    ("lines", "limits", "version", "build"),
    [
        ("ultralytics", "torch==2.1.2+cu118\ntorchaudio==0.1", "2.1.2", "cu118"),
        ("torch", "torchvision==0.16.2\ntorch<2.5", "2.4.1", "cu121"),
        (
            "torch==1.13.1; python_version < '3.9'\ntorch==2.4.1; python_version >= '3.9'",
            "",
            "2.4.1",
            "cu121",
        ),
    ],
)
def test_resolve_reads_the_files_without_uv(project, server, lines, limits, version, build):
    write(project, {"r.txt": f"{lines}\n-c c.txt\n-i {server.url}other\n", "c.txt": limits})
    framework = project.json("resolve", *MACHINE, "-r", "r.txt", env={"PATH": ""})["framework"]
    assert (framework["version"], framework["build"]) == (version, build)
    assert not server.requests and not project.store.exists()


def test_options_that_decide_which_files_count_are_obeyed(project, index, tmp_path):
    index.wheel("base", "2.0rc1")
    index.source("tool", "1.0", tmp_path / "built")
    index.wheel("other", "1.0")
    index.source("other", "2.0", tmp_path / "never")
    write(
        project,
        {"r.txt": "--pre\n--no-binary Tool --only-binary=other\ntool\nother\nbase --no-binary base\n"},
    )
    project.ask_for()
    project.run("add", "--trust", "-r", "r.txt")
    assert project.manifest["constraints"] == ["--pre", "--no-binary=tool", "--only-binary=other"]
    assert project.installed == {"base": "2.0rc1", "other": "1.0", "tool": "1.0"}
    assert (tmp_path / "built").exists() and not (tmp_path / "never").exists()
    assert "asks for that already" in project.run("add", "-r", "r.txt").err


@pytest.mark.parametrize(
    ("option", "variable"), [("-i", "UV_INDEX"), ("--extra-index=", "UV_INDEX"), ("-f ", "UV_FIND_LINKS")]
)
def test_a_files_own_index_is_never_passed_over(project, server, option, variable):
    private = server.url + "private"
    write(project, {"r.txt": f"tool\n{option}{private.replace('//', '//me:secret@')}/\n"})
    error = project.fails(2, "init", *MACHINE, "-r", "r.txt")
    assert (
        error.startswith("r.txt:2")
        and "secret" not in error
        and not (project.folder / "envforge.json").exists()
    )
    (server.root / "private").mkdir()
    project.run("init", *MACHINE, "--source", "wheel", "-r", "r.txt", env={variable: private})
    assert project.manifest["packages"] == ["tool"]


def test_a_further_index_of_uvs_leaves_pips_mirror_in_use(project, server):
    del project.env["UV_DEFAULT_INDEX"]
    offer_pip(project, server.url + "simple")
    write(project, {"r.txt": f"-i {server.url}simple\ntool\n"})
    project.env["UV_INDEX"] = server.url + "private"
    init(project, "r.txt")
    project.run("lock")
    assert project.locked == {"base": "1.0", "tool": "1.0"} and "/private/tool/" in server.requests


def test_the_makers_index_gives_way_to_the_choice_of_the_build(project, server):
    write(project, {"r.txt": f"--index-url {server.url}makers/cpu\ntool\n"})
    assert "r.txt:1" in init(project, "r.txt", "--source", f"framework={server.url}makers")


def test_local_packages_are_installed(project, tmp_path):
    write(project, source_files("mine", "1.0", tmp_path / "built"))
    write(
        project,
        {f"../beside/{name}": data for name, data in source_files("ops", "2.0", tmp_path / "built").items()},
    )
    write(project, {"w h/My_Lib-3-py3-none-any.whl": wheel_bytes("my-lib", "3")})
    write(
        project, {"more/r.txt": "-e .\n../beside[all] ; os_name == 'posix'\nw h/My_Lib-3-py3-none-any.whl\n"}
    )
    project.ask_for()
    assert "--trust" in project.fails(2, "add", "-r", "more/r.txt") and not (tmp_path / "built").exists()
    project.run("add", "--trust", "-r", "more/r.txt")
    assert project.manifest["packages"][:2] == ["mine @ .", "ops[all] @ ../beside ; os_name == 'posix'"]
    assert project.installed == {"mine": "1.0", "ops": "2.0", "my-lib": "3"}


def test_a_package_that_needs_the_framework_to_tell_its_name_is_named_after_its_folder(project):
    files = {**source_files("ops", "1.0", "trace"), "backend.py": "import torch"}
    write(project, {f"ops/{name}": data for name, data in files.items()} | {"r.txt": "./ops\n"})
    assert "taken to be ops" in init(project, "r.txt", "--trust")
    assert project.manifest["packages"] == ["ops @ ./ops"]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('"^1.2.3"', ["a>=1.2.3,<2"]),
        ('"^0.2.3"', ["a>=0.2.3,<0.3"]),
        ('"^0.0.3"', ["a>=0.0.3,<0.0.4"]),
        ('"^0.0"', ["a>=0.0,<0.1"]),
        ('"~1.2.3"', ["a>=1.2.3,<1.3"]),
        ('"~1"', ["a>=1,<2"]),
        ('"~=1.2"', ["a~=1.2"]),
        ('"*"', ["a"]),
        ('"1.2.*"', ["a==1.2.*"]),
        ('">= 1.2, < 1.5 != 1.3"', ["a>=1.2,<1.5,!=1.3"]),
        ('{ version = "1.0", extras = ["x"], platform = "linux" }', ["a[x]==1.0 ; sys_platform == 'linux'"]),
        ('{ version = "1", optional = true }', []),
        (
            '{ git = "http://127.0.0.1:9/a.git", tag = "v1", subdirectory = "p" }',
            ["a @ git+http://127.0.0.1:9/a.git@v1#subdirectory=p"],
        ),
        (
            '[{ version = "<2", python = "<3.9" },\n { version = "2", python = "^3.9.1" }]',
            [
                "a<2 ; python_version < '3.9'",
                "a==2 ; python_full_version >= '3.9.1' and python_version < '4'",
            ],
        ),
    ],
)
@pytest.mark.slow
def test_poetrys_dependencies_mean_what_they_do_to_poetry(project, entry, expected):
    text = f'[tool.poetry.dependencies]\npython = "~3.17"\nb = "*"\na = {entry}\n'
    text += '[tool.poetry.group.dev.dependencies]\nc = "1"'
    write(project, {"pyproject.toml": text})
    init(project, "pyproject.toml")
    assert project.manifest["packages"] == ["b", *expected] and project.manifest["python"] == "3.17"


def test_a_project_may_keep_its_dependencies_and_limits_elsewhere(project):
    text = (
        f'project.requires-python = "=={PYTHON}.4"\ntool.uv.constraint-dependencies = ["ba\\u0073e<2"]\n'
        'tool.x = """\ndependencies = ["no"]\n"""\n'
        '[tool.setuptools.dynamic]\ndependencies = {file = ["r.txt"]}\n'
    )
    write(project, {"src/pyproject.toml": text, "src/r.txt": "tool\n"})
    init(project, "src/pyproject.toml")
    assert [project.manifest[key] for key in ("packages", "constraints", "python")] == [
        ["tool"],
        ["base<2"],
        PYTHON,
    ]


@pytest.mark.parametrize("command", ["resolve", "init", "setup"])
def test_a_line_that_no_build_fits_is_named(project, command):
    write(project, {"r.txt": "torchvision\n-c c.txt\n", "c.txt": "\n\ntorch==1.13.1\n"})
    error = project.fails(3, command, "--gpu", "RTX 5090", "--driver", "580", "-r", "r.txt")
    assert "c.txt:3" in error and "the command line" not in error


@pytest.mark.parametrize(
    ("name", "text", "status", "said"),
    [
        ("environment.yml", "name: det\ndependencies:\n  - tool\n", 2, "as conda's environment files are"),
        ("r.txt", "tool=1.0\n", 2, "write == for pip"),
        ("r.txt", "tool==${VERSION}\n", 2, "write the variable's value"),
        ("r.txt", "torch==2.3.1\ntorchvision==0.19.1\n", 3, "torch 2.3.1 goes with torchvision 0.18.1"),
    ],
)
def test_a_common_slip_is_named(project, name, text, status, said):
    write(project, {name: text})
    assert said in project.fails(status, "init", *MACHINE, "-r", name)
