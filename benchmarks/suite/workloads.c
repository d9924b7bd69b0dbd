#include "benchmarks/suite/suite.h"
#include <math.h>

/* clang-format off */
#define VECTOR(d) {1, {d}}
#define IMAGE(h, w, c) {3, {h, w, c}}
static const workload fixed[] = {
    /* name              kind    network   sample      depth width batch */
    {"train/tiny",       TRAIN,  "mlp",    VECTOR(2),   3,   64,  256, NN_SELU, .also_serial = true},
    {"train/medium",     TRAIN,  "mlp",    VECTOR(43),  4,  256,  512, .also_serial = true},
    {"train/wide",       TRAIN,  "mlp",    VECTOR(2),   4,  512, 4096, .also_serial = true},
    {"train/large",      TRAIN,  "mlp",    VECTOR(784), 3, 1024,  256, .also_serial = true},
    {"train/resmlp-48",  TRAIN,  "resmlp", VECTOR(8),   3,   48,  100},
    {"train/resmlp-128", TRAIN,  "resmlp", VECTOR(12),  3,  128,  256},
    {"train/resmlp-200", TRAIN,  "resmlp", VECTOR(20),  3,  200, 1000},
    {"train/gated-48",   TRAIN,  "gated",  VECTOR(8),   3,   48, 1000},
    {"train/gated-100",  TRAIN,  "gated",  VECTOR(12),  3,  100,  300},
    {"train/gated-200",  TRAIN,  "gated",  VECTOR(20),  3,  200,  100},
    {"train/unet-mnist", TRAIN,  "unet",   IMAGE(28, 28, 1), 1,  32, 128, .attention_level = 1},
    {"train/unet-plain", TRAIN,  "unet",   IMAGE(28, 28, 1), 1,  32,  32, .classes = 10},
    {"train/unet-odd",   TRAIN,  "unet",   IMAGE(45, 61, 3), 2,  40,   7, .attention_level = 3},
    {"train/dit-mnist",  TRAIN,  "dit",    IMAGE(28, 28, 1), 4, 128,  64, .patch = 4},
    {"train/dit-odd",    TRAIN,  "dit",    IMAGE(45, 61, 3), 3, 200,  11, .patch = 3},
    {"sample/small",     SAMPLE, "mlp",    VECTOR(2),   3,   64, 10000, .steps = 50},
    {"sample/medium",    SAMPLE, "mlp",    VECTOR(8),   4,  256, 10000, .steps = 50},
    {"sample/one-row",   SAMPLE, "mlp",    VECTOR(2),   3,   64,     1, .steps = 50},
    {"logp/d2",          LOGP,   "mlp",    VECTOR(2),   3,   64, 10000, .steps = 20},
    {"logp/d8",          LOGP,   "mlp",    VECTOR(8),   4,  256,  2000, .steps = 20},
    {"tool/train",       TOOL,   "tapeflow-train moons -o m.safetensors --force --steps 2000"},
    {"tool/sample",      TOOL,   "tapeflow-sample m.safetensors -n 2000 --seed 1 -o m.csv"},
    {"tool/logp",        TOOL,   "tapeflow-logp m.safetensors m.csv -o logp.csv"},
    {"tool/eval",        TOOL,   "tapeflow-eval m.csv moons"},
    {"tool/gradcheck",   TOOL,   "tapeflow-gradcheck m.safetensors"},
    {"tool/info",        TOOL,   "tapeflow-info m.safetensors"},
};
/* clang-format on */

/* An odd number, uniform in the logarithm. */
static int odd_between(ad_stream stream, int index, double low, double high)
{
    return (int)(low * pow(high / low, ad_draw_uniform(stream, index))) | 1;
}

static workload drawn_shape(uint64_t seed, int index)
{
    ad_stream stream = ad_stream_named(seed, "shapes", index);
    workload work = {.kind = TRAIN,
                     .subject = "mlp",
                     .sample = AD_SHAPE(odd_between(stream, 0, 1, 3000)),
                     .depth = 2 + (int)ad_draw_below(stream, 4, 4),
                     .width = odd_between(stream, 1, 100, 700),
                     .batch = odd_between(stream, 2, 16, 3000)};
    snprintf(work.name, sizeof work.name, "drawn/d%d-%dx%d-b%d", (int)work.sample.dims[0],
             work.depth, work.width, (int)work.batch);
    return work;
}

int list_workloads(workload *list, uint64_t seed)
{
    static const struct {
        const char *name;
        int rows, cols, images;
        ad_shape image;
    } sizes[] = {{"small", 64, 64, 2, IMAGE(8, 8, 16)},
                 {"odd", 333, 77, 3, IMAGE(23, 17, 21)},
                 {"large", 2048, 1024, 16, IMAGE(32, 32, 128)}};
    int count = 0;
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        list[count++] = fixed[i];
    for (int i = 0; i < 10; i++)
        list[count++] = drawn_shape(seed, i);
    for (int op = 0; op_name(op); op++)
        for (int size = 0; size < 3 && count < MOST_WORKLOADS; size++) {
            workload *work = &list[count++];
            *work = (workload){
                .kind = OP,
                .subject = op_name(op),
                .sample = op_takes_images(op) ? sizes[size].image : AD_SHAPE(sizes[size].cols),
                .batch = op_takes_images(op) ? sizes[size].images : sizes[size].rows};
            snprintf(work->name, sizeof work->name, "op/%s-%s", op_name(op), sizes[size].name);
        }
    return count;
}
