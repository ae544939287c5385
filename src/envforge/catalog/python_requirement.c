#include "catalog/python_requirement.h"

#include <string.h>

#include "base/encoding.h"
#include "base/version.h"
#include "codec/url.h"

enum { DEEPEST_MARKER = 16 };
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " ");
}

static bool take(const char **at, const char *word)
{
    bool found = ef_starts_with(*at, word);
    *at += found ? strlen(word) : 0;
    return found;
}

static char *take_run(ef_arena *arena, const char **at, const char *characters)
{
    char *run = ef_copy_n(arena, *at, strspn(*at, characters));
    *at += strlen(run);
    return run;
}

/* Longer operators come first, because they start with the shorter ones. */
static const char *take_operator(const char **at)
{
    static const char *const operators[] = {"===", "==", "!=", "~=", ">=", "<=", ">", "<"};
    for (size_t i = 0; i < EF_COUNT(operators); i++)
        if (take(at, operators[i]))
            return operators[i];
    return NULL;
}

/* ---- Versions and specifiers (PEP 440) ---- */

typedef struct {
    const char *release, *local; /* "2.4.1", and "cu121" or NULL */
    int phase;                   /* the first suffix: below zero before the release, and above it after */
    long number;                 /* of that suffix */
    long epoch;                  /* the 1 of "1!2.0" */
    bool is_prefix;              /* it ends in ".*" */
} python_version;

static bool take_suffix(ef_arena *arena, const char **at, python_version *version)
{
    static const struct {
        const char *word;
        int phase;
    } suffixes[] = {{"dev", -4}, {"alpha", -3},   {"a", -3},   {"beta", -2}, {"b", -2}, {"rc", -1}, {"c", -1},
                    {"post", 1}, {"preview", -1}, {"pre", -1}, {"rev", 1},   {"r", 1},  {"", 1}};
    const char *word = *at + (**at && strchr(".-_", **at));
    for (size_t i = 0; i < EF_COUNT(suffixes); i++) {
        /* A post-release needs no word after a hyphen, as in "1.0-2". */
        if (*suffixes[i].word ? !take(&word, suffixes[i].word) : **at != '-' || !strspn(word, DIGITS))
            continue;
        word += *word && strchr(".-_", *word) && strspn(word + 1, DIGITS);
        long number = ef_version_field(take_run(arena, &word, DIGITS), 0);
        if (!version->phase) {
            version->phase = suffixes[i].phase;
            version->number = number;
        }
        *at = word;
        return true;
    }
    return false;
}

static bool parse_version(ef_arena *arena, const char *text, python_version *version)
{
    const char *at = ef_lower(arena, text);
    take(&at, "v");
    size_t length = strspn(at, DIGITS);
    long epoch = length && at[length] == '!' ? ef_version_field(take_run(arena, &at, DIGITS), 0) : 0;
    at += length && *at == '!';
    length = strspn(at, DIGITS ".");
    length -= length && at[length - 1] == '.';
    *version = (python_version){.release = ef_copy_n(arena, at, length), .epoch = epoch};
    at += length;
    version->is_prefix = take(&at, ".*");
    while (!version->is_prefix && take_suffix(arena, &at, version))
        continue;
    if (!version->is_prefix && at[0] == '+' && at[1]) {
        at++;
        version->local = take_run(arena, &at, DIGITS LETTERS ".-_");
    }
    return !*at && ef_version_valid(version->release);
}

static bool parse_term(ef_arena *arena, const char *term, const char **sign, python_version *bound)
{
    *sign = take_operator(&term);
    return *sign && parse_version(arena, term, bound) &&
           (strchr("=!", **sign) || (!bound->is_prefix && !bound->local)) &&
           (**sign != '~' || ef_version_field_count(bound->release) > 1);
}

static bool term_allows(ef_arena *arena, const char *term, const python_version *version)
{
    const char *sign;
    python_version bound;
    if (!parse_term(arena, term, &sign, &bound))
        return false;
    if (version->epoch != bound.epoch)
        return *sign == '!' || *sign == (version->epoch > bound.epoch ? '>' : '<');
    int release = ef_version_compare(version->release, bound.release);
    long order = release                         ? release
                 : version->phase != bound.phase ? version->phase - bound.phase
                                                 : version->number - bound.number;
    bool same = bound.is_prefix ? ef_version_compare_prefix(version->release, bound.release) == 0
                                : order == 0 && (!bound.local || ef_equal(bound.local, version->local));
    if (*sign == '=' || *sign == '!')
        return same == (*sign == '=');
    if (*sign == '~') {
        const char *series = ef_version_cut(arena, bound.release, ef_version_field_count(bound.release) - 1);
        return order >= 0 && ef_version_compare_prefix(version->release, series) == 0;
    }
    /* An exclusive bound also shuts out the pre-releases and post-releases of that very release. */
    if (!sign[1] && release == 0 && !bound.phase)
        return false;
    return (*sign == '>' ? order > 0 : order < 0) || (sign[1] && order == 0);
}

const char *ef_local_package_path(ef_arena *arena, const char *url)
{
    return strstr(url, "://") ? ef_path_of_url(arena, url)
                              : url + (ef_starts_with(url, "file:") ? strlen("file:") : 0);
}

bool ef_specifier_allows(ef_arena *arena, const char *specifier, const char *version)
{
    python_version parsed;
    ef_strings terms = ef_split(arena, specifier, ",");
    bool allowed = parse_version(arena, version, &parsed);
    for (size_t i = 0; allowed && i < terms.count; i++)
        allowed = term_allows(arena, terms.items[i], &parsed);
    return allowed;
}

ef_strings ef_specifier_releases(ef_arena *arena, const char *specifier)
{
    ef_strings terms = ef_split(arena, specifier, ","), releases = {0};
    for (size_t i = 0; i < terms.count; i++) {
        const char *sign;
        python_version bound;
        if (parse_term(arena, terms.items[i], &sign, &bound) && *sign != '!')
            EF_PUSH(arena, &releases, bound.release);
    }
    return releases;
}

/* ---- Markers ---- */

typedef struct {
    ef_arena *arena;
    const char *at;
    const ef_platform *platform;
    const char *python;
    bool bad;
} marker_reader;

/* A quoted text or a variable's value. NULL for a variable that only the machine knows. */
static const char *take_operand(marker_reader *in)
{
    skip_blanks(&in->at);
    const char *start = in->at, *end = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    if (end) {
        in->at = end + 1;
        return ef_copy_n(in->arena, start + 1, (size_t)(end - start - 1));
    }
    bool windows = ef_is_windows(in->platform);
    const char *const variables[][2] = {
        {"sys_platform", windows ? "win32" : "linux"},
        {"platform_system", windows ? "Windows" : "Linux"},
        {"os_name", windows ? "nt" : "posix"},
        {"platform_machine", windows ? "AMD64" : in->platform->architecture},
        {"platform_python_implementation", "CPython"},
        {"python_implementation", "CPython"},
        {"implementation_name", "cpython"},
        {"python_version", in->python ? ef_version_cut(in->arena, in->python, 2) : NULL},
        {"python_full_version", in->python},
        {"implementation_version", in->python},
        {"extra", ""},
        {"platform_release", NULL},
        {"platform_version", NULL},
    };
    /* pip still reads the older spellings, such as sys.platform. */
    const char *name = ef_replace(in->arena, take_run(in->arena, &in->at, LETTERS "_."), ".", "_");
    for (size_t i = 0; i < EF_COUNT(variables); i++)
        if (ef_equal(name, variables[i][0]))
            return variables[i][1];
    in->bad = true;
    return NULL;
}

static bool take_comparison(marker_reader *in)
{
    const char *left = take_operand(in);
    skip_blanks(&in->at);
    const char *sign = take_operator(&in->at);
    bool negated = !sign && take(&in->at, "not ");
    skip_blanks(&in->at);
    in->bad |= !sign && !take(&in->at, "in");
    const char *right = take_operand(in);
    python_version version;
    if (!left || !right)
        return true;
    if (!sign)
        return (strstr(right, left) != NULL) != negated;
    if (parse_version(in->arena, left, &version))
        return term_allows(in->arena, ef_format(in->arena, "%s%s", sign, right), &version);
    return ef_equal(left, right) == (*sign != '!');
}

static bool take_expression(marker_reader *in, int depth)
{
    bool any = false, all = true;
    while (!in->bad) {
        skip_blanks(&in->at);
        bool nested = depth < DEEPEST_MARKER && take(&in->at, "(");
        all &= nested ? take_expression(in, depth + 1) : take_comparison(in);
        in->bad |= nested && !take(&in->at, ")");
        skip_blanks(&in->at);
        if (take(&in->at, "or")) {
            any |= all;
            all = true;
        } else if (!take(&in->at, "and")) {
            break;
        }
    }
    return any || all;
}

bool ef_marker_holds(ef_arena *arena, const char *marker, const ef_platform *platform, const char *python)
{
    return !marker || take_expression(&(marker_reader){arena, marker, platform, python, false}, 0);
}

static bool marker_valid(ef_arena *arena, const char *marker)
{
    marker_reader in = {arena, marker, .platform = ef_platform_here()};
    take_expression(&in, 0);
    return !in.bad && !*in.at;
}

/* ---- Requirements ---- */

/* NULL unless the name starts and ends with a letter or a digit, so none can be taken for an option. */
static const char *take_name(ef_arena *arena, const char **at)
{
    skip_blanks(at);
    const char *name = take_run(arena, at, LETTERS DIGITS ".-_");
    skip_blanks(at);
    if (!*name || strchr(".-_", *name) || strchr(".-_", name[strlen(name) - 1]))
        return NULL;
    ef_strings words = ef_split(arena, ef_lower(arena, name), ".-_");
    return ef_join(arena, &words, "-");
}

static const char *take_extras(ef_arena *arena, const char **at)
{
    ef_strings extras = {0};
    if (!take(at, "["))
        return "";
    for (const char *extra; (extra = take_name(arena, at)); take(at, ","))
        ef_add_unique(arena, &extras, extra);
    return take(at, "]") ? ef_join(arena, &extras, ",") : NULL;
}

static const char *take_specifier(ef_arena *arena, const char **at)
{
    ef_strings terms = {0};
    bool enclosed = take(at, "(");
    skip_blanks(at);
    for (const char *sign; (sign = take_operator(at)); skip_blanks(at)) {
        skip_blanks(at);
        const char *term = ef_format(arena, "%s%s", sign, take_run(arena, at, LETTERS DIGITS ".-_+*!"));
        python_version bound;
        if (!parse_term(arena, term, &sign, &bound))
            return NULL;
        EF_PUSH(arena, &terms, ef_lower(arena, term));
        skip_blanks(at);
        if (!take(at, ","))
            break;
    }
    return !enclosed || take(at, ")") ? ef_join(arena, &terms, ",") : NULL;
}

bool ef_python_requirement_parse(ef_arena *arena, const char *text, ef_python_requirement *parsed)
{
    const char *at = ef_replace(arena, text, "\t", " ");
    *parsed = (ef_python_requirement){.specifier = ""};
    if (!ef_equal(at, ef_printable(arena, at)) || !(parsed->name = take_name(arena, &at)) ||
        !(parsed->extras = take_extras(arena, &at)))
        return false;
    skip_blanks(&at);
    if (take(&at, "@")) {
        skip_blanks(&at);
        size_t length = strcspn(at, " ");
        length -= length && at[length - 1] == ';';
        parsed->url = ef_copy_n(arena, at, length);
        at += length;
    } else {
        parsed->specifier = take_specifier(arena, &at);
    }
    skip_blanks(&at);
    if (take(&at, ";"))
        parsed->marker = ef_trim(arena, at);
    return parsed->specifier && !ef_equal(parsed->url, "") &&
           (parsed->marker ? marker_valid(arena, parsed->marker) : !*at);
}

static const char *both(ef_arena *arena, const char *one, const char *other)
{
    ef_strings all = ef_split(arena, ef_format(arena, "%s,%s", one, other), ","), distinct = {0};
    for (size_t i = 0; i < all.count; i++)
        ef_add_unique(arena, &distinct, all.items[i]);
    return ef_join(arena, &distinct, ",");
}

void ef_python_requirement_join(ef_arena *arena, const ef_python_requirement *earlier,
                                ef_python_requirement *later)
{
    later->extras = both(arena, earlier->extras, later->extras);
    later->url = later->url ? later->url : earlier->url;
    later->specifier = later->url ? "" : both(arena, earlier->specifier, later->specifier);
}

const char *ef_python_requirement_text(ef_arena *arena, const ef_python_requirement *requirement)
{
    ef_buffer text = {0};
    ef_append_format(arena, &text, "%s", requirement->name);
    if (*requirement->extras)
        ef_append_format(arena, &text, "[%s]", requirement->extras);
    if (requirement->url)
        ef_append_format(arena, &text, " @ %s", requirement->url);
    ef_append_format(arena, &text, "%s", requirement->specifier);
    if (requirement->marker)
        ef_append_format(arena, &text, " ; %s", requirement->marker);
    return text.data;
}
