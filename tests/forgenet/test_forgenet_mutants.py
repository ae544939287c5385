"""`make test-mutants` is too slow for every change, so these keep its faults in step with the source."""

import fnmatch

from forgenet_support import KERNELS, ROOT
from mutate import NUMERICS, read_mutants


def test_each_fault_has_one_place_in_its_file():
    assert [
        mutant.rule for mutant in read_mutants() if len(mutant.places((ROOT / mutant.path).read_text())) != 1
    ] == []


def test_each_kernel_has_a_fault():
    labels = [mutant.label for mutant in read_mutants() if mutant.tests is NUMERICS]
    assert not set(KERNELS).difference(*(fnmatch.filter(KERNELS, label) for label in labels))
