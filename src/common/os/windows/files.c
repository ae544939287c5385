/* Looking at, opening and making files and folders. */
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "os/shared.h"
#include "os/sharing.h"
#include "os/windows/win32.h"

static const int64_t ticks_from_1601_to_1970 = 116444736000000000;

/* Other reparse points, such as OneDrive's placeholders, are ordinary files to us. */
static bool is_link(HANDLE file, DWORD attributes)
{
    FILE_ATTRIBUTE_TAG_INFO tag;
    return attributes & FILE_ATTRIBUTE_REPARSE_POINT &&
           GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

static bool has_program_suffix(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && (ef_equal_nocase(suffix, ".exe") || ef_equal_nocase(suffix, ".com") ||
                      ef_equal_nocase(suffix, ".bat") || ef_equal_nocase(suffix, ".cmd"));
}

static ef_file_info describe(const char *path, DWORD flags)
{
    HANDLE file =
        ef_open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
    /* The Store's aliases, such as python.exe, start like programs and cannot be opened like files. */
    if (file == INVALID_HANDLE_VALUE && !flags && GetLastError() == ERROR_CANT_ACCESS_FILE)
        return describe(path, FILE_FLAG_OPEN_REPARSE_POINT);
    if (file == INVALID_HANDLE_VALUE)
        return (ef_file_info){0};
    BY_HANDLE_FILE_INFORMATION facts;
    ef_file_info info = {.kind = EF_SPECIAL};
    if (GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &facts)) {
        FILETIME written = facts.ftLastWriteTime;
        uint64_t ticks = (uint64_t)written.dwHighDateTime << 32 | written.dwLowDateTime;
        info.kind = flags && is_link(file, facts.dwFileAttributes)      ? EF_LINK
                    : facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? EF_FOLDER
                                                                        : EF_FILE;
        info.size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
        info.modified_ns = (int64_t)((ticks - (uint64_t)ticks_from_1601_to_1970) * 100);
        info.executable = info.kind == EF_FILE && has_program_suffix(path);
    }
    CloseHandle(file);
    return info;
}

ef_file_info ef_stat(const char *path)
{
    return describe(path, 0);
}

ef_file_info ef_stat_link(const char *path)
{
    return describe(path, FILE_FLAG_OPEN_REPARSE_POINT);
}

static bool refuse_opening(const char *path, bool reading, DWORD cause, ef_error *err)
{
    const char *verb = reading ? "read" : "write";
    if (ef_stat(path).kind != EF_FOLDER)
        return ef_fail_win32(err, cause, "cannot %s %s", verb, path);
    /* Windows would only say that access is denied. */
    ef_fail(err, EF_SYSTEM, "cannot %s %s: it is a folder", verb, path);
    return ef_hint(err, "check that path, then run the command again");
}

static FILE *open_stream(const char *path, const char *shown, DWORD disposition, ef_error *err)
{
    bool reading = disposition == OPEN_EXISTING;
    HANDLE file = ef_open_handle(path, reading ? GENERIC_READ : GENERIC_WRITE, disposition, 0);
    if (file == INVALID_HANDLE_VALUE) {
        refuse_opening(shown, reading, GetLastError(), err);
        return NULL;
    }
    int descriptor = _open_osfhandle((intptr_t)file, (reading ? _O_RDONLY : _O_WRONLY) | _O_NOINHERIT);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, reading ? "rb" : "wb");
    if (stream)
        return stream;
    ef_fail_errno(err, "cannot open %s", shown);
    if (descriptor < 0)
        CloseHandle(file);
    else
        _close(descriptor);
    return NULL;
}

FILE *ef_open(const char *path, const char *mode, ef_error *err)
{
    return open_stream(path, path,
                       mode[0] == 'r'      ? OPEN_EXISTING
                       : strchr(mode, 'x') ? CREATE_NEW
                                           : CREATE_ALWAYS,
                       err);
}

FILE *ef_create_draft(const char *draft, const char *path, ef_error *err)
{
    return open_stream(draft, path, CREATE_NEW, err);
}

bool ef_flush_to_disk(FILE *stream, const char *path, ef_error *err)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the C runtime returns the handle as a number */
    DWORD cause = FlushFileBuffers((HANDLE)_get_osfhandle(_fileno(stream))) ? ERROR_SUCCESS : GetLastError();
    return cause == ERROR_SUCCESS || cause == ERROR_INVALID_FUNCTION || cause == ERROR_NOT_SUPPORTED ||
           ef_fail_win32(err, cause, "cannot write %s", path);
}

FILE *ef_open_to_append(const char *path, ef_error *err)
{
    FILE *stream = open_stream(path, path, OPEN_ALWAYS, err);
    if (stream)
        ef_seek(stream, 0, SEEK_END);
    return stream;
}

size_t ef_name_count(const char *path)
{
    HANDLE file = ef_open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
    if (file == INVALID_HANDLE_VALUE)
        return 0;
    BY_HANDLE_FILE_INFORMATION facts;
    size_t count = GetFileInformationByHandle(file, &facts) ? facts.nNumberOfLinks : 1;
    CloseHandle(file);
    return count;
}

int64_t ef_seek(FILE *stream, int64_t offset, int origin)
{
    return _fseeki64(stream, offset, origin) == 0 ? _ftelli64(stream) : -1;
}

static void unmap(void *view)
{
    UnmapViewOfFile(view);
}

bool ef_map_file(ef_arena *arena, const char *path, ef_mapping *mapping, ef_error *err)
{
    *mapping = (ef_mapping){"", 0};
    HANDLE file = ef_open_handle(path, GENERIC_READ, OPEN_EXISTING, 0);
    if (file == INVALID_HANDLE_VALUE)
        return refuse_opening(path, true, GetLastError(), err);
    LARGE_INTEGER size;
    if (!GetFileSizeEx(file, &size) || size.QuadPart == 0) {
        CloseHandle(file);
        return true;
    }
    HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    void *view = section ? MapViewOfFile(section, FILE_MAP_READ, 0, 0, 0) : NULL;
    DWORD cause = GetLastError();
    if (section)
        CloseHandle(section);
    CloseHandle(file);
    if (!view)
        return ef_fail_win32(err, cause, "cannot read %s", path);
    *mapping = (ef_mapping){view, (size_t)size.QuadPart};
    ef_arena_defer(arena, unmap, view);
    return true;
}

void ef_release_pages(const ef_mapping *mapping)
{
    /* Unlocking pages that were never locked takes them out of the working set. */
    if (mapping->size)
        VirtualUnlock((void *)mapping->bytes, mapping->size);
}

static DWORD make_folder(ef_arena *arena, const char *path)
{
    DWORD cause = CreateDirectoryW(ef_to_wide_path(arena, path), NULL) ? 0 : GetLastError();
    return cause && ef_stat(path).kind == EF_FOLDER ? 0 : cause;
}

static DWORD make_folders(ef_arena *arena, const char *path)
{
    DWORD cause = make_folder(arena, path);
    const char *parent = ef_path_parent(arena, path);
    if (cause != ERROR_PATH_NOT_FOUND || ef_equal(parent, path) || ef_equal(parent, "."))
        return cause;
    cause = make_folders(arena, parent);
    return cause ? cause : make_folder(arena, path);
}

bool ef_make_folders(const char *path, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    DWORD cause = make_folders(arena, path);
    ef_arena_free(arena);
    return !cause || ef_fail_win32(err, cause, "cannot create the folder %s", path);
}

bool ef_list_folder(ef_arena *arena, const char *path, ef_strings *sorted_names, ef_error *err)
{
    *sorted_names = (ef_strings){0};
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileExW(ef_to_wide_path(arena, ef_path(arena, path, "*")), FindExInfoBasic,
                                     &entry, FindExSearchNameMatch, NULL, 0);
    if (search == INVALID_HANDLE_VALUE) {
        /* An empty drive has not even `.` in it. */
        DWORD cause = GetLastError();
        return (cause == ERROR_FILE_NOT_FOUND && ef_stat(path).kind == EF_FOLDER) ||
               ef_fail_win32(err, cause, "cannot list %s", path);
    }
    do {
        const char *name = ef_from_wide(arena, entry.cFileName);
        if (!ef_equal(name, ".") && !ef_equal(name, ".."))
            EF_PUSH(arena, sorted_names, name);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    ef_sort_strings(sorted_names);
    return true;
}

bool ef_set_permissions(const char *path, bool writable, bool executable, ef_error *err)
{
    (void)executable; /* the name decides that */
    ef_arena *arena = ef_arena_new();
    const wchar_t *wide = ef_to_wide_path(arena, path);
    DWORD attributes = GetFileAttributesW(wide);
    bool ok = (attributes != INVALID_FILE_ATTRIBUTES &&
               SetFileAttributesW(wide, writable ? attributes & ~(DWORD)FILE_ATTRIBUTE_READONLY
                                                 : attributes | FILE_ATTRIBUTE_READONLY)) ||
              ef_fail_win32(err, GetLastError(), "cannot set the permissions of %s", path);
    ef_arena_free(arena);
    return ok;
}

bool ef_backdate_file(const char *path, ef_error *err)
{
    /* FAT's times start in 1980. */
    FILETIME time;
    SystemTimeToFileTime(&(SYSTEMTIME){.wYear = 1980, .wMonth = 1, .wDay = 2}, &time);
    HANDLE file = ef_open_handle(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, 0);
    DWORD cause =
        file != INVALID_HANDLE_VALUE && SetFileTime(file, NULL, NULL, &time) ? ERROR_SUCCESS : GetLastError();
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    return cause == ERROR_SUCCESS || ef_fail_win32(err, cause, "cannot set the time of %s", path);
}

bool ef_make_link(const char *target, const char *path, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    const char *original = ef_path(arena, ef_path_parent(arena, path), target);
    bool ok = ef_stat(original).kind != EF_FILE || ef_clone_file(original, path, true, err);
    ef_arena_free(arena);
    return ok;
}

char *ef_read_link(ef_arena *arena, const char *path)
{
    return ef_stat_link(path).kind == EF_LINK ? ef_real_path(arena, path) : NULL;
}

bool ef_clone_file(const char *from, const char *to, bool may_hard_link, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    const wchar_t *source = ef_to_wide_path(arena, from), *target = ef_to_wide_path(arena, to);
    /* CopyFile clones the blocks by itself where the file system can. */
    bool ok = (may_hard_link && CreateHardLinkW(target, source, NULL)) || CopyFileW(source, target, TRUE) ||
              ef_fail_win32(err, GetLastError(), "cannot copy %s to %s", from, to);
    ef_arena_free(arena);
    return ok;
}

char *ef_real_path(ef_arena *arena, const char *path)
{
    HANDLE file = ef_open_handle(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (file == INVALID_HANDLE_VALUE)
        return NULL;
    DWORD count = GetFinalPathNameByHandleW(file, NULL, 0, 0);
    wchar_t *final = ef_alloc(arena, (size_t)count + 2, sizeof *final);
    bool known = count && GetFinalPathNameByHandleW(file, final, count + 1, 0);
    CloseHandle(file);
    /* Some RAM disks and virtual drives cannot name their own files. */
    return ef_from_wide_path(arena, known ? final : ef_to_wide_path(arena, path));
}

uint64_t ef_free_space(const char *path)
{
    ef_arena *arena = ef_arena_new();
    ULARGE_INTEGER available;
    /* A share's name must end in a slash. */
    bool known =
        GetDiskFreeSpaceExW(ef_to_wide_path(arena, ef_path(arena, path, "./")), &available, NULL, NULL);
    ef_arena_free(arena);
    return known ? available.QuadPart : UINT64_MAX;
}
