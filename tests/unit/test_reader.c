/* The readers of data files: what each file gives, or how it is refused. */
#include <stdio.h>

#include "base/error.h"
#include "base/util.h"
#include "support/records.h"
#include "support/scratch.h"

#define BYTES CISTERN_TEXT_OF
#define GZIPPED_A "\x1f\x8b\x08\0\0\0\0\0\0\3\x4b\xe4\2\0\7\xa1\xea\xdd\2\0\0\0"
#define NPY_2X2 "\x93NUMPY\1\0\x34\0{'descr':'|u1','fortran_order':False,'shape':(2,2)}\n"

/* `expected` has ' for ", and is either every item or, after "!", the start of the error. */
struct example {
    const char *name;
    cistern_text bytes;
    const char *expected;
    struct cistern_read_options options;
};

static void check_file(int fd, const struct example *example)
{
    struct cistern_read_options options = example->options;
    char expected[600];

    snprintf(expected, sizeof expected, "%s", example->expected);
    for (char *c = expected; (c = strchr(c, '\''));)
        *c = '"';
    options.metadata = true;

    struct reading reading = read_records(fd, example->name, &options);
    const char *got = reading.status ? reading.err.message : reading.items.data;
    if (reading.status ? *expected != '!' || strstr(got, expected + 1) != got
                       : strcmp(got, expected) != 0)
        fail_with("%.*s\ngave %s\nand not %s", CISTERN_QUOTE(example->bytes), got, expected);
    free_reading(&reading);
}

static void check(const struct example *examples, size_t n)
{
    for (size_t i = 0; i < n; i++)
        check_file(file_holding(examples[i].bytes), &examples[i]);
}

static void test_a_table_reads_the_same_however_it_was_saved(void **)
{
    static const char *const saved[] = {
        "id,text,n\na,\"x, y\",1\nb,z,2\n",
        "id,text,n\na,\"x, y\",1\nb,z,2",
        "\xef\xbb\xbfid,text,n\r\na,\"x, y\",1\r\nb,z,2\r\n",
        "id,text,n\r\r\na,\"x, y\",1\r\r\nb,z,2\r\r\n",
        "id,text,n\ra,\"x, y\",1\rb,z,2\r",
        "id;text;n\na;x, y;1\nb;z;2\n",
        "id\ttext\tn\na\tx, y\t1\nb\tz\t2\n",
        "id|text|n\na|x, y|1\nb|z|2\n",
        "sep=:\nid:text:n\na:x, y:1\nb:z:2\n",
        "\"id\",\"text\",\"n\"\n\"a\",\"x, y\",\"1\"\n\"b\",\"z\",\"2\"\n",
        "id, text, n \na, \"x, y\", 1 \nb, z, 2 \n",
        " ID ,Text,n\na,\"x, y\",1\nb,z,2\n",
        "\n\nid,text,n\n\na,\"x, y\",1\n,,\n  \nb,z,2\n,,\n",
        "id,text,n,\na,\"x, y\",1,\nb,z,2,\n",
        "Sales, by region\n\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Sales;;\n;;\nid;text;n\na;x, y;1\nb;z;2\n",
        "Text\n\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Made,today\nBy,us\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Record,,Count\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Sorted by,Text\n\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Sorted by,Text,up\n,,\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "Sorted by:,Text,up\nBy:,us\nid,text,n\na,\"x, y\",1\nb,z,2\n",
        "n,text,id\n1,\"x, y\",a\n2,z,b\n",
    };
    struct example example = { .expected = "{'id':'a','text':'x, y','metadata':{'n':1}}\n"
                                           "{'id':'b','text':'z','metadata':{'n':2}}\n" };

    for (size_t i = 0; i < 4 * CISTERN_COUNT(saved); i++) {
        example.bytes = cistern_text_of(saved[i / 4]);
        example.options.field = i & 1 ? "text" : nullptr;
        example.name = i & 2 ? "stdin" : "t.CSV";
        check(&example, 1);
    }
}

static void test_no_record_is_taken_for_the_header(void **)
{
    static const struct example examples[] = {
        { "t.csv", BYTES(",text\n0,text\n1,b\n"),
          "{'text':'text','metadata':{'column 1':0}}\n{'text':'b','metadata':{'column 1':1}}\n" },
        { "t.csv", BYTES("text\na, text, b\nc, d, e\n"),
          "{'text':'a, text, b'}\n{'text':'c, d, e'}\n" },
        { "t.csv",
          BYTES("name\nSmith, J\nLee, K\n"),
          "{'text':'Smith, J'}\n{'text':'Lee, K'}\n",
          { .field = "name" } },
        { "t.csv", BYTES("name\na\nb; c\nd\ne\n"),
          "{'text':'a'}\n{'text':'b; c'}\n{'text':'d'}\n{'text':'e'}\n" },
        { "t.csv", BYTES("id,kind\n1,text\n2,b\n"), "!t.csv, line 1: say with --field" },
        { "t.csv", BYTES("id,kind\n1,a\n\n2,text\n3,b\n"), "!t.csv, line 1: say with --field" },
        { "t.csv", BYTES("id,text\n1,a\n\n2,text\n3,b\n"),
          "{'id':'1','text':'a'}\n{'id':'2','text':'text'}\n{'id':'3','text':'b'}\n" },
        { "t.csv", BYTES("Title\n\nname\na\n"), "!t.csv, line 1: this may be a title" },
        { "t.csv", BYTES("By,us\n\nname\na\n"), "{'text':'a'}\n", { .field = "name" } },
        { "t.csv", BYTES("Title\n\nname\na\n"), "{'text':'a'}\n", { .field = "name" } },
        { "t.csv",
          BYTES("Sorted by:,Name\n\nid,name\n1,a\n"),
          "{'id':'1','text':'a'}\n",
          { .field = "name" } },
        { "t.csv", BYTES("id,text\n\n1,text\n2,b\n"),
          "{'id':'1','text':'text'}\n{'id':'2','text':'b'}\n" },
        { "t.csv", BYTES("id,text\na,b\n\nid,text\nc,d\n"),
          "{'id':'a','text':'b'}\n{'id':'id','text':'text'}\n{'id':'c','text':'d'}\n" },
        { "t.csv", BYTES("Title\n\nid,name\n1,a\n"),
          "!t.csv, line 3: say with --field which field to compare; the fields are 'id', 'name'" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_quotes_never_swallow_a_row(void **)
{
    static const struct example examples[] = {
        { "t.csv", BYTES("text\r\n\"a\r\n\r\n\"\"b\"\"\"\r\n"), "{'text':'a\\n\\n\\'b\\''}\n" },
        { "t.csv", BYTES("text,id\n5\" nail,a\n6\" nail,b\n"),
          "{'id':'a','text':'5\\' nail'}\n{'id':'b','text':'6\\' nail'}\n" },
        { "t.tsv", BYTES("text\tid\n\"Hi\" he said\ta\n\"open\tb\nc\"d\tc\n"),
          "{'id':'a','text':'\\'Hi\\' he said'}\n{'id':'b','text':'\\'open'}\n"
          "{'id':'c','text':'c\\'d'}\n" },
        { "t.csv", BYTES("id,text\n1,\"a\nb\"\n2,\"open\n3,c\n"), "!t.csv, line 4: a quoted cell" },
        { "t.csv", BYTES("id,text\n1,\"open\n2,\"b\"\n"), "!t.csv, line 2: a quoted cell" },
        { "t.csv", BYTES("id,text\n1,a\n2,b, c\n3,d\n"), "!t.csv, line 3: the row has 3 cells" },
        { "t.csv", BYTES("id,text\n1,a\nb\n"), "!t.csv, line 3: the row has 1 cell," },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_two_stray_quotes_never_hide_the_rows_between(void **)
{
    static const struct example examples[] = {
        { "t.tsv", BYTES("id\ttext\n1\ta\n2\t\"Hi\n3\tb\n\n4\t5\"\n"),
          "!t.tsv, line 3: a quote opens here and closes on line 6" },
        { "t.csv", BYTES("text,id\r\"Hi,1\r5\",2\r"), "!t.csv, line 2: a quote opens here" },
        { "t.csv", BYTES("id,text\n1,\"Hi, you\n2,5\"\n"), "!t.csv, line 2: a quote opens here" },
        { "t.csv", BYTES("id, text\n1, \"Hi\n2, 5\"\n"), "!t.csv, line 2: a quote opens here" },
        { "t.csv", BYTES("id,text,n\n1,a\n2,\"Hi\n3,5\"\n"), "!t.csv, line 3: a quote opens here" },
        { "t.csv", BYTES("text,\"n\na,1\nb,5\"\nc,2\n"), "!t.csv, line 1: a quote opens here" },
        { "t.tsv",
          BYTES("id\ttext\n1\t\"Hi\n2\t5\"\n"),
          "{'id':'1','text':'\\'Hi'}\n{'id':'2','text':'5\\''}\n",
          { .quoting = CISTERN_NO_QUOTING } },
        { "t.tsv",
          BYTES("id\ttext\n1\t\"Hi\n2\t5\"\n"),
          "{'id':'1','text':'Hi\\n2\\t5'}\n",
          { .quoting = CISTERN_CSV_QUOTING } },
        { "t.csv", BYTES("id,text\n1,\"High St\nLondon, UK\"\n"),
          "{'id':'1','text':'High St\\nLondon, UK'}\n" },
        { "t.csv", BYTES("id,text\n1,\"a\nb\nc\n1,000\"\n"),
          "{'id':'1','text':'a\\nb\\nc\\n1,000'}\n" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_text_without_a_name_is_a_table_only_under_a_header(void **)
{
    static const struct example examples[] = {
        { "-", BYTES("id,name\n1,a\n"), "!-, line 1: say with --field" },
        { "-", BYTES("images, text, sound\na\nb\n"),
          "{'text':'images, text, sound'}\n{'text':'a'}\n{'text':'b'}\n" },
        { "t.txt", BYTES("id,text\n1,a\n"), "{'text':'id,text'}\n{'text':'1,a'}\n" },
        { "-",
          BYTES("Acme, Ltd\nBeta, Inc\n"),
          "{'text':'Acme, Ltd'}\n{'text':'Beta, Inc'}\n",
          { .field = "name", .field_optional = true } },
        { "-",
          BYTES("Name\nAcme\n"),
          "{'text':'Acme'}\n",
          { .field = "name", .field_optional = true } },
        { "t.txt",
          BYTES("id\tname\n1\ta\n"),
          "{'id':'1','text':'a'}\n",
          { .field = "name", .field_optional = true } },
        { "-",
          BYTES("nme,town\na,b\n"),
          "!-, line 1: there is no field 'name'",
          { .field = "name", .field_optional = true } },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_a_column_is_numbers_only_if_all_of_it_is(void **)
{
    static const struct example example = {
        "t.csv", BYTES("text,zip,n,card,code\na,123,0.10,1234567890123456789,1e999\nb,007,,1\n"),
        "{'text':'a','metadata':{'zip':'123','n':0.10,'card':'1234567890123456789','code':'1e999'}}"
        "\n{'text':'b','metadata':{'zip':'007','card':'1'}}\n"
    };
    int ends[2];

    check(&example, 1);
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], example.bytes.data, example.bytes.size), example.bytes.size);
    close(ends[1]);
    check_file(ends[0], &example);
}

static void test_fields_are_found_or_listed(void **)
{
    static const struct example examples[] = {
        { "t.csv",
          BYTES("Straße Nr,k\na,b\n"),
          "{'id':'b','text':'a'}\n",
          { .field = "STRASSE_nr", .id_field = "K" } },
        { "t.txt", BYTES("a\tb\n1\t2\n"), "{'text':'2','metadata':{'a':1}}\n", { .field = "b" } },
        { "t.txt", BYTES("a\n"), "{'text':'a'}\n", { .field = "b", .field_optional = true } },
        { "t.csv",
          BYTES("a,b\n"),
          "!t.csv, line 1: there is no field 'c'; the fields are 'a', 'b'",
          { .field = "c" } },
        { "t.csv", BYTES("a,a\n"), "!t.csv, line 1: two fields are named 'a'", { .field = "a" } },
        { "t.csv",
          BYTES("k,text\n,a\n"),
          "!t.csv, line 2: the record has no id",
          { .id_field = "k" } },
        { "t.jsonl", BYTES("{\"text\":\"a\",\"vector\":[1]}"),
          "!t.jsonl, line 1: say with --field" },
        { "t.jsonl",
          BYTES("{\"text\":\"a\",\"vector\":[1]}"),
          "{'vector':[1],'metadata':{'text':'a'}}\n",
          { .type = CISTERN_DENSE } },
        { "t.csv", BYTES("text,a,b,a\nx,1,2,3\n"),
          "!t.csv, line 1: the header names both column 2 and column 4 'a'" },
        { "t.csv",
          BYTES("nme,text\n"),
          "!t.csv, line 1: there is no field 'name'",
          { .field = "name", .field_optional = true } },
        { "t.csv",
          BYTES("firm\na\n"),
          "{'text':'a'}\n",
          { .field = "name", .field_optional = true } },
        { "t.svm", BYTES("1 1:1"), "!t.svm: the libsvm format has no fields", { .field = "a" } },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_json_lines_give_items_of_every_type(void **)
{
    static const struct example examples[] = {
        { "-",
          BYTES(CISTERN_BOM "{\"id\":7,\"text\":\"a\",\"metadata\":{\"p\":0.1},\"q\":[]}\r\n\r\n"),
          "{'id':'7','text':'a','metadata':{'q':[],'p':0.1}}\n" },
        { "t.jsonl", BYTES("{\"e\":null}\n{\"e\":[]}\n{\"e\":[1,2]}\n"),
          "{}\n{}\n{'vector':[1,2]}\n" },
        { "t.jsonl", BYTES("{\"e\":[\"a\",7]}"), "{'set':['a','7']}\n" },
        { "t.jsonl", BYTES("{\"e\":[7]}"), "{'set':['7']}\n", { .type = CISTERN_SET } },
        { "t.jsonl", BYTES("{\"e\":{\"indices\":[9],\"values\":[2]}}"),
          "{'sparse':{'indices':[9],'values':[2]}}\n" },
        { "t.jsonl", BYTES("{\"e\":\"\\u00a0\"}\n{\"e\":12}"), "{}\n{'text':'12'}\n" },
        { "t.jsonl", BYTES("{\"e\":\"a\"}\n\n{\"f\":1}"),
          "!t.jsonl, line 3: the record has no field" },
        { "t.jsonl", BYTES("{\"e\":\"a\"}\n{\"e\":\"a"), "!t.jsonl, line 2: the JSON ends" },
        { "t.json", BYTES("[{\"text\":\"a\"}]"), "!t.json, line 1: each line must be one whole" },
        { "t.json", BYTES("{\n \"text\":\"a\"\n}"),
          "!t.json, line 1: each line must be one whole" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_json_lines_are_read_as_python_writes_them(void **)
{
    static const struct example examples[] = {
        { "-", BYTES("{\"text\":\"a\",\"metadata\":{\"s\":2,\"t\":3},\"s\":1}"),
          "{'text':'a','metadata':{'s':1,'t':3,'metadata':{'s':2}}}\n" },
        { "-", BYTES("{\"text\":\"NaN\\\"\",\"n\":[NaN,Infinity,-Infinity]}"),
          "{'text':'NaN\\'','metadata':{'n':[null,null,null]}}\n" },
        { "-", BYTES("{\"text\":\"\\ud83d\\ude00\\ud83d\",\"s\":\"\\ude00\\\\ud83d\"}"),
          "{'text':'😀\ufffd','metadata':{'s':'\\ufffd\\\\ud83d'}}\n" },
        { "-", BYTES("{\"e\":[]}\n{\"e\":NaN}\n{\"e\":[1]}"), "{}\n{}\n{'vector':[1]}\n" },
        { "-", BYTES("{\"e\":[1,NaN]}"),
          "!-, line 1: element 2 of 'vector' must be a number, not null, NaN" },
        { "-", BYTES("{\"e\":\"\\ud8\"}"), "!-, line 1: invalid JSON at byte 7" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_nothing_after_a_gzip_member_is_dropped(void **)
{
    static const struct example examples[] = {
        { "t.gz", BYTES(GZIPPED_A GZIPPED_A "\0\0\0" GZIPPED_A "\0"),
          "{'text':'a'}\n{'text':'a'}\n{'text':'a'}\n" },
        { "t.gz", BYTES(GZIPPED_A "b\n"), "!t.gz: the gzip data is followed by bytes" },
        { "t.gz", BYTES(GZIPPED_A "\0\0\n"), "!t.gz: the gzip data is followed by bytes" },
        { "t.gz", BYTES(GZIPPED_A "\x1f\x8c\x08\0\0\0"),
          "!t.gz: the gzip data is followed by bytes" },
        { "t.gz", BYTES(GZIPPED_A "\x1f\x8b\x07\0\0\0"), "!t.gz: the gzip data is damaged" },
        { "t.gz", BYTES(GZIPPED_A "\x1f\x8b\x08"), "!t.gz: the gzip data is cut short" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_lines_give_items_of_every_type(void **)
{
    static const struct example examples[] = {
        { "t", BYTES("a\rb\n\n{ c\r\n"), "{'text':'a\\rb'}\n{}\n{'text':'{ c'}\n" },
        { "t",
          BYTES("a b,c\n[\"d e\"]"),
          "{'set':['a','b','c']}\n{'set':['d e']}\n",
          { .type = CISTERN_SET } },
        { "t",
          BYTES("1, +2,.5\n3\t4 5\n[6]"),
          "{'vector':[1,2,0.5]}\n{'vector':[3,4,5]}\n{'vector':[6]}\n",
          { .type = CISTERN_DENSE } },
        { "t",
          BYTES("1,5 2,5"),
          "!t, line 1: element 1, '1,5', is not a float32",
          { .type = CISTERN_DENSE } },
        { "t", BYTES("1,,3"), "!t, line 1: a number is missing", { .type = CISTERN_DENSE } },
        { "t", BYTES("1 nan"), "!t, line 1: element 2, 'nan', is not", { .type = CISTERN_DENSE } },
        { "t.svm", BYTES("# note\n+1 qid:3 4000000000:.5 # x\n1,2 1:2\n0\n3:4\n"),
          "{'sparse':{'indices':[4000000000],'values':[0.5]},'metadata':{'label':1,'qid':3}}\n"
          "{'sparse':{'indices':[1],'values':[2]},'metadata':{'label':[1,2]}}\n"
          "{'metadata':{'label':0}}\n{'sparse':{'indices':[3],'values':[4]}}\n" },
        { "t.svm", BYTES("1 4294967296:1"), "!t.svm, line 1: element 1, '4294967296:1', is not" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_binary_files_are_read_whole_or_refused(void **)
{
    static const struct example examples[] = {
        { "-", BYTES(NPY_2X2 "\1\2\3\377"), "{'vector':[1,2]}\n{'vector':[3,255]}\n" },
        { "t.npy", BYTES(NPY_2X2 "\1\2\3"), "!t.npy, row 2: the file is cut short" },
        { "t.npy", BYTES(NPY_2X2 "\1\2\3\4\5"), "!t.npy, row 3: the file goes on" },
        { "t.fvecs", BYTES("\1\0\0\0\0\0\xc0\x3f"), "{'vector':[1.5]}\n" },
        { "t.fvecs", BYTES("\xff\xff\xff\xff"), "!t.fvecs, row 1: the row claims 4294967295" },
        { "t.bvecs", BYTES("\2\0\0\0\1\200"), "{'vector':[1,128]}\n" },
        { "t.bvecs", BYTES("\1\0\0\0\1\2\0\0\0\1\2"), "!t.bvecs, row 2: the row has 2 values" },
    };

    check(examples, CISTERN_COUNT(examples));
}

static void test_what_is_not_utf8_is_named(void **)
{
    static const struct example examples[] = {
        { "t.csv", BYTES("text\na\ncaf\xe9\n"), "!t.csv, line 3: byte 4 is not UTF-8" },
        { "t.csv", BYTES("\xff\xfet\0"), "!t.csv: the file is UTF-16" },
        { "t.txt", BYTES("t\0e\0"), "!t.txt: the file is UTF-16" },
        { "t.xlsx", BYTES("PK\3\4"), "!t.xlsx: the file is a workbook", { .field = "a" } },
        { "t.gz", BYTES("\x1f\x8b\x08\0\0\0\0\0\0\3\x4b"), "!t.gz: the gzip data is cut short" },
    };

    check(examples, CISTERN_COUNT(examples));
}

/* Cells of every length put quotes and line ends at every place in the input's window. */
static void test_raw_records_add_up_to_the_file(void **)
{
    struct cistern_buffer file = {};
    uint64_t seed = 1, n = 3000;

    cistern_write_raw(&file, "id,text\r\n");
    for (uint64_t i = 0; i < n; i++)
        cistern_buffer_printf(&file, "%zu,\"%0*d\r\n\"\"\"\r\n", (size_t)i,
                              (int)random_below(&seed, i % 500 ? 700 : 700000), 0);

    int fd = file_holding((cistern_text){ file.data, file.size });
    struct reading reading = read_records(fd, "t.csv", &(struct cistern_read_options){});
    assert_int_equal(reading.status, CISTERN_OK);
    assert_int_equal(reading.n, n);
    assert_int_equal(reading.raw.size, file.size);
    assert_memory_equal(reading.raw.data, file.data, file.size);
    free_reading(&reading);
    cistern_buffer_free(&file);
}

static void test_an_endless_line_is_refused_at_the_limit(void **)
{
    struct example example = { "t", BYTES("abc"), "!t, line 1: the record passes the limit of 64" };
    int fd = file_holding(example.bytes);

    assert_int_equal(ftruncate(fd, (off_t)1 << 40), 0);
    check_file(fd, &example);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_table_reads_the_same_however_it_was_saved),
        cmocka_unit_test(test_no_record_is_taken_for_the_header),
        cmocka_unit_test(test_quotes_never_swallow_a_row),
        cmocka_unit_test(test_two_stray_quotes_never_hide_the_rows_between),
        cmocka_unit_test(test_text_without_a_name_is_a_table_only_under_a_header),
        cmocka_unit_test(test_a_column_is_numbers_only_if_all_of_it_is),
        cmocka_unit_test(test_fields_are_found_or_listed),
        cmocka_unit_test(test_json_lines_give_items_of_every_type),
        cmocka_unit_test(test_json_lines_are_read_as_python_writes_them),
        cmocka_unit_test(test_nothing_after_a_gzip_member_is_dropped),
        cmocka_unit_test(test_lines_give_items_of_every_type),
        cmocka_unit_test(test_binary_files_are_read_whole_or_refused),
        cmocka_unit_test(test_what_is_not_utf8_is_named),
        cmocka_unit_test(test_raw_records_add_up_to_the_file),
        cmocka_unit_test(test_an_endless_line_is_refused_at_the_limit),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
