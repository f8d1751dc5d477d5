/* Records from a data file of any format. One thread at a time. */
#ifndef CISTERN_FORMAT_READER_H
#define CISTERN_FORMAT_READER_H

#include "base/arena.h"
#include "base/error.h"
#include "format/input.h"

/* What a table's double quotes mean. */
enum cistern_quoting {
    CISTERN_GUESS_QUOTING, /* They enclose cells, but stray ones are text, and doubt is an error. */
    CISTERN_CSV_QUOTING,   /* The same, without doubt. */
    CISTERN_NO_QUOTING     /* They are all text. */
};

struct cistern_read_options {
    const struct cistern_format *format; /* NULL: by the file's name, else by how it begins. */
    const char *field;                   /* Default: the item field, or the only one. */
    const char *id_field;                /* Every record must have it. Default: "id", if there. */
    struct cistern_log notes;            /* Told how a doubtful file was understood. */
    cistern_type type;                   /* Default: whatever the file holds. */
    enum cistern_quoting quoting;
    bool field_optional; /* A file of one field, or none, need not have `field`. */
    bool metadata;       /* Gather the other fields as each item's metadata. */
};

struct cistern_file_record {
    cistern_item item; /* Of CISTERN_NO_TYPE if the record is blank. Its id may be absent. */
    cistern_text raw;  /* As the file has it, with the line end. Absent after the last record. */
    const cistern_text *cells; /* In a table, one for each column. */
    uint64_t row;              /* Counts records, from 1. */
    uint64_t line;             /* Where it starts, from 1. Zero in a binary file. */
};

/* What holds for all of a file's records. */
struct cistern_layout {
    bool empty;                  /* It has neither records nor a header. */
    cistern_text header;         /* As the file has it, if it has one. */
    const cistern_text *columns; /* A table's names. */
    size_t n_columns;
    bool has_id_column;
    char encoding[32]; /* Records of two files can share one only if this and the columns agree. */
};

struct cistern_reader {
    const char *name;
    const struct cistern_format *format;
    struct cistern_read_options options;
    struct cistern_layout layout;
    struct cistern_input input;
    uint64_t rows;

    void *state;                   /* The format's own, zeroed at first. */
    struct cistern_arena arena;    /* What lives as long as the reader. */
    struct cistern_buffer scratch; /* For one record's metadata. */
};

struct cistern_format {
    const char *name;
    const char *extensions; /* Each with its dot, and followed by a space. */
    cistern_type type;      /* The only one that it holds, if so. */
    bool binary;
    bool has_fields;
    size_t state_size;

    /* All but `next` may be NULL. `next` leaves `row` to its caller. */
    cistern_status (*begin)(struct cistern_reader *reader, cistern_error *err);
    cistern_status (*next)(struct cistern_reader *reader, struct cistern_file_record *out,
                           struct cistern_arena *arena, cistern_error *err);
    void (*end)(struct cistern_reader *reader);

    /* For a header that counts the records: the one for `rows` of them. */
    void (*recount)(const struct cistern_reader *reader, struct cistern_buffer *out, uint64_t rows);
};

extern const struct cistern_format cistern_jsonl_format, cistern_csv_format, cistern_tsv_format,
    cistern_lines_format, cistern_npy_format, cistern_fvecs_format, cistern_bvecs_format,
    cistern_libsvm_format;

/* By its name or one of its extensions, without the dot, in any letter case; or NULL. */
const struct cistern_format *cistern_format_named(const char *name);

/* Owns `fd`, even if it fails, and borrows `name`. Errors, here and below, say where they are. */
cistern_status cistern_reader_new(struct cistern_reader **out, int fd, const char *name,
                                  const struct cistern_read_options *options, cistern_error *err);
void cistern_reader_free(struct cistern_reader *reader);

/* The record lives in `arena`. */
cistern_status cistern_reader_next(struct cistern_reader *reader, struct cistern_file_record *out,
                                   struct cistern_arena *arena, cistern_error *err);

/* Puts the file's name before the message, with the line or else the row, unless both are zero. */
void cistern_locate_error(cistern_error *err, const char *name, uint64_t line, uint64_t row);

/* ---- For formats ---- */

/* Sets the reader's `format` by its options, else by the file's name, else by how it starts. */
cistern_status cistern_choose_format(struct cistern_reader *reader, cistern_text start,
                                     cistern_error *err);

/* Takes the input up to `place` as the record's raw bytes. */
cistern_status cistern_reader_keep(struct cistern_reader *reader, struct cistern_file_record *out,
                                   struct cistern_place place, struct cistern_arena *arena,
                                   cistern_error *err);

/* Makes a record of the next line that `wanted`, unless NULL, accepts. *line is absent at the end.
 */
cistern_status cistern_reader_line(struct cistern_reader *reader, struct cistern_file_record *out,
                                   cistern_text *line, bool (*wanted)(cistern_text line),
                                   struct cistern_arena *arena, cistern_error *err);

[[gnu::format(printf, 3, 4)]]
void cistern_reader_note(const struct cistern_reader *reader, uint64_t line, const char *format,
                         ...);

/* Adds a key, with its colon, to an object such as the metadata in `scratch`, and opens it if it is
 * empty. The caller writes the value. */
void cistern_add_key(struct cistern_buffer *object, cistern_text key);

#endif
