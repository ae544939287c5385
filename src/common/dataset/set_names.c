/* Tells from a path which set its file belongs to. */
#include <string.h>

#include "base/path.h"
#include "dataset/readers.h"

const char *const fn_set_names[FN_SET_COUNT] = {"train", "val", "trainval", "test"};

static unsigned set_of_name(ef_arena *scratch, const char *name)
{
    static const struct {
        const char *word;
        fn_set set;
    } names[] = {{"train", FN_TRAIN},       {"training", FN_TRAIN}, {"val", FN_VAL},
                 {"valid", FN_VAL},         {"validation", FN_VAL}, {"eval", FN_VAL},
                 {"trainval", FN_TRAINVAL}, {"test", FN_TEST},      {"testing", FN_TEST}};
    ef_strings words = ef_split(scratch, name, "._- 0123456789");
    unsigned bit = 0;
    for (size_t i = 0; i < words.count; i++)
        for (size_t k = 0; k < EF_COUNT(names); k++)
            if (ef_equal(words.items[i], names[k].word))
                bit = 1U << names[k].set;
    return bit;
}

static ef_strings names_below_root(ef_arena *scratch, const fn_collection *collection, const char *path)
{
    if (ef_starts_with(path, collection->root))
        path += strlen(collection->root);
    return ef_split(scratch, ef_lower(scratch, path), "/\\");
}

void fn_collection_survey_folders(fn_collection *collection)
{
    const ef_strings *images = &collection->tree.images;
    for (size_t i = 0; i < images->count; i++) {
        ef_arena *scratch = ef_arena_new();
        ef_strings names = names_below_root(scratch, collection, ef_path_parent(scratch, images->items[i]));
        unsigned outer = 0;
        for (size_t k = 0; k < names.count; k++) {
            unsigned own = set_of_name(scratch, names.items[k]);
            if (own)
                *fn_table_at(collection->arena, &collection->outer_sets, names.items[k]) |= outer;
            outer = own ? own : outer;
        }
        ef_arena_free(scratch);
    }
}

unsigned fn_set_named_in(const fn_collection *collection, const char *path)
{
    ef_arena *scratch = ef_arena_new();
    ef_strings names = names_below_root(scratch, collection, path);
    unsigned bit = 0;
    for (size_t i = 0; i < names.count; i++) {
        size_t outer = fn_table_get(&collection->outer_sets, names.items[i]);
        bool is_in_several = outer & bit && outer != bit;
        unsigned own = is_in_several ? 0 : set_of_name(scratch, names.items[i]);
        bit = own ? own : bit;
    }
    ef_arena_free(scratch);
    return bit;
}
