/* load FILE: the time to read a table and to prepare it for training, and the peak memory. */
#include <omp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <tapeflow/flows.h>

int main(int argc, char **argv)
{
    ad_error error = {"usage: load FILE"};
    double started = omp_get_wtime();
    flow_table *table = argc == 2 ? flow_table_read(argv[1], NULL, &error) : NULL;
    double read = omp_get_wtime();
    flow_codec *codec = table ? flow_codec_fit(table, NULL, FLOW_SCALE_AUTO, &error) : NULL;
    flow_dataset *dataset = codec ? flow_dataset_create(codec, table, FLOW_USE_ROWS, &error) : NULL;
    int64_t rows = dataset ? flow_table_rows(table) : 1;
    int64_t *order = calloc((size_t)rows, sizeof *order);
    bool ok = dataset && order && flow_dataset_split(dataset, 0.1, 0, order, &error) > 0;
    if (ok) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        double peak = 1024 * (double)usage.ru_maxrss;
        double floats = (double)rows * flow_codec_layout(codec)->value_count * sizeof(float);
        printf("read %.2f s, fit and split %.2f s, peak %.0f MB = %.2f x float32\n", read - started,
               omp_get_wtime() - read, peak / 1e6, peak / floats);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    free(order);
    flow_dataset_free(dataset);
    flow_codec_free(codec);
    flow_table_free(table);
    return !ok;
}
