#include "project/manifest_fleet.h"

#include "catalog/tables.h"

static void set_key(cJSON *object, const char *key, cJSON *value)
{
    if (!ef_json_get(object, key))
        cJSON_AddItemToObject(object, key, value);
    else
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
}

static cJSON *variants_of(const cJSON *manifest)
{
    cJSON *variants = ef_json_get(manifest, "variants");
    return cJSON_IsObject(variants) && variants->child ? variants : NULL;
}

/* A manifest without variants that says what the top level and `variant`, which may be NULL, say together. */
static cJSON *flatten(ef_arena *arena, const cJSON *manifest, const cJSON *variant)
{
    cJSON *flat = ef_json_object(arena);
    const cJSON *levels[] = {manifest, variant};
    for (size_t i = 0; i < EF_COUNT(levels) && levels[i]; i++)
        for (const cJSON *member = levels[i]->child; member; member = member->next)
            if (!ef_equal(member->string, "variants"))
                set_key(flat, member->string, cJSON_Duplicate(member, true));
    return flat;
}

static bool read_target(ef_arena *arena, const ef_draft *draft, cJSON *flat, ef_fleet_target *target,
                        ef_error *err)
{
    static const char *const every_platform[EF_PLATFORM_COUNT] = {"linux-aarch64", "linux-x86_64",
                                                                  "windows-x86_64"};
    const ef_manifest *stated = ef_manifest_draft(arena, flat, draft->origin, err);
    if (!stated)
        return false;
    const ef_request *first = &stated->requests.items[0];
    *target = (ef_fleet_target){.gpus = first->gpus, .glibc = first->glibc};
    bool platforms_count = first->gpus.count || ef_json_get(flat, "platforms");

    flat = flatten(arena, flat, NULL);
    set_key(flat, "platforms", cJSON_CreateStringArray(every_platform, EF_PLATFORM_COUNT));
    if (!cJSON_IsObject(ef_json_get(flat, "driver")))
        cJSON_DeleteItemFromObjectCaseSensitive(flat, "driver");
    const ef_manifest *anywhere = ef_manifest_draft(arena, flat, draft->origin, err);
    if (!anywhere)
        return false;
    target->others = anywhere->requests;
    for (size_t p = 0; p < EF_PLATFORM_COUNT; p++) {
        target->others.items[p].imports = draft->imports;
        ef_name_listing_files(&target->others.items[p], &draft->listed);
        const ef_request *request = &target->others.items[p];
        for (size_t i = 0; i < stated->requests.count; i++) {
            if (stated->requests.items[i].platform == request->platform) {
                target->serves[p] = platforms_count;
                request = &stated->requests.items[i];
            }
        }
        if (request->driver.text)
            target->driver[ef_os_of(request->platform)] = request->driver;
    }
    return true;
}

bool ef_fleet_read(ef_arena *arena, const ef_draft *draft, ef_fleet_targets *targets, ef_fleet_target *fresh,
                   ef_error *err)
{
    cJSON *manifest = draft->json;
    if (!ef_manifest_draft(arena, manifest, draft->origin, err))
        return false;
    cJSON *variants = variants_of(manifest), *defaults = flatten(arena, manifest, NULL);
    for (cJSON *json = variants ? variants->child : manifest; json; json = variants ? json->next : NULL) {
        ef_fleet_target target;
        if (!read_target(arena, draft, flatten(arena, manifest, variants ? json : NULL), &target, err))
            return false;
        target.json = json;
        if (variants || target.gpus.count)
            EF_PUSH(arena, targets, target);
    }
    /* These keys describe the machines that are already served, so a new variant does not inherit them. If
     * there are no such machines, the keys apply to every new variant. */
    static const char *const machine_keys[] = {"platforms", "gpus", "driver"};
    for (size_t i = 0; targets->count && i < EF_COUNT(machine_keys); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(defaults, machine_keys[i]);
    return read_target(arena, draft, defaults, fresh, err);
}

static cJSON *driver_json(const ef_fleet_target *target)
{
    bool used[EF_OS_COUNT] = {0};
    for (size_t p = 0; p < EF_PLATFORM_COUNT; p++)
        used[ef_os_of(target->others.items[p].platform)] |= target->serves[p];
    const char *on_linux = target->driver[EF_LINUX].text, *on_windows = target->driver[EF_WINDOWS].text;
    if (!on_linux && !on_windows)
        return NULL;
    if (!used[EF_WINDOWS] && !on_windows)
        return cJSON_CreateString(on_linux);
    if (!used[EF_LINUX] && !on_linux)
        return cJSON_CreateString(on_windows);
    cJSON *drivers = cJSON_CreateObject();
    ef_json_add_if_set(drivers, "linux", on_linux);
    ef_json_add_if_set(drivers, "windows", on_windows);
    return drivers;
}

static void write_target(const ef_fleet_target *target, cJSON *json, const cJSON *manifest)
{
    cJSON *platforms = cJSON_CreateArray(), *gpus = cJSON_CreateArray(), *driver = driver_json(target);
    for (size_t p = 0; p < EF_PLATFORM_COUNT; p++)
        if (target->serves[p])
            cJSON_AddItemToArray(platforms, cJSON_CreateString(target->others.items[p].platform->name));
    for (size_t i = 0; i < target->gpus.count; i++)
        cJSON_AddItemToArray(gpus, cJSON_CreateString(target->gpus.items[i].text));
    set_key(json, "platforms", platforms);
    set_key(json, "gpus", gpus);
    if (driver || (json != manifest && ef_json_get(manifest, "driver")))
        set_key(json, "driver", driver ? driver : cJSON_CreateNull());
    if (!ef_equal(target->glibc.text, target->others.items[0].glibc.text))
        set_key(json, "glibc", cJSON_CreateString(target->glibc.text));
}

/* Names a variant after the generation of its oldest GPU, which usually limits it: "kepler", "ada-2". */
static const char *name_variant(ef_arena *arena, const ef_catalog *catalog, const ef_fleet_target *target,
                                const cJSON *variants)
{
    int oldest = 0;
    for (size_t i = 0; i < target->gpus.count; i++) {
        ef_capabilities found;
        ef_error ignored;
        if (ef_gpu_lookup(arena, catalog, target->gpus.items[i].text, &found, &ignored) &&
            (!oldest || found.items[0] < oldest))
            oldest = found.items[0];
    }
    const ef_architecture_row *architecture = ef_architecture_find(catalog, oldest);
    const char *stem = architecture && !architecture->row.file ? ef_lower(arena, architecture->generation)
                                                               : ef_format(arena, "sm%d", oldest);
    const char *name = stem;
    for (int number = 2; cJSON_GetObjectItem(variants, name); number++)
        name = ef_format(arena, "%s-%d", stem, number);
    return name;
}

void ef_fleet_write(ef_arena *arena, const ef_catalog *catalog, cJSON *manifest,
                    const ef_fleet_targets *targets)
{
    cJSON *variants = variants_of(manifest);
    if (!variants && targets->count < 2) {
        if (targets->count && targets->items[0].changed)
            write_target(&targets->items[0], manifest, manifest);
        return;
    }
    if (!variants) {
        cJSON_DeleteItemFromObjectCaseSensitive(manifest, "platforms");
        cJSON_DeleteItemFromObjectCaseSensitive(manifest, "gpus");
        cJSON_DeleteItemFromObjectCaseSensitive(manifest, "driver");
        set_key(manifest, "variants", variants = cJSON_CreateObject());
    }
    for (size_t i = 0; i < targets->count; i++) {
        const ef_fleet_target *target = &targets->items[i];
        if (!target->json || target->json == manifest)
            write_target(target,
                         cJSON_AddObjectToObject(variants, name_variant(arena, catalog, target, variants)),
                         manifest);
        else if (target->changed)
            write_target(target, target->json, manifest);
    }
}
