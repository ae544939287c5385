"""A second opinion on the resolver: the rules of docs/catalog.md, applied to the catalog by plain search.

It shares the catalog's files with envforge and nothing else. It reads only canonical spellings.
"""

import functools
import operator
import re

from resolver_support import TABLES, dotted, numbers, on

ARCHITECTURES = {row["sm"]: row for row in TABLES["architectures"]}
SIGNS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "!=": operator.ne,
    "": operator.eq,
}
numbers = functools.cache(numbers)


def cut(version, like):
    """`version` with as many fields as `like`."""
    length = len(numbers(like))
    return (numbers(version) + (0,) * length)[:length]


@functools.cache
def within(version, wanted):
    terms = re.findall(r"([<>!=]*)([\d.]+)", wanted or "")
    return all(SIGNS[sign](cut(version, bound), numbers(bound)) for sign, bound in terms)


def at_least(version, floor):
    return floor is None or numbers(version) >= cut(floor, version)


PAIRS = [
    (cuda, cudnn)
    for cuda in TABLES["cuda"]
    for cudnn in TABLES["cudnn"]
    if within(cuda["version"], cudnn["cuda"])
]


def capabilities_of(gpu):
    if re.fullmatch(r"\d+\.\d", gpu):
        return {int(gpu.replace(".", ""))}
    return {row["sm"] for row in TABLES["gpus"] if row["name"] == gpu and row.get("by_name", True)}


def serves(cubin, sm):
    return cubin // 10 == sm // 10 and cubin <= sm


def cubin_for(cuda, sm):
    if sm in cuda["sm"]:
        return sm
    ordinary = [target for target in cuda["sm"] if not ARCHITECTURES[target].get("embedded")]
    return (
        None
        if ARCHITECTURES[sm].get("embedded")
        else max((t for t in ordinary if serves(t, sm)), default=None)
    )


@functools.cache
def files_of(cuda, cudnn, system):
    """Each component's file names in a release. `cudnn` None leaves cuDNN out."""
    major, minor = numbers(cuda)[:2]
    files = {}
    for row in TABLES["libraries"]:
        if system not in row:
            continue
        if within(cuda, row.get("cuda")) and ("cudnn" not in row or (cudnn and within(cudnn, row["cudnn"]))):
            for name in row.get("names", [row["component"]]):
                file = row[system].format(name=name, major=major, minor=minor)
                files.setdefault(row["component"], []).append(file)
    return files


@functools.cache
def component_of(library, cuda, cudnn):
    for system in ("linux", "windows"):
        for component, files in files_of(cuda, cudnn, system).items():
            if library == component or library in files:
                return component
    return None


def label(build):
    tag = build.get("tag")
    joint = "" if not tag else "." if tag.startswith("post") else "+"
    return f"{build['name']} {build['version']}{build.get('prerelease', '')}{joint}{tag or ''}"


def builds_of(framework):
    name, version, prerelease, tag = re.fullmatch(r"(\S+) ([\d.]*\d)(b\d)?(?:[.+](\w+))?", framework).groups()
    release = [
        build
        for build in TABLES["frameworks"]
        if (build["name"], build.get("prerelease")) == (name, prerelease)
        and within(version, build.get("versions", ".".join(build["version"].split(".")[:2])))
    ]
    return [build for build in release if build.get("tag") == tag] or release


def widened(build, wanted):
    """A build's wider range of CUDA counts only for somebody who rules out the one that it was made with."""
    allowed = [cuda["version"] for cuda in TABLES["cuda"] if within(cuda["version"], wanted)]
    if "also_cuda" not in build or any(within(version, build["cuda"]) for version in allowed):
        return build
    return build | {"cuda": build["also_cuda"]}


class Problem:
    """One platform of a manifest without variants."""

    def __init__(self, manifest):
        self.manifest = manifest
        (self.platform,) = manifest.get("platforms", ["linux-x86_64"])
        self.system = self.platform.split("-")[0]
        self.driver = on(manifest.get("driver"), self.system)
        self.glibc = manifest.get("glibc", "2.28") if self.system == "linux" else "999"
        self.sms = sorted({sm for gpu in manifest["gpus"] for sm in capabilities_of(gpu)})
        self.builds = None
        if "framework" in manifest:
            self.builds = [widened(build, manifest.get("cuda")) for build in builds_of(manifest["framework"])]
        ends = [
            numbers(ARCHITECTURES[sm]["dropped_by"]) for sm in self.sms if "dropped_by" in ARCHITECTURES[sm]
        ]
        self.driver_ceiling = min(ends, default=(10**6,))

    def driver_reaches(self, figure):
        return not self.driver or at_least(self.driver, on(figure, self.system))

    def accepts_compiler(self, cuda):
        family, version = self.manifest["compiler"].split()
        if family == "msvc":
            return cuda["msvc"][0] <= int(version) <= cuda["msvc"][1]
        broken = [
            row["gcc"]
            for row in TABLES["header_breaks"]
            if "gcc" in row and within(cuda["version"], row["cuda"])
        ]
        return int(version) <= cuda[f"{family}_max"] and not (
            family == "gcc" and any(int(version) >= b for b in broken)
        )

    def cuda_fits(self, cuda):
        return (
            self.platform in cuda.get("platforms", [self.platform])
            and within(cuda["version"], self.manifest.get("cuda"))
            and all(cubin_for(cuda, sm) for sm in self.sms)
            and self.driver_reaches(cuda["min_driver"])
            and at_least(self.glibc, cuda.get("glibc"))
            and ("compiler" not in self.manifest or self.accepts_compiler(cuda))
        )

    def cudnn_fits(self, cudnn):
        lowest, highest = cudnn["sm_range"]
        return (
            within(cudnn["version"], self.manifest.get("cudnn"))
            and all(lowest <= sm <= highest or serves(highest, sm) for sm in self.sms)
            and all(at_least(cudnn["version"], ARCHITECTURES[sm].get("first_cudnn")) for sm in self.sms)
            and self.driver_reaches(cudnn.get("min_driver"))
            and at_least(self.glibc, cudnn.get("glibc"))
        )

    def has_code(self, build, sm):
        cubins = on(build.get("sm"), self.system) or [sm]
        if self.platform.endswith("aarch64"):
            cubins = build.get("arm_sm", cubins)
        if any(serves(cubin, sm) for cubin in cubins):
            return True
        made_with = re.search(r"[\d.]+", build["cuda"])[0]
        compiles = not self.driver or any(
            self.in_full(cuda) for cuda in TABLES["cuda"] if within(cuda["version"], made_with)
        )
        return compiles and (on(build.get("ptx"), self.system) or 999) <= sm

    def build_for(self, cuda, cudnn):
        for build in self.builds:
            expected = on(build.get("cudnn"), self.system)
            if (
                build.get("os", self.system) == self.system
                and within(cuda["version"], build["cuda"])
                and (
                    not expected
                    or cut(expected, "0.0") <= cut(cudnn["version"], "0.0") < (numbers(expected)[0] + 1,)
                )
                and all(self.has_code(build, sm) for sm in self.sms)
                and all(sm >= build.get("sm_min", 0) for sm in self.sms)
            ):
                return build
        return None

    @functools.cached_property
    def answers(self):
        if not all(self.driver_reaches(ARCHITECTURES[sm]["first_driver"]) for sm in self.sms):
            return []
        if self.driver and numbers(self.driver) >= self.driver_ceiling:
            return []
        cudas = {id(cuda) for cuda in TABLES["cuda"] if self.cuda_fits(cuda)}
        cudnns = {id(cudnn) for cudnn in TABLES["cudnn"] if self.cudnn_fits(cudnn)}
        libraries = self.manifest.get("libraries", [])
        return [
            (cuda, cudnn)
            for cuda, cudnn in PAIRS
            if id(cuda) in cudas
            and id(cudnn) in cudnns
            and all(component_of(library, cuda["version"], cudnn["version"]) for library in libraries)
            and (self.builds is None or self.build_for(cuda, cudnn))
        ]

    def in_full(self, cuda):
        """True when the driver is known to support this release, or a later one, in full."""
        later = [row for row in TABLES["cuda"] if numbers(row["version"]) >= numbers(cuda["version"])]
        floors = [on(row["full_driver"], self.system) for row in later if "full_driver" in row]
        if self.driver:
            return any(at_least(self.driver, floor) for floor in floors)
        return any(numbers(floor) < self.driver_ceiling for floor in floors)

    def closeness_to_framework(self, cuda, cudnn):
        expected = self.builds and on(self.build_for(cuda, cudnn).get("cudnn"), self.system)
        return (
            (1, 0)
            if not expected or within(cudnn["version"], expected)
            else (0, -numbers(cudnn["version"])[1])
        )

    def best(self):
        releases = {cuda["version"]: cuda for cuda, _ in self.answers}.values()
        preferred = {
            id(cuda)
            for cuda, cudnn in self.answers
            if self.builds and self.build_for(cuda, cudnn).get("default")
        }
        cuda = max(
            releases, key=lambda row: (self.in_full(row), id(row) in preferred, numbers(row["version"]))
        )
        builds = [cudnn for paired, cudnn in self.answers if paired is cuda]
        return cuda, max(
            builds,
            key=lambda row: (
                self.closeness_to_framework(cuda, row),
                self.driver_reaches(row.get("rumoured_driver")),
                numbers(row["version"]),
            ),
        )

    def libraries(self, cuda, cudnn):
        files = files_of(cuda["version"], cudnn["version"], self.system)
        wanted = {"cudart", "cublas", "cudnn", *(on(cudnn.get("needs"), self.system) or [])}
        wanted |= {"nvrtc"} if self.manifest.get("trainer", True) else set()
        wanted |= {
            component_of(name, cuda["version"], cudnn["version"])
            for name in self.manifest.get("libraries", [])
        }
        for _ in files:
            rows = [row for row in TABLES["libraries"] if row["component"] in wanted]
            wanted |= {
                name
                for row in rows
                if within(cuda["version"], row.get("cuda"))
                for name in row.get("imports", [])
            }
        return sorted(file for component in wanted for file in files.get(component, []))

    def check(self, outcome):
        """Asserts that envforge's outcome is the right one, answer or refusal."""
        assert outcome.status == (0 if self.answers else 3), (self.manifest, outcome)
        if not self.answers:
            return
        cuda, cudnn = self.best()
        cubins = sorted({cubin_for(cuda, sm) for sm in self.sms})
        gencode = [f"arch=compute_{sm},code=sm_{sm}" for sm in cubins]
        if self.in_full(cuda):
            gencode.append(f"arch=compute_{cubins[-1]},code=compute_{cubins[-1]}")
        expected = {
            "cuda": cuda["version"],
            "cudnn": cudnn["version"],
            "compute_capabilities": [dotted(sm) for sm in self.sms],
            "gencode": gencode,
            "libraries": self.libraries(cuda, cudnn),
        }
        assert {key: outcome[key] for key in expected} == expected, self.manifest
        warned = any("minor-version compatibility" in warning for warning in outcome["warnings"])
        assert warned != self.in_full(cuda), (self.manifest, outcome)

        floors = [
            cuda["min_driver"],
            cudnn["min_driver"],
            *(ARCHITECTURES[sm]["first_driver"] for sm in self.sms),
        ]
        floors = [numbers(on(floor, self.system)) for floor in floors]
        assert numbers(outcome["min_driver"]) == max(f for f in floors if f < self.driver_ceiling), (
            self.manifest
        )
