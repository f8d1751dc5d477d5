/* What this process may use of the machine. OpenMP and sysconf() ignore cgroups; these do not. */
#ifndef CISTERN_BASE_MACHINE_H
#define CISTERN_BASE_MACHINE_H

#include <stddef.h>

/* `root` is "" but in tests: the folder that holds proc/ and sys/. */
unsigned cistern_machine_cores(const char *root);
size_t cistern_machine_memory(const char *root);

#endif
