#include "python/pin.h"

#include "base/version.h"
#include "binary/loading.h"
#include "catalog/framework.h"
#include "python/compiler.h"
#include "python/packages.h"
#include "resolve/component.h"
#include "source/conda.h"

/* A PyTorch that requires none of NVIDIA's wheels, as on Windows, has the libraries inside its own. */
static ef_strings supplied_by(ef_arena *arena, const ef_python_lock *python, const ef_package_build *build)
{
    ef_strings supplies = {0};
    if (build->brings_cuda && !ef_archive_holding(&python->packages, "cudart") &&
        ef_equal(build->framework, "pytorch"))
        supplies = ef_opened_by_framework(arena, build->framework);
    for (size_t i = 0; i < python->packages.count; i++)
        if (python->packages.items[i].component)
            ef_add_unique(arena, &supplies, python->packages.items[i].component);
    ef_sort_strings(&supplies);
    return supplies;
}

static bool is_complete(const ef_python_lock *python, const ef_package_build *build)
{
    return build->brings_cuda && ef_contains(&python->supplies, "cudart");
}

/* A framework that brings its CUDA has all that it needs. Any other, and a second framework that runs on the
 * first one's libraries, needs every component that it may open. */
static void require_opened(const ef_pinner *pinner, const ef_python_lock *python,
                           const ef_package_build *build, ef_request *request)
{
    ef_arena *arena = pinner->arena;
    ef_requirements libraries = {0};
    for (size_t i = 0; i < request->libraries.count; i++)
        EF_PUSH(arena, &libraries, request->libraries.items[i]);
    for (size_t i = 0; i < python->packages.count; i++) {
        const char *name = python->packages.items[i].name;
        const ef_framework_name *framework = ef_framework_owning(arena, pinner->catalog, name);
        if (!framework || (ef_equal(framework->name, build->framework) && is_complete(python, build)))
            continue;
        ef_strings opened = ef_opened_by_framework(arena, framework->name);
        for (size_t k = 0; k < opened.count; k++)
            if (!ef_contains(&python->supplies, opened.items[k]))
                EF_PUSH(arena, &libraries, (ef_requirement){opened.items[k], name});
    }
    request->libraries = libraries;
}

static bool builds_programs(const ef_request *request)
{
    return request->trainer || ef_request_names_tool(request, "nvcc");
}

/* Programs are built against the prefix and staged from the store, so the framework's libraries must be there
 * too. A sync takes their files from the venv. nvcc comes with a cudart that has its static library. */
static ef_archives wheels_for_prefix(ef_arena *arena, const ef_request *request, const ef_python_lock *python)
{
    ef_archives wheels = {0};
    for (size_t i = 0; builds_programs(request) && python->framework && i < python->packages.count; i++) {
        const ef_archive *package = &python->packages.items[i];
        if (package->component && !ef_equal(package->component, "cudart") &&
            ef_equal(package->source, "wheel"))
            EF_PUSH(arena, &wheels, *package);
    }
    return wheels;
}

/* A source is asked only for what the framework lacks, for what the manifest names, and for what a build
 * needs and no wheel has. */
static ef_strings unneeded_components(const ef_pinner *pinner, const ef_request *request,
                                      const ef_python_lock *python, const ef_package_build *build)
{
    ef_strings unneeded = {0};
    for (size_t i = 0; i < pinner->given.count; i++)
        EF_PUSH(pinner->arena, &unneeded, pinner->given.items[i].component);
    if (builds_programs(request))
        return unneeded;
    ef_add_all(pinner->arena, &unneeded, &python->supplies);
    if (ef_contains(&unneeded, "cudnn"))
        EF_PUSH(pinner->arena, &unneeded, "zlib");
    bool complete = build->framework ? is_complete(python, build) : !request->libraries.count;
    ef_strings named = {0};
    for (size_t i = 0; i < request->libraries.count; i++) {
        const char *name = ef_lower(pinner->arena, request->libraries.items[i].text);
        EF_PUSH(pinner->arena, &named, name);
        EF_PUSH(pinner->arena, &named, ef_library_traits_of(pinner->arena, pinner->catalog, name).component);
    }
    for (size_t i = 0; complete && i < pinner->catalog->components.count; i++) {
        const ef_component *component = pinner->catalog->components.items[i];
        if (component->wheel && !ef_is_build_tool(pinner->catalog, component) &&
            !ef_contains(&named, component->name))
            ef_add_unique(pinner->arena, &unneeded, component->name);
    }
    if (complete && !ef_contains(&named, "zlib"))
        ef_add_unique(pinner->arena, &unneeded, "zlib");
    return unneeded;
}

static bool pin_interpreter(const ef_pinner *pinner, const ef_request *request, const ef_target *previous,
                            ef_python_lock *python, ef_error *err)
{
    ef_source *conda = ef_source_of_kind(pinner->sources, "conda");
    if (!conda)
        return true;
    const ef_python_lock *before = previous ? previous->python : NULL;
    if (before && before->interpreter.count && ef_equal(before->version, python->version) &&
        !ef_contains(&pinner->upgrade, "python") &&
        (!previous->glibc || ef_equal(previous->glibc, ef_request_glibc(request)))) {
        python->interpreter = before->interpreter;
        return true;
    }
    if (!ef_conda_pin_package(conda, request, ef_format(pinner->arena, "python=%s", python->version),
                              &python->interpreter, err))
        return false;
    ef_sort_archives(&python->interpreter);
    return ef_check_archives(&python->interpreter, err);
}

static bool pin_toolchain(const ef_pinner *pinner, const ef_request *request, ef_python_lock *python,
                          const ef_package_build *build, ef_target *target, ef_solution *solution,
                          ef_error *err)
{
    ef_pinner rest = *pinner;
    ef_request toolchain = *request;
    if (build->framework) {
        toolchain.framework = (ef_requirement){build->label, request->packages.items[0].origin};
        require_opened(pinner, python, build, &toolchain);
    }
    rest.given = wheels_for_prefix(pinner->arena, &toolchain, python);
    ef_choose_host_compiler(pinner->arena, pinner->catalog, build, &toolchain);
    rest.unneeded = unneeded_components(&rest, &toolchain, python, build);
    if (!ef_pin_target(&rest, &toolchain, target, solution, err))
        return false;
    const ef_archive *cudnn = ef_archive_holding(&python->packages, "cudnn");
    if (build->framework && cudnn && ef_version_valid(cudnn->version) && ef_contains(&rest.unneeded, "cudnn"))
        target->cudnn = cudnn->version;
    return true;
}

/* Old pins often lack wheels for a newer Python, and their builds then fail in obscure ways. */
static void warn_of_source_packages(ef_arena *arena, const ef_request *request, const ef_python_lock *python,
                                    ef_strings *warnings)
{
    ef_strings names = {0};
    for (size_t i = 0; i < request->constraints.count; i++)
        if (ef_starts_with(request->constraints.items[i].text, "--no-binary"))
            return;
    for (const ef_archive *one = python->packages.items;
         one != python->packages.items + python->packages.count; one++)
        if (ef_equal(one->source, "wheel") && !ef_ends_with(one->path, ".whl"))
            EF_PUSH(arena, &names, ef_format(arena, "%s %s", one->name, one->version));
    if (names.count)
        EF_PUSH(
            arena, warnings,
            ef_format(
                arena,
                "for lack of a wheel for Python %s, `sync` will build %s; an old release may have wheels for "
                "an earlier \"python\"",
                python->version, ef_join(arena, &names, ", ")));
}

bool ef_pin_python_target(const ef_pinner *pinner, ef_uv *uv, const ef_request *request, ef_target *target,
                          ef_solution *solution, const char **reason, ef_error *err)
{
    const ef_target *previous = ef_previous_target(pinner, request);
    ef_python_lock *python = EF_NEW(pinner->arena, ef_python_lock);
    ef_package_pinner packages = {uv, request, previous ? previous->python : NULL, &pinner->upgrade};
    ef_package_build build;
    if (!ef_pin_packages(&packages, python, &build, err) ||
        !pin_interpreter(pinner, request, previous, python, err))
        return false;
    python->supplies = supplied_by(pinner->arena, python, &build);

    bool suggested = ef_suggests_nvcc(pinner->sources, request, python);
    ef_request with_nvcc = ef_with_nvcc(pinner->arena, request);
    if (!suggested || !pin_toolchain(pinner, &with_nvcc, python, &build, target, solution, err)) {
        if ((suggested && err->code != EF_NO_FIT) ||
            !pin_toolchain(pinner, request, python, &build, target, solution, err))
            return false;
        if (suggested)
            EF_PUSH(pinner->arena, &solution->warnings,
                    ef_format(pinner->arena,
                              "no source has nvcc for CUDA %s, so CUDA extensions will not compile",
                              build.cuda));
    }
    if (target->gcc)
        ef_require_cxx_runtime(pinner->arena, target);
    target->python = python;
    ef_add_all(pinner->arena, &solution->warnings, &build.warnings);
    warn_of_source_packages(pinner->arena, request, python, &solution->warnings);
    *reason = build.reason;
    return true;
}
