#include "cli/reference/reference.h"

#include "cli/options.h"
#include "query/views.h"

/* Text as one line of roff. */
static void write_text(FILE *out, const char *font, const char *text)
{
    fprintf(out, "\\f%s", font);
    for (; *text; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : *text == '\'' ? "\\(aq" : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(*text, out);
    }
    fputs("\\fR\n", out);
}

static void write_entry(FILE *out, const char *term, const char *text)
{
    fputs(".TP\n", out);
    write_text(out, "B", term);
    write_text(out, "R", text);
}

static void write_commands(FILE *out)
{
    for (enum command_id id = 0; id < COMMAND_COUNT; id++) {
        const struct command_form *forms = command_get(id)->forms;
        for (size_t i = 0; i < MAX_COMMAND_FORMS && forms[i].help; i++) {
            AUTO_FREE char *call = command_call(id);
            AUTO_FREE char *form = concat(call, forms[i].arguments ? " " : NULL, forms[i].arguments, NULL);
            write_entry(out, form, forms[i].help);
        }
    }
}

static void write_choices(FILE *out, enum option_id id)
{
    choice_list choices = option_choices(id);
    AUTO_FREE char *names = option_choice_names(id, ", ");
    fputs(".RS\n", out);
    if (choices.items[0].help) {
        VEC_EACH (choice, &choices)
            write_entry(out, choice->name, choice->help);
    } else {
        write_text(out, "B", names);
    }
    fputs(".RE\n", out);
    VEC_FREE(&choices);
}

static void write_options(FILE *out)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *option = option_get(id);
        AUTO_FREE char *synopsis = option_synopsis(id), *commands = xstrdup("");
        for (enum command_id command = 0; command < COMMAND_COUNT; command++)
            if (option_fits(id, command))
                commands = reconcat(commands, commands, *commands ? ", " : "",
                                    command == COMMAND_LIVE ? "live" : command_get(command)->name, NULL);
        if (option->heading)
            fprintf(out, ".SS %s\n", option->heading);
        fputs(".TP\n", out);
        write_text(out, "B", synopsis);
        write_text(out, "R", option->help);
        fprintf(out, "[%s]\n", commands);
        if (option->kind == VALUE_CHOICE)
            write_choices(out, id);
    }
}

static void write_columns(FILE *out)
{
    for (enum column_id id = COLUMN_NONE + 1; id < COLUMN_COUNT; id++)
        write_entry(out, column_get(id)->name, column_get(id)->help);
}

static void write_title(FILE *out)
{
    fputs(".TH TPROF 1 \"\" \"" PACKAGE_STRING "\" \"User Commands\"\n", out);
}

static bool write_table(FILE *out, const char *line)
{
    static const struct {
        const char *line;
        void (*write)(FILE *out);
    } tables[] = {{"@TITLE@\n", write_title},
                  {"@COMMANDS@\n", write_commands},
                  {"@OPTIONS@\n", write_options},
                  {"@COLUMNS@\n", write_columns}};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (strcmp(line, tables[i].line) == 0) {
            tables[i].write(out);
            return true;
        }
    }
    return false;
}

bool manual_write(FILE *template, FILE *out)
{
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, template) > 0;) {
        if (line[0] != '@')
            fputs(line, out);
        else if (!write_table(out, line))
            return false;
    }
    return true;
}
