#include "flows/model/snapshots.h"
#include "flows/columns/times.h"

typedef struct {
    uint64_t key; /* the snapshot, and below it a hash of the row's other states */
    int64_t row;
    double weight; /* of the members up to and including this one */
} member;

enum { HASH_BITS = 48 };

struct flow_snapshots {
    int64_t count, intervals;
    member members[]; /* in the order of their keys */
};

static uint64_t key_of(const flow_dataset *dataset, int64_t row)
{
    const flow_codec *codec = dataset->codec;
    uint64_t hash = 0, snapshot = 0;
    for (int i = 0; i < codec->column_count; i++) {
        const flow_modelled *column = &codec->columns[i];
        int32_t state =
            column->states > 1 ? flow_state_of(column, flow_dataset_value(dataset, i, row)) : 0;
        if (column->is_time)
            snapshot = state > 0 ? state : 0;
        else if (column->states > 1)
            hash = flow_hash(&state, sizeof state, hash);
    }
    return snapshot << HASH_BITS | hash >> (64 - HASH_BITS);
}

static int compare_members(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->row > b->row) - (a->row < b->row);
}

flow_snapshots *flow_snapshots_create(const flow_dataset *dataset, const int64_t *order,
                                      int64_t first, int64_t end, ad_error *error)
{
    const flow_table *table = dataset->table;
    flow_snapshots *all = malloc(sizeof *all + (size_t)table->rows * sizeof(member));
    if (!all) {
        ad_no_memory(error);
        return NULL;
    }
    *all = (flow_snapshots){0, dataset->codec->layout.class_count};
    int64_t own[FLOW_MOST_SNAPSHOTS + 1] = {0}, any[FLOW_MOST_SNAPSHOTS + 1] = {0};
    for (int64_t i = 0; i < table->rows; i++) {
        all->members[i] = (member){key_of(dataset, order[i]), order[i]};
        own[all->members[i].key >> HASH_BITS] += i >= first && i < end;
        any[all->members[i].key >> HASH_BITS]++;
    }
    for (int state = 0; state <= all->intervals + 1; state++)
        if (!any[state] != !state) {
            ad_fail_as(error, AD_ERROR_DATA, "%s has other times than the model's snapshots",
                       table->name);
            free(all);
            return NULL;
        }
    for (int64_t i = 0; i < table->rows; i++)
        if ((i >= first && i < end) || !own[all->members[i].key >> HASH_BITS])
            all->members[all->count++] = all->members[i];
    qsort(all->members, (size_t)all->count, sizeof(member), compare_members);
    for (member *one = all->members; one < all->members + all->count; one++)
        one->weight = (table->weights ? table->weights[one->row] : 1) +
                      (one > all->members ? one[-1].weight : 0);
    return all;
}

/* The first member that has at least this key and this weight. */
static int64_t first_from(const flow_snapshots *all, uint64_t key, double weight)
{
    int64_t low = 0, high = all->count;
    while (low < high) {
        const member *middle = &all->members[low + (high - low) / 2];
        if (middle->key >= key && middle->weight >= weight)
            high = middle - all->members;
        else
            low = middle - all->members + 1;
    }
    return low;
}

/* One of the members whose keys are among `count` from `key` on, or NULL. */
static const member *draw_among(const flow_snapshots *all, uint64_t key, uint64_t count,
                                double uniform)
{
    int64_t first = first_from(all, key, 0), last = first_from(all, key + count, 0) - 1;
    if (last < first)
        return NULL;
    double before = first ? all->members[first - 1].weight : 0, after = all->members[last].weight;
    return &all->members[first_from(all, key, fmin(before + uniform * (after - before), after))];
}

int64_t flow_snapshots_draw(const flow_snapshots *snapshots, ad_stream stream, int64_t place,
                            bool is_source)
{
    const uint64_t whole = (uint64_t)1 << HASH_BITS;
    uint64_t start = (1 + (stream.step + place) % snapshots->intervals) * whole;
    const member *target =
        draw_among(snapshots, start + whole, whole, ad_draw_uniform(stream, 2 * place));
    if (!is_source)
        return target->row;
    double uniform = ad_draw_uniform(stream, 2 * place + 1);
    const member *alike = draw_among(snapshots, target->key - whole, 1, uniform);
    return (alike ? alike : draw_among(snapshots, start, whole, uniform))->row;
}
