#include "ops/init.h"
#include "base/version.h"

#include "ops/machines.h"
#include "ops/packages.h"
#include "os/output.h"
#include "resolve/component.h"

static bool gather_machines(ef_project *p, const ef_init_options *o, ef_machines *machines)
{
    return o->from ? ef_machines_from_reports(p, o->from, machines)
                   : ef_machines_from_options(p, &o->manifest, machines);
}

/* Makes a document the project's manifest, after checking that every request in it can be resolved. */
static bool adopt(ef_project *p, cJSON *manifest, const ef_manifest_options *o)
{
    p->manifest = ef_manifest_from_json(p->arena, manifest, "the command line", p->err);
    for (size_t i = 0; p->manifest && i < p->manifest->requests.count; i++) {
        ef_request *request = &p->manifest->requests.items[i];
        ef_choices choices;
        request->imports = o->imports;
        ef_name_listing_files(request, &o->listed);
        if (!(request->packages.count ? ef_check_packages(p, request)
                                      : ef_resolve(p->arena, p->catalog, request, &choices, p->err)))
            return false;
    }
    return p->manifest != NULL;
}

/* Only `init` and `add` copy facts from the machine, so that `lock` need not know which Python it has. */
static bool adopt_python(ef_project *p, const ef_manifest_options *o)
{
    const char *version = ef_suggest_python(p);
    const char *allowed = ef_json_string(p->manifest->json, "python") ? NULL : o->allowed_pythons;
    if (allowed && !(version && ef_range_allows(allowed, version)))
        version = allowed;
    if (!version)
        return true;
    cJSON_DeleteItemFromObjectCaseSensitive(p->manifest->json, "python");
    ef_json_add_string(p->manifest->json, "python", version);
    return adopt(p, p->manifest->json, o);
}

static bool draft(ef_project *p, const ef_init_options *options, bool with_trainer)
{
    const ef_manifest_options *o = &options->manifest;
    ef_machines machines = {0};
    if (!ef_project_load_catalog(p) || !gather_machines(p, options, &machines))
        return false;
    cJSON *manifest = ef_json_object(p->arena);
    cJSON_AddNumberToObject(manifest, "envforge", 1);
    ef_apply_constraints(o, manifest);
    if (!ef_fleet_cover(p->arena, p->catalog,
                        &(ef_draft){manifest, "the command line", o->imports, o->listed}, &machines, p->err))
        return false;
    if (!with_trainer)
        cJSON_AddFalseToObject(manifest, "trainer");
    ef_choose_sources(p->arena, &o->sources, &machines, with_trainer && !o->packages.count, manifest);
    return adopt(p, manifest, o) && adopt_python(p, o);
}

bool ef_draft_manifest(ef_project *p, const ef_manifest_options *o)
{
    return draft(p, &(ef_init_options){.manifest = *o}, false);
}

static bool write_manifest(ef_project *p, const ef_init_options *o)
{
    const char *text = ef_json_print(p->arena, p->manifest->json),
               *path = ef_project_path(p, EF_MANIFEST_FILE);
    /* A new manifest names only what the user has just typed, so its sources count as approved. */
    ef_trust trust = {.approved = p->policy.trust.approved || !o->add};
    if ((o->force && !ef_file_holds(path, text) && !ef_back_up(path, NULL, p->err)) ||
        !ef_write_text(path, text, p->err) ||
        (trust.approved &&
         !ef_require_approval(p->arena, p->root, p->manifest, EF_RUNS_SOURCES, &trust, p->err)))
        return false;
    p->has_manifest = true;
    ef_report(EF_STEP, "Wrote " EF_MANIFEST_FILE);
    return true;
}

static bool create(ef_project *p, const ef_init_options *options, bool for_program)
{
    const ef_manifest_options *o = &options->manifest;
    if (!draft(p, options, !for_program))
        return false;
    /* The imports already limit the release. "cuda" and "cudnn" state those limits for a human reader. */
    cJSON *json = p->manifest->json;
    if (for_program && !o->cuda)
        ef_json_add_if_set(json, "cuda", ef_cuda_range_of(p->arena, p->catalog, &o->libraries));
    if (for_program && !o->cudnn)
        ef_json_add_if_set(json, "cudnn", ef_cudnn_range_of(p->arena, p->catalog, &o->libraries));
    return write_manifest(p, options);
}

/* The manifest's list with `more` after it. It is empty if there is nothing to add. */
static ef_strings extended_list(ef_project *p, const char *key, const ef_strings *more)
{
    if (!more->count)
        return *more;
    const char *lone = ef_json_string(p->manifest->json, key);
    ef_strings list = ef_json_strings(p->arena, p->manifest->json, key);
    if (lone)
        EF_PUSH(p->arena, &list, lone);
    for (size_t i = 0; i < more->count; i++)
        ef_add_unique(p->arena, &list, more->items[i]);
    return list;
}

static bool extend(ef_project *p, const ef_init_options *options)
{
    ef_manifest_options o = options->manifest;
    ef_machines machines = {0};
    /* When only a library, a version or a source is given, this machine is not added. */
    bool adds_machine = options->from || o.gpus.count || o.driver || o.selection.platforms.count ||
                        !(ef_has_requirements(&o) || o.sources.count);
    if (!ef_project_load(p) || (adds_machine && !gather_machines(p, options, &machines)))
        return false;
    const ef_manifest *before = p->manifest;
    cJSON *manifest = ef_json_copy(p->arena, before->json);
    o.libraries = extended_list(p, "libraries", &o.libraries);
    o.packages = extended_list(p, "packages", &o.packages);
    o.constraints = extended_list(p, "constraints", &o.constraints);
    ef_apply_constraints(&o, manifest);
    ef_add_sources(p->arena, &o.sources, manifest);
    ef_draft extended = {manifest, EF_MANIFEST_FILE, o.imports, o.listed};
    if ((adds_machine && !ef_fleet_cover(p->arena, p->catalog, &extended, &machines, p->err)) ||
        !adopt(p, manifest, &o) || (o.packages.count && !adopt_python(p, &o)))
        return false;
    if (!cJSON_Compare(ef_manifest_inputs(p->arena, before), ef_manifest_inputs(p->arena, p->manifest),
                       true) ||
        p->manifest->sources.count != before->sources.count)
        return write_manifest(p, options);
    ef_report(EF_STEP, "Kept " EF_MANIFEST_FILE ", which covers that already");
    return true;
}

/* Turns the programs in `o->from` into requirements, and leaves only the host reports there. */
static bool take_programs(ef_project *p, ef_init_options *o, const char **first_program)
{
    ef_strings *reports = EF_NEW(p->arena, ef_strings), platforms = {0};
    ef_selection *selection = &o->manifest.selection;
    for (size_t i = 0; o->from && i < o->from->count; i++) {
        const char *path = o->from->items[i], *real = ef_real_path(p->arena, path);
        ef_program program;
        if (!real || !ef_looks_like_binary(real)) {
            EF_PUSH(p->arena, reports, path);
            continue;
        }
        if (!ef_project_load_catalog(p) || !ef_program_read(p->arena, p->catalog, real, &program, p->err) ||
            !ef_add_imports(p, &program, &o->manifest) ||
            (selection->platforms.count && !ef_select_platform_of(p, &program, selection)))
            return false;
        ef_add_unique(p->arena, &platforms, program.platform->name);
        *first_program = *first_program ? *first_program : path;
    }
    if (!*first_program)
        return true;
    o->from = reports->count ? reports : NULL;
    if (!o->from && !selection->platforms.count)
        selection->platforms = platforms;
    return true;
}

static bool check_options(ef_project *p, const ef_init_options *o)
{
    bool names_machine =
        o->manifest.gpus.count || o->manifest.driver || o->manifest.selection.platforms.count;
    if ((o->from && names_machine) || (o->add && o->force)) {
        ef_fail(p->err, EF_BAD_INPUT, "%s",
                o->add && o->force ? "--add and --force cannot be used together"
                                   : "--from takes the GPUs, driver and platform from the reports, so it "
                                     "cannot be used with --gpu, --driver or --platform");
        return ef_hint(p->err, "run init with one of them, and then `envforge init --add` with the other");
    }
    if (!p->has_manifest || o->add || o->force)
        return true;
    ef_fail(p->err, EF_BAD_INPUT, EF_MANIFEST_FILE " exists already");
    return ef_hint(p->err, "extend it with --add, or replace it with --force");
}

bool ef_op_init(ef_project *p, const ef_init_options *options, const char **program)
{
    ef_init_options o = *options;
    *program = NULL;
    return take_programs(p, &o, program) && check_options(p, &o) &&
           (o.add ? extend(p, &o) : create(p, &o, *program != NULL));
}
