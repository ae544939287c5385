/* Finds the annotation files and images of a data set, however its folders are laid out. */
#ifndef FN_DATASET_TREE_H
#define FN_DATASET_TREE_H

#include "dataset/table.h"

typedef struct {
    ef_strings xml, json, yaml;
    ef_strings names; /* files with one class on each line */
    ef_strings lists; /* the .txt files of VOC's ImageSets */
    ef_strings texts; /* all other .txt files */
} fn_annotation_files;

typedef struct {
    size_t image, next; /* both are 1 plus an index; `next` is 0 for the last */
    size_t length;      /* of the chain from here */
} fn_tree_link;

typedef struct {
    fn_annotation_files files;
    ef_strings images;
    EF_LIST(fn_tree_link) links;
    /* Both give the first link of a chain of images. The second has "FOLDER/STEM", for common stems only. */
    fn_table by_stem, by_folder;
    fn_table visited;
} fn_tree;

/* Adds what lies in a folder and below it. Hidden files are left out. `depth` is 0 for the top folder. */
bool fn_tree_add(ef_arena *arena, fn_tree *tree, const char *folder, int depth, ef_error *err);

/* The image that an annotation file means by `name`, or NULL. The folders, ending and letter case in `name`
 * are often stale, so they only choose between images of the same stem. */
const char *fn_tree_find_image(ef_arena *arena, fn_tree *tree, const char *name, const char *annotation_path);

/* The same for a file that annotates one image. Files are often renamed after they were annotated, so the
 * file's own stem counts before `name`. */
const char *fn_tree_find_own_image(ef_arena *arena, fn_tree *tree, const char *name,
                                   const char *annotation_path);

bool fn_is_image_name(ef_arena *arena, const char *path);

/* The file's name without folders or ending, in lower case. */
char *fn_stem(ef_arena *arena, const char *path);

#endif
