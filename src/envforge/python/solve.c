#include "python/solve.h"

#include <string.h>

#include "base/path.h"
#include "codec/toml.h"
#include "os/os.h"
#include "python/index.h"
#include "python/interpreter.h"

#define PROJECT "query/pyproject.toml"
#define LIMITS "limits.txt"
#define EXCLUDED "excluded.txt"
#define ANSWER "pylock.toml"

/* An explicit index serves only the packages that name it, so the makers' copies of other packages, which are
 * often old, hide nothing. */
static const char *project_text(ef_arena *arena, const ef_python_query *query)
{
    ef_buffer text = {0};
    ef_append_format(arena, &text, "[project]\nname = \"your-project\"\nversion = \"0\"\ndependencies = [\n");
    for (size_t i = 0; i < query->requirements.count; i++)
        ef_append_format(arena, &text, "  %s,\n", ef_toml_quote(arena, query->requirements.items[i]));
    ef_append_format(arena, &text, "]\n");
    if (query->index)
        ef_append_format(
            arena, &text,
            "[[tool.uv.index]]\nname = \"framework\"\nurl = %s\nformat = \"%s\"\nexplicit = true\n"
            "[tool.uv.sources]\n",
            ef_toml_quote(arena, query->index), query->index_is_page ? "flat" : "simple");
    for (size_t i = 0; query->index && i < query->from_index.count; i++)
        ef_append_format(arena, &text, "%s = { index = \"framework\" }\n",
                         ef_toml_quote(arena, query->from_index.items[i]));
    return text.data;
}

/* uv keeps the versions that it finds in the file which it is about to replace. */
static const char *preferences_text(ef_arena *arena, const ef_archives *preferred)
{
    ef_buffer text = {0};
    ef_append_format(arena, &text, "lock-version = \"1.0\"\ncreated-by = \"uv\"\n%s",
                     preferred->count ? "" : "packages = []\n");
    for (size_t i = 0; i < preferred->count; i++)
        ef_append_format(arena, &text, "[[packages]]\nname = \"%s\"\nversion = \"%s\"\n",
                         preferred->items[i].name, preferred->items[i].version);
    return text.data;
}

/* A folder with the framework, and the Python that it is for. Both are NULL until a setup.py asks for them.
 */
typedef struct {
    const char *folder, *python;
} imports;

static bool compile(ef_uv *uv, const ef_python_query *query, imports given, const char **output,
                    ef_error *err)
{
    ef_command command = ef_uv_command(uv, "pip compile " PROJECT " --output-file=" ANSWER
                                           " --quiet --generate-hashes --constraints=" LIMITS);
    ef_uv_add(uv, &command, "--python-version=%s", query->python);
    ef_uv_add(uv, &command, "--python-platform=%s", query->platform);
    for (size_t i = 0; i < query->options.count; i++)
        ef_uv_add(uv, &command, "%s",
                  ef_equal(query->options.items[i], "--pre") ? "--prerelease=allow"
                                                             : query->options.items[i]);
    if (query->excluded.count)
        ef_uv_add(uv, &command, "--excludes=" EXCLUDED);
    /* A lock must follow from the indexes, and not from what uv has cached of them. */
    if (!uv->offline)
        ef_uv_add(uv, &command, "--refresh");
    if (uv->bare_python && !given.folder)
        ef_uv_add(uv, &command, "--python=%s", uv->bare_python);
    if (query->without_dependencies)
        ef_uv_add(uv, &command, "--no-deps");
    if (given.folder) {
        ef_uv_add(uv, &command, "--python=%s", given.python);
        EF_PUSH(uv->arena, &command.environment, ef_format(uv->arena, "PYTHONPATH=%s", given.folder));
        /* Describing a CUDA extension takes the name of a toolkit, but nothing is compiled yet. */
        EF_PUSH(uv->arena, &command.environment, ef_format(uv->arena, "CUDA_HOME=%s", given.folder));
        EF_PUSH(uv->arena, &command.environment, "FORCE_CUDA=1");
    }
    return ef_uv_run(uv, &command, ef_format(uv->arena, "resolve the packages for Python %s", query->python),
                     output, err);
}

/* uv keeps the framework's files, so the venv will not download them again. */
static bool provide_imports(ef_uv *uv, const ef_python_query *query, imports *given, ef_error *err)
{
    ef_python_query framework = *query;
    framework.requirements = query->for_setup;
    *given =
        (imports){ef_path(uv->arena, uv->folder, "imports"), ef_borrow_interpreter(uv, query->python, err)};
    if (!given->python || !ef_remove_tree(given->folder, err) ||
        !ef_uv_write(uv, "setup/pyproject.toml", project_text(uv->arena, &framework), err))
        return false;
    ef_report(EF_STEP, "Fetching the framework, which a package imports to tell its own requirements");
    ef_command command = ef_uv_command(uv, "pip install --quiet -r setup/pyproject.toml --target=imports");
    ef_uv_add(uv, &command, "--python=%s", given->python);
    return ef_uv_run(uv, &command, "install the framework", NULL, err);
}

static bool compile_with_builds(ef_uv *uv, const ef_python_query *query, ef_error *err)
{
    const char *output = "";
    imports given = {0};
    if (compile(uv, query, given, &output, err) ||
        (ef_uv_may_retry_with_builds(uv, output, err) && compile(uv, query, given, &output, err)))
        return true;
    if (err->code != EF_BUILD || !uv->may_build)
        return false;
    if (query->for_setup.count)
        return provide_imports(uv, query, &given, err) && compile(uv, query, given, &output, err);
    return strstr(output, "No module named 'torch'") &&
           ef_hint(err, "add \"torch\" to the packages, so that this one is built against it");
}

bool ef_solve_python(ef_uv *uv, const ef_python_query *query, ef_listed_packages *packages, ef_error *err)
{
    const char *answer = ef_uv_write(uv, ANSWER, preferences_text(uv->arena, &query->preferred), err);
    if (!answer || !ef_uv_write(uv, PROJECT, project_text(uv->arena, query), err) ||
        !ef_uv_write(uv, LIMITS, ef_join(uv->arena, &query->constraints, "\n"), err) ||
        !ef_uv_write(uv, EXCLUDED, ef_join(uv->arena, &query->excluded, "\n"), err) ||
        !ef_give_uv_a_python(uv, query->python, err))
        return false;
    ef_use_own_index(uv);
    if (!compile_with_builds(uv, query, err))
        return false;
    const char *text = ef_read_text(uv->arena, answer, EF_LOCK_BYTES, err);
    return text && ef_pylock_parse(uv->arena, text, uv->folder, packages, err);
}
