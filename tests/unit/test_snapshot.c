/* The snapshot stream, and the codec beneath it. */
#include <string.h>

#include "base/util.h"
#include "store/codec.h"
#include "store/snapshot.h"
#include "support/stored.h"

static const cistern_settings every_setting = {
    .type = CISTERN_TEXT,
    .dim = 3,
    .metric = CISTERN_JACCARD,
    .shingle = "char:3",
    .has_threshold = true,
    .threshold = 0.7,
    .has_seed = true,
    .seed = UINT64_MAX - 1,
    .index = { "minhash", 4, 5, 6, 7, 0.25 },
};

/* Its items go through the four types in turn. */
static struct cistern_buffer make_snapshot(size_t n)
{
    struct cistern_buffer out = {};
    struct cistern_snapshot_writer *writer =
        cistern_snapshot_writer_new(&out, &every_setting, cistern_text_of("state"));
    struct sample sample;

    cistern_snapshot_write_classifier(writer, &out, cistern_text_of("learnt"));
    for (size_t i = 0; i < n; i++) {
        cistern_item item = sample_item(&sample, (cistern_type)(1 + i % 4), i, i);

        cistern_snapshot_write_item(writer, &out, &item);
    }
    cistern_snapshot_write_end(writer, &out);
    cistern_snapshot_writer_free(writer);
    assert_false(out.failed);
    return out;
}

static cistern_status read_snapshot(struct loaded *out, const char *bytes, size_t size,
                                    size_t piece, cistern_error *err)
{
    struct cistern_loader loader = checking_loader(out);
    struct cistern_snapshot_reader *reader = cistern_snapshot_reader_new(&loader, nullptr);
    cistern_status status = CISTERN_OK;

    for (size_t at = 0; at < size && status == CISTERN_OK; at += piece)
        status = cistern_snapshot_feed(reader, bytes + at, CISTERN_MIN(piece, size - at), err);
    if (status == CISTERN_OK)
        status = cistern_snapshot_feed_end(reader, err);
    else
        assert_int_not_equal(cistern_snapshot_feed_end(reader, nullptr), CISTERN_OK);
    cistern_snapshot_reader_free(reader);
    return status;
}

static void assert_refused(const char *bytes, size_t size, const char *reason)
{
    struct loaded loaded;
    cistern_error err;

    assert_int_equal(read_snapshot(&loaded, bytes, size, 100, &err), CISTERN_EINVAL);
    assert_non_null(strstr(err.message, reason));
}

static void a_snapshot_reads_back_in_pieces_of_any_size(void **state)
{
    static const size_t counts[] = { 0, 1, 40, 30000 }, pieces[] = { 1, 7, 4096, 1 << 30 };
    struct loaded loaded;

    (void)state;
    for (size_t c = 0; c < CISTERN_COUNT(counts); c++) {
        struct cistern_buffer bytes = make_snapshot(counts[c]);

        for (size_t p = 0; p < CISTERN_COUNT(pieces); p++) {
            assert_ok(read_snapshot(&loaded, bytes.data, bytes.size, pieces[p], &err));
            assert_int_equal(loaded.count, counts[c]);
            assert_string_equal(loaded.state, "state");
            assert_string_equal(loaded.classifier, "learnt");
        }
        cistern_buffer_free(&bytes);
    }
}

static void every_setting_comes_back(void **)
{
    struct cistern_buffer bytes = {};

    cistern_encode_settings(&bytes, &every_setting);

    struct cistern_decoder in = { .rest = { bytes.data, bytes.size } };
    cistern_settings found = cistern_decode_settings(&in);
    assert_true(!in.failed && !in.rest.size);
    assert_true(found.type == CISTERN_TEXT && found.dim == 3 && found.metric == CISTERN_JACCARD);
    assert_string_equal(found.shingle, "char:3");
    assert_true(found.has_threshold && found.threshold == 0.7);
    assert_true(found.has_seed && found.seed == UINT64_MAX - 1);
    assert_memory_equal(&found.index, &every_setting.index, sizeof found.index);
    cistern_buffer_free(&bytes);
}

static void an_item_has_the_documented_bytes(void **)
{
    static const char expected[] = "\2\0\1\0\0\0\0\0\1\0\0\0"
                                   "\0\0\x80\x3f\4\3\2\1x";
    cistern_item item = { CISTERN_TEXT_OF("x"), CISTERN_SPARSE, 1, &(float){ 1 },
                          &(uint32_t){ 0x01020304 } };
    struct cistern_buffer bytes = {};

    cistern_encode_item(&bytes, &item);
    assert_int_equal(bytes.size, sizeof expected - 1);
    assert_memory_equal(bytes.data, expected, bytes.size);
    assert_true(cistern_decode_item(&item, (cistern_text){ bytes.data, bytes.size }));
    assert_null(item.metadata.data);
    assert_false(cistern_decode_item(&item, (cistern_text){ bytes.data, bytes.size - 1 }));
    assert_false(cistern_decode_item(&item, (cistern_text){ bytes.data, bytes.size + 1 }));
    cistern_buffer_free(&bytes);
}

static void every_cut_and_every_flipped_bit_is_refused(void **)
{
    struct cistern_buffer bytes = make_snapshot(4);

    for (size_t at = 0; at < bytes.size; at++) {
        assert_refused(bytes.data, at, "cut short");
        for (int bit = 0; bit < 8; bit++) {
            bytes.data[at] = (char)(bytes.data[at] ^ 1 << bit);
            assert_refused(bytes.data, bytes.size, "snapshot");
            bytes.data[at] = (char)(bytes.data[at] ^ 1 << bit);
        }
    }
    cistern_buffer_free(&bytes);
}

static void a_missing_frame_or_an_extra_byte_is_refused(void **)
{
    enum {
        END_FRAME = 24
    };
    struct cistern_buffer two = make_snapshot(2), three = make_snapshot(3);

    cistern_buffer_append(&two, "", 1);
    assert_refused(two.data, two.size--, "after its end");
    memcpy(three.data + three.size - END_FRAME, two.data + two.size - END_FRAME, END_FRAME);
    assert_refused(three.data, three.size, "altered");
    cistern_buffer_free(&two);
    cistern_buffer_free(&three);
}

static void newer_and_foreign_streams_are_named(void **)
{
    assert_refused("CISTERN\n\2\0\0\0", 12, "format 2");
    assert_refused("{\"items\": []}", 13, "not a Cistern snapshot");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_reads_back_in_pieces_of_any_size),
        cmocka_unit_test(every_setting_comes_back),
        cmocka_unit_test(an_item_has_the_documented_bytes),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_refused),
        cmocka_unit_test(a_missing_frame_or_an_extra_byte_is_refused),
        cmocka_unit_test(newer_and_foreign_streams_are_named),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
