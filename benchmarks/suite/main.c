/* Runs the suite in the current directory. benchmarks/run starts it, and documents the options. */
#include "benchmarks/suite/suite.h"
#include <getopt.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 25 };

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
    bool valid = r->how.threads > 0 && r->rounds > 0 && r->rounds <= MOST_ROUNDS;
    if (!valid)
        fprintf(stderr, "bench: give at least one thread, and 1 to %d rounds\n", MOST_ROUNDS);
    return valid;
}

static bool has_bfloat16(void)
{
    ad_tape *tape = ad_tape_create(&(ad_tape_options){.bfloat16 = true}, NULL);
    ad_tape_free(tape);
    return tape != NULL;
}

static bool is_wanted(const request *r, const workload *work)
{
    if (work->bfloat16 && !has_bfloat16())
        return false;
    for (char **filter = r->filters; *filter; filter++)
        if (strstr(work->name, *filter))
            return true;
    return !r->filters[0] && (!r->quick || (work->kind == TRAIN && work->sample.rank == 1));
}

static outcome contest(const request *r, const peer_server *peers, const workload *work)
{
    conditions how = r->how;
    how.seconds /= work->kind == OP ? 10 : 1;
    measurement measure =
        work->kind == OP ? measure_op : (work->kind == TOOL ? measure_tool : measure_flow);
    result serial[MOST_ROUNDS] = {0}, ours[MOST_ROUNDS], theirs[PEER_COUNT][MOST_ROUNDS] = {0};
    for (int round = 0; round < r->rounds; round++) {
        if (work->also_serial && how.threads > 1)
            serial[round] = measure_apart(measure, work, (conditions){how.seconds, 1});
        ours[round] = measure_apart(measure, work, how);
        for (int who = 0; who < PEER_COUNT && peers && ours[round].done && work->kind != TOOL;
             who++)
            if (who == TORCH || (work->kind != OP && (who == JAX || !r->quick)))
                theirs[who][round] = peers_measure(peers, who, work, how);
    }
    outcome row = {work, median_result(ours, r->rounds), median_result(serial, r->rounds)};
    for (int who = 0; who < PEER_COUNT; who++)
        row.peers[who] = median_result(theirs[who], r->rounds);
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
        rows[count] = contest(&r, r.peer_command ? &peers : NULL, work);
        sound &= rows[count].ours.done && peers_agree(&rows[count]);
        if (rows[count].ours.done)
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
