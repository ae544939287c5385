/* Turns Poetry's table of dependencies into requirements as pip writes them. */
#include <string.h>

#include "base/encoding.h"
#include "base/version.h"
#include "codec/toml.h"
#include "project/manifest_reader.h"
#include "python/pyproject.h"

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

static bool poetry_range(const ef_pyproject *p, const cJSON *node, ef_strings *terms)
{
    *terms = poetry_terms(p->arena, ef_pyproject_text(p, node));
    return !strchr(ef_pyproject_text(p, node), '|') ||
           ef_fail(p->r->err, EF_BAD_INPUT, "%s: pip has no form for the alternatives in \"%.80s\"",
                   ef_pyproject_origin(p, node), ef_pyproject_text(p, node)) ||
           ef_hint(p->r->err,
                   "write one range, or run `poetry export --output requirements.txt` and name that file");
}

/* Projects step around a faulty patch of Python with alternatives, as in ">=3.9,<3.9.7 || >3.9.7,<3.12". Only
 * the minor version is locked, so the outer bounds serve. */
static bool python_range(const ef_pyproject *p, const cJSON *node, ef_strings *terms)
{
    ef_strings alternatives = ef_split(p->arena, ef_pyproject_text(p, node), "|");
    ef_strings first = poetry_terms(p->arena, alternatives.count > 1 ? alternatives.items[0] : "");
    if (!first.count || *first.items[0] != '>')
        return poetry_range(p, node, terms);
    ef_strings last = poetry_terms(p->arena, alternatives.items[alternatives.count - 1]);
    *terms = (ef_strings){0};
    EF_PUSH(p->arena, terms, first.items[0]);
    if (last.count && *last.items[last.count - 1] == '<')
        EF_PUSH(p->arena, terms, last.items[last.count - 1]);
    return true;
}

static bool poetry_marker(const ef_pyproject *p, const cJSON *entry, const char **marker)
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
    *marker = ef_both_markers(p->arena, tests.count ? ef_join(p->arena, &tests, " and ") : NULL,
                              ef_json_string(entry, "markers"));
    return true;
}

static bool take_poetry_entry(const ef_pyproject *p, const char *name, const cJSON *entry)
{
    ef_strings terms, extras = ef_json_strings(p->arena, entry, "extras");
    ef_python_requirement wanted = {name, ef_join(p->arena, &extras, ","),
                                    .url = ef_address_of_source(p->arena, entry)};
    if (cJSON_IsTrue(ef_json_get(entry, "optional")))
        return true;
    if (cJSON_IsObject(entry) && !wanted.url && !ef_json_get(entry, "version") &&
        !ef_json_get(entry, "source"))
        return ef_fail(p->r->err, EF_BAD_INPUT, "%s: %.80s has no version, path, git or url",
                       ef_pyproject_origin(p, entry), ef_printable(p->arena, name)) ||
               ef_hint(p->r->err, "give one of them; a name with a dot needs quotes");
    bool is_python = ef_equal_nocase(name, "python");
    if (!(is_python ? python_range : poetry_range)(
            p, cJSON_IsObject(entry) ? ef_json_get(entry, "version") : entry, &terms) ||
        !poetry_marker(p, entry, &wanted.marker))
        return false;
    wanted.specifier = ef_join(p->arena, &terms, ",");
    if (!is_python)
        return ef_list_package(p->r, ef_pyproject_origin(p, entry), wanted, p->folder);
    p->r->found->python = wanted.specifier;
    return true;
}

bool ef_take_poetry_table(const ef_pyproject *p)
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
