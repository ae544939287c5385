/* Reads pip's requirements files, in which a line is a requirement, an address or options. */
#include <string.h>

#include "base/encoding.h"
#include "base/path.h"
#include "project/manifest_values.h"
#include "python/requirement_reader.h"
#include "source/http.h"

enum { MOST_FILES = 64 };

typedef struct {
    ef_requirement_reader *r;
    const char *place, *origin;
    bool as_constraints, has_hashes;
} file;

static const char *before(ef_arena *arena, const char *text, const char *mark)
{
    const char *found = strstr(text, mark);
    return ef_trim(arena, found ? ef_copy_n(arena, text, (size_t)(found - text)) : text);
}

static bool is_one_of(ef_arena *arena, const char *word, const char *words)
{
    ef_strings all = ef_split(arena, words, " ");
    return ef_contains(&all, word);
}

static bool is_address(ef_arena *arena, const char *text)
{
    static const char *const archives[] = {"*.whl", "*.zip", "*.tar.*", "*.tgz"};
    const char *start = ef_trim(arena, ef_copy_n(arena, text, strcspn(text, "@;[")));
    bool found = *start == '.' || strpbrk(start, "/\\:");
    for (size_t i = 0; i < EF_COUNT(archives); i++)
        found = found || ef_glob(archives[i], start);
    return found;
}

/* ADDRESS[EXTRAS] ; MARKER, where #egg=NAME in the address is the older way to write NAME @ ADDRESS. */
static bool parse_address(const file *f, const char *text, ef_python_requirement *parsed)
{
    ef_arena *arena = f->r->arena;
    const char *marker = strstr(text, strstr(text, "://") ? "; " : ";");
    char *address = ef_trim(arena, marker ? ef_copy_n(arena, text, (size_t)(marker - text)) : text);
    char *extras = ef_ends_with(address, "]") ? strrchr(address, '[') : NULL;
    const char *rest = ef_format(arena, "%s%s", extras ? extras : "", marker ? marker : ""), *egg = NULL;
    if (extras)
        *extras = '\0';
    size_t length = strcspn(address, "#");
    ef_strings fragments = ef_split(arena, address + length, "#&"), others = {0};
    for (size_t i = 0; i < fragments.count; i++)
        if (ef_starts_with(fragments.items[i], "egg="))
            egg = fragments.items[i] + strlen("egg=");
        else
            EF_PUSH(arena, &others, fragments.items[i]);
    if (!ef_parse_listed(f->r, f->origin, ef_format(arena, "%s%s", egg ? egg : "NAME", rest), parsed))
        return false;
    parsed->name = egg ? parsed->name : NULL;
    parsed->url = ef_format(arena, "%.*s%s%s", (int)length, address, others.count ? "#" : "",
                            ef_join(arena, &others, "&"));
    return true;
}

/* As for pip, a package's path starts at the current folder. */
static bool take_requirement(const file *f, const char *text, bool is_editable)
{
    ef_python_requirement parsed;
    if (is_address(f->r->arena, text) || (is_editable && !strchr(text, '@'))
            ? !parse_address(f, text, &parsed)
            : !ef_parse_listed(f->r, f->origin, text, &parsed))
        return false;
    return f->as_constraints ? ef_list_constraint(f->r, f->origin, parsed)
                             : ef_list_package(f->r, f->origin, parsed, ".");
}

static bool include(const file *f, const char *name, bool as_constraints)
{
    ef_arena *arena = f->r->arena;
    const char *place = strstr(f->place, "://") ? ef_url_resolve(arena, f->place, name)
                        : strstr(name, "://")   ? name
                                                : ef_path(arena, ef_path_parent(arena, f->place), name);
    if (!place)
        return ef_fail(f->r->err, EF_BAD_INPUT, "%s: a file on a server may include only files on servers",
                       f->origin) ||
               ef_hint(f->r->err, "download the files, and name your copy");
    return ef_read_requirements(f->r, place, as_constraints) || ef_context(f->r->err, "%s", f->origin);
}

static bool take_option(const file *f, const char *name, const char *value)
{
    ef_requirement_reader *r = f->r;
    ef_arena *arena = r->arena;
    if (*value && is_one_of(arena, name, "-r --requirement -c --constraint"))
        return include(f, value, name[strspn(name, "-")] == 'c');
    if (*value && is_one_of(arena, name, "-e --editable"))
        return take_requirement(f, value, true);
    if (*value && is_one_of(arena, name, "-i --index-url --extra-index-url -f --find-links")) {
        const char *beside = ef_path(arena, ef_path_parent(arena, f->place), value);
        return ef_check_listed_index(r, f->origin, ef_stat(beside).kind == EF_ABSENT ? value : beside,
                                     name[strspn(name, "-")] == 'f');
    }
    if (is_one_of(arena, name, "--pre --no-binary --only-binary"))
        EF_PUSH(arena, &r->found->constraints,
                (ef_requirement){ef_format(arena, "%s %s", name, value), f->origin});
    else if (ef_equal(name, "--prefer-binary"))
        ef_report(
            EF_WARNING,
            "%s: --prefer-binary is not used; to keep a package from being built, write --only-binary=NAME",
            f->origin);
    else if (!is_one_of(arena, name, "--trusted-host --require-hashes --use-feature"))
        return ef_fail(r->err, EF_BAD_INPUT, "%s: %.40s cannot go into the manifest%s", f->origin, name,
                       *value ? "" : " in this form") ||
               ef_hint(r->err, "%s",
                       ef_equal(name, "--no-index")
                           ? "put it into the settings of uv or pip, and remove it here"
                           : "remove it; to install a package with options of pip's, use `envforge run -- "
                             "pip install`");
    return true;
}

/* pip takes the start of an option for the whole, and --extra-index is a common case. */
static const char *spelled_out(ef_arena *arena, const char *name)
{
    ef_strings
        all = ef_split(
            arena,
            "--requirement --constraint --editable --index-url --extra-index-url --find-links --no-binary "
            "--only-binary --no-index --pre --prefer-binary --require-hashes --trusted-host --use-feature",
            " "),
        found = {0};
    for (size_t i = 0; i < all.count; i++)
        if (ef_starts_with(all.items[i], name))
            EF_PUSH(arena, &found, all.items[i]);
    return found.count == 1 ? found.items[0] : name;
}

/* Beside a requirement, pip obeys only the options that are about that one package. */
static bool read_line(file *f, const char *line)
{
    ef_arena *arena = f->r->arena;
    const char *requirement = *line == '-' ? "" : before(arena, line, " -");
    if (*requirement && !take_requirement(f, requirement, false))
        return false;
    for (const char *at = line + strlen(requirement); *(at += strspn(at, " "));) {
        const char *option = before(arena, at, " -");
        at += strlen(option);
        size_t length = option[1] && option[1] != '-' ? 2 : strcspn(option, " =");
        const char *name = spelled_out(arena, ef_copy_n(arena, option, length)),
                   *value = option + length + strspn(option + length, " =");
        if (strlen(value) > 1 && strchr("\"'", *value) && value[strlen(value) - 1] == *value)
            value = ef_copy_n(arena, value + 1, strlen(value) - 2);
        bool is_ignored =
            *requirement && !is_one_of(arena, name, "-C --config-settings --global-option --install-option");
        if (!is_ignored && !take_option(f, name, value))
            return false;
    }
    return true;
}

static bool read_lines(file *f, const char *text)
{
    ef_arena *arena = f->r->arena;
    const char *line = "", *name = ef_without_credentials(arena, f->place);
    text = ef_replace(arena, ef_replace(arena, text, "\r\n", "\n"), "\r", "\n");
    for (size_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");
        const char *part = ef_tidy_text(arena, ef_copy_n(arena, text, length));
        text += length + (text[length] != '\0');
        part = before(arena, ef_format(arena, " %s", ef_printable(arena, part)), " #");
        bool continues = ef_ends_with(part, "\\");
        if (!*line)
            f->origin = ef_format(arena, "%s:%zu", name, number);
        line = ef_format(arena, "%s %.*s", line, (int)strlen(part) - continues, part);
        f->has_hashes = f->has_hashes || strstr(line, " --hash");
        line = before(arena, line, " --hash");
        if (strlen(line) > EF_LONGEST_LINE)
            return ef_fail(f->r->err, EF_BAD_INPUT, "%s: the line has more than %d characters", f->origin,
                           EF_LONGEST_LINE) ||
                   ef_hint(f->r->err, "write one requirement on each line");
        if (continues && *text)
            continue;
        if (!read_line(f, line))
            return false;
        line = "";
    }
    if (f->has_hashes && !f->r->only_asking)
        ef_report(EF_WARNING,
                  "%s: its hashes are not checked; the lock pins the same versions by the hashes that your "
                  "index states",
                  name);
    return true;
}

static const char *text_at(ef_requirement_reader *r, const char *place)
{
    if (strstr(place, "://")) {
        ef_download download = {place, "the address in the requirements", .limit = EF_LARGEST_LIST};
        return ef_http_get(ef_http_new(r->arena, r->uv->offline || r->only_asking), &download, r->err)
                   ? ef_decode_text(r->arena, ef_buffer_text(&download.body), download.body.size, r->err)
                   : NULL;
    }
    const char *text = ef_read_text(r->arena, place, EF_LARGEST_LIST, r->err);
    if (!text) {
        r->err->code = EF_BAD_INPUT;
        ef_hint(r->err, "name a requirements file or a pyproject.toml");
    }
    return text;
}

bool ef_read_requirements(ef_requirement_reader *r, const char *place, bool as_constraints)
{
    const char *real = ef_real_path(r->arena, place);
    const char *visit = ef_format(r->arena, "%d %s", as_constraints, real ? real : place);
    if (ef_contains(&r->visited, visit))
        return true;
    if (r->visited.count == MOST_FILES)
        return ef_fail(r->err, EF_BAD_INPUT, "more than %d files are included", MOST_FILES) ||
               ef_hint(r->err, "join some of them");
    EF_PUSH(r->arena, &r->visited, visit);
    if (ef_ends_with(place, ".yml") || ef_ends_with(place, ".yaml"))
        return ef_fail(r->err, EF_BAD_INPUT,
                       "%s is YAML, as conda's environment files are, and -r does not read that",
                       ef_without_credentials(r->arena, place)) ||
               ef_hint(r->err,
                       "list its packages in a requirements file under their names for pip, or create the "
                       "environment and name it with `envforge init --from`");
    const char *text = text_at(r, place);
    return text &&
           (ef_ends_with(ef_lower(r->arena, place), ".toml") && !as_constraints && !strstr(place, "://")
                ? ef_read_pyproject(r, place, text)
                : read_lines(&(file){r, place, .as_constraints = as_constraints}, text));
}

static bool normalise(ef_arena *arena, ef_requirement_kind kind, ef_requirements *list, ef_error *err)
{
    for (size_t i = 0; i < list->count; i++)
        if (!ef_requirement_normalise(arena, kind, &list->items[i], err))
            return false;
    return true;
}

bool ef_read_requirement_files(ef_uv *uv, const ef_strings *paths, bool only_asking,
                               ef_listed_requirements *listed, ef_error *err)
{
    bool ok = true;
    *listed = (ef_listed_requirements){0};
    for (size_t i = 0; ok && i < paths->count; i++) {
        ef_requirement_reader r = {uv, uv->arena, err, only_asking, .found = listed};
        size_t constraints = listed->constraints.count;
        ok = ef_read_requirements(&r, paths->items[i], false);
        if (ok && !r.taken && constraints == listed->constraints.count)
            ok = ef_fail(err, EF_BAD_INPUT, "%s lists no requirements",
                         ef_without_credentials(uv->arena, paths->items[i])) ||
                 ef_hint(err, "if the project keeps them in another file, name that one; if they are in a "
                              "setup.py, use `envforge add \"NAME @ FOLDER\"`");
    }
    ef_uv_close(uv);
    return ok && normalise(uv->arena, EF_REQUIRE_PACKAGE, &listed->packages, err) &&
           normalise(uv->arena, EF_REQUIRE_CONSTRAINT, &listed->constraints, err);
}
