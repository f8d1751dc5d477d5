/* Temporary folders and whole files for tests. A failure fails the test. */
#ifndef CISTERN_TESTS_SCRATCH_H
#define CISTERN_TESTS_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cistern.h>
#include <cmocka.h>

/* Asserts a call's status. The call passes `&err`, which is declared here. */
#define assert_status(call, expected)                                                              \
    do {                                                                                           \
        cistern_error err = { "success" };                                                         \
        cistern_status status_ = (call);                                                           \
        if (status_ != (expected))                                                                 \
            fail_with("%s gave %d: %s", #call, status_, err.message);                              \
    } while (0)
#define assert_ok(call) assert_status(call, CISTERN_OK)

/* fail_msg(), in a form that static analysis knows not to return. */
#define fail_with(...)                                                                             \
    do {                                                                                           \
        fail_msg(__VA_ARGS__);                                                                     \
        __builtin_trap();                                                                          \
    } while (0)

/* A test whose *state is the path of an empty folder. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
int scratch_setup(void **state);
int scratch_teardown(void **state);

struct path {
    char text[512];
};

struct path path_in(const char *folder, const char *name);
void empty_folder(const char *folder);
size_t folder_bytes(const char *folder);

/* Makes `to` hold the files of `from`, and nothing else. */
void copy_folder(const char *to, const char *from);

/* The caller frees the result with free(). */
char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *bytes, size_t size);

/* Flips a bit where `text` first stands in the file. */
void damage_text(const char *path, const char *text);

/* The next of a seeded sequence. */
uint64_t random_next(uint64_t *state);
size_t random_below(uint64_t *state, size_t n);

/* `usual`, or `thorough` under `make check-long`. */
size_t effort(size_t usual, size_t thorough);

#endif
