/* Scratch files and short ways through the data calls, for the tests of tables. */
#ifndef TESTS_FLOWS_FILES_H
#define TESTS_FLOWS_FILES_H

#include "tests/support/expect.h"
#include "tests/support/states.h"
#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tapeflow/flows.h>
#include <unistd.h>

#define STRINGS(...)                                                                               \
    ((flow_strings){(const char *const[]){__VA_ARGS__}, COUNT(((const char *[]){__VA_ARGS__}))})

#define OPTIONS(...) (&(flow_read_options){__VA_ARGS__})

static char scratch_folder[] = "/tmp/tapeflow-test-XXXXXX";

/* A group's set-up and tear-down: its tests run inside a new folder. */
static inline int enter_scratch(void **state)
{
    (void)state;
    return !mkdtemp(scratch_folder) || chdir(scratch_folder);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int leave_scratch(void **state)
{
    (void)state;
    return chdir("/") || nftw(scratch_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static inline const char *save_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

static inline const char *save(const char *text)
{
    return save_bytes("data.csv", text, strlen(text));
}

/* The start of a file, until the next call. */
static inline const char *contents(const char *path)
{
    static _Alignas(double) char text[1 << 16];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static inline void expect_words(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in:\n%s", words, text);
}

/* A table with the codec that was fitted on it, saved and loaded again. */
typedef struct {
    flow_table *table;
    flow_codec *codec;
    flow_dataset *dataset;
    flow_layout layout;
    int64_t rows;
} fitted;

static inline fitted fit_table(flow_table *table, const flow_table *source, flow_scale scale)
{
    ad_error error;
    flow_codec *codec = flow_codec_fit(table, source, scale, &error);
    expect_ok(codec, error);
    char *json = flow_codec_to_json(codec, &error);
    expect_ok(json, error);
    flow_codec_free(codec);
    expect_ok(codec = flow_codec_from_json(json, &error), error);
    free(json);
    flow_dataset *dataset = flow_dataset_create(codec, table, FLOW_USE_ROWS, &error);
    expect_ok(dataset, error);
    return (fitted){table, codec, dataset, *flow_codec_layout(codec), flow_table_rows(table)};
}

static inline flow_table *read_file(const char *path, const flow_read_options *options)
{
    ad_error error;
    flow_table *table = flow_table_read(path, options, &error);
    expect_ok(table, error);
    return table;
}

static inline fitted fit_file(const char *path, const flow_read_options *options)
{
    return fit_table(read_file(path, options), NULL, FLOW_SCALE_AUTO);
}

static inline void release(fitted data)
{
    flow_dataset_free(data.dataset);
    flow_codec_free(data.codec);
    flow_table_free(data.table);
}

static inline double *doubles(int64_t count)
{
    double *values = calloc((size_t)count + 1, sizeof *values);
    if (!values)
        fail_at("out of memory", __FILE__, __LINE__);
    return values;
}

static inline void write_rows(const char *path, flow_writer_options options, const double *values)
{
    ad_error error;
    flow_writer *writer = flow_writer_open(path, &options, &error);
    expect_ok(writer && flow_writer_write(writer, values, options.rows, &error) &&
                  flow_writer_commit(writer, &error),
              error);
}

/* The modelled cells of a file as clean CSV, until the next call. */
static inline const char *as_csv(const char *path, const flow_read_options *options)
{
    flow_read_options whole = options ? *options : (flow_read_options){0};
    whole.keep_rare = true;
    fitted data = fit_file(path, &whole);
    double *values = doubles(data.rows * data.layout.value_count);
    flow_dataset_values(data.dataset, NULL, data.rows, values);
    write_rows("clean.csv", (flow_writer_options){data.rows, data.codec}, values);
    free(values);
    release(data);
    return contents("clean.csv");
}

static inline void expect_refusal(const char *path, const flow_read_options *options,
                                  const char *words)
{
    ad_error error;
    flow_table *table = flow_table_read(path, options, &error);
    flow_table_free(table);
    expect_error(table != NULL, error, words);
}

#endif
