/* Turns what a file lists into entries for the manifest. */
#include <string.h>

#include "base/path.h"
#include "catalog/tables.h"
#include "codec/toml.h"
#include "project/manifest_values.h"
#include "python/index.h"
#include "python/interpreter.h"
#include "python/requirement_reader.h"

enum { MOST_LINES = 5000 };

bool ef_parse_listed(ef_requirement_reader *r, const char *origin, const char *text,
                     ef_python_requirement *parsed)
{
    if (strlen(text) <= EF_LONGEST_LINE && ef_python_requirement_parse(r->arena, text, parsed))
        return true;
    ef_fail(r->err, EF_BAD_INPUT, "%s: \"%.80s\" is not a Python requirement", origin,
            ef_without_credentials(r->arena, text));
    const char *sign = text + strcspn(text, "=<>!~;");
    if (strstr(text, "${"))
        return ef_hint(
            r->err, "write the variable's value there, since a manifest must mean the same on every machine");
    if (*sign == '=' && sign[1] != '=' && sign > text && sign[-1] != ' ')
        return ef_hint(r->err, "write == for pip, where conda has a single =; `envforge init --from` reads "
                               "an environment that is installed");
    return ef_hint(r->err, "write it as for pip; -r reads only a requirements file or a pyproject.toml, and "
                           "`envforge init --from` reads an environment that is installed");
}

/* pip obeys every line that names a package, and a manifest has one entry for each. */
static bool join(ef_requirement_reader *r, const char *origin, ef_python_requirement wanted,
                 ef_requirements *list)
{
    if (++r->joined > MOST_LINES)
        return ef_fail(r->err, EF_BAD_INPUT, "%s: more than %d requirements are listed", origin,
                       MOST_LINES) ||
               ef_hint(r->err, "name only the packages that the project imports");
    for (ef_requirement *one = list->items; one != list->items + list->count; one++) {
        ef_python_requirement earlier;
        if (!ef_starts_with(one->text, wanted.name) ||
            !ef_python_requirement_parse(r->arena, one->text, &earlier) ||
            !ef_equal(earlier.name, wanted.name) || !ef_equal(earlier.marker, wanted.marker))
            continue;
        if (wanted.url && earlier.url && !ef_equal(wanted.url, earlier.url))
            return ef_fail(r->err, EF_BAD_INPUT, "%s: %s has another address at %s", origin, wanted.name,
                           one->origin) ||
                   ef_hint(r->err, "remove one of the two lines");
        ef_python_requirement_join(r->arena, &earlier, &wanted);
        one->text = ef_python_requirement_text(r->arena, &wanted);
        return ef_requirement_normalise(r->arena, EF_REQUIRE_PACKAGE, one, r->err);
    }
    EF_PUSH(r->arena, list, (ef_requirement){ef_python_requirement_text(r->arena, &wanted), origin});
    return true;
}

bool ef_list_constraint(ef_requirement_reader *r, const char *origin, ef_python_requirement limit)
{
    if (limit.url)
        return ef_fail(r->err, EF_BAD_INPUT,
                       "%s: a constraint here limits versions, and cannot give an address", origin) ||
               ef_hint(r->err, "move the line to the requirements");
    limit.extras = "";
    return !*limit.specifier || join(r, origin, limit, &r->found->constraints);
}

/* ---- Packages that have an address ---- */

static const char *stated_name(ef_arena *arena, const char *folder)
{
    const char *text =
        ef_read_text(arena, ef_path(arena, folder, "pyproject.toml"), EF_LARGEST_LIST, &(ef_error){0});
    const cJSON *project = text ? ef_toml_parse(arena, "", text, &(ef_error){0}) : NULL;
    const char *name = ef_json_string(ef_json_get(project, "project"), "name");
    return name ? name : ef_json_string(ef_toml_get(arena, project, "tool.poetry"), "name");
}

/* "HOST/detectron2.git@v0.6" and "mmcv-2.1.0.tar.gz" are nearly always named after their package. */
static const char *apparent_name(ef_arena *arena, const char *url)
{
    ef_strings parts = ef_split(arena, ef_copy_n(arena, url, strcspn(url, "?#")), "/");
    size_t last = parts.count - 1;
    for (size_t i = last; i > 1; i--)
        last = strchr(parts.items[i], '@') ? i : ef_equal(parts.items[i], "archive") && i > 2 ? i - 1 : last;
    char *name = ef_copy_n(arena, parts.items[last], strcspn(parts.items[last], "@"));
    for (char *at = name; *at; at++)
        if (ef_equal(at, ".git") || ef_equal(at, ".zip") || ef_starts_with(at, ".tar") ||
            (*at == '-' && at[1] >= '0' && at[1] <= '9'))
            return ef_copy_n(arena, name, (size_t)(at - name));
    return name;
}

/* `uv add --frozen` learns the name, if need be from the package's own code, and resolves nothing. */
static const char *name_from_uv(ef_uv *uv, const char *url, ef_error *err)
{
    const char *output = "";
    const char *project = ef_uv_open(uv, NULL, err) && ef_give_uv_a_python(uv, "3", err) &&
                                  ef_uv_write(uv, "unnamed.txt", url, err)
                              ? ef_uv_write(uv, "reading/pyproject.toml",
                                            "[project]\nname = \"your-project\"\nversion = \"0\"\n", err)
                              : NULL;
    if (!project)
        return NULL;
    ef_use_own_index(uv);
    for (bool ok = false; !ok;) {
        ef_command command = ef_uv_command(
            uv, "add --project=reading --frozen --raw --no-workspace --quiet --requirements=unnamed.txt");
        if (uv->bare_python)
            ef_uv_add(uv, &command, "--python=%s", uv->bare_python);
        ok = ef_uv_run(uv, &command, "tell the package's name", &output, err);
        if (!ok && !ef_uv_may_retry_with_builds(uv, output, err))
            return NULL;
    }
    const char *text = ef_read_text(uv->arena, project, EF_LARGEST_LIST, err);
    const cJSON *written = text ? ef_toml_parse(uv->arena, project, text, err) : NULL;
    ef_strings added = ef_json_strings(uv->arena, ef_json_get(written, "project"), "dependencies");
    return added.count ? ef_copy_n(uv->arena, added.items[0], strcspn(added.items[0], " @"))
           : written   ? ""
                       : NULL;
}

/* A detector's setup.py imports PyTorch even to tell its name. `lock` provides that, and refuses a wrong
 * name. */
static const char *name_at(ef_requirement_reader *r, const char *origin, const char *url)
{
    const char *path = ef_path_of_url(r->arena, url), *name = path ? stated_name(r->arena, path) : NULL;
    if (name || ef_ends_with(ef_copy_n(r->arena, url, strcspn(url, "?#")), ".whl"))
        return name ? name : apparent_name(r->arena, url);
    if (!r->only_asking && ((name = name_from_uv(r->uv, url, r->err)) || r->err->code != EF_BUILD))
        return name;
    name = apparent_name(r->arena, url);
    ef_report(EF_WARNING,
              "%s: the package's name is taken to be %s; if it has another, write \"NAME @ ADDRESS\"", origin,
              name);
    return name;
}

/* A manifest's paths start at its own folder, and have no blanks. */
static const char *address_from_root(const ef_requirement_reader *r, const char *real, bool was_absolute)
{
    ef_arena *arena = r->arena;
    const char *root = ef_real_path(arena, r->uv->sources->store.project);
    ef_strings from = ef_split(arena, root ? root : "", "/"), to = ef_split(arena, real, "/"), steps = {0};
    size_t shared = 0;
    while (shared < from.count && shared < to.count && ef_equal(from.items[shared], to.items[shared]))
        shared++;
    if (shared == from.count)
        EF_PUSH(arena, &steps, ".");
    for (size_t i = shared; i < from.count; i++)
        EF_PUSH(arena, &steps, "..");
    for (size_t i = shared; i < to.count; i++)
        EF_PUSH(arena, &steps, to.items[i]);
    const char *path = ef_join(arena, &steps, "/");
    return !shared || (was_absolute && shared < from.count) || strpbrk(path, " ;") ? ef_url_of(arena, real)
                                                                                   : path;
}

static bool holds_package(ef_arena *arena, const char *path)
{
    return ef_stat(path).kind == EF_FILE || ef_stat(ef_path(arena, path, "setup.py")).kind == EF_FILE ||
           ef_stat(ef_path(arena, path, "pyproject.toml")).kind == EF_FILE;
}

bool ef_list_package(ef_requirement_reader *r, const char *origin, ef_python_requirement wanted,
                     const char *folder)
{
    ef_arena *arena = r->arena;
    const char *url = wanted.url, *path = url ? ef_local_package_path(arena, url) : NULL;
    if (path) {
        const char *real = ef_real_path(arena, ef_path(arena, folder, path));
        if (!real && ef_marker_holds(arena, wanted.marker, ef_platform_here(), NULL))
            return ef_fail(r->err, EF_BAD_INPUT, "%s: there is no package at %s", origin, path) ||
                   ef_hint(
                       r->err, "%s",
                       ef_path_is_absolute(path)
                           ? "write its name and version; `pip list --format=freeze` does, where `pip "
                             "freeze` gives the paths of conda's builds"
                           : "run the command in the folder that the path starts from, or remove the line");
        if (!real || !holds_package(arena, real)) {
            ef_report(EF_WARNING, "%s: %s is left out, since it holds no package on this machine", origin,
                      path);
            return true;
        }
        url = ef_url_of(arena, real);
        wanted.url = address_from_root(r, real, ef_path_is_absolute(path));
    }
    if (url && !wanted.name && !(wanted.name = name_at(r, origin, url)))
        return ef_context(r->err, "%s", origin);
    wanted.specifier = url ? "" : wanted.specifier;
    r->taken++;
    return ef_parse_listed(r, origin, ef_python_requirement_text(arena, &wanted), &wanted) &&
           join(r, origin, wanted, &r->found->packages);
}

/* ---- Indexes ---- */

static const char *as_folder(ef_arena *arena, const char *place)
{
    const char *url = ef_without_credentials(arena, ef_url_of(arena, place));
    return ef_ends_with(url, "/") ? url : ef_format(arena, "%s/", url);
}

static bool is_of_makers(const ef_uv *uv, const char *url)
{
    const ef_source *mirror = ef_source_of_kind(uv->sources, "framework");
    ef_strings bases = {0};
    EF_PUSH(uv->arena, &bases, mirror ? mirror->spec.url : NULL);
    for (size_t i = 0; i < uv->catalog->framework_names.count; i++) {
        const ef_framework_name *framework = uv->catalog->framework_names.items[i];
        EF_PUSH(uv->arena, &bases, framework->index);
        EF_PUSH(uv->arena, &bases, framework->pages);
    }
    for (size_t i = 0; i < bases.count; i++)
        if (bases.items[i] && ef_starts_with(url, as_folder(uv->arena, bases.items[i])))
            return true;
    return false;
}

/* Without the file's index, a stranger's package of the same name could take a private one's place. The
 * user's own index stands for the public one, of which it is usually a mirror. */
bool ef_check_listed_index(ef_requirement_reader *r, const char *origin, const char *place, bool is_links)
{
    ef_uv *uv = r->uv;
    const char *url = as_folder(r->arena, place),
               *path = ef_path_of_url(r->arena, ef_url_of(r->arena, place));
    if (is_of_makers(uv, url)) {
        ef_report(EF_STEP, "Choosing the framework's build for the GPUs, and not by the index at %s", origin);
        return true;
    }
    if (r->only_asking || (path && ef_stat(path).kind == EF_ABSENT))
        return true;
    if (!ef_uv_open(uv, NULL, r->err) || !ef_give_uv_a_python(uv, "3", r->err))
        return false;
    ef_use_own_index(uv);
    for (size_t i = 0; i < uv->indexes.count; i++)
        if (ef_equal(url, as_folder(r->arena, uv->indexes.items[i])))
            return true;
    const char *shown = ef_without_credentials(r->arena, ef_url_of(r->arena, place));
    ef_fail(r->err, EF_BAD_INPUT, "%s: packages are to come from %s, which is not among your own indexes",
            origin, shown);
    return ef_hint(r->err,
                   "to use it, set %s=%s, or add it to the settings of uv or pip; if your own index has the "
                   "same packages, remove the line",
                   is_links ? "UV_FIND_LINKS" : "UV_INDEX", shown);
}
