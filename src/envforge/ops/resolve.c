#include "ops/resolve.h"

#include "ops/lock.h"
#include "ops/machines.h"
#include "ops/packages.h"
#include "os/os.h"

static bool stand_in_manifest(ef_project *p, const ef_manifest_options *o)
{
    ef_platforms platforms;
    ef_machine machine = {.gpus = o->gpus};
    if (!ef_platforms_of_options(p, o, &platforms) || (!machine.gpus.count && !ef_this_machine(p, &machine)))
        return false;
    ef_strings names = {0};
    for (size_t i = 0; i < platforms.count; i++)
        ef_add_unique(p->arena, &names, platforms.items[i]->name);
    cJSON *json = ef_json_object(p->arena);
    ef_json_add_strings(json, "platforms", &names);
    ef_json_add_strings(json, "gpus", &machine.gpus);
    ef_json_add_if_set(json, "driver", o->selection.platforms.count ? NULL : machine.driver);
    p->manifest = ef_manifest_from_json(p->arena, json, o->gpus.count ? "--gpu" : machine.name, p->err);
    return p->manifest != NULL;
}

static bool find_requests(ef_project *p, const ef_manifest_options *o, ef_requests *requests)
{
    /* Without options the question is about the project, also when a build asks from a folder inside it. */
    if (!ef_has_requirements(o) && !ef_project_find_root(p))
        return false;
    if (!ef_project_load_if_present(p) || (!p->has_manifest && !stand_in_manifest(p, o)) ||
        !ef_select_requests(p, &o->selection, requests))
        return false;
    for (size_t i = 0; i < requests->count; i++)
        ef_override_request(p->arena, o, &requests->items[i]);
    return true;
}

static bool solve(ef_project *p, const ef_request *request, ef_solution *solution)
{
    ef_choices choices;
    if (!ef_resolve(p->arena, p->catalog, request, &choices, p->err))
        return false;
    *solution = ef_solve(p->arena, p->catalog, request, choices.items[0]);
    return true;
}

/* A manifest's sources say which indexes its packages may come from. "framework" alone installs nothing. */
static ef_package_query query_of(const ef_project *p, const ef_request *request)
{
    const ef_source_spec *makers = ef_manifest_source(p->manifest, "framework");
    bool is_limited =
        request->packages.count && (p->manifest->sources.count || ef_json_get(p->manifest->json, "packages"));
    return (ef_package_query){request, request->packages, request->python, makers || !is_limited,
                              makers ? makers->url : NULL};
}

/* A "framework" alone is served even where no index is known to have its build, as on a Jetson. */
static bool solve_with_build(ef_project *p, ef_resolved *resolved)
{
    ef_request request = resolved->request;
    ef_package_query query = query_of(p, &request);
    ef_package_builds builds = {0};
    ef_error ignored;
    bool needs_build = request.packages.count || request.python.text;
    if (!ef_choose_builds(p->arena, p->catalog, &query, &builds, needs_build ? p->err : &ignored) &&
        needs_build)
        return false;
    if (builds.count) {
        if (request.constraints.count)
            EF_PUSH(
                p->arena, &builds.items->warnings,
                "the command limits only the packages that it names; give pip the constraints too, with -c");
        resolved->build = builds.items;
        request.framework = (ef_requirement){builds.items[0].label, "the packages"};
    }
    return solve(p, &request, &resolved->solution);
}

/* The answer does not depend on the lock, so one that cannot be read is no error. */
static const ef_lock *lock_to_show(ef_project *p)
{
    const char *path = ef_project_path(p, EF_LOCK_FILE);
    if (!p->has_manifest || ef_stat(path).kind == EF_ABSENT)
        return NULL;
    ef_error unreadable;
    const ef_lock *lock = ef_lock_load(p->arena, path, &unreadable);
    if (!lock)
        ef_report(EF_WARNING, "the locked versions are not shown: %s", unreadable.message);
    return lock;
}

bool ef_op_resolve(ef_project *p, const ef_manifest_options *o, ef_resolved_list *result)
{
    ef_requests requests;
    *result = (ef_resolved_list){0};
    ef_manifest_options asked = *o;
    if (!ef_take_package_files(p, &asked, true) || !find_requests(p, &asked, &requests))
        return false;
    const ef_lock *lock = lock_to_show(p);
    for (size_t i = 0; i < requests.count; i++) {
        const ef_request *request = &requests.items[i];
        ef_resolved resolved = {*request,
                                .locked = ef_lock_target(lock, request->platform, request->variant)};
        if (!solve_with_build(p, &resolved))
            return requests.count > 1 &&
                   ef_context(p->err, "%s",
                              ef_format_target_name(p->arena, request->platform, request->variant));
        EF_PUSH(p->arena, result, resolved);
    }
    return true;
}

bool ef_op_gencode(ef_project *p, const ef_manifest_options *o, ef_target *flags)
{
    ef_requests requests, here = {0};
    if (!find_requests(p, o, &requests))
        return false;
    for (size_t i = 0; i < requests.count; i++)
        if (requests.count == 1 || o->selection.platforms.count ||
            requests.items[i].platform == ef_platform_here())
            EF_PUSH(p->arena, &here, requests.items[i]);
    if (here.count != 1) {
        ef_fail(p->err, EF_BAD_INPUT,
                "the project has several platforms or variants, each with its own flags");
        return ef_hint(p->err, "choose one with --platform or --variant");
    }
    if (p->policy.locked && !ef_require_lock(p))
        return false;
    /* The lock comes first, because the sources may have led it to another release than the catalog's best.
     */
    const char *fault = "";
    bool from_lock = p->has_manifest && !ef_has_requirements(o);
    if (from_lock && !ef_load_lock(p, &fault))
        return false;
    ef_solution solution;
    if (from_lock && !fault)
        *flags = *ef_lock_target(p->lock, here.items[0].platform, here.items[0].variant);
    else if (solve(p, &here.items[0], &solution))
        *flags = (ef_target){.cuda = solution.choice.cuda->version,
                             .cubins = solution.cubins,
                             .ptx = solution.ptx,
                             .gencode = solution.gencode};
    else
        return false;
    return true;
}
