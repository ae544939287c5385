#include "codec/sha256.h"

#include <stdlib.h>
#include <string.h>

#include "os/os.h"

static const char hex_digits[] = "0123456789abcdef";

enum { DIGEST_BYTES = 32 };

/* The library fails only without memory or without SHA-256. Going on would pass unchecked bytes. */
static void require(bool succeeded)
{
    if (!succeeded)
        abort();
}

#if EF_ON_WINDOWS

#include <windows.h>

#include <bcrypt.h>

static BOOL CALLBACK open_algorithm(INIT_ONCE *once, void *algorithm, void **unused)
{
    (void)once, (void)unused;
    return BCryptOpenAlgorithmProvider(algorithm, BCRYPT_SHA256_ALGORITHM, NULL, 0) == 0;
}

static void *new_state(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    static BCRYPT_ALG_HANDLE algorithm;
    BCRYPT_HASH_HANDLE state = NULL;
    require(InitOnceExecuteOnce(&once, open_algorithm, (void *)&algorithm, NULL));
    require(BCryptCreateHash(algorithm, &state, NULL, 0, NULL, 0, BCRYPT_HASH_REUSABLE_FLAG) == 0);
    return state;
}

static void free_state(void *state)
{
    BCryptDestroyHash(state);
}

void ef_hasher_add(ef_hasher *hasher, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = size - done < MAXLONG ? size - done : MAXLONG;
        require(BCryptHashData(hasher, (UCHAR *)bytes + done, (ULONG)step, 0) == 0);
    }
}

static void finish_and_restart(void *state, unsigned char raw[DIGEST_BYTES])
{
    require(BCryptFinishHash(state, raw, DIGEST_BYTES, 0) == 0);
}

#else

#include <openssl/evp.h>

static void *new_state(void)
{
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    require(state && EVP_DigestInit_ex(state, EVP_sha256(), NULL));
    return state;
}

static void free_state(void *state)
{
    EVP_MD_CTX_free(state);
}

void ef_hasher_add(ef_hasher *hasher, const void *bytes, size_t size)
{
    require(EVP_DigestUpdate((EVP_MD_CTX *)hasher, bytes, size));
}

static void finish_and_restart(void *state, unsigned char raw[DIGEST_BYTES])
{
    require(EVP_DigestFinal_ex(state, raw, NULL) && EVP_DigestInit_ex(state, NULL, NULL));
}

#endif

/* A hasher is the library's own hashing state. */
ef_hasher *ef_hasher_new(ef_arena *arena)
{
    ef_hasher *hasher = new_state();
    ef_arena_defer(arena, free_state, hasher);
    return hasher;
}

ef_digest ef_hasher_finish(ef_hasher *hasher)
{
    unsigned char raw[DIGEST_BYTES];
    finish_and_restart(hasher, raw);
    ef_digest digest = {{0}};
    for (size_t i = 0; i < sizeof raw; i++) {
        digest.hex[2 * i] = hex_digits[raw[i] >> 4];
        digest.hex[2 * i + 1] = hex_digits[raw[i] & 15];
    }
    return digest;
}

ef_digest ef_sha256(const void *bytes, size_t size)
{
    ef_arena *arena = ef_arena_new();
    ef_hasher *hasher = ef_hasher_new(arena);
    ef_hasher_add(hasher, bytes, size);
    ef_digest digest = ef_hasher_finish(hasher);
    ef_arena_free(arena);
    return digest;
}

bool ef_sha256_file(const char *path, ef_digest *digest, ef_error *err)
{
    FILE *stream = ef_open(path, "r", err);
    if (!stream)
        return false;
    ef_arena *arena = ef_arena_new();
    ef_hasher *hasher = ef_hasher_new(arena);
    char chunk[128 * 1024];
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, stream)) > 0;)
        ef_hasher_add(hasher, chunk, got);
    bool ok = !ferror(stream) || ef_fail_errno(err, "cannot read %s", path);
    *digest = ef_hasher_finish(hasher);
    ef_arena_free(arena);
    fclose(stream);
    return ok;
}

bool ef_file_has_sha256(const char *path, const char *sha256)
{
    ef_digest digest;
    ef_error ignored;
    return ef_sha256_file(path, &digest, &ignored) && ef_equal(digest.hex, sha256);
}

bool ef_files_are_equal(const char *a, const char *b)
{
    ef_digest digest;
    ef_error unreadable;
    return ef_stat(a).size == ef_stat(b).size && ef_sha256_file(a, &digest, &unreadable) &&
           ef_file_has_sha256(b, digest.hex);
}

bool ef_is_sha256(const char *text)
{
    return text && strlen(text) == 64 && strspn(text, hex_digits) == 64;
}
