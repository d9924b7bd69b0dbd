#include "tools/figure.h"
#include "tools/command.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CATEGORIES = 40, MOST_VALUES = 1 << 25, MOST_PATH_VALUES = 200 * 1000 * 20 };

static const flow_layout *layout_of(const flow_model *model)
{
    return flow_codec_layout(flow_model_codec(model));
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t figure_most_samples(const flow_model *model)
{
    const flow_layout *layout = layout_of(model);
    return smaller(layout->item.rank > 1 ? PLOT_MOST_IMAGES * (layout->is_array ? 5 : 1)
                                         : PLOT_MOST_ROWS,
                   MOST_VALUES / layout->value_count);
}

/* Rows from all over the table. */
static plot_set table_rows(const flow_model *model, const figure_parts *parts)
{
    const flow_layout *layout = layout_of(model);
    int64_t total = flow_table_rows(parts->table);
    int64_t rows =
        smaller(total, layout->item.rank > 1 ? parts->sample_count : figure_most_samples(model));
    int64_t *shown = command_alloc(rows, sizeof *shown);
    for (int64_t i = 0; i < rows; i++)
        shown[i] = i * total / rows;
    double *values = command_alloc(rows, layout->value_count * sizeof *values);
    ad_error error;
    command_check(
        flow_codec_values(flow_model_codec(model), parts->table, shown, rows, values, &error),
        &error);
    free(shown);
    return (plot_set){parts->table_label, rows, values};
}

static void add_paths(plot_figure *figure, const flow_model *model, const figure_parts *parts)
{
    flow_generate_options options = *parts->paths;
    options.trajectories = true;
    ad_error error;
    flow_generator *generator = flow_generator_create(model, &options, &error);
    if (!generator && error.kind == AD_ERROR_UNSUPPORTED) /* a given number has no trajectory */
        return;
    command_check(generator, &error);
    figure->times = flow_sampler_settings(flow_generator_sampler(generator)).steps + 1;
    int64_t length = (int64_t)figure->times * figure->columns;
    int64_t rows =
        smaller(smaller(parts->sample_count, PLOT_MOST_PATHS), MOST_PATH_VALUES / length);
    rows = options.from ? smaller(rows, flow_table_rows(options.from)) : rows;
    double *ends = command_alloc(rows, figure->columns * sizeof *ends);
    double *paths = command_alloc(rows, length * sizeof *paths);
    bool moved = flow_generate(generator, 0, rows, ends, paths, &error);
    command_check(moved || error.kind == AD_ERROR_UNSUPPORTED, &error);
    figure->paths = (plot_set){"trajectories", moved ? rows : 0, paths};
    free(ends);
    flow_generator_free(generator);
}

static void add_losses(plot_figure *figure, const flow_history *history)
{
    int count = history->point_count - 1; /* the first has no training loss */
    for (int set = 0; set < PLOT_SETS; set++) {
        double *values = command_alloc(count, 2 * sizeof *values);
        for (int i = 0; i < count; i++) {
            const flow_fit_point *point = &history->points[i + 1];
            values[2 * i] = (double)point->step;
            values[2 * i + 1] = set ? point->validation_loss : point->training_loss;
        }
        figure->losses[set] = (plot_set){set ? "validation" : "training",
                                         set && !history->validation_rows ? 0 : count, values};
    }
}

/* Decoded images, which may be channels-first, as the pixels that a plot takes. */
static plot_set as_pixels(plot_set images, const plot_figure *figure, const flow_layout *layout)
{
    int area = figure->height * figure->width;
    double *pixels = command_alloc(images.rows, figure->columns * sizeof *pixels);
    for (int64_t row = 0; row < images.rows; row++)
        for (int i = 0; i < figure->columns; i++)
            pixels[row * figure->columns +
                   (layout->channels_first ? i % area * figure->channels + i / area : i)] =
                (images.values[row * layout->value_count + i] - layout->lowest) /
                (layout->highest - layout->lowest);
    return (plot_set){images.label, images.rows, pixels};
}

static void write_images(const char *path, plot_figure figure, const flow_layout *layout)
{
    figure.height = (int)layout->point.dims[0];
    figure.width = (int)layout->point.dims[1];
    figure.channels = (int)layout->point.dims[2];
    figure.columns = (int)ad_shape_size(layout->item);
    plot_set first = as_pixels(figure.sets[0], &figure, layout);
    plot_set second = as_pixels(figure.sets[1], &figure, layout);
    figure.sets[0] = first;
    figure.sets[1] = second;
    plot_write(path, &figure);
    free((void *)first.values);
    free((void *)second.values);
}

/* Arrays are drawn as a table of their last axis, and as lines along their others. */
static void write_arrays(const char *path, plot_figure figure, const flow_layout *layout)
{
    int size = (int)ad_shape_size(layout->item);
    figure.columns = (int)layout->item.dims[layout->item.rank - 1];
    figure.steps = size / figure.columns;
    plot_column *columns = command_alloc(figure.columns, sizeof *columns);
    char(*names)[24] = command_alloc(figure.columns, sizeof *names);
    for (int i = 0; i < figure.columns; i++) {
        snprintf(names[i], sizeof *names, "channel %d", i + 1);
        columns[i].name = names[i];
    }
    figure.column = columns;
    for (plot_set *set = figure.sets; set < figure.sets + PLOT_SETS; set++) {
        double *entries = command_alloc(set->rows, size * sizeof *entries);
        for (int64_t row = 0; row < set->rows; row++) /* without any label */
            memcpy(entries + row * size, set->values + row * layout->value_count,
                   size * sizeof *entries);
        *set = (plot_set){set->label, set->rows * figure.steps, entries};
    }
    plot_write(path, &figure);
    for (int i = 0; i < PLOT_SETS; i++)
        free((void *)figure.sets[i].values);
    free(names);
    free(columns);
}

/* A category that decodes to its own number, or has very many values, is drawn as a number. */
static plot_column describe_column(const plot_figure *figure, const flow_codec *codec, int column,
                                   const char **names)
{
    int count = 0;
    while (count < MOST_CATEGORIES && (names[count] = flow_codec_category(codec, column, count)))
        count++;
    for (const plot_set *set = figure->sets; set < figure->sets + PLOT_SETS; set++)
        for (int64_t row = 0; row < set->rows; row++) {
            double value = set->values[row * figure->columns + column];
            if (value < 0 || value > count - 1)
                count = 0;
        }
    const char *type = flow_codec_column_info(codec, column).type;
    return (plot_column){flow_codec_name(codec, column), count, names,
                         strcmp(type, "latitude") == 0, strcmp(type, "longitude") == 0};
}

/* The letters that a picture names, and the title of their panel. */
typedef struct {
    char length_name[80], letters_name[80], texts[MOST_CATEGORIES][8];
    double points[MOST_CATEGORIES];
} alphabet;

/* The category of letter number `place` in a row, which is added if it is new and there is room. */
static double letter_category(const flow_codec *codec, int column, double *row, int place,
                              alphabet *seen, plot_column *shown)
{
    double *letters = row + flow_codec_column_info(codec, column).first_letter;
    int found = 0;
    while (found < shown->category_count && seen->points[found] != letters[place])
        found++;
    if (found < shown->category_count || found == MOST_CATEGORIES)
        return found < MOST_CATEGORIES ? found : NAN;
    seen->points[shown->category_count++] = letters[0] = letters[place];
    letters[1] = 0;
    snprintf(seen->texts[found], sizeof *seen->texts, "%.7s",
             flow_codec_sequence(codec, column, row, &(flow_sequence_buffer){0}));
    return found;
}

/* In place of its letters, each sequence gets a column with one of them from each row. The caller
 * frees the sets' new values. */
static void show_letters(plot_figure *figure, const flow_codec *codec, plot_column *columns,
                         const char **names, alphabet *alphabets)
{
    int length = figure->columns, named = length - flow_codec_layout(codec)->letter_count;
    figure->columns = named;
    for (int i = 0; i < named; i++)
        figure->columns += flow_codec_column_info(codec, i).letter_count > 0;
    for (int i = 0, next = named; i < named; i++) {
        if (!flow_codec_column_info(codec, i).letter_count)
            continue;
        alphabet *seen = &alphabets[i];
        snprintf(seen->length_name, sizeof seen->length_name, "length of %.60s", columns[i].name);
        snprintf(seen->letters_name, sizeof seen->letters_name, "letters of %.60s",
                 columns[i].name);
        columns[i].name = seen->length_name;
        for (int k = 0; k < MOST_CATEGORIES; k++)
            names[next * MOST_CATEGORIES + k] = seen->texts[k];
        columns[next] =
            (plot_column){seen->letters_name, 0, names + (size_t)next * MOST_CATEGORIES};
        next++;
    }
    double *own = command_alloc(length, sizeof *own);
    for (plot_set *set = figure->sets; set < figure->sets + PLOT_SETS; set++) {
        double *values = command_alloc(set->rows, figure->columns * sizeof *values);
        for (int64_t row = 0; row < set->rows; row++) {
            double *shown = values + row * figure->columns;
            memcpy(own, set->values + row * length, (size_t)length * sizeof *own);
            memcpy(shown, own, (size_t)named * sizeof *own);
            for (int i = 0, next = named; i < named; i++)
                if (flow_codec_column_info(codec, i).letter_count) {
                    shown[next] = own[i] >= 1
                                      ? letter_category(codec, i, own, (int)(row % (int64_t)own[i]),
                                                        &alphabets[i], &columns[next])
                                      : NAN;
                    next++;
                }
        }
        set->values = values;
    }
    free(own);
}

static void write_table(const char *path, plot_figure figure, const flow_codec *codec)
{
    int named = figure.columns - flow_codec_layout(codec)->letter_count;
    plot_column *columns = command_alloc(2 * (int64_t)named, sizeof *columns);
    const char **names = command_alloc(2 * (int64_t)named, MOST_CATEGORIES * sizeof *names);
    for (int i = 0; i < named; i++)
        columns[i] = describe_column(&figure, codec, i, names + (size_t)i * MOST_CATEGORIES);
    if (flow_codec_layout(codec)->snapshot_count)
        columns[flow_codec_layout(codec)->time_value].is_time = true;
    figure.column = columns;
    alphabet *alphabets = named < figure.columns ? command_alloc(named, sizeof *alphabets) : NULL;
    if (alphabets)
        show_letters(&figure, codec, columns, names, alphabets);
    plot_write(path, &figure);
    for (int i = 0; alphabets && i < PLOT_SETS; i++)
        free((void *)figure.sets[i].values);
    free(alphabets);
    free(names);
    free(columns);
}

static void write_decoded(const char *path, const flow_codec *codec, plot_figure figure)
{
    if (flow_codec_layout(codec)->is_array)
        write_arrays(path, figure, flow_codec_layout(codec));
    else if (flow_codec_layout(codec)->item.rank > 1)
        write_images(path, figure, flow_codec_layout(codec));
    else
        write_table(path, figure, codec);
}

void figure_write_sets(const char *path, const flow_codec *codec, plot_set first, plot_set second)
{
    write_decoded(path, codec,
                  (plot_figure){flow_codec_layout(codec)->value_count, .sets = {first, second}});
}

void figure_write(const char *path, const flow_model *model, const figure_parts *parts)
{
    const flow_layout *layout = layout_of(model);
    plot_figure figure = {layout->value_count};
    if (parts->table)
        figure.sets[0] = table_rows(model, parts);
    figure.sets[1] = (plot_set){"samples", parts->sample_count, parts->samples};
    if (parts->history)
        add_losses(&figure, parts->history);
    if (parts->paths && layout->item.rank <= 1 && !layout->letter_count)
        add_paths(&figure, model, parts);
    write_decoded(path, flow_model_codec(model), figure);
    const plot_set owned[] = {figure.sets[0], figure.paths, figure.losses[0], figure.losses[1]};
    for (int i = 0; i < COUNT(owned); i++)
        free((void *)owned[i].values);
}
