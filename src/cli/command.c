/* Turns a command's table of options into parsing, --help and environment variables. */
#include "cli/command.h"

#include <assert.h>
#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "format/plain.h"

enum {
    MOST_OPTIONS = 30,
    FIRST_KEY = 256 /* getopt's value for the first option, past every letter. */
};

void cli_refuse(const struct cli_command *command, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    cli_say_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'cistern %s --help'.\n", command->name);
    exit(CLI_USAGE);
}

enum cli_exit cli_conclude(cistern_status status, const cistern_error *err)
{
    if (status == CISTERN_OK)
        return CLI_OK;
    cli_say("%s", err->message);
    return status == CISTERN_EINVAL ? CLI_BAD_INPUT : CLI_FAILED;
}

/* ---- Values ---- */

/* K, M, G and T are powers of 1,024, whether or not "B" or "iB" follows. */
static bool parse_size(size_t *out, const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : nullptr;

    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end += strcasecmp(end + 1, "iB") == 0 ? 2 : 1;
    }
    if (!isdigit((unsigned char)*text) || (*end && strcasecmp(end, "B") != 0) || bytes < 1 ||
        bytes >= (double)SIZE_MAX)
        return false;
    *out = (size_t)bytes;
    return true;
}

/* NULL on success, else what the option takes. */
static const char *assign(const struct cli_option *option, const char *text)
{
    if (option->flag)
        return cistern_plain_flag(option->flag, text) ? nullptr : "true or false";
    if (option->count)
        return cistern_plain_count(option->count, cistern_text_of(text), UINT32_MAX)
                   ? nullptr
                   : "a whole number from 1";
    if (option->number)
        return cistern_plain_number(option->number, cistern_text_of(text)) ? nullptr
                                                                           : "a number such as 0.8";
    if (option->size)
        return parse_size(option->size, text) ? nullptr : "a size such as 512M or 4G";
    *option->text = text;
    return *text ? nullptr : "a value";
}

const char *cli_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : nullptr;
}

static void read_variable(const struct cli_command *command, const struct cli_option *option)
{
    char name[64];

    snprintf(name, sizeof name, "CISTERN_%s", option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));

    const char *text = cli_variable(name);
    const char *wanted = text ? assign(option, text) : nullptr;
    if (wanted)
        cli_refuse(command, "%s takes %s, not \"%s\"", name, wanted, text);
}

/* ---- Help ---- */

static void print_option(const struct cli_option *option)
{
    char letter[] = { '-', option->letter, ',', '\0' }, spelling[64];

    snprintf(spelling, sizeof spelling, "--%s %s", option->name,
             option->placeholder ? option->placeholder : "");
    printf("  %3s %-20s %s\n", option->letter ? letter : "", spelling, option->help);
}

[[noreturn]] static void show_help(const struct cli_command *command,
                                   const struct cli_option *options)
{
    printf("Usage: cistern %s%s%s%s\n\n%s.\n\nOptions:\n", command->name,
           options->name ? " [OPTION]..." : "", command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    for (; options->name; options++)
        print_option(options);
    print_option(&(struct cli_option){ "help", nullptr, "show this page", 'h' });
    if (command->environment)
        printf("\nEach option may also be set as CISTERN_<NAME>, such as CISTERN_THREADS.\n");
    if (command->details)
        printf("\n%s", command->details);
    exit(fflush(stdout) == 0 ? CLI_OK : CLI_FAILED);
}

/* ---- Parsing ---- */

struct getopt_tables {
    struct option words[MOST_OPTIONS + 2];
    char letters[2 * MOST_OPTIONS + 3];
};

static int key_of(const struct cli_option *options, int i)
{
    return options[i].letter ? options[i].letter : FIRST_KEY + i;
}

static void fill_tables(struct getopt_tables *tables, const struct cli_option *options)
{
    char *letter = stpcpy(tables->letters, ":h");

    tables->words[0] = (struct option){ "help", no_argument, nullptr, 'h' };
    for (int i = 0; options[i].name; i++) {
        assert(i < MOST_OPTIONS);
        tables->words[i + 1] =
            (struct option){ options[i].name, options[i].flag ? no_argument : required_argument,
                             nullptr, key_of(options, i) };
        if (options[i].letter) {
            *letter++ = options[i].letter;
            letter = stpcpy(letter, options[i].flag ? "" : ":");
        }
    }
}

/* Returns which option it was. `word` is the last that getopt has finished with. */
static int take_option(const struct cli_command *command, const struct cli_option *options, int key,
                       const char *word)
{
    if (key == 'h')
        show_help(command, options);
    if (key == ':')
        cli_refuse(command, "%s needs a value", word);
    for (int i = 0; options[i].name; i++) {
        if (key == '?' && optopt == key_of(options, i))
            cli_refuse(command, "--%s takes no value", options[i].name);
        if (key != key_of(options, i))
            continue;

        const char *wanted = assign(&options[i], options[i].flag ? "true" : optarg);
        if (wanted)
            cli_refuse(command, "--%s takes %s, not \"%s\"", options[i].name, wanted, optarg);
        return i;
    }
    if (optopt)
        cli_refuse(command, "%s has no option -%c", command->name, optopt);
    cli_refuse(command, "%s has no option %s", command->name, word);
}

struct cli_arguments cli_parse(const struct cli_command *command, const struct cli_option *options,
                               struct cli_arguments arguments)
{
    struct getopt_tables tables = {};
    bool given[MOST_OPTIONS] = {};
    int key;

    fill_tables(&tables, options);
    optind = 0; /* Starts afresh. */
    while ((key = getopt_long(arguments.n, arguments.words, tables.letters, tables.words,
                              nullptr)) > 0)
        given[take_option(command, options, key, arguments.words[optind - 1])] = true;
    for (int i = 0; command->environment && options[i].name; i++)
        if (!given[i])
            read_variable(command, &options[i]);

    struct cli_arguments operands = { arguments.words + optind, arguments.n - optind };
    if (operands.n < command->least)
        cli_refuse(command, "%s needs %s", command->name, command->operands);
    if (operands.n > command->most)
        cli_refuse(command, "%s did not expect \"%s\"", command->name,
                   operands.words[command->most]);
    return operands;
}
