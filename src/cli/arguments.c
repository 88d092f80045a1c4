#include "cli/arguments.h"

#include <getopt.h>
#include <math.h>

#include "base/clock.h"
#include "base/i18n.h"

enum {
    OPERAND = 1,        /* what getopt returns for a word that is no option */
    FIRST_LONG = 0x100, /* plus an option's id */
};

static const double LONGEST_S = 1e9;

/* An option as getopt found it: which of those that share its name is known only with the command. */
struct found_option {
    enum option_id id;
    const char *text;
};

struct scan {
    VEC(struct found_option) options;
    text_list operands;
    char **rest; /* after --, or NULL */
    const char *unknown, *valueless;
};

struct error *arguments_wrong(const struct arguments *arguments, const char *format, ...)
{
    AUTO_FREE char *fault = FORMATTED(format), *call = command_call(arguments->command);
    return error_usage(_("%s; see %s --help"), fault, call);
}

/* The first option of this name that one of the commands takes, or OPTION_COUNT. */
static enum option_id option_named(const char *name, unsigned commands)
{
    enum option_id id = 0;
    while (id < OPTION_COUNT &&
           (strcmp(option_get(id)->name, name) != 0 || !(option_get(id)->commands & commands)))
        id++;
    return id;
}

static enum option_id option_of_code(int code)
{
    enum option_id id = 0;
    while (code != FIRST_LONG + (int)id && code != option_get(id)->letter)
        id++;
    return id;
}

static void scan_words(int argc, char **argv, struct scan *scan)
{
    struct option names[OPTION_COUNT + 1] = {0};
    char letters[2 * OPTION_COUNT + 3] = "-:", *letter = letters + strlen(letters);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *option = option_get(id);
        int code = FIRST_LONG + (int)option_named(option->name, ~0U);
        names[id] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL, code};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && option->value)
            *letter++ = ':';
    }
    optind = 0;
    int at = 1;
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1; at = optind) {
        if (code == OPERAND)
            VEC_PUSH(&scan->operands, optarg);
        else if (code == '?')
            scan->unknown = scan->unknown ? scan->unknown : argv[at];
        else if (code == ':' || (optarg && strcmp(optarg, "--") == 0))
            scan->valueless = argv[at];
        else
            VEC_PUSH(&scan->options, (struct found_option){option_of_code(code), optarg ? optarg : ""});
    }
    scan->rest = at < argc ? argv + optind : NULL;
}

/* Plain decimals only: strtod alone would take "nan", "0x10" and " 5". */
static bool read_number(const char *text, double *number, const char **rest)
{
    char *end;
    *number = strtod(text, &end);
    *rest = end;
    return end > text && end == text + strspn(text, "0123456789.");
}

static bool read_duration(const char *text, uint64_t *duration_ns)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    double number;
    const char *unit;
    if (!read_number(text, &number, &unit))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && number * units[i].seconds <= LONGEST_S) {
            *duration_ns = (uint64_t)llround(number * units[i].seconds * (double)NS_PER_S);
            return true;
        }
    }
    return false;
}

static struct error *read_choice(enum option_id id, struct option_value *value)
{
    choice_list choices = option_choices(id);
    bool found = false;
    VEC_EACH (choice, &choices) {
        if (strcmp(choice->name, value->text) == 0) {
            value->choice = choice->number;
            found = true;
        }
    }
    VEC_FREE(&choices);
    AUTO_FREE char *names = option_choice_names(id, ", ");
    return found ? NULL
                 : error_usage(_("--%s cannot be '%s'; choose from %s"), option_get(id)->name, value->text,
                               names);
}

static struct error *read_quantity(const struct option_info *option, struct option_value *value)
{
    const char *rest;
    bool valid = read_number(value->text, &value->number, &rest) && !*rest &&
                 value->number >= option->least && value->number <= option->most;
    if (option->kind == VALUE_INTEGER && (!valid || strchr(value->text, '.')))
        return error_usage(_("--%s cannot be '%s'; give a whole number from %.0f to %.0f"), option->name,
                           value->text, option->least, option->most);
    if (!valid)
        return error_usage(_("--%s cannot be '%s'; give a number from %g to %g"), option->name, value->text,
                           option->least, option->most);
    value->integer = (uint64_t)value->number;
    return NULL;
}

static struct error *read_value(enum option_id id, struct option_value *value)
{
    const struct option_info *option = option_get(id);
    switch (option->kind) {
    case VALUE_NONE:
        return NULL;
    case VALUE_CHOICE:
        return read_choice(id, value);
    case VALUE_INTEGER:
    case VALUE_NUMBER:
        return read_quantity(option, value);
    case VALUE_DURATION:
    case VALUE_TIME:
        if (read_duration(value->text, &value->integer) && (value->integer || option->kind == VALUE_TIME))
            return NULL;
        return error_usage(_("--%s cannot be '%s'; give a time such as 5, 0.5, 500ms or 2m"), option->name,
                           value->text);
    default:
        return *value->text
                   ? NULL
                   : error_usage(_("--%s cannot be empty; give it a %s"), option->name, option->value);
    }
}

static struct error *take_option(struct arguments *arguments, const struct found_option *found)
{
    const char *name = option_get(found->id)->name;
    enum option_id id = option_named(name, 1U << arguments->command);
    if (id == OPTION_COUNT) {
        AUTO_FREE char *call = command_call(arguments->command);
        return arguments_wrong(arguments, _("--%s is not an option of '%s'"), name, call);
    }
    struct option_value *value = &arguments->options[id];
    VEC_PUSH(&value->texts, found->text);
    value->text = found->text;
    return read_value(id, value);
}

static struct error *unknown_command(const char *word)
{
    if (*word && !word[strspn(word, "0123456789")])
        return error_usage(_("'%s' is not a command; for a process, use tprof -p %s"), word, word);
    if (access(word, R_OK) == 0 && access(word, X_OK) != 0)
        return error_usage(_("'%s' is not a command; for a recording, use tprof open %s"), word, word);
    return error_usage(_("'%s' is not a command; start a program with tprof -- %s, or see tprof --help"),
                       word, word);
}

static struct error *take_operands(struct arguments *arguments, const struct scan *scan)
{
    const struct command *command = command_get(arguments->command);
    if (scan->operands.count && arguments->command == COMMAND_LIVE)
        return unknown_command(scan->operands.items[0]);
    for (size_t i = 1; i < scan->operands.count; i++)
        VEC_PUSH(&arguments->files, scan->operands.items[i]);
    if (scan->rest && command->starts_commands) {
        arguments->started = scan->rest;
        if (!*scan->rest)
            return arguments_wrong(arguments, _("a command must follow --"));
    }
    for (char **word = scan->rest; word && !command->starts_commands && *word; word++)
        VEC_PUSH(&arguments->files, *word);
    if (!arguments->files.count || command->takes_files)
        return NULL;
    const char *word = arguments->files.items[0];
    if (command->starts_commands)
        return error_usage(_("unexpected argument '%s'; to start a program, put -- before it"), word);
    return arguments_wrong(arguments, _("unexpected argument '%s'"), word);
}

static struct error *interpret(struct arguments *arguments, struct scan *scan)
{
    bool asks_help = scan->operands.count && strcmp(scan->operands.items[0], "help") == 0;
    if (scan->operands.count > asks_help) {
        enum command_id command = command_find(scan->operands.items[asks_help]);
        arguments->command = command == COMMAND_COUNT ? COMMAND_LIVE : command;
    }
    if (asks_help)
        return take_option(arguments, &(struct found_option){OPTION_HELP, ""});
    VEC_EACH (found, &scan->options)
        if (found->id == OPTION_HELP || found->id == OPTION_VERSION)
            return take_option(arguments, found);

    /* A program named without -- explains whatever is wrong with the options after it. */
    TRY(take_operands(arguments, scan));
    if (scan->unknown)
        return arguments_wrong(arguments, _("unknown or ambiguous option '%s'"), scan->unknown);
    VEC_EACH (found, &scan->options)
        TRY(take_option(arguments, found));
    return NULL;
}

struct error *arguments_parse(int argc, char **argv, struct arguments *arguments)
{
    struct scan scan = {0};
    *arguments = (struct arguments){0};
    scan_words(argc, argv, &scan);
    struct error *error = scan.valueless
                              ? error_usage(_("%s needs a value; see tprof --help"), scan.valueless)
                              : interpret(arguments, &scan);
    VEC_FREE(&scan.options);
    VEC_FREE(&scan.operands);
    return error;
}

void arguments_deinit(struct arguments *arguments)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        VEC_FREE(&arguments->options[id].texts);
    VEC_FREE(&arguments->files);
}
