"""How uv's and Poetry's tables in a pyproject.toml choose the packages' sources and the Python."""

import pytest
from stand_ins import PYTHON
from test_requirement_files import MACHINE, init, write

LOCAL = {"libs/base/pyproject.toml": '[project]\nname = "base"\nversion = "9"\n'}
SOURCES = '[tool.uv.sources]\nbase = { path = "libs/base" }\n'
MEMBER = {"apps/det/pyproject.toml": 'project.dependencies = ["base"]\n'}


@pytest.mark.parametrize(
    ("workspace", "expected"),
    [
        ('members = ["apps/*"]', "base @ ./libs/base"),
        ('members = ["./apps/det/"]', "base @ ./libs/base"),
        ('members = ["libs/*"]', "base"),
        ('members = ["apps/*"]\nexclude = ["apps/det"]', "base"),
    ],
)
def test_a_member_has_the_sources_of_its_workspace(project, workspace, expected):
    write(project, LOCAL | MEMBER | {"pyproject.toml": f"{SOURCES}[tool.uv.workspace]\n{workspace}\n"})
    init(project, "apps/det/pyproject.toml")
    assert project.manifest["packages"] == [expected]


@pytest.mark.parametrize(
    "setting", ['index = [{ url = "URL" }]', 'pip.index-url = "URL"', 'pip.extra-index-url = ["URL"]']
)
@pytest.mark.parametrize("name", ["pyproject.toml", "apps/det/pyproject.toml"])
def test_a_private_index_is_never_passed_over(project, server, setting, name):
    text = f'project.dependencies = ["base"]\n[tool.uv]\nworkspace.members = ["apps/*"]\n{setting}\n'
    write(project, MEMBER | {"pyproject.toml": text.replace("URL", server.url + "private")})
    assert "not among your own" in project.fails(2, "init", *MACHINE, "-r", name)


def test_the_sources_apply_to_dependencies_in_another_file(project):
    text = SOURCES + '[tool.setuptools.dynamic]\ndependencies.file = ["r.txt"]\n'
    near = {"near/pyproject.toml": '[project]\nname = "near"\nversion = "1"\n'}
    write(project, LOCAL | near | {"pyproject.toml": text, "r.txt": "base\ntool<2\n./near\n"})
    init(project, "pyproject.toml")
    assert project.manifest["packages"] == ["base @ ./libs/base", "tool<2", "near @ ./near"]


def test_the_source_of_an_extra_does_not_apply_without_it(project):
    text = 'project.dependencies = ["base"]\n' + SOURCES.replace(" }", ', extra = "dev" }')
    write(project, LOCAL | {"pyproject.toml": text})
    init(project, "pyproject.toml")
    assert project.manifest["packages"] == ["base"]


@pytest.mark.parametrize(
    ("setting", "stays"),
    [
        ('exclude-dependencies = ["Base"]', False),
        ("""override-dependencies = ["base ; sys_platform == 'never'"]""", False),
        ("""override-dependencies = ["base ; python_version < '0'"]""", False),
        (
            """override-dependencies = ["base ; sys_platform == 'darwin'", "base ; os_name == 'posix'"]""",
            True,
        ),
        ("""constraint-dependencies = ["base<1 ; sys_platform == 'never'"]""", True),
    ],
)
def test_a_dependency_may_be_left_out(project, setting, stays):
    write(project, {"pyproject.toml": f'project.dependencies = ["tool"]\ntool.uv.{setting}\n'})
    init(project, "pyproject.toml")
    project.run("sync")
    assert set(project.installed) == ({"tool", "base"} if stays else {"tool"})


def test_no_python_is_chosen_that_the_project_forbids(project):
    text = f'[project]\nrequires-python = ">={PYTHON}"\ndependencies = ["torch==1.13.1"]\n'
    write(project, {"pyproject.toml": text})
    assert "needs Python 3.7 to 3.10" in project.fails(3, "init", *MACHINE, "-r", "pyproject.toml")


def test_poetrys_python_may_step_around_a_patch(project):
    text = '[tool.poetry.dependencies]\npython = ">=3.17,<3.17.7 || >3.17.7,<3.19"\ntool = "*"\n'
    write(project, {"pyproject.toml": text})
    init(project, "pyproject.toml")
    assert project.manifest["python"] == ">=3.17 <=3.18"
