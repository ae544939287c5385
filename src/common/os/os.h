/* Files, processes, libraries and facts about the machine, with the same interface on every OS. The other
 * headers in this folder each add one subject, such as threads. Paths are UTF-8 with forward slashes. On
 * Windows, the paths given to these functions may also have backslashes, and any length. */
#ifndef EF_OS_OS_H
#define EF_OS_OS_H

#include <stdio.h>

#include "base/text.h"

#ifdef _WIN32
#define EF_ON_WINDOWS 1
#define EF_PROGRAM_SUFFIX ".exe"
#define EF_PATH_LIST_SEPARATOR ";"
#define EF_DRIVER_LIBRARY "nvcuda.dll"
#else
#define EF_ON_WINDOWS 0
#define EF_PROGRAM_SUFFIX ""
#define EF_PATH_LIST_SEPARATOR ":"
#define EF_DRIVER_LIBRARY "libcuda.so.1"
#endif

/* ---- Files and folders ---- */

typedef enum { EF_ABSENT, EF_FILE, EF_FOLDER, EF_LINK, EF_SPECIAL } ef_file_kind;

typedef struct {
    ef_file_kind kind;
    uint64_t size;
    int64_t modified_ns;
    bool executable;
} ef_file_info;

ef_file_info ef_stat(const char *path);      /* follows links */
ef_file_info ef_stat_link(const char *path); /* does not */

/* Binary, and not inherited by children. `mode` is "r", "w", or "wx" to refuse an existing file. */
FILE *ef_open(const char *path, const char *mode, ef_error *err);

/* Makes a new, empty file that no other user can read, also after ef_open has written to it. */
bool ef_make_private_file(const char *path, ef_error *err);

/* Closes a stream that was written to, and reports any write that failed. */
bool ef_close(FILE *stream, const char *path, ef_error *err);

/* fseek for files of any size. The new position, or -1. */
int64_t ef_seek(FILE *stream, int64_t offset, int origin);

/* The bytes with a NUL after them. A file above `limit` bytes is EF_BAD_INPUT. `size` may be NULL. */
char *ef_read_file(ef_arena *arena, const char *path, size_t limit, size_t *size, ef_error *err);

/* The same, decoded by ef_decode_text. */
char *ef_read_text(ef_arena *arena, const char *path, size_t limit, ef_error *err);

/* Writes beside the target and renames, so a reader sees the old bytes or the new. */
bool ef_write_file(const char *path, const void *bytes, size_t size, ef_error *err);
bool ef_write_text(const char *path, const char *text, ef_error *err);

/* Like ef_write_file, but the bytes reach the disk before the rename, so the file survives a power cut. */
bool ef_write_durably(const char *path, const void *bytes, size_t size, ef_error *err);

/* The first half of those writes, for a caller that does the rename itself. Returns the temporary file, or
 * NULL. That file is removed when the arena is freed. Errors name `path`. */
const char *ef_write_draft(ef_arena *arena, const char *path, const void *bytes, size_t size, bool durable,
                           ef_error *err);

/* Whether the file exists and holds exactly this text. */
bool ef_file_holds(const char *path, const char *text);

typedef struct {
    const char *bytes;
    size_t size;
} ef_mapping;

/* Read-only, until the arena is freed. Until then, Windows will not remove or replace the file. */
bool ef_map_file(ef_arena *arena, const char *path, ef_mapping *mapping, ef_error *err);

/* Lets go of the pages read so far, so that walking a huge file does not swell this process. */
void ef_release_pages(const ef_mapping *mapping);

bool ef_make_folders(const char *path, ef_error *err);
bool ef_list_folder(ef_arena *arena, const char *path, ef_strings *sorted_names, ef_error *err);
bool ef_remove_tree(const char *path, ef_error *err); /* also a file, a link or nothing */
bool ef_rename(const char *from, const char *to, ef_error *err);

/* Sorted; empty when the folder cannot be listed. */
ef_strings ef_names_in(ef_arena *arena, const char *folder);

/* Whether a running program keeps this file from being replaced. Only on Windows can one. */
bool ef_file_in_use(const char *path);

/* Puts the folder `fresh` at `target`, in one step where the OS can, and removes what was there. */
bool ef_replace_folder(const char *fresh, const char *target, ef_error *err);

bool ef_set_permissions(const char *path, bool writable, bool executable, ef_error *err);

/* Gives the file the earliest time that its disk can hold, so that build tools treat it as out of date. */
bool ef_backdate_file(const char *path, ef_error *err);

/* Windows allows few users a symbolic link. There a link to a file is a hard link or a copy, and a link to
 * anything else is left out. */
bool ef_make_link(const char *target, const char *path, ef_error *err);
char *ef_read_link(ef_arena *arena, const char *path); /* NULL when it is no link */

/* Makes the new file `to` by reflink, else by hard link if allowed, else by copying. */
bool ef_clone_file(const char *from, const char *to, bool may_hard_link, ef_error *err);

/* Absolute, with links followed. NULL if it does not exist. */
char *ef_real_path(ef_arena *arena, const char *path);

/* As the OS spells it, for a child's arguments and environment. */
char *ef_native_path(ef_arena *arena, const char *path);

/* UINT64_MAX when the OS does not say. */
uint64_t ef_free_space(const char *path);

/* An exclusive lock between processes, held until the arena is freed. `on_wait` may be NULL. */
bool ef_lock_file(ef_arena *arena, const char *path, void (*on_wait)(const char *path), ef_error *err);

/* ---- Processes ---- */

typedef struct {
    ef_strings argv;                                  /* argv[0] is a path, or a name on the command's PATH */
    const char *folder;                               /* NULL for the current one */
    ef_strings environment;                           /* NAME=VALUE sets, a bare NAME unsets */
    bool empty_environment;                           /* inherit nothing */
    double time_limit;                                /* seconds; 0 for none */
    void (*on_line)(void *context, const char *line); /* takes stdout's lines in place of `out` */
    void (*on_tick)(void *context);                   /* about ten times a second */
    void *context;
    bool one_stream; /* stderr joins stdout, on a terminal if one can be had; a CR or 64 kB also end a line */
    bool no_terminal;        /* that one stream is always a pipe */
    const double *stop_at;   /* once above 0 and past ef_seconds, the child is stopped as by Ctrl-C */
    const char *library_log; /* an empty scratch folder, by its absolute path, to fill in `libraries` */
} ef_command;

typedef struct {
    int status; /* the exit status, or 128 plus the signal */
    int signal; /* 0 unless one ended it; on Windows this and `status` hold a crash's exception code */
    bool timed_out, stopped;
    ef_strings libraries; /* what it and its children loaded; on Windows, for at least a tenth of a second */
    const char *out, *errors; /* the first 64 MB of stdout, the last 64 kB or so of stderr */
} ef_outcome;

/* False only when the program cannot be started. Its standard input is empty. */
bool ef_run(ef_arena *arena, const ef_command *command, ef_outcome *outcome, ef_error *err);

/* Becomes the command, with this process's streams. Returns only on failure. */
bool ef_exec(ef_arena *arena, const ef_command *command, ef_error *err);

char *ef_find_program(ef_arena *arena, const char *name);

/* "status 1", "signal 11 (Segmentation fault)", "exception 0xC0000005 (access violation)",
 * "its time limit reached". */
const char *ef_describe_outcome(ef_arena *arena, const ef_outcome *outcome);

/* Writes a program at `path` that starts `program` by that very path, with the same arguments.
 * On Windows it is `path`.cmd. */
bool ef_write_launcher(const char *path, const char *program, ef_error *err);

/* ---- Shared libraries ---- */

typedef void (*ef_function)(void);

/* Libraries stay loaded. `err` may be NULL. Windows looks for a bare name in System32 alone, and for what a
 * library imports there and in that library's folder. */
void *ef_library_open(const char *name_or_path, ef_error *err);
ef_function ef_library_symbol(void *library, const char *name);

/* NVIDIA's management library, from where the driver puts it. NULL when it is not there. */
void *ef_open_nvml(ef_arena *arena);

/* The path of every library in this process. */
ef_strings ef_loaded_libraries(ef_arena *arena);

/* ---- This process and machine ---- */

/* The first call of main. Returns the arguments in UTF-8, and makes the standard streams pass bytes as they
 * are. */
char **ef_start_program(char **argv);

/* From now on, a large block goes back to the OS when it is freed. */
void ef_return_large_blocks(void);

/* fputs that a console shows correctly in any code page. */
void ef_print(FILE *stream, const char *text);

const char *ef_getenv(const char *name); /* NULL when unset or empty */
char *ef_program_path(ef_arena *arena);
char *ef_cache_folder(ef_arena *arena); /* the per-user one; NULL when there is no home */
bool ef_change_folder(const char *path, ef_error *err);
long ef_process_id(void);
double ef_seconds(void); /* monotonic */
void ef_sleep(double seconds);
int ef_processor_count(void); /* those this process may use */
uint64_t ef_memory_bytes(void);
const char *ef_os_name(void);        /* "linux" or "windows" */
const char *ef_architecture(void);   /* "x86_64" or "aarch64" */
const char *ef_glibc_version(void);  /* NULL without glibc */
bool ef_input_is_redirected(void);   /* from a pipe or a file */
int ef_terminal_width(FILE *stream); /* 0 when it is no terminal */

/* "Debian GNU/Linux 12 (bookworm)", "Windows 11 Pro, build 22631". */
const char *ef_os_description(ef_arena *arena);

typedef struct {
    unsigned vendor, device;
} ef_pci_id;

typedef EF_LIST(ef_pci_id) ef_pci_ids;

/* What is on the PCI bus, with a driver or without. */
ef_pci_ids ef_display_adapters(ef_arena *arena);

/* The proxy that the OS's settings choose for a URL without credentials, as libcurl takes it; or NULL. */
const char *ef_system_proxy(ef_arena *arena, const char *url);

#endif
