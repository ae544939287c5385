#include "forgenet/detect/nms.h"

#include <stdbool.h>
#include <string.h>

enum { SIDE = 10 };

/* Ties are broken by position, because the order that qsort gives them differs between C libraries. */
static int by_class_then_score(const void *first, const void *second)
{
    const fn_object *a = first, *b = second;
    if (a->class_id != b->class_id)
        return a->class_id - b->class_id;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->box.y != b->box.y)
        return a->box.y < b->box.y ? -1 : 1;
    return (a->box.x > b->box.x) - (a->box.x < b->box.x);
}

static bool covers(fn_box a, fn_box b, fn_nms nms, float threshold)
{
    float iou = fn_box_iou(a, b);
    if (iou <= threshold || !nms.by_distance)
        return iou > threshold;
    float w = a.w + b.w - fn_overlap(a.x, a.w, b.x, b.w), h = a.h + b.h - fn_overlap(a.y, a.h, b.y, b.h);
    float distance = (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
    return iou - powf(distance / (w * w + h * h), nms.power) > threshold;
}

/* Barely trained weights give thousands of small boxes that all survive. So the kept ones are filed by the
 * cell of their centre, and a box is compared only with the cells that it can touch. */
typedef struct {
    size_t last; /* 1 plus the index of its latest box, from which `earlier` leads to the others */
    float left, top, right, bottom; /* around those boxes */
} cell;

static int place_of(float centre)
{
    return centre >= 1 ? SIDE - 1 : centre > 0 ? (int)(centre * SIDE) : 0;
}

static void widen(cell *home, fn_box box)
{
    if (!home->last)
        *home = (cell){0, box.x, box.y, box.x, box.y};
    home->left = fminf(home->left, box.x - box.w / 2);
    home->top = fminf(home->top, box.y - box.h / 2);
    home->right = fmaxf(home->right, box.x + box.w / 2);
    home->bottom = fmaxf(home->bottom, box.y + box.h / 2);
}

static bool touches(const cell *c, fn_box box)
{
    return box.y - box.h / 2 <= c->bottom && box.y + box.h / 2 >= c->top && box.x - box.w / 2 <= c->right &&
           box.x + box.w / 2 >= c->left;
}

void fn_suppress(fn_objects *detections, fn_nms nms, float threshold)
{
    EF_SORT(detections, by_class_then_score);
    ef_arena *scratch = ef_arena_new();
    fn_object *items = detections->items;
    size_t kept = 0, *earlier = ef_alloc(scratch, detections->count, sizeof *earlier);
    cell cells[SIDE * SIDE] = {0};
    for (size_t i = 0; i < detections->count; i++) {
        if (kept && items[i].class_id != items[kept - 1].class_id)
            memset(cells, 0, sizeof cells);
        fn_box box = items[i].box;
        bool covered = false;
        for (const cell *c = cells; c < cells + EF_COUNT(cells) && !covered; c++)
            for (size_t better = c->last && touches(c, box) ? c->last : 0; better && !covered;
                 better = earlier[better - 1])
                covered = covers(items[better - 1].box, box, nms, threshold);
        if (covered)
            continue;
        cell *home = &cells[place_of(box.y) * SIDE + place_of(box.x)];
        widen(home, box);
        earlier[kept] = home->last;
        items[kept++] = items[i];
        home->last = kept;
    }
    detections->count = kept;
    ef_arena_free(scratch);
}
