/* Says why builds were passed over, and what would make one fit. */
#include <string.h>

#include "base/version.h"
#include "resolve/candidates.h"

enum { MOST_RELEASES = 3 };

static bool fits_without(const ef_build_search *search, const ef_constraints *all, const ef_rule *rule)
{
    ef_constraints rest = ef_without(search->solver->arena, all, rule);
    return ef_fit(search->solver, &rest);
}

static const char *driver_obstacle(const ef_build_search *search, const ef_constraints *all,
                                   const ef_rule *driver)
{
    ef_solver *solver = search->solver;
    const char *floor = NULL;
    fits_without(search, all, driver);
    for (size_t i = 0; i < solver->catalog->pairs.count; i++)
        if (ef_pair_in(solver->fitting, i) &&
            (!floor || ef_version_compare(ef_pair_floor(solver, i), floor) < 0))
            floor = ef_pair_floor(solver, i);
    return ef_reaches(driver->text, floor)
               ? ef_format(solver->arena, "has only PTX for the GPU, which driver %s cannot compile",
                           driver->text)
               : ef_format(solver->arena, "needs driver %s", floor);
}

/* What rules a candidate out, to follow its name. NULL if it fits. */
static const char *obstacle_to(const ef_build_search *search, const ef_candidate *candidate)
{
    ef_solver *solver = search->solver;
    const ef_framework_build *build = candidate->option.build;
    const ef_constraint *driver = ef_constraint_of(&search->machines, EF_REQUIRE_DRIVER);
    ef_constraints gpus = ef_without(solver->arena, &search->machines, driver ? driver->rule : NULL);
    const ef_rule *gpu = ef_gpu_without_code(&candidate->option, &gpus);
    if (gpu)
        return ef_format(solver->arena, "has no code for %s", ef_rule_subject(solver->arena, gpu));
    ef_candidate unhindered = *candidate;
    unhindered.obstacle = NULL;
    ef_constraints all = ef_with_candidate(solver, &search->machines, &unhindered);
    if (ef_fit(solver, &all) || (candidate->obstacle && strstr(candidate->obstacle, solver->platform->name)))
        return candidate->obstacle;
    if (driver && fits_without(search, &all, driver->rule))
        return driver_obstacle(search, &all, driver->rule);
    const ef_constraint *glibc = ef_constraint_of(&all, EF_REQUIRE_GLIBC);
    if (!ef_reaches(glibc->rule->text, candidate->option.glibc))
        return ef_format(solver->arena, "needs glibc %s", candidate->option.glibc);
    const char *culprit = "the other requirements";
    for (size_t i = 0; i < search->machines.count; i++) {
        ef_constraint pair[] = {search->machines.items[i], all.items[all.count - 1]};
        if (!ef_fit(solver, &(ef_constraints){pair, EF_COUNT(pair), 0})) {
            culprit = ef_rule_subject(solver->arena, pair[0].rule);
            break;
        }
    }
    const char *cudnn = build->cudnn[solver->os];
    return ef_format(solver->arena, "is for CUDA %s%s%s, which does not fit %s",
                     ef_built_with(solver->arena, build), cudnn ? " and cuDNN " : "", cudnn ? cudnn : "",
                     culprit);
}

/* One sentence for a release whose builds all fail alike, and else one for each build. None if a build fits.
 */
static ef_strings describe_release(const ef_build_search *search, const char *version)
{
    ef_arena *arena = search->solver->arena;
    ef_strings sentences = {0}, obstacles = {0};
    const char *name = search->needs.frameworks.items[0]->name;
    for (size_t i = 0; i < search->all.count; i++) {
        const ef_candidate *candidate = search->all.items[i];
        bool is_elsewhere = candidate->option.build->tag && !candidate->index_path && !search->named;
        if (!ef_equal(candidate->version, version) || is_elsewhere)
            continue;
        const char *obstacle = obstacle_to(search, candidate);
        if (!obstacle)
            return (ef_strings){0};
        ef_add_unique(arena, &obstacles, obstacle);
        EF_PUSH(arena, &sentences, ef_format(arena, "%s %s", candidate->option.label, obstacle));
    }
    if (obstacles.count == 1 && sentences.count > 1) {
        sentences.items[0] = ef_format(arena, "%s %s %s", name, version, obstacles.items[0]);
        sentences.count = 1;
    }
    return sentences;
}

const char *ef_why_not_newer(const ef_build_search *search, const ef_candidate *candidate)
{
    const char *next = NULL;
    for (size_t i = 0; i < search->all.count; i++)
        if (ef_version_compare(search->all.items[i]->version, candidate->version) > 0)
            next = search->all.items[i]->version;
    ef_strings sentences = next ? describe_release(search, next) : (ef_strings){0};
    return sentences.count ? ef_join_and(search->solver->arena, &sentences) : NULL;
}

ef_strings ef_defects_of_named_release(const ef_build_search *search)
{
    const ef_candidates *all = &search->all;
    ef_strings defects = {0};
    bool is_one_release = all->count && ef_equal(all->items[0]->version, all->items[all->count - 1]->version);
    for (size_t i = is_one_release ? all->count : 0; i-- && !defects.count;)
        defects = ef_candidate_defects(search->solver, &search->machines, all->items[i]);
    return defects;
}

/* The build that the search would find with other needs, or NULL. */
static const ef_candidate *best_with(const ef_build_search *search, const ef_needs *needs,
                                     const ef_rule *named)
{
    ef_candidates all = ef_candidates_of(search->solver, needs, needs->frameworks.items[0], named);
    ef_candidates fitting = ef_fitting_candidates(search->solver, &search->machines, &all);
    return fitting.count ? fitting.items[0] : NULL;
}

static void try_makers_index(const ef_build_search *search, ef_strings *remedies)
{
    ef_solver *solver = search->solver;
    if (!solver->own_index_only)
        return;
    solver->own_index_only = false;
    const ef_candidate *found = best_with(search, &search->needs, search->named);
    solver->own_index_only = true;
    if (found)
        EF_PUSH(solver->arena, remedies,
                ef_format(solver->arena,
                          "add the source \"framework\", the makers' index or a mirror of it, which has %s",
                          found->option.label));
}

static void try_other_python(const ef_build_search *search, ef_strings *remedies)
{
    ef_needs needs = search->needs;
    needs.wanted_python.text = NULL;
    const ef_candidate *found =
        search->needs.wanted_python.text ? best_with(search, &needs, search->named) : NULL;
    if (found)
        EF_PUSH(search->solver->arena, remedies,
                ef_format(search->solver->arena, "ask for Python \"%s\", which %s supports", found->python,
                          found->option.label));
}

static void try_other_release(const ef_build_search *search, ef_strings *remedies)
{
    const ef_solver *solver = search->solver;
    const ef_framework_name *framework = search->needs.frameworks.items[0];
    ef_needs needs = search->needs;
    memset(&needs.list, 0, sizeof needs.list);
    for (size_t i = 0; i < search->needs.list.count; i++) {
        ef_need need = search->needs.list.items[i];
        bool is_asked = need.is_users || ef_equal(need.origin, search->request->framework.origin);
        if (is_asked &&
            ef_framework_owning(solver->arena, solver->catalog, need.requirement.name) == framework)
            need.requirement.specifier = "";
        EF_PUSH(solver->arena, &needs.list, need);
    }
    const ef_candidate *found = best_with(search, &needs, NULL);
    if (found)
        EF_PUSH(solver->arena, remedies,
                ef_format(solver->arena, "ask for no version of %s%s, which gives %s", framework->package,
                          found->release->companions.count ? " or its companions" : "", found->option.label));
}

/* The glibc is the user's to state, and the default is that of an old system. */
static void try_newer_glibc(const ef_build_search *search, ef_strings *remedies)
{
    ef_solver *solver = search->solver;
    const ef_rule *glibc = ef_constraint_of(&search->machines, EF_REQUIRE_GLIBC)->rule;
    for (size_t i = 0; i < search->all.count; i++) {
        const ef_candidate *candidate = search->all.items[i];
        ef_constraints all = ef_with_candidate(solver, &search->machines, candidate);
        if (candidate->obstacle || ef_reaches(glibc->text, candidate->option.glibc) ||
            !fits_without(search, &all, glibc))
            continue;
        EF_PUSH(
            solver->arena, remedies,
            ef_format(
                solver->arena,
                "set \"glibc\": \"%s\" in the manifest if `ldd --version` shows that or more, which gives %s",
                candidate->option.glibc, candidate->option.label));
        return;
    }
}

/* A change to the driver, the GPUs or CUDA. Dropping the framework is no remedy for somebody who needs it. */
static void try_other_machines(const ef_build_search *search, ef_strings *remedies)
{
    ef_solver *solver = search->solver;
    ef_constraints all = ef_without(solver->arena, &search->machines, NULL);
    const ef_rule *rule =
        ef_rule_of_candidates(solver, search->needs.frameworks.items[0]->name, &search->all);
    EF_PUSH(solver->arena, &all, (ef_constraint){rule, .origin = ""});
    ef_strings found = rule->options.count ? ef_remedies(solver, &all, &search->machines) : (ef_strings){0};
    for (size_t i = 0; i < found.count; i++)
        if (!strstr(found.items[i], EF_NO_FRAMEWORK))
            EF_PUSH(solver->arena, remedies, found.items[i]);
}

static ef_strings describe_needs(const ef_build_search *search)
{
    const ef_solver *solver = search->solver;
    ef_strings lines = {0};
    if (search->named && ef_framework_has_version(search->named->text))
        EF_PUSH(solver->arena, &lines,
                ef_format(solver->arena, "%s: %s is asked for", search->request->framework.origin,
                          search->named->text));
    for (size_t i = 0; i < search->needs.list.count; i++) {
        const ef_need *need = &search->needs.list.items[i];
        if (!need->is_soft && *need->requirement.specifier &&
            ef_framework_owning(solver->arena, solver->catalog, need->requirement.name) ==
                search->needs.frameworks.items[0])
            EF_PUSH(solver->arena, &lines,
                    ef_format(solver->arena, "%s: %s%s is asked for", need->origin, need->requirement.name,
                              need->requirement.specifier));
    }
    return lines;
}

/* The framework's own versions may have builds, and only those of a companion not go with them. */
static const char *why_none_is_listed(const ef_build_search *search)
{
    const ef_solver *solver = search->solver;
    const ef_framework_name *framework = search->needs.frameworks.items[0];
    ef_needs own = search->needs;
    memset(&own.list, 0, sizeof own.list);
    for (size_t i = 0; i < search->needs.list.count; i++)
        if (ef_equal(search->needs.list.items[i].requirement.name, framework->package))
            EF_PUSH(solver->arena, &own.list, search->needs.list.items[i]);
    ef_candidates all = ef_candidates_of(solver, &own, framework, search->named);
    ef_python_requirements companions =
        all.count ? ef_parse_requirements(solver->arena, &all.items[0]->release->companions)
                  : (ef_python_requirements){0};
    ef_strings names = {0};
    for (const ef_python_requirement *one = companions.items; one != companions.items + companions.count;
         one++) {
        const char *version = ef_companion_version(solver->arena, all.items[0], one);
        if (version && ef_needed_of(solver->arena, &search->needs, one->name))
            EF_PUSH(solver->arena, &names, ef_format(solver->arena, "%s %s", one->name, version));
    }
    return names.count ? ef_format(solver->arena, "%s %s goes with %s", framework->package,
                                   all.items[0]->version, ef_join(solver->arena, &names, " and "))
                       : "the catalog has no such build for a GPU";
}

bool ef_fail_no_build(const ef_build_search *search, ef_error *err)
{
    ef_solver *solver = search->solver;
    ef_arena *arena = solver->arena;
    const char *variant = search->request->variant, *package = search->needs.frameworks.items[0]->package;
    if (solver->catalog->is_for_jetson) {
        ef_fail(err, EF_NO_FIT,
                "a Jetson needs a build of %s for its JetPack, and no index in the catalog has one", package);
        return ef_hint(
            err,
            "name NVIDIA's wheel for the JetPack among the packages, as \"%s @ ADDRESS\"; `envforge resolve "
            "--gpu BOARD --framework %s` names the JetPack with its CUDA and cuDNN",
            package, package);
    }
    if (!ef_fit(solver, &search->machines))
        return ef_fail_conflict(solver, &search->machines, variant, err);

    ef_strings lines = describe_needs(search), versions = {0}, remedies = {0};
    for (size_t i = 0; i < search->all.count && versions.count < MOST_RELEASES; i++)
        ef_add_unique(arena, &versions, search->all.items[i]->version);
    for (size_t i = 0; i < versions.count; i++) {
        ef_strings sentences = describe_release(search, versions.items[i]);
        ef_add_all(arena, &lines, &sentences);
    }
    if (!versions.count)
        EF_PUSH(arena, &lines, why_none_is_listed(search));
    else if (!ef_contains(&versions, search->all.items[search->all.count - 1]->version))
        EF_PUSH(arena, &lines, "no earlier release fits either");
    ef_strings defects = ef_defects_of_named_release(search);
    ef_add_all(arena, &lines, &defects);
    ef_fail(err, EF_NO_FIT, "no build of %s fits %s%s%s\n  %s", package, solver->platform->name,
            variant ? ", variant " : "", variant ? variant : "", ef_join(arena, &lines, "\n  "));

    try_makers_index(search, &remedies);
    try_other_python(search, &remedies);
    try_other_release(search, &remedies);
    try_newer_glibc(search, &remedies);
    try_other_machines(search, &remedies);
    return ef_hint_remedies(
        arena, &remedies,
        "no single change helps; `envforge resolve` with fewer requirements shows what fits", err);
}
