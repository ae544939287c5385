/* Adds components and packages to a manifest's text and removes them, for `add`, `remove` and `build`. */
#ifndef EF_PROJECT_MANIFEST_EDIT_H
#define EF_PROJECT_MANIFEST_EDIT_H

#include "codec/json_edit.h"

/* Gives the component that an entry of "libraries" stands for, or NULL. */
typedef const char *ef_entry_reader(void *context, const char *entry);

typedef struct {
    ef_json_file file;   /* a valid manifest */
    const char *variant; /* the only variant to change, or NULL for all */
    ef_entry_reader *component_of;
    void *context;
} ef_manifest_editor;

/* Each leaves the text as it is if there is nothing to do. */
bool ef_manifest_add(ef_manifest_editor *editor, const char *component);
bool ef_manifest_remove(ef_manifest_editor *editor, const char *component);

/* `requirement` is normalised. An entry of the same name and marker gains its extras, and takes its versions
 * or its address if it has any. */
bool ef_manifest_add_package(ef_manifest_editor *editor, const char *requirement);
bool ef_manifest_add_constraint(ef_manifest_editor *editor, const char *constraint);
bool ef_manifest_remove_package(ef_manifest_editor *editor, const char *name);

/* Sets a key at the top, to `json`. */
bool ef_manifest_set(ef_manifest_editor *editor, const char *key, const char *json);

#endif
