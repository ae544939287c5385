/* The project check: runs whichever of the user's own programs were named. */
#include <string.h>

#include "base/path.h"
#include "doctor/regex.h"
#include "verify/child.h"
#include "verify/darknet_job.h"

static bool check_program(ef_arena *arena, const char *folder, const char *name, ef_error *err)
{
    const char *path = name ? ef_locate_program(arena, folder, name) : NULL;
    if (!path || ef_stat(path).kind == EF_FILE)
        return true;
    bool in_real_folder = path != name && ef_stat(ef_path_parent(arena, path)).kind == EF_FOLDER;
    if (strchr(in_real_folder ? ef_path_name(name) : name, ' ') && !ef_find_program(arena, name)) {
        /* The rest may be arguments, and hold credentials. */
        ef_fail(err, EF_BAD_INPUT, "there is no program named \"%.*s ...\"", (int)strcspn(name, " "), name);
        return ef_hint(err, "name the program alone; after --, write a command without quotes around it");
    }
    /* A bare name may be on the environment's PATH, which does not exist yet. */
    if (path == name)
        return true;
    ef_fail(err, EF_BAD_INPUT, "there is no program at %s", path);
    return ef_hint(err, "build the program first, or correct the path");
}

bool ef_verify_check_input(ef_arena *arena, const ef_rehearsal *rehearsal, ef_error *err)
{
    ef_darknet_job job;
    return check_program(arena, rehearsal->folder, rehearsal->trainer, err) &&
           check_program(arena, rehearsal->folder, rehearsal->python, err) &&
           check_program(arena, rehearsal->folder,
                         rehearsal->command.count ? *rehearsal->command.items : NULL, err) &&
           (!rehearsal->expect || ef_regex_compile(arena, rehearsal->expect, err)) &&
           (!rehearsal->data || ef_darknet_job_read(arena, rehearsal, &job, err));
}

ef_check ef_verify_project(ef_verifier *v)
{
    const ef_verify_job *job = v->job;
    const struct {
        bool wanted;
        ef_check (*run)(ef_verifier *v);
    } parts[] = {{job->rehearsal.python || (job->framework && !job->python), ef_rehearse_python},
                 {job->rehearsal.data, ef_rehearse_darknet},
                 {job->rehearsal.command.count, ef_rehearse_command}};
    ef_check whole = {0};
    for (size_t i = 0; i < EF_COUNT(parts) && whole.status != EF_FAILED; i++)
        if (parts[i].wanted)
            whole = ef_check_both(v, whole, ef_check_in_scratch(v, parts[i].run));
    if (!whole.detail)
        whole.detail = job->python ? "no program of your own was named" : "only the bundled trainer was run";
    if (whole.status == EF_SKIPPED && !job->trainer && !v->proved_venv)
        return ef_check_failed(
            v, EF_CAUSE_FRAMEWORK_MISSING,
            job->python ? "the packages are installed, but none is a framework; add one, as with `envforge "
                          "add torch`, or name your own program with --trainer or --expect"
                        : "install the framework and activate its environment, or name your own program "
                          "with --python, --trainer or --expect",
            "nothing was checked: %s", whole.detail);
    return whole;
}
