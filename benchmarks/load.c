/* load FILE: the time to read a table, to fit its columns and to write it as CSV, and the peak
 * memory. */
#include <omp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <tapeflow/flows.h>

enum { BATCH = 4096 };

/* Streams the rows as sampling does, to a file that discards them. */
static bool write_rows(const flow_codec *codec, const flow_table *table, ad_error *error)
{
    int64_t total = flow_table_rows(table), rows[BATCH];
    double *values = calloc(BATCH, flow_codec_layout(codec)->value_count * sizeof *values);
    flow_writer *writer =
        flow_writer_open("/dev/null", &(flow_writer_options){total, codec}, error);
    bool ok = true;
    for (int64_t done = 0, count; ok && done < total; done += count) {
        for (count = 0; count < BATCH && done + count < total; count++)
            rows[count] = done + count;
        ok = flow_codec_values(codec, table, rows, count, values, error) &&
             flow_writer_write(writer, values, count, error);
    }
    free(values);
    flow_writer_discard(writer);
    return ok;
}

int main(int argc, char **argv)
{
    ad_error error = {"usage: load FILE"};
    double started = omp_get_wtime();
    flow_table *table = argc == 2 ? flow_table_read(argv[1], NULL, &error) : NULL;
    double read = omp_get_wtime();
    flow_codec *codec = table ? flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, &error) : NULL;
    double fitted = omp_get_wtime();
    bool ok = codec && write_rows(codec, table, &error);
    if (ok) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        double peak = 1024 * (double)usage.ru_maxrss;
        double floats =
            (double)flow_table_rows(table) * flow_codec_layout(codec)->value_count * sizeof(float);
        printf("read %.2f s, fit %.2f s, write %.2f s, peak %.0f MB = %.2f x float32\n",
               read - started, fitted - read, omp_get_wtime() - fitted, peak / 1e6, peak / floats);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    flow_codec_free(codec);
    flow_table_free(table);
    return !ok;
}
