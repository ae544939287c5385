#include "ops/packages.h"

#include "base/encoding.h"
#include "base/version.h"
#include "catalog/python_requirement.h"
#include "python/interpreter.h"
#include "python/requirement_file.h"
#include "resolve/packages.h"

/* Finds the minor versions that a "requires-python" allows. If it allows both this machine's and the one that
 * `lock` prefers, they only limit the later choice. This machine's is taken if it allows only that. */
static bool limit_python(ef_project *p, const char *specifier, ef_manifest_options *o)
{
    ef_arena *arena = p->arena;
    ef_python_requirement parsed;
    bool is_valid = ef_python_requirement_parse(arena, ef_format(arena, "python%s", specifier), &parsed);
    ef_strings allowed = {0}, here = ef_python_versions_here(arena);
    for (int minor = EF_OLDEST_PYTHON_MINOR; is_valid && minor <= EF_NEWEST_PYTHON_MINOR; minor++) {
        ef_strings tried = ef_specifier_releases(arena, parsed.specifier);
        const char *line = ef_format(arena, "3.%d", minor);
        EF_PUSH(arena, &tried, line);
        EF_PUSH(arena, &tried, ef_format(arena, "%s.99", line));
        for (size_t i = 0; i < tried.count; i++)
            if (ef_equal(ef_version_cut(arena, tried.items[i], 2), line) &&
                ef_specifier_allows(arena, parsed.specifier, tried.items[i]))
                ef_add_unique(arena, &allowed, line);
    }
    if (!allowed.count) {
        ef_fail(p->err, EF_BAD_INPUT,
                "the project requires Python \"%.80s\", which is no version from 3.%d on",
                ef_printable(arena, specifier), EF_OLDEST_PYTHON_MINOR);
        return ef_hint(p->err, "name a version with --python");
    }
    const char *range = allowed.count == 1 ? allowed.items[0]
                                           : ef_format(arena, ">=%s <=%s", allowed.items[0],
                                                       allowed.items[allowed.count - 1]);
    if (!here.count || !ef_contains(&allowed, here.items[0]))
        o->python = range;
    else if (!ef_contains(&allowed, ef_preferred_pythons(arena).items[0]))
        o->python = here.items[0];
    else if (allowed.count <= EF_NEWEST_PYTHON_MINOR - EF_OLDEST_PYTHON_MINOR)
        o->allowed_pythons = range;
    return true;
}

static ef_strings joined(ef_arena *arena, const ef_strings *given, const ef_requirements *listed,
                         ef_requirements *places)
{
    ef_strings all = {0};
    ef_add_all(arena, &all, given);
    for (size_t i = 0; i < listed->count; i++) {
        ef_add_unique(arena, &all, listed->items[i].text);
        EF_PUSH(arena, places, listed->items[i]);
    }
    return all;
}

bool ef_take_package_files(ef_project *p, ef_manifest_options *o, bool only_asking)
{
    if (!o->package_files.count)
        return true;
    ef_project *reading = EF_NEW(p->arena, ef_project);
    *reading = ef_project_at(p, p->root);
    reading->manifest = ef_manifest_draft(p->arena, ef_manifest_of_sources(p->arena, &o->sources),
                                          "the command line", p->err);
    ef_listed_requirements listed;
    if (!reading->manifest || !ef_project_uv(reading) ||
        !ef_read_requirement_files(reading->uv, &o->package_files, only_asking, &listed, p->err))
        return false;
    if (listed.python && !o->python && !limit_python(p, listed.python, o))
        return false;
    o->packages = joined(p->arena, &o->packages, &listed.packages, &o->listed);
    o->constraints = joined(p->arena, &o->constraints, &listed.constraints, &o->listed);
    o->package_files = (ef_strings){0};
    return true;
}

static bool choose_builds(ef_project *p, const ef_request *request, ef_package_builds *builds, ef_error *err)
{
    ef_package_query query = {request, request->packages, request->python,
                              .makers_index = ef_manifest_source(p->manifest, "framework") != NULL};
    return ef_choose_builds(p->arena, p->catalog, &query, builds, err);
}

bool ef_check_packages(ef_project *p, const ef_request *request)
{
    ef_package_builds builds;
    return choose_builds(p, request, &builds, p->err) &&
           (builds.count || ef_resolve(p->arena, p->catalog, request, &(ef_choices){0}, p->err));
}

/* With `best`, only the first build of each request counts. */
static bool suits(ef_project *p, const char *version, bool best)
{
    const ef_requests *requests = &p->manifest->requests;
    for (const ef_request *request = requests->items; request != requests->items + requests->count;
         request++) {
        ef_package_builds builds = {0};
        ef_request asked = *request;
        asked.python = best ? asked.python : (ef_requirement){version, "this machine"};
        if (asked.packages.count && !choose_builds(p, &asked, &builds, &(ef_error){0}))
            return false;
        bool found = !builds.count;
        for (size_t i = 0; i < builds.count && (i == 0 || !best); i++)
            found = found || !builds.items[i].python || ef_range_allows(builds.items[i].python, version);
        if (!found)
            return false;
    }
    return true;
}

const char *ef_suggest_python(ef_project *p)
{
    bool wanted = false;
    for (size_t i = 0; i < p->manifest->requests.count; i++) {
        if (p->manifest->requests.items[i].python.text)
            return NULL;
        wanted = wanted || p->manifest->requests.items[i].packages.count;
    }
    ef_strings here = wanted ? ef_python_versions_here(p->arena) : (ef_strings){0};
    for (size_t i = 0; i < here.count; i++)
        if (suits(p, here.items[i], true))
            return here.items[i];
    /* conda-forge has every version, so with it an old Python is no reason for an older framework. */
    for (size_t i = 0; i < here.count && !ef_manifest_source(p->manifest, "conda"); i++)
        if (suits(p, here.items[i], false))
            return here.items[i];
    return NULL;
}
