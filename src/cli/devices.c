/* cistern devices: the OpenCL devices of this machine, and the one that "auto" takes. */
#include <inttypes.h>
#include <stdio.h>

#include "base/util.h"
#include "cli/command.h"

static void print_device(size_t position, const cistern_device *device)
{
    printf("opencl:%zu  %s (%s): %s, %" PRIu32 " compute units, %.1f GiB\n", position, device->name,
           device->platform, device->gpu ? "GPU" : "not a GPU", device->compute_units,
           (double)device->memory_bytes / (1 << 30));
}

static enum cli_exit run(struct cli_arguments arguments)
{
    cistern_device devices[64];
    char automatic[32] = "cpu";

    cli_parse(&cli_devices, &(struct cli_option){}, arguments);

    size_t n = cistern_devices(devices, CISTERN_COUNT(devices));
    for (size_t i = 0; i < n; i++) {
        print_device(i, &devices[i]);
        if (devices[i].automatic)
            snprintf(automatic, sizeof automatic, "opencl:%zu", i);
    }
    if (n == 0)
        puts("No OpenCL device was found.");
    printf("--device auto uses %s\n", automatic);
    return CLI_OK;
}

const struct cli_command cli_devices = {
    .name = "devices",
    .summary = "List the OpenCL devices, and what --device auto would use",
    .run = run,
};
