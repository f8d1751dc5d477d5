/* What the server does at moments that a test through a socket cannot choose: where a body is
 * split, while data loads, at a limit, and in the middle of a reply. */
#include "server/routes.h"
#include "support/ask.h"
#include "support/scratch.h"

#define C "/v1/collections/c"

static const char ndjson[] = "application/x-ndjson";
static struct service service;
static struct cistern_buffer reply, body;

static int open_engine(void **)
{
    cistern_options options = { .device = "cpu", .threads = 2, .max_memory = 128 << 20 };
    cistern *db;

    assert_ok(cistern_open(&db, &options, &err));
    service.db = db;
    return 0;
}

static int close_engine(void **)
{
    cistern_close(service.db);
    cistern_buffer_free(&reply);
    cistern_buffer_free(&body);
    return service.requests || service.long_requests || service.reserved;
}

static void expect(struct question question, unsigned status, const char *part)
{
    unsigned given = ask(&service, &reply, question);

    if (given != status || !strstr(reply.data, part))
        fail_with("%s %s in pieces of %zu gave %u %.500s", question.method, question.target,
                  question.piece, given, reply.data);
}

static struct question get(const char *target)
{
    return (struct question){ "GET", target };
}

static struct question post(const char *target, const char *type, size_t piece)
{
    return (struct question){ "POST", target, type, { body.data, body.size }, piece };
}

static void store_line(size_t n)
{
    cistern_buffer_clear(&body);
    for (size_t i = 0; i < n; i++)
        cistern_buffer_printf(&body, "{\"id\":%zu,\"vector\":[%zu,1]}\n", i, i);
    expect(post(C "/items", ndjson, 0), 200, "upserted");
    cistern_buffer_clear(&body);
}

static void an_upload_is_the_same_wherever_it_is_split(void **)
{
    static const char array[] = "\x93NUMPY\x01\0\x38\0"
                                "{'descr': '>i2', 'fortran_order': False, 'shape': (2,2)}"
                                "\0\1\0\2\0\3\0\4";
    static const char lines[] = "{\"id\":\"a\",\"text\":\"x\",\"metadata\":{\"n\":1}}\n"
                                "{\"id\":\"b\",\"text\":\"y\\n\"}";

    for (size_t piece = 1; piece < sizeof array; piece++) {
        expect((struct question){ "POST", C "/items", ndjson, CISTERN_TEXT_OF(lines), piece }, 200,
               "{\"upserted\":2}");
        expect(get(C "/items"), 200, lines);
        assert_ok(cistern_drop(service.db, "c", &err));
        expect((struct question){ "POST", C "/items?first_id=9", "application/x-npy",
                                  CISTERN_TEXT_OF(array), piece },
               200, "{\"upserted\":2}");
        expect(get(C "/items"), 200, "\"9\",\"vector\":[1,2]}\n{\"id\":\"10\",\"vector\":[3,4]}\n");
        assert_ok(cistern_drop(service.db, "c", &err));
    }
}

static void the_earliest_fault_of_an_upload_is_the_one_reported(void **)
{
    for (size_t i = 1; i <= 40000; i++)
        cistern_buffer_printf(&body, "{\"vector\":[%d]}\n", i != 30000);
    cistern_write_raw(&body, "not JSON\n");
    expect(post(C "/items", ndjson, 1000), 400, "\"line\":30000},\"upserted\":29999}");
    expect(get(C), 200, "\"count\":29999,");
}

static void only_health_answers_while_data_loads_or_the_server_stops(void **)
{
    cistern *db = service.db;

    service.db = nullptr;
    expect(get("/healthz"), 200, "ok");
    expect(get("/readyz"), 503, "loading");
    expect(get("/v1/collections"), 503, "loading");
    service.db = db;
    expect(get("/readyz"), 200, "ready");
    service.stopping = true;
    expect(get("/readyz"), 503, "stopping");
    expect(get("/v1/collections"), 503, "stopping");
    service.stopping = false;
}

static void too_many_streams_get_503_while_searches_go_on(void **)
{
    struct exchange *streams[SERVER_MAX_LONG_REQUESTS];

    store_line(2);
    for (size_t i = 0; i < CISTERN_COUNT(streams); i++)
        streams[i] = ask_begin(&service, get(C "/items"));
    expect(get(C "/items"), 503, "try again");
    expect(get(C "/search?id=0"), 200, "\"id\":\"1\"");
    for (size_t i = 0; i < CISTERN_COUNT(streams); i++)
        exchange_free(streams[i]);
    expect(get(C "/items"), 200, "vector");
}

static void a_body_that_cannot_fit_is_refused_by_its_head(void **)
{
    struct question large = { "POST", C "/items", nullptr, { nullptr, 30 << 20 } };
    struct exchange *first = ask_begin(&service, large), *second = ask_begin(&service, large);

    assert_int_equal(first->status, CISTERN_OK);
    assert_int_equal(second->request.refusal, REFUSAL_UNAVAILABLE);
    exchange_free(first);
    exchange_free(second);

    large.body.size = 60 << 20;
    first = ask_begin(&service, large);
    assert_int_equal(first->status, CISTERN_ENOMEM);
    exchange_free(first);
}

static void a_batch_in_slices_is_whole_or_refused_before_it_begins(void **)
{
    struct cistern_buffer one = {};
    size_t n = 300;

    store_line(3);
    ask(&service, &one, get(C "/search?id=2&k=10000"));
    cistern_write_raw(&body, "{\"k\":10000,\"queries\":[{\"id\":0}");
    for (size_t i = 1; i < n; i++)
        cistern_write_raw(&body, ",{\"id\":2}");
    cistern_write_raw(&body, "]}");
    expect(post(C "/search", nullptr, 0), 200, "{\"results\":[{\"matches\":[{\"id\":\"1\"");
    for (const char *at = reply.data;
         (at = memmem(at + 1, strlen(at + 1), one.data, one.size - 1));)
        n--;
    assert_int_equal(n, 1);

    body.size -= strlen("]}");
    cistern_write_raw(&body, ",{\"vector\":[1]}]}");
    expect(post(C "/search", nullptr, 0), 400, "query 301");
    cistern_buffer_free(&one);
}

static bool is_set(void *flag)
{
    return *(atomic_bool *)flag;
}

static void a_stream_that_fails_is_cut_off(void **)
{
    struct question graph = get(C "/graph?k=50");
    atomic_bool gone = false;

    store_line(20000);
    graph.cancel = (cistern_cancel){ is_set, &gone };
    struct exchange *exchange = ask_begin(&service, graph);
    exchange_finish(exchange);
    assert_int_equal(exchange->request.reply.status, 200);
    gone = true;
    while (exchange_refill(exchange))
        assert_non_null(exchange->request.reply.more);
    assert_int_equal(exchange->status, CISTERN_ECANCELLED);
    exchange_free(exchange);
}

static void a_url_spells_vectors_as_people_do(void **)
{
    static const char *const same[] = { C "/search?vector=2%2C1", C "/search?vector=[2,+1]&",
                                        C "/search?%76ector=2e+1,1E%2B1" };

    store_line(4);
    for (size_t i = 0; i < CISTERN_COUNT(same); i++)
        expect(get(same[i]), 200, "{\"matches\":[{\"id\":\"2\",");
    expect(get(C "/search?vector=2,x"), 400, "element 2");
    expect(get(C "/search?vector=2,,1"), 400, "missing");
    expect(get(C "/search?vector=2,1&k=1&k=2"), 400, "twice");
    expect(get(C "/search?text=100%"), 400, "%25");
}

/* The second check is an assertion in the server: a name without a parameter would end it. */
static void every_route_has_its_own_name_and_only_real_parameters(void **)
{
    for (const struct route *route = server_routes; route < server_routes + server_n_routes;
         route++) {
        for (const struct route *other = server_routes; other < route; other++)
            assert_string_not_equal(route->name, other->name);
        for (const char *const *name = route->parameters; *name; name++) {
            struct request request = { .arguments.fields.names = route->parameters };
            char query[64];

            snprintf(query, sizeof query, "%s=%%", *name);
            assert_int_equal(arguments_from_url(&request, query), CISTERN_EINVAL);
            assert_null(strstr(request.err.message, "unknown"));
        }
    }
}

#define engine_test(test) cmocka_unit_test_setup_teardown(test, open_engine, close_engine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        engine_test(an_upload_is_the_same_wherever_it_is_split),
        engine_test(the_earliest_fault_of_an_upload_is_the_one_reported),
        engine_test(only_health_answers_while_data_loads_or_the_server_stops),
        engine_test(too_many_streams_get_503_while_searches_go_on),
        engine_test(a_body_that_cannot_fit_is_refused_by_its_head),
        engine_test(a_batch_in_slices_is_whole_or_refused_before_it_begins),
        engine_test(a_stream_that_fails_is_cut_off),
        engine_test(a_url_spells_vectors_as_people_do),
        cmocka_unit_test(every_route_has_its_own_name_and_only_real_parameters),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
