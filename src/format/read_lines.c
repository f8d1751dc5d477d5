/* Formats of one plain record a line: lines, and LIBSVM. */
#include "base/error.h"
#include "base/util.h"
#include "format/json_write.h"
#include "format/plain.h"
#include "format/reader.h"

/* An empty line is a blank record, so that a record's row is its line. */
static cistern_status next_line(struct cistern_reader *reader, struct cistern_file_record *out,
                                struct cistern_arena *arena, cistern_error *err)
{
    cistern_type type = reader->options.type ? reader->options.type : CISTERN_TEXT;
    cistern_text line;

    CISTERN_TRY(cistern_reader_line(reader, out, &line, nullptr, arena, err));
    return line.data ? cistern_plain_content(&out->item, type, line, arena, err) : CISTERN_OK;
}

const struct cistern_format cistern_lines_format = {
    .name = "lines",
    .extensions = ".txt .text ",
    .next = next_line,
};

/* ---- LIBSVM: [LABEL[,LABEL]...] [qid:N] INDEX:VALUE... [# comment] ---- */

static cistern_text without_comment(cistern_text line)
{
    const char *comment = memchr(line.data, '#', line.size);

    return (cistern_text){ line.data, comment ? (size_t)(comment - line.data) : line.size };
}

static bool holds_a_sample(cistern_text line)
{
    return !cistern_is_blank(without_comment(line));
}

/* One number, or several with commas between, as a member of the metadata. */
static cistern_status read_tag(struct cistern_reader *reader, const char *key, cistern_text list,
                               cistern_error *err)
{
    struct cistern_buffer *out = &reader->scratch;
    bool several = memchr(list.data, ',', list.size);
    cistern_text rest = list, word = cistern_plain_word(&rest, ",");
    double number;

    cistern_add_key(out, cistern_text_of(key));
    cistern_write_raw(out, several ? "[" : "");
    do {
        if (!cistern_plain_number(&number, word))
            return cistern_fail(err, CISTERN_EINVAL, "the %s \"%.*s\" is not a number", key,
                                CISTERN_QUOTE(list));
        cistern_write_double(out, number);
        word = cistern_plain_word(&rest, ",");
        cistern_write_raw(out, word.size ? "," : several ? "]" : "");
    } while (word.size);
    return CISTERN_OK;
}

static cistern_status next_sample(struct cistern_reader *reader, struct cistern_file_record *out,
                                  struct cistern_arena *arena, cistern_error *err)
{
    cistern_text line, query = CISTERN_TEXT_OF("qid:");

    CISTERN_TRY(cistern_reader_line(reader, out, &line, holds_a_sample, arena, err));
    if (!line.data)
        return CISTERN_OK;

    cistern_text pairs = without_comment(line), rest = pairs;
    cistern_text word = cistern_plain_word(&rest, " \t");
    if (!memchr(word.data, ':', word.size)) {
        CISTERN_TRY(read_tag(reader, "label", word, err));
        pairs = rest;
        word = cistern_plain_word(&rest, " \t");
    }
    if (cistern_text_starts(word, query)) {
        word = (cistern_text){ word.data + query.size, word.size - query.size };
        CISTERN_TRY(read_tag(reader, "qid", word, err));
        pairs = rest;
    }
    if (!reader->options.metadata)
        cistern_buffer_clear(&reader->scratch);
    return cistern_plain_content(&out->item, CISTERN_SPARSE, pairs, arena, err);
}

const struct cistern_format cistern_libsvm_format = {
    .name = "libsvm",
    .extensions = ".libsvm .svm .svmlight ",
    .type = CISTERN_SPARSE,
    .next = next_sample,
};
