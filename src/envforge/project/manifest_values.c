#include "project/manifest_values.h"

#include <string.h>

#include "base/encoding.h"
#include "base/version.h"
#include "catalog/python_requirement.h"
#include "catalog/range.h"

enum { LONGEST_VALUE = 200, LONGEST_PACKAGE = 1000, OLDEST_BRANCH = 100, NEWEST_BRANCH = 9999 };
static const char digits[] = "0123456789";

char *ef_tidy_text(ef_arena *arena, const char *text)
{
    static const char *const invisible[] = {"\u00A0", "\u202F", "\u3000", "\u200B", "\uFEFF"};
    for (size_t i = 0; i < EF_COUNT(invisible); i++)
        text = ef_replace(arena, text, invisible[i], " ");
    ef_strings words = ef_split(arena, text, " \t\r\n");
    return ef_join(arena, &words, " ");
}

static const char *as_written(ef_arena *arena, const char *text)
{
    (void)arena;
    return text;
}

static const char *range(ef_arena *arena, const char *text)
{
    return ef_range_valid(text) ? ef_range_normalise(arena, text) : NULL;
}

static const char *glibc(ef_arena *arena, const char *text)
{
    bool good = ef_version_valid(text) && ef_version_field_count(text) >= 2;
    return good ? ef_version_cut(arena, text, 2) : NULL;
}

static const char *driver(ef_arena *arena, const char *text)
{
    if (ef_starts_with(text, "nvidia-driver-")) /* a distribution's package */
        text += strlen("nvidia-driver-");
    text += *text == 'r' || *text == 'R'; /* NVIDIA calls a branch R535 */
    if (!ef_version_valid(text))
        return NULL;
    /* Device Manager's 31.0.15.3713 is 537.13: the last five digits. */
    if (ef_version_field_count(text) == 4 && ef_version_field(text, 0) < OLDEST_BRANCH) {
        long number = ef_version_field(text, 2) % 10 * 10000 + ef_version_field(text, 3);
        text = ef_format(arena, "%ld.%02ld", number / 100, number % 100);
    }
    long branch = ef_version_field(text, 0);
    return branch >= OLDEST_BRANCH && branch <= NEWEST_BRANCH && ef_version_field_count(text) <= 3 ? text
                                                                                                   : NULL;
}

/* Splits "Torch==2.4.1" or "gcc-12" into a lower-case name with hyphens, and the rest from its first digit.
 */
static const char *take_name(ef_arena *arena, const char *text, const char **rest)
{
    char *lower = ef_lower(arena, text);
    size_t length = strcspn(lower, digits);
    *rest = lower + length;
    ef_strings words = ef_split(arena, ef_copy_n(arena, lower, length), " -_=@");
    if (words.count > 1 && ef_equal(words.items[words.count - 1], "v"))
        words.count--;
    return ef_join(arena, &words, "-");
}

static const char *compiler(ef_arena *arena, const char *text)
{
    const char *version, *name = take_name(arena, text, &version);
    long major = ef_version_field(version, 0), minor = ef_version_field(version, 1);
    if (!ef_version_valid(version) || major == 0)
        return NULL;
    if (ef_equal(name, "gcc") || ef_equal(name, "g++"))
        return ef_format(arena, "gcc %ld", major);
    if (ef_equal(name, "clang") || ef_equal(name, "clang++"))
        return ef_format(arena, "clang %ld", major);
    /* Toolset 14.39, cl 19.39 and _MSC_VER 1939 are one compiler. A year is not: each holds several. */
    if ((major == 14 || major == 19) && ef_version_field_count(version) >= 2 && minor < 100)
        major = 1900 + minor;
    bool is_msvc = (ef_equal(name, "msvc") || ef_equal(name, "cl")) && major >= 1400 && major < 2000;
    return is_msvc ? ef_format(arena, "msvc %ld", major) : NULL;
}

/* A range is pip's, or has blanks between its terms as the manifest's other ranges do. */
static const char *framework_range(ef_arena *arena, const char *text)
{
    char *separated = ef_copy(arena, text);
    for (char *at = separated + 1; *at; at++)
        if (*at == ' ' && strchr("0123456789*", at[-1]))
            *at = at[1] == ',' ? ' ' : ',';
    ef_python_requirement parsed;
    if (!ef_python_requirement_parse(arena, separated, &parsed) || parsed.url || parsed.marker)
        return NULL;
    return ef_format(arena, "%s %s", parsed.name, parsed.specifier);
}

static const char *framework(ef_arena *arena, const char *text)
{
    if (strpbrk(text, "<>~!*"))
        return framework_range(arena, text);
    const char *extras_end = strchr(text, ']'); /* pip's tensorflow[and-cuda] */
    if (extras_end)
        text = ef_format(arena, "%.*s%s", (int)strcspn(text, "[]"), text, extras_end + 1);
    const char *rest, *name = take_name(arena, text, &rest);
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")])
        return NULL;
    if (!*rest)
        return name;
    ef_strings parts = ef_split(arena, rest, " +");
    return ef_replace(arena, ef_format(arena, "%s %s", name, ef_join(arena, &parts, "+")), "+post", ".post");
}

static const char *package(ef_arena *arena, const char *text)
{
    ef_python_requirement parsed;
    return ef_python_requirement_parse(arena, text, &parsed) ? ef_python_requirement_text(arena, &parsed)
                                                             : NULL;
}

/* As in pip's constraints files, an entry may also be one of the options that decide which files count. */
static const char *constraint(ef_arena *arena, const char *text)
{
    ef_python_requirement parsed;
    if (*text != '-')
        return ef_python_requirement_parse(arena, text, &parsed) && !parsed.url && !*parsed.extras
                   ? ef_python_requirement_text(arena, &parsed)
                   : NULL;
    ef_strings words = ef_split(arena, text, " =,");
    const char *option = words.items[0];
    bool takes_words = ef_equal(option, "--no-binary") || ef_equal(option, "--only-binary");
    if (words.count == 1 || (!takes_words && !ef_equal(option, "--exclude")))
        return ef_equal(text, "--pre") ? text : NULL;
    ef_strings names = {0};
    for (size_t i = 1; i < words.count; i++) {
        bool is_word =
            takes_words && (ef_equal(words.items[i], ":all:") || ef_equal(words.items[i], ":none:"));
        if (!is_word && !(ef_python_requirement_parse(arena, words.items[i], &parsed) &&
                          ef_equal(parsed.name, ef_python_requirement_text(arena, &parsed))))
            return NULL;
        EF_PUSH(arena, &names, is_word ? words.items[i] : parsed.name);
    }
    return ef_format(arena, "%s=%s", option, ef_join(arena, &names, ","));
}

/* A version such as 3.12.1 stands for its minor version, since a lock pins no more than that. */
static const char *python(ef_arena *arena, const char *text)
{
    return range(arena, ef_version_valid(text) ? ef_version_cut(arena, text, 2) : text);
}

/* The user "git" of git+ssh is no secret. Elsewhere an @ may also start a revision, which follows the path.
 */
static bool has_credentials(const char *text)
{
    const char *host = strstr(text, "://");
    host = host ? host + strlen("://") : "";
    size_t length = strcspn(host, "/"), port = strcspn(host, ":/");
    bool odd_port = port < length && port + 1 + strspn(host + port + 1, digits) < length && strchr(host, '@');
    return !ef_starts_with(host, "git@") && (memchr(host, '@', length) || odd_port || strchr(host, '?'));
}

static const struct {
    const char *(*normalise)(ef_arena *arena, const char *text); /* NULL for bad syntax */
    const char *what, *hint;
} syntaxes[] = {
    [EF_REQUIRE_GPU] = {as_written, "a GPU", "write a name or a compute capability: \"RTX 3060\", \"8.6\""},
    [EF_REQUIRE_FRAMEWORK] = {framework, "a framework",
                              "name paddle, pytorch, tensorflow or onnxruntime, alone or with a version or a "
                              "range as pip writes it: "
                              "\"pytorch 2.4.1+cu121\", \"paddle 2.3.2.post116\""},
    [EF_REQUIRE_CUDA] = {range, "a range of CUDA versions",
                         "write a version or a range: \"12.4\", \">=11.8 <13\""},
    [EF_REQUIRE_CUDNN] = {range, "a range of cuDNN versions",
                          "write a version or a range: \"9\", \">=8.9 <9.11\""},
    [EF_REQUIRE_LIBRARY] = {as_written, "a library",
                            "write a component or a file: \"curand\", \"cublas64_11.dll\""},
    [EF_REQUIRE_COMPILER] = {compiler, "a host compiler and its version",
                             "write \"gcc 12\", \"clang 15\" or \"msvc 1939\"; `cl` prints 19.39 for 1939"},
    [EF_REQUIRE_GLIBC] = {glibc, "a glibc version",
                          "write it as `ldd --version` prints it, such as \"2.28\""},
    [EF_REQUIRE_DRIVER] =
        {driver, "a driver version",
         "write the Driver Version that nvidia-smi prints, such as \"535.104.05\", and not its "
         "CUDA Version; it is the oldest that must work, so it takes no >="},
    [EF_REQUIRE_OPENCV] = {range, "a range of OpenCV versions",
                           "write a version or a range: \"4\", \">=4.5 <5\""},
    [EF_REQUIRE_PACKAGE] = {package, "a Python requirement",
                            "write it as for pip: \"ultralytics\", \"torch>=2.4\", or \"NAME @ ADDRESS\" for "
                            "a folder or a repository"},
    [EF_REQUIRE_CONSTRAINT] = {constraint, "a constraint",
                               "write a package with versions, such as \"numpy<2\", or else \"--pre\", "
                               "\"--exclude=NAMES\", \"--no-binary=NAMES\" or \"--only-binary=NAMES\""},
    [EF_REQUIRE_PYTHON] = {python, "a range of Python versions",
                           "write a version or a range: \"3.12\", \">=3.10 <3.13\""},
};

bool ef_requirement_normalise(ef_arena *arena, ef_requirement_kind kind, ef_requirement *requirement,
                              ef_error *err)
{
    const char *text = ef_tidy_text(arena, requirement->text), *shown = ef_printable(arena, text);
    const char *normal = *text && ef_equal(text, shown) ? syntaxes[kind].normalise(arena, text) : NULL;
    int limit = kind == EF_REQUIRE_PACKAGE || kind == EF_REQUIRE_CONSTRAINT ? LONGEST_PACKAGE : LONGEST_VALUE;
    if (limit == LONGEST_PACKAGE && has_credentials(text)) {
        ef_fail(err, EF_BAD_INPUT, "%s: a package's address holds a user name, a password or a query",
                requirement->origin);
        return ef_hint(err,
                       "remove the credentials, since a manifest is shared; uv reads them from ~/.netrc");
    }
    if (strlen(text) > (size_t)limit) {
        ef_fail(err, EF_BAD_INPUT, "%s: a value is longer than the limit of %d bytes", requirement->origin,
                limit);
    } else if (!normal) {
        ef_fail(err, EF_BAD_INPUT, "%s: \"%s\" is not %s", requirement->origin, shown, syntaxes[kind].what);
    } else {
        requirement->text = normal;
        return true;
    }
    return ef_hint(err, "%s", syntaxes[kind].hint);
}

const char *ef_compiler_os(const char *compiler)
{
    return ef_starts_with(compiler, "msvc") ? "windows" : "linux";
}
