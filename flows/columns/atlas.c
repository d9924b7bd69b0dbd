/* An atlas's patches as whole numbers, and back. docs/model-format.md describes a record. */
#include "flows/columns/atlas.h"

enum { SHARE_UNITS = 1 << 20, CORRELATION_UNITS = 16, SIZES_PER_OCTAVE = 4, FINEST_OCTAVE = -18 };

static double deviation_of(int32_t size)
{
    return exp2((size + 0.5) / SIZES_PER_OCTAVE);
}

void flow_patch_round(const flow_patch *patch, int columns, int32_t *record)
{
    *record++ = patch->tree;
    *record++ = patch->level;
    *record++ = patch->region;
    *record++ = (int32_t)ceil(patch->share * SHARE_UNITS);
    for (int i = 0; i < columns; i++) {
        double variance = patch->covariance[i][i];
        int32_t size = (int32_t)floor(SIZES_PER_OCTAVE * fmax(log2(variance) / 2, FINEST_OCTAVE));
        *record++ = size;
        *record++ = (int32_t)floor(2 * patch->mean[i] / deviation_of(size));
        for (int j = 0; j < i; j++)
            *record++ = (int32_t)lround(CORRELATION_UNITS * patch->covariance[i][j] /
                                        sqrt(variance * patch->covariance[j][j] + 1e-300));
    }
}

static bool read_patch(flow_patch *patch, int columns, const int32_t *record)
{
    *patch = (flow_patch){(double)record[3] / SHARE_UNITS, record[0], record[1], record[2]};
    bool is_sound = patch->share > 0 && (unsigned)patch->tree < FLOW_ATLAS_TREES &&
                    (unsigned)patch->level < FLOW_ATLAS_LEVELS &&
                    (unsigned)patch->region < FLOW_ATLAS_REGIONS;
    double deviations[FLOW_ATLAS_COLUMNS];
    record += 4;
    for (int i = 0; i < columns; i++) {
        is_sound &= fabs((double)*record) <= -FINEST_OCTAVE * SIZES_PER_OCTAVE;
        deviations[i] = deviation_of(*record++);
        patch->mean[i] = (*record++ + 0.5) * deviations[i] / 2;
        patch->scale[i] = deviations[i] * sqrt(3) / M_PI;
        patch->covariance[i][i] = deviations[i] * deviations[i];
        for (int j = 0; j < i; j++)
            patch->covariance[i][j] = patch->covariance[j][i] =
                flow_clamp((double)*record++ / CORRELATION_UNITS, -0.97, 0.97) * deviations[i] *
                deviations[j];
    }
    return is_sound;
}

bool flow_atlas_prepare(flow_atlas *atlas)
{
    if (!(atlas->patches = flow_zeros(atlas->patch_count, sizeof *atlas->patches)))
        return false;
    for (int64_t i = 0; i < atlas->patch_count; i++) {
        flow_patch *patch = &atlas->patches[i];
        if (!read_patch(patch, atlas->column_count,
                        atlas->records + i * flow_patch_length(atlas->column_count)) ||
            (i && patch->tree < patch[-1].tree))
            return false;
        for (int later = patch->tree + 1; later <= FLOW_ATLAS_TREES; later++)
            atlas->starts[later] = i + 1;
        if (patch->region >= atlas->region_count)
            atlas->region_count = patch->region + 1;
    }
    return true;
}

int flow_atlas_tree_without(const flow_atlas *atlas, const double *cells)
{
    uint64_t hash = 0;
    for (int i = 0; i < atlas->column_count; i++) {
        double cell = isnan(cells[atlas->columns[i]]) ? 0 : cells[atlas->columns[i]] + 0.0;
        uint64_t bits;
        memcpy(&bits, &cell, sizeof bits);
        hash = (hash ^ bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (int)((hash >> 32) * FLOW_ATLAS_TREES >> 32);
}

bool flow_atlas_store(flow_atlas *atlas, const flow_modelled *columns, int count, flow_store *store)
{
    int64_t own = flow_store_integers(store, "columns", &atlas->columns, atlas->column_count);
    if (own < 2 || own > FLOW_ATLAS_COLUMNS)
        return false;
    int length = flow_patch_length((int)own);
    int64_t numbers =
        flow_store_integers(store, "patches", &atlas->records, atlas->patch_count * length);
    if (!store->reads)
        return true;
    atlas->column_count = (int)own;
    atlas->patch_count = numbers / length;
    for (int i = 0; i < own; i++)
        if (atlas->columns[i] <= (i ? atlas->columns[i - 1] : -1) || atlas->columns[i] >= count ||
            !columns[atlas->columns[i]].is_moved || !columns[atlas->columns[i]].map.count)
            return false;
    return numbers % length == 0 && flow_atlas_prepare(atlas);
}

void flow_atlas_clear(flow_atlas *atlas)
{
    free(atlas->columns);
    free(atlas->records);
    free(atlas->patches);
}

void flow_atlas_point_add(flow_atlas_point *point, int place, const flow_modelled *column,
                          double cell)
{
    double z = flow_clamp(flow_map_apply(&column->map, flow_unwrap(column, cell), NULL), -99, 99);
    point->density *=
        flow_logistic_density(flow_clamp(z, -30, 30) * M_PI / sqrt(3)) * M_PI / sqrt(3);
    point->turns[point->count] =
        column->kind->turn ? column->kind->turn / column->deviation : INFINITY;
    point->z[point->count] = z;
    point->places[point->count++] = place;
}
