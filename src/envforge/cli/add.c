/* `envforge add` and `envforge remove` change which components and Python packages a project has. */
#include "ops/add.h"
#include "cli/project.h"
#include "cli/results.h"

static bool edit(cli *c, bool remove)
{
    if (!c->options.arguments.count && !c->options.requirement_files.count) {
        ef_fail(&c->error, EF_BAD_INPUT, "no component or package is named");
        return ef_hint(&c->error, "name one, as in `envforge %s curand`", remove ? "remove" : "add");
    }
    ef_project project;
    ef_add_result result;
    if (!cli_find_project(c, &project) ||
        !ef_op_add(&project,
                   &(ef_add_options){cli_selection(c), c->options.arguments, .remove = remove,
                                     .files = c->options.requirement_files},
                   &result))
        return false;
    ef_json_add_strings(c->result, remove ? "removed" : "added", &result.changed);
    cli_show_lock_changes(c, result.before, project.lock);
    for (size_t i = 0; i < result.synced.count; i++)
        cli_add_synced(c, &result.synced.items[i]);
    if (result.changed.count)
        ef_report(EF_STEP, remove ? "Removed %s from " EF_MANIFEST_FILE : "Added %s to " EF_MANIFEST_FILE,
                  ef_join(c->arena, &result.changed, ", "));
    else
        ef_report(EF_STEP, "Kept " EF_MANIFEST_FILE ", which asks for that already");
    return true;
}

static bool run_add(cli *c)
{
    return edit(c, false);
}

static bool run_remove(cli *c)
{
    return edit(c, true);
}

const cli_command cli_add_command = {
    "add",
    "NAME...",
    SIZE_MAX,
    CLI_PACKAGE_FILES,
    "Add components or Python packages",
    "Adds them to the manifest, locks and syncs. NAME is a component, such as curand or nccl, or else a\n"
    "Python requirement. Versions that you give replace those that the manifest has for that package.\n"
    "Other locked versions stay, and so does the rest of the manifest. If anything fails, neither file\n"
    "changes. With --variant, only that variant gets them.",
    "envforge add curand ultralytics",
    run_add,
};

const cli_command cli_remove_command = {
    "remove",
    "NAME...",
    SIZE_MAX,
    CLI_PACKAGE_FILES,
    "Remove components or Python packages",
    "Removes them from the manifest, locks and syncs. A component stays in the lock while the trainer or\n"
    "another component needs it. With --variant, only that variant loses them.",
    "envforge remove cusparse",
    run_remove,
};
