#include "flows/masked/speller.h"
#include "ad/support.h"

/* ---- The network ---- */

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
    ad_tensor context; /* [count, inputs] */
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

static speller begin(nn_scope *net, const flow_spelling *job)
{
    speller work = {nn_child(net, "speller%d", job->column), nn_tape(net), job,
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
    void *rows;
    ad_tensor indices = ad_empty(work.tape, AD_SHAPE(work.count), &rows);
    for (int64_t i = 0; rows && i < work.count; i++)
        store_index(&work, rows, i, work.lanes[i].row);
    work.context =
        ad_gather(ad_slice(job->outputs, 1, job->first, FLOW_SPELLER_INPUTS), 0, indices);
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

/* The state from which `count` lanes' letters at `place` are predicted. It reads the letter before,
 * the place, and how many letters are left. One gate mixes a new state into the old. */
static ad_tensor advance(const speller *work, ad_tensor state, int64_t count, int place)
{
    const flow_modelled *law = work->law;
    int width = work->job->masked->settings.width;
    void *letters, *left;
    ad_tensor before = ad_empty(work->tape, AD_SHAPE(count), &letters);
    ad_tensor to_go = ad_empty(work->tape, AD_SHAPE(count), &left);
    for (int64_t i = 0; letters && left && i < count; i++) {
        store_index(work, letters, i, place ? index_at(work, i, place - 1) : law->alphabet_size);
        store_index(work, left, i, work->lanes[i].length - 1 - place);
    }
    ad_shape by_place = AD_SHAPE(law->capacity, FLOW_SPELLER_INPUTS);
    ad_tensor where = ad_add(
        ad_gather(nn_parameter(work->net, "left.weight", by_place, (nn_init){0}), 0, to_go),
        ad_slice(nn_parameter(work->net, "place.weight", by_place, (nn_init){0}), 0, place, 1));
    ad_tensor letter =
        nn_embedding(work->net, "letter", before, law->alphabet_size + 1, FLOW_SPELLER_INPUTS);
    state = place ? first_rows(state, count) : ad_full(work->tape, AD_SHAPE(count, width), 0);
    ad_tensor both =
        ad_concat(state, ad_add(ad_add(letter, where), first_rows(work->context, count)), 1);
    ad_tensor fresh = ad_tanh(nn_linear(work->net, "fresh", both, width));
    return ad_mul_add(ad_sigmoid(nn_linear(work->net, "gate", both, width)), ad_sub(fresh, state),
                      state);
}

static ad_tensor logits_of(const speller *work, ad_tensor states)
{
    const nn_settings *settings = &work->job->masked->settings;
    ad_tensor hidden =
        nn_activate(settings->activation, nn_linear(work->net, "up", states, settings->width));
    return nn_zero_linear(work->net, "out", hidden, work->law->alphabet_size);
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
    if (!truths || !places)
        return own;
    int64_t count = work.count, done = 0;
    for (int place = 0; place < longest; place++) {
        count = still_going(&work, count, place);
        states[place] = advance(&work, place ? states[place - 1] : AD_NONE, count, place);
        for (int64_t i = 0; i < count; i++) {
            store_index(&work, truths, done++, index_at(&work, i, place));
            store_index(&work, places, work.lanes[i].row * longest + place, done);
        }
    }
    ad_tensor losses = ad_cross_entropy(logits_of(&work, ad_concat_all(longest, states, 0)), truth);
    return ad_sum(ad_gather(ad_pad(ad_squeeze(losses, 1), 0, 1, 0), 0, own), 1);
}

void flow_speller_declare(nn_scope *net, const flow_masked *masked, int column)
{
    double *cells = ad_tape_alloc(nn_tape(net), (size_t)masked->count * sizeof *cells);
    for (int i = 0; cells && i < masked->count; i++)
        cells[i] = i == flow_first_letter(masked->codec, masked->variables[column].law);
    ad_tensor outputs = ad_full(nn_tape(net), AD_SHAPE(1, FLOW_SPELLER_INPUTS), 0);
    if (cells)
        flow_spelling_loss(net, &(flow_spelling){masked, column, cells, 1, &(bool){true}, outputs});
}

/* ---- Drawing and scoring: one place at a time ---- */

void flow_spell(nn_scope *net, const flow_spelling *job, flow_choose_letter *choose, void *user)
{
    ad_mark start = ad_tape_mark(nn_tape(net));
    speller work = begin(net, job);
    ad_dtype dtype = ad_tape_settings(work.tape).dtype;
    int width = job->masked->settings.width, size = work.law->alphabet_size;
    int first = flow_first_letter(job->masked->codec, work.law);
    void *kept = ad_tape_alloc(work.tape, (size_t)(work.count * width + 1) * ad_dtype_size(dtype));
    double *chances = ad_tape_alloc(work.tape, (size_t)(size + 1) * sizeof *chances);
    int64_t count = work.count;
    for (int place = 0; kept && chances && (count = still_going(&work, count, place)); place++) {
        ad_mark mark = ad_tape_mark(work.tape);
        ad_tensor state = advance(
            &work, ad_parameter(work.tape, AD_SHAPE(count, width), kept, NULL), count, place);
        const void *all = ad_data(ad_softmax(logits_of(&work, state)));
        if (!all)
            break;
        ad_convert(dtype, kept, dtype, ad_data(state), count * width);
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
