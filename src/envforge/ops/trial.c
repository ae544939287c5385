#include "ops/trial.h"

#include <string.h>

#include "base/path.h"
#include "base/version.h"
#include "catalog/framework.h"
#include "ops/lock.h"
#include "ops/sync.h"
#include "ops/trial_programs.h"
#include "project/manifest_values.h"
#include "python/pin.h"
#include "source/freshness.h"
#include "source/pin.h"
#include "stage/shell.h"
#include "store/inventory.h"
#include "store/projects.h"

/* A lock that is missing or stale is made in memory only. */
static bool load_lock(ef_project *p)
{
    const char *fault;
    if (p->policy.locked)
        return ef_require_lock(p);
    p->on_pinned = NULL;
    return ef_load_lock(p, &fault) && (!fault || ef_pin_project(p));
}

bool ef_installs_framework(const ef_trial_plan *plan)
{
    return plan->locked.target->python && plan->locked.target->python->framework;
}

static ef_requirements with_any_framework(ef_project *p, const ef_requirements *given)
{
    ef_requirements packages = {0};
    for (size_t i = 0; i < given->count; i++) {
        ef_requirement one = given->items[i];
        ef_python_requirement parsed;
        if (ef_python_requirement_parse(p->arena, one.text, &parsed) &&
            ef_framework_owning(p->arena, p->catalog, parsed.name)) {
            parsed.specifier = "";
            parsed.url = NULL;
            one.text = ef_python_requirement_text(p->arena, &parsed);
        }
        EF_PUSH(p->arena, &packages, one);
    }
    return packages;
}

void ef_unpin_framework(ef_project *p, ef_request *request)
{
    request->packages = with_any_framework(p, &request->packages);
    request->constraints = with_any_framework(p, &request->constraints);
    request->cuda = request->cudnn = request->framework = (ef_requirement){0};
}

/* A version or a range alone is one of the project's own framework. */
static bool name_framework(ef_project *p, ef_trial_plan *plan)
{
    const char *own = plan->locked.target->python->framework;
    ef_requirement *wish = &plan->request.framework;
    if (wish->text[0] && strchr("0123456789=<>~!", wish->text[0]))
        wish->text = ef_format(p->arena, "%s %s", own, wish->text);
    if (!ef_requirement_normalise(p->arena, EF_REQUIRE_FRAMEWORK, wish, p->err))
        return false;
    const char *name = ef_copy_n(p->arena, wish->text, strcspn(wish->text, " "));
    const ef_framework_name *named = ef_framework_find(p->catalog, name);
    if (!named || ef_equal(named->name, own))
        return true;
    ef_fail(p->err, EF_BAD_INPUT, "--framework names %s, and the project's packages run on %s", named->name,
            own);
    return ef_hint(p->err, "name a version of %s", own);
}

bool ef_plan_trials(ef_project *p, const ef_manifest_options *o, const ef_strings *argv, ef_trial_plan *plan)
{
    *plan = (ef_trial_plan){.argv = *argv};
    if (!ef_project_load(p) || !ef_project_approve(p, EF_RUNS_SOURCES) || !ef_project_sources(p) ||
        !load_lock(p) || !ef_choose_environment(p, &o->selection, &plan->locked))
        return false;
    ef_store_hold(p->arena, &p->store);
    ef_request *request = &plan->request;
    *request = *ef_project_request(p, plan->locked.target);
    if (o->framework && ef_installs_framework(plan))
        ef_unpin_framework(p, request);
    if (o->framework && !ef_installs_framework(plan)) {
        request->cuda = request->cudnn = (ef_requirement){0};
        ef_report(
            EF_WARNING,
            "--framework only chooses the CUDA and cuDNN that %s was built for. It does not install that "
            "framework, so the command uses whichever one it finds",
            o->framework);
    } else {
        plan->pins =
            ef_lock_sound_pins(p->arena, &(ef_lock_context){p->manifest, p->catalog, p->root}, p->lock);
    }
    ef_override_request(p->arena, o, request);
    if (o->framework && ef_installs_framework(plan) && !name_framework(p, plan))
        return false;
    const ef_graphics *graphics = ef_project_graphics(p);
    if (!request->driver.text && graphics->gpus.count)
        request->driver = (ef_requirement){graphics->driver, "this machine"};
    ef_require_imports(p, plan);
    return true;
}

const char *ef_installed_build(ef_arena *arena, const ef_target *target)
{
    const ef_python_lock *python = target->python;
    return python && python->framework
               ? ef_format(arena, "%s %s%s%s", python->framework, python->framework_version,
                           strstr(python->framework_version, python->build) ? "" : "+",
                           strstr(python->framework_version, python->build) ? "" : python->build)
               : NULL;
}

static const char *title_of(ef_arena *arena, const ef_target *target)
{
    const char *framework = ef_installed_build(arena, target);
    return ef_format(arena, "%s%sCUDA %s with cuDNN %s", framework ? framework : "", framework ? ", on " : "",
                     target->cuda, target->cudnn);
}

const char *ef_trials_folder(ef_arena *arena, const ef_environment *locked)
{
    return ef_path(arena, ef_path_parent(arena, locked->workspace.prefix), EF_TRIALS_FOLDER);
}

static const char *identity_of(ef_arena *arena, const ef_target *target)
{
    ef_buffer text = {0};
    ef_digest archives = ef_archives_digest(target);
    ef_append_format(arena, &text, "%s %s", archives.hex, ef_join(arena, &target->gencode, " "));
    if (target->python)
        ef_append_format(arena, &text, " %s", target->python->version);
    for (size_t i = 0; target->python && i < target->python->packages.count; i++)
        ef_append_format(arena, &text, " %s", target->python->packages.items[i].path);
    return text.data;
}

bool ef_pin_trial(ef_project *p, const ef_trial_plan *plan, const ef_request *request, ef_trial *trial)
{
    ef_pinner pinner = {
        .arena = p->arena, .catalog = p->catalog, .sources = p->sources, .previous = plan->pins};
    ef_target *target = EF_NEW(p->arena, ef_target);
    ef_solution solution;
    const char *reason;
    bool ok = plan->locked.target->python ? ef_pin_python_target(&pinner, ef_project_uv(p), request, target,
                                                                 &solution, &reason, p->err)
                                          : ef_pin_target(&pinner, request, target, &solution, p->err);
    ef_uv_close(p->uv);
    if (!ok)
        return false;
    const char *identity = identity_of(p->arena, target);
    ef_digest digest = ef_sha256(identity, strlen(identity));
    *trial = (ef_trial){.name = ef_format(p->arena, "%.12s", digest.hex)};
    trial->folder = ef_path(p->arena, ef_trials_folder(p->arena, &plan->locked), trial->name);
    return ef_environment_at(p, target, ef_trial_target_name(p->arena, target, trial->name),
                             &trial->environment);
}

/* A folder without an inventory was never finished, so no command has run in it. */
static bool has_inventory(ef_arena *arena, const char *folder)
{
    return ef_stat_link(ef_path(arena, folder, EF_STAMP_FILE)).kind == EF_FILE;
}

/* The inventory lets `cache gc` tell the trial's own files from those that a command leaves among them. */
static bool fill_folder(ef_project *p, const ef_trial_plan *plan, ef_trial *trial)
{
    ef_strings theirs =
        has_inventory(p->arena, trial->folder) ? ef_users_files(p->arena, trial->folder) : (ef_strings){0};
    ef_sync_result synced;
    bool ok = ef_sync_prefix(p, &trial->environment, false, &synced) && ef_provide_programs(p, plan, trial);
    ef_error unlisted;
    ef_write_inventory(trial->folder, "", &theirs, &unlisted);
    return ok;
}

/* LD_PRELOAD splits at spaces. For a project whose path has one, this goes through our own current folder,
 * which lies in the project. */
static const char *without_spaces(const ef_project *p, const char *path)
{
    const char *here = ef_real_path(p->arena, ".");
    if (!strchr(path, ' ') || !here || !ef_starts_with(here, p->root))
        return path;
    ef_buffer plain = {0};
    ef_append_format(p->arena, &plain, "/proc/%ld/cwd", ef_process_id());
    for (const char *at = here + strlen(p->root); (at = strchr(at, '/')); at++)
        ef_append_format(p->arena, &plain, "/..");
    ef_append_format(p->arena, &plain, "%s", path + strlen(p->root));
    return plain.data;
}

static void prepend(ef_arena *arena, ef_strings *settings, const char *name, const char *value)
{
    const char *rest = ef_getenv(name);
    EF_PUSH(arena, settings, ef_format(arena, "%s=%s%s%s", name, value, rest ? ":" : "", rest ? rest : ""));
}

/* A script may start a program whose RPATH or launcher leads to another cuDNN, and both come before the
 * search path. A library that is loaded already comes before them all, and it opens its own parts. */
static void preload_cudnn(const ef_project *p, ef_trial *trial)
{
    const ef_environment *env = &trial->environment;
    const char *name = ef_format(p->arena, "libcudnn.so.%ld", ef_version_field(env->target->cudnn, 0));
    /* forgenet accepts only the copy beside it. */
    const char *library = ef_path(p->arena, env->workspace.bin, name);
    if (ef_stat(library).kind != EF_FILE)
        library = ef_path(p->arena, ef_shell_folder(p->arena, env->workspace.prefix), name);
    if (ef_stat(library).kind != EF_FILE)
        return;
    prepend(p->arena, &trial->command.environment, "LD_PRELOAD", without_spaces(p, library));
    /* Otherwise a program with AddressSanitizer refuses to start after a preloaded library. */
    prepend(p->arena, &trial->command.environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

bool ef_prepare_trial(ef_project *p, const ef_trial_plan *plan, ef_trial *trial)
{
    const ef_environment *env = &trial->environment;
    ef_command *command = &trial->command;
    ef_report(EF_STEP, "Trying %s", title_of(p->arena, env->target));
    p->store.trial = p->sources->store.trial = trial->name;
    command->library_log = ef_format(p->arena, "%s.loaded-%ld", trial->folder, ef_process_id());
    ef_arena *claim = ef_arena_new();
    bool ok = ef_workspace_claim(claim, p->root, p->err) && ef_project_vet(p) && fill_folder(p, plan, trial);
    ef_arena_free(claim);
    if (!ok || !ef_check_staged_libraries(p->arena, env->workspace.bin, p->err) ||
        !ef_variables_of(p, env, &command->environment))
        return false;
    preload_cudnn(p, trial);
    /* Otherwise `cache gc` would keep the bytecode in the trial's venv, as files of the user's. */
    if (env->target->python)
        EF_PUSH(
            p->arena, &command->environment,
            ef_format(p->arena, "PYTHONPYCACHEPREFIX=%s.bytecode", ef_native_path(p->arena, trial->folder)));
    return ef_remove_tree(command->library_log, p->err) && ef_make_folders(command->library_log, p->err);
}

bool ef_op_try(ef_project *p, const ef_manifest_options *o, const ef_strings *argv, ef_trial *result)
{
    ef_trial_plan plan;
    return ef_plan_trials(p, o, argv, &plan) && ef_pin_trial(p, &plan, &plan.request, result) &&
           ef_prepare_trial(p, &plan, result);
}

/* Whether a loaded file stands in for one of the trial's libraries, in any version, without being that
 * library. */
static bool is_foreign(ef_project *p, const ef_trial *trial, const char *path)
{
    const char *name = ef_path_name(path), *real = ef_real_path(p->arena, path);
    const ef_component *component = ef_component_of_file(p->catalog, name);
    bool is_cudnn = ef_starts_with(name, "libcudnn") || (component && ef_equal(component->name, "cudnn"));
    if (!is_cudnn && (!component || ef_equal(component->name, "zlib") ||
                      !ef_archive_holding(&trial->environment.target->archives, component->name)))
        return false;
    if (!real)
        return false;
    const char *own = ef_path(p->arena, ef_shell_folder(p->arena, trial->environment.workspace.prefix), name);
    return !ef_starts_with(real, ef_format(p->arena, "%s/", ef_real_path(p->arena, trial->folder))) &&
           !ef_files_are_equal(own, real);
}

bool ef_check_trial(ef_project *p, const ef_trial *trial, const ef_outcome *outcome)
{
    const ef_target *target = trial->environment.target;
    for (size_t i = 0; i < outcome->libraries.count; i++) {
        if (!is_foreign(p, trial, outcome->libraries.items[i]))
            continue;
        ef_fail(p->err, EF_NO_FIT, "the command loaded %s, so it did not test %s",
                outcome->libraries.items[i], title_of(p->arena, target));
        if (strstr(outcome->libraries.items[i], "/site-packages/"))
            return ef_hint(p->err,
                           "start the command with plain `python`, which is the trial's own in a project "
                           "with \"packages\"");
        return ef_hint(
            p->err,
            "if a script starts a staged program, name that program in the command itself. If the program "
            "needs another major version, build it with `envforge build`, so that a trial can build it "
            "again. A program that opens its own libraries by their paths cannot be tested in this way");
    }
    return ef_remove_tree(trial->command.library_log, p->err);
}

static bool remove_trials_of(ef_project *p, const char *root, const char *folder)
{
    ef_workspace workspace;
    if (!ef_workspace_of(p->arena, root, folder, &workspace, p->err))
        return false;
    const char *trials = ef_path_parent(p->arena, workspace.prefix), *base = ef_path_parent(p->arena, trials);
    ef_strings names = ef_names_in(p->arena, trials), kept = ef_split(p->arena, "kept", " ");
    for (size_t i = 0; i < names.count; i++) {
        const char *trial = ef_path(p->arena, trials, names.items[i]);
        if (ef_stat_link(trial).kind == EF_FOLDER && has_inventory(p->arena, trial) &&
            !((ef_stat_link(ef_path(p->arena, trial, "kept")).kind == EF_ABSENT ||
               ef_move_to_kept(base, trial, &kept, p->err)) &&
              ef_remove_own_folder(base, trial, p->err)))
            return false;
    }
    if (names.count)
        ef_report(EF_STEP, "Removed the trials of %s", root);
    return !names.count || ef_remove_tree(trials, p->err);
}

void ef_remove_trials(ef_project *p)
{
    ef_store_users users = ef_store_list_users(p->arena, &p->store);
    for (size_t i = 0; i < users.count; i++) {
        const ef_store_user *user = &users.items[i];
        if (!user->folder || !ef_path_is_contained(user->target))
            continue;
        /* A project that has moved has no notes of its earlier trials, so every target is looked at. */
        const char *folder = user->is_trial ? ef_path_parent(p->arena, user->target)
                                            : ef_path(p->arena, user->target, EF_TRIALS_FOLDER);
        if (!(remove_trials_of(p, user->folder, folder) &&
              (!user->is_trial || ef_remove_tree(user->note, p->err))) &&
            user->is_trial)
            ef_report(EF_WARNING, "a trial of %s was not removed: %s", user->folder, p->err->message);
    }
}
