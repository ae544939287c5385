/* The builds that a request leaves open, because it names packages, a bare framework or a range. They become
 * the options of one framework rule, so that conflicts, remedies and fleets treat them as they do a named
 * build. */
#ifndef EF_RESOLVE_CANDIDATES_H
#define EF_RESOLVE_CANDIDATES_H

#include "catalog/framework.h"
#include "resolve/solver.h"

/* ---- needs.c ---- */

typedef struct {
    ef_python_requirement requirement;
    const char *origin;     /* "--package", or the package that needs it */
    bool is_users, is_soft; /* a soft one only ranks the builds */
    bool is_constraint;     /* it counts only if something else needs the package */
} ef_need;

/* What a request's packages ask for on its platform, with what the catalog knows them to need. */
typedef struct {
    EF_LIST(ef_need) list;
    EF_LIST(const ef_framework_name *) frameworks; /* the one that decides CUDA first */
    const char *python;                            /* the range that the known packages support */
    ef_requirement wanted_python;
    ef_strings notes;
} ef_needs;

bool ef_needs_read(ef_arena *arena, const ef_catalog *catalog, const ef_request *request, ef_needs *needs,
                   ef_error *err);

/* The specifiers of all that is needed of a package, joined; NULL if nothing needs it. */
const char *ef_needed_of(ef_arena *arena, const ef_needs *needs, const char *package);

/* Adds rows for a release that is needed, and that is newer than the catalog. */
const ef_catalog *ef_catalog_with_needs(ef_arena *arena, const ef_catalog *catalog,
                                        const ef_request *request);

/* The versions that meet every term, as ">=3.10 <=3.14". NULL if there are none. */
const char *ef_python_span(ef_arena *arena, const char *range);

/* ---- candidates.c ---- */

typedef struct ef_candidate {
    ef_framework_option option;
    const ef_framework_name *framework;
    const ef_framework_release *release;
    const char *version;    /* as pip writes it, without a tag */
    const char *python;     /* the range that the build and the packages support */
    const char *index_path; /* NULL if no index of the makers' has it */
    bool is_default;
    const char *obstacle;   /* what rules it out on any machine, to follow its name; or NULL */
    const ef_need *against; /* a soft need that it does not meet, or NULL */
} ef_candidate;

typedef EF_LIST(const ef_candidate *) ef_candidates;

/* Every build of a framework that the needs allow, newest first. `named` is the rule of the request's own
 * "framework", or NULL. */
ef_candidates ef_candidates_of(const ef_solver *solver, const ef_needs *needs,
                               const ef_framework_name *framework, const ef_rule *named);

/* The companion's release that goes with the candidate, or NULL where any later one serves too. */
const char *ef_companion_version(ef_arena *arena, const ef_candidate *candidate,
                                 const ef_python_requirement *companion);

/* ---- preference.c ---- */

/* A rule that allows the candidates without an obstacle, in their order. */
const ef_rule *ef_rule_of_candidates(const ef_solver *solver, const char *text,
                                     const ef_candidates *candidates);

/* The candidates that fit, best first. `machines` holds no framework. */
ef_candidates ef_fitting_candidates(ef_solver *solver, const ef_constraints *machines,
                                    const ef_candidates *candidates);

/* What is known to go wrong with the candidate on these GPUs, as whole sentences. */
ef_strings ef_candidate_defects(const ef_solver *solver, const ef_constraints *machines,
                                const ef_candidate *candidate);

/* The machines' constraints with that of one build. */
ef_constraints ef_with_candidate(const ef_solver *solver, const ef_constraints *machines,
                                 const ef_candidate *candidate);

/* ---- refusal.c ---- */

/* One choice of builds, with all that it was made from. */
typedef struct {
    ef_solver *solver;
    const ef_request *request;
    ef_needs needs;
    const ef_rule *named;
    ef_constraints machines;
    ef_candidates all, fitting;
} ef_build_search;

/* Why the builds of the release after the candidate's do not fit, or NULL if there is none. */
const char *ef_why_not_newer(const ef_build_search *search, const ef_candidate *candidate);

/* Somebody who asks for one release is told of a defect in any of its builds, whether that one fits or not.
 */
ef_strings ef_defects_of_named_release(const ef_build_search *search);

/* For a search that found nothing: fails with what rules out each build, and with remedies that were tried.
 */
bool ef_fail_no_build(const ef_build_search *search, ef_error *err);

/* ---- preference.c ---- */

/* Fills in the search. `fitting` is empty if the request needs no framework; with none that fits, it fails.
 */
bool ef_search_builds(ef_solver *solver, const ef_request *request, ef_build_search *search, ef_error *err);

#endif
