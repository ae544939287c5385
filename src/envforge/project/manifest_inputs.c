/* Extracts the part of a manifest that a lock depends on. */
#include <string.h>

#include "codec/sha256.h"
#include "project/manifest.h"

static void add_set(ef_arena *arena, cJSON *target, const char *key, const ef_requirements *requirements)
{
    ef_strings all = {0}, distinct = {0};
    for (size_t i = 0; i < requirements->count; i++)
        EF_PUSH(arena, &all, ef_lower(arena, requirements->items[i].text));
    ef_sort_strings(&all);
    for (size_t i = 0; i < all.count; i++)
        if (!i || !ef_equal(all.items[i - 1], all.items[i]))
            EF_PUSH(arena, &distinct, all.items[i]);
    if (distinct.count)
        ef_json_add_strings(target, key, &distinct);
}

/* A lock holds no address, so a requirement that has one counts by its hash. */
static void add_packages(ef_arena *arena, cJSON *target, const ef_requirements *packages)
{
    ef_requirements shown = {0};
    for (size_t i = 0; i < packages->count; i++) {
        const char *text = packages->items[i].text;
        ef_digest digest = ef_sha256(text, strlen(text));
        if (strstr(text, "://") || strstr(text, "file:"))
            text = ef_format(arena, "%.*s @ %s", (int)strcspn(text, " @"), text, digest.hex);
        EF_PUSH(arena, &shown, (ef_requirement){text, NULL});
    }
    add_set(arena, target, "packages", &shown);
    if (!shown.count)
        cJSON_AddArrayToObject(target, "packages");
}

/* Only what the user states about an archive counts, because its path differs between machines. */
static void add_archives(cJSON *inputs, const ef_source_specs *sources)
{
    cJSON *archives = NULL;
    for (size_t i = 0; i < sources->count; i++) {
        const ef_source_spec *source = &sources->items[i];
        if (!ef_equal(source->kind, "archive"))
            continue;
        archives = archives ? archives : cJSON_AddArrayToObject(inputs, "archives");
        cJSON *archive = ef_json_append_object(archives);
        ef_json_add_if_set(archive, "sha256", source->sha256);
        ef_json_add_if_set(archive, "cuda", source->cuda);
        ef_json_add_if_set(archive, "cudnn", source->cudnn);
    }
}

cJSON *ef_manifest_inputs(ef_arena *arena, const ef_manifest *manifest)
{
    cJSON *inputs = ef_json_object(arena), *targets = cJSON_AddArrayToObject(inputs, "targets");
    for (size_t i = 0; i < manifest->requests.count; i++) {
        const ef_request *request = &manifest->requests.items[i];
        cJSON *target = ef_json_append_object(targets);
        cJSON_AddStringToObject(target, "platform", request->platform->name);
        ef_json_add_if_set(target, "variant", request->variant);
        add_set(arena, target, "gpus", &request->gpus);
        add_set(arena, target, "libraries", &request->libraries);
        add_set(arena, target, "tools", &request->tools);
        if (request->has_venv)
            add_packages(arena, target, &request->packages);
        add_set(arena, target, "constraints", &request->constraints);
        ef_json_add_if_set(target, "python", request->python.text);
        ef_json_add_if_set(target, "driver", request->driver.text);
        ef_json_add_if_set(target, "cuda", request->cuda.text);
        ef_json_add_if_set(target, "cudnn", request->cudnn.text);
        ef_json_add_if_set(target, "opencv", request->opencv.text);
        ef_json_add_if_set(target, "compiler", request->compiler.text);
        ef_json_add_if_set(target, "framework", request->framework.text);
        if (!ef_is_windows(request->platform))
            ef_json_add_if_set(target, "glibc", request->glibc.text);
        cJSON_AddBoolToObject(target, "trainer", request->trainer);
    }
    /* Sources keep their order, which is their priority. */
    ef_strings kinds = {0};
    for (size_t i = 0; i < manifest->sources.count; i++)
        ef_add_unique(arena, &kinds, manifest->sources.items[i].kind);
    ef_json_add_strings(inputs, "sources", &kinds);
    add_archives(inputs, &manifest->sources);
    ef_json_sort_keys(inputs);
    return inputs;
}
