/* Lists the builds of a framework that a request's needs allow, whatever its GPUs and its driver. */
#include "resolve/candidates.h"

#include <string.h>

#include "base/version.h"

enum { MOST_PATCHES = 20 };

typedef struct {
    const ef_solver *solver;
    ef_arena *arena;
    const ef_needs *needs;
    const char *specifier; /* all that is needed of the framework's own package */
} lister;

static const char *with_patch(ef_arena *arena, const char *version, long patch)
{
    return ef_format(arena, "%s.%ld", ef_release_line(arena, version), patch);
}

/* Patch releases come out together, so the companion's is as far from its row's as the framework's is. */
const char *ef_companion_version(ef_arena *arena, const ef_candidate *candidate,
                                 const ef_python_requirement *companion)
{
    if (!ef_starts_with(companion->specifier, "=="))
        return NULL;
    const char *known = companion->specifier + strlen("==");
    long patch = ef_version_field(known, 2) + ef_version_field(candidate->version, 2) -
                 ef_version_field(candidate->release->version, 2);
    return with_patch(arena, known, patch > 0 ? patch : 0);
}

/* A build's tag counts for a specifier that names one, and is passed over by any other. */
static bool allows_build(ef_arena *arena, const char *specifier, const char *version, const char *tag)
{
    return ef_specifier_allows(arena, specifier, ef_tagged_version(arena, version, tag)) ||
           (tag && ef_starts_with(tag, "post") && ef_specifier_allows(arena, specifier, version));
}

static bool allows_companion(const lister *in, const ef_candidate *candidate,
                             const ef_python_requirement *companion)
{
    const char *needed = ef_needed_of(in->arena, in->needs, companion->name),
               *tag = candidate->option.build->tag;
    const char *version = ef_companion_version(in->arena, candidate, companion);
    if (!needed || version)
        return !needed || allows_build(in->arena, needed, version, tag);
    const char *both = ef_format(in->arena, "%s,%s", needed, companion->specifier);
    ef_strings bounds = ef_specifier_releases(in->arena, both);
    for (size_t i = 0; i < bounds.count * 2; i++) {
        const char *bound = bounds.items[i / 2];
        if (allows_build(in->arena, both,
                         with_patch(in->arena, bound, ef_version_field(bound, 2) + (long)(i % 2)), tag))
            return true;
    }
    return false;
}

static bool allows_version(const lister *in, const ef_candidate *candidate)
{
    bool allowed = allows_build(in->arena, in->specifier, candidate->version, candidate->option.build->tag);
    ef_python_requirements companions = ef_parse_requirements(in->arena, &candidate->release->companions);
    for (size_t i = 0; allowed && i < companions.count; i++)
        allowed = allows_companion(in, candidate, &companions.items[i]);
    return allowed;
}

/* Sets the version: the newest that the catalog knows, else one that is asked for, else an earlier patch. */
static bool find_version(const lister *in, ef_candidate *candidate, const char *named)
{
    const ef_framework_build *build = candidate->option.build;
    const ef_framework_release *release = candidate->release;
    ef_strings tried = {0}, bounds = ef_specifier_releases(in->arena, in->specifier);
    long patch = ef_version_field(release->version, 2);
    if (named && !ef_range_allows(release->line, named))
        return false;
    if (build->prerelease) {
        const char *version = ef_format(in->arena, "%s%s", build->version, build->prerelease);
        if (named || strstr(in->specifier, version))
            EF_PUSH(in->arena, &tried, version);
    } else if (named && ef_version_field_count(named) > 2) {
        EF_PUSH(in->arena, &tried, named);
    } else {
        for (long earlier = patch; earlier >= 0 && patch - earlier < MOST_PATCHES; earlier--)
            EF_PUSH(in->arena, &tried, with_patch(in->arena, release->version, earlier));
        for (size_t i = 0; i < bounds.count; i++)
            if (ef_range_allows(release->line, bounds.items[i]))
                EF_PUSH(in->arena, &tried,
                        with_patch(in->arena, release->version, ef_version_field(bounds.items[i], 2)));
    }
    for (size_t i = 0; i < tried.count; i++) {
        candidate->version = tried.items[i];
        if ((build->prerelease || ef_range_allows(build->versions, tried.items[i])) &&
            allows_version(in, candidate))
            return true;
    }
    return false;
}

static bool is_default(const lister *in, const ef_candidate *candidate)
{
    const ef_framework_build *build = candidate->option.build, *model = build->model ? build->model : build;
    const ef_platform *platform = in->solver->platform;
    const char *os = candidate->framework->default_os;
    if ((os && !ef_equal(os, platform->os)) || (ef_is_arm(platform) && !candidate->release->arm_default))
        return false;
    for (size_t i = 0; i < in->needs->list.count; i++) { /* the default index has no version with a tag */
        const ef_python_requirement *need = &in->needs->list.items[i].requirement;
        if (strchr(need->specifier, '+') &&
            ef_framework_owning(in->arena, in->solver->catalog, need->name) == candidate->framework)
            return !build->tag;
    }
    return !build->tag || (model->is_default && ef_equal(model->tag, build->tag));
}

static const char *python_words(ef_arena *arena, const char *span)
{
    const char *words = ef_replace(arena, span + strlen(">="), " <=", " to ");
    return strchr(words, ' ') ? words : ef_format(arena, "%s or later", words);
}

static const char *obstacle_of(const lister *in, const ef_candidate *candidate)
{
    const ef_solver *solver = in->solver;
    const ef_framework_build *build = candidate->option.build;
    const char *wanted = in->needs->wanted_python.text;
    if ((build->os && !ef_equal(build->os, solver->platform->os)) ||
        (ef_is_arm(solver->platform) && !build->arm_cubins.count))
        return ef_format(in->arena, "has no GPU build for %s", solver->platform->name);
    if (!candidate->python)
        return ef_format(in->arena, "needs Python %s, which the other packages do not support",
                         python_words(in->arena, ef_python_span(in->arena, candidate->release->python)));
    if (wanted && !ef_python_span(in->arena, ef_format(in->arena, "%s %s", candidate->python, wanted)))
        return ef_format(in->arena, "needs Python %s", python_words(in->arena, candidate->python));
    if (candidate->is_default || (candidate->index_path && !solver->own_index_only))
        return NULL;
    if (!candidate->index_path)
        return "is in no index that the catalog knows";
    return candidate->framework->default_os &&
                   !ef_equal(candidate->framework->default_os, solver->platform->os)
               ? "is only in the makers' index; the default index has a wheel for the CPU alone"
               : "is only in the makers' index";
}

static const ef_need *unmet_preference(const lister *in, const ef_candidate *candidate)
{
    for (size_t i = 0; i < in->needs->list.count; i++) {
        const ef_need *need = &in->needs->list.items[i];
        if (need->is_soft && ef_equal(need->requirement.name, candidate->framework->package) &&
            !ef_specifier_allows(in->arena, need->requirement.specifier, candidate->version))
            return need;
    }
    return NULL;
}

static void add_candidate(const lister *in, ef_candidate made, const char *named, ef_candidates *list)
{
    const ef_framework_build *build = made.option.build;
    if (!find_version(in, &made, named))
        return;
    made.option =
        ef_framework_option_of(in->solver, build, build->prerelease ? build->version : made.version);
    made.option.glibc = ef_is_windows(in->solver->platform)                          ? NULL
                        : ef_is_arm(in->solver->platform) && made.release->arm_glibc ? made.release->arm_glibc
                                                                                     : made.release->glibc;
    made.python =
        ef_python_span(in->arena, ef_format(in->arena, "%s %s", made.release->python, in->needs->python));
    made.index_path = ef_makers_path(in->arena, made.framework, build->tag, in->solver->platform->os);
    made.is_default = is_default(in, &made);
    made.obstacle = obstacle_of(in, &made);
    made.against = unmet_preference(in, &made);
    EF_PUSH(in->arena, list, memcpy(EF_NEW(in->arena, ef_candidate), &made, sizeof made));
}

/* A build that is newer than the catalog, or an extension's, may have no row for its release. It then has the
 * companions of the release before it in any later version, and any Python that is not too old for that. */
static const ef_framework_release *assumed_release(const lister *in, const ef_framework_build *build)
{
    const ef_table *releases = &in->solver->catalog->framework_releases;
    ef_framework_release *release = EF_NEW(in->arena, ef_framework_release);
    *release = (ef_framework_release){.version = "0", .python = "*"};
    for (size_t i = 0; i < releases->count; i++) {
        const ef_framework_release *earlier = releases->items[i];
        if (ef_equal(earlier->name, build->name) &&
            ef_version_compare(earlier->version, build->version) < 0 &&
            ef_version_compare(earlier->version, release->version) > 0)
            *release = *earlier;
    }
    ef_strings companions = {0};
    for (size_t i = 0; i < release->companions.count; i++)
        EF_PUSH(in->arena, &companions, ef_replace(in->arena, release->companions.items[i], "==", ">="));
    release->companions = companions;
    release->python = ef_format(in->arena, ">=%s", ef_range_anchor(in->arena, release->python));
    release->version = with_patch(in->arena, build->version, ef_version_field(build->version, 2));
    release->line = build->versions;
    release->row = (ef_row){0};
    return release;
}

static int newest_first(const void *a, const void *b)
{
    const ef_candidate *left = *(void *const *)a, *right = *(void *const *)b;
    int order = ef_version_compare(right->version, left->version);
    return order ? order : strcmp(left->option.label, right->option.label);
}

static const ef_framework_option *option_with(const ef_rule *rule, const ef_framework_build *build)
{
    for (size_t i = 0; i < rule->options.count; i++)
        if (rule->options.items[i].build == build)
            return &rule->options.items[i];
    return NULL;
}

ef_candidates ef_candidates_of(const ef_solver *solver, const ef_needs *needs,
                               const ef_framework_name *framework, const ef_rule *named)
{
    const ef_catalog *catalog = solver->catalog;
    const char *specifier = ef_needed_of(solver->arena, needs, framework->package);
    const lister in = {solver, solver->arena, needs, specifier ? specifier : ""};
    bool is_exact = named && ef_framework_has_version(named->text);
    ef_candidates list = {0};
    for (size_t i = 0; i < catalog->frameworks.count; i++) {
        const ef_framework_build *build = catalog->frameworks.items[i];
        const ef_framework_option *meant = is_exact ? option_with(named, build) : NULL;
        if (!ef_equal(build->name, framework->name) || (is_exact && !meant))
            continue;
        const char *version = meant ? meant->version : NULL;
        ef_candidate made = {{.build = build}, .framework = framework};
        for (size_t r = 0; r < catalog->framework_releases.count; r++) {
            const ef_framework_release *release = catalog->framework_releases.items[r];
            if (ef_equal(release->name, build->name) && (ef_range_allows(build->versions, release->version) ||
                                                         ef_range_allows(release->line, build->version))) {
                made.release = release;
                add_candidate(&in, made, version, &list);
            }
        }
        if (!made.release && (build->row.file || build->model)) {
            made.release = assumed_release(&in, build);
            add_candidate(&in, made, version, &list);
        }
    }
    EF_SORT(&list, newest_first);
    return list;
}
