/* Talking to benchmarks/peers/serve.py: a line of JSON each way per measurement. */
#include "benchmarks/suite/suite.h"
#include <jansson.h>
#include <unistd.h>

bool peers_start(peer_server *server, const char *command)
{
    int down[2], up[2];
    pid_t child = pipe(down) == 0 && pipe(up) == 0 ? fork() : -1;
    if (child < 0)
        return false;
    if (child == 0) {
        dup2(down[0], STDIN_FILENO);
        dup2(up[1], STDOUT_FILENO);
        close(down[1]);
        close(up[0]);
        execlp("sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    close(down[0]);
    close(up[1]);
    *server = (peer_server){fdopen(down[1], "w"), fdopen(up[0], "r")};
    char greeting[16]; /* it comes once the imports are done, and the machine is idle again */
    return server->requests && server->replies && fgets(greeting, sizeof greeting, server->replies);
}

static json_t *request_for(const char *who, const workload *work, conditions how)
{
    static const char *const kinds[] = {"train", "sample", "logp", "op", "tool"};
    json_t *sample = json_array();
    for (int axis = 0; axis < work->sample.rank; axis++)
        json_array_append_new(sample, json_integer(work->sample.dims[axis]));
    return json_pack("{ss ss ss so si si sI ss si si si si sb sf si ss}", "peer", who, "kind",
                     kinds[work->kind], "subject", work->subject, "sample", sample, "depth",
                     work->depth, "width", work->width, "batch", (json_int_t)work->batch,
                     "activation", nn_activation_name(work->activation), "steps", work->steps,
                     "classes", work->classes, "patch", work->patch, "attention_level",
                     work->attention_level, "bfloat16", how.rounded, "seconds", how.seconds,
                     "threads", how.threads, "weights", WEIGHTS_FILE);
}

result peers_measure(const peer_server *server, const char *who, const workload *work,
                     conditions how)
{
    json_t *request = request_for(who, work, how);
    json_dumpf(request, server->requests, JSON_COMPACT);
    json_decref(request);
    fputc('\n', server->requests);
    fflush(server->requests);

    json_t *reply = json_loadf(server->replies, JSON_DISABLE_EOF_CHECK, NULL);
    result out = {0};
    out.done =
        json_unpack(reply, "{sF sF sF sF}", "seconds", &out.seconds, "slowest_seconds",
                    &out.slowest_seconds, "check", &out.check, "megabytes", &out.megabytes) == 0;
    json_decref(reply);
    return out;
}
