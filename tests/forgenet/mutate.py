"""mutate.py FOLDER: makes each fault of mutants.txt, and fails if the tests do not notice one.

All faults go into one copy of the source in FOLDER, each behind a switch that the variable MUTANT turns on.
A fault in a kernel must fail `check numerics` on the simulation. The rest is code that the CPU runs, so that
comparison proves nothing there, and a unit test must fail.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from forgenet_support import HERE, KERNELS, OWN_CONVOLUTIONS, ROOT

SWITCH = """
extern char *mutant_getenv(const char *name) __asm__("getenv");
extern int mutant_atoi(const char *text) __asm__("atoi");
static int mutant;
__attribute__((constructor)) static void choose_mutant(void)
{
    mutant = mutant_atoi(mutant_getenv("MUTANT"));
}
"""
# Some loops over the blocks' partial sums take a second turn only with so many multiprocessors.
MACHINE = OWN_CONVOLUTIONS | {"FORGENET_SIM_MULTIPROCESSORS": "36"}
NUMERICS = [["build/simulation/forgenet", "check", "numerics"]]
UNITS = [
    [f"build/trainer/tests/forgenet/unit_{name}"]
    for name in ("loss", "gradients", "network", "cpu_convolution")
]


@dataclass
class Mutant:
    number: int
    path: str
    label: str
    rule: str

    @property
    def tests(self):
        return NUMERICS if self.path.endswith((".cuh", "kernels/activation.h")) else UNITS

    def places(self, source):
        *parts, _, after = re.split("«| ⇒ |»", self.rule)
        groups = [r"[\s\\]*".join(map(re.escape, part.split())) for part in (*parts, after)]
        return list(re.finditer(r"[\s\\]*".join(f"({group})" for group in groups), source))

    def edit(self, source):
        """Where the expression starts and ends, and what takes its place."""
        found, new = self.places(source), re.split(" ⇒ |»", self.rule)[1]
        if len(found) != 1:
            sys.exit(f"mutants.txt: {self.path} has {len(found)} places for: {self.rule}")
        return *found[0].span(2), f"(mutant == {self.number} ? ({new}) : ({found[0][2]}))"


def read_mutants():
    mutants, path = [], None
    for line in (HERE / "mutants.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            path = line[1:-1]
        elif line and not line.startswith("#"):
            mutants.append(Mutant(len(mutants) + 1, path, *line.split(": ", 1)))
    return mutants


def build(folder, mutants):
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("kernels", "manifests", "recipes", "src", "tests/forgenet", "tools"):
        shutil.copytree(ROOT / part, folder / part)
    shutil.copy(ROOT / "Makefile", folder)
    (folder / "switch.h").write_text(SWITCH)
    for path in {mutant.path for mutant in mutants}:
        source = (folder / path).read_text()
        edits = sorted((mutant.edit(source) for mutant in mutants if mutant.path == path), reverse=True)
        for start, end, text in edits:
            source = source[:start] + text + source[end:]
        (folder / path).write_text(source)
    settings = ["BUILD=build", "FORGENET_CFLAGS=-O1 -w -include switch.h", "WARNINGS="]
    targets = ["simulation", *(unit for (unit,) in UNITS)]
    subprocess.run(["make", "-s", *settings, *targets], cwd=folder, stdout=subprocess.DEVNULL, check=True)


def passes(folder, tests, number):
    environment = os.environ | MACHINE | {"MUTANT": str(number)}
    return all(
        subprocess.run(test, cwd=folder, env=environment, capture_output=True, check=False).returncode == 0
        for test in tests
    )


def main(folder):
    mutants = read_mutants()
    in_kernels = [mutant for mutant in mutants if mutant.tests is NUMERICS]
    build(folder, mutants)
    if not passes(folder, NUMERICS + UNITS, 0):
        sys.exit("the tests fail without any fault")
    survivors = [mutant for mutant in mutants if passes(folder, mutant.tests, mutant.number)]
    for mutant in survivors:
        print(f"not noticed: {mutant.path}: {mutant.rule}")
    print(
        f"The tests noticed {len(mutants) - len(survivors)} of {len(mutants)} faults; "
        f"{len(in_kernels)} are in the {len(KERNELS)} kernels."
    )
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
