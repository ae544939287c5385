#include "python/source_build.h"

#include <string.h>

#include "base/path.h"
#include "build/build_log.h"
#include "build/environment.h"
#include "catalog/framework.h"
#include "codec/sha256.h"
#include "codec/toml.h"
#include "codec/url.h"
#include "project/workspace.h"
#include "python/address.h"
#include "python/installed.h"

enum { DEEPEST_FOLDER = 32 };

bool ef_is_built_here(const ef_archive *package)
{
    return !package->sha256 || !ef_ends_with(package->path, ".whl");
}

static bool is_source_file(const char *name)
{
    static const char *const endings[] = {
        ".py",   ".pyx", ".pxd", ".pyi",  ".c",   ".cc",    ".cpp",           ".cxx",
        ".cu",   ".h",   ".hh",  ".hpp",  ".cuh", ".inl",   ".inc",           ".rs",
        ".toml", ".cfg", ".in",  ".yaml", ".yml", ".cmake", "CMakeLists.txt", "meson.build"};
    for (size_t i = 0; i < EF_COUNT(endings); i++)
        if (ef_ends_with(name, endings[i]))
            return true;
    return false;
}

/* A package's folder is often a whole project, so its data, its builds and its venvs are passed over. */
static void list_sources(ef_arena *arena, const char *folder, int depth, ef_buffer *listing)
{
    ef_arena *scratch = ef_arena_new();
    ef_strings names = ef_names_in(scratch, folder);
    bool is_venv = ef_contains(&names, "pyvenv.cfg") || ef_contains(&names, "conda-meta");
    for (size_t i = 0; !is_venv && i < names.count; i++) {
        const char *name = names.items[i], *path = ef_path(scratch, folder, name);
        ef_digest digest;
        if (*name == '.' || (!depth && ef_equal(name, "build")))
            continue;
        if (ef_stat_link(path).kind == EF_FOLDER && depth < DEEPEST_FOLDER)
            list_sources(arena, path, depth + 1, listing);
        else if (is_source_file(name) && ef_stat(path).kind == EF_FILE &&
                 ef_sha256_file(path, &digest, &(ef_error){0}))
            ef_append_format(arena, listing, "%s %s/%s\n", digest.hex, depth ? ef_path_name(folder) : "",
                             name);
    }
    ef_arena_free(scratch);
}

const char *ef_installation_key(ef_arena *arena, const ef_installation *where, const ef_archive *package)
{
    if (!ef_is_built_here(package))
        return package->sha256;
    ef_buffer text = {0};
    ef_append_format(arena, &text, "%s %s\n", package->sha256 ? package->sha256 : package->path,
                     ef_extension_key(arena, where->target));
    const char *url = ef_equal(package->source, EF_FOLDER_SOURCE)
                          ? ef_package_address(arena, where->root, where->request, package, &(ef_error){0})
                          : NULL;
    const char *folder = url ? ef_path_of_url(arena, url) : NULL;
    if (folder)
        list_sources(arena, folder, 0, &text);
    ef_digest digest = ef_sha256(text.data, text.size);
    return ef_copy(arena, digest.hex);
}

/* A build that asks for the framework among its tools gets the locked one, from uv's cache. */
static const char *constraints_text(const ef_uv *uv, const ef_archives *packages)
{
    ef_buffer text = {0};
    for (size_t i = 0; i < packages->count; i++)
        if (ef_framework_owning(uv->arena, uv->catalog, packages->items[i].name))
            ef_append_format(uv->arena, &text, "%s==%s\n", packages->items[i].name,
                             packages->items[i].version);
    return ef_buffer_text(&text);
}

/* uv keeps a built wheel under the variables that it was built with. The user may have put another framework
 * in place of the locked one, so the installed one counts too. */
static const char *uv_settings_text(const ef_uv *uv, const ef_installation *where, const ef_archive *package,
                                    const char *site)
{
    ef_arena *arena = uv->arena;
    ef_buffer key = {0};
    ef_distributions present = ef_distributions_in(arena, site);
    ef_append_format(arena, &key, "%s", ef_installation_key(arena, where, package));
    for (size_t i = 0; i < present.count; i++)
        if (ef_framework_owning(arena, uv->catalog, present.items[i].name))
            ef_append_format(arena, &key, " %s", present.items[i].info);
    return ef_format(arena, "[extra-build-variables]\n%s = { ENVFORGE_BUILD_KEY = %s }\n",
                     ef_toml_quote(arena, package->name), ef_toml_quote(arena, key.data));
}

bool ef_prepare_build(ef_uv *uv, const ef_installation *where, const ef_archive *package, ef_command *command,
                      ef_error *err)
{
    ef_arena *arena = uv->arena;
    const ef_python_lock *python = where->target->python;
    const char *site = ef_venv_site_packages(arena, where->venv, python->version);
    /* setuptools would find the objects of an earlier build beside the sources, and take them as up to date.
     */
    const char *objects = ef_format(arena, "%s/objects/%s", uv->folder, package->name);
    const char *setuptools = ef_uv_write(
        uv, "setuptools.cfg",
        ef_format(arena, "[build]\nbuild_base = %s\n", ef_replace(arena, objects, "%", "%%")), err);
    if (!setuptools || !ef_uv_configure(uv, uv_settings_text(uv, where, package, site), err))
        return false;
    ef_add_all(arena, &command->environment, &where->build_variables);
    EF_PUSH(arena, &command->environment, ef_format(arena, "DIST_EXTRA_CONFIG=%s", setuptools));
    if (!python->framework)
        return true;
    /* The build gets the tools that it declares, but the venv comes first. Few extensions declare the
     * framework, and some leave out their operators without a word when they cannot import it. */
    EF_PUSH(arena, &command->environment, ef_format(arena, "PYTHONPATH=%s", ef_native_path(arena, site)));
    ef_uv_add(uv, command, "--build-constraints=constraints.txt");
    return ef_uv_write(uv, "constraints.txt", constraints_text(uv, &python->packages), err);
}

/* uv indents what the build printed, and puts its own errors around that. */
static const char *printed_by_build(ef_arena *arena, const char *output)
{
    const char *start = strstr(output, "[stdout]");
    start = start ? start : strstr(output, "[stderr]");
    if (!start)
        return output;
    const char *line = start;
    while (line > output && line[-1] == ' ')
        line--;
    return ef_replace(arena, start, ef_format(arena, "\n%.*s", (int)(start - line), line), "\n");
}

void ef_explain_build(ef_arena *arena, const ef_installation *where, const ef_archive *package,
                      const char *output, ef_error *err)
{
    const char *folder = ef_path(arena, ef_path_parent(arena, where->venv), "build");
    const char *log = ef_format(arena, "%s/%s.package.log", folder, package->name);
    const char *printed = ef_without_credentials(arena, printed_by_build(arena, output));
    ef_error unwritten;
    if (!ef_make_folders(folder, &unwritten) || !ef_write_text(log, printed, &unwritten))
        return;
    const char *first = ef_first_error(arena, printed);
    /* A traceback has its cause at its end, which uv's own message shows. */
    if (!ef_starts_with(first, "\nTraceback"))
        ef_fail(err, EF_BUILD, "%s could not be built:%s", package->name,
                ef_replace(arena, first, "\n", "\n  "));
    ef_hint(err, "the whole output is in %s, which `envforge doctor` can read", log);
}
