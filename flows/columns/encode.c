/* A data set's rows as the flow's points and the network's conditions, to train on or to score. */
#include "ad/philox.h"
#include "flows/columns/dataset.h"
#include "flows/columns/kinds/numbers.h"

/* Consecutive draws of a stream, which share Philox blocks. */
typedef struct {
    ad_stream stream;
    uint64_t block_index;
    philox4x64_ctr_t block;
    enum { NO_NOISE, TRAINING_NOISE, SCORING_NOISE } kind;
} noise_source;

static inline double draw_uniform(noise_source *noise, uint64_t index)
{
    if (index / PHILOX_DRAWS != noise->block_index) {
        noise->block_index = index / PHILOX_DRAWS;
        noise->block = philox_block(noise->stream, noise->block_index);
    }
    return philox_unit(noise->block.v[index % PHILOX_DRAWS / 2], (int)(index % 2));
}

/* Stands in for a coordinate that the row does not have. Its density is divided out again. */
static double filler(const noise_source *noise, uint64_t index, double *offset)
{
    ad_stream other = {~noise->stream.key, noise->stream.step};
    double z = noise->kind ? ad_draw_normal(other, index) : 0;
    if (offset)
        *offset += 0.5 * (z * z + log(2 * M_PI));
    return z;
}

double flow_number_offset(const flow_codec *codec, const flow_modelled *column, double x)
{
    const flow_grid *grid = &column->grid;
    bool wrong_sign = codec->scale == FLOW_SCALE_AUTO && column != &codec->pixel &&
                      ((x < 0 && grid->lowest >= 0) || (x > 0 && grid->highest <= 0));
    flow_interval domain = column->is_mapped
                               ? (flow_interval){column->map.low, column->map.high}
                               : (flow_interval){column->format1.low, column->format1.high};
    if (wrong_sign || x <= domain.low || x >= domain.high)
        return -INFINITY;
    if (!flow_is_counted(column))
        return flow_log_measure(column, x);
    double unit = fmod(grid->multiple, column->kind->unit) == 0 ? column->kind->unit : 1;
    return fmod(x - grid->phase, unit) == 0 ? log(unit) : -INFINITY;
}

static inline double encode_number(const flow_dataset *dataset, const flow_modelled *column,
                                   double x, noise_source *noise, uint64_t index, double *offset)
{
    const flow_grid *grid = &column->grid;
    if (offset)
        *offset += flow_number_offset(dataset->codec, column, x);
    if (noise->kind == SCORING_NOISE && flow_is_counted(column)) {
        /* A number between the grid's points shares the probability of the nearest. */
        x = grid->phase + grid->multiple * (floor((x - grid->phase) / grid->multiple + 0.5) +
                                            draw_uniform(noise, index) - 0.5);
    } else if (noise->kind == TRAINING_NOISE) {
        /* A source has a precision of its own, which may be finer. */
        if (flow_grid_is_coarse(grid) &&
            (dataset->use == FLOW_USE_ROWS || flow_grid_round(grid, x) == x))
            x = flow_grid_spread(grid, x, draw_uniform(noise, index));
    }
    return column->kind->encode(column, x, offset);
}

static void encode_image(const flow_dataset *dataset, int64_t row, noise_source *noise,
                         uint64_t index, ad_dtype dtype, void *point, double *offset)
{
    const flow_table *table = dataset->table;
    const int64_t *dims = table->images.point.dims;
    int64_t k = 0;
    for (int64_t y = 0; y < dims[0]; y++)
        for (int64_t x = 0; x < dims[1]; x++) {
            const char *pixel = flow_pixel(table, row, y, x);
            for (int64_t c = 0; c < dims[2]; c++, k++) {
                double value =
                    flow_load_element(table->element, pixel + c * table->images.strides[3]);
                ad_store(dtype, point, k,
                         encode_number(dataset, &dataset->codec->pixel, value, noise, index + k,
                                       offset));
            }
        }
}

/* Encodes `row` as output row `place`, with the stream's draws from `index` on. */
static void encode_row(const flow_dataset *dataset, int64_t row, noise_source *noise,
                       uint64_t index, int64_t place, int64_t size, flow_encoded out,
                       double *offset)
{
    const flow_codec *codec = dataset->codec;
    void *point = out.points ? (char *)out.points + place * size * ad_dtype_size(out.dtype) : NULL;
    if (point && codec->images.item.rank)
        encode_image(dataset, row, noise, index, out.dtype, point, offset);
    else if (point && !codec->coordinate_count)
        ad_store(out.dtype, point, 0, filler(noise, index, offset));
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->value < 0)
            continue;
        double value = flow_dataset_value(dataset, i, row);
        if (column->states > 1 || column->is_condition)
            flow_write_condition(codec, column, value, place, out);
        if (column->coordinate < 0 || !point)
            continue;
        uint64_t draw = index + (uint64_t)column->coordinate;
        bool is_number =
            isfinite(value) && (column->states == 1 || flow_state_of(column, value) == 0);
        ad_store(out.dtype, point, column->coordinate,
                 is_number ? encode_number(dataset, column, value, noise, draw, offset)
                           : filler(noise, draw, offset));
    }
}

void flow_dataset_encode(const flow_dataset *dataset, const int64_t *rows, int64_t first,
                         int64_t count, const ad_stream *noise, flow_encoded out)
{
    if (!dataset)
        return;
    int64_t size = ad_shape_size(dataset->codec->layout.point);
    noise_source source = {.block_index = UINT64_MAX, .kind = noise ? TRAINING_NOISE : NO_NOISE};
    if (noise)
        source.stream = *noise;
    for (int64_t i = 0; i < count; i++)
        encode_row(dataset, rows ? rows[i] : first + i, &source, (uint64_t)((first + i) * size), i,
                   size, out, NULL);
}

bool flow_codec_encode(const flow_codec *codec, const flow_table *table, const ad_stream *noise,
                       flow_encoded out, ad_error *error)
{
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_ROWS, error);
    if (!dataset)
        return false;
    flow_dataset_encode(dataset, NULL, 0, table->rows, noise, out);
    flow_dataset_free(dataset);
    return true;
}

void flow_dataset_score(const flow_dataset *dataset, int64_t first, int64_t count, ad_stream noise,
                        flow_encoded out, double *offsets)
{
    int64_t size = ad_shape_size(dataset->codec->layout.point);
    for (int64_t i = 0; i < count; i++) {
        ad_stream own = {noise.key ^ flow_dataset_row_hash(dataset, first + i), noise.step};
        noise_source source = {own, UINT64_MAX, .kind = SCORING_NOISE};
        offsets[i] = 0;
        encode_row(dataset, first + i, &source, 0, i, size, out, &offsets[i]);
        offsets[i] = isfinite(offsets[i]) ? offsets[i] : -INFINITY;
    }
}

flow_density_kind flow_dataset_density_kind(const flow_dataset *dataset, bool spreads,
                                            bool *comparable)
{
    *comparable = true;
    if (!dataset)
        return FLOW_DENSITY_EXACT;
    const flow_codec *codec = dataset->codec;
    bool is_random =
        codec->images.item.rank ? flow_is_counted(&codec->pixel) : !codec->coordinate_count;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (column->coordinate < 0)
            continue;
        bool has_number = false, has_other = false;
        for (int64_t row = 0; column->states > 1 && row < dataset->table->rows; row++) {
            int32_t state = flow_state_of(column, flow_dataset_value(dataset, i, row));
            bool is_mass = state > 0 && (!spreads || flow_is_point_mass(column, state));
            has_number |= state >= 0 && !is_mass;
            has_other |= is_mass;
        }
        is_random |= has_other || flow_is_counted(column);
        *comparable &= !(has_number && has_other && !flow_is_counted(column));
    }
    return is_random ? FLOW_DENSITY_BOUND : FLOW_DENSITY_EXACT;
}
