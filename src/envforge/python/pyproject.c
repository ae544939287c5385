/* Reads a project's dependencies from its pyproject.toml, with what setuptools and uv add to them. */
#include "python/pyproject.h"

#include <string.h>

#include "base/encoding.h"
#include "base/path.h"
#include "codec/toml.h"
#include "project/manifest_reader.h"
#include "python/interpreter.h"

/* Many keys take one value or a list of them. */
static ef_manifest_nodes items_at(const ef_pyproject *p, const char *keys)
{
    return ef_manifest_items(p->arena, ef_toml_get(p->arena, p->root, keys));
}

const char *ef_pyproject_origin(const ef_pyproject *p, const cJSON *node)
{
    return ef_format(p->arena, "%s:%d", p->path, ef_json_line(node));
}

const char *ef_pyproject_text(const ef_pyproject *p, const cJSON *node)
{
    return cJSON_IsString(node) ? ef_printable(p->arena, node->valuestring) : "";
}

const char *ef_both_markers(ef_arena *arena, const char *one, const char *other)
{
    return one && other ? ef_format(arena, "(%s) and (%s)", one, other) : one ? one : other;
}

static const cJSON *entry_for(const ef_pyproject *p, const char *table, const char *name)
{
    const cJSON *entries = ef_toml_get(p->arena, p->root, table), *entry;
    ef_python_requirement key;
    cJSON_ArrayForEach (entry, entries)
        if (entry->string && ef_python_requirement_parse(p->arena, entry->string, &key) &&
            ef_equal(key.name, name))
            return entry;
    return NULL;
}

const char *ef_address_of_source(ef_arena *arena, const cJSON *source)
{
    static const char *const revisions[] = {"rev", "tag", "branch"};
    const char *git = ef_json_string(source, "git"), *below = ef_json_string(source, "subdirectory");
    const char *address = git ? git : ef_json_string(source, ef_json_get(source, "url") ? "url" : "path");
    if (git && !strstr(git, "://"))
        address = ef_format(arena, "ssh://%s", ef_replace(arena, git, ":", "/"));
    if (git && !ef_starts_with(git, "git+"))
        address = ef_format(arena, "git+%s", address);
    for (size_t i = 0; git && i < EF_COUNT(revisions); i++)
        if (ef_json_string(source, revisions[i]))
            address = ef_format(arena, "%s@%s", address, ef_json_string(source, revisions[i]));
    return address && below ? ef_format(arena, "%s#subdirectory=%s", address, below) : address;
}

/* ---- The standard's list, and uv's sources for it ---- */

static bool lists_folder(const ef_pyproject *p, const char *keys, const char *folder)
{
    ef_manifest_nodes patterns = items_at(p, keys);
    for (size_t i = 0; i < patterns.count; i++) {
        ef_strings parts = ef_split(p->arena, ef_pyproject_text(p, patterns.items[i]), "/");
        const char *pattern = ef_join(p->arena, &parts, "/");
        if (ef_glob(ef_starts_with(pattern, "./") ? pattern + 2 : pattern, folder))
            return true;
    }
    return false;
}

/* A member inherits the sources and the indexes of its workspace, whose root is the next project above it. */
static const ef_pyproject *find_workspace(const ef_pyproject *member)
{
    ef_arena *arena = member->arena;
    const char *start = ef_real_path(arena, member->folder);
    for (const char *below = start, *folder; below && !ef_equal(folder = ef_path_parent(arena, below), below);
         below = folder) {
        const char *path = ef_path(arena, folder, "pyproject.toml");
        const char *text = ef_read_text(arena, path, EF_LARGEST_LIST, &(ef_error){0});
        if (!text)
            continue;
        ef_pyproject *top = EF_NEW(arena, ef_pyproject);
        *top = (ef_pyproject){member->r, arena, path, folder,
                              .root = ef_toml_parse(arena, path, text, &(ef_error){0})};
        const char *inside = start + strlen(folder) + !ef_ends_with(folder, "/");
        return lists_folder(top, "tool.uv.workspace.members", inside) &&
                       !lists_folder(top, "tool.uv.workspace.exclude", inside)
                   ? top
                   : NULL;
    }
    return NULL;
}

/* What an index has under the name of a package from elsewhere is a stranger's package. */
static bool take_dependency(const ef_pyproject *p, const char *listed_at, ef_python_requirement wanted)
{
    const char *own_folder = p->folder;
    const cJSON *entry = entry_for(p, "tool.uv.sources", wanted.name);
    entry = entry ? entry : entry_for(p, "tool.poetry.dependencies", wanted.name);
    if (!entry && p->workspace) {
        p = p->workspace;
        entry = entry_for(p, "tool.uv.sources", wanted.name);
    }
    ef_manifest_nodes sources = ef_manifest_items(p->arena, entry);
    bool from_index = true;
    for (size_t i = 0; i < sources.count; i++) {
        const cJSON *source = sources.items[i];
        const char *origin = ef_pyproject_origin(p, source), *marker = ef_json_string(source, "marker");
        if (ef_json_get(source, "extra") || ef_json_get(source, "group"))
            continue;
        if (cJSON_IsTrue(ef_json_get(source, "workspace")))
            return ef_fail(p->r->err, EF_BAD_INPUT,
                           "%s: %s is a member of a workspace, whose folder is not named here", origin,
                           wanted.name) ||
                   ef_hint(p->r->err, "write { path = \"FOLDER\" } for it");
        ef_python_requirement placed = wanted;
        placed.marker = ef_both_markers(p->arena, wanted.marker, marker);
        if (!(placed.url = ef_address_of_source(p->arena, source)))
            continue;
        from_index = from_index && marker;
        if (!ef_list_package(p->r, origin, placed, p->folder))
            return false;
    }
    return !from_index || ef_list_package(p->r, listed_at, wanted, own_folder);
}

/* The sources apply to the lines of such a file too. Its paths already start at the manifest. */
static bool take_file(const ef_pyproject *p, const cJSON *name)
{
    ef_requirement_reader *r = p->r;
    ef_requirements earlier = r->found->packages;
    r->found->packages = (ef_requirements){0};
    bool ok = ef_read_requirements(r, ef_path(p->arena, p->folder, ef_pyproject_text(p, name)), false);
    ef_requirements lines = r->found->packages;
    r->found->packages = earlier;
    r->joined -= lines.count;
    for (const ef_requirement *line = lines.items; ok && line != lines.items + lines.count; line++) {
        ef_python_requirement wanted;
        ok = ef_parse_listed(r, line->origin, line->text, &wanted) &&
             (wanted.url ? ef_list_package(r, line->origin, wanted, r->uv->sources->store.project)
                         : take_dependency(p, line->origin, wanted));
    }
    return ok || ef_context(r->err, "%s", ef_pyproject_origin(p, name));
}

/* ---- The whole file ---- */

static bool take_dependencies(const ef_pyproject *p)
{
    if (!ef_toml_get(p->arena, p->root, "project.dependencies") && !ef_take_poetry_table(p))
        return false;
    ef_manifest_nodes listed = items_at(p, "project.dependencies"),
                      files = items_at(p, "tool.setuptools.dynamic.dependencies.file");
    for (size_t i = 0; i < listed.count; i++) {
        const char *origin = ef_pyproject_origin(p, listed.items[i]);
        ef_python_requirement wanted;
        if (!ef_parse_listed(p->r, origin, ef_pyproject_text(p, listed.items[i]), &wanted) ||
            !take_dependency(p, origin, wanted))
            return false;
    }
    for (size_t i = 0; i < files.count; i++)
        if (!take_file(p, files.items[i]))
            return false;
    return true;
}

static void exclude(const ef_pyproject *p, const cJSON *node, const char *name)
{
    EF_PUSH(p->arena, &p->r->found->constraints,
            (ef_requirement){ef_format(p->arena, "--exclude=%s", name), ef_pyproject_origin(p, node)});
}

static bool may_hold(ef_arena *arena, const char *marker)
{
    static const char *const platforms[] = {"linux-x86_64", "linux-aarch64", "windows-x86_64"};
    for (size_t i = 0; i < EF_COUNT(platforms); i++)
        for (int minor = EF_OLDEST_PYTHON_MINOR; minor <= EF_NEWEST_PYTHON_MINOR; minor++)
            if (ef_marker_holds(arena, marker, ef_platform_find(platforms[i], &(ef_error){0}),
                                ef_format(arena, "3.%d", minor)))
                return true;
    return false;
}

/* An override becomes a constraint, so it cannot go against what a package declares. Overrides whose markers
 * never hold are uv's older way to leave a package out. */
static bool take_limits(const ef_pyproject *p, const char *keys, bool are_overrides)
{
    ef_manifest_nodes nodes = items_at(p, keys);
    ef_python_requirement *limits = ef_alloc(p->arena, nodes.count, sizeof *limits);
    ef_strings settled = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        const char *origin = ef_pyproject_origin(p, nodes.items[i]);
        if (!ef_parse_listed(p->r, origin, ef_pyproject_text(p, nodes.items[i]), &limits[i]) ||
            !ef_list_constraint(p->r, origin, limits[i]))
            return false;
        if (may_hold(p->arena, limits[i].marker))
            EF_PUSH(p->arena, &settled, limits[i].name);
    }
    for (size_t i = 0; are_overrides && i < nodes.count; i++) {
        if (!ef_contains(&settled, limits[i].name)) {
            exclude(p, nodes.items[i], limits[i].name);
            EF_PUSH(p->arena, &settled, limits[i].name);
        }
    }
    return true;
}

static bool is_named_in(const ef_pyproject *p, const char *table, const char *key, const char *index)
{
    const cJSON *entries = ef_toml_get(p->arena, p->root, table), *entry;
    cJSON_ArrayForEach (entry, entries) {
        ef_manifest_nodes sources = ef_manifest_items(p->arena, entry);
        for (size_t i = 0; i < sources.count; i++)
            if (ef_equal_nocase(ef_pyproject_text(p, ef_json_get(sources.items[i], key)), index))
                return true;
    }
    return false;
}

/* An explicit index serves only the packages that name it. Often none does, since it is for uploads. */
static bool is_used(const ef_pyproject *p, const ef_pyproject *user, const cJSON *index)
{
    const char *name = ef_pyproject_text(p, ef_json_get(index, "name"));
    if (cJSON_IsTrue(ef_json_get(index, "explicit")))
        return is_named_in(p, "tool.uv.sources", "index", name) ||
               is_named_in(user, "tool.uv.sources", "index", name);
    return !ef_equal(ef_json_string(index, "priority"), "explicit") ||
           is_named_in(p, "tool.poetry.dependencies", "source", name);
}

/* `user` is the project itself, or a member of its workspace. */
static bool check_indexes(const ef_pyproject *p, const ef_pyproject *user)
{
    static const char *const keys[] = {
        "tool.uv.index",          "tool.uv.index-url",     "tool.uv.extra-index-url",
        "tool.uv.find-links",     "tool.uv.pip.index-url", "tool.uv.pip.extra-index-url",
        "tool.uv.pip.find-links", "tool.poetry.source",    "tool.pdm.source"};
    for (size_t k = 0; k < EF_COUNT(keys); k++) {
        ef_manifest_nodes indexes = items_at(p, keys[k]);
        for (const cJSON **one = indexes.items; one != indexes.items + indexes.count; one++) {
            const char *url = ef_pyproject_text(p, cJSON_IsObject(*one) ? ef_json_get(*one, "url") : *one);
            bool is_links =
                ef_ends_with(keys[k], "links") || ef_equal(ef_json_string(*one, "format"), "flat");
            if (*url && is_used(p, user, *one) &&
                !ef_check_listed_index(p->r, ef_pyproject_origin(p, *one),
                                       strstr(url, "://") ? url : ef_path(p->arena, p->folder, url),
                                       is_links))
                return false;
        }
    }
    return true;
}

static void warn_of_settings(const ef_pyproject *p)
{
    static const char *const keys[] = {"exclude-newer",       "exclude-newer-package",
                                       "dependency-metadata", "resolution",
                                       "prerelease",          "no-binary",
                                       "no-binary-package",   "no-build",
                                       "no-build-package"};
    for (size_t i = 0; i < EF_COUNT(keys); i++) {
        const cJSON *node = ef_json_get(ef_toml_get(p->arena, p->root, "tool.uv"), keys[i]);
        if (node)
            ef_report(EF_WARNING,
                      "%s: %s is not used; for uv's own versions, name the file that `uv export "
                      "--no-emit-project` writes",
                      ef_pyproject_origin(p, node), keys[i]);
    }
}

bool ef_read_pyproject(ef_requirement_reader *r, const char *path, const char *text)
{
    ef_pyproject p = {r, r->arena, path, ef_path_parent(r->arena, path),
                      .root = ef_toml_parse(r->arena, path, text, r->err)};
    p.workspace = find_workspace(&p);
    if (!p.root || !check_indexes(&p, &p) || (p.workspace && !check_indexes(p.workspace, &p)) ||
        !take_dependencies(&p))
        return false;
    const char *python = ef_json_string(ef_json_get(p.root, "project"), "requires-python");
    r->found->python = python ? python : r->found->python;
    const ef_pyproject *top = p.workspace ? p.workspace : &p; /* uv reads these keys only there */
    warn_of_settings(top);
    ef_manifest_nodes excluded = items_at(top, "tool.uv.exclude-dependencies");
    for (size_t i = 0; i < excluded.count; i++)
        exclude(top, excluded.items[i], ef_pyproject_text(top, excluded.items[i]));
    return take_limits(top, "tool.uv.constraint-dependencies", false) &&
           take_limits(top, "tool.uv.override-dependencies", true);
}
