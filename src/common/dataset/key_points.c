#include "dataset/key_points.h"

#include <math.h>

#include "darknet/lines.h"

enum { X = 1, Y, WIDTH, HEIGHT, FIRST_POINT, VISIBLE = 2 };

/* The corners of an oriented box are sometimes out of order, so their crossing means nothing. Only the first
 * edges are tried against the others, which keeps the time linear. */
enum { CORNERS = 4, EDGES_TRIED = 16 };

/* How far from a box's centre its key points lie, in widths or heights. Hands and corners stick out a little.
 */
#define REACH 0.75

typedef struct {
    double x, y;
} point;

/* The third number of a key point is a visibility of 0, 1 or 2. No point of an outline lies as far out as 2.
 */
static bool has_visible(const double *numbers, size_t count)
{
    bool found = false;
    for (size_t i = FIRST_POINT + 2; i < count; i += 3) {
        if (numbers[i] != 0 && numbers[i] != 1 && numbers[i] != VISIBLE)
            return false;
        found |= numbers[i] == VISIBLE;
    }
    return found && (count - FIRST_POINT) % 3 == 0;
}

static bool is_within_reach(point centre, point size, point p)
{
    return fabs(p.x - centre.x) <= REACH * size.x && fabs(p.y - centre.y) <= REACH * size.y;
}

/* Whether c and d lie on different sides of the line through a and b. */
static bool parts(point a, point b, point c, point d)
{
    double dx = b.x - a.x, dy = b.y - a.y;
    double first = dx * (c.y - a.y) - dy * (c.x - a.x), second = dx * (d.y - a.y) - dy * (d.x - a.x);
    return first * second < -1e-18; /* points on the line may be off by rounding */
}

static bool crosses_itself(const point *p, size_t count)
{
    for (size_t i = 0; i < count && i < EDGES_TRIED; i++)
        for (size_t k = i + 2; k < count; k++)
            if (parts(p[i], p[i + 1], p[k], p[(k + 1) % count]) &&
                parts(p[k], p[(k + 1) % count], p[i], p[i + 1]))
                return true;
    return false;
}

/* Key points lie in their box, and missing ones are written as 0 or -1. But a small outline also lies in the
 * "box" of its first two points. So the line must make a poor outline too: the size, taken as a point, lies
 * far off, or the edges cross. */
static bool looks_like_key_points(ef_arena *scratch, const double *numbers, size_t count, size_t stride)
{
    if ((count - FIRST_POINT) % stride)
        return false;
    point centre = {numbers[X], numbers[Y]}, size = {numbers[WIDTH], numbers[HEIGHT]};
    point *points = ef_alloc(scratch, count, sizeof *points);
    size_t used = 0;
    points[used++] = centre;
    points[used++] = size;
    for (size_t i = FIRST_POINT; i < count; i += stride) {
        point p = {numbers[i], numbers[i + 1]};
        if (p.x <= 0 && p.y <= 0)
            continue;
        if (!is_within_reach(centre, size, p))
            return false;
        points[used++] = p;
    }
    return used == 2 || !is_within_reach(centre, size, size) ||
           (used > CORNERS && crosses_itself(points, used));
}

void fn_weigh_label_line(fn_key_point_evidence *evidence, const ef_strings *words)
{
    size_t count = words->count;
    if (count <= FIRST_POINT)
        return;
    ef_arena *scratch = ef_arena_new();
    double *numbers = ef_alloc(scratch, count, sizeof *numbers);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = fn_parse_number(words->items[i], &numbers[i]);
    if (ok) {
        evidence->likely += looks_like_key_points(scratch, numbers, count, 2) ||
                            looks_like_key_points(scratch, numbers, count, 3);
        evidence->has_visible |= has_visible(numbers, count);
        evidence->lengths_differ |= evidence->lines && count != evidence->fields;
        evidence->fields = count;
        evidence->lines++;
    }
    ef_arena_free(scratch);
}

/* All objects of a set have the same number of key points. In public sets, over 40% of the lines with key
 * points look like it, and under 5% of the outlines. */
bool fn_shows_key_points(const fn_key_point_evidence *evidence)
{
    return evidence->has_visible || (!evidence->lengths_differ && 4 * evidence->likely > evidence->lines);
}
