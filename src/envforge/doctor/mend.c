/* Words the one command that gives an environment a build of its framework that fits the machine. */
#include <string.h>

#include "base/quote.h"
#include "doctor/machine.h"
#include "os/os.h"
#include "project/workspace.h"
#include "resolve/packages.h"

static const char *gpu_package(const ef_python_package *package)
{
    return ef_equal(package->name, "paddlepaddle") ? "paddlepaddle_gpu" : package->name;
}

/* The packages that are compiled against the framework, and so must change with it. */
static ef_strings companions_of(ef_arena *arena, const ef_python *python, const ef_python_package *package)
{
    ef_strings names = {0};
    for (size_t i = 0; ef_equal(package->name, "torch") && i < python->frameworks.count; i++) {
        const char *name = python->frameworks.items[i].name;
        if (ef_equal(name, "torchvision") || ef_equal(name, "torchaudio"))
            EF_PUSH(arena, &names, name);
    }
    return names;
}

/* `release` and `python_version` may be NULL for any. */
static const ef_package_build *best_build(ef_arena *arena, const ef_examination *machine,
                                          const ef_python_package *package, const char *release,
                                          const char *python_version)
{
    static const char origin[] = "this machine";
    const ef_python *python = &machine->python;
    const ef_graphics *graphics = machine->graphics;
    ef_request request = {.platform = python->platform, .driver = {graphics->driver, origin}};
    for (size_t i = 0; i < graphics->gpus.count; i++)
        if (graphics->gpus.items[i].capability)
            EF_PUSH(arena, &request.gpus,
                    (ef_requirement){ef_capability_text(arena, graphics->gpus.items[i].capability), origin});
    ef_package_query query = {.request = &request, .python = {python_version, origin}, .makers_index = true};
    const char *name = ef_replace(arena, gpu_package(package), "_", "-");
    EF_PUSH(arena, &query.packages,
            (ef_requirement){release ? ef_format(arena, "%s==%s", name, release) : name, origin});
    ef_strings companions = companions_of(arena, python, package);
    for (size_t i = 0; i < companions.count; i++)
        EF_PUSH(arena, &query.packages, (ef_requirement){companions.items[i], origin});
    ef_package_builds builds = {0};
    ef_error none;
    if (!request.gpus.count || !ef_choose_builds(arena, machine->catalog, &query, &builds, &none))
        return NULL;
    /* New releases drop their builds for old GPUs, so of one that is unknown only the default is sure to
     * exist. */
    for (size_t i = 0; i < builds.count; i++)
        if (!builds.items[i].is_assumed || builds.items[i].is_default)
            return &builds.items[i];
    return NULL;
}

static bool has_pip(ef_arena *arena, const ef_python *python)
{
    ef_dist_infos installed = ef_dist_infos_in(arena, &python->folders);
    for (size_t i = 0; i < installed.count; i++)
        if (ef_equal(installed.items[i].name, "pip"))
            return true;
    return false;
}

/* Plain `pip` may belong to another environment, and one that uv made has none. */
static const char *pip_of(ef_arena *arena, const ef_python *python)
{
    const char *path = ef_quote_word(arena, ef_native_path(arena, python->path), EF_ON_WINDOWS);
    return ef_format(arena, has_pip(arena, python) ? "%s -m pip" : "pip --python %s", path);
}

const char *ef_mend_framework(ef_arena *arena, const ef_examination *machine,
                              const ef_python_package *package)
{
    /* The same release is tried first, since the user's extensions were compiled against it. */
    const char *release = ef_python_release(arena, package), *version = machine->python.version;
    const ef_package_build *build = best_build(arena, machine, package, release, version);
    bool same_release = build != NULL;
    build = build ? build : best_build(arena, machine, package, NULL, version);
    if (!build) {
        build = best_build(arena, machine, package, NULL, NULL);
        return build ? ef_format(arena,
                                 "install %s in a new environment with Python %s, since no build for Python "
                                 "%s fits: `%s`",
                                 build->label, build->python, version, build->install)
                     : NULL;
    }
    if (strstr(machine->python.path, "/" EF_WORKSPACE_FOLDER "/"))
        return ef_format(arena,
                         "run `envforge init --add` on that machine and then `envforge setup`; %s fits it",
                         build->label);
    const char *command = build->install;
    /* pip takes any build for a requirement without a tag, and leaves a package of another name in place. */
    if ((same_release && build->is_default) || gpu_package(package) != package->name) {
        ef_strings companions = companions_of(arena, &machine->python, package);
        command = ef_format(arena, "python -m pip uninstall -y %s%s%s && %s", package->name,
                            companions.count ? " " : "", ef_join(arena, &companions, " "), command);
    }
    command = ef_replace(arena, command, "python -m pip", pip_of(arena, &machine->python));
    return ef_format(arena, "install %s, which fits this GPU%s: `%s`", build->label,
                     machine->graphics->driver ? " and driver" : "", command);
}
