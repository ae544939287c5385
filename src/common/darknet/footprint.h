/* The shapes of a cfg's layers, and an estimate of the GPU memory that Darknet takes to train it.
 * It reads the cfg of any fork, so nothing is refused. docs/doctor.md gives the method. */
#ifndef FN_DARKNET_FOOTPRINT_H
#define FN_DARKNET_FOOTPRINT_H

#include "darknet/cfg.h"

/* The sizes are doubles, so that no cfg can overflow them. */
typedef struct {
    double width, height, channels;
    double stride; /* input pixels to one cell, along the width */
} fn_extent;

static inline double fn_extent_count(fn_extent extent)
{
    return extent.width * extent.height * extent.channels;
}

typedef struct {
    const char *kind; /* the section's name, or the usual one for an alias */
    double weights;
    size_t last_reader;       /* the last section that refers to it by number, or 0 */
    bool adds_other_channels; /* a shortcut from a layer with more or fewer */
} fn_layer_facts;

/* Memory in bytes, including cuDNN's workspace. */
typedef struct {
    double per_image, of_weights;
} fn_memory_need;

typedef struct {
    fn_extent *outputs;     /* one for each section; that of [net] is the input */
    fn_layer_facts *layers; /* one for each section after [net] */
    size_t known;           /* the sections before the first whose output cannot be worked out */

    /* Why `known` stops short. Neither is set when it does not. */
    bool foreign;       /* a kind of layer that is not known here */
    const char *misfit; /* or what Darknet cannot build, such as a route over two sizes */

    fn_memory_need darknet;
} fn_footprint;

/* `cfg` starts with [net]. A value that makes no sense is noted in its section. */
fn_footprint fn_footprint_of(ef_arena *arena, fn_sections *cfg);

/* The same at the largest size that `random` in the last layer leads to. */
fn_footprint fn_largest_footprint_of(ef_arena *arena, fn_sections *cfg);

/* The total includes an allowance for the CUDA context and the libraries' code. */
double fn_training_bytes(const fn_memory_need *need, int mini_batch);

#endif
