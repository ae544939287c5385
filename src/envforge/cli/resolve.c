/* `envforge resolve` shows which versions fit, and why. */
#include "ops/resolve.h"
#include "base/version.h"
#include "cli/output.h"
#include "cli/project.h"
#include "cli/results.h"

/* ef_solution.reasons starts with the three that have rows of their own. */
enum { TABLED_REASONS = 3 };

/* A lock and the catalog may give one version with more or fewer fields. */
static bool is_same_version(const char *a, const char *b)
{
    return ef_version_compare_prefix(a, b) == 0 || ef_version_compare_prefix(b, a) == 0;
}

static void show_locked(cli *c, const ef_target *locked, ef_choice best, cJSON *object)
{
    if (!locked) {
        cJSON_AddNullToObject(object, "locked");
        return;
    }
    ef_target_describe(c->arena, locked, cJSON_AddObjectToObject(object, "locked"));
    bool same = is_same_version(locked->cuda, best.cuda->version) &&
                is_same_version(locked->cudnn, best.cudnn->version);
    cli_write_row(
        stdout, "locked", ef_format(c->arena, "CUDA %s and cuDNN %s", locked->cuda, locked->cudnn),
        same ? "the same as above"
             : "the project uses these; `envforge lock --upgrade` takes the newest that the sources have");
}

static void show_build(const ef_package_build *build, cJSON *object)
{
    ef_json_add_string(object, "install", build ? build->install : NULL);
    if (!build) {
        cJSON_AddNullToObject(object, "framework");
        return;
    }
    cJSON *framework = cJSON_AddObjectToObject(object, "framework");
    ef_json_add_string(framework, "name", build->framework);
    ef_json_add_string(framework, "version", build->version);
    ef_json_add_string(framework, "build", build->build);
    ef_json_add_string(framework, "index", build->makers_index);
    ef_json_add_string(framework, "python", build->python);
    cli_write_row(stdout, "framework", build->label, build->reason);
    cli_write_row(stdout, "Python", build->python, "what the build and the packages support");
    if (!build->brings_cuda)
        cli_write_row(stdout, "note", "this build brings no CUDA or cuDNN; `envforge setup` fetches them",
                      NULL);
}

static void show(cli *c, const ef_resolved *resolved, cJSON *object)
{
    const ef_request *request = &resolved->request;
    const ef_solution *solution = &resolved->solution;
    const ef_package_build *build = resolved->build;
    ef_strings reasons = {0}, warnings = {0};
    ef_add_all(c->arena, &reasons, &solution->reasons);
    ef_add_all(c->arena, &warnings, &solution->warnings);
    if (build)
        EF_PUSH(c->arena, &reasons, ef_format(c->arena, "%s: %s", build->label, build->reason));
    for (size_t i = 0; build && i < build->warnings.count; i++)
        ef_add_unique(c->arena, &warnings, build->warnings.items[i]);
    ef_json_add_string(object, "platform", request->platform->name);
    ef_json_add_string(object, "variant", request->variant);
    ef_json_add_string(object, "cuda", solution->choice.cuda->version);
    ef_json_add_string(object, "cudnn", solution->choice.cudnn->version);
    ef_json_add_string(object, "min_driver", solution->min_driver);
    cJSON_AddBoolToObject(object, "minor_version_compatibility",
                          solution->choice.minor_version_compatibility);
    ef_json_add_capabilities(c->arena, object, "compute_capabilities", &solution->capabilities);
    ef_json_add_strings(object, "gencode", &solution->gencode);
    ef_json_add_strings(object, "libraries", &solution->libraries);
    ef_json_add_strings(object, "reasons", &reasons);
    ef_json_add_strings(object, "warnings", &warnings);

    cli_write(stdout, CLI_BOLD, "%s\n", ef_format_target_name(c->arena, request->platform, request->variant));
    show_build(build, object);
    cli_write_solution(c->arena, stdout, solution->choice.cuda->version, solution);
    show_locked(c, resolved->locked, solution->choice, object);
    cli_write_row(stdout, "flags", ef_gencode_format(c->arena, &solution->cubins, solution->ptx, "nvcc"),
                  NULL);
    cli_write_row(stdout, "libraries", ef_join(c->arena, &solution->libraries, " "), NULL);
    for (size_t i = TABLED_REASONS; i < solution->reasons.count; i++)
        cli_write_row(stdout, "note", solution->reasons.items[i], NULL);
    if (build)
        cli_write_row(stdout, "install", build->install, NULL);
    for (size_t i = 0; i < warnings.count; i++)
        ef_report(EF_WARNING, "%s", warnings.items[i]);
}

static bool run_resolve(cli *c)
{
    ef_project project = cli_project_here(c);
    ef_manifest_options options = cli_options_with_packages(c);
    ef_resolved_list resolved;
    bool ok = ef_op_resolve(&project, &options, &resolved);
    for (size_t i = 0; i < resolved.count; i++)
        show(c, &resolved.items[i], cli_add_target(c, NULL));
    return ok;
}

const cli_command cli_resolve_command = {
    "resolve",
    NULL,
    0,
    CLI_REQUIREMENTS | CLI_PACKAGES | CLI_PACKAGE_FILES,
    "Show which versions fit, and why",
    "Reads only the catalog. It uses no network and writes no file. Options override the manifest,\n"
    "and with options no manifest is needed. If there is a lock, its versions are shown too.\n"
    "With a framework or Python packages, it names the build to install and the command for it.",
    "envforge resolve --gpu \"RTX 3060\" --driver 535.104.05",
    run_resolve,
};
