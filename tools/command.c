#include "tools/command.h"
#include "tools/manual.h"
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <omp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 128, FIRST_LONG_CODE = 256 };

bool command_quiet;
static const command *running;
static char **operands;
static int threads;
static bool wants_help, wants_manual, wants_version;
static option_entry entries[MAX_ENTRIES];
static bool given[MAX_ENTRIES];
static int entry_count;

static const option_entry general_options[] = {
    HEADING("General"),
    NUMBER(threads, "threads", "N", "use N threads (all cores)", .low = 1, .high = 1024),
    NUMBER(command_quiet, "quiet", NULL, "print only results and errors"),
    NUMBER(wants_help, "help", NULL, "print this help"),
    NUMBER(wants_manual, "man", NULL, "print it as the source of a manual page"),
    NUMBER(wants_version, "version", NULL, "print the version"),
    {{0}}};

/* ---- Speaking and stopping ---- */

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

/* The library's messages have `the option "arch" set to dit` for what is `--arch dit` here. */
static void spell_options(char *text)
{
    for (int i = 0; i < entry_count; i++) {
        const char *name = entries[i].about.name;
        char phrase[64];
        int length = name ? snprintf(phrase, sizeof phrase, "the option \"%s\"", name) : 0;
        for (char *at; name && (at = strcasestr(text, phrase));) {
            const char *rest = at + length + (strncmp(at + length, " set to ", 8) == 0 ? 7 : 0);
            memmove(at + sprintf(at, "--%s", name), rest, strlen(rest) + 1);
        }
    }
}

static void say(bool with_name, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        command_print("%s: out of memory\n", running->name);
        return;
    }
    spell_options(command_printable(text));
    command_print("%s%s%s%s", with_name ? running->name : "", with_name ? ": " : "", text,
                  *text && text[strlen(text) - 1] != '\n' ? "\n" : "");
    free(text);
}

void command_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!command_quiet)
        say(false, format, arguments);
    va_end(arguments);
}

/* No exit handler runs: threads or other ranks may still be at work. */
static _Noreturn void stop(int status)
{
    if (status == 2)
        command_print("Try '%s --help'.\n", running->name);
    fflush(stdout);
    _Exit(status);
}

void command_stop(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(true, format, arguments);
    va_end(arguments);
    stop(status);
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

/* ---- The command line ---- */

/* The index of the option whose name is these bytes, or -1. */
static int find(const char *name, size_t length)
{
    for (int i = 0; i < entry_count; i++) {
        const char *own = entries[i].about.name;
        if (own && strlen(own) == length && memcmp(own, name, length) == 0)
            return i;
    }
    return -1;
}

static void add(option_entry entry)
{
    if (entry_count == MAX_ENTRIES)
        command_fail("the table of options is too long");
    if (!entry.about.name || find(entry.about.name, strlen(entry.about.name)) < 0)
        entries[entry_count++] = entry;
}

static void add_from_library(const option_entry *wanted)
{
    const flow_option *option;
    for (int i = 0; (option = wanted->library(i)); i++) {
        bool is_file = option->value && strcmp(option->value, "FILE") == 0;
        if (wanted->about.name ? strcmp(option->name, wanted->about.name) == 0
                               : strcmp(option->group, wanted->about.group) == 0)
            add((option_entry){*option, wanted->target, is_file ? READ_FILE : NO_FILE});
    }
}

static void collect(const option_entry *table)
{
    for (; table->about.help || table->library || table->more; table++) {
        if (table->more)
            collect(table->more);
        else if (table->library)
            add_from_library(table);
        else
            add(*table);
    }
}

static void *member_of(const option_entry *entry)
{
    return (char *)entry->target + entry->about.offset;
}

char command_letter(const char *name)
{
    static const char *const lettered[] = {"o output", "n count", "q quiet", "h help"};
    for (int i = 0; name && i < COUNT(lettered); i++)
        if (strcmp(lettered[i] + 2, name) == 0)
            return lettered[i][0];
    return 0;
}

static int code_of(int index)
{
    char letter = command_letter(entries[index].about.name);
    return letter ? letter : FIRST_LONG_CODE + index;
}

static void set_target(const option_entry *entry, const char *text, int most_items)
{
    ad_error error;
    flow_strings *list = entry->about.type == FLOW_OPTION_LIST ? member_of(entry) : NULL;
    if (list && !list->items)
        list->items = command_alloc(most_items, sizeof *list->items);
    text = entry->about.value ? text : entry->about.choices ? "on" : "1";
    command_check_call(flow_option_set(&entry->about, entry->target, text, &error), &error);
}

static void parse_options(int argc, char **argv)
{
    struct option names[MAX_ENTRIES + 1] = {0}, *name = names;
    char letters[2 * MAX_ENTRIES + 1] = "", *letter = letters;
    for (int i = 0; i < entry_count; i++) {
        const flow_option *option = &entries[i].about;
        if (option->name)
            *name++ = (struct option){option->name, option->value ? required_argument : no_argument,
                                      NULL, code_of(i)};
        if (code_of(i) < FIRST_LONG_CODE)
            letter += sprintf(letter, "%c%s", code_of(i), option->value ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        if (code == '?')
            stop(2);
        int index = 0;
        while (code_of(index) != code)
            index++;
        const option_entry *entry = &entries[index];
        if (given[index] && entry->about.type != FLOW_OPTION_LIST && entry->about.value)
            command_misuse("--%s is given twice", entry->about.name);
        given[index] = true;
        set_target(entry, optarg, argc);
    }
}

char **command_parse(const command *tool, int argc, char **argv)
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

    operands = argv + optind;
    if (argc - optind < tool->min_operands)
        command_misuse("usage: %s %s [options]", tool->name, tool->operands);
    if (argc - optind > tool->max_operands)
        command_misuse("unexpected argument '%s'", operands[tool->max_operands]);
    if (threads) {
        char count[16];
        snprintf(count, sizeof count, "%d", threads);
        setenv("OMP_NUM_THREADS", count, 1); /* so that a CPU quota does not lower it */
        omp_set_num_threads(threads);
    }
    return operands;
}

bool command_given(const char *name)
{
    int index = find(name, strlen(name));
    return index >= 0 && given[index];
}

flow_strings command_asked(void)
{
    static const char *names[MAX_ENTRIES];
    int count = 0;
    for (int i = 0; i < entry_count; i++)
        if (given[i])
            names[count++] = entries[i].about.name;
    return (flow_strings){names, count};
}

int command_count_given(const char *heading)
{
    int count = 0;
    bool within = false;
    for (int i = 0; i < entry_count; i++) {
        within = entries[i].about.name ? within : strcmp(entries[i].about.help, heading) == 0;
        count += within && given[i];
    }
    return count;
}

void command_only_if(bool applies, const char *names, const char *reason)
{
    for (const char *name = names; !applies && *name; name += *name == ' ') {
        int index = find(name, strcspn(name, " "));
        if (index >= 0 && given[index])
            command_misuse("--%s %s", entries[index].about.name, reason);
        name += strcspn(name, " ");
    }
}

void command_check_outputs(void)
{
    const char *inputs[MAX_ENTRIES], *outputs[MAX_ENTRIES];
    int input_count = 0, output_count = 0;
    for (; operands[input_count]; input_count++)
        inputs[input_count] = operands[input_count];
    for (const option_entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->role == READ_FILE)
            inputs[input_count++] = *(const char **)member_of(entry);
        else if (entry->role == WRITTEN_FILE)
            outputs[output_count++] = *(const char **)member_of(entry);
    ad_error error;
    for (int i = 0; i < output_count; i++) {
        command_check(nn_file_check(outputs[i], inputs, input_count, &error), &error);
        for (int earlier = 0; earlier < i; earlier++)
            if (nn_file_same(outputs[i], outputs[earlier]))
                command_misuse("%s is named for two outputs", outputs[i]);
    }
}
