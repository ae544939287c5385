/* Sorts the user's settings of uv. Those that say how to reach the indexes apply, and no others. */
#ifndef EF_PYTHON_SETTINGS_H
#define EF_PYTHON_SETTINGS_H

#include "codec/json.h"

/* For a command's environment. They unset the user's variables that would change a result. */
ef_strings ef_uv_variables(ef_arena *arena);

/* What applies of the user's uv.toml and the system's, as one table. NULL on an error. */
cJSON *ef_uv_own_settings(ef_arena *arena, ef_error *err);

#endif
