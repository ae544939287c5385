"""os.h on Windows, called through probe.exe."""

import os
import shutil
import subprocess

import pytest
from windows_support import AWKWARD_ARGUMENTS, PROBE, bracketed, loaded, long_folder, only_under_wine
from wine import dll_bytes, native_path

pytestmark = only_under_wine


@pytest.fixture
def probe(wine, tmp_path):
    def call(*args, status=0, env=None):
        done = wine.run(PROBE, *args, cwd=tmp_path, env=env)
        assert done.returncode == status, done
        return done.stderr if status else done.stdout.splitlines()

    return call


def test_arguments_reach_a_child_unchanged(probe, tmp_path):
    child = shutil.copy(PROBE, tmp_path / "a 程序.exe")
    assert probe("run", 0, "", child, "echo", *AWKWARD_ARGUMENTS) == [
        "status 0",
        *bracketed(AWKWARD_ARGUMENTS),
    ]


def test_a_private_file_is_its_owners_alone(probe, tmp_path):
    """Wine turns the access list into the file's mode, and always counts the owner's group in."""
    path = tmp_path / "设置.toml"
    probe("private", path.name, "secret")
    assert path.stat().st_mode & 0o607 == 0o600 and path.read_text() == "secret"
    assert "cannot write" in probe("private", path.name, "again", status=7)
    probe("remove", path.name)
    assert not path.exists()


def test_variables_are_set_and_unset_in_any_case(probe):
    env = {"Kept": "值", "Changed": "old", "Dropped": "old"}
    lines = probe("run", 0, "CHANGED=新,dropped", PROBE, "getenv", "KEPT", "changed", "Dropped", env=env)
    assert lines[1:] == bracketed(["值", "新", "unset"])


@pytest.mark.parametrize(
    "limit, args, expected",
    [
        (0, ["exit", 300], "status 300"),
        (0, ["exit", -1], "status -1"),
        (0, ["crash"], "exception 0xC000001D (illegal instruction)"),
        (0, ["exit", "0xC0000135"], "exception 0xC0000135 (a DLL that it needs is missing)"),
        (0.3, ["hang"], "its time limit reached"),
    ],
)
def test_how_a_child_ended(probe, limit, args, expected):
    assert probe("run", limit, "", PROBE, *args)[0] == expected


def test_much_output_on_both_streams_arrives_with_lf_line_ends(wine):
    command = [wine.program, PROBE, "run", "0", "", PROBE, "flood"]
    done = subprocess.run(command, env=wine.env, capture_output=True, check=True)
    assert done.stdout == b"status 0\n" + b"".join(b"x" * 9994 + b"%03d\n" % block for block in range(300))
    assert done.stdout.endswith(done.stderr) and 60_000 < len(done.stderr) < 140_000


def test_a_program_is_found_on_path_and_never_in_the_current_folder(probe, tmp_path):
    shutil.copy(PROBE, tmp_path / "tool.exe")
    assert "not on PATH" in probe("run", 0, "", "tool", "echo", status=7)
    assert probe("run", 0, f'Path=C:\\absent;"{native_path(tmp_path)}"', "tool", "echo", "x")[1] == "[x]"


def test_a_batch_file_gets_its_arguments_or_is_refused(probe, tmp_path):
    (tmp_path / "my tool.bat").write_text(f'@"{native_path(PROBE)}" echo %*\r\n')
    arguments = ["cuda>=12", "a & b", "plain"]
    assert probe("run", 0, "", "./my tool", *arguments) == ["status 0", *bracketed(arguments)]
    for argument in ('a"&b', "%PATH%"):
        assert "cmd.exe would change" in probe("run", 0, "", "./my tool", argument, status=2)


def test_a_launcher_passes_on_arguments_and_status(probe, tmp_path):
    probe("launcher", "tool", shutil.copy(PROBE, tmp_path / "real tool.exe"))
    assert probe("run", 0, "", "./tool", "echo", "a b")[-1] == "[a b]"
    assert probe("run", 0, "", "./tool", "exit", 42)[0] == "status 42"


@pytest.mark.parametrize("verb", ["remove", "write"])
def test_a_read_only_file_goes_and_its_other_link_stays_read_only(probe, tmp_path, verb):
    stored, linked = tmp_path / "stored", long_folder(tmp_path) / "linked"
    stored.write_text("old")
    stored.chmod(0o444)
    os.link(stored, linked)
    probe(verb, native_path(linked), "new")
    assert [path.read_text() for path in linked.parent.iterdir()] == (["new"] if verb == "write" else [])
    assert stored.read_text() == "old" and not stored.stat().st_mode & 0o222


@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_a_loaded_dll_is_named_as_in_use(probe, wine, tmp_path, mode):
    dll = tmp_path / "folder/busy.dll"
    dll.parent.mkdir()
    dll.write_bytes(dll_bytes())
    dll.chmod(mode)
    with loaded(wine, dll):
        assert probe("in-use", dll) == ["yes"]
        for args in (["remove", "folder"], ["write", "folder/busy.dll", "new"]):
            message = probe(*args, status=7)
            assert "folder/busy.dll: it is in use" in message and "close the program" in message
    assert list(dll.parent.iterdir()) == [dll] and dll.read_bytes() == dll_bytes()
    assert probe("in-use", dll) == ["no"] and dll.stat().st_mode & 0o200 == mode & 0o200


def test_a_rename_outwaits_a_virus_scanner_and_says_so(wine, tmp_path):
    fresh, target = tmp_path / "fresh.dll", tmp_path / "target.dll"
    fresh.write_text("new")
    with loaded(wine, fresh, "scan"):
        mover = subprocess.Popen(
            [wine.program, PROBE, "rename", fresh, target], env=wine.env, stdout=subprocess.PIPE
        )
        assert b"Waiting up to 60 s" in mover.stdout.readline() and not target.exists()
    mover.communicate()
    assert mover.returncode == 0 and target.read_text() == "new"


@pytest.mark.parametrize(
    "path, expected",
    [
        ("a\\b/c.exe", "a\\b|c.exe|base/a\\b/c.exe"),
        ("C:\\a.exe", "C:\\|a.exe|C:\\a.exe"),
        ("C:a.exe", "C:|a.exe|C:a.exe"),
        ("\\a", "\\|a|\\a"),
        ("\\\\server\\share\\a", "\\\\server\\share\\|a|\\\\server\\share\\a"),
        ("//server/share", "//server/share||//server/share"),
    ],
)
def test_paths_are_split_by_windows_rules(probe, path, expected):
    assert probe("split", path) == [expected]
