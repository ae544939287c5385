/* TOML, read into cJSON's tree and written from it. Debian 12 and Ubuntu package no C library for it. */
#ifndef EF_CODEC_TOML_H
#define EF_CODEC_TOML_H

#include "codec/json.h"

enum { EF_TOML_DEPTH_LIMIT = 64, EF_TOML_KEY_LIMIT = 2000 };

/* The nodes answer ef_json_line. Numbers and dates are raw nodes, with their text unchecked. `name` is what
 * errors call the text. Failure is EF_BAD_INPUT. */
cJSON *ef_toml_parse(ef_arena *arena, const char *name, const char *text, ef_error *err);

/* The value under keys that are separated by dots, as in "tool.uv.sources"; or NULL. */
const cJSON *ef_toml_get(ef_arena *arena, const cJSON *table, const char *keys);

const char *ef_toml_print(ef_arena *arena, const cJSON *table);
const char *ef_toml_quote(ef_arena *arena, const char *text);

#endif
