/* Writes the "sources" of a manifest document. */
#include <string.h>

#include "ops/manifest_options.h"
#include "source/conda_client.h"
#include "source/pip_client.h"

/* The address to write for a source. A client's built-in address is recorded, so that a colleague without
 * that client can still sync. An address from the user's settings is not, since it may hold a secret. */
static const char *address_for(ef_arena *arena, const char *kind, const char *given)
{
    const char *conda = ef_equal(kind, "conda") ? ef_conda_find_program(arena) : NULL;
    ef_pip pip = ef_equal(kind, "wheel") ? ef_pip_find(arena, false) : (ef_pip){0};
    if (!conda && !pip.program)
        return given;
    if (given) {
        ef_report(EF_WARNING,
                  "this machine's own client serves the %s source; the address is only for machines without "
                  "such a client",
                  kind);
        return given;
    }
    return conda ? ef_conda_public_channel(arena, conda) : ef_pip_public_index(&pip);
}

static cJSON *new_source(ef_arena *arena, const char *kind, const char *place)
{
    if (!place)
        return cJSON_CreateString(kind);
    cJSON *source = cJSON_CreateObject();
    ef_json_add_string(source, "kind", kind);
    if (ef_equal(kind, "system"))
        ef_json_add_strings(source, "paths", &(ef_strings){&place, 1, 0});
    else if (ef_equal(kind, "archive") && !strstr(place, "://"))
        ef_json_add_string(source, "path", ef_replace(arena, place, "\\", "/"));
    else
        ef_json_add_string(source, "url", ef_url_of(arena, place));
    return source;
}

/* Asking the clients for their addresses takes a second, which only a manifest that is saved needs. */
static void add_sources(ef_arena *arena, const ef_strings *given, bool is_saved, cJSON *manifest)
{
    if (!given->count)
        return;
    if (cJSON_IsNull(ef_json_get(manifest, "sources")))
        cJSON_DeleteItemFromObjectCaseSensitive(manifest, "sources");
    cJSON *earlier = cJSON_DetachItemFromObjectCaseSensitive(manifest, "sources");
    cJSON *sources = earlier && cJSON_IsArray(earlier) ? earlier : cJSON_CreateArray();
    /* A manifest may give one source without a list around it. */
    if (earlier && earlier != sources)
        cJSON_AddItemToArray(sources, earlier);
    cJSON_AddItemToObject(manifest, "sources", sources);
    for (size_t i = 0; i < given->count; i++) {
        const char *text = given->items[i], *equals = strchr(text, '=');
        const char *kind = ef_lower(arena, ef_copy_n(arena, text, strcspn(text, "=")));
        const char *place = equals ? equals + 1 : NULL;
        cJSON *source = new_source(arena, kind, is_saved ? address_for(arena, kind, place) : place);
        const cJSON *same = sources->child;
        while (same && !cJSON_Compare(same, source, true))
            same = same->next;
        if (same)
            cJSON_Delete(source);
        else
            cJSON_AddItemToArray(sources, source);
    }
}

void ef_add_sources(ef_arena *arena, const ef_strings *given, cJSON *manifest)
{
    add_sources(arena, given, true, manifest);
}

static bool lists_source(const cJSON *sources, const char *kind)
{
    const cJSON *source;
    cJSON_ArrayForEach (source, sources)
        if (ef_equal(cJSON_GetStringValue(source), kind) || ef_equal(ef_json_string(source, "kind"), kind))
            return true;
    return false;
}

static bool is_ordinary_linux(const ef_machine *machine)
{
    return !ef_is_windows(machine->platform) && !machine->is_jetson;
}

static ef_strings default_sources(ef_arena *arena, const ef_machines *machines, bool with_packages)
{
    bool any_linux = false, any_windows = false, any_jetson = false;
    for (size_t i = 0; i < machines->count; i++) {
        any_windows = any_windows || ef_is_windows(machines->items[i].platform);
        any_linux = any_linux || is_ordinary_linux(&machines->items[i]);
        any_jetson = any_jetson || machines->items[i].is_jetson;
    }
    ef_strings defaults = {0};
    if (with_packages)
        EF_PUSH(arena, &defaults, "framework");
    bool conda = any_linux && ef_conda_find_program(arena);
    bool wheel = any_windows && ef_pip_find(arena, false).program;
    if (conda)
        EF_PUSH(arena, &defaults, "conda");
    if ((any_linux && !conda) || (any_windows && !wheel))
        EF_PUSH(arena, &defaults, "nvidia");
    if (wheel)
        EF_PUSH(arena, &defaults, "wheel");
    if (any_jetson) {
        EF_PUSH(arena, &defaults, "system");
        ef_add_unique(arena, &defaults, "nvidia");
    }
    return defaults;
}

void ef_choose_sources(ef_arena *arena, const ef_strings *given, const ef_machines *machines, bool with_tools,
                       cJSON *manifest)
{
    ef_strings chosen =
        given->count ? *given : default_sources(arena, machines, ef_json_get(manifest, "packages"));
    ef_add_sources(arena, &chosen, manifest);
    bool any_linux = false;
    for (size_t i = 0; i < machines->count; i++)
        any_linux = any_linux || is_ordinary_linux(&machines->items[i]);
    if (with_tools && any_linux && lists_source(ef_json_get(manifest, "sources"), "conda"))
        ef_json_add_string(manifest, "opencv", "4");
}

cJSON *ef_manifest_of_sources(ef_arena *arena, const ef_strings *given)
{
    cJSON *manifest = ef_json_object(arena);
    ef_machine here = {.platform = ef_platform_here()};
    ef_strings chosen = given->count ? *given : default_sources(arena, &(ef_machines){&here, 1, 0}, false);
    cJSON_AddNumberToObject(manifest, "envforge", 1);
    add_sources(arena, &chosen, false, manifest);
    return manifest;
}
