/* The results as a Markdown table, JSON and an SVG chart. */
#include "benchmarks/suite/suite.h"
#include <jansson.h>
#include <math.h>

bool results_agree(const outcome *row)
{
    for (int who = 0; who < CONTENDER_COUNT; who++) {
        double tolerance = who >= TORCH_BFLOAT16 ? 5e-2 : 2e-3, check = row->of[who].check;
        if (row->of[who].done && !(fabs(check - row->of[FLOAT32].check) <= tolerance * fabs(check)))
            return false;
    }
    return true;
}

/* All zeros if none of these ran. */
static result fastest(const outcome *row, contender first, contender last)
{
    result best = {0};
    for (const result *other = row->of + first; other <= row->of + last; other++)
        if (other->done && (!best.done || other->seconds < best.seconds))
            best = *other;
    return best;
}

/* 0 unless both ran. */
static double gain(result quick, result slow)
{
    return quick.done ? slow.seconds / quick.seconds : 0;
}

/* At the precision that the tools would take. */
static result ours(const outcome *row)
{
    return row->of[row->of[MIXED].done ? MIXED : FLOAT32];
}

static double speedup(const outcome *row)
{
    return gain(ours(row), fastest(row, TORCH, JAX));
}

/* ---- The table ---- */

static void print_cell(double value, int decimals, const char *unit)
{
    char text[32] = "";
    if (value > 0)
        snprintf(text, sizeof text, "%.*f%s", decimals, value, unit);
    printf(" %8s |", text);
}

static void print_time(double seconds)
{
    static const char *const units[] = {" s", " ms", " us"};
    int unit = seconds >= 1 ? 0 : (seconds >= 1e-3 ? 1 : 2);
    double value = seconds * pow(1000, unit);
    print_cell(value, value >= 100 ? 0 : (value >= 10 ? 1 : 2), units[unit]);
}

void print_heading(double peak, conditions how)
{
    static const char *const columns[] = {"float32",  "mixed",  "PyTorch", "compiled", "JAX",
                                          "bfloat16", "x f32",  "x mixed", "of peak",  "threads",
                                          "99.9%",    "memory", "peer's"};
    printf("FMA peak on %d threads: %.0f GFLOP/s\n\n| %-26s |", how.threads, peak * 1e-9, "work");
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        printf(" %8s |", columns[i]);
    printf("\n|----------------------------|");
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        printf("---------:|");
    printf("\n");
}

void print_outcome(const outcome *row, double peak)
{
    result peer = fastest(row, TORCH, JAX), exact = row->of[FLOAT32];
    printf("| %-26s |", row->work->name);
    for (int who = 0; who <= JAX; who++)
        if (who != ONE_THREAD)
            print_time(row->of[who].seconds);
    print_time(fastest(row, TORCH_BFLOAT16, JAX_BFLOAT16).seconds);
    print_cell(gain(exact, peer), 2, "x");
    print_cell(gain(row->of[MIXED], peer), 2, "x");
    print_cell(100 * exact.flops / ours(row).seconds / peak, 0, "%");
    print_cell(gain(ours(row), row->of[ONE_THREAD]), 2, "x");
    print_time(row->work->batch == 1 ? ours(row).slowest_seconds : 0);
    print_cell(ours(row).megabytes, 0, " MB");
    print_cell(peer.megabytes, 0, " MB");
    puts(results_agree(row) ? "" : " THE RESULTS DIFFER");
    fflush(stdout);
}

/* ---- JSON ---- */

static json_t *result_json(const result *r)
{
    if (!r->done)
        return json_null();
    return json_pack("{sf sf sf sf}", "seconds", r->seconds, "slowest_seconds", r->slowest_seconds,
                     "check", r->check, "megabytes", r->megabytes);
}

bool write_json(const char *path, const outcome *rows, int count, double peak, conditions how)
{
    static const char *const names[] = {"float32",  "mixed", "one_thread",     "torch",
                                        "compiled", "jax",   "torch_bfloat16", "jax_bfloat16"};
    json_t *list = json_array();
    for (const outcome *row = rows; row < rows + count; row++) {
        json_t *entry = json_pack("{ss sf sb}", "name", row->work->name, "flops",
                                  row->of[FLOAT32].flops, "results_agree", results_agree(row));
        for (int who = 0; who < CONTENDER_COUNT; who++)
            json_object_set_new(entry, names[who], result_json(&row->of[who]));
        json_array_append_new(list, entry);
    }
    json_t *root =
        json_pack("{si sf so}", "threads", how.threads, "peak_flops", peak, "results", list);
    bool written = root && json_dump_file(root, path, JSON_INDENT(1)) == 0;
    json_decref(root);
    return written;
}

/* ---- The chart: bars from 1x, on a logarithmic axis ---- */

enum { PITCH = 20, TOP = 50, WIDTH = 720, EVEN_AT = 270, PER_DOUBLING = 80 };

bool write_chart(const char *path, const outcome *rows, int count)
{
    int bars = 0;
    for (int i = 0; i < count; i++)
        bars += speedup(&rows[i]) > 0;
    FILE *svg = fopen(path, "w");
    if (!svg)
        return false;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-size='12' "
            "font-family='sans-serif'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='10' y='24' font-size='15'>Speed-up over the fastest float32 peer (log "
            "scale)</text>\n",
            WIDTH, TOP + bars * PITCH);
    int y = TOP;
    for (const outcome *row = rows; row < rows + count; row++) {
        if (speedup(row) == 0)
            continue;
        double length = fmin(fmax(log2(speedup(row)), -1), 5) * PER_DOUBLING;
        fprintf(svg,
                "<text x='10' y='%d'>%s</text><rect x='%.0f' y='%d' width='%.0f' height='14' "
                "fill='%s'/><text x='%.0f' y='%d'>%.2fx</text>\n",
                y, row->work->name, EVEN_AT + fmin(length, 0), y - 11, fabs(length),
                length < 0 ? "#d55e00" : "#0072b2", EVEN_AT + fmax(length, 0) + 5, y, speedup(row));
        y += PITCH;
    }
    fprintf(svg, "<path d='M%d %d V%d' stroke='black'/>\n</svg>\n", EVEN_AT, TOP - 15, y - 12);
    return fclose(svg) == 0;
}
