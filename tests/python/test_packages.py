"""Python packages in the manifest and the lock, and the indexes that they come from."""

import base64
import hashlib
import json

import jsonschema
import pytest
from harness import REPOSITORY, Server
from stand_ins import LINUX, PYTHON, WINDOWS, wheel_bytes
from wheel_index import offer_pip


def test_each_platform_gets_one_file_for_each_package(project, server, index):
    for tag in (
        LINUX,
        WINDOWS,
        "py3-none-manylinux_2_17_x86_64",
        "py3-none-manylinux_2_34_x86_64",
        "py3-none-any",
    ):
        index.wheel("native", "1.0", ["base; os_name == 'nt'"], tag=tag)
    project.ask_for("native", platforms=["linux", "windows"], driver="580")
    project.run("lock")
    assert [[one["path"] for one in target["python"]["packages"]] for target in project.lock["targets"]] == [
        [f"native/native-1.0-{LINUX}.whl"],
        ["base/base-1.0-py3-none-any.whl", f"native/native-1.0-{WINDOWS}.whl"],
    ]
    assert "127.0.0.1" not in project.lock_path.read_text()
    for name, document in {"lock": project.lock, "manifest": project.manifest}.items():
        jsonschema.validate(document, json.loads((REPOSITORY / f"manifests/{name}.schema.json").read_text()))
    project.run("sync")
    assert LINUX in (project.site / "native-1.0.dist-info/WHEEL").read_text()
    assert "Left out the venv" in project.run("sync", "--platform", "windows").err


def test_the_lock_ignores_settings_that_would_change_it(project, index, tmp_path):
    index.wheel("base", "2.0")
    project.ask_for("tool")
    project.run("lock")
    plain = project.lock_path.read_text()
    project.lock_path.unlink()
    (tmp_path / "limits.txt").write_text("base<2")
    (project.folder / "uv.toml").write_text('constraint-dependencies = ["base<2"]')
    settings = {
        "UV_CONSTRAINT": str(tmp_path / "limits.txt"),
        "UV_RESOLUTION": "lowest",
        "ENVFORGE_HOME": "store",
    }
    project.run("lock", env=settings)
    assert project.lock_path.read_text() == plain and project.locked["base"] == "2.0"


MEDDLING = """
override-dependencies = ["base==1.0"]
constraint-dependencies = ["base<2"]
exclude-dependencies = ["base"]
exclude-newer = "2000-01-01"
prerelease = "allow"
no-binary = true
dependency-metadata = [{ name = "tool", requires-dist = [] }]
[pip]
resolution = "lowest"
no-deps = true
target = "elsewhere"
"""


@pytest.mark.parametrize("variable", ["XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "UV_CONFIG_FILE"])
def test_of_a_uv_toml_only_the_way_to_the_indexes_applies(project, index, server, tmp_path, variable):
    index.wheel("base", "2.0")
    index.wheel("base", "3.0rc1")
    file = tmp_path / "settings/uv/uv.toml"
    (file.parent / "links").mkdir(parents=True)
    (file.parent / "links/near-1-py3-none-any.whl").write_bytes(wheel_bytes("near", "1"))
    file.write_text(
        f'find-links = ["links"]\nhttp-proxy = "{server.url}"{MEDDLING}'
        f'[[index]]\nurl = "{server.url}simple"\ndefault = true\nexclude-newer = "2000-01-01"\n'
    )
    modes = set()

    def as_proxy(handler):
        modes.update(path.stat().st_mode & 0o77 for path in project.store.rglob("settings.toml"))
        handler.path = handler.path.removeprefix(server.url[:-1])
        return False

    server.faults["http://"] = as_proxy
    # uv keeps its usual retries, since it may reuse a connection that this proxy has just closed.
    for name in ("UV_DEFAULT_INDEX", "UV_HTTP_RETRIES", "http_proxy", "no_proxy"):
        del project.env[name]
    project.env[variable] = str(file if variable == "UV_CONFIG_FILE" else tmp_path / "settings")
    project.ask_for("tool", "near")
    project.run("sync")
    assert project.locked == project.installed == {"base": "2.0", "near": "1", "tool": "1.0"}
    assert modes == {0} and not list(project.store.rglob("settings.toml"))


def test_the_users_default_index_hides_the_systems(project, server, tmp_path):
    del project.env["UV_DEFAULT_INDEX"]
    for variable, folder in {"XDG_CONFIG_HOME": "simple", "XDG_CONFIG_DIRS": "other"}.items():
        file = tmp_path / variable / "uv/uv.toml"
        file.parent.mkdir(parents=True)
        file.write_text(f'[[index]]\nname = "ours"\nurl = "{server.url}{folder}"\ndefault = true\n')
        project.env[variable] = str(tmp_path / variable)
    project.ask_for("tool")
    project.run("lock")
    assert project.locked["tool"] == "1.0" and not [path for path in server.requests if "other" in path]
    file.write_text("\nindex = oops")
    assert f"{file}:2: " in project.fails(2, "lock", "--upgrade")


def test_pins_stay_until_they_are_upgraded(project, index):
    project.ask_for("tool")
    project.run("lock")
    for name in ("base", "tool", "other"):
        index.wheel(name, "2.0", ["base"] if name == "tool" else [])
    project.run("add", "other")
    assert project.locked == {"base": "1.0", "other": "2.0", "tool": "1.0"}
    assert "base 1.0 -> 2.0" in project.run("lock", "--upgrade", "base").out
    assert project.locked["tool"] == "1.0"
    project.run("lock", "--upgrade")
    assert project.locked["tool"] == "2.0"


def test_init_takes_this_machines_python(project):
    project.run("init", "--gpu", "RTX 3060", "--package", "tool")
    assert project.manifest["python"] == PYTHON and project.manifest["sources"][0] == "framework"
    project.run(
        "init", "--force", "--gpu", "RTX 3060", "--package", "tool", "--source", "wheel", "--python", "3.13"
    )
    assert project.manifest["python"] == "3.13" and "framework" not in project.manifest["sources"]


def test_add_replaces_a_requirement_and_a_failure_changes_nothing(project):
    project.ask_for("Tool >= 0.5")
    project.run("add", "tool")
    assert project.manifest["packages"] == ["Tool >= 0.5"]
    project.run("add", "tool==1.0", 'base; os_name == "posix"')
    assert project.manifest["packages"][0] == "tool==1.0" and len(project.manifest["packages"]) == 2
    before = project.manifest, project.lock
    assert "nonesuch was not found" in project.fails(3, "add", "nonesuch")
    assert "is not a Python requirement" in project.fails(2, "add", "tool>>1")
    assert "did you mean curand" in project.fails(2, "add", "curnad")
    assert "does not ask for other" in project.fails(2, "remove", "other")
    secret = project.fails(2, "add", "tool @ http://me:secret@127.0.0.1:9/tool-1.0-py3-none-any.whl")
    assert "credentials" in secret and "secret" not in secret
    assert (project.manifest, project.lock) == before


def test_add_keeps_the_rest_of_an_entry_and_says_what_it_replaces(project):
    project.ask_for("tool[a]<2", "base==1.0")
    said = project.run("add", "tool>=1", "tool<3", "base[b]").err
    assert project.manifest["packages"] == ["tool[a]>=1,<3", "base[b]==1.0"]
    assert "tool[a]>=1,<3 takes the place of tool[a]<2" in said and said.count("takes the place") == 1


def test_a_package_may_have_the_name_of_a_component(project, index):
    index.wheel("nvtx", "0.2")
    project.ask_for("base")
    project.run("add", "nvtx>=0")
    assert "nvtx" in project.installed
    project.run("remove", "nvtx")
    assert project.manifest["packages"] == ["base"]


def test_the_lock_names_the_packages_that_lack_a_wheel(project, index, tmp_path):
    index.source("old", "0.1", tmp_path / "trace")
    project.ask_for("old", "tool")
    assert "`sync` will build old 0.1;" in project.run("lock", "--trust").err


def test_pips_index_and_credentials_serve_uv_and_are_written_nowhere(project, server, tmp_path):
    def require_password(handler):
        if handler.headers.get("Authorization") == "Basic " + base64.b64encode(b"me:secret").decode():
            return False
        handler.reply(b"", 401)

    server.faults["/"] = require_password
    del project.env["UV_DEFAULT_INDEX"]
    offer_pip(project, server.url.replace("//", "//me:secret@") + "simple")
    project.ask_for("tool")
    said = project.run("mirror", "-v", tmp_path / "mirror").err + project.run("sync", "-v").err
    assert project.installed == {"base": "1.0", "tool": "1.0"}
    assert "secret" not in said + project.lock_path.read_text()
    wrong = {"PIP_INDEX_URL": server.url.replace("//", "//me:wrong@") + "simple"}
    assert "wrong" not in project.fails(4, "add", "other", env=wrong)


def test_an_index_that_is_down_is_no_reason_for_other_versions(project, tmp_path):
    down = Server(tmp_path)
    down.stop()
    project.ask_for("tool")
    project.fails(4, "lock", env={"UV_DEFAULT_INDEX": down.url})
    assert not project.lock_path.exists()


def test_a_merge_keeps_the_newer_pins_of_both_sides(project, index):
    index.wheel("other", "1.0")
    project.ask_for("tool", "other")
    project.run("lock")
    common, sides = project.lock_path.read_text(), []
    for name in ("base", "other"):
        index.wheel(name, "2.0")
        project.lock_path.write_text(common)
        project.run("lock", "--upgrade", name)
        sides.append(project.lock_path.read_text())
    index.wheel("base", "3.0")
    project.lock_path.write_text("<<<<<<< ours\n{}=======\n{}>>>>>>> theirs\n".format(*sides))
    project.run("lock")
    assert project.locked == {"base": "2.0", "other": "2.0", "tool": "1.0"}


def test_an_index_without_hashes_still_gives_a_lock_with_them(project, index):
    index.with_hashes = False
    wheel = index.wheel("bare", "1.0")
    project.ask_for("bare")
    project.run("sync")
    (package,) = project.target["python"]["packages"]
    assert package["sha256"] == hashlib.sha256(wheel.read_bytes()).hexdigest()
