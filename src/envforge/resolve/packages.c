#include "resolve/packages.h"

#include <string.h>

#include "base/quote.h"
#include "base/version.h"
#include "resolve/candidates.h"

typedef struct {
    ef_arena *arena;
    const ef_build_search *search;
    const ef_package_query *query;
    const ef_candidate *candidate;
    ef_package_build *build;
} describer;

static const char *any_patch_of(ef_arena *arena, const char *version)
{
    return ef_format(arena, "==%s.*", ef_release_line(arena, version));
}

/* A post-release and a pre-release are builds of their own, so no other patch may take their place. */
static void pin_framework(const describer *in, const ef_candidate *candidate, const char *extras)
{
    const ef_framework_build *row = candidate->option.build;
    bool is_post = row->tag && ef_starts_with(row->tag, "post");
    const char *version =
        is_post ? ef_tagged_version(in->arena, candidate->version, row->tag) : candidate->version;
    const char *named = in->search->named ? in->search->named->text : "";
    bool is_exact = is_post || row->prerelease || strstr(named, candidate->version) ||
                    ef_version_field_count(row->versions) > 2;
    ef_python_requirement pin = {candidate->framework->package, extras ? extras : "",
                                 .specifier = is_exact ? ef_format(in->arena, "==%s", version)
                                                       : any_patch_of(in->arena, version)};
    EF_PUSH(in->arena, &in->build->pins,
            (ef_package_pin){pin.name, version, ef_python_requirement_text(in->arena, &pin),
                             .from_index = !candidate->is_default});
}

static void pin_companions(const describer *in)
{
    const ef_candidate *candidate = in->candidate;
    ef_python_requirements companions = ef_parse_requirements(in->arena, &candidate->release->companions);
    for (size_t i = 0; i < companions.count; i++) {
        const ef_python_requirement *companion = &companions.items[i];
        const char *version = ef_companion_version(in->arena, candidate, companion);
        /* Nearly every detector needs the first, so it is what somebody who names no packages gets too. */
        if (ef_needed_of(in->arena, &in->search->needs, companion->name) ||
            (!i && !in->query->packages.count))
            EF_PUSH(
                in->arena, &in->build->pins,
                (ef_package_pin){companion->name, version,
                                 ef_format(in->arena, "%s%s", companion->name,
                                           version ? any_patch_of(in->arena, version) : companion->specifier),
                                 .from_index = !candidate->is_default});
    }
}

static void pin_needs(const describer *in, const ef_candidate *candidate)
{
    const ef_framework_release *release = candidate->release;
    ef_python_requirements needs = ef_parse_requirements(in->arena, &release->needs);
    for (size_t i = 0; i < needs.count; i++)
        EF_PUSH(in->arena, &in->build->pins,
                (ef_package_pin){needs.items[i].name, .requirement = release->needs.items[i],
                                 .needed_by = candidate->framework->package});
}

/* What a known package needs of its framework has chosen the build. Its other needs are limits that it does
 * not declare. */
static void pin_undeclared_needs(const describer *in)
{
    const ef_needs *needs = &in->search->needs;
    for (const ef_need *need = needs->list.items; need != needs->list.items + needs->list.count; need++)
        if (!need->is_users && !need->is_soft &&
            !ef_framework_owning(in->arena, in->search->solver->catalog, need->requirement.name))
            EF_PUSH(in->arena, &in->build->pins,
                    (ef_package_pin){need->requirement.name,
                                     .requirement = ef_python_requirement_text(in->arena, &need->requirement),
                                     .needed_by = need->origin});
}

/* An extra takes the newest cuDNN that there is, which may have dropped the GPU or the driver. */
static void limit_cudnn(const describer *in, const ef_choices *choices)
{
    const ef_solver *solver = in->search->solver;
    const ef_cudnn_build *newest = NULL, *unfit = NULL;
    for (size_t i = 0; i < choices->count; i++) {
        const ef_cudnn_build *cudnn = choices->items[i].cudnn;
        if (!ef_may_need_newer_driver(solver, &in->search->machines, cudnn) &&
            (!newest || ef_version_compare(cudnn->version, newest->version) > 0))
            newest = cudnn;
    }
    for (size_t i = 0; newest && i < solver->catalog->cudnn.count; i++) {
        const ef_cudnn_build *later = ef_cudnn_at(solver, i);
        if (ef_equal(later->build, newest->build) &&
            ef_version_field(later->version, 0) == ef_version_field(newest->version, 0) &&
            ef_version_compare(later->version, newest->version) > 0)
            unfit = later;
    }
    if (!unfit)
        return;
    const char *name = ef_format(in->arena, "nvidia-cudnn-cu%s", newest->build);
    EF_PUSH(in->arena, &in->build->pins,
            (ef_package_pin){name, .requirement = ef_format(in->arena, "%s<%s", name,
                                                            ef_version_cut(in->arena, unfit->version, 3))});
}

static bool shares_libraries(const ef_solver *solver, const ef_candidate *a, const ef_candidate *b)
{
    for (size_t word = 0; word < solver->words; word++)
        if (a->option.pairs[word] & b->option.pairs[word])
            return true;
    return false;
}

/* A second framework runs on the first one's libraries, so it needs a default build for the same ones. */
static void pin_partner(const describer *in, const ef_framework_name *framework, const ef_candidates *fitting)
{
    const char *wanted = in->query->python.text ? in->query->python.text : "";
    for (size_t i = 0; i < fitting->count; i++) {
        const ef_candidate *partner = fitting->items[i];
        const char *python = ef_format(in->arena, "%s %s", in->build->python, partner->python);
        if (partner->is_default && shares_libraries(in->search->solver, in->candidate, partner) &&
            ef_python_span(in->arena, ef_format(in->arena, "%s %s", python, wanted))) {
            in->build->python = ef_python_span(in->arena, python);
            pin_framework(in, partner, NULL);
            pin_needs(in, partner);
            return;
        }
    }
    EF_PUSH(in->arena, &in->build->warnings,
            ef_format(in->arena,
                      "no build of %s that fits runs on the CUDA and cuDNN of %s, so it may not use the GPU; "
                      "give it a project of its own",
                      framework->package, in->build->label));
}

static void add_word(const describer *in, ef_strings *words, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789=+-_./:";
    if (word[strspn(word, plain)])
        word = ef_is_windows(in->search->solver->platform)
                   ? ef_format(in->arena, "\"%s\"", ef_replace(in->arena, word, "\"", "'"))
                   : ef_quote_sh(in->arena, word);
    ef_add_unique(in->arena, words, word);
}

/* With the tag in the version, pip also replaces another build of the same release, such as the CPU's. */
static const char *exact_requirement(const describer *in, const ef_package_pin *pin, bool from_makers)
{
    const ef_candidate *candidate = in->candidate;
    const char *tagged = candidate->framework->tagged;
    bool has_tag = from_makers && tagged && ef_range_allows(tagged, candidate->option.version) &&
                   !ef_is_arm(in->search->solver->platform);
    if (!pin->version || ef_row_doubt(&candidate->release->row, "version", EF_LINUX))
        return pin->requirement;
    return ef_format(
        in->arena, "%.*s==%s", (int)strcspn(pin->requirement, "="), pin->requirement,
        ef_tagged_version(in->arena, pin->version, has_tag ? candidate->option.build->tag : NULL));
}

/* The makers' index has the first `own` pins, but few other packages. So those get a second command. */
static const char *install_command(const describer *in, size_t own)
{
    static const char pip[] = "python -m pip install ";
    const ef_package_build *build = in->build;
    ef_strings makers = {0}, others = {0}, pinned = {0}, commands = {0};
    for (size_t i = 0; i < build->pins.count; i++) {
        bool from_makers = build->makers_index && i < own;
        add_word(in, from_makers ? &makers : &others,
                 exact_requirement(in, &build->pins.items[i], from_makers));
        if (i < own || build->pins.items[i].version)
            EF_PUSH(in->arena, &pinned, build->pins.items[i].name);
    }
    for (size_t i = 0; i < in->search->needs.list.count; i++) {
        const ef_need *need = &in->search->needs.list.items[i];
        if (need->is_constraint && !ef_needed_of(in->arena, &in->search->needs, need->requirement.name))
            continue;
        if (need->is_users && !ef_contains(&pinned, need->requirement.name))
            add_word(in, &others, ef_python_requirement_text(in->arena, &need->requirement));
    }
    if (makers.count) {
        add_word(in, &makers, build->index_is_page ? "--find-links" : "--index-url");
        add_word(in, &makers, build->makers_index);
        EF_PUSH(in->arena, &commands, ef_format(in->arena, "%s%s", pip, ef_join(in->arena, &makers, " ")));
    }
    if (others.count)
        EF_PUSH(in->arena, &commands, ef_format(in->arena, "%s%s", pip, ef_join(in->arena, &others, " ")));
    return ef_join(in->arena, &commands, " && ");
}

/* Warns of the build's own defects, or else of those that a later release was passed over for. */
static const char *tell_defects(const describer *in)
{
    const ef_build_search *search = in->search;
    ef_strings defects = ef_candidate_defects(search->solver, &search->machines, in->candidate);
    const char *cause = NULL;
    for (size_t i = 0; !defects.count && i < search->fitting.count; i++) {
        const ef_candidate *later = search->fitting.items[i];
        if (ef_version_compare(later->version, in->candidate->version) > 0)
            defects = ef_candidate_defects(search->solver, &search->machines, later);
        cause = defects.count ? ef_format(in->arena, "%s has a known defect", later->option.label) : NULL;
    }
    if (!defects.count)
        defects = ef_defects_of_named_release(search);
    ef_add_all(in->arena, &in->build->warnings, &defects);
    return cause;
}

static const char *unmet_preference(const describer *in, const ef_candidate *candidate)
{
    const ef_need *need = candidate->against;
    return ef_format(in->arena, "%s is known to work only with %s%s", need->origin, need->requirement.name,
                     need->requirement.specifier);
}

static void give_reason(const describer *in)
{
    const ef_build_search *search = in->search;
    const char *cause = tell_defects(in),
               *specifier = ef_needed_of(in->arena, &search->needs, in->candidate->framework->package);
    if (in->candidate->against)
        EF_PUSH(in->arena, &in->build->warnings, unmet_preference(in, in->candidate));
    for (size_t i = 0; !cause && !in->candidate->against && i < search->fitting.count; i++)
        if (search->fitting.items[i]->against)
            cause = unmet_preference(in, search->fitting.items[i]);
    cause = cause ? cause : ef_why_not_newer(search, in->candidate);
    const char *reason =
        in->candidate != search->fitting.items[0]
            ? ef_format(in->arena, "fits too; the first choice is %s", search->fitting.items[0]->option.label)
        : search->named && ef_framework_has_version(search->named->text)
            ? "the best build of the release that is asked for"
        : search->solver->own_index_only ? "the newest release whose default build fits"
                                         : "the newest build that fits";
    if (specifier && strpbrk(ef_replace(in->arena, specifier, ">=", ""), "<="))
        reason = ef_format(in->arena, "%s, of %s%s", reason, in->candidate->framework->package, specifier);
    in->build->reason = cause && in->candidate == search->fitting.items[0]
                            ? ef_format(in->arena, "%s; %s", reason, cause)
                            : reason;
}

static void describe(const describer *in, const ef_candidates *partners)
{
    ef_solver *solver = in->search->solver;
    const ef_candidate *candidate = in->candidate;
    const ef_framework_build *row = candidate->option.build;
    const char *cuda = ef_built_with(in->arena, row), *path = candidate->index_path,
               *mirror = in->query->mirror;
    ef_package_build *build = in->build;
    *build = (ef_package_build){
        .is_assumed = row->row.assumption != NULL,
        .framework = row->name,
        .version = candidate->version,
        .build = row->tag ? row->tag : ef_format(in->arena, "cu%s", ef_replace(in->arena, cuda, ".", "")),
        .label = candidate->option.label,
        .cuda = cuda,
        .cudnn = row->cudnn[solver->os],
        .brings_cuda = candidate->release->brings_cuda,
        .is_default = candidate->is_default,
        .python = candidate->python};
    if (path && !solver->own_index_only) {
        build->makers_index =
            mirror ? ef_format(in->arena, "%s%s%s", mirror, ef_ends_with(mirror, "/") ? "" : "/", path)
                   : ef_makers_address(in->arena, solver->catalog, row->name, path);
        build->index_is_page = ef_is_page_of_links(path);
    }
    build->index = candidate->is_default ? NULL : build->makers_index;
    build->index_path = candidate->is_default ? NULL : path;

    pin_framework(in, candidate, candidate->release->extras);
    pin_companions(in);
    size_t own = build->pins.count;
    pin_needs(in, candidate);
    pin_undeclared_needs(in);
    if (candidate->release->extras) {
        ef_constraints all = ef_with_candidate(solver, &in->search->machines, candidate);
        ef_choices choices = ef_ranked_choices(solver, &all);
        limit_cudnn(in, &choices);
    }
    for (size_t i = 1; i < in->search->needs.frameworks.count; i++)
        pin_partner(in, in->search->needs.frameworks.items[i], &partners[i]);
    build->install = install_command(in, own);
    give_reason(in);
}

bool ef_choose_builds(ef_arena *arena, const ef_catalog *catalog, const ef_package_query *query,
                      ef_package_builds *builds, ef_error *err)
{
    ef_request request = *query->request;
    request.packages = query->packages;
    request.python = query->python;
    ef_solver *solver = ef_solver_new(arena, ef_catalog_for(arena, catalog, &request), request.platform);
    solver->own_index_only = !query->makers_index;
    ef_build_search search;
    *builds = (ef_package_builds){0};
    if (!ef_search_builds(solver, &request, &search, err))
        return false;
    ef_candidates *partners = ef_alloc(arena, search.needs.frameworks.count, sizeof *partners);
    for (size_t i = 1; i < search.needs.frameworks.count; i++) {
        ef_candidates all = ef_candidates_of(solver, &search.needs, search.needs.frameworks.items[i], NULL);
        partners[i] = ef_fitting_candidates(solver, &search.machines, &all);
    }
    for (size_t i = 0; i < search.fitting.count; i++) {
        ef_package_build build;
        describe(&(describer){arena, &search, query, search.fitting.items[i], &build}, partners);
        EF_PUSH(arena, builds, build);
    }
    return true;
}
