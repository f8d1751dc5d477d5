/* NPY headers, and the conversion of rows. */
#include <math.h>
#include <stdio.h>

#include "base/util.h"
#include "format/npy.h"
#include "support/scratch.h"

static cistern_status parse(struct cistern_npy *npy, const char *type, const char *fortran,
                            const char *shape, cistern_error *err)
{
    char header[200];

    snprintf(header, sizeof header, "{'descr': %s, 'fortran_order': %s, 'shape': %s, }  \n", type,
             fortran, shape);
    return cistern_npy_parse(npy, cistern_text_of(header), err);
}

static void every_type_converts_in_either_byte_order(void **)
{
    static const struct {
        const char *type, *bytes;
        float value;
    } cases[] = {
        { "'<f4'", "\0\0\x20\xc0", -2.5F },
        { "'>f4'", "\xc0\x20\0\0", -2.5F },
        { "'<f8'", "\x9a\x99\x99\x99\x99\x99\xb9\x3f", 0.1F },
        { "'>f8'", "\x7f\xe0\0\0\0\0\0\0", INFINITY },
        { "'<f2'", "\xff\xfb", -65504 },
        { "'>f2'", "\0\x01", 0x1p-24F },
        { "'<f2'", "\0\x7c", INFINITY },
        { "'|i1'", "\x80", -128 },
        { "'|u1'", "\x80", 128 },
        { "'>i2'", "\xff\xfe", -2 },
        { "'<u2'", "\xff\xfe", 65279 },
        { "'<i4'", "\0\0\0\x80", -0x1p31F },
        { "'>u4'", "\0\0\x01\0", 256 },
        { "'<i8'", "\xfd\xff\xff\xff\xff\xff\xff\xff", -3 },
        { "'>u8'", "\x80\0\0\0\0\0\0\0", 0x1p63F },
        { "'|b1'", "\x01", 1 },
    };
    struct cistern_npy npy;
    float value;

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++) {
        assert_ok(parse(&npy, cases[i].type, "False", "(1, 1)", &err));
        cistern_npy_convert(&npy, &value, cases[i].bytes, 1);
        if (value != cases[i].value)
            fail_with("case %zu, %s, gave %g", i, cases[i].type, value);
    }
}

static void headers_of_every_version_are_read(void **)
{
    struct cistern_npy npy;
    size_t size = 0;

    assert_ok(cistern_npy_header_size(&size, "\x93NUMPY\x01\0\x76\0{'", &err));
    assert_int_equal(size, 128);
    assert_ok(cistern_npy_header_size(&size, "\x93NUMPY\x03\0\x74\x01\0\0", &err));
    assert_int_equal(size, 384);
    assert_ok(parse(&npy, "\"<f8\"", "False", "(5000000000L, 384L)", &err));
    assert_int_equal(npy.rows, 5000000000);
    assert_int_equal(npy.row_bytes, 384 * 8);
    assert_ok(parse(&npy, "'<f4'", "True", "(1, 384)", &err));
}

static void what_is_not_a_table_of_numbers_is_refused_with_its_cause(void **)
{
    static const char *const cases[][4] = {
        { "'<f4'", "True", "(2, 3)", "Fortran" },
        { "'<f4'", "False", "(3,)", "1-D" },
        { "'<f4'", "False", "(2, 2, 2)", "3-D" },
        { "'<f4'", "False", "(2, 0)", "0 columns" },
        { "'<f4'", "False", "(2, 16385)", "16384" },
        { "'<f4'", "False", "(-2, 3)", "shape" },
        { "'<c8'", "False", "(2, 3)", "(c8)" },
        { "'|O'", "False", "(2, 3)", "(O)" },
        { "[('x', '<f4')]", "False", "(2, 3)", "structured" },
    };
    struct cistern_npy npy;
    cistern_error cause;
    size_t size;

    for (size_t i = 0; i < CISTERN_COUNT(cases); i++) {
        assert_int_equal(parse(&npy, cases[i][0], cases[i][1], cases[i][2], &cause),
                         CISTERN_EINVAL);
        assert_non_null(strstr(cause.message, cases[i][3]));
    }
    assert_status(cistern_npy_header_size(&size, "\x93NUMPY\x02\0\0\0\0\x01", &err),
                  CISTERN_EINVAL);
    assert_status(cistern_npy_header_size(&size, "[[1, 2], [3]]", &err), CISTERN_EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_converts_in_either_byte_order),
        cmocka_unit_test(headers_of_every_version_are_read),
        cmocka_unit_test(what_is_not_a_table_of_numbers_is_refused_with_its_cause),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
