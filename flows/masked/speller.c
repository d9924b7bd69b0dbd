#include "flows/masked/speller.h"
#include "ad/support.h"

/* ---- The network ---- */

enum { INPUTS = 64 };

/* The optimiser's steps suit the mixtures of numbers, and letters are learnt far sooner with larger
 * ones. So each layer's inputs are this much larger, and its first weights this much smaller. */
static const double gain = 5;

typedef struct {
    int64_t row;
    int length;
} lane;

/* Rows are taken longest first, so those that still go on are always the first. */
typedef struct {
    nn_scope *net;
    ad_tape *tape;
    const flow_spelling *job;
    const flow_modelled *law;
    lane *lanes;
    int64_t count, letter_count;
    ad_tensor context;                      /* [count, inputs] */
    ad_tensor by_letter, by_place, by_left; /* embeddings */
} speller;

static double *letters_of(const speller *work, int64_t row)
{
    const flow_masked *masked = work->job->masked;
    return work->job->cells + row * masked->count + flow_first_letter(masked->codec, work->law);
}

static void store_index(const speller *work, void *indices, int64_t at, int64_t index)
{
    ad_store(ad_tape_settings(work->tape).dtype, indices, at, (double)index);
}

/* An entry is seldom used, so it is made to learn `haste` times faster still. */
static ad_tensor embeddings(const speller *work, const char *name, int count, double size,
                            double haste)
{
    ad_shape shape = AD_SHAPE(count, INPUTS);
    return ad_scale(nn_parameter(work->net, name, shape, (nn_init){.normal = size / haste}),
                    gain * haste);
}

static ad_tensor layer(const speller *work, const char *name, ad_tensor x, int outputs)
{
    nn_scope *own = nn_child(work->net, "%s", name);
    nn_init init = {.uniform = 1 / (gain * sqrt((double)ad_dim(x, 1)))};
    return ad_linear(x, nn_parameter(own, "weight", AD_SHAPE(outputs, ad_dim(x, 1)), init),
                     nn_parameter(own, "bias", AD_SHAPE(outputs), (nn_init){0}));
}

/* What each lane's other cells say. */
static ad_tensor context_of(const speller *work)
{
    const flow_masked *masked = work->job->masked;
    if (masked->order_count == 1)
        return ad_full(work->tape, AD_SHAPE(work->count, INPUTS), 0);
    void *inputs;
    ad_tensor known = flow_zeros_on(work->tape, work->count, masked->input_count, &inputs);
    for (int64_t i = 0; inputs && i < work->count; i++)
        for (int k = 0; k < masked->codec->variable_count; k++)
            if (k != work->job->column)
                flow_write_inputs(masked, k, work->job->cells + work->lanes[i].row * masked->count,
                                  ad_tape_settings(work->tape).dtype, inputs,
                                  i * masked->input_count + masked->variables[k].input);
    ad_tensor hidden = ad_silu(layer(work, "cells", ad_scale(known, gain), masked->settings.width));
    return ad_scale(layer(work, "context", ad_scale(hidden, gain), INPUTS), gain);
}

static speller begin(nn_scope *net, const flow_spelling *job)
{
    speller work = {nn_child(net, FLOW_SPELLER "%d", job->column), nn_tape(net), job,
                    job->masked->variables[job->column].law};
    lane *unsorted = ad_tape_alloc(work.tape, 2 * (size_t)(job->rows + 1) * sizeof(lane));
    if (!unsorted)
        return work;
    work.lanes = unsorted + job->rows;
    int64_t starts[FLOW_MOST_LETTERS + 1] = {0}; /* a counting sort, as qsort() may allocate */
    for (int64_t row = 0; row < job->rows; row++) {
        int length = job->is_wanted[row] ? flow_count_letters(work.law, letters_of(&work, row)) : 0;
        if (length)
            unsorted[work.count++] = (lane){row, length};
        work.letter_count += length;
        for (int shorter = 0; shorter < length; shorter++)
            starts[shorter]++;
    }
    for (int64_t i = 0; i < work.count; i++)
        work.lanes[starts[unsorted[i].length]++] = unsorted[i];
    if (!work.count)
        return work;
    work.context = context_of(&work);
    work.by_letter = embeddings(&work, "letter.weight", work.law->alphabet_size + 1, 1, 32);
    work.by_place = embeddings(&work, "place.weight", work.law->capacity, 0, 8);
    work.by_left = embeddings(&work, "left.weight", work.law->capacity, 0, 32);
    return work;
}

/* How many of the first `count` lanes have a letter at this place. */
static int64_t still_going(const speller *work, int64_t count, int place)
{
    while (count && work->lanes[count - 1].length <= place)
        count--;
    return count;
}

static ad_tensor first_rows(ad_tensor x, int64_t count)
{
    return ad_dim(x, 0) == count ? x : ad_slice(x, 0, 0, count);
}

/* A letter that the alphabet lacks has made its row impossible already. */
static int index_at(const speller *work, int64_t lane_number, int place)
{
    int index = flow_letter_index(work->law, letters_of(work, work->lanes[lane_number].row)[place]);
    return index < 0 ? 0 : index;
}

/* What the network keeps, and the part of it that it shows. */
typedef struct {
    ad_tensor kept, shown;
} memory;

/* What `count` lanes read at `place`: the letter before, the place, how many letters are left, and
 * the rest of the row. */
static ad_tensor inputs_at(const speller *work, int64_t count, int place)
{
    const flow_modelled *law = work->law;
    void *letters, *left;
    ad_tensor before = ad_empty(work->tape, AD_SHAPE(count), &letters);
    ad_tensor to_go = ad_empty(work->tape, AD_SHAPE(count), &left);
    for (int64_t i = 0; letters && left && i < count; i++) {
        store_index(work, letters, i, place ? index_at(work, i, place - 1) : law->alphabet_size);
        store_index(work, left, i, work->lanes[i].length - 1 - place);
    }
    ad_tensor where =
        ad_add(ad_gather(work->by_left, 0, to_go), ad_slice(work->by_place, 0, place, 1));
    return ad_add(ad_add(ad_gather(work->by_letter, 0, before), where),
                  first_rows(work->context, count));
}

/* One step of an LSTM that forgets as much as it takes in. */
static memory advance(const speller *work, memory last, int64_t count, int place)
{
    int width = work->job->masked->settings.width;
    if (!place)
        last.kept = last.shown = ad_full(work->tape, AD_SHAPE(count, width), 0);
    ad_tensor kept = first_rows(last.kept, count);
    ad_tensor both = ad_concat(first_rows(last.shown, count), inputs_at(work, count, place), 1);
    ad_tensor fresh = ad_tanh(layer(work, "fresh", both, width));
    kept = ad_mul_add(ad_sigmoid(layer(work, "take", both, width)), ad_sub(fresh, kept), kept);
    return (memory){kept,
                    ad_mul(ad_sigmoid(layer(work, "show", both, width)), ad_scale(kept, gain))};
}

static ad_tensor logits_of(const speller *work, ad_tensor shown)
{
    return ad_scale(layer(work, "out", shown, work->law->alphabet_size), 4);
}

/* ---- Training: all places at once ---- */

ad_tensor flow_spelling_loss(nn_scope *net, const flow_spelling *job)
{
    speller work = begin(net, job);
    if (!work.count)
        return ad_full(work.tape, AD_SHAPE(job->rows, 1), 0);
    int longest = work.lanes->length;
    void *truths, *places;
    ad_tensor truth = ad_empty(work.tape, AD_SHAPE(work.letter_count), &truths);
    /* Where each row's losses lie among all, after a first one that is 0. */
    ad_tensor own = flow_zeros_on(work.tape, job->rows, longest, &places);
    ad_tensor states[FLOW_MOST_LETTERS];
    memory last = {AD_NONE, AD_NONE};
    if (!truths || !places)
        return own;
    int64_t count = work.count, done = 0;
    for (int place = 0; place < longest; place++) {
        count = still_going(&work, count, place);
        last = advance(&work, last, count, place);
        states[place] = last.shown;
        for (int64_t i = 0; i < count; i++) {
            store_index(&work, truths, done++, index_at(&work, i, place));
            store_index(&work, places, work.lanes[i].row * longest + place, done);
        }
    }
    ad_tensor losses = ad_cross_entropy(logits_of(&work, ad_concat_all(longest, states, 0)), truth);
    return ad_sum(ad_gather(ad_pad(ad_squeeze(losses, 1), 0, 1, 0), 0, own), 1);
}

void flow_speller_declare(nn_scope *net, const flow_masked *masked, int column, int64_t rows)
{
    /* Threads share out the rows only if a row shows some work, and more would make slices short.
     */
    int first = flow_first_letter(masked->codec, masked->variables[column].law), length = 8;
    double *cells = ad_tape_alloc(nn_tape(net), (size_t)(rows * masked->count) * sizeof *cells);
    bool *is_wanted = ad_tape_alloc(nn_tape(net), (size_t)rows);
    if (!cells || !is_wanted)
        return;
    memset(is_wanted, true, (size_t)rows);
    for (int64_t row = 0; row < rows; row++)
        for (int i = 0; i < masked->count; i++)
            cells[row * masked->count + i] = i >= first && i < first + length ? 1 : FLOW_HIDDEN;
    flow_spelling_loss(net, &(flow_spelling){masked, column, cells, rows, is_wanted});
}

/* ---- Drawing and scoring: one place at a time ---- */

void flow_spell(nn_scope *net, const flow_spelling *job, flow_choose_letter *choose, void *user)
{
    ad_mark start = ad_tape_mark(nn_tape(net));
    speller work = begin(net, job);
    ad_dtype dtype = ad_tape_settings(work.tape).dtype;
    int width = job->masked->settings.width, size = work.law->alphabet_size;
    int first = flow_first_letter(job->masked->codec, work.law);
    size_t bytes = (size_t)(work.count * width) * ad_dtype_size(dtype);
    void *kept = ad_tape_alloc(work.tape, bytes + 1), *shown = ad_tape_alloc(work.tape, bytes + 1);
    double *chances = ad_tape_alloc(work.tape, (size_t)(size + 1) * sizeof *chances);
    int64_t count = work.count;
    for (int place = 0; kept && shown && chances && (count = still_going(&work, count, place));
         place++) {
        ad_mark mark = ad_tape_mark(work.tape);
        ad_shape shape = AD_SHAPE(count, width);
        memory next = advance(&work,
                              (memory){ad_parameter(work.tape, shape, kept, NULL),
                                       ad_parameter(work.tape, shape, shown, NULL)},
                              count, place);
        const void *all = ad_data(ad_softmax(logits_of(&work, next.shown)));
        if (!all)
            break;
        ad_convert(dtype, kept, dtype, ad_data(next.kept), count * width);
        ad_convert(dtype, shown, dtype, ad_data(next.shown), count * width);
        for (int64_t i = 0; i < count; i++) {
            int64_t row = work.lanes[i].row;
            for (int k = 0; k < size; k++)
                chances[k] = ad_load(dtype, all, i * size + k);
            letters_of(&work, row)[place] = work.law->alphabet[choose(
                user, &(flow_letter_choice){work.law, row, first + place, chances})];
        }
        ad_tape_rewind(work.tape, mark);
    }
    ad_tape_rewind(work.tape, start);
}

/* ---- A known sequence, as the counts of its short words ---- */

enum { MOST_WORDS = 512 };

/* The longest words of which the alphabet makes few enough, and at least pairs. */
static int word_length(const flow_modelled *law)
{
    return (int)flow_clamp(log(MOST_WORDS) / log(fmax(law->alphabet_size, 2)), 2, 8);
}

int flow_word_input_count(const flow_modelled *law)
{
    double count = 0;
    for (int length = 1; length <= word_length(law); length++)
        count += pow(law->alphabet_size, length);
    return (int)flow_clamp(count, 1, MOST_WORDS - 3); /* a prime, as further words wrap round */
}

void flow_write_words(const flow_modelled *law, const double *letters, ad_dtype dtype, void *inputs,
                      int64_t at)
{
    int length = flow_count_letters(law, letters), indices[FLOW_MOST_LETTERS];
    int64_t count = flow_word_input_count(law), most = word_length(law);
    double size = 1 / sqrt(flow_usual_length(law));
    for (int end = 0; end < length; end++) {
        indices[end] = flow_letter_index(law, letters[end]) + 1;
        int64_t word = 0;
        for (int i = end; i >= 0 && i > end - most; i--) {
            word = (word * law->alphabet_size + indices[i]) % count;
            ad_store(dtype, inputs, at + word, ad_load(dtype, inputs, at + word) + size);
        }
    }
}
