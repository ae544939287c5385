#include "python/pylock.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "codec/toml.h"
#include "codec/url.h"

static void add_file(ef_arena *arena, const cJSON *file, const char *folder, ef_listed_package *package)
{
    const char *url = ef_json_string(file, "url"), *path = ef_json_string(file, "path");
    const char *name = ef_json_string(file, "name");
    const cJSON *size = ef_json_get(file, "size");
    if (!url && !path)
        return;
    url = url ? url : ef_url_of(arena, ef_path(arena, folder, path));
    if (!name)
        name = ef_path_of_url(
            arena, ef_format(arena, "file:%s", ef_path_name(ef_copy_n(arena, url, strcspn(url, "?#")))));
    EF_PUSH(arena, &package->files,
            (ef_listed_file){name, url, ef_json_string(ef_json_get(file, "hashes"), "sha256"),
                             cJSON_IsRaw(size) ? strtoull(size->valuestring, NULL, 10) : 0});
}

bool ef_pylock_parse(ef_arena *arena, const char *text, const char *folder, ef_listed_packages *packages,
                     ef_error *err)
{
    const cJSON *root = ef_toml_parse(arena, "uv's pylock.toml", text, err), *one, *wheel;
    const cJSON *all = ef_json_get(root, "packages");
    *packages = (ef_listed_packages){0};
    cJSON_ArrayForEach (one, all) {
        const cJSON *archive = ef_json_get(one, "archive"), *vcs = ef_json_get(one, "vcs"),
                    *wheels = ef_json_get(one, "wheels");
        ef_listed_package package = {ef_json_string(one, "name"), ef_json_string(one, "version"),
                                     .is_folder = ef_json_get(one, "directory") != NULL,
                                     .commit = ef_json_string(vcs, "commit-id")};
        package.is_direct = archive || vcs || package.is_folder;
        add_file(arena, archive ? archive : ef_json_get(one, "sdist"), folder, &package);
        cJSON_ArrayForEach (wheel, wheels)
            add_file(arena, wheel, folder, &package);
        if (package.name)
            EF_PUSH(arena, packages, package);
    }
    return root != NULL;
}

/* The newest glibc among a wheel's platforms, as the minor version. */
static long glibc_of(const char *name)
{
    long newest = strstr(name, "manylinux2014") ? 17 : strstr(name, "manylinux2010") ? 12 : 0;
    for (const char *tag = name; (tag = strstr(tag, "manylinux_2_"));) {
        long minor = strtol(tag += strlen("manylinux_2_"), NULL, 10);
        newest = minor > newest ? minor : newest;
    }
    return newest;
}

/* As in an installer, the interpreter that a wheel was built for counts before its platform. */
static int compare_files(const char *one, const char *other)
{
    static const char *const best_first[] = {"*-cp3*-cp3*.whl", "*-abi3-*.whl", "*-none-*_*.whl", "*.whl"};
    for (size_t i = 0; i < EF_COUNT(best_first); i++)
        if (ef_glob(best_first[i], one) != ef_glob(best_first[i], other))
            return ef_glob(best_first[i], one) ? 1 : -1;
    const char *abi = strstr(one, "-cp3"), *other_abi = strstr(other, "-cp3");
    long order = abi && other_abi
                     ? strtol(abi + strlen("-cp"), NULL, 10) - strtol(other_abi + strlen("-cp"), NULL, 10)
                     : 0;
    if (order || glibc_of(one) != glibc_of(other))
        return (order ? order > 0 : glibc_of(one) > glibc_of(other)) ? 1 : -1;
    /* Of two wheels that are otherwise alike, the longer name has a build number. */
    return strlen(one) == strlen(other) ? strcmp(one, other) : strlen(one) > strlen(other) ? 1 : -1;
}

const ef_listed_file *ef_best_file(const ef_listed_package *package)
{
    const ef_listed_file *best = NULL;
    for (size_t i = 0; i < package->files.count; i++)
        if (!best || compare_files(package->files.items[i].name, best->name) > 0)
            best = &package->files.items[i];
    return best;
}
