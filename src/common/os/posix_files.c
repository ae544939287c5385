/* Files and folders on POSIX systems. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/path.h"
#include "os/shared.h"

/* From the kernel's interface; old sysroots lack the names. */
#define CLONE_FILE_REQUEST _IOW(0x94, 9, int)
enum { EXCHANGE_NAMES = 2 };

static ef_file_info describe(int result, const struct stat *status)
{
    if (result != 0)
        return (ef_file_info){0};
    mode_t mode = status->st_mode;
    return (ef_file_info){
        .kind = S_ISREG(mode)   ? EF_FILE
                : S_ISDIR(mode) ? EF_FOLDER
                : S_ISLNK(mode) ? EF_LINK
                                : EF_SPECIAL,
        .size = (uint64_t)status->st_size,
        .modified_ns = (int64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec,
        .executable = (mode & 0111) != 0,
    };
}

ef_file_info ef_stat(const char *path)
{
    struct stat status;
    return describe(stat(path, &status), &status);
}

ef_file_info ef_stat_link(const char *path)
{
    struct stat status;
    return describe(lstat(path, &status), &status);
}

FILE *ef_open(const char *path, const char *mode, ef_error *err)
{
    char full_mode[8];
    snprintf(full_mode, sizeof full_mode, "%.4se", mode);
    FILE *stream = fopen(path, full_mode);
    if (!stream)
        ef_fail_errno(err, "cannot %s %s", mode[0] == 'r' ? "read" : "write", path);
    return stream;
}

bool ef_make_private_file(const char *path, ef_error *err)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (file >= 0 && close(file) == 0) || ef_fail_errno(err, "cannot write %s", path);
}

FILE *ef_create_draft(const char *draft, const char *path, ef_error *err)
{
    FILE *stream = fopen(draft, "wxe");
    if (!stream)
        ef_fail_errno(err, "cannot write %s", path);
    return stream;
}

bool ef_flush_to_disk(FILE *stream, const char *path, ef_error *err)
{
    return fsync(fileno(stream)) == 0 || errno == EINVAL || errno == ENOTSUP || errno == ENOSYS ||
           ef_fail_errno(err, "cannot write %s", path);
}

int64_t ef_seek(FILE *stream, int64_t offset, int origin)
{
    return fseeko(stream, offset, origin) == 0 ? ftello(stream) : -1;
}

static void unmap(void *thing)
{
    const ef_mapping *mapping = thing;
    munmap((void *)mapping->bytes, mapping->size);
}

bool ef_map_file(ef_arena *arena, const char *path, ef_mapping *mapping, ef_error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return ef_fail_errno(err, "cannot read %s", path);
    struct stat status;
    bool ok = fstat(file, &status) == 0;
    *mapping = (ef_mapping){"", 0};
    if (ok && status.st_size > 0) {
        void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        ok = bytes != MAP_FAILED;
        if (ok) {
            ef_mapping *kept = EF_NEW(arena, ef_mapping);
            *kept = *mapping = (ef_mapping){bytes, (size_t)status.st_size};
            ef_arena_defer(arena, unmap, kept);
        }
    }
    if (!ok)
        ef_fail_errno(err, "cannot read %s", path);
    close(file);
    return ok;
}

void ef_release_pages(const ef_mapping *mapping)
{
    if (mapping->size)
        madvise((void *)mapping->bytes, mapping->size, MADV_DONTNEED);
}

static bool make_folders(char *path)
{
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno;
    if (cause != ENOENT && ef_stat(path).kind == EF_FOLDER)
        return true;
    errno = cause;
    char *slash = strrchr(path, '/');
    if (cause != ENOENT || !slash || slash == path)
        return false;
    *slash = '\0';
    bool parent_made = make_folders(path);
    *slash = '/';
    return parent_made && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

bool ef_make_folders(const char *path, ef_error *err)
{
    char *scratch = strdup(path);
    bool ok = (scratch && make_folders(scratch)) || ef_fail_errno(err, "cannot create the folder %s", path);
    free(scratch);
    return ok;
}

bool ef_list_folder(ef_arena *arena, const char *path, ef_strings *sorted_names, ef_error *err)
{
    *sorted_names = (ef_strings){0};
    DIR *folder = opendir(path);
    if (!folder)
        return ef_fail_errno(err, "cannot list %s", path);
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!ef_equal(entry->d_name, ".") && !ef_equal(entry->d_name, ".."))
            EF_PUSH(arena, sorted_names, ef_copy(arena, entry->d_name));
    closedir(folder);
    ef_sort_strings(sorted_names);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool ef_remove_tree(const char *path, ef_error *err)
{
    if (ef_stat_link(path).kind == EF_ABSENT || nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS) == 0)
        return true;
    return ef_fail_errno(err, "cannot remove %s", path);
}

bool ef_rename(const char *from, const char *to, ef_error *err)
{
    return rename(from, to) == 0 || ef_fail_errno(err, "cannot write %s", to);
}

bool ef_replace_folder(const char *fresh, const char *target, ef_error *err)
{
    if (ef_stat_link(target).kind == EF_ABSENT)
        return ef_rename(fresh, target, err);
#ifdef SYS_renameat2
    if (syscall(SYS_renameat2, AT_FDCWD, fresh, AT_FDCWD, target, EXCHANGE_NAMES) == 0)
        return ef_remove_tree(fresh, err);
#endif
    /* NFS cannot exchange names. */
    return ef_replace_folder_in_steps(fresh, target, err);
}

bool ef_file_in_use(const char *path)
{
    (void)path;
    return false;
}

bool ef_set_permissions(const char *path, bool writable, bool executable, ef_error *err)
{
    mode_t mode = 0444 | (writable ? 0200 : 0) | (executable ? 0111 : 0);
    return chmod(path, mode) == 0 || ef_fail_errno(err, "cannot set the permissions of %s", path);
}

bool ef_backdate_file(const char *path, ef_error *err)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 0}};
    return utimensat(AT_FDCWD, path, times, 0) == 0 || ef_fail_errno(err, "cannot set the time of %s", path);
}

bool ef_make_link(const char *target, const char *path, ef_error *err)
{
    return symlink(target, path) == 0 || ef_fail_errno(err, "cannot create the link %s", path);
}

char *ef_read_link(ef_arena *arena, const char *path)
{
    char target[4096];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : ef_copy_n(arena, target, (size_t)length);
}

/* What the kernel has not copied by itself goes through a buffer. */
static bool copy_bytes(int from, int to, off_t size)
{
    if (size && sendfile(to, from, NULL, (size_t)size) == size)
        return true;
    char chunk[128 * 1024];
    for (;;) {
        ssize_t got = read(from, chunk, sizeof chunk);
        if (got <= 0)
            return got == 0;
        for (ssize_t done = 0, put; done < got; done += put)
            if ((put = write(to, chunk + done, (size_t)(got - done))) < 0)
                return false;
    }
}

/* Trying a reflink costs more than a hard link or a small copy, so one refusal is remembered. */
static _Thread_local bool reflinks_refused;

/* Leaves nothing at `to` when it fails. */
static bool duplicate(const char *from, const char *to, bool reflink_only)
{
    int source = open(from, O_RDONLY | O_CLOEXEC), target = -1;
    struct stat status;
    if (source >= 0 && fstat(source, &status) == 0)
        target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & 0777);
    bool reflinked = target >= 0 && !reflinks_refused && ioctl(target, CLONE_FILE_REQUEST, source) == 0;
    reflinks_refused = reflinks_refused || (target >= 0 && !reflinked);
    bool ok = reflinked || (target >= 0 && !reflink_only && copy_bytes(source, target, status.st_size));
    int cause = errno;
    if (target >= 0 && close(target) != 0 && ok) {
        ok = false;
        cause = errno;
    }
    if (target >= 0 && !ok)
        unlink(to);
    if (source >= 0)
        close(source);
    errno = cause;
    return ok;
}

bool ef_clone_file(const char *from, const char *to, bool may_hard_link, ef_error *err)
{
    bool shared = may_hard_link && ((!reflinks_refused && duplicate(from, to, true)) ||
                                    linkat(AT_FDCWD, from, AT_FDCWD, to, 0) == 0);
    return shared || duplicate(from, to, false) || ef_fail_errno(err, "cannot copy %s to %s", from, to);
}

char *ef_real_path(ef_arena *arena, const char *path)
{
    char *real = realpath(path, NULL);
    char *copy = ef_copy_if_set(arena, real);
    free(real);
    return copy;
}

char *ef_native_path(ef_arena *arena, const char *path)
{
    return ef_copy(arena, path);
}

uint64_t ef_free_space(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && disk.f_blocks ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}
