/* Works out which frameworks, releases and Python a request's packages need. */
#include <string.h>

#include "base/encoding.h"
#include "base/version.h"
#include "resolve/candidates.h"
#include "resolve/packages.h"

enum { OLDEST_PYTHON = 5, NEWEST_PYTHON = 40, ANY_PATCH = 99 };

/* The newest come late, since wheels lag behind. */
ef_strings ef_preferred_pythons(ef_arena *arena)
{
    return ef_split(arena, "3.12 3.13 3.11 3.14 3.10 3.9 3.8 3.15 3.16 3.17 3.18", " ");
}

static bool allows_python(ef_arena *arena, const char *range, int minor)
{
    const char *line = ef_format(arena, "3.%d", minor);
    ef_strings terms = ef_split(arena, range, " ");
    for (size_t i = 0; i < terms.count; i++) {
        const char *term = terms.items[i];
        if (!ef_range_allows(term, line) &&
            !ef_range_allows(term, ef_format(arena, "%s.%d", line, ANY_PATCH)) &&
            (*term == '<' || *term == '!' ||
             ef_version_compare_prefix(ef_range_anchor(arena, term), line) != 0 ||
             ef_version_field_count(ef_range_anchor(arena, term)) < 3))
            return false;
    }
    return true;
}

const char *ef_python_span(ef_arena *arena, const char *range)
{
    ef_arena *scratch = ef_arena_new();
    int oldest = 0, newest = 0;
    range = ef_range_normalise(scratch, range);
    for (int minor = OLDEST_PYTHON; minor <= NEWEST_PYTHON; minor++) {
        if (allows_python(scratch, range, minor)) {
            oldest = oldest ? oldest : minor;
            newest = minor;
        }
    }
    ef_arena_free(scratch);
    return !oldest                   ? NULL
           : newest == NEWEST_PYTHON ? ef_format(arena, ">=3.%d", oldest)
                                     : ef_format(arena, ">=3.%d <=3.%d", oldest, newest);
}

typedef struct {
    ef_arena *arena;
    const ef_catalog *catalog;
    const ef_platform *platform;
    const char *python; /* NULL unless one version is asked for */
    ef_needs *needs;
} reader;

static void add_need(const reader *in, ef_need need)
{
    if (ef_marker_holds(in->arena, need.requirement.marker, in->platform, in->python))
        EF_PUSH(in->arena, &in->needs->list, need);
}

static void add_implied(const reader *in, const ef_known_package *package, const ef_strings *texts,
                        bool is_soft)
{
    ef_python_requirements implied = ef_parse_requirements(in->arena, texts);
    for (size_t i = 0; i < implied.count; i++)
        add_need(in, (ef_need){implied.items[i], package->name, .is_soft = is_soft});
}

/* A row with "before" holds only for somebody who asks for an earlier release, and no later one. */
static bool row_holds(ef_arena *arena, const ef_known_package *package, const ef_python_requirement *asked)
{
    ef_strings bounds = ef_specifier_releases(arena, asked->specifier);
    bool earlier =
        bounds.count && package->before && !ef_specifier_allows(arena, asked->specifier, package->before);
    for (size_t i = 0; earlier && i < bounds.count; i++)
        earlier = ef_version_compare(bounds.items[i], package->before) <= 0;
    return ef_equal(package->name, asked->name) && (!package->before || earlier);
}

static void add_known(const reader *in, ef_python_requirement asked)
{
    for (size_t i = 0; i < in->catalog->packages.count; i++) {
        const ef_known_package *package = in->catalog->packages.items[i];
        if (!row_holds(in->arena, package, &asked))
            continue;
        add_implied(in, package, &package->needs, false);
        add_implied(in, package, &package->prefers, true);
        if (package->python)
            in->needs->python = ef_format(in->arena, "%s %s", in->needs->python, package->python);
        if (package->note)
            ef_add_unique(in->arena, &in->needs->notes,
                          ef_format(in->arena, "%s %s", package->name, package->note));
    }
}

/* Whoever names a framework's wheel by its address has chosen the build. */
static bool leaves_choice(const reader *in, const ef_framework_name *framework)
{
    bool needed = false;
    for (size_t i = 0; i < in->needs->list.count; i++) {
        const ef_python_requirement *asked = &in->needs->list.items[i].requirement;
        if (in->needs->list.items[i].is_constraint)
            continue;
        if (asked->url && ef_equal(asked->name, framework->package)) {
            EF_PUSH(in->arena, &in->needs->notes,
                    ef_format(in->arena,
                              "%s is named by its address, so nothing checks that it fits the GPUs",
                              asked->name));
            return false;
        }
        needed = needed || ef_framework_owning(in->arena, in->catalog, asked->name) == framework;
    }
    return needed;
}

/* A framework's range, as in "torch >=2.4", is a need of its package. */
static const ef_framework_name *add_framework(const reader *in, ef_requirement named)
{
    ef_strings words = ef_split(in->arena, named.text, " ");
    const ef_framework_name *framework = ef_framework_find(in->catalog, words.items[0]);
    if (!framework)
        return NULL;
    EF_PUSH(in->arena, &in->needs->frameworks, framework);
    if (words.count > 1 && !ef_framework_has_version(named.text))
        add_need(in,
                 (ef_need){{framework->package, "", .specifier = words.items[1]}, .origin = named.origin});
    return framework;
}

static bool reads_alike(const reader *in, const ef_strings *markers, long minor)
{
    for (size_t i = 0; i < markers->count; i++)
        if (ef_marker_holds(in->arena, markers->items[i], in->platform,
                            ef_format(in->arena, "3.%ld", minor)) !=
            ef_marker_holds(in->arena, markers->items[i], in->platform, in->python))
            return false;
    return true;
}

/* Lines may ask for a release for each Python, and cannot all hold. So the best Python is assumed, and the
 * choice is limited to those that get the same lines. */
static void assume_python(reader *in, const char *wanted, const ef_need *given, size_t count)
{
    ef_strings markers = {0}, preferred = ef_preferred_pythons(in->arena);
    for (const ef_need *one = given; one != given + count; one++)
        if (one->requirement.marker && ef_glob("*python_*version*", one->requirement.marker) &&
            ef_framework_owning(in->arena, in->catalog, one->requirement.name))
            EF_PUSH(in->arena, &markers, one->requirement.marker);
    for (size_t i = 0; markers.count && !in->python && i < preferred.count; i++) {
        if (*wanted && !ef_range_allows(wanted, preferred.items[i]))
            continue;
        in->python = preferred.items[i];
        long oldest = ef_version_field(in->python, 1), newest = oldest;
        while (oldest > OLDEST_PYTHON && reads_alike(in, &markers, oldest - 1))
            oldest--;
        while (newest < NEWEST_PYTHON && reads_alike(in, &markers, newest + 1))
            newest++;
        in->needs->python = ef_format(in->arena, ">=3.%ld <=3.%ld", oldest, newest);
    }
}

static bool add_given(reader *in, const ef_request *request, const char *python, ef_error *err)
{
    EF_LIST(ef_need) all = {0};
    for (size_t i = 0; i < request->packages.count + request->constraints.count; i++) {
        bool is_constraint = i >= request->packages.count;
        const ef_requirement *given = is_constraint ? &request->constraints.items[i - request->packages.count]
                                                    : &request->packages.items[i];
        ef_need need = {.origin = given->origin, .is_users = true, .is_constraint = is_constraint};
        if (ef_python_requirement_parse(in->arena, given->text, &need.requirement)) {
            EF_PUSH(in->arena, &all, need);
        } else if (!is_constraint) {
            ef_fail(err, EF_BAD_INPUT, "%s: \"%s\" is not a Python requirement", given->origin,
                    ef_printable(in->arena, given->text));
            return ef_hint(err, "write it as pip does: \"ultralytics\", \"torch>=2.4\"");
        }
    }
    assume_python(in, python, all.items, all.count);
    for (size_t i = 0; i < all.count; i++)
        add_need(in, all.items[i]);
    for (size_t i = 0, users = in->needs->list.count; i < users; i++) {
        ef_need need = in->needs->list.items[i];
        const char *joined = ef_needed_of(in->arena, in->needs, need.requirement.name);
        need.requirement.specifier = joined ? joined : "";
        if (!need.is_constraint)
            add_known(in, need.requirement);
    }
    return true;
}

bool ef_needs_read(ef_arena *arena, const ef_catalog *catalog, const ef_request *request, ef_needs *needs,
                   ef_error *err)
{
    const char *python = request->python.text;
    *needs = (ef_needs){.python = "*", .wanted_python = request->python};
    if (python && !ef_range_valid(python)) {
        ef_fail(err, EF_BAD_INPUT, "%s: \"%s\" is not a range of Python versions", request->python.origin,
                ef_printable(arena, python));
        return ef_hint(err, "write a version or a range: \"3.12\", \">=3.10 <3.13\"");
    }
    python = python ? ef_range_normalise(arena, python) : "";
    reader in = {arena, catalog, request->platform,
                 ef_version_valid(python) && ef_version_field_count(python) > 1 ? python : NULL, needs};
    if (!add_given(&in, request, python, err))
        return false;

    ef_requirement named = request->framework;
    if (named.text && !ef_requirement_normalise(arena, EF_REQUIRE_FRAMEWORK, &named, err))
        return false;
    const ef_framework_name *first = named.text ? add_framework(&in, named) : NULL;
    for (size_t i = 0; i < catalog->framework_names.count; i++) {
        const ef_framework_name *framework = catalog->framework_names.items[i];
        if (framework != first && leaves_choice(&in, framework))
            EF_PUSH(arena, &needs->frameworks, framework);
    }
    return true;
}

const char *ef_needed_of(ef_arena *arena, const ef_needs *needs, const char *package)
{
    ef_strings specifiers = {0};
    bool needed = false;
    for (size_t i = 0; i < needs->list.count; i++) {
        const ef_need *need = &needs->list.items[i];
        if (need->is_soft || need->requirement.url || !ef_equal(need->requirement.name, package))
            continue;
        needed = needed || !need->is_constraint;
        for (size_t k = 0; k < needs->frameworks.count; k++)
            needed = needed || ef_equal(needs->frameworks.items[k]->package, package);
        if (*need->requirement.specifier)
            ef_add_unique(arena, &specifiers, need->requirement.specifier);
    }
    return needed ? ef_join(arena, &specifiers, ",") : NULL;
}

/* The first release after the catalog's that the specifier allows. NULL if it allows the catalog's newest. */
static const char *newer_release(ef_arena *arena, const char *specifier, const char *newest, const char *tag)
{
    ef_strings tried = ef_specifier_releases(arena, specifier);
    EF_PUSH(arena, &tried, newest);
    if (ef_specifier_allows(arena, specifier, ef_format(arena, "%s%s", newest, tag)) && !*tag)
        return NULL;
    for (long step = 0; step < 2; step++) {
        for (size_t i = 0; i < tried.count; i++) {
            const char *bound = tried.items[i];
            const char *version =
                ef_format(arena, "%ld.%ld.%ld%s", ef_version_field(bound, 0),
                          ef_version_field(bound, 1) + step, step ? 0 : ef_version_field(bound, 2), tag);
            if (ef_specifier_allows(arena, specifier, version))
                return version;
        }
    }
    return NULL;
}

const ef_catalog *ef_catalog_with_needs(ef_arena *arena, const ef_catalog *catalog, const ef_request *request)
{
    ef_needs needs = {0};
    ef_error told_by_the_resolver;
    if (request->packages.count || request->framework.text)
        ef_needs_read(arena, catalog, request, &needs, &told_by_the_resolver);
    for (size_t i = 0; i < needs.frameworks.count; i++) {
        const ef_framework_name *framework = needs.frameworks.items[i];
        const char *specifier = ef_needed_of(arena, &needs, framework->package), *newest = "0";
        for (size_t r = 0; r < catalog->framework_releases.count; r++) {
            const ef_framework_release *release = catalog->framework_releases.items[r];
            if (ef_equal(release->name, framework->name) && ef_version_compare(release->version, newest) > 0)
                newest = release->version;
        }
        const char *tag = specifier ? specifier + strcspn(specifier, "+") : "";
        const char *version =
            specifier ? newer_release(arena, specifier, newest, ef_copy_n(arena, tag, strcspn(tag, ",")))
                      : NULL;
        if (version)
            catalog = ef_catalog_with_framework(arena, catalog,
                                                ef_format(arena, "%s %s", framework->name, version), NULL);
    }
    return catalog;
}
