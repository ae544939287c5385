"""Kills `sync` and `stage` at random moments, on their way from one lock to another."""

import collections
import json
import os
import random
import shutil
import signal
import time

import pytest
from harness import not_under_wine, snapshot
from redist import cudnn_files, preloading
from test_stage import make_program, output_of

pytestmark = not_under_wine("the moments of Wine's own start would swamp those of the work")

NEW = "9.10.2.21"

# Runs the statements before the third rename into or out of the draft folder.
AT_A_RENAME = """
static pid_t envforge;
static int count;
__attribute__((constructor)) static void note_the_first_process(void) { envforge = getpid(); }
int rename(const char *from, const char *to) {
    if (!strstr(from, ".tmp") && (strstr(from, "-staging/") || strstr(to, "-staging/")) && ++count == 3) {
        %s;
    }
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


def installed(project):
    found = snapshot(project.prefix)
    assert found.pop(".envforge-prefix")
    return found


def staged(folder):
    return {name: content for name, content in snapshot(folder).items() if not name.startswith(".envforge")}


class Journey:
    """Knows both ends, and can go back to the start."""

    def __init__(self, project, server, redist, command):
        self.project, self.server = project, server
        self.program = make_program(project, "libcudnn.so.9")
        self.command = ["sync"] if command == "sync" else ["stage", self.program]
        self.state = lambda: installed(project) if command == "sync" else staged(self.program.parent)
        project.run(*self.command)
        self.old, self.old_entries = self.state(), set(project.store.glob("store/*"))
        self.old_lock, self.old_manifest = project.lock_path.read_text(), project.manifest
        headers = {f"include/cudnn_{i}.h": random.Random(i).randbytes(20_000) for i in range(50)}
        redist.publish_cudnn(NEW, {**cudnn_files(NEW), **headers})
        self.first_bytes = {}
        server.faults["-archive."] = self.trickle
        self.set_out()
        started = time.monotonic()
        project.run(*self.command)
        self.seconds = time.monotonic() - started
        self.new, self.new_lock = self.state(), project.lock_path.read_text()

    def trickle(self, request):
        if request.headers["Authorization"]:
            self.first_bytes[request.path.split("/redist/")[1]] = request.first_byte
        request.send_file(pause=0.001)

    def set_out(self):
        self.project.change_manifest(cudnn="9.10", libraries=["curand"])

    def go_back(self):
        self.project.lock_path.write_text(self.old_lock)
        self.project.write_manifest(**self.old_manifest)
        self.project.run(*self.command)
        for entry in set(self.project.store.glob("store/*")) - self.old_entries:
            shutil.rmtree(entry)

    def kill_after(self, seconds):
        process = self.project.start(*self.command)
        time.sleep(seconds)
        os.kill(process.pid, signal.SIGKILL)
        process.communicate()
        return process.returncode == -signal.SIGKILL

    def finished_bytes(self, archive):
        part = self.project.store / f"incoming/{archive['sha256']}.part"
        if list(self.project.store.glob(f"store/{archive['sha256']}-*")):
            return archive["size"]
        return part.stat().st_size if part.exists() else 0

    def finish(self):
        """Each archive is asked for from where the kill left it, and a whole one not at all."""
        archives = json.loads(self.new_lock)["targets"][0]["archives"]
        kept = {archive["path"]: self.finished_bytes(archive) for archive in archives}
        expected = {a["path"]: kept[a["path"]] for a in archives if kept[a["path"]] < a["size"]}
        # A request of the killed run may still be on its way, so this run's carry a mark.
        self.first_bytes = {}
        mark = self.project.store.with_name("netrc")
        mark.write_text("machine 127.0.0.1 login second password run\n")
        self.project.run(*self.command, env={"NETRC": str(mark)})
        assert self.first_bytes == expected
        return any(expected.values())


@pytest.mark.parametrize("kills", [8, pytest.param(100, marks=pytest.mark.full)])
@pytest.mark.parametrize("command", ["sync", "stage"])
def test_a_kill_leaves_the_old_state_or_the_new(served, server, redist, command, kills):
    journey = Journey(served, server, redist, command)
    chance, tally = random.Random(kills), collections.Counter()
    while tally["killed"] < kills:
        journey.go_back()
        journey.set_out()
        # Every other one falls near the end, where things are swapped.
        if not journey.kill_after(journey.seconds * chance.uniform(tally["killed"] % 2 * 0.7, 1)):
            journey.seconds *= 0.95
            continue
        state = journey.state()
        assert state in (journey.old, journey.new)
        tally["old" if state == journey.old else "new"] += 1
        assert served.lock_path.read_text() in (journey.old_lock, journey.new_lock)
        tally.update(killed=1, resumed=journey.finish())
        assert journey.state() == journey.new and served.lock_path.read_text() == journey.new_lock
    assert command == "sync" or output_of(journey.program) == NEW
    assert served.json("cache", "verify")["damaged"] == []
    print(dict(tally))


def stage_with_a_kill(journey, statements):
    """Gives the exit status. `setsid` makes envforge the leader of a group."""
    journey.go_back()
    journey.set_out()
    journey.project.wrapper = ["setsid"]
    process = journey.project.start(
        *journey.command, env=preloading(journey.project, AT_A_RENAME % statements)
    )
    process.communicate()
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)
def test_a_kill_between_two_renames_leaves_the_new_state(served, server, redist, number):
    journey = Journey(served, server, redist, "stage")
    assert stage_with_a_kill(journey, f"kill(-envforge, {number:d}); usleep(100000)") == -number
    assert journey.state() == journey.new and output_of(journey.program) == NEW


def test_a_kill_of_the_renaming_process_alone_leaves_the_old_state(served, server, redist):
    journey = Journey(served, server, redist, "stage")
    assert stage_with_a_kill(journey, "if (getpid() != envforge) raise(SIGKILL)") == 7
    assert journey.state() == journey.old


def test_the_next_run_undoes_what_a_kill_of_every_process_left(served, server, redist):
    journey = Journey(served, server, redist, "stage")
    assert stage_with_a_kill(journey, "kill(envforge, SIGKILL); raise(SIGKILL)") == -signal.SIGKILL
    assert journey.state() not in (journey.old, journey.new)
    assert "Undoing an interrupted change" in served.run(*journey.command).err
    assert journey.state() == journey.new
