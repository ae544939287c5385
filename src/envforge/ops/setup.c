#include "ops/setup.h"

#include "build/build.h"
#include "ops/init.h"
#include "ops/lock.h"
#include "ops/packages.h"

/* Rejects a broken driver before gigabytes are downloaded. */
static bool require_working_driver(ef_project *p)
{
    const ef_graphics *graphics = ef_project_graphics(p);
    if (!graphics->problem)
        return true;
    ef_fail(p->err, EF_FAULT, "%s is present, but %s", graphics->gpus.items[0].name, graphics->problem);
    return ef_hint(p->err, "%s", graphics->remedy);
}

static bool require_trainer(ef_project *p)
{
    for (size_t i = 0; i < p->manifest->requests.count; i++)
        if (p->manifest->requests.items[i].trainer || p->manifest->requests.items[i].has_venv)
            return true;
    ef_fail(p->err, EF_BAD_INPUT, "setup verifies by training, and the manifest says \"trainer\": false");
    return ef_hint(p->err, "with such a manifest, use `envforge sync` and `envforge stage PROGRAM` instead");
}

static bool open_project(ef_project *p, const ef_manifest_options *o)
{
    return ef_project_load(p) && ef_require_agreement(p, o) && require_trainer(p) &&
           ef_project_approve(p, EF_RUNS_SOURCES | EF_RUNS_VERIFY) && require_working_driver(p);
}

static bool create_project(ef_project *p, const ef_manifest_options *o)
{
    if (!ef_project_load_catalog(p) || !require_working_driver(p))
        return false;
    ef_init_options init = {.manifest = *o};
    /* Whichever GPUs are named, the result must run with this machine's driver. */
    if (!o->driver && !o->selection.platforms.count && ef_project_graphics(p)->gpus.count)
        init.manifest.driver = ef_project_graphics(p)->driver;
    /* The manifest is read back from its file, so that messages can name its lines. */
    return ef_op_init(p, &init, &(const char *){NULL}) && ef_project_load(p);
}

bool ef_op_setup(ef_project *p, const ef_setup_options *o, ef_setup_result *result)
{
    ef_environment env;
    *result = (ef_setup_result){0};
    /* --locked creates no project, so it can only mean the one that holds this folder. */
    if (p->policy.locked && !ef_project_find_root(p))
        return false;
    ef_manifest_options asked = o->manifest;
    if (!ef_take_package_files(p, &asked, false) ||
        !(p->has_manifest || p->policy.locked ? open_project(p, &asked) : create_project(p, &asked)) ||
        !ef_ensure_lock(p) || !ef_choose_environment(p, &o->manifest.selection, &env) ||
        !ef_require_fit(p, env.target) ||
        ((env.target->trainer || !env.target->python) && !ef_can_build(env.target, p->err)))
        return false;
    if (!p->lock_is_new)
        ef_report(EF_STEP, "Using CUDA %s and cuDNN %s, as " EF_LOCK_FILE " pins them", env.target->cuda,
                  env.target->cudnn);
    /* Without the trainer, verifying syncs the environment. */
    bool builds = env.target->trainer || !env.target->python;
    if (!ef_workspace_claim(p->arena, p->root, p->err) ||
        (builds && !ef_build_trainer(p, &env, NULL, o->verify.repair, &result->built)))
        return false;
    bool verified = ef_verify_environment(p, &env, &o->verify, &result->verified);
    ef_remember_variant(p, &o->manifest.selection, env.target);
    return verified;
}
