#include "ops/add.h"

#include <string.h>

#include "base/library_name.h"
#include "catalog/python_requirement.h"
#include "catalog/tables.h"
#include "ops/lock.h"
#include "ops/packages.h"
#include "os/os.h"
#include "project/manifest_edit.h"
#include "project/manifest_values.h"
#include "python/requirement_file.h"
#include "resolve/component.h"

/* "libcurand.so.10", "cuRAND" and "libcurand" all stand for curand. */
static const char *component_of(void *project, const char *text)
{
    const ef_project *p = project;
    const char *name = ef_lower(p->arena, ef_trim(p->arena, text));
    const ef_component *component = ef_component_named(p->catalog, name);
    component = component ? component : ef_component_of_file(p->catalog, name);
    return component ? component->name : ef_library_traits_of(p->arena, p->catalog, name).component;
}

/* CUDA and GCC are not added or removed. The manifest only limits their versions. */
static bool is_optional(const char *component)
{
    return !ef_equal(component, "cuda") && !ef_equal(component, "gcc");
}

static bool refuse_version(ef_project *p, const char *typed)
{
    ef_fail(p->err, EF_BAD_INPUT,
            "\"%.80s\" cannot be added or removed, because this command chooses no version of a component",
            typed);
    return ef_hint(
        p->err, "give a component's name alone; to choose a version, set \"cuda\", \"cudnn\", "
                "\"opencv\" or \"compiler\" in " EF_MANIFEST_FILE
                ", and run `envforge sync`; for a Python package with a component's name, write \"NAME>=0\"");
}

/* A slip in a component's name must not install whatever an index has under that name. */
static bool check_spelling(ef_project *p, const char *typed)
{
    ef_strings names = {0};
    for (size_t i = 0; i < p->catalog->components.count; i++) {
        const ef_component *component = p->catalog->components.items[i];
        if (is_optional(component->name))
            EF_PUSH(p->arena, &names, component->name);
    }
    ef_sort_strings(&names);
    const char *closest = ef_closest(typed, names.items, names.count);
    bool is_slip = closest && ef_edit_distance(typed, closest) == 1;
    if (!is_slip && !*ef_parse_library_name(p->arena, typed).stem)
        return true;
    ef_fail(p->err, EF_BAD_INPUT, "\"%.80s\" is not a component", typed);
    return is_slip ? ef_hint(p->err, "did you mean %s? For a Python package of this name, write \"%s>=0\"",
                             closest, typed)
                   : ef_hint(p->err, "the components are %s", ef_join(p->arena, &names, ", "));
}

typedef struct {
    const char *text; /* a component's name, or a requirement; to remove a package, its name */
    bool is_package;
} item;

typedef EF_LIST(item) items;

static bool add_package_item(ef_project *p, const ef_add_options *o, ef_requirement requirement, items *all)
{
    ef_python_requirement parsed;
    if (!ef_requirement_normalise(p->arena, EF_REQUIRE_PACKAGE, &requirement, p->err))
        return false;
    ef_python_requirement_parse(p->arena, requirement.text, &parsed);
    for (item *one = all->items; !o->remove && one != all->items + all->count; one++) {
        ef_python_requirement earlier;
        if (one->is_package && ef_starts_with(one->text, parsed.name) &&
            ef_python_requirement_parse(p->arena, one->text, &earlier) &&
            ef_equal(earlier.name, parsed.name) && ef_equal(earlier.marker, parsed.marker)) {
            ef_python_requirement_join(p->arena, &earlier, &parsed);
            one->text = ef_python_requirement_text(p->arena, &parsed);
            return true;
        }
    }
    EF_PUSH(p->arena, all, (item){o->remove ? parsed.name : requirement.text, true});
    return true;
}

static bool gather_items(ef_project *p, const ef_add_options *o, items *all, ef_requirements *constraints)
{
    for (size_t i = 0; i < o->names.count; i++) {
        const char *typed = o->names.items[i], *component = component_of(p, typed);
        if (component && is_optional(component))
            EF_PUSH(p->arena, all, (item){component, false});
        else if (component || (!ef_ends_with(typed, ">=0") &&
                               component_of(p, ef_copy_n(p->arena, typed, strcspn(typed, "=<>~!@ ")))))
            return refuse_version(p, typed);
        else if (ef_stat(typed).kind == EF_FILE &&
                 (ef_ends_with(typed, ".txt") || ef_ends_with(typed, ".toml")))
            return ef_fail(p->err, EF_BAD_INPUT, "%s is a file, and not a package", typed) ||
                   ef_hint(p->err, "put -r before it");
        else if ((!o->remove && !check_spelling(p, typed)) ||
                 !add_package_item(p, o, (ef_requirement){typed, "the command line"}, all))
            return false;
    }
    ef_listed_requirements listed = {0};
    if (o->files.count &&
        !(ef_project_uv(p) && ef_read_requirement_files(p->uv, &o->files, o->remove, &listed, p->err)))
        return false;
    for (size_t i = 0; i < listed.packages.count; i++)
        if (!add_package_item(p, o, listed.packages.items[i], all))
            return false;
    *constraints = listed.constraints;
    return true;
}

static bool edit_text(ef_project *p, const ef_add_options *o, ef_manifest_editor *editor, ef_strings *changed)
{
    ef_strings seen = {0};
    items all = {0};
    ef_requirements constraints;
    if (!gather_items(p, o, &all, &constraints))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i].text, *before = editor->file.bytes;
        if (!(all.items[i].is_package ? (o->remove ? ef_manifest_remove_package : ef_manifest_add_package)
                                      : (o->remove ? ef_manifest_remove : ef_manifest_add))(editor, name))
            return false;
        /* A Python package may have a component's name, as nvtx does. */
        if (o->remove && editor->file.bytes == before && !ef_manifest_remove_package(editor, name))
            return false;
        if (editor->file.bytes != before) {
            EF_PUSH(p->arena, changed, name);
        } else if (o->remove && !ef_contains(&seen, name)) {
            ef_fail(p->err, EF_BAD_INPUT, EF_MANIFEST_FILE " does not ask for %s", name);
            return ef_hint(p->err,
                           "`envforge status` lists the components; what the trainer, another component or "
                           "a package needs stays in the lock");
        }
        EF_PUSH(p->arena, &seen, name);
    }
    const char *unconstrained = editor->file.bytes;
    for (size_t i = 0; !o->remove && i < constraints.count; i++)
        if (!ef_manifest_add_constraint(editor, constraints.items[i].text))
            return false;
    if (editor->file.bytes != unconstrained)
        EF_PUSH(p->arena, changed, "constraints");
    return true;
}

static bool has_packages(const ef_manifest *manifest)
{
    for (size_t i = 0; i < manifest->requests.count; i++)
        if (manifest->requests.items[i].has_venv)
            return true;
    return false;
}

static bool has_built_programs(ef_project *p)
{
    ef_workspace workspace;
    for (size_t i = 0; p->lock && i < p->lock->targets.count; i++)
        if (ef_workspace_of(p->arena, p->root, ef_target_name(p->arena, &p->lock->targets.items[i]),
                            &workspace, &(ef_error){0}) &&
            ef_names_in(p->arena, workspace.bin).count)
            return true;
    return p->manifest->build != NULL;
}

/* Packages change the default of "trainer". That must not take the compiler from a project that builds
 * programs. */
static bool adopt_text(ef_project *p, ef_manifest_editor *editor)
{
    bool had_packages = has_packages(p->manifest);
    if (!(p->manifest = ef_manifest_from_file(p->arena, editor->file.root, editor->file.path, p->err)))
        return false;
    if (had_packages || !has_packages(p->manifest))
        return true;
    const char *python = ef_suggest_python(p);
    return (ef_json_get(p->manifest->json, "trainer") || !has_built_programs(p) ||
            ef_manifest_set(editor, "trainer", "true")) &&
           (!python || ef_manifest_set(editor, "python", ef_format(p->arena, "\"%s\"", python))) &&
           (p->manifest = ef_manifest_from_file(p->arena, editor->file.root, editor->file.path, p->err));
}

static bool renew_lock(ef_project *p, const ef_lock *before, bool was_current)
{
    if (before && was_current &&
        !ef_lock_stale_inputs(p->arena, before, ef_manifest_inputs(p->arena, p->manifest)).count)
        return true;
    if (p->policy.locked) {
        ef_fail(p->err, EF_NO_FIT, EF_LOCK_FILE " would have to change, and --locked forbids that");
        return ef_hint(p->err, "run the command without --locked, and commit the manifest and the lock");
    }
    if (!ef_pin_project(p))
        return false;
    p->lock_is_new = true;
    const char *surprise = ef_lock_surprise(p, before);
    if (!surprise || !was_current) {
        if (surprise)
            ef_report(EF_WARNING, "%s", surprise);
        return true;
    }
    ef_fail(p->err, EF_NO_FIT, "with this change, %s", surprise);
    return ef_hint(p->err, "to keep the present CUDA, add a source that has this for it, as with `envforge "
                           "init --add --source nvidia`; to accept the change, edit " EF_MANIFEST_FILE
                           " yourself, and run `envforge lock`");
}

static bool sync_prefixes(ef_project *p, const ef_selection *selection, ef_synced_list *synced)
{
    ef_environments envs;
    if (!ef_choose_environments(p, selection, &envs)) {
        if (selection->variant || selection->platforms.count || !ef_project_vet(p))
            return false;
        ef_report(EF_WARNING, "nothing is synced: %s", p->err->message);
        return true;
    }
    for (size_t i = 0; i < envs.count; i++) {
        ef_synced one = {.environment = envs.items[i]};
        if (!ef_sync_prefix(p, &one.environment, false, &one.transfer))
            return false;
        EF_PUSH(p->arena, synced, one);
    }
    return true;
}

static bool save(ef_project *p, const ef_json_file *original, const ef_json_file *edited)
{
    if (edited->bytes == original->bytes)
        return ef_save_lock(p);
    ef_json_file now;
    if (!ef_json_file_read(p->arena, original->path, EF_MANIFEST_BYTES, &now, p->err) ||
        now.size != original->size || memcmp(now.bytes, original->bytes, now.size) != 0) {
        ef_fail(p->err, EF_BAD_INPUT,
                EF_MANIFEST_FILE " was changed while envforge was working, so it was not written");
        return ef_hint(p->err, "run the command again; nothing will be downloaded twice");
    }
    /* If the manifest is a link, the file that it leads to is the one to edit. */
    const char *real = ef_real_path(p->arena, original->path), *path = real ? real : original->path;
    if (!ef_write_file(path, edited->bytes, edited->size, p->err))
        return false;
    if (ef_save_lock(p))
        return true;
    ef_write_file(path, original->bytes, original->size, &(ef_error){0});
    return false;
}

bool ef_edit_components(ef_project *p, const ef_add_options *o, ef_add_result *result)
{
    const char *variant =
                   o->every_variant || ef_equal(o->selection.variant, "all") ? NULL : o->selection.variant,
               *fault = "";
    const char *path = ef_project_path(p, EF_MANIFEST_FILE);
    ef_manifest_editor editor = {.variant = variant, .component_of = component_of, .context = p};
    *result = (ef_add_result){0};
    if (!ef_select_requests(p, &o->selection, &(ef_requests){0}) ||
        !ef_json_file_read(p->arena, path, EF_MANIFEST_BYTES, &editor.file, p->err) ||
        !ef_manifest_from_file(p->arena, editor.file.root, path, p->err) || !ef_load_lock(p, &fault))
        return false;
    ef_json_file original = editor.file;
    result->before = p->lock;
    return edit_text(p, o, &editor, &result->changed) && adopt_text(p, &editor) &&
           renew_lock(p, result->before, !fault) && sync_prefixes(p, &o->selection, &result->synced) &&
           save(p, &original, &editor.file);
}

bool ef_op_add(ef_project *p, const ef_add_options *o, ef_add_result *result)
{
    /* The manifest is read again, because another envforge may have edited it while this one waited. */
    return ef_project_load(p) && ef_workspace_claim(p->arena, p->root, p->err) && ef_project_load(p) &&
           ef_edit_components(p, o, result);
}
