/* The table of a recipe's options, with what only the library needs to know of each. */
#ifndef FLOWS_MODEL_OPTIONS_H
#define FLOWS_MODEL_OPTIONS_H

#include <tapeflow/flows/recipe.h>

/* Where a struct holds an option's value. `size` is 0 if it does not. */
typedef struct {
    size_t offset, size;
} flow_slot;

/* Which pupils of a reflow take an option from their teacher, unless they are given another. A
 * model that is fine-tuned takes all of those, and all that its spec holds. */
typedef enum {
    FLOW_NO_PUPIL,
    FLOW_FINE_TUNED,
    FLOW_PUPIL_OF_SAME_ARCH,
    FLOW_EVERY_PUPIL
} flow_heirs;

enum { FLOW_MOST_NEEDS = 2 };

typedef struct {
    flow_option about;
    flow_slot spec, training; /* in flow_spec, and in flow_train_options */
    flow_heirs heirs;
    bool shapes_flow; /* any but its usual value asks for the continuous flow to draw the numbers */
    /* It has an effect only while each such option has one of these values, or else is not 0. */
    struct {
        const char *option, *values;
    } needs[FLOW_MOST_NEEDS];
    double absent; /* its value in a file from before it existed */
} flow_option_row;

/* It ends with a row that has no name. */
extern const flow_option_row flow_option_rows[];

/* An option's value in the struct that it describes. It is not exact for a seed. */
double flow_option_number(const flow_option *option, const void *object);
void flow_option_store(const flow_option *option, void *object, double value);

/* The same value as flow_option_set() reads it, or "" for FLOW_AUTO. */
flow_option_text flow_option_format(const flow_option *option, const void *object);

/* Whether the option can have this value. `in_file` words the message for a model's file. */
bool flow_option_allows(const flow_option *option, double value, bool in_file, ad_error *error);

#endif
