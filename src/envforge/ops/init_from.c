#include "ops/init_from.h"

#include "base/path.h"
#include "ops/existing_python.h"
#include "ops/packages.h"
#include "os/os.h"

/* With --framework, an interpreter is a program that wants that framework's libraries beside it. */
static bool names_environment(const ef_init_options *o, const char *path)
{
    static const char *const interpreters[] = {"python", "python3", "python3.*", "python.exe"};
    bool is_interpreter = false;
    for (size_t i = 0; i < EF_COUNT(interpreters); i++)
        is_interpreter |= ef_glob(interpreters[i], ef_path_name(path)) && !ef_ends_with(path, ".json");
    return ef_stat(path).kind == EF_FOLDER || (is_interpreter && !o->manifest.framework);
}

static bool init_with(ef_project *p, ef_init_options o, const ef_python *python, ef_fidelity fidelity,
                      const char **program)
{
    if (!ef_add_python(p, python, fidelity, &o.manifest))
        return false;
    if (!o.from && !o.manifest.selection.platforms.count && python->platform != ef_platform_here())
        EF_PUSH(p->arena, &o.manifest.selection.platforms, python->platform->name);
    return ef_op_init(p, &o, program);
}

bool ef_op_init_from(ef_project *p, const ef_init_options *options, const char **program)
{
    ef_strings environments = {0}, others = {0};
    for (size_t i = 0; options->from && i < options->from->count; i++) {
        const char *path = options->from->items[i];
        ef_strings *kind = names_environment(options, path) ? &environments : &others;
        EF_PUSH(p->arena, kind, path);
    }
    ef_init_options o = *options;
    if (!ef_take_package_files(p, &o.manifest, false))
        return false;
    if (!environments.count)
        return ef_op_init(p, &o, program);
    if (environments.count > 1) {
        ef_fail(p->err, EF_BAD_INPUT, "--from takes one Python environment, and these are several: %s",
                ef_join(p->arena, &environments, ", "));
        return ef_hint(p->err, "make a project for each");
    }
    o.from = others.count ? &others : NULL;
    ef_python python;
    const ef_finding *misfit = NULL;
    if (!ef_python_inspect(p->arena, environments.items[0], &python, p->err) ||
        (!o.from && !ef_find_misfit(p, &python, &o.manifest, &misfit)))
        return false;
    if (!(!misfit && init_with(p, o, &python, EF_KEEP_BUILD, program)) &&
        !init_with(p, o, &python, EF_KEEP_RELEASE, program) &&
        !init_with(p, o, &python, EF_KEEP_NAMES, program))
        return false;
    ef_warn_of_direct_packages(p->arena, &python);
    if (misfit)
        ef_report(EF_WARNING, "%s. `envforge setup` makes an environment that fits. To mend the old one, %s",
                  misfit->summary, misfit->fix);
    return true;
}
