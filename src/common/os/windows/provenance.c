/* A file's owner and identity on Windows. */
#include "os/provenance.h"

#include "os/os.h"
#include "os/windows/win32.h"

#include <aclapi.h>
#include <sddl.h>

typedef union {
    TOKEN_USER token;
    char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
} user_record;

static bool read_this_user(user_record *user)
{
    HANDLE token;
    DWORD size;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    bool ok = GetTokenInformation(token, TokenUser, user, sizeof *user, &size);
    CloseHandle(token);
    return ok;
}

static bool is_this_user(PSID owner)
{
    user_record user;
    return read_this_user(&user) && EqualSid(owner, user.token.User.Sid);
}

/* This user has every right, and nothing is inherited from the folder. */
bool ef_make_private_file(const char *path, ef_error *err)
{
    ef_arena *arena = ef_arena_new();
    user_record user;
    char *sid = NULL;
    SECURITY_ATTRIBUTES rights = {.nLength = sizeof rights};
    bool ok = read_this_user(&user) && ConvertSidToStringSidA(user.token.User.Sid, &sid) &&
              ConvertStringSecurityDescriptorToSecurityDescriptorA(
                  ef_format(arena, "O:%sD:P(A;;FA;;;%s)", sid, sid), SDDL_REVISION_1,
                  &rights.lpSecurityDescriptor, NULL);
    HANDLE file = ok ? CreateFileW(ef_to_wide_path(arena, path), GENERIC_WRITE, 0, &rights, CREATE_NEW,
                                   FILE_ATTRIBUTE_NORMAL, NULL)
                     : INVALID_HANDLE_VALUE;
    ok = (file != INVALID_HANDLE_VALUE && CloseHandle(file)) ||
         ef_fail_win32(err, GetLastError(), "cannot write %s", path);
    LocalFree(rights.lpSecurityDescriptor);
    LocalFree(sid);
    ef_arena_free(arena);
    return ok;
}

const char *ef_other_owner(ef_arena *arena, const char *path)
{
    PSID owner = NULL;
    PSECURITY_DESCRIPTOR descriptor;
    if (GetNamedSecurityInfoW(ef_to_wide_path(arena, path), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION,
                              &owner, NULL, NULL, NULL, &descriptor) != ERROR_SUCCESS)
        return NULL;
    wchar_t *text = NULL;
    bool other = owner && !is_this_user(owner) && !IsWellKnownSid(owner, WinBuiltinAdministratorsSid) &&
                 !IsWellKnownSid(owner, WinLocalSystemSid) && ConvertSidToStringSidW(owner, &text);
    const char *name = other ? ef_from_wide(arena, text) : NULL;
    LocalFree(text);
    LocalFree(descriptor);
    return name;
}

ef_file_identity ef_identity_of(const char *path)
{
    const int64_t ticks_before_1970 = 116444736000000000;
    if (ef_stat_link(path).kind != EF_FILE)
        return (ef_file_identity){0};
    HANDLE file = ef_open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0);
    BY_HANDLE_FILE_INFORMATION index;
    FILE_BASIC_INFO times;
    ef_file_identity identity = {0};
    if (file == INVALID_HANDLE_VALUE)
        return identity;
    if (GetFileInformationByHandle(file, &index) &&
        GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)) {
        /* FAT keeps no time of change. */
        int64_t ticks = times.ChangeTime.QuadPart ? times.ChangeTime.QuadPart : times.CreationTime.QuadPart;
        identity = (ef_file_identity){(uint64_t)index.nFileIndexHigh << 32 | index.nFileIndexLow,
                                      (int64_t)((uint64_t)(ticks - ticks_before_1970) * 100)};
    }
    CloseHandle(file);
    return identity;
}

bool ef_can_ask(void)
{
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode) &&
           GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}
