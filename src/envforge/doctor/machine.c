/* Checks this machine from the driver upwards, so that the first finding is the one to fix first. */
#include "doctor/machine.h"

#include <string.h>

#include "audit/audit.h"
#include "base/path.h"
#include "base/version.h"
#include "binary/loading.h"
#include "catalog/tables.h"
#include "codec/sha256.h"
#include "os/os.h"

enum { DOCKER_SHARED_MEMORY = 64 << 20 };

typedef struct {
    ef_arena *arena;
    ef_examination *machine;
    ef_diagnosis *diagnosis;
} examiner;

#define NOTE(e, ...) EF_PUSH((e)->arena, &(e)->machine->notes, ef_format((e)->arena, __VA_ARGS__))

static ef_finding *add_finding(const examiner *e, ef_cause cause, bool established, const char *summary,
                               const char *fix)
{
    return ef_add_finding(e->arena, &e->diagnosis->findings, cause, established, summary, fix);
}

static bool gpus_work(const ef_graphics *graphics)
{
    return graphics->gpus.count && !graphics->problem;
}

/* What is on PATH may be a script that starts nvcc from elsewhere. Then only its answer tells the release. */
static const ef_toolkit *toolkit_of(ef_arena *arena, const ef_toolkits *toolkits, const char *nvcc)
{
    for (size_t i = 0; i < toolkits->count; i++)
        if (toolkits->items[i].cuda && toolkits->items[i].nvcc &&
            ef_equal(ef_real_path(arena, toolkits->items[i].nvcc), nvcc))
            return &toolkits->items[i];
    const char *argv[] = {nvcc, "--version"};
    ef_outcome outcome;
    ef_error ignored;
    bool ran = ef_run(arena, &(ef_command){.argv = EF_STRINGS(argv), .time_limit = 20}, &outcome, &ignored);
    const char *release = ran ? strstr(outcome.out, "release ") : NULL;
    if (!release)
        return NULL;
    release += strlen("release ");
    release = ef_copy_n(arena, release, strspn(release, "0123456789."));
    for (size_t i = 0; i < toolkits->count; i++)
        if (toolkits->items[i].nvcc && ef_equal(toolkits->items[i].cuda, release))
            return &toolkits->items[i];
    ef_toolkit *toolkit = EF_NEW(arena, ef_toolkit);
    *toolkit = (ef_toolkit){
        .root = ef_path_parent(arena, ef_path_parent(arena, nvcc)), .nvcc = nvcc, .cuda = release};
    return ef_version_valid(release) ? toolkit : NULL;
}

static void find_nvcc(ef_arena *arena, ef_examination *machine)
{
    const char *path = ef_getenv("PATH");
    ef_strings folders = ef_split(arena, path ? path : "", EF_PATH_LIST_SEPARATOR "\"");
    for (size_t i = 0; i < folders.count; i++) {
        const char *nvcc = ef_real_path(arena, ef_path(arena, folders.items[i], "nvcc" EF_PROGRAM_SUFFIX));
        if (nvcc && ef_stat(nvcc).executable)
            ef_add_unique(arena, &machine->nvccs, nvcc);
    }
    if (machine->nvccs.count)
        machine->toolkit = toolkit_of(arena, &machine->toolkits, machine->nvccs.items[0]);
}

static const char *advise_on_no_gpu(const ef_setting *setting)
{
    if (setting->wsl == 1)
        return "WSL 1 has no GPU access: run `wsl --set-version DISTRIBUTION 2` in Windows";
    if (setting->container)
        return "if the host has an NVIDIA GPU, start the container with `--gpus all`, which needs NVIDIA's "
               "Container "
               "Toolkit on the host; without a GPU, training runs on the CPU only";
    if (setting->wsl)
        return "if the computer has an NVIDIA GPU, install NVIDIA's driver in Windows, never inside WSL, and "
               "run `wsl "
               "--update`";
    return "training runs on the CPU only; in a notebook or a cloud, choose a machine with a GPU";
}

static void judge_driver(const examiner *e)
{
    ef_arena *arena = e->arena;
    const ef_graphics *graphics = e->machine->graphics;
    if (gpus_work(graphics))
        return;
    ef_finding *finding = graphics->problem
                              ? add_finding(e, graphics->cause, true,
                                            ef_format(arena, "%s cannot be used: %s",
                                                      graphics->gpus.items[0].name, graphics->problem),
                                            graphics->remedy)
                              : add_finding(e, EF_CAUSE_NO_DEVICE, true,
                                            e->machine->setting.container ? "this container has no NVIDIA GPU"
                                                                          : "this machine has no NVIDIA GPU",
                                            advise_on_no_gpu(&e->machine->setting));
    if (!graphics->problem)
        EF_ADD_EVIDENCE(arena, finding, "neither a driver nor the PCI bus shows an NVIDIA GPU");
    if (graphics->kernel_module)
        EF_ADD_EVIDENCE(arena, finding, "the kernel module is %s", graphics->kernel_module);
    const ef_library_copy *library = ef_winning_copy(e->machine, EF_DRIVER_LIBRARY);
    if (!library) {
        EF_ADD_EVIDENCE(arena, finding, "the loader finds no " EF_DRIVER_LIBRARY);
        return;
    }
    EF_ADD_EVIDENCE(arena, finding, "the loader takes %s", ef_describe_copy(arena, library));
    if (strstr(library->real_path, "/stubs/"))
        finding->fix =
            ef_format(arena, "take %s off the library path: it is a stub, which is only meant for linking",
                      library->path);
    else if (e->machine->setting.wsl && !e->machine->setting.container &&
             !strstr(library->real_path, "/wsl/"))
        finding->fix = ef_format(arena,
                                 "remove the Linux driver that %s belongs to: WSL uses Windows' driver, "
                                 "through /usr/lib/wsl/lib",
                                 library->path);
}

static const char *driver_for(const examiner *e, const char *cuda)
{
    const ef_cuda_release *release = ef_cuda_find(e->machine->catalog, cuda);
    const char *needed = release ? release->min_driver[ef_os_of(e->machine->python.platform)] : NULL;
    return needed ? ef_format(e->arena, "driver %s or newer", needed) : "a newer driver";
}

/* Within one major release, an older driver runs compiled kernels but cannot translate newer PTX. */
static void judge_runtime(const examiner *e, const char *what, const char *cuda, const char *evidence)
{
    const ef_graphics *graphics = e->machine->graphics;
    if (!gpus_work(graphics) || !graphics->driver_cuda ||
        ef_version_compare_prefix(cuda, graphics->driver_cuda) <= 0)
        return;
    if (ef_version_field(cuda, 0) == ef_version_field(graphics->driver_cuda, 0) &&
        ef_version_field(cuda, 0) >= 11) {
        NOTE(e, "%s has CUDA %s, and the driver knows %s: its compiled kernels run, but its PTX does not",
             what, cuda, graphics->driver_cuda);
        return;
    }
    ef_finding *finding = add_finding(
        e, EF_CAUSE_DRIVER_TOO_OLD, true,
        ef_format(e->arena, "%s has CUDA %s, and the driver runs CUDA up to %s", what, cuda,
                  graphics->driver_cuda),
        ef_format(e->arena,
                  "install %s, or use CUDA %s or older; `envforge setup` chooses a version that fits",
                  driver_for(e, cuda), graphics->driver_cuda));
    if (ef_allows_cuda_compat(e->arena, e->machine->catalog, graphics, cuda))
        finding->fix = ef_format(e->arena,
                                 "%s. To keep this driver, install NVIDIA's package cuda-compat-%ld-%ld, and "
                                 "put its folder first in LD_LIBRARY_PATH",
                                 finding->fix, ef_version_field(cuda, 0), ef_version_field(cuda, 1));
    EF_ADD_EVIDENCE(e->arena, finding, "%s", evidence);
}

static void judge_cpu_build(const examiner *e, const ef_python_package *package, const char *title,
                            const char *place)
{
    ef_arena *arena = e->arena;
    const char *newest = e->machine->graphics->driver_cuda;
    ef_finding *finding = add_finding(
        e, EF_CAUSE_CPU_ONLY_BUILD, true,
        ef_format(arena, "%s was built without CUDA, so it leaves the GPU unused", title),
        ef_format(arena, "run `pip uninstall %s`, then install %s build for CUDA%s%s", package->name,
                  ef_equal(package->name, "paddlepaddle") ? "paddlepaddle-gpu's" : "its",
                  newest ? " up to " : "", newest ? newest : ""));
    EF_ADD_EVIDENCE(arena, finding, "%s", place);
}

/* One other build mends all of these causes, so its command is the fix of each. */
static void offer_other_build(const examiner *e, const ef_python_package *package, size_t first)
{
    const char *mend = NULL;
    for (size_t i = first; i < e->diagnosis->findings.count; i++) {
        ef_finding *finding = &e->diagnosis->findings.items[i];
        if (!ef_is_misfit(finding) || !(mend || (mend = ef_mend_framework(e->arena, e->machine, package))))
            continue;
        const char *driver = finding->cause == EF_CAUSE_DRIVER_TOO_OLD ? driver_for(e, package->cuda) : NULL;
        finding->fix = driver ? ef_format(e->arena, "%s; or install %s", mend, driver) : mend;
    }
}

bool ef_is_misfit(const ef_finding *finding)
{
    return finding->cause == EF_CAUSE_ARCH_NOT_IN_BINARY || finding->cause == EF_CAUSE_DRIVER_TOO_OLD ||
           finding->cause == EF_CAUSE_CPU_ONLY_BUILD;
}

/* torch's own finding covers its companions. */
static bool is_companion_of_cpu_build(const examiner *e, const ef_python_package *package)
{
    for (size_t i = 0; !ef_equal(package->name, "torch") && i < e->machine->python.frameworks.count; i++) {
        const ef_python_package *torch = &e->machine->python.frameworks.items[i];
        if (ef_equal(torch->name, "torch") && torch->cpu_only && ef_starts_with(package->name, "torch"))
            return true;
    }
    return false;
}

static void judge_frameworks(const examiner *e)
{
    ef_arena *arena = e->arena;
    for (size_t i = 0; i < e->machine->python.frameworks.count; i++) {
        const ef_python_package *package = &e->machine->python.frameworks.items[i];
        const char *title = ef_format(arena, "%s %s", package->name, package->version);
        const char *place = ef_format(arena, "%s is in %s", title, package->folder);
        size_t first = e->diagnosis->findings.count;
        if (package->cuda)
            judge_runtime(e, title, package->cuda, place);
        ef_judge_framework(arena, e->machine, package, e->diagnosis);
        if (package->cpu_only && e->machine->graphics->gpus.count && !is_companion_of_cpu_build(e, package))
            judge_cpu_build(e, package, title, place);
        offer_other_build(e, package, first);
    }
}

ef_findings ef_examine_frameworks(ef_arena *arena, const ef_catalog *catalog, const ef_graphics *graphics,
                                  ef_python python)
{
    ef_examination machine = {.catalog = catalog, .graphics = graphics, .python = python};
    ef_diagnosis diagnosis = {0};
    judge_frameworks(&(examiner){arena, &machine, &diagnosis});
    return diagnosis.findings;
}

static void judge_cudnn_set(const examiner *e, const ef_library_copy *cudnn)
{
    static const struct {
        ef_cause cause;
        const char *fix;
    } fixes[] = {
        {EF_CAUSE_LIBRARY_MIXED,
         "keep one installation on the search path, or start the program with `envforge run`"},
        {EF_CAUSE_LIBRARY_MISSING,
         "put all of cuDNN's libraries on the search path, or use `envforge stage PROGRAM`"},
        {EF_CAUSE_LIBRARY_DAMAGED, "install that library again"},
    };
    ef_audit audit;
    ef_error err;
    if (!ef_audit_path(e->arena, &(ef_audit_job){.catalog = e->machine->catalog, .path = cudnn->path}, &audit,
                       &err)) {
        audit = (ef_audit){0};
        EF_PUSH(e->arena, &audit.problems, (ef_finding){EF_CAUSE_LIBRARY_DAMAGED, .summary = err.message});
    }
    for (size_t m = 0; m < EF_COUNT(fixes); m++) {
        ef_finding *finding = NULL;
        for (size_t i = 0; i < audit.problems.count; i++) {
            const ef_finding *problem = &audit.problems.items[i];
            if (problem->cause != fixes[m].cause ||
                (problem->subject && ef_is_driver_library(e->machine->catalog, problem->subject)))
                continue;
            /* This cause is only likely, because a program may bring libraries of its own. */
            if (!finding)
                finding = add_finding(
                    e, fixes[m].cause, false,
                    ef_format(e->arena, "the cuDNN that loads, %s, is not a complete set of one version",
                              cudnn->path),
                    fixes[m].fix);
            EF_ADD_EVIDENCE(e->arena, finding, "%s", problem->summary);
        }
    }
}

static bool is_same_release(const ef_library_copy *a, const ef_library_copy *b)
{
    return a->version && b->version ? ef_equal(a->version, b->version)
                                    : ef_files_are_equal(a->real_path, b->real_path);
}

/* A wheel finds its libraries by RUNPATH, which LD_LIBRARY_PATH beats and the loader's cache does not. */
static void judge_shadowing(const examiner *e, const ef_library_copy *own)
{
    const ef_library_copy *winner = ef_winning_copy(e->machine, own->name);
    if (!winner || winner == own || !ef_equal(winner->found_in, "LD_LIBRARY_PATH") ||
        is_same_release(own, winner))
        return;
    ef_finding *finding =
        add_finding(e, EF_CAUSE_LIBRARY_MIXED, false,
                    "LD_LIBRARY_PATH puts another cuDNN before the one that Python's packages were built for",
                    ef_format(e->arena, "take %s out of LD_LIBRARY_PATH when you run Python",
                              ef_path_parent(e->arena, winner->path)));
    EF_ADD_EVIDENCE(e->arena, finding, "loads: %s", ef_describe_copy(e->arena, winner));
    EF_ADD_EVIDENCE(e->arena, finding, "hidden: %s", ef_describe_copy(e->arena, own));
}

static void judge_cudnn_age(const examiner *e, const ef_library_copy *cudnn)
{
    const ef_table *builds = &e->machine->catalog->cudnn;
    const char *release = ef_version_cut(e->arena, cudnn->version, 2);
    int lowest = 0;
    for (size_t i = 0; i < builds->count; i++) {
        const ef_cudnn_build *build = builds->items[i];
        if (ef_version_compare_prefix(build->version, release) == 0 &&
            (!lowest || build->capabilities[0] < lowest))
            lowest = build->capabilities[0];
    }
    const ef_gpus *gpus = &e->machine->graphics->gpus;
    const ef_gpu *gpu = NULL;
    for (size_t i = 0; i < gpus->count && !gpu; i++)
        if (gpus->items[i].capability && gpus->items[i].capability < lowest)
            gpu = &gpus->items[i];
    if (!gpu)
        return;
    const char *capability = ef_capability_text(e->arena, gpu->capability);
    ef_finding *finding = add_finding(
        e, EF_CAUSE_CUDNN_ARCH_UNSUPPORTED, true,
        ef_format(e->arena, "cuDNN %s needs capability %s or more, and %s has %s", release,
                  ef_capability_text(e->arena, lowest), gpu->name, capability),
        ef_format(e->arena, "use an older cuDNN: `envforge resolve --gpu %s` names the newest that fits",
                  capability));
    EF_ADD_EVIDENCE(e->arena, finding, "%s", ef_describe_copy(e->arena, cudnn));
}

static void judge_libraries(const examiner *e)
{
    const ef_examination *machine = e->machine;
    bool needs_other_build = false;
    for (size_t i = 0; i < e->diagnosis->findings.count; i++)
        needs_other_build |= ef_is_misfit(&e->diagnosis->findings.items[i]);
    if (machine->framework && !needs_other_build)
        ef_judge_framework_imports(e->arena, machine, e->diagnosis);
    for (size_t i = 0; i < machine->copies.count; i++) {
        const ef_library_copy *copy = &machine->copies.items[i];
        if (!ef_is_main_cudnn(copy))
            continue;
        if (copy->wins)
            judge_cudnn_set(e, copy);
        if (copy->in_python)
            judge_shadowing(e, copy);
        /* Another build of the framework brings another cuDNN. */
        if (copy->version && (copy->in_python ? !needs_other_build : copy->wins))
            judge_cudnn_age(e, copy);
    }
}

static void judge_toolkit(const examiner *e)
{
    ef_arena *arena = e->arena;
    const ef_examination *machine = e->machine;
    const ef_toolkit *toolkit = machine->toolkit;
    const char *evidence = ef_format(arena, "%s is CUDA %s", toolkit->nvcc, toolkit->cuda);
    judge_runtime(e, "the toolkit on PATH", toolkit->cuda, evidence);
    const char *variable = EF_ON_WINDOWS ? "CUDA_PATH" : "CUDA_HOME", *home = ef_getenv(variable);
    if (home && !ef_equal(ef_real_path(arena, home), toolkit->root))
        NOTE(e, "%s is %s, but the nvcc on PATH belongs to %s: a build may mix the two", variable, home,
             toolkit->root);
    const ef_cuda_release *cuda = ef_cuda_find(machine->catalog, toolkit->cuda);
    if (!cuda) {
        NOTE(e, "the catalog lacks CUDA %s, so its targets and compilers were not checked", toolkit->cuda);
        return;
    }
    for (size_t i = 0; i < machine->graphics->gpus.count; i++) {
        const ef_gpu *gpu = &machine->graphics->gpus.items[i];
        if (!gpu->capability || ef_cubin_for(machine->catalog, cuda, gpu->capability))
            continue;
        const char *capability = ef_capability_text(arena, gpu->capability);
        ef_finding *finding = add_finding(
            e, EF_CAUSE_ARCH_UNSUPPORTED_BY_TOOLKIT, true,
            ef_format(arena, "nvcc of CUDA %s cannot compile for %s, of capability %s", toolkit->cuda,
                      gpu->name, capability),
            ef_format(
                arena,
                "build with the release that `envforge resolve --gpu %s` names; `envforge setup` fetches it",
                capability));
        EF_ADD_EVIDENCE(arena, finding, "%s", evidence);
        break;
    }
    ef_judge_host_compiler(arena, machine, cuda, e->diagnosis);
}

static void state_facts(ef_arena *arena, const ef_examination *machine, ef_facts *facts)
{
    const ef_graphics *graphics = machine->graphics;
    *facts = ef_facts_of_machine(arena, graphics);
    facts->driver = graphics->kernel_module ? graphics->kernel_module : graphics->driver;
    facts->cuda_runtime = machine->framework ? machine->framework->cuda
                          : machine->toolkit ? machine->toolkit->cuda
                                             : NULL;
    facts->cuda_driver_api = graphics->gpus.count ? graphics->driver_cuda : NULL;
    for (size_t i = 0; i < machine->copies.count; i++) {
        const ef_library_copy *copy = &machine->copies.items[i];
        if (copy->wins && copy->version && ef_is_main_cudnn(copy) && !facts->cudnn)
            facts->cudnn = ef_version_cut(arena, copy->version, 3);
        if (copy->wins && copy->version && ef_equal(copy->component, "cudart") && !facts->cuda_runtime)
            facts->cuda_runtime = ef_version_cut(arena, copy->version, 2);
    }
}

static const ef_python_package *named_framework(ef_arena *arena, const ef_python *python)
{
    for (size_t i = 0; python->top && i < python->frameworks.count; i++) {
        const ef_python_package *package = &python->frameworks.items[i];
        if (package->cpu_only || ef_framework_in_package(arena, package->name))
            return package;
    }
    return NULL;
}

ef_examination ef_examine_machine(ef_arena *arena, const ef_catalog *catalog, const ef_graphics *graphics,
                                  ef_python python, ef_diagnosis *diagnosis)
{
    ef_examination machine = {.catalog = catalog,
                              .graphics = graphics,
                              .setting = ef_probe_setting(arena),
                              .compilers = ef_probe_compilers(arena),
                              .msvc = EF_ON_WINDOWS ? ef_probe_msvc(arena) : (ef_strings){0},
                              .toolkits =
                                  ef_probe_toolkits(arena, &(ef_strings){&python.top, python.top != NULL, 0}),
                              .python = python};
    machine.framework = named_framework(arena, &machine.python);
    if (!machine.framework)
        find_nvcc(arena, &machine);
    ef_find_copies(arena, &machine);
    /* The toolkits told the copies' versions, but only a build would use them. */
    if (machine.framework)
        machine.toolkits.count = 0;
    state_facts(arena, &machine, &diagnosis->facts);

    examiner e = {arena, &machine, diagnosis};
    judge_driver(&e);
    judge_frameworks(&e);
    judge_libraries(&e);
    if (machine.toolkit)
        judge_toolkit(&e);
    if (machine.setting.container && ef_free_space("/dev/shm") <= DOCKER_SHARED_MEMORY)
        NOTE(&e, "/dev/shm has 64 MiB or less, too little for data loaders: start the container with "
                 "`--shm-size 8g`");
    return machine;
}
