/* An atlas: where the rows lie in two or three columns of numbers, at several scales.
 *
 * Each of its trees splits the rows in two, and each half again, down to a few people. A patch is
 * the mean and covariance of one such part, in the images of the columns' maps. Each tree leaves
 * out other rows, so that a network can learn from those how far to trust it. */
#ifndef FLOWS_COLUMNS_ATLAS_H
#define FLOWS_COLUMNS_ATLAS_H

#include "flows/columns/kinds/kind.h"

enum {
    FLOW_ATLAS_COLUMNS = 3, /* at most */
    FLOW_ATLAS_TREES = 16,
    FLOW_ATLAS_LEVELS = 3,   /* the patches of one level of a tree hold each row once */
    FLOW_ATLAS_REGIONS = 64, /* at most */
    FLOW_PATCH_REACH = 11,   /* a logistic law has next to nothing beyond so many of its scales */
};

typedef struct {
    double share; /* of its tree's rows */
    int tree, level, region;
    double mean[FLOW_ATLAS_COLUMNS], scale[FLOW_ATLAS_COLUMNS]; /* of a logistic law */
    double covariance[FLOW_ATLAS_COLUMNS][FLOW_ATLAS_COLUMNS];
} flow_patch;

typedef struct {
    int32_t *columns;
    int column_count;
    /* The patches, tree by tree, each rounded to flow_patch_length() whole numbers. */
    int32_t *records;
    int64_t patch_count;
    /* Derived. */
    flow_patch *patches;
    int64_t starts[FLOW_ATLAS_TREES + 1];
    int region_count;
} flow_atlas;

static inline int flow_patch_length(int columns)
{
    return 4 + 2 * columns + columns * (columns - 1) / 2;
}

/* Rounds a patch to a record. That blurs it, so that two cannot be solved for one person's row. */
void flow_patch_round(const flow_patch *patch, int columns, int32_t *record);

/* Derives the rest from the records. False if they are malformed, or for lack of memory. */
bool flow_atlas_prepare(flow_atlas *atlas);

/* The tree that leaves out a row with these cells. Equal points have the same. */
int flow_atlas_tree_without(const flow_atlas *atlas, const double *cells);

/* Writes or reads one whose columns are among the `count` given. Returns whether it is sound. */
bool flow_atlas_store(flow_atlas *atlas, const flow_modelled *columns, int count,
                      flow_store *store);

void flow_atlas_clear(flow_atlas *atlas);

/* ---- A patch, given some cells ---- */

/* Cells of some of an atlas's columns, as their maps' images. It starts as a `density` of 1. */
typedef struct {
    int count, places[FLOW_ATLAS_COLUMNS];
    double z[FLOW_ATLAS_COLUMNS], turns[FLOW_ATLAS_COLUMNS];
    double density; /* that they would roughly have without the atlas */
} flow_atlas_point;

/* Adds the finite cell of the atlas's column number `place`. */
void flow_atlas_point_add(flow_atlas_point *point, int place, const flow_modelled *column,
                          double cell);

/* No parameter of a network moves its argument, so float32 is exact enough. */
static inline double flow_logistic_density(double x)
{
    float odds = expf((float)-fabs(x));
    return odds / ((1 + odds) * (1 + odds));
}

/* Of the point's cell `k` from the patch's mean, the shorter way round. */
static inline double flow_patch_offset(const flow_patch *patch, const flow_atlas_point *point,
                                       int k)
{
    double offset = point->z[k] - patch->mean[point->places[k]];
    return fabs(offset) > point->turns[k] / 2 ? offset - copysign(point->turns[k], offset) : offset;
}

static inline bool flow_patch_is_near(const flow_patch *patch, const flow_atlas_point *point)
{
    bool is_near = true;
    for (int k = 0; k < point->count; k++)
        is_near &= fabs(flow_patch_offset(patch, point, k)) <
                   FLOW_PATCH_REACH * patch->scale[point->places[k]];
    return is_near;
}

/* The scale that the covariance now gives. Rounded correlations could leave none at all. */
static inline double flow_patch_scale(const flow_patch *patch, int place)
{
    double square = 3 / (M_PI * M_PI) * patch->covariance[place][place],
           least = patch->scale[place] / 10;
    return square > least * least ? sqrt(square) : least;
}

/* Gives the patch the mean and covariance that a normal law has given the point, and returns the
 * point's density. */
static inline double flow_patch_condition(flow_patch *patch, const flow_atlas_point *point)
{
    double density = 1;
    for (int k = 0; k < point->count; k++) {
        int given = point->places[k];
        double offset = flow_patch_offset(patch, point, k),
               inverse = 1 / flow_patch_scale(patch, given);
        double precision = 3 / (M_PI * M_PI) * inverse * inverse, row[FLOW_ATLAS_COLUMNS];
        density *= flow_logistic_density(offset * inverse) * inverse;
        memcpy(row, patch->covariance[given], sizeof row);
        for (int i = 0; i < FLOW_ATLAS_COLUMNS; i++) {
            patch->mean[i] += row[i] * precision * offset;
            for (int j = 0; j < FLOW_ATLAS_COLUMNS; j++)
                patch->covariance[i][j] -= row[i] * precision * row[j];
        }
    }
    return density;
}

#endif
