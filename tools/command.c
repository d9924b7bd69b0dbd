#include "tools/command.h"
#include "tools/manual.h"
#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 96, FIRST_LONG_CODE = 256 };

static const command *running;
static command_line line;
static bool wants_help, wants_manual, wants_version;
static const option_entry *entries[MAX_ENTRIES];
static bool given[MAX_ENTRIES];
static int entry_count;

static const option_entry general_options[] = {
    {.help = "General"},
    {"threads", "N", "use N threads (all cores)", .integer = &line.threads, .low = 1, .high = 1024},
    {"quiet", NULL, "print only results and errors", 'q', .flag = &line.quiet},
    {"help", NULL, "print this help", 'h', .flag = &wants_help},
    {"man", NULL, "print it as the source of a manual page", .flag = &wants_manual},
    {"version", NULL, "print the version", .flag = &wants_version},
    {0}};

/* ---- Speaking and stopping ---- */

bool command_speaks(void)
{
    return !line.quiet;
}

void command_silence(void)
{
    line.quiet = true;
}

char *command_printable(char *text)
{
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c) && *c != '\n')
            *c = '?';
    return text;
}

void command_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sighandler_t usual = signal(SIGPIPE, SIG_IGN);
    vfprintf(stderr, format, arguments);
    signal(SIGPIPE, usual);
    va_end(arguments);
}

static void say(bool with_name, const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    command_printable(text);
    command_print("%s%s%s\n", with_name ? running->name : "", with_name ? ": " : "", text);
}

void command_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (command_speaks())
        say(false, format, arguments);
    va_end(arguments);
}

void command_note_lines(const char *text)
{
    for (; *text; text += *text == '\n') {
        int length = (int)strcspn(text, "\n");
        command_note("%.*s", length, text);
        text += length;
    }
}

/* No exit handler runs: threads or other ranks may still be at work. */
static _Noreturn void stop(int status)
{
    if (status == 2)
        command_print("Try '%s --help'.\n", running->name);
    fflush(stdout);
    _Exit(status);
}

void command_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(true, format, arguments);
    va_end(arguments);
    stop(1);
}

void command_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(true, format, arguments);
    va_end(arguments);
    stop(2);
}

void *command_alloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        command_fail("out of memory");
    return memory;
}

int command_finish(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        command_fail("standard output: %s", strerror(errno));
    return 0;
}

/* ---- Values ---- */

static double parse_number(const option_entry *entry, const char *text, bool whole, double largest)
{
    char *end;
    double value = strtod(text, &end), high = entry->high ? entry->high : largest;
    if (end != text && !*end && value >= entry->low && value <= high &&
        (!whole || value == floor(value)))
        return value;
    const char *kind = whole ? "whole number" : "number";
    if (entry->high || value > high)
        command_misuse("--%s takes a %s from %g to %.10g, not '%s'", entry->name, kind, entry->low,
                       high, text);
    command_misuse("--%s takes a %s of at least %g, not '%s'", entry->name, kind, entry->low, text);
}

static uint64_t parse_seed(const option_entry *entry, const char *text)
{
    char *end;
    errno = 0;
    uint64_t seed = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        command_misuse("--%s takes a whole number from 0 to 2^64 - 1, not '%s'", entry->name, text);
    return seed;
}

static int parse_choice(const option_entry *entry, const char *text)
{
    manual_choices choices = manual_list_choices(entry);
    char *rest = choices.text;
    for (int index = 0; rest; index++)
        if (strcmp(strsep(&rest, "|"), text) == 0)
            return index;
    command_misuse("--%s takes %s, not '%s'", entry->name, manual_list_choices(entry).text, text);
}

static void set_target(const option_entry *entry, const char *text, int most_items)
{
    if (entry->flag)
        *entry->flag = true;
    else if (entry->text)
        *entry->text = text;
    else if (entry->integer)
        *entry->integer = (int)parse_number(entry, text, true, INT_MAX);
    else if (entry->count)
        *entry->count = (int64_t)parse_number(entry, text, true, 1e15);
    else if (entry->real)
        *entry->real = parse_number(entry, text, false, DBL_MAX);
    else if (entry->seed)
        *entry->seed = parse_seed(entry, text);
    else if (entry->choice)
        *entry->choice = parse_choice(entry, text);
    else if (entry->list) {
        if (!entry->list->items)
            entry->list->items = command_alloc(most_items, sizeof *entry->list->items);
        ((const char **)entry->list->items)[entry->list->count++] = text;
    }
}

/* ---- The command line ---- */

static void collect(const option_entry *table)
{
    for (; table->help || table->more; table++)
        if (table->more)
            collect(table->more);
        else if (entry_count < MAX_ENTRIES)
            entries[entry_count++] = table;
        else
            command_fail("the table of options is too long");
}

static int code_of(int index)
{
    return entries[index]->letter ? entries[index]->letter : FIRST_LONG_CODE + index;
}

static void parse_options(int argc, char **argv)
{
    struct option names[MAX_ENTRIES + 1] = {0}, *name = names;
    char letters[2 * MAX_ENTRIES + 1] = "", *letter = letters;
    for (int i = 0; i < entry_count; i++) {
        const option_entry *entry = entries[i];
        if (entry->name)
            *name++ = (struct option){entry->name, entry->flag ? no_argument : required_argument,
                                      NULL, code_of(i)};
        if (entry->letter)
            letter += sprintf(letter, "%c%s", entry->letter, entry->flag ? "" : ":");
    }
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        if (code == '?')
            stop(2);
        int index = 0;
        while (code_of(index) != code)
            index++;
        const option_entry *entry = entries[index];
        if (given[index] && !entry->list && !entry->flag)
            command_misuse("--%s is given twice", entry->name);
        given[index] = true;
        set_target(entry, optarg, argc);
    }
}

command_line command_parse(const command *tool, int argc, char **argv)
{
    running = tool;
    argv[0] = (char *)tool->name; /* for getopt's own messages */
    signal(SIGXFSZ, SIG_IGN);     /* a size limit then fails the write, like a full disk */
    collect(tool->options);
    collect(general_options);
    parse_options(argc, argv);

    if (wants_help)
        manual_print_help(tool, entries, entry_count);
    else if (wants_manual)
        manual_print_roff(tool, entries, entry_count);
    else if (wants_version)
        printf("%s %s\n", tool->name, TAPEFLOW_VERSION);
    if (wants_help || wants_manual || wants_version)
        stop(command_finish());

    line.operands = argv + optind;
    if (argc - optind < tool->min_operands)
        command_misuse("usage: %s %s [options]", tool->name, tool->operands);
    if (argc - optind > tool->max_operands)
        command_misuse("unexpected argument '%s'", line.operands[tool->max_operands]);
    if (line.threads)
        omp_set_num_threads(line.threads);
    return line;
}

static bool is_given(const char *name, size_t length)
{
    for (int i = 0; i < entry_count; i++)
        if (entries[i]->name && strlen(entries[i]->name) == length &&
            memcmp(entries[i]->name, name, length) == 0)
            return given[i];
    return false;
}

bool command_given(const char *name)
{
    return is_given(name, strlen(name));
}

int command_count_given(const option_entry *table)
{
    int count = 0;
    for (; table->help || table->more; table++)
        count += table->name && command_given(table->name);
    return count;
}

void command_only_if(bool applies, const char *names, const char *reason)
{
    for (const char *name = names; !applies && *name; name += *name == ' ') {
        size_t length = strcspn(name, " ");
        if (is_given(name, length))
            command_misuse("--%.*s %s", (int)length, name, reason);
        name += length;
    }
}

/* ---- Outputs ---- */

void command_check_outputs(const char *const *outputs, int output_count, const char *const *inputs,
                           int input_count)
{
    ad_error error;
    for (int i = 0; i < output_count; i++) {
        command_check(nn_file_check(outputs[i], inputs, input_count, &error), &error);
        for (int earlier = 0; earlier < i; earlier++)
            if (nn_file_same(outputs[i], outputs[earlier]))
                command_misuse("%s is named for two outputs", outputs[i]);
    }
}
