/* What every tool shares: one table of options, from which come parsing, --help and the manual
 * page, and the ways to speak and to stop. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <tapeflow/flows/table.h>
#include <tapeflow/nn/file.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* A table ends with {0}. An entry sets exactly one of its targets, which keeps its value unless the
 * option is given. An entry with `help` alone is a heading, and one with `more` includes a table.
 */
typedef struct option_entry {
    const char *name;  /* "steps" for --steps */
    const char *value; /* "N"; for a `choice` without `names`, the choices as "adamw|sgd" */
    const char *help;
    char letter;

    bool *flag;
    const char **text;
    flow_strings *list; /* an option that may be repeated */
    int *integer;
    int64_t *count;
    uint64_t *seed;
    double *real;
    int *choice;

    double low, high;         /* of a number; `high` 0 is the largest that the target holds */
    const char *const *names; /* the choices, then NULL */
    const struct option_entry *more;
} option_entry;

typedef struct {
    const char *name;     /* "tapeflow-train" */
    const char *operands; /* "DATA -o MODEL" */
    const char *summary;  /* "learn a flow from data" */
    const char *description;
    const char *examples; /* one command per line */
    int min_operands, max_operands;
    const option_entry *options;
} command;

/* The options that every tool has. */
typedef struct {
    char **operands; /* ends with NULL */
    int threads;     /* 0 is all; OpenMP's default has been set to it */
    bool quiet;
} command_line;

/* Fills the table's targets. It exits after --help and --version, and after a wrong call. */
command_line command_parse(const command *tool, int argc, char **argv);

/* Whether the option was on the command line. */
bool command_given(const char *name);

/* How many options of a table were. */
int command_count_given(const option_entry *table);

/* A wrong call if `applies` is false and one of the space-separated options was given, since it
 * would be ignored: "--NAME `reason`". */
void command_only_if(bool applies, const char *names, const char *reason);

/* Stops the tool unless each output can be written, and is neither an input nor another output.
 * Call it before the work. Both lists may hold NULL. */
void command_check_outputs(const char *const *outputs, int output_count, const char *const *inputs,
                           int input_count);

/* Whether notes are shown. Ranks other than the first switch them off. */
bool command_speaks(void);
void command_silence(void);

/* Replaces control characters, which names from a file may hold and a terminal would obey. */
char *command_printable(char *text);

/* Prints on standard error. If nobody reads that any more, the work goes on. */
void command_print(const char *format, ...) TAPEFLOW_PRINTF(1);

/* One line on standard error, unless --quiet. */
void command_note(const char *format, ...) TAPEFLOW_PRINTF(1);

/* A note for each line of the text. */
void command_note_lines(const char *text);

/* Say why, and exit with status 1 for a failure or 2 for a wrong call. */
_Noreturn void command_fail(const char *format, ...) TAPEFLOW_PRINTF(1);
_Noreturn void command_misuse(const char *format, ...) TAPEFLOW_PRINTF(1);

/* Fails with the error's message unless `ok`. */
static inline void command_check(bool ok, const ad_error *error)
{
    if (!ok)
        command_fail("%s", error->message);
}

/* Zeroed memory, or a failure. */
void *command_alloc(size_t count, size_t size);

/* What main() returns: 0, or a failure if standard output could not be written. */
int command_finish(void);

#endif
