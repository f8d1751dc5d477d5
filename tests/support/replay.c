/* Stands in for libFuzzer in `make check`: gives a fuzz target each of its seeds. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv)
{
    const char *source = getenv("srcdir");
    struct path folder = path_in(source ? source : ".", "tests/fuzz/seeds");
    glob_t seeds;

    folder = path_in(folder.text, basename(argv[0]));
    if (argc > 1 || glob(path_in(folder.text, "*").text, 0, nullptr, &seeds) != 0) {
        fprintf(stderr, "this takes no arguments, and needs seeds in %s\n", folder.text);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        size_t size;
        char *read = read_file(seeds.gl_pathv[i], &size);
        uint8_t *exact = memcpy(malloc(size), read, size); /* ASan then sees any overshoot. */

        fprintf(stderr, "%s\n", seeds.gl_pathv[i]);
        LLVMFuzzerTestOneInput(exact, size);
        free(exact);
        free(read);
    }
    globfree(&seeds);
    return EXIT_SUCCESS;
}
