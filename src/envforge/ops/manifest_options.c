#include "ops/manifest_options.h"

#include "base/path.h"
#include "resolve/component.h"

bool ef_has_requirements(const ef_manifest_options *o)
{
    return o->gpus.count || o->libraries.count || o->driver || o->cuda || o->cudnn || o->framework ||
           o->packages.count || o->constraints.count || o->python;
}

static void set_text(cJSON *manifest, const char *key, const char *text)
{
    if (!text)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(manifest, key);
    ef_json_add_string(manifest, key, text);
}

static void set_list(cJSON *manifest, const char *key, const ef_strings *list)
{
    if (!list->count)
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(manifest, key);
    ef_json_add_strings(manifest, key, list);
}

void ef_apply_constraints(const ef_manifest_options *o, cJSON *manifest)
{
    set_text(manifest, "cuda", o->cuda);
    set_text(manifest, "cudnn", o->cudnn);
    set_text(manifest, "framework", o->framework);
    set_list(manifest, "libraries", &o->libraries);
    set_list(manifest, "packages", &o->packages);
    set_list(manifest, "constraints", &o->constraints);
    set_text(manifest, "python", o->python);
}

static void override_requirement(ef_requirement *requirement, const char *text, const char *origin)
{
    if (text)
        *requirement = (ef_requirement){text, origin};
}

static void override_requirements(ef_arena *arena, ef_requirements *requirements, const ef_strings *texts,
                                  const char *origin)
{
    if (texts->count)
        *requirements = (ef_requirements){0};
    for (size_t i = 0; i < texts->count; i++)
        EF_PUSH(arena, requirements, (ef_requirement){texts->items[i], origin});
}

void ef_override_request(ef_arena *arena, const ef_manifest_options *o, ef_request *request)
{
    override_requirements(arena, &request->gpus, &o->gpus, "--gpu");
    override_requirements(arena, &request->libraries, &o->libraries, "--library");
    override_requirements(arena, &request->packages, &o->packages, "--package");
    override_requirements(arena, &request->constraints, &o->constraints, "the constraints");
    ef_name_listing_files(request, &o->listed);
    override_requirement(&request->python, o->python, "--python");
    override_requirement(&request->driver, o->driver, "--driver");
    override_requirement(&request->cuda, o->cuda, "--cuda");
    override_requirement(&request->cudnn, o->cudnn, "--cudnn");
    override_requirement(&request->framework, o->framework, "--framework");
}

bool ef_require_agreement(ef_project *p, const ef_manifest_options *o)
{
    if (!ef_has_requirements(o) && !o->sources.count)
        return true;
    cJSON *changed = ef_json_copy(p->arena, p->manifest->json);
    set_list(changed, "gpus", &o->gpus);
    set_text(changed, "driver", o->driver);
    ef_apply_constraints(o, changed);
    if (o->sources.count)
        cJSON_DeleteItemFromObjectCaseSensitive(changed, "sources");
    ef_add_sources(p->arena, &o->sources, changed);
    const ef_manifest *asked = ef_manifest_from_json(p->arena, changed, "the command line", p->err);
    if (!asked)
        return false;
    ef_lock stated = {.inputs = ef_manifest_inputs(p->arena, p->manifest)};
    ef_strings keys = ef_lock_stale_inputs(p->arena, &stated, ef_manifest_inputs(p->arena, asked));
    if (!keys.count)
        return true;
    ef_fail(p->err, EF_BAD_INPUT,
            "the options differ from " EF_MANIFEST_FILE
            " (%s), and they cannot override an existing manifest",
            ef_join(p->arena, &keys, ", "));
    return ef_hint(p->err, "leave the options out, or give them to `envforge init --force` to replace the "
                           "manifest, or to `envforge init --add` to extend it");
}

bool ef_add_imports(ef_project *p, const ef_program *program, ef_manifest_options *o)
{
    /* The copy still shares its list with the original options. */
    ef_strings libraries = {0};
    ef_add_all(p->arena, &libraries, &o->libraries);
    for (size_t i = 0; i < program->binary.needed.count; i++) {
        const char *name = program->binary.needed.items[i];
        if (!ef_library_traits_of(p->arena, p->catalog, name).is_cuda)
            continue;
        ef_add_unique(p->arena, &libraries, name);
        EF_PUSH(p->arena, &o->imports, (ef_requirement){name, ef_path_name(program->path)});
    }
    o->libraries = libraries;
    if (libraries.count || o->framework)
        return true;
    ef_fail(p->err, EF_BAD_INPUT, "%s imports no library of CUDA or cuDNN", program->path);
    return ef_hint(p->err, "the program may be linked statically; if it loads such libraries while it runs, "
                           "name them with --library or --framework");
}

bool ef_select_platform_of(ef_project *p, const ef_program *program, ef_selection *selection)
{
    ef_platforms platforms;
    if (!ef_selected_platforms(p, selection, &platforms))
        return false;
    bool named = false;
    for (size_t i = 0; i < platforms.count; i++)
        named = named || platforms.items[i] == program->platform;
    if (!selection->platforms.count) {
        EF_PUSH(p->arena, &selection->platforms, program->platform->name);
    } else if (!named) {
        ef_fail(p->err, EF_BAD_INPUT, "%s is built for %s, not for %s", program->path,
                program->platform->name, platforms.items[0]->name);
        return ef_hint(p->err, "leave out --platform, because the program decides the platform");
    }
    return true;
}
