/* What every subcommand shares: options from a table, and exit codes.
 *
 * A command lists its options once. That table gives the parsing, the --help page and, where the
 * command asks for them, the CISTERN_<NAME> variables. */
#ifndef CISTERN_CLI_COMMAND_H
#define CISTERN_CLI_COMMAND_H

#include <cistern.h>

#include "cli/message.h"

enum cli_exit {
    CLI_OK = 0,
    CLI_FAILED = 1,   /* A file, the disk, memory, a device or the daemon let us down. */
    CLI_USAGE = 2,    /* The command line is wrong. */
    CLI_BAD_INPUT = 3 /* The data is wrong. */
};

/* Exactly one of the pointers is set. What it points to keeps its value if the option is absent. */
struct cli_option {
    const char *name;        /* Without dashes. NULL ends a table. */
    const char *placeholder; /* Stands for the value in --help. NULL for a flag. */
    const char *help;        /* One phrase, with the default. */
    char letter;             /* The short form, if any. */

    bool *flag;
    const char **text; /* Never empty. */
    unsigned *count;   /* From 1. */
    double *number;    /* Finite. */
    size_t *size;      /* Bytes, from 1, written like 512M or 4G. */
};

struct cli_arguments {
    char **words;
    int n;
};

struct cli_command {
    const char *name;
    const char *summary;  /* One line, for the list of commands. */
    const char *operands; /* As --help shows them, such as "NAME FILE...". */
    const char *details;  /* The rest of --help, in lines that end with a line break. */
    int least, most;      /* How many operands it takes. */
    bool environment;     /* An option that is absent is read from CISTERN_<NAME>. */

    /* The first of `arguments` is the command's name. */
    enum cli_exit (*run)(struct cli_arguments arguments);
};

extern const struct cli_command cli_serve, cli_import, cli_dedup, cli_link, cli_graph, cli_devices;

/* Sets the options and returns the operands. It ends the process after --help or a mistake, so call
 * it before anything needs cleaning up. */
struct cli_arguments cli_parse(const struct cli_command *command, const struct cli_option *options,
                               struct cli_arguments arguments);

/* NULL if it is unset or empty, as service files and containers often leave them. */
const char *cli_variable(const char *name);

/* Words a mistake in the command line, points to --help, and ends the process. */
[[noreturn, gnu::format(printf, 2, 3)]]
void cli_refuse(const struct cli_command *command, const char *format, ...);

/* Says why, if `status` is a failure, and gives the exit code for it. */
enum cli_exit cli_conclude(cistern_status status, const cistern_error *err);

#endif
