/* Runs the suite in the current directory. benchmarks/run starts it, and documents the options. */
#include "benchmarks/suite/suite.h"
#include <getopt.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    conditions how;
    bool quick;
    int rounds;
    uint64_t seed;
    const char *peer_command;
    char **filters;
} request;

static bool parse(int argc, char **argv, request *r)
{
    static const struct option options[] = {
        {"quick", no_argument, NULL, 'q'},        {"threads", required_argument, NULL, 't'},
        {"rounds", required_argument, NULL, 'r'}, {"seed", required_argument, NULL, 's'},
        {"serve", required_argument, NULL, 'p'},  {0}};
    *r = (request){{2, omp_get_max_threads()}, .rounds = 1};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == '?')
            return false;
        r->quick |= letter == 'q';
        r->how.threads = letter == 't' ? (int)strtol(optarg, NULL, 10) : r->how.threads;
        r->rounds = letter == 'r' ? (int)strtol(optarg, NULL, 10) : r->rounds;
        r->seed = letter == 's' ? strtoull(optarg, NULL, 10) : r->seed;
        r->peer_command = letter == 'p' ? optarg : r->peer_command;
    }
    r->how.seconds = r->quick ? 0.4 : r->how.seconds;
    r->filters = argv + optind;
    bool valid = r->how.threads > 0 && r->rounds > 0;
    if (!valid)
        fprintf(stderr, "bench: give at least one thread and one round\n");
    return valid;
}

static bool is_wanted(const request *r, const workload *work)
{
    for (char **filter = r->filters; *filter; filter++)
        if (strstr(work->name, *filter))
            return true;
    return !r->filters[0] && (!r->quick || (work->kind == TRAIN && work->sample.rank == 1));
}

/* Without instructions for it, a peer's bfloat16 is only slower. */
static bool has_bfloat16(void)
{
#if defined(__x86_64__)
    ad_tape *tape = ad_tape_create(NULL, NULL);
    bool is_wide = ad_tape_settings(tape).tier >= AD_TIER_AVX512;
    ad_tape_free(tape);
    return is_wide && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

static bool takes_part(const request *r, contender who, const workload *work)
{
    bool may_round = work->kind == TRAIN || work->kind == SAMPLE;
    if (who >= TORCH && (!r->peer_command || work->kind == TOOL))
        return false;
    switch (who) {
    case MIXED:
        return may_round;
    case ONE_THREAD:
        return work->also_serial && r->how.threads > 1;
    case TORCH_COMPILED:
        return work->kind != OP && !r->quick;
    case JAX:
        return work->kind != OP;
    case TORCH_BFLOAT16:
    case JAX_BFLOAT16:
        return work->kind == TRAIN && has_bfloat16();
    default:
        return true;
    }
}

static result take_turn(const request *r, const peer_server *peers, contender who,
                        const workload *work)
{
    static const char *const libraries[] = {[TORCH] = "torch",
                                            [TORCH_COMPILED] = "compiled",
                                            [JAX] = "jax",
                                            [TORCH_BFLOAT16] = "torch",
                                            [JAX_BFLOAT16] = "jax"};
    conditions how = {r->how.seconds / (work->kind == OP ? 10 : 1),
                      who == ONE_THREAD ? 1 : r->how.threads,
                      who == MIXED || who == ONE_THREAD || who >= TORCH_BFLOAT16};
    if (libraries[who])
        return peers_measure(peers, libraries[who], work, how);
    return measure_apart(work->kind == OP ? measure_op
                                          : (work->kind == TOOL ? measure_tool : measure_flow),
                         work, how);
}

/* A busy host slows the peers more than us, so each contender gives its best round. */
static outcome contest(const request *r, const peer_server *peers, const workload *work)
{
    outcome row = {work};
    for (int round = 0; round < r->rounds; round++)
        for (int who = 0; who < CONTENDER_COUNT; who++) {
            if (!takes_part(r, who, work))
                continue;
            result turn = take_turn(r, peers, who, work);
            if (who < TORCH && !turn.done)
                return (outcome){work};
            if (turn.done && (!row.of[who].done || turn.seconds < row.of[who].seconds))
                row.of[who] = turn;
        }
    return row;
}

int main(int argc, char **argv)
{
    request r;
    if (!parse(argc, argv, &r))
        return 2;
    peer_server peers;
    if (r.peer_command && !peers_start(&peers, r.peer_command)) {
        fprintf(stderr, "bench: the peers did not start\n");
        return 1;
    }
    result spun = measure_apart(measure_peak, &(workload){"peak"}, r.how);
    if (!spun.done)
        return 1;
    double peak = spun.flops / spun.seconds;
    print_heading(peak, r.how);

    static workload list[MOST_WORKLOADS];
    static outcome rows[MOST_WORKLOADS];
    int listed = list_workloads(list, r.seed), count = 0;
    bool sound = true;
    for (const workload *work = list; work < list + listed; work++) {
        if (!is_wanted(&r, work))
            continue;
        rows[count] = contest(&r, &peers, work);
        sound &= rows[count].of[FLOAT32].done && results_agree(&rows[count]);
        if (rows[count].of[FLOAT32].done)
            print_outcome(&rows[count++], peak);
    }
    if (count == 0)
        fprintf(stderr, "bench: no workload that can run here matches\n");
    if (!write_json("results.json", rows, count, peak, r.how) ||
        !write_chart("results.svg", rows, count)) {
        perror("bench: writing the results");
        return 1;
    }
    return !sound || count == 0;
}
