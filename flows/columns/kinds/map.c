#include "flows/columns/kinds/map.h"
#include "flows/table/doubles.h"
#include "flows/table/entities.h"
#include <float.h>

/* ---- Using one ---- */

/* How far past its last knot the map is still about linear, in its image. */
static const double tail_length = 2;

/* The knot that starts the piece in which `value` lies. */
static int find_piece(const double *knots, int count, double value)
{
    return (int)flow_count_up_to(knots + 1, count - 2, value);
}

static double apply_tail(const flow_map *map, int knot, double end, double x, double *slope)
{
    double derivative = map->derivatives[knot], past = x - map->x[knot];
    if (isinf(end)) {
        *slope = derivative / hypot(1, derivative * past / tail_length);
        return map->z[knot] + tail_length * asinh(derivative * past / tail_length);
    }
    double room = end - map->x[knot], left = fmax((end - x) / room, DBL_MIN);
    *slope = derivative / left;
    return map->z[knot] - derivative * room * log(left);
}

static double invert_tail(const flow_map *map, int knot, double end, double z)
{
    double past = z - map->z[knot], derivative = map->derivatives[knot], room = end - map->x[knot];
    return isinf(end) ? map->x[knot] + tail_length * sinh(past / tail_length) / derivative
                      : end - room * exp(-past / (derivative * room));
}

/* A piece between two knots, scaled to the unit square. */
typedef struct {
    double width, height, first, last; /* the last two are its derivatives */
} piece;

static piece piece_at(const flow_map *map, int i)
{
    double width = map->x[i + 1] - map->x[i], height = map->z[i + 1] - map->z[i];
    return (piece){width, height, map->derivatives[i] * width / height,
                   map->derivatives[i + 1] * width / height};
}

double flow_map_apply(const flow_map *map, double x, double *slope)
{
    double unwanted;
    slope = slope ? slope : &unwanted;
    if (x < map->x[0])
        return apply_tail(map, 0, map->low, x, slope);
    if (x > map->x[map->count - 1])
        return apply_tail(map, map->count - 1, map->high, x, slope);
    int i = find_piece(map->x, map->count, x);
    piece p = piece_at(map, i);
    double u = (x - map->x[i]) / p.width, v = 1 - u;
    double share = 1 / (1 + (p.first + p.last - 2) * u * v);
    *slope = p.height / p.width * (p.last * u * u + 2 * u * v + p.first * v * v) * share * share;
    return map->z[i] + p.height * u * (u + p.first * v) * share;
}

double flow_map_invert(const flow_map *map, double z)
{
    if (z < map->z[0])
        return invert_tail(map, 0, map->low, z);
    if (z > map->z[map->count - 1])
        return invert_tail(map, map->count - 1, map->high, z);
    int i = find_piece(map->z, map->count, z);
    piece p = piece_at(map, i);
    double y = (z - map->z[i]) / p.height, b = p.first * (1 - y) - p.last * y;
    /* The odds u / (1 - u) solve a quadratic. Each form of its root avoids cancellation. */
    double root = sqrt(b * b + 4 * y * (1 - y));
    double u = b > 0 ? 2 * y / (2 * y + b + root) : (root - b) / (root - b + 2 * (1 - y));
    return map->x[i] + p.width * u;
}

static double normal_share(double z)
{
    return erfc(-z * M_SQRT1_2) / 2;
}

double flow_normal_quantile(double share)
{
    double tail = fmin(share, 1 - share), z = -sqrt(-2 * log(tail));
    for (int i = 0; i < 6; i++) { /* Newton's method on the logarithm, which is concave */
        double below = normal_share(z);
        z -= log(below / tail) * below * sqrt(2 * M_PI) * exp(z * z / 2);
    }
    return share < 0.5 ? z : -z;
}

/* ---- Storing one ---- */

/* A knot's derivative is nearer to that of the taller piece, so the shorter one does the bending.
 */
static bool derive(flow_map *map)
{
    double *derivatives = map->derivatives = flow_zeros(map->count, sizeof *derivatives);
    bool is_sound = derivatives && map->count >= 2 && map->low < map->x[0] &&
                    map->x[map->count - 1] < map->high && map->reach > 0;
    for (int i = 0; is_sound && i < map->count; i++) {
        double sum = 0, heights = 0;
        for (int k = i ? i - 1 : 0; k <= i && k + 1 < map->count; k++) {
            double height = map->z[k + 1] - map->z[k];
            is_sound &= height > 0 && fabs(map->z[k]) + height < 1e3;
            sum += height * log(height / (map->x[k + 1] - map->x[k]));
            heights += height;
        }
        derivatives[i] = exp(sum / heights);
        is_sound &= isnormal(derivatives[i]);
    }
    return is_sound;
}

bool flow_map_store(flow_map *map, flow_store *store)
{
    flow_store_real(store, "map_low", &map->low, -INFINITY);
    flow_store_real(store, "map_high", &map->high, INFINITY);
    flow_store_real(store, "reach", &map->reach, 0);
    int64_t count = flow_store_reals(store, "map_x", &map->x, map->count);
    if (flow_store_reals(store, "map_z", &map->z, map->count) != count)
        return false;
    if (store->reads)
        map->count = (int)count;
    return !store->reads || !count || derive(map);
}

void flow_map_clear(flow_map *map)
{
    free(map->x);
    free(map->z);
    free(map->derivatives);
    *map = (flow_map){0};
}

/* ---- Fitting one ---- */

enum { NEIGHBOURS = 8, MOST_KNOTS = 512 };

typedef struct {
    flow_map *map;
    const double *sorted;
    int64_t count;
} fitting;

typedef struct {
    double x, z;
    int64_t rank; /* how many numbers lie below */
} knot;

/* The spread of the neighbours of number `i` on its denser side. */
static double spread_near(const fitting *fit, int64_t i)
{
    const double *x = fit->sorted;
    return fmin(i >= NEIGHBOURS ? x[i] - x[i - NEIGHBOURS] : INFINITY,
                i + NEIGHBOURS < fit->count ? x[i + NEIGHBOURS] - x[i] : INFINITY);
}

/* 1 or -1 if a cluster ends above or below number `i`, which is not the first or last; else 0. */
static int side_of_gap(const fitting *fit, int64_t i)
{
    const double *x = fit->sorted + i, wide = 8 * spread_near(fit, i);
    return i < 1 || i + 1 >= fit->count ? 0 : (x[1] - x[0] > wide) - (x[0] - x[-1] > wide);
}

/* A knot near number `i`, blurred by the spread of its neighbours, and past any cluster's end. */
static knot knot_near(const fitting *fit, int64_t i)
{
    const double *x = fit->sorted, spread = spread_near(fit, i);
    knot near = {flow_blur(x[i] + side_of_gap(fit, i) * spread / 3, 8 * spread), .rank = i};
    while (near.rank > 0 && x[near.rank - 1] >= near.x)
        near.rank--;
    while (near.rank < fit->count && x[near.rank] < near.x)
        near.rank++;
    /* Two knots may have no number between them, and must still have some mass. */
    double count = (double)fit->count, nudge = x[i] < near.x ? -0.25 : 0.25;
    near.z = flow_normal_quantile(((double)near.rank + nudge + 0.5) / (count + 1));
    return near;
}

static bool lies_between(knot from, knot middle, knot to)
{
    return from.x < middle.x && middle.x < to.x && from.z < middle.z && middle.z < to.z;
}

static void add_knot(flow_map *map, knot next)
{
    map->x[map->count] = next.x;
    map->z[map->count++] = next.z;
}

/* The number between two knots whose rank a straight line misses most, if that is by more than
 * chance; or -1. */
static int64_t worst_miss(const fitting *fit, knot from, knot to)
{
    enum { MOST_LOOKS = 2048 };
    int64_t count = to.rank - from.rank, worst = -1;
    double most = 3; /* standard deviations */
    for (int64_t i = from.rank; i < to.rank; i += count / MOST_LOOKS + 1) {
        double z = from.z + (to.z - from.z) * (fit->sorted[i] - from.x) / (to.x - from.x);
        double rank = normal_share(z) * (double)(fit->count + 1) - 1;
        double variance = (double)(i - from.rank) * (double)(to.rank - 1 - i) / (double)count;
        double miss = (fabs(rank - (double)i) - 2) / sqrt(variance + 1);
        miss += side_of_gap(fit, i) ? 10 : 0;
        if (miss > most && lies_between(from, knot_near(fit, i), to)) {
            most = miss;
            worst = i;
        }
    }
    return worst;
}

/* Adds at most `room` knots between two. */
static void refine(const fitting *fit, knot from, knot to, int room)
{
    int64_t worst = room > 0 ? worst_miss(fit, from, to) : -1;
    if (worst < 0)
        return;
    knot middle = knot_near(fit, worst);
    int before = fit->map->count;
    refine(fit, from, middle, room - 1);
    add_knot(fit->map, middle);
    refine(fit, middle, to, room - (fit->map->count - before));
}

static knot knot_at(const fitting *fit, double z)
{
    return knot_near(fit, (int64_t)(normal_share(z) * (double)fit->count));
}

/* Numbers that pass for normal get a straight line, which bends no relation between columns. */
static bool fit_normal(const fitting *fit, knot first, knot last)
{
    knot low = knot_at(fit, -1.3), high = knot_at(fit, 1.3);
    double slope = (high.z - low.z) / (high.x - low.x);
    first.z = low.z + slope * (first.x - low.x);
    last.z = low.z + slope * (last.x - low.x);
    bool has_ends = fabs(first.z + last.z) < 1 &&
                    fabs(last.z + flow_normal_quantile(FLOW_CROWD / (double)fit->count)) < 0.5;
    if (!has_ends || !(slope > 0) || worst_miss(fit, first, last) >= 0)
        return false;
    add_knot(fit->map, first);
    add_knot(fit->map, last);
    return true;
}

/* Evenly spaced knots follow a smooth law more smoothly than the worst misses alone would. */
static void fit_spline(const fitting *fit, knot first, knot last)
{
    int pieces = (int)fmax(1, last.z - first.z);
    knot from = first;
    add_knot(fit->map, from);
    for (int i = 1; i <= pieces; i++) {
        knot to = i < pieces ? knot_at(fit, first.z + (last.z - first.z) * i / pieces) : last;
        if (i < pieces && !lies_between(from, to, last))
            continue;
        refine(fit, from, to, MOST_KNOTS / pieces - 2);
        add_knot(fit->map, from = to);
    }
}

/* Few numbers get a line through blurred quartiles. */
static void fit_line(flow_map *map, const double *sorted, int64_t count)
{
    double spread = sorted[count - 1 - count / 4] - sorted[count / 4];
    spread = flow_blur_size(spread > 0 ? spread : fmax(fabs(sorted[0]), 1));
    double middle = flow_blur((sorted[count / 2] + sorted[(count - 1) / 2]) / 2, 8 * spread);
    double first = middle - spread / 2, last = middle + spread / 2;
    if (first <= map->low || last >= map->high) {
        spread = fmin(spread, (map->high - map->low) / 2);
        first = first <= map->low ? map->low + spread / 4 : map->high - 5 * spread / 4;
        last = first + spread;
    }
    add_knot(map, (knot){first, flow_normal_quantile(0.25)});
    add_knot(map, (knot){last, flow_normal_quantile(0.75)});
}

bool flow_map_fit(flow_map *map, const double *sorted, int64_t count, int64_t population)
{
    map->x = flow_zeros(MOST_KNOTS, sizeof *map->x);
    map->z = flow_zeros(MOST_KNOTS, sizeof *map->z);
    if (!map->x || !map->z)
        return false;
    map->reach = -flow_normal_quantile(0.1 / (double)population);
    fitting fit = {map, sorted, count};
    knot first = {0}, last = {0};
    /* A crowd lies beyond each end, so no outlier shapes the map. */
    for (int64_t i = FLOW_CROWD - 1; count > 2 * NEIGHBOURS + 2 && i < count / 2; i *= 2) {
        first = first.rank && first.x > map->low ? first : knot_near(&fit, i);
        last = last.rank && last.x < map->high ? last : knot_near(&fit, count - 1 - i);
    }
    if (!(map->low < first.x && first.x < last.x && last.x < map->high && first.z < last.z))
        fit_line(map, sorted, count);
    else if (!fit_normal(&fit, first, last))
        fit_spline(&fit, first, last);
    return derive(map);
}

bool flow_map_straight(flow_map *map, double mean, double deviation, double length)
{
    free(map->derivatives);
    *map = (flow_map){0, map->x, map->z, -INFINITY, INFINITY, 2 * length};
    add_knot(map, (knot){mean - length * deviation, -length});
    add_knot(map, (knot){mean + length * deviation, length});
    return derive(map);
}
