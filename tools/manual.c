#include "tools/manual.h"
#include <string.h>

enum { HELP_COLUMN = 28, LINE_WIDTH = 80, MAX_TEXT = 1024 };

static const char exit_statuses[] =
    "The exit status is 0 on success, 2 for a wrong call and 1 for any other failure.";

typedef struct {
    char call[MAX_TEXT], help[MAX_TEXT];
} entry_text;

static entry_text describe(const flow_option *option)
{
    entry_text text;
    const char letter[] = {'-', command_letter(option->name), ',', ' ', 0};
    snprintf(text.call, sizeof text.call, "%s--%s%s%s", letter[1] ? letter : "", option->name,
             option->value ? " " : "", option->value ? option->value : "");
    FILE *help = fmemopen(text.help, sizeof text.help, "w");
    if (!help)
        command_fail("out of memory");
    fputs(option->help, help);
    const char *const *choices = option->value ? option->choices : NULL;
    bool has_default = option->group && option->value && option->usual != FLOW_AUTO;
    if (has_default && choices)
        fprintf(help, " (%s)", choices[(int)option->usual]);
    else if (has_default)
        fprintf(help, " (%g)", option->usual);
    for (int i = 0; choices && choices[i] && (!option->high || i <= option->high); i++)
        fprintf(help, "%s %s", i ? " |" : ". One of:", choices[i]);
    fclose(help);
    return text;
}

/* Fills lines with the words of `text`, from a cursor at `column`. */
static void print_filled(const char *text, int column, int indent)
{
    while (*text) {
        int word = (int)strcspn(text, " \n");
        if (column >= indent + (indent == 0) && column + 1 + word > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < indent ? indent - column : column > 0;
        column += printf("%*s%.*s", gap, "", word, text);
        for (text += word; *text == ' ' || *text == '\n'; text++)
            if (*text == '\n') {
                putchar('\n');
                column = 0;
            }
    }
    putchar('\n');
}

void manual_print_help(const command *tool, const option_entry *entries, int count)
{
    printf("usage: %s %s [options]\n\n", tool->name, tool->operands);
    print_filled(tool->description, 0, 0);
    for (int i = 0; i < count; i++) {
        if (!entries[i].about.name) {
            printf("\n%s:\n", entries[i].about.help);
            continue;
        }
        entry_text text = describe(&entries[i].about);
        int column = printf("  %s", text.call);
        if (column >= HELP_COLUMN - 1) {
            putchar('\n');
            column = 0;
        }
        print_filled(text.help, column, HELP_COLUMN);
    }
    printf("\nExamples:\n");
    for (const char *line = tool->examples; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length;
    }
    printf("\n%s\n", exit_statuses);
}

static void print_escaped(const char *request, const char *text)
{
    printf("%s\\&", request);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            putchar('\\');
        putchar(*text);
        if (*text == '\n' && text[1] != '\n')
            fputs("\\&", stdout);
    }
    putchar('\n');
}

void manual_print_roff(const command *tool, const option_entry *entries, int count)
{
    printf(".TH %s 1 \"\" \"tapeflow %s\"\n", tool->name, TAPEFLOW_VERSION);
    printf(".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.B %s\n", tool->name, tool->summary, tool->name);
    print_escaped("", tool->operands);
    printf("[options]\n");
    print_escaped(".SH DESCRIPTION\n", tool->description);
    printf(".SH OPTIONS\n");
    for (int i = 0; i < count; i++) {
        if (!entries[i].about.name) {
            print_escaped(".SS ", entries[i].about.help);
            continue;
        }
        entry_text text = describe(&entries[i].about);
        print_escaped(".TP\n.B ", text.call);
        print_escaped("", text.help);
    }
    print_escaped(".SH EXAMPLES\n.nf\n", tool->examples);
    print_escaped(".fi\n.SH EXIT STATUS\n", exit_statuses);
}
