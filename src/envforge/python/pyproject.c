/* Reads a project's dependencies from its pyproject.toml, with what setuptools, uv and Poetry add to them. */
#include <string.h>

#include "base/encoding.h"
#include "base/path.h"
#include "base/version.h"
#include "codec/toml.h"
#include "project/manifest_reader.h"
#include "python/requirement_reader.h"

typedef struct {
    ef_requirement_reader *r;
    ef_arena *arena;
    const char *path, *folder;
    const cJSON *root;
} project;

/* Many keys take one value or a list of them. */
static ef_manifest_nodes items_at(const project *p, const char *keys)
{
    return ef_manifest_items(p->arena, ef_toml_get(p->arena, p->root, keys));
}

static const char *origin_of(const project *p, const cJSON *node)
{
    return ef_format(p->arena, "%s:%d", p->path, ef_json_line(node));
}

static const char *text_of(const project *p, const cJSON *node)
{
    return cJSON_IsString(node) ? ef_printable(p->arena, node->valuestring) : "";
}

static const char *and_marker(ef_arena *arena, const char *one, const char *other)
{
    return one && other ? ef_format(arena, "(%s) and (%s)", one, other) : one ? one : other;
}

static const cJSON *entry_for(const project *p, const char *table, const char *name)
{
    const cJSON *entries = ef_toml_get(p->arena, p->root, table), *entry;
    ef_python_requirement key;
    cJSON_ArrayForEach (entry, entries)
        if (entry->string && ef_python_requirement_parse(p->arena, entry->string, &key) &&
            ef_equal(key.name, name))
            return entry;
    return NULL;
}

/* uv and Poetry use the same keys for a package that comes from no index. NULL for one that does. */
static const char *address_in(ef_arena *arena, const cJSON *source)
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

/* What an index has under the name of a package from elsewhere is a stranger's package. */
static bool take_dependency(const project *p, const cJSON *node)
{
    ef_python_requirement wanted;
    if (!ef_parse_listed(p->r, origin_of(p, node), text_of(p, node), &wanted))
        return false;
    ef_manifest_nodes sources = ef_manifest_items(p->arena, entry_for(p, "tool.uv.sources", wanted.name));
    sources = sources.count
                  ? sources
                  : ef_manifest_items(p->arena, entry_for(p, "tool.poetry.dependencies", wanted.name));
    bool from_index = true;
    for (size_t i = 0; i < sources.count; i++) {
        const char *origin = origin_of(p, sources.items[i]),
                   *marker = ef_json_string(sources.items[i], "marker");
        if (ef_json_get(sources.items[i], "workspace"))
            return ef_fail(p->r->err, EF_BAD_INPUT,
                           "%s: %s is a member of a workspace, whose folder is not named here", origin,
                           wanted.name) ||
                   ef_hint(p->r->err, "write { path = \"FOLDER\" } for it");
        ef_python_requirement placed = wanted;
        placed.marker = and_marker(p->arena, wanted.marker, marker);
        if (!(placed.url = address_in(p->arena, sources.items[i])))
            continue;
        from_index = from_index && marker;
        if (!ef_list_package(p->r, origin, placed, p->folder))
            return false;
    }
    return !from_index || ef_list_package(p->r, origin_of(p, node), wanted, p->folder);
}

/* ---- Poetry's table ---- */

/* ^ keeps the first field that is not 0, and ~ keeps the minor version if there is one. */
static const char *upper_bound(ef_arena *arena, const char *version, char sign)
{
    const char *release = ef_copy_n(arena, version, strspn(version, "0123456789."));
    size_t count = ef_version_field_count(release), kept = sign == '~' && count > 1;
    while (sign == '^' && kept + 1 < count && !ef_version_field(release, kept))
        kept++;
    return ef_format(arena, "%s%s%ld", kept ? ef_version_cut(arena, release, kept) : "", kept ? "." : "",
                     ef_version_field(release, kept) + 1);
}

/* The terms as pip writes them. One that is malformed stays so, for the requirement's parser to refuse. */
static ef_strings poetry_terms(ef_arena *arena, const char *range)
{
    ef_strings words = ef_split(arena, range, ", "), terms = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *sign = ef_copy_n(arena, words.items[i], strspn(words.items[i], "^~<>=!"));
        const char *version = words.items[i] + strlen(sign);
        version = *version || i + 1 == words.count ? version : words.items[++i];
        if (ef_equal(sign, "^") || ef_equal(sign, "~")) {
            EF_PUSH(arena, &terms, ef_format(arena, ">=%.*s", (int)strcspn(version, "+"), version));
            EF_PUSH(arena, &terms, ef_format(arena, "<%s", upper_bound(arena, version, *sign)));
        } else if (!ef_equal(version, "*")) {
            EF_PUSH(arena, &terms,
                    ef_format(arena, "%s%s", *sign && !ef_equal(sign, "=") ? sign : "==", version));
        }
    }
    return terms;
}

static bool poetry_range(const project *p, const cJSON *node, ef_strings *terms)
{
    *terms = poetry_terms(p->arena, text_of(p, node));
    return !strchr(text_of(p, node), '|') ||
           ef_fail(p->r->err, EF_BAD_INPUT, "%s: pip has no form for the alternatives in \"%.80s\"",
                   origin_of(p, node), text_of(p, node)) ||
           ef_hint(p->r->err,
                   "write one range, or run `poetry export --output requirements.txt` and name that file");
}

static bool poetry_marker(const project *p, const cJSON *entry, const char **marker)
{
    ef_strings terms, tests = {0};
    if (!poetry_range(p, ef_json_get(entry, "python"), &terms))
        return false;
    for (size_t i = 0; i < terms.count; i++) {
        const char *term = terms.items[i], *version = term + strspn(term, "~<>=!");
        EF_PUSH(p->arena, &tests,
                ef_format(p->arena, "python_%sversion %.*s '%s'", ef_glob("*.*.*", version) ? "full_" : "",
                          (int)(version - term), term, version));
    }
    if (ef_json_string(entry, "platform"))
        EF_PUSH(p->arena, &tests,
                ef_format(p->arena, "sys_platform == '%s'", ef_json_string(entry, "platform")));
    *marker = and_marker(p->arena, tests.count ? ef_join(p->arena, &tests, " and ") : NULL,
                         ef_json_string(entry, "markers"));
    return true;
}

static bool take_poetry_entry(const project *p, const char *name, const cJSON *entry)
{
    ef_strings terms, extras = ef_json_strings(p->arena, entry, "extras");
    ef_python_requirement wanted = {name, ef_join(p->arena, &extras, ","),
                                    .url = address_in(p->arena, entry)};
    if (cJSON_IsTrue(ef_json_get(entry, "optional")))
        return true;
    if (cJSON_IsObject(entry) && !wanted.url && !ef_json_get(entry, "version") &&
        !ef_json_get(entry, "source"))
        return ef_fail(p->r->err, EF_BAD_INPUT, "%s: %.80s has no version, path, git or url",
                       origin_of(p, entry), ef_printable(p->arena, name)) ||
               ef_hint(p->r->err, "give one of them; a name with a dot needs quotes");
    if (!poetry_range(p, cJSON_IsObject(entry) ? ef_json_get(entry, "version") : entry, &terms) ||
        !poetry_marker(p, entry, &wanted.marker))
        return false;
    wanted.specifier = ef_join(p->arena, &terms, ",");
    if (!ef_equal_nocase(name, "python"))
        return ef_list_package(p->r, origin_of(p, entry), wanted, p->folder);
    p->r->found->python = wanted.specifier;
    return true;
}

static bool take_poetry_table(const project *p)
{
    const cJSON *table = ef_toml_get(p->arena, p->root, "tool.poetry.dependencies");
    for (const cJSON *one = cJSON_IsObject(table) ? table->child : NULL; one; one = one->next) {
        ef_manifest_nodes entries = ef_manifest_items(p->arena, one);
        for (size_t i = 0; i < entries.count; i++)
            if (!take_poetry_entry(p, one->string, entries.items[i]))
                return false;
    }
    return true;
}

/* ---- The whole file ---- */

static bool take_dependencies(const project *p)
{
    if (!ef_toml_get(p->arena, p->root, "project.dependencies") && !take_poetry_table(p))
        return false;
    ef_manifest_nodes listed = items_at(p, "project.dependencies"),
                      files = items_at(p, "tool.setuptools.dynamic.dependencies.file");
    for (size_t i = 0; i < listed.count; i++)
        if (!take_dependency(p, listed.items[i]))
            return false;
    for (size_t i = 0; i < files.count; i++)
        if (!ef_read_requirements(p->r, ef_path(p->arena, p->folder, text_of(p, files.items[i])), false))
            return ef_context(p->r->err, "%s", origin_of(p, files.items[i]));
    return true;
}

/* As a constraint, an override gives the same version, or else the lock fails and shows the conflict. */
static bool take_limits(const project *p, const char *keys)
{
    ef_manifest_nodes limits = items_at(p, keys);
    for (size_t i = 0; i < limits.count; i++) {
        const char *origin = origin_of(p, limits.items[i]);
        ef_python_requirement limit;
        if (!ef_parse_listed(p->r, origin, text_of(p, limits.items[i]), &limit) ||
            !ef_list_constraint(p->r, origin, limit))
            return false;
    }
    return true;
}

static bool is_named_in(const project *p, const char *table, const char *key, const char *index)
{
    const cJSON *entries = ef_toml_get(p->arena, p->root, table), *entry;
    cJSON_ArrayForEach (entry, entries) {
        ef_manifest_nodes sources = ef_manifest_items(p->arena, entry);
        for (size_t i = 0; i < sources.count; i++)
            if (ef_equal_nocase(text_of(p, ef_json_get(sources.items[i], key)), index))
                return true;
    }
    return false;
}

/* An explicit index serves only the packages that name it. Often none does, since it is for uploads. */
static bool is_used(const project *p, const cJSON *index)
{
    const char *name = text_of(p, ef_json_get(index, "name"));
    if (cJSON_IsTrue(ef_json_get(index, "explicit")))
        return is_named_in(p, "tool.uv.sources", "index", name);
    return !ef_equal(ef_json_string(index, "priority"), "explicit") ||
           is_named_in(p, "tool.poetry.dependencies", "source", name);
}

static bool check_indexes(const project *p)
{
    static const char *const keys[] = {"tool.uv.index",      "tool.uv.index-url",  "tool.uv.extra-index-url",
                                       "tool.uv.find-links", "tool.poetry.source", "tool.pdm.source"};
    for (size_t k = 0; k < EF_COUNT(keys); k++) {
        ef_manifest_nodes indexes = items_at(p, keys[k]);
        for (const cJSON **one = indexes.items; one != indexes.items + indexes.count; one++) {
            const char *url = text_of(p, cJSON_IsObject(*one) ? ef_json_get(*one, "url") : *one);
            bool is_links =
                ef_ends_with(keys[k], "links") || ef_equal(ef_json_string(*one, "format"), "flat");
            if (*url && is_used(p, *one) &&
                !ef_check_listed_index(p->r, origin_of(p, *one),
                                       strstr(url, "://") ? url : ef_path(p->arena, p->folder, url),
                                       is_links))
                return false;
        }
    }
    return true;
}

static void warn_of_settings(const project *p)
{
    static const char *const keys[] = {"exclude-newer",
                                       "exclude-newer-package",
                                       "exclude-dependencies",
                                       "dependency-metadata",
                                       "resolution",
                                       "prerelease",
                                       "no-binary",
                                       "no-binary-package",
                                       "no-build",
                                       "no-build-package"};
    for (size_t i = 0; i < EF_COUNT(keys); i++) {
        const cJSON *node = ef_json_get(ef_toml_get(p->arena, p->root, "tool.uv"), keys[i]);
        if (node)
            ef_report(EF_WARNING,
                      "%s: %s is not used; for uv's own versions, name the file that `uv export "
                      "--no-emit-project` writes",
                      origin_of(p, node), keys[i]);
    }
}

bool ef_read_pyproject(ef_requirement_reader *r, const char *path, const char *text)
{
    const project p = {r, r->arena, path, ef_path_parent(r->arena, path),
                       ef_toml_parse(r->arena, path, text, r->err)};
    if (!p.root || !check_indexes(&p) || !take_dependencies(&p))
        return false;
    const char *python = ef_json_string(ef_json_get(p.root, "project"), "requires-python");
    r->found->python = python ? python : r->found->python;
    warn_of_settings(&p);
    return take_limits(&p, "tool.uv.constraint-dependencies") &&
           take_limits(&p, "tool.uv.override-dependencies");
}
