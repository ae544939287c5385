/* SHA-256, as lower-case hexadecimal. */
#ifndef EF_CODEC_SHA256_H
#define EF_CODEC_SHA256_H

#include "base/text.h"

typedef struct {
    char hex[65];
} ef_digest;

/* Usable again after each finish, until the arena is freed. */
typedef struct ef_hasher ef_hasher;

ef_hasher *ef_hasher_new(ef_arena *arena);
void ef_hasher_add(ef_hasher *hasher, const void *bytes, size_t size);
ef_digest ef_hasher_finish(ef_hasher *hasher);

ef_digest ef_sha256(const void *bytes, size_t size);
bool ef_sha256_file(const char *path, ef_digest *digest, ef_error *err);
bool ef_file_has_sha256(const char *path, const char *sha256); /* false too when it cannot be read */
bool ef_files_are_equal(const char *a, const char *b);         /* false too when one cannot be read */
bool ef_is_sha256(const char *text);

#endif
