/* The cistern program: finds the subcommand and hands it the rest of the command line. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "cli/command.h"

static const struct cli_command *const commands[] = {
    &cli_serve, &cli_import, &cli_dedup, &cli_link, &cli_graph, &cli_devices,
};

static void list_commands(FILE *out)
{
    fputs("Usage: cistern COMMAND [OPTION]...\n\n"
          "Similarity search over vectors, sets and text.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < CISTERN_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'cistern COMMAND --help' describes one, and 'cistern --version' gives the version.\n"
          "Exit codes: 0 done, 1 failed, 2 wrong command line, 3 bad input.\n",
          out);
}

static enum cli_exit dispatch(struct cli_arguments arguments)
{
    const char *name = arguments.words[0];

    for (size_t i = 0; i < CISTERN_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i]->run(arguments);

    if (strcmp(name, "--version") == 0) {
        printf("cistern %s\n", cistern_version());
        return CLI_OK;
    }
    if (strcmp(name, "help") == 0 && arguments.n > 1)
        return dispatch(
            (struct cli_arguments){ (char *[]){ arguments.words[1], "-h", nullptr }, 2 });
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        list_commands(stdout);
        return CLI_OK;
    }
    cli_say("there is no command \"%s\"; 'cistern --help' lists them", name);
    return CLI_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        list_commands(stderr);
        return CLI_USAGE;
    }

    enum cli_exit code = dispatch((struct cli_arguments){ argv + 1, argc - 1 });
    if (fflush(stdout) != 0 && code == CLI_OK) {
        cli_say("cannot write to standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return code;
}
