/* The bytes of a file or a pipe, gzipped or not, through a window that slides forward.
 *
 * A reader looks ahead from the start of the window as far as one record needs, then takes the
 * record. Whatever it was shown stays valid only until it looks again. */
#ifndef CISTERN_FORMAT_INPUT_H
#define CISTERN_FORMAT_INPUT_H

#include <cistern.h>
#include <sys/types.h>
#include <zlib.h>

#include "base/buffer.h"

#define CISTERN_BOM "\xef\xbb\xbf"

enum {
    CISTERN_MAX_RECORD_BYTES = 64 << 20
};

struct cistern_input {
    int fd;
    off_t origin; /* Where the file stood when it was opened. */
    bool gzipped;
    z_stream gzip;
    struct cistern_buffer packed; /* What `gzip` reads from. */

    struct cistern_buffer window;
    size_t start; /* Of the bytes in `window` that are not taken yet. */
    bool regular; /* So it can be read again. */
    bool ended;   /* The window reaches the end. */

    /* Text only. */
    bool has_bom;
    char line_end;        /* '\n', or '\r' in a file that has no other. */
    uint64_t lines_taken; /* Those before `start`. */
    uint64_t line;        /* The one that an error concerns, from 1: by default the last seen. */
};

/* How far a reader has looked ahead. Zero is the start of the window. */
struct cistern_place {
    size_t bytes;
    uint64_t lines;
};

/* Owns `fd`, even if it fails. Close the input either way. */
cistern_status cistern_input_open(struct cistern_input *input, int fd, cistern_error *err);
void cistern_input_close(struct cistern_input *input);

/* The window, which holds at least `wanted` bytes unless the input ends sooner. */
cistern_status cistern_input_peek(struct cistern_input *input, cistern_text *out, size_t wanted,
                                  cistern_error *err);

/* Moves the window's start to `place`, and gives the bytes that it passed. */
cistern_text cistern_input_take(struct cistern_input *input, struct cistern_place place);

/* Passes over a byte order mark and learns the line end. Names what the file is, if not UTF-8.
 * It may be called again. */
cistern_status cistern_input_begin_text(struct cistern_input *input, cistern_error *err);

/* The line at `place`, which is UTF-8, without its line end; absent at the end of the input. Moves
 * `place` past it. */
cistern_status cistern_input_line(struct cistern_input *input, cistern_text *out,
                                  struct cistern_place *place, cistern_error *err);

/* Lets cistern_input_rewind() work on a pipe too, by copying it to a temporary file. Call it before
 * anything is taken. */
cistern_status cistern_input_retain(struct cistern_input *input, cistern_error *err);
cistern_status cistern_input_rewind(struct cistern_input *input, cistern_error *err);

/* How many bytes of a regular file, as it is stored, have been read. */
uint64_t cistern_input_position(const struct cistern_input *input);

/* How many bytes at the start are whole UTF-8 characters. */
size_t cistern_utf8_span(cistern_text text);

#endif
