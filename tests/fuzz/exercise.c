#include "tests/fuzz/exercise.h"
#include "tests/support/states.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROWS = 3 };

void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "broken: %s\n", what);
    abort();
}

const char *file_holding(const char *prefix, size_t prefix_size, const void *bytes, size_t size)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    require(ftruncate(file, 0) == 0 &&
                pwrite(file, prefix, prefix_size, 0) == (ssize_t)prefix_size &&
                pwrite(file, bytes, size, (off_t)prefix_size) == (ssize_t)size,
            "the input is written");
    return path;
}

static double *zeros(int64_t count)
{
    double *values = calloc((size_t)count + 1, sizeof *values);
    require(values, "there is memory");
    return values;
}

void exercise_codec(const flow_codec *codec)
{
    const flow_layout *layout = flow_codec_layout(codec);
    int64_t size = ad_shape_size(layout->point);
    double *points = zeros(ROWS * size), *values = zeros(ROWS * layout->value_count);
    double *conditions = zeros(ROWS * layout->condition_count);
    for (int64_t i = 0; i < ROWS * size; i++)
        points[i] = 3 * sin((double)i);
    ad_error error;
    if (!codec->joint && draw_states(codec, (flow_strings){0}, NULL, ROWS, values, &error)) {
        int32_t classes[ROWS];
        flow_codec_conditions(codec, values, ROWS,
                              (flow_encoded){AD_F64, NULL, conditions, classes});
        require(flow_codec_decode(codec, values, AD_F64, points, ROWS, true, values), "decoding");
        flow_writer *writer =
            flow_writer_open("/dev/null", &(flow_writer_options){ROWS, codec}, &error);
        require(writer && flow_writer_write(writer, values, ROWS, &error) &&
                    flow_writer_commit(writer, &error),
                error.message);
    }
    free(points);
    free(values);
    free(conditions);
}

static void exercise_rows(const flow_codec *codec, const flow_table *table)
{
    ad_error error;
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_ROWS, &error);
    require(dataset, error.message);
    int64_t rows = flow_table_rows(table), size = ad_shape_size(flow_codec_layout(codec)->point);
    int64_t *order = calloc((size_t)rows, sizeof *order);
    require(order && flow_dataset_split(dataset, 0.3, 0, order, &error) >= 1,
            "a row is trained on");
    double *points = zeros(size), offset;
    for (int64_t row = 0; row < rows && row < 64; row++) {
        flow_encoded out = {AD_F64, points};
        flow_dataset_encode(dataset, NULL, row, 1, &(ad_stream){1}, out);
        for (int64_t i = 0; i < size; i++)
            require(isfinite(points[i]), "a training row is finite");
        flow_dataset_score(dataset, row, 1, (ad_stream){1}, out, &offset);
        require(isfinite(offset), "a training row is possible");
    }
    free(points);
    free(order);
    flow_dataset_free(dataset);
}

void exercise_file(const char *path, flow_read_options options)
{
    ad_error error = {""};
    flow_table *table = flow_table_read(path, &options, &error);
    flow_codec *fitted = table ? flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, &error) : NULL;
    require(fitted || *error.message, "a refusal has a reason");
    if (fitted) {
        char *json = flow_codec_to_json(fitted, &error);
        flow_codec *loaded = json ? flow_codec_from_json(json, &error) : NULL;
        require(loaded, error.message);
        require(strcmp(flow_codec_describe(loaded), flow_codec_describe(fitted)) == 0,
                "it reads back");
        exercise_rows(loaded, table);
        exercise_codec(loaded);
        options.like = loaded;
        flow_table_free(flow_table_read(path, &options, &error));
        flow_codec_free(loaded);
        free(json);
    }
    flow_codec_free(fitted);
    flow_table_free(table);
}
