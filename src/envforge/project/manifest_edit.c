#include "project/manifest_edit.h"

#include "base/report.h"
#include "catalog/python_requirement.h"
#include "project/manifest_reader.h"
#include "project/manifest_values.h"

/* OpenCV has a key of its own, which holds a version. Every other component is an entry of "libraries". */
#define OPENCV "opencv"
#define ANY_OPENCV "\"4\""

enum { TOP = -1 };

/* Objects are found by their position, because each edit makes a new tree. */
static const cJSON *object_at(const ef_manifest_editor *editor, int variant)
{
    const cJSON *top = editor->file.root;
    return variant == TOP ? top : cJSON_GetArrayItem(ef_json_get(top, "variants"), variant);
}

/* The value that applies to an object, which may be inherited. NULL when it is unset. */
static const cJSON *value_at(const ef_manifest_editor *editor, int variant, const char *key)
{
    const cJSON *value = ef_json_get(object_at(editor, variant), key);
    value = value ? value : ef_json_get(editor->file.root, key);
    return cJSON_IsNull(value) ? NULL : value;
}

static bool set(ef_manifest_editor *editor, int variant, const char *key, const char *text)
{
    const cJSON *object = object_at(editor, variant), *value = ef_json_get(object, key);
    return value ? ef_json_file_replace(&editor->file, value, text)
                 : ef_json_file_append(&editor->file, object,
                                       ef_format(editor->file.arena, "\"%s\": %s", key, text));
}

static bool drop(ef_manifest_editor *editor, int variant, const char *key)
{
    const cJSON *object = object_at(editor, variant), *value = ef_json_get(object, key);
    if (variant != TOP && value_at(editor, TOP, key))
        return set(editor, variant, key, "null");
    return !value || ef_json_file_remove(&editor->file, object, value);
}

static const cJSON *entry_for(const ef_manifest_editor *editor, int variant, const char *component)
{
    ef_manifest_nodes entries = ef_manifest_items(editor->file.arena, value_at(editor, variant, "libraries"));
    for (size_t i = 0; i < entries.count; i++)
        if (cJSON_IsString(entries.items[i]) &&
            ef_equal(editor->component_of(editor->context, entries.items[i]->valuestring), component))
            return entries.items[i];
    return NULL;
}

/* Gives an object a list of its own, in place of a lone name, a null or what it inherits. */
static const cJSON *own_list(ef_manifest_editor *editor, int variant, const char *key)
{
    ef_arena *arena = editor->file.arena;
    if (!cJSON_IsArray(ef_json_get(object_at(editor, variant), key))) {
        ef_manifest_nodes entries = ef_manifest_items(arena, value_at(editor, variant, key));
        ef_strings texts = {0};
        for (size_t i = 0; i < entries.count; i++)
            EF_PUSH(arena, &texts, ef_trim(arena, ef_json_print(arena, entries.items[i])));
        if (!set(editor, variant, key, ef_format(arena, "[%s]", ef_join(arena, &texts, ", "))))
            return NULL;
    }
    return ef_json_get(object_at(editor, variant), key);
}

static bool add_at(ef_manifest_editor *editor, int variant, const char *component)
{
    if (ef_equal(component, OPENCV))
        return value_at(editor, variant, OPENCV) || set(editor, variant, OPENCV, ANY_OPENCV);
    if (entry_for(editor, variant, component))
        return true;
    const cJSON *list = own_list(editor, variant, "libraries");
    return list &&
           ef_json_file_append(&editor->file, list, ef_format(editor->file.arena, "\"%s\"", component));
}

static bool remove_at(ef_manifest_editor *editor, int variant, const char *component)
{
    if (ef_equal(component, OPENCV))
        return !value_at(editor, variant, OPENCV) || drop(editor, variant, OPENCV);
    while (entry_for(editor, variant, component)) {
        const cJSON *list = own_list(editor, variant, "libraries");
        if (!list || !(list->child->next
                           ? ef_json_file_remove(&editor->file, list, entry_for(editor, variant, component))
                           : drop(editor, variant, "libraries")))
            return false;
    }
    return true;
}

/* A NULL `marker` finds an entry with any marker, and "" one without. An option is found by its text. */
static const cJSON *find_package(const ef_manifest_editor *editor, int variant, const char *key,
                                 const char *name, const char *marker)
{
    ef_arena *arena = editor->file.arena;
    ef_manifest_nodes entries = ef_manifest_items(arena, value_at(editor, variant, key));
    ef_python_requirement parsed;
    for (size_t i = 0; i < entries.count; i++) {
        const char *text = cJSON_IsString(entries.items[i]) ? entries.items[i]->valuestring : "";
        if (*name == '-' ? ef_equal(text, name)
                         : ef_python_requirement_parse(arena, ef_tidy_text(arena, text), &parsed) &&
                               ef_equal(parsed.name, name) &&
                               (!marker || ef_equal(parsed.marker ? parsed.marker : "", marker)))
            return entries.items[i];
    }
    return NULL;
}

/* New versions replace the old ones, as in uv, so that a pin can be moved. The extras add up. */
static const char *updated(ef_arena *arena, const char *entry, ef_python_requirement wanted)
{
    ef_python_requirement old;
    ef_python_requirement_parse(arena, ef_tidy_text(arena, entry), &old);
    const char *before = ef_python_requirement_text(arena, &old);
    bool replaces = (wanted.url || *wanted.specifier) && (old.url || *old.specifier);
    if (replaces) {
        old.url = NULL;
        old.specifier = "";
    }
    ef_python_requirement_join(arena, &old, &wanted);
    const char *after = ef_python_requirement_text(arena, &wanted);
    if (ef_equal(before, after))
        return NULL;
    if (replaces)
        ef_report(EF_WARNING, "%s takes the place of %s in " EF_MANIFEST_FILE, after, before);
    return after;
}

static bool add_entry_at(ef_manifest_editor *editor, int variant, const char *key, const char *requirement)
{
    ef_arena *arena = editor->file.arena;
    ef_python_requirement wanted = {.name = requirement, .extras = "", .specifier = ""};
    if (*requirement != '-')
        ef_python_requirement_parse(arena, requirement, &wanted);
    const char *marker = wanted.marker ? wanted.marker : "";
    const cJSON *entry = find_package(editor, variant, key, wanted.name, marker);
    if (entry && (*requirement == '-' || !(requirement = updated(arena, entry->valuestring, wanted))))
        return true;
    const cJSON *list = own_list(editor, variant, key);
    cJSON *holder = ef_json_object(arena);
    const char *json = ef_trim(arena, ef_json_print(arena, cJSON_AddStringToObject(holder, "", requirement)));
    return list && (entry ? ef_json_file_replace(
                                &editor->file, find_package(editor, variant, key, wanted.name, marker), json)
                          : ef_json_file_append(&editor->file, list, json));
}

static bool add_package_at(ef_manifest_editor *editor, int variant, const char *requirement)
{
    return add_entry_at(editor, variant, "packages", requirement);
}

static bool add_constraint_at(ef_manifest_editor *editor, int variant, const char *constraint)
{
    return add_entry_at(editor, variant, "constraints", constraint);
}

/* An empty list stays, because without the key the project would lose its venv and get the trainer. */
static bool remove_package_at(ef_manifest_editor *editor, int variant, const char *name)
{
    while (find_package(editor, variant, "packages", name, NULL)) {
        const cJSON *list = own_list(editor, variant, "packages");
        if (!list ||
            !(list->child->next ? ef_json_file_remove(&editor->file, list,
                                                      find_package(editor, variant, "packages", name, NULL))
                                : ef_json_file_replace(&editor->file, list, "[]")))
            return false;
    }
    return true;
}

/* The top comes first, so that a variant which inherits from it has nothing left to do. */
static bool edit(ef_manifest_editor *editor, bool (*edit_at)(ef_manifest_editor *, int, const char *),
                 const char *component)
{
    bool ok = editor->variant || edit_at(editor, TOP, component);
    for (int i = 0; ok && object_at(editor, i); i++)
        if (!editor->variant ||
            ef_equal_nocase(editor->variant, ef_tidy_text(editor->file.arena, object_at(editor, i)->string)))
            ok = edit_at(editor, i, component);
    return ok;
}

bool ef_manifest_add(ef_manifest_editor *editor, const char *component)
{
    return edit(editor, add_at, component);
}

bool ef_manifest_remove(ef_manifest_editor *editor, const char *component)
{
    return edit(editor, remove_at, component);
}

bool ef_manifest_add_package(ef_manifest_editor *editor, const char *requirement)
{
    return edit(editor, add_package_at, requirement);
}

bool ef_manifest_add_constraint(ef_manifest_editor *editor, const char *constraint)
{
    return edit(editor, add_constraint_at, constraint);
}

bool ef_manifest_remove_package(ef_manifest_editor *editor, const char *name)
{
    return edit(editor, remove_package_at, name);
}

bool ef_manifest_set(ef_manifest_editor *editor, const char *key, const char *json)
{
    return set(editor, TOP, key, json);
}
