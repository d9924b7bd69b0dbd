/* Short strings. To the rest of the codec a cell is a whole number, its length. Its letters are
 * Unicode code points, which lie apart at the end of a row. */
#include "flows/columns/kinds/numbers.h"
#include "flows/table/doubles.h"
#include <utf8proc.h>

enum { FEWEST_PLACES = 32, LAST_POINT = 0x10ffff, SHOWN_LETTERS = 30 };

/* Takes the first letter off a text that is valid UTF-8. */
static int32_t take_letter(flow_span *text)
{
    utf8proc_int32_t point;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text->at,
                                             (utf8proc_ssize_t)text->length, &point);
    *text =
        (flow_span){text->at + (size > 0 ? size : 1), text->length - (size > 0 ? (size_t)size : 1)};
    return point;
}

int flow_letter_index(const flow_modelled *column, double letter)
{
    int above = (int)flow_count_up_to(column->alphabet, column->alphabet_size, letter);
    return above && column->alphabet[above - 1] == letter ? above - 1 : -1;
}

double flow_sequence_length(const flow_modelled *column, flow_span text)
{
    int length = 0;
    for (; text.length; length++)
        if (length == column->capacity || flow_letter_index(column, take_letter(&text)) < 0)
            return FLOW_PENDING;
    return length ? length : FLOW_PENDING;
}

void flow_sequence_read(const flow_modelled *column, flow_span text, double *letters)
{
    for (int i = 0; i < column->capacity; i++)
        letters[i] = text.length ? take_letter(&text) : 0;
}

void flow_sequence_write(const double *letters, int count, char *text)
{
    for (int i = 0; i < count && letters[i] > 0 && letters[i] <= LAST_POINT; i++)
        text += utf8proc_encode_char((utf8proc_int32_t)letters[i], (utf8proc_uint8_t *)text);
    *text = '\0';
}

/* Finds the alphabet and the capacity, and writes each row's length. */
static bool survey(flow_modelled *column, flow_numbers data, double *lengths)
{
    bool *is_seen = flow_zeros(LAST_POINT + 1, sizeof *is_seen);
    column->capacity = FEWEST_PLACES;
    for (int64_t row = 0; is_seen && row < data.table->rows; row++) {
        double word = flow_number_at(data, row);
        flow_span text =
            isnan(word) ? (flow_span){0} : flow_words_at(&data.column->words, (int32_t)word);
        for (lengths[row] = isnan(word) ? NAN : 0; text.length; lengths[row]++) {
            int32_t letter = take_letter(&text);
            column->alphabet_size += !is_seen[letter];
            is_seen[letter] = true;
        }
        while (column->capacity < 2 * lengths[row] && column->capacity < FLOW_MOST_LETTERS)
            column->capacity *= 2;
    }
    column->alphabet = is_seen ? flow_zeros(column->alphabet_size, sizeof *column->alphabet) : NULL;
    for (int letter = 0, count = 0; column->alphabet && count < column->alphabet_size; letter++)
        if (is_seen[letter])
            column->alphabet[count++] = letter;
    free(is_seen);
    return column->alphabet != NULL;
}

static bool fit(flow_modelled *column, flow_numbers data, flow_numbers source, flow_scale scale)
{
    (void)source, (void)scale;
    double *lengths = flow_zeros(data.table->rows, sizeof *lengths);
    bool ok = lengths && survey(column, data, lengths);
    column->kind = &flow_integer_kind;
    column->is_detailed = true;
    column->is_literal = data.column->is_literal;
    ok = ok && flow_fit_numbers(column, (flow_numbers){data.table, data.column, lengths},
                                (flow_numbers){0}, FLOW_SCALE_AUTO);
    free(lengths);
    if (column->why_ignored) {
        column->capacity = 0;
        return ok;
    }
    column->kind = &flow_sequence_kind;
    if (column->map.count) {
        flow_grid *grid = &column->grid;
        grid->lowest = flow_last_up_to(grid, 1, -1);
        grid->highest = flow_last_up_to(grid, column->capacity, 1);
    }
    return ok;
}

static int32_t state_of(const flow_modelled *column, double length)
{
    return length >= 1 && length <= column->capacity ? flow_number_state(column, length)
                                                     : FLOW_IMPOSSIBLE;
}

static bool describe(const flow_modelled *column, FILE *out)
{
    char letters[4 * SHOWN_LETTERS + 1];
    flow_sequence_write(column->alphabet, (int)fmin(column->alphabet_size, SHOWN_LETTERS), letters);
    fprintf(out, " of %d letter%s: ", column->alphabet_size, column->alphabet_size == 1 ? "" : "s");
    flow_put_text(letters, out);
    fputs(column->alphabet_size > SHOWN_LETTERS ? "...; " : "; ", out);
    if (isnan(column->constant))
        fprintf(out, "about %.0f long", flow_usual_length(column));
    else
        fprintf(out, "always %.0f long", column->constant);
    return true;
}

double flow_usual_length(const flow_modelled *column)
{
    if (!column->map.count)
        return fmax(column->constant, 1);
    double sum = flow_share_of(column, 0) * flow_map_invert(&column->map, 0),
           total = flow_share_of(column, 0);
    for (int i = 0; i < column->notable_count; i++) {
        sum += flow_share_of(column, i + 1) * column->notable[i];
        total += flow_share_of(column, i + 1);
    }
    return flow_clamp(total > 0 ? sum / total : 1, 1, column->capacity);
}

static bool store(flow_modelled *column, flow_store *to)
{
    flow_store_switch(to, "literal", &column->is_literal);
    flow_store_integer(to, "capacity", &column->capacity, 0);
    int64_t size = flow_store_reals(to, "alphabet", &column->alphabet, column->alphabet_size);
    if (to->reads)
        column->alphabet_size = (int)size;
    bool is_sound = flow_store_numbers(column, to) && (size > 0 || column->empty_share == 1) &&
                    column->capacity > 0 && column->capacity <= FLOW_MOST_LETTERS &&
                    (column->map.count || !isnan(column->constant));
    for (int i = 0; i < size; i++)
        is_sound &= column->alphabet[i] > (i ? column->alphabet[i - 1] : 0) &&
                    column->alphabet[i] <= LAST_POINT;
    return is_sound;
}

const flow_kind flow_sequence_kind = {{"sequence", &flow_text_notation, .limit = FLOW_MOST_LETTERS},
                                      .recognises = flow_never_recognises,
                                      .fit = fit,
                                      .prepare = flow_prepare_numbers,
                                      .state_of = state_of,
                                      .feature = flow_number_feature,
                                      .encode = flow_encode_number,
                                      .value_of = flow_number_value,
                                      .decode = flow_decode_number,
                                      .describe = describe,
                                      .store = store,
                                      .unit = 1};
