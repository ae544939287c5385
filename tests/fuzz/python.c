/* libFuzzer's way into the readers of Python requirements, of TOML and of uv's pylock.toml. */
#include <stdlib.h>
#include <string.h>

#include "assets/assets.h"
#include "catalog/python_requirement.h"
#include "codec/toml.h"
#include "python/pylock.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The JSON code is linked for its tree, and reads no built-in file here. */
const ef_asset *ef_asset_find(const char *path)
{
    (void)path;
    return NULL;
}

/* The spelling that goes into a manifest must read back as itself. */
static void try_requirement(ef_arena *arena, const char *text)
{
    ef_python_requirement parsed, again;
    if (!ef_python_requirement_parse(arena, text, &parsed))
        return;
    const char *spelt = ef_python_requirement_text(arena, &parsed);
    if (!ef_python_requirement_parse(arena, spelt, &again) ||
        !ef_equal(spelt, ef_python_requirement_text(arena, &again)))
        abort();
    ef_specifier_allows(arena, parsed.specifier, "2.4.1+cu121");
    ef_specifier_releases(arena, parsed.specifier);
    ef_marker_holds(arena, parsed.marker, ef_platform_here(), "3.12");
    if (parsed.url)
        ef_local_package_path(arena, parsed.url);
}

/* So must the copy of the user's settings, unless its inline lists are nested deeper than the limit. */
static void try_toml(ef_arena *arena, const char *text)
{
    ef_error err;
    const cJSON *table = ef_toml_parse(arena, "first", text, &err);
    const char *printed = table ? ef_toml_print(arena, table) : "";
    const cJSON *again = ef_toml_parse(arena, "second", printed, &err);
    if (again ? !ef_equal(printed, ef_toml_print(arena, again)) : !strstr(err.message, "nested"))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ef_arena *arena = ef_arena_new();
    const char *text = ef_copy_n(arena, (const char *)bytes, size);
    try_requirement(arena, text);
    try_toml(arena, text);
    ef_listed_packages packages;
    ef_pylock_parse(arena, text, "/project", &packages, &(ef_error){0});
    for (size_t i = 0; i < packages.count; i++)
        ef_best_file(&packages.items[i]);
    ef_arena_free(arena);
    return 0;
}
