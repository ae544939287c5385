/* Turns a data set of any known format into a project that is ready to train. The source is only read. */
#ifndef FN_IMPORT_IMPORT_H
#define FN_IMPORT_IMPORT_H

#include "dataset/collection.h"

typedef struct {
    const char *source, *folder;
    const char *images;        /* a further folder to look for images in, or NULL */
    const char *train, *valid; /* names of sets; NULL to choose */
    fn_letter_case letter_case;
    fn_size input; /* a side of 0 is chosen */
} fn_import_request;

typedef struct {
    fn_collection collection;
    const char *name; /* the project's files are NAME.data, NAME.cfg and NAME.names */
    ef_strings names;
    size_t *boxes; /* of each class */
    size_t images[FN_SET_COUNT];
    fn_set train, valid;
    fn_size input;
    const char *anchors;
    size_t training_boxes;
} fn_import;

/* The project's files appear only when all of them are written. What was left out is reported as warnings. */
bool fn_import_run(ef_arena *arena, const fn_import_request *request, fn_import *import, ef_error *err);

/* The first half of fn_import_run. It reads the source, numbers the classes and chooses the sets. */
bool fn_import_gather(ef_arena *arena, const fn_import_request *request, fn_import *import, ef_error *err);

/* Splits the pictures that have one of the bits `from`, or no set at all if that is 0, into train and val. */
void fn_hold_out(fn_collection *collection, unsigned from);

#endif
