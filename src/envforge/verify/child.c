#include "verify/child.h"

#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "codec/sha256.h"
#include "doctor/redact.h"

/* Drops colours and cursor movements. */
static char *without_escapes(ef_arena *arena, const char *line)
{
    char *plain = ef_copy(arena, line), *end = plain;
    while (*line) {
        if (line[0] == '\x1b' && line[1] == '[') {
            line += 2 + strspn(line + 2, "0123456789;?");
            line += *line != '\0';
        } else {
            *end++ = *line++;
        }
    }
    *end = '\0';
    return plain;
}

static void take_line(void *context, const char *printed)
{
    ef_child *child = context;
    ef_arena *scratch = ef_arena_new();
    const char *line = without_escapes(scratch, printed);
    if (line[strspn(line, " \t")]) {
        const char *safe = ef_redact_credentials(scratch, line);
        ef_report(EF_DETAIL, "%s", safe);
        /* What a program says about being interrupted is no fault of its own. */
        if (!child->outcome.stopped) {
            ef_log_feed(child->doctor, safe, strlen(safe));
            ef_log_feed(child->doctor, "\n", 1);
            snprintf(child->tail[child->line_count++ % EF_TAIL_LINES], EF_TAIL_WIDTH, "%s", safe);
            child->on_line(child->context, line);
        }
    }
    ef_arena_free(scratch);
}

static ef_check explain(ef_child *child, ef_check failure)
{
    ef_arena *arena = child->verifier->arena;
    failure = ef_diagnose(child->verifier, child->doctor, failure);
    for (size_t i = child->line_count > EF_TAIL_LINES ? child->line_count - EF_TAIL_LINES : 0;
         i < child->line_count; i++)
        failure.detail =
            ef_format(arena, "%s\n%s", failure.detail, ef_trim(arena, child->tail[i % EF_TAIL_LINES]));
    return failure;
}

ef_check ef_child_failed(ef_child *child, const char *hint, const char *detail)
{
    return explain(child, ef_check_failed(child->verifier, EF_CAUSE_UNKNOWN, hint, "%s", detail));
}

static bool is_failure(const ef_verifier *v, const ef_finding *finding)
{
    /* On a machine without a GPU these two are expected, and the verdict already says "cpu-only". */
    if (finding->cause == EF_CAUSE_NO_DEVICE || finding->cause == EF_CAUSE_CPU_ONLY_BUILD)
        return v->has_gpu;
    return finding->cause == EF_CAUSE_LOSS_NOT_FINITE ||
           (!finding->warning && ef_cause_is_specific(finding->cause));
}

ef_check ef_child_check_output(ef_child *child, bool only_established)
{
    ef_verifier *v = child->verifier;
    ef_diagnosis diagnosis = ef_log_conclude(child->doctor, false);
    for (size_t i = 0; i < diagnosis.findings.count; i++) {
        const ef_finding *finding = &diagnosis.findings.items[i];
        if (!is_failure(v, finding) || (only_established && (!finding->established || finding->warning)))
            continue;
        EF_PUSH(v->arena, &v->result->diagnosis.findings, *finding);
        return ef_check_failed(v, finding->cause, finding->fix, "%s printed a known failure\n%s", child->name,
                               ef_join(v->arena, &finding->evidence, "\n"));
    }
    return (ef_check){.status = EF_PASSED};
}

const char *ef_child_record_gpu_use(const ef_child *child, bool worked)
{
    ef_verifier *v = child->verifier;
    if (!v->has_gpu)
        return "";
    worked &= child->loaded_driver;
    v->loaded_driver |= child->loaded_driver;
    v->used_gpu |= worked;
    v->unconfirmed |= !worked;
    if (!child->loaded_driver)
        return "\nit was not seen to load the GPU's driver";
    if (worked && !child->gpu.ran_kernels)
        return "";
    return ef_format(v->arena, "\n%s%s", worked ? "" : "no work on the GPU was seen: ", child->gpu.seen);
}

static void watch_gpu(void *context)
{
    ef_child *child = context;
    ef_gpu_watch_sample(&child->watch);
    if (child->stops_when_full && child->stop_at == 0 && ef_gpu_watch_is_full(&child->watch))
        child->stop_at = ef_seconds();
}

/* Finds a part of cuDNN that is of another build than the first. Two folders may hold one build: PyTorch
 * opens its wheel's libcudnn by path, which then finds its parts among the environment's copies of them. */
static const char *part_of_another_cudnn(ef_arena *arena, const ef_strings *parts)
{
    ef_strings folders = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const char *first = parts->items[0], *folder = ef_path_parent(arena, parts->items[i]);
        if (i > 0 && !ef_contains(&folders, folder) &&
            !ef_files_are_equal(first, ef_path(arena, folder, ef_path_name(first))))
            return parts->items[i];
        ef_add_unique(arena, &folders, folder);
    }
    return NULL;
}

/* Records the libraries that the child loaded. Links are followed, so that two paths to one file count once.
 */
static ef_check note_libraries(ef_child *child)
{
    ef_verifier *v = child->verifier;
    ef_arena *arena = v->arena;
    ef_strings cudnn = {0};
    for (size_t i = 0; i < child->outcome.libraries.count; i++) {
        const char *given = ef_path(arena, child->command.folder, child->outcome.libraries.items[i]);
        const char *folder = ef_real_path(arena, ef_path_parent(arena, given));
        const char *path = folder ? ef_path(arena, folder, ef_path_name(given)) : given;
        const char *name = ef_lower(arena, ef_path_name(path));
        ef_add_unique(arena, &child->loaded, path);
        ef_add_unique(arena, &v->result->project_loaded, path);
        child->loaded_driver |= ef_starts_with(name, "libcuda.so") || ef_equal(name, "nvcuda.dll");
        if (ef_starts_with(name, "libcudnn") || ef_glob("cudnn*.dll", name))
            EF_PUSH(arena, &cudnn, path);
    }
    const char *other = cudnn.count > 1 ? part_of_another_cudnn(arena, &cudnn) : NULL;
    if (!other)
        return (ef_check){.status = EF_PASSED};
    return ef_check_failed(
        v, EF_CAUSE_LIBRARY_MIXED,
        "take one of the two folders off the search path; `envforge doctor` lists every copy",
        "%s loaded parts of two different cuDNNs: %s and %s", child->name, cudnn.items[0], other);
}

ef_check ef_child_run(ef_child *child)
{
    ef_verifier *v = child->verifier;
    ef_command *command = &child->command;
    command->one_stream = true;
    command->on_line = take_line;
    command->on_tick = watch_gpu;
    command->context = child;
    command->stop_at = &child->stop_at;
    command->library_log = ef_path(v->arena, v->job->scratch, "loader-logs");
    /* Otherwise Python's lines would arrive late, or be lost in a crash. */
    EF_PUSH(v->arena, &command->environment, "PYTHONUNBUFFERED=1");
    child->doctor = ef_start_log_reader(v, false);
    if (child->watches_gpu && v->has_gpu)
        child->watch = ef_gpu_watch_start(v->arena);
    ef_error err;
    if (!ef_remove_tree(command->library_log, &err) || !ef_make_folders(command->library_log, &err) ||
        !ef_run(v->arena, command, &child->outcome, &err))
        return ef_check_error(v, &err);
    /* A last line with no end was begun before any interruption. */
    bool stopped = child->outcome.stopped;
    child->outcome.stopped = false;
    take_line(child, child->outcome.out);
    child->outcome.stopped = stopped;
    child->gpu = ef_gpu_watch_end(v->arena, &child->watch);
    ef_check libraries = note_libraries(child);
    if (libraries.status == EF_FAILED || child->outcome.stopped || child->outcome.status == 0 ||
        (child->finished && child->outcome.signal && !child->outcome.timed_out))
        return libraries;
    return explain(child, ef_check_ended(v, child->name, command, &child->outcome, EF_VERBOSE_HINT));
}

const char *ef_locate_program(ef_arena *arena, const char *folder, const char *name)
{
    const char *path = ef_path(arena, folder, ef_starts_with(name, "./") ? name + 2 : name),
               *suffixed = ef_format(arena, "%s" EF_PROGRAM_SUFFIX, path);
    if (ef_stat(suffixed).kind == EF_FILE)
        return suffixed;
    return ef_stat(path).kind == EF_FILE || ef_path_name(name) != name ? path : name;
}
