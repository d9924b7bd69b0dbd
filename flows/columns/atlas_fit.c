/* Choosing the columns that get an atlas, and growing its trees. */
#include "flows/columns/dataset.h"
#include "flows/columns/kinds/numbers.h"

enum {
    FEWEST_ROWS = 200,
    FEWEST_ROWS_UNASKED = 1000,
    MOST_ROWS = 1 << 15,
    MOST_LEAVES = 1500,
    ROWS_PER_REGION = 200,
    LEVEL_RATIO = 3, /* of the most rows in a patch to those of the next finer level */
};

/* The share of a patch's covariance that is made round. Few points lie near a line by chance. */
static const double roundness = 0.1;

typedef struct {
    double along; /* the axis of a split; it comes first, for flow_compare_numbers() */
    double z[FLOW_ATLAS_COLUMNS], variance[FLOW_ATLAS_COLUMNS]; /* the latter is its rounding's */
    double weight, voice; /* in the share of a patch, and in its shape */
    int32_t row, tree;
} point;

typedef struct {
    const flow_table *table;
    flow_column owners;
    int32_t *tallies; /* zeros, one for each person */
    flow_atlas *atlas;
    int64_t capacity, fewest; /* of the records; and of the points in a leaf */
    int tree;
    double weight; /* of the tree's points */
    double centres[FLOW_ATLAS_REGIONS][FLOW_ATLAS_COLUMNS];
    int region_count;
    double stretches[FLOW_ATLAS_COLUMNS]; /* of the maps' images, under which distances are alike */
} forest;

/* A person's rows share one voice, so that a patch does not settle on one home. Returns the sum. */
static double share_voices(const forest *job, point *points, int64_t count)
{
    const flow_table *table = job->table;
    for (point *p = points; p < points + count; p++)
        p->voice = 1;
    for (int k = 1; k < table->people_count; k++) {
        const int32_t *person = table->people[k].of_row;
        if (!(job->owners.owners >> k & 1))
            continue;
        for (point *p = points; p < points + count; p++)
            job->tallies[person[p->row]]++;
        for (point *p = points; p < points + count; p++)
            p->voice = fmin(p->voice, 1.0 / job->tallies[person[p->row]]);
        for (point *p = points; p < points + count; p++)
            job->tallies[person[p->row]] = 0;
    }
    double sum = 0;
    for (point *p = points; p < points + count; p++)
        sum += p->voice;
    return sum;
}

static flow_patch patch_of(const forest *job, point *points, int64_t count)
{
    int columns = job->atlas->column_count;
    flow_patch patch = {.tree = job->tree};
    double voices = share_voices(job, points, count), trace = 0;
    for (const point *p = points; p < points + count; p++) {
        patch.share += p->weight / job->weight;
        for (int i = 0; i < columns; i++)
            patch.mean[i] += p->voice * p->z[i] / voices;
    }
    for (const point *p = points; p < points + count; p++)
        for (int i = 0; i < columns; i++) {
            double pull = p->voice * (p->z[i] - patch.mean[i]) / fmax(voices - 1, 1);
            for (int j = 0; j < columns; j++)
                patch.covariance[i][j] += (1 - roundness) * pull * (p->z[j] - patch.mean[j]);
            patch.covariance[i][i] += p->voice * p->variance[i] / voices;
            trace += pull * (p->z[i] - patch.mean[i]);
        }
    for (int i = 0; i < columns; i++)
        patch.covariance[i][i] += roundness * trace / columns;
    return patch;
}

/* Sorts the points along a random axis that leans towards the patch's longest. */
static void sort_points(const forest *job, const flow_patch *patch, point *points, int64_t count)
{
    int columns = job->atlas->column_count;
    double axis[FLOW_ATLAS_COLUMNS] = {0};
    for (int j = 0; j < columns; j++) {
        double lean = ad_draw_normal((ad_stream){job->tree, count}, 3 * (uint64_t)points->row + j);
        for (int i = 0; i < columns; i++)
            axis[i] += patch->covariance[i][j] * lean;
    }
    for (point *p = points; p < points + count; p++) {
        p->along = 0;
        for (int i = 0; i < columns; i++)
            p->along += (p->z[i] - patch->mean[i]) * axis[i];
    }
    qsort(points, (size_t)count, sizeof *points, flow_compare_numbers);
}

/* The fewest of the points, going from `first` by `step`, that make a leaf; or over `count`. */
static int64_t fewest_from(const forest *job, const point *first, int64_t step, int64_t count)
{
    flow_holders holders = {0};
    int64_t taken = 0;
    while (taken < count &&
           !flow_holders_join(&holders, job->table, &job->owners, first[taken * step].row))
        taken++;
    return (int64_t)fmax((double)taken + 1, fmax((double)job->fewest, (double)count / 64));
}

/* Sorts the points, and returns how many go to the first part: the cut that leaves the least
 * variance. 0 if they cannot be split. */
static int64_t split(const forest *job, const flow_patch *patch, point *points, int64_t count)
{
    sort_points(job, patch, points, count);
    int64_t first = fewest_from(job, points, 1, count), best = 0;
    int64_t last = count - fewest_from(job, points + count - 1, -1, count);
    double mean = 0, sum = 0, most = 0;
    for (int64_t i = 0; i < count; i++)
        mean += points[i].along / (double)count;
    for (int64_t cut = 1; cut <= last; cut++) {
        sum += points[cut - 1].along - mean;
        double gain = sum * sum / (double)(cut * (count - cut));
        if (cut >= first && points[cut - 1].along < points[cut].along && gain > most) {
            most = gain;
            best = cut;
        }
    }
    return best;
}

/* Shares `count` regions out among the points' parts. */
static void find_regions(forest *job, point *points, int64_t count, int regions)
{
    flow_patch patch = patch_of(job, points, count);
    int64_t cut = regions > 1 ? split(job, &patch, points, count) : 0;
    if (!cut) {
        memcpy(job->centres[job->region_count++], patch.mean, sizeof patch.mean);
        return;
    }
    int own = (int)flow_clamp(rint(regions * (double)cut / (double)count), 1, regions - 1);
    find_regions(job, points, cut, own);
    find_regions(job, points + cut, count - cut, regions - own);
}

static bool add_patch(forest *job, flow_patch stretched)
{
    flow_atlas *atlas = job->atlas;
    flow_patch *patch = &stretched;
    double nearest = INFINITY;
    for (int region = 0; region < job->region_count; region++) {
        double distance = 0;
        for (int i = 0; i < atlas->column_count; i++)
            distance += pow(patch->mean[i] - job->centres[region][i], 2);
        patch->region = distance < nearest ? region : patch->region;
        nearest = fmin(nearest, distance);
    }
    for (int i = 0; i < atlas->column_count; i++) {
        patch->mean[i] /= job->stretches[i];
        for (int j = 0; j < atlas->column_count; j++)
            patch->covariance[i][j] /= job->stretches[i] * job->stretches[j];
    }
    int length = flow_patch_length(atlas->column_count);
    if (!flow_grow(&atlas->records, &job->capacity, (atlas->patch_count + 1) * length,
                   sizeof *atlas->records))
        return false;
    flow_patch_round(patch, atlas->column_count, atlas->records + atlas->patch_count++ * length);
    return true;
}

/* Gives the points their patches of `level` and below. */
static bool grow(forest *job, point *points, int64_t count, int level)
{
    flow_patch patch = patch_of(job, points, count);
    int64_t cut = split(job, &patch, points, count);
    for (;
         level >= 0 &&
         (!cut || (level && (double)count <= 1.2 * (double)job->fewest * pow(LEVEL_RATIO, level)));
         level--) {
        patch.level = level;
        if (!add_patch(job, patch))
            return false;
    }
    return !cut || (grow(job, points, cut, level) && grow(job, points + cut, count - cut, level));
}

/* Takes the rows whose cells are all ordinary numbers, and returns how many there are. */
static int64_t take_points(const forest *job, const flow_dataset *dataset, int64_t looks,
                           double *cells, point *points)
{
    const flow_atlas *atlas = job->atlas;
    const flow_table *table = dataset->table;
    int64_t count = 0;
    for (int64_t look = 0; look < looks; look++) {
        int64_t row = flow_sampled_row(look, looks, table->rows);
        point next = {.weight = table->weights ? table->weights[row] : 1, .row = (int32_t)row};
        bool is_ordinary = true;
        for (int i = 0; is_ordinary && i < atlas->column_count; i++) {
            const flow_modelled *column = &dataset->codec->columns[atlas->columns[i]];
            double cell = flow_dataset_value(dataset, atlas->columns[i], row), slope;
            cells[atlas->columns[i]] = cell;
            if (!(is_ordinary = isfinite(cell) && flow_state_of(column, cell) == 0))
                break;
            next.z[i] = job->stretches[i] *
                        flow_clamp(flow_map_apply(&column->map, flow_unwrap(column, cell), &slope),
                                   -99, 99);
            next.variance[i] =
                pow(job->stretches[i] * fmin(slope * flow_grid_cell(&column->grid, cell), 1), 2) /
                12;
        }
        next.tree = flow_atlas_tree_without(atlas, cells);
        points[count] = next;
        count += is_ordinary;
    }
    return count;
}

static bool grow_trees(forest *job, point *points, int64_t count)
{
    job->fewest = (int64_t)fmax(FLOW_CROWD, (double)count / MOST_LEAVES);
    job->weight = 1;
    find_regions(job, points, count,
                 (int)flow_clamp((double)count / ROWS_PER_REGION, 4, FLOW_ATLAS_REGIONS));
    for (job->tree = 0; job->tree < FLOW_ATLAS_TREES; job->tree++) {
        int64_t kept = 0;
        job->weight = 0;
        for (int64_t i = 0; i < count; i++) {
            point next = points[i];
            if (next.tree == job->tree)
                continue;
            job->weight += next.weight;
            points[i] = points[kept];
            points[kept++] = next;
        }
        if (fewest_from(job, points, 1, kept) <= kept &&
            !grow(job, points, kept, FLOW_ATLAS_LEVELS - 1))
            return false;
    }
    return flow_atlas_prepare(job->atlas);
}

/* Whether the finest patches help to predict rows that their tree left out. If the coarsest do as
 * well alone, the data is smooth enough for the network. */
static bool shows_detail(const flow_atlas *atlas, const flow_dataset *dataset, const point *points,
                         int64_t count)
{
    enum { MOST_LOOKS = 2000 };
    static const double least_gain = 0.15; /* in nats a row */
    int64_t looks = count < MOST_LOOKS ? count : MOST_LOOKS;
    double gain = 0;
    for (int64_t look = 0; look < looks; look++) {
        const point *own = points + look * count / looks;
        flow_atlas_point cells = {.density = 1};
        for (int i = 0; i < atlas->column_count; i++)
            flow_atlas_point_add(&cells, i, &dataset->codec->columns[atlas->columns[i]],
                                 flow_dataset_value(dataset, atlas->columns[i], own->row));
        double densities[FLOW_ATLAS_LEVELS] = {0};
        for (int64_t i = atlas->starts[own->tree]; i < atlas->starts[own->tree + 1]; i++) {
            flow_patch patch = atlas->patches[i];
            if (flow_patch_is_near(&patch, &cells))
                densities[patch.level] += patch.share * flow_patch_condition(&patch, &cells);
        }
        double coarse = densities[FLOW_ATLAS_LEVELS - 1] + cells.density / 50;
        gain += log(0.5 + 0.5 * (densities[0] + cells.density / 50) / coarse) / (double)looks;
    }
    return gain > least_gain;
}

/* Adds an atlas of the columns, unless they have too few points, or are no sphere and show no
 * detail. False for lack of memory. */
static bool add_atlas(flow_codec *codec, const flow_dataset *dataset, const int32_t *columns,
                      int column_count, bool is_sphere)
{
    const flow_table *table = dataset->table;
    int64_t looks = table->rows < MOST_ROWS ? table->rows : MOST_ROWS;
    flow_atlas atlas = {flow_zeros(column_count, sizeof *columns), column_count};
    forest job = {table, .tallies = flow_zeros(table->rows, sizeof(int32_t)), .atlas = &atlas};
    point *points = flow_zeros(looks, sizeof *points);
    double *cells = flow_zeros(codec->column_count, sizeof *cells);
    bool ok = atlas.columns && job.tallies && points && cells;
    for (int i = 0; ok && i < column_count; i++) {
        atlas.columns[i] = columns[i];
        job.stretches[i] = is_sphere ? codec->columns[columns[i]].deviation : 1;
        job.owners.owners |= table->columns[columns[i]].owners;
    }
    int64_t count = ok ? take_points(&job, dataset, looks, cells, points) : 0;
    int64_t capacity = codec->atlas_count;
    ok = ok && (count < (is_sphere ? FEWEST_ROWS : FEWEST_ROWS_UNASKED) ||
                (grow_trees(&job, points, count) &&
                 flow_grow(&codec->atlases, &capacity, capacity + 1, sizeof atlas)));
    if (ok && atlas.patch_count && (is_sphere || shows_detail(&atlas, dataset, points, count)))
        codec->atlases[codec->atlas_count++] = atlas;
    else
        flow_atlas_clear(&atlas);
    free(job.tallies);
    free(points);
    free(cells);
    return ok;
}

/* The measured columns of sphere number `sphere`, or with 0 those of none. Returns how many. */
static int find_columns(const flow_codec *codec, const flow_table *data, int sphere,
                        int32_t *columns)
{
    int count = 0;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        if (data->columns[i].sphere != sphere || !column->is_moved)
            continue;
        if (count < FLOW_ATLAS_COLUMNS)
            columns[count] = i;
        count++;
    }
    return count;
}

/* Spikes at coarse round numbers would pass for detail, and the network has those already. */
static bool are_finely_measured(const flow_codec *codec, const int32_t *columns, int count)
{
    for (int i = 0; i < count; i++) {
        const flow_modelled *law = &codec->columns[columns[i]];
        double step =
            law->step_count ? law->steps[law->step_count - 1] : flow_grid_step(&law->grid);
        if (step > (flow_map_invert(&law->map, 1) - flow_map_invert(&law->map, -1)) / 40)
            return false;
    }
    return true;
}

bool flow_codec_chart(flow_codec *codec, const flow_table *data, ad_error *error)
{
    flow_dataset *dataset = flow_dataset_create(codec, data, FLOW_USE_ROWS, error);
    bool ok = dataset != NULL;
    for (int sphere = 0; ok && sphere <= data->sphere_count; sphere++) {
        int32_t columns[FLOW_ATLAS_COLUMNS];
        int count = find_columns(codec, data, sphere, columns);
        ok = count < 2 || count > FLOW_ATLAS_COLUMNS ||
             (!sphere && !are_finely_measured(codec, columns, count)) ||
             add_atlas(codec, dataset, columns, count, sphere > 0) || ad_no_memory(error);
    }
    flow_dataset_free(dataset);
    return ok;
}
