/* uv joins the lists of all its files, so no option can undo an override in one. It therefore reads none of
 * them, and gets a copy of what applies. */
#include "python/settings.h"

#include <string.h>

#include "base/path.h"
#include "codec/toml.h"
#include "codec/url.h"
#include "os/os.h"

enum { FILE_LIMIT = 1 << 20 };

ef_strings ef_uv_variables(ef_arena *arena)
{
    return ef_split(
        arena,
        "UV_PYTHON_DOWNLOADS=never UV_NO_PROGRESS=1 UV_NO_WRAP=1 NO_COLOR=1 FORCE_COLOR CLICOLOR_FORCE "
        "RUST_LOG UV_CONSTRAINT UV_BUILD_CONSTRAINT UV_OVERRIDE UV_EXCLUDE UV_EXCLUDE_NEWER UV_RESOLUTION "
        "UV_PRERELEASE UV_FORK_STRATEGY UV_TORCH_BACKEND UV_NO_SOURCES UV_NO_SOURCES_PACKAGE UV_NO_BUILD "
        "UV_NO_BUILD_PACKAGE UV_NO_BINARY UV_NO_BINARY_PACKAGE UV_NO_BUILD_ISOLATION UV_NO_CACHE "
        "UV_NO_CONFIG UV_ISOLATED UV_REQUIRE_HASHES UV_NO_VERIFY_HASHES UV_PYTHON UV_SYSTEM_PYTHON "
        "UV_MANAGED_PYTHON UV_VENV_SEED UV_VENV_CLEAR UV_PROJECT UV_PROJECT_ENVIRONMENT UV_WORKING_DIR "
        "UV_WORKING_DIRECTORY UV_LOCKED UV_FROZEN UV_COMPILE_BYTECODE UV_HIDE_BUILD_OUTPUT VIRTUAL_ENV "
        "CONDA_PREFIX PYTHONHOME PYTHONPATH",
        " ");
}

static bool is_on(ef_arena *arena, const char *variable)
{
    static const char *words[] = {"1", "y", "yes", "t", "true", "on"};
    return ef_getenv(variable) && ef_contains(&EF_STRINGS(words), ef_lower(arena, ef_getenv(variable)));
}

static void add_first_file(ef_arena *arena, const ef_strings *folders, ef_strings *files)
{
    for (size_t i = 0; i < folders->count; i++) {
        const char *path = folders->items[i] ? ef_path(arena, folders->items[i], "uv/uv.toml") : "";
        if (ef_stat(path).kind == EF_FILE) {
            EF_PUSH(arena, files, path);
            return;
        }
    }
}

/* The files that uv would read outside a project, the one that wins first. */
static ef_strings files_of_uv(ef_arena *arena)
{
    ef_strings files = {0}, system = {0};
    if (ef_getenv("UV_CONFIG_FILE"))
        EF_PUSH(arena, &files, ef_getenv("UV_CONFIG_FILE"));
    if (files.count || is_on(arena, "UV_NO_CONFIG"))
        return files;
    const char *user = ef_getenv(EF_ON_WINDOWS ? "APPDATA" : "XDG_CONFIG_HOME"), *home = ef_getenv("HOME");
    if (!EF_ON_WINDOWS && home && !(user && ef_path_is_absolute(user)))
        user = ef_path(arena, home, ".config");
    add_first_file(arena, &(ef_strings){&user, 1, 0}, &files);
    const char *root = ef_getenv(EF_ON_WINDOWS ? "SYSTEMDRIVE" : "XDG_CONFIG_DIRS");
    if (!EF_ON_WINDOWS)
        system = ef_split(arena, ef_format(arena, "%s:/etc", root ? root : "/etc/xdg"), ":");
    else if (root)
        EF_PUSH(arena, &system, ef_format(arena, "%s/ProgramData", root));
    if (!is_on(arena, "UV_NO_SYSTEM_CONFIG"))
        add_first_file(arena, &system, &files);
    return files;
}

/* A folder that serves as an index is named from the file's own folder, and the copy lies elsewhere. */
static void anchor_places(ef_arena *arena, cJSON *node, const char *folder)
{
    if (cJSON_IsString(node) && !strstr(node->valuestring, "://") &&
        !ef_path_of_url(arena, node->valuestring))
        cJSON_SetValuestring(node, ef_url_of(arena, ef_path(arena, folder, node->valuestring)));
    if (cJSON_IsObject(node))
        anchor_places(arena, ef_json_get(node, "url"), folder);
    for (cJSON *item = cJSON_IsArray(node) ? node->child : NULL; item; item = item->next)
        anchor_places(arena, item, folder);
}

/* uv lets an earlier file's index hide one of the same name, or another default. In one file they clash. */
static bool is_hidden(const cJSON *earlier, const cJSON *index)
{
    const char *name = ef_json_string(index, "name");
    for (const cJSON *one = earlier->child; one; one = one->next)
        if ((name && ef_equal(name, ef_json_string(one, "name"))) ||
            (cJSON_IsTrue(ef_json_get(index, "default")) && cJSON_IsTrue(ef_json_get(one, "default"))))
            return true;
    return false;
}

static void take_settings(ef_arena *arena, cJSON *table, const char *folder, cJSON *kept)
{
    static const char *places[] = {"index", "index-url", "extra-index-url", "find-links"};
    static const char *access[] = {"no-index",
                                   "index-strategy",
                                   "keyring-provider",
                                   "http-proxy",
                                   "https-proxy",
                                   "no-proxy",
                                   "allow-insecure-host",
                                   "system-certs",
                                   "native-tls",
                                   "offline",
                                   "preview",
                                   "preview-features",
                                   "concurrent-downloads",
                                   "concurrent-builds",
                                   "concurrent-installs",
                                   "python-preference"};
    for (cJSON *one = table->child; one; one = one->next) {
        cJSON *earlier = ef_json_get(kept, one->string);
        if (ef_equal(one->string, "pip") && cJSON_IsObject(one))
            take_settings(arena, one, folder, earlier ? earlier : cJSON_AddObjectToObject(kept, "pip"));
        if (ef_contains(&EF_STRINGS(places), one->string))
            anchor_places(arena, one, folder);
        else if (!ef_contains(&EF_STRINGS(access), one->string))
            continue;
        if (!cJSON_IsArray(one) && !earlier)
            cJSON_AddItemToObject(kept, one->string, cJSON_Duplicate(one, true));
        else if (!earlier)
            earlier = cJSON_AddArrayToObject(kept, one->string);
        for (cJSON *item = cJSON_IsArray(one) && cJSON_IsArray(earlier) ? one->child : NULL; item;
             item = item->next) {
            cJSON_DeleteItemFromObjectCaseSensitive(cJSON_IsObject(item) ? item : NULL, "exclude-newer");
            if (!is_hidden(earlier, item))
                cJSON_AddItemToArray(earlier, cJSON_Duplicate(item, true));
        }
    }
}

cJSON *ef_uv_own_settings(ef_arena *arena, ef_error *err)
{
    ef_strings files = files_of_uv(arena);
    cJSON *kept = ef_json_object(arena);
    for (size_t i = 0; i < files.count; i++) {
        const char *text = ef_read_text(arena, files.items[i], FILE_LIMIT, err);
        cJSON *table = text ? ef_toml_parse(arena, files.items[i], text, err) : NULL;
        if (!table) {
            ef_error_prefix(err, "uv's settings");
            return NULL;
        }
        take_settings(arena, table, ef_path_parent(arena, files.items[i]), kept);
    }
    return kept;
}
