/* What every tool shares: one table of options, from which come parsing, --help and the manual
 * page, and the ways to speak and to stop. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <tapeflow/flows.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef enum { NO_FILE, READ_FILE, WRITTEN_FILE } file_role;

/* A table ends with {{0}}. A target keeps its value unless its option is given. */
typedef struct option_entry {
    flow_option about;                        /* with `help` alone, it is a heading */
    void *target;                             /* what `about` describes */
    file_role role;                           /* of a text */
    const flow_option *(*library)(int index); /* the table to take `about` from, or NULL */
    const struct option_entry *more;
} option_entry;

/* Entries. After the target come the name, the value, the help and any other members of a
 * flow_option. A NUMBER may also be a choice, or with a NULL value, a flag. GROUP and NAMED stand
 * for options of one of the library's tables, but for those that the tool has described already. */
/* clang-format off */
#define ABOUT(to, ...) {__VA_ARGS__, .type = FLOW_OPTION_TYPE(to), .size = sizeof(to)}, &(to)
#define NUMBER(to, ...) {ABOUT(to, __VA_ARGS__)}
#define TEXT(to, ...) {ABOUT(to, __VA_ARGS__)}
#define LIST(to, ...) {ABOUT(to, __VA_ARGS__)}
#define INPUT(to, ...) {ABOUT(to, __VA_ARGS__), READ_FILE}
#define OUTPUT(to, ...) {ABOUT(to, __VA_ARGS__), WRITTEN_FILE}
#define GROUP(table, to, title) {{.group = (title)}, &(to), .library = (table)}
#define NAMED(table, to, option) {{.name = (option)}, &(to), .library = (table)}
#define RECIPE(to, title) GROUP(flow_recipe_option, to, title)
#define HEADING(title) {{.help = (title)}}
#define INCLUDE(table) {.more = (table)}
/* clang-format on */

typedef struct {
    const char *name;     /* "tapeflow-train" */
    const char *operands; /* "DATA -o MODEL" */
    const char *summary;  /* "learn a flow from data" */
    const char *description;
    const char *examples; /* one command per line */
    int min_operands, max_operands;
    const option_entry *options;
} command;

/* Fills the table's targets, and returns the operands, which end with NULL. It exits after --help
 * and --version, and after a wrong call. */
char **command_parse(const command *tool, int argc, char **argv);

/* The letter that also stands for an option, in every tool that has it; or 0. */
char command_letter(const char *name);

/* Whether the option was on the command line. */
bool command_given(const char *name);

/* The names of all that were. */
flow_strings command_asked(void);

/* How many options were, of those that have this heading. */
int command_count_given(const char *heading);

/* A wrong call if `applies` is false and one of the space-separated options was given, since it
 * would be ignored: "--NAME `reason`". */
void command_only_if(bool applies, const char *names, const char *reason);

/* Stops the tool unless each OUTPUT can be written, and is no operand, INPUT or other output. Call
 * it before the work. */
void command_check_outputs(void);

/* Set by --quiet, and by ranks other than the first. */
extern bool command_quiet;

/* Replaces control characters, which names from a file may hold and a terminal would obey. */
char *command_printable(char *text);

/* Prints on standard error. If nobody reads that any more, the work goes on. */
void command_print(const char *format, ...) TAPEFLOW_PRINTF(1);

/* Whole lines on standard error, unless --quiet. An empty text prints nothing. */
void command_note(const char *format, ...) TAPEFLOW_PRINTF(1);

/* Say why, and exit with status 1 for a failure or 2 for a wrong call. */
_Noreturn void command_stop(int status, const char *format, ...) TAPEFLOW_PRINTF(2);
#define command_fail(...) command_stop(1, __VA_ARGS__)
#define command_misuse(...) command_stop(2, __VA_ARGS__)

/* Fails with the error's message unless `ok`. */
static inline void command_check(bool ok, const ad_error *error)
{
    if (!ok)
        command_fail("%s", error->message);
}

/* The same for a wrong call. */
static inline void command_check_call(bool ok, const ad_error *error)
{
    if (!ok)
        command_misuse("%s", error->message);
}

/* Zeroed memory, or a failure. */
void *command_alloc(size_t count, size_t size);

/* What main() returns: 0, or a failure if standard output could not be written. */
int command_finish(void);

#endif
