/* Puts os.h on the command line, for test_windows_os.py. It is also the child that those tests start. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/report.h"
#include "os/os.h"

static ef_strings words_from(ef_arena *arena, char **words)
{
    ef_strings list = {0};
    for (; *words; words++)
        EF_PUSH(arena, &list, *words);
    return list;
}

/* run SECONDS SETTINGS PROGRAM ARGUMENT... */
static bool run(ef_arena *arena, char **words, ef_error *err)
{
    ef_command command = {.time_limit = strtod(words[0], NULL),
                          .environment = ef_split(arena, words[1], ","),
                          .argv = words_from(arena, words + 2)};
    ef_outcome outcome;
    if (!ef_run(arena, &command, &outcome, err))
        return false;
    printf("%s\n%s", ef_describe_outcome(arena, &outcome), outcome.out);
    fputs(outcome.errors, stderr);
    return true;
}

static bool act_as_child(const char *verb, char **words)
{
    if (ef_equal(verb, "echo") || ef_equal(verb, "getenv")) {
        for (; *words; words++) {
            const char *text = ef_equal(verb, "echo") ? *words : ef_getenv(*words);
            printf("[%s]\r\n", text ? text : "unset");
        }
    } else if (ef_equal(verb, "flood")) {
        for (int block = 0; block < 300; block++) {
            char text[10000];
            memset(text, 'x', sizeof text);
            snprintf(text + sizeof text - 6, 6, "%03d\r\n", block);
            fputs(text, stdout);
            fputs(text, stderr);
        }
    } else if (ef_equal(verb, "exit")) {
        exit((int)strtoll(words[0], NULL, 0));
    } else if (ef_equal(verb, "crash")) {
        __builtin_trap();
    } else if (ef_equal(verb, "hang")) {
        ef_sleep(3600);
    } else {
        return false;
    }
    return true;
}

/* Keeps a DLL loaded until standard input ends. */
static bool hold(const char *path, ef_error *err)
{
    if (!ef_library_open(path, err))
        return false;
    puts("holding");
    fflush(stdout);
    return getchar() == EOF;
}

/* As a virus scanner does. On Windows, the C library's streams keep a file from being moved. */
static bool scan(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return false;
    puts("holding");
    fflush(stdout);
    bool ended = getchar() == EOF;
    return fclose(file) == 0 && ended;
}

static void print_message(ef_level level, const char *text)
{
    (void)level;
    puts(text);
    fflush(stdout);
}

static bool obey(ef_arena *arena, const char *verb, char **words, ef_error *err)
{
    if (ef_equal(verb, "run"))
        return run(arena, words, err);
    if (ef_equal(verb, "hold"))
        return hold(words[0], err);
    if (ef_equal(verb, "scan"))
        return scan(words[0]);
    if (ef_equal(verb, "rename"))
        return ef_rename(words[0], words[1], err);
    if (ef_equal(verb, "remove"))
        return ef_remove_tree(words[0], err);
    if (ef_equal(verb, "write"))
        return ef_write_text(words[0], words[1], err);
    if (ef_equal(verb, "private")) {
        FILE *stream = ef_make_private_file(words[0], err) ? ef_open(words[0], "w", err) : NULL;
        return stream && fputs(words[1], stream) >= 0 && ef_close(stream, words[0], err);
    }
    if (ef_equal(verb, "launcher"))
        return ef_write_launcher(words[0], words[1], err);
    if (ef_equal(verb, "in-use"))
        return puts(ef_file_in_use(words[0]) ? "yes" : "no") >= 0;
    if (ef_equal(verb, "split"))
        return printf("%s|%s|%s\n", ef_path_parent(arena, words[0]), ef_path_name(words[0]),
                      ef_path(arena, "base", words[0])) > 0;
    return act_as_child(verb, words) || ef_fail(err, EF_BAD_INPUT, "there is no verb %s", verb);
}

int main(int argc, char **argv)
{
    static const ef_listener listener = {.message = print_message};
    argv = ef_start_program(argv);
    ef_listen(&listener);
    ef_arena *arena = ef_arena_new();
    ef_error err = {.code = EF_BAD_INPUT, .message = "no verb was given"};
    bool ok = argc > 1 && obey(arena, argv[1], argv + 2, &err);
    if (!ok)
        fprintf(stderr, "%s\nhint: %s\n", err.message, err.hint);
    ef_arena_free(arena);
    return ok ? 0 : (int)err.code;
}
