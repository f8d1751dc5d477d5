/* /openapi.json and the route table say the same. Each is boiled down to a set of sentences, such
 * as "GET /v1/info needs a key", so that a failure names what one has and the other lacks. */
#include <ctype.h>
#include <jansson.h>

#include "server/routes.h"
#include "support/ask.h"
#include "unit/claims.h"

static const char *const media_types[] = {
    [BODY_JSON] = "application/json",
    [BODY_NDJSON] = "application/x-ndjson",
    [BODY_NPY] = "application/x-npy",
    [BODY_BYTES] = "application/octet-stream",
};

static json_t *description;

/* The sentences about one method and path go into `set`, as its keys. */
struct subject {
    json_t *set;
    const char *method, *path;
};

static void say(struct subject subject, const char *verb, const char *object)
{
    char sentence[256];

    snprintf(sentence, sizeof sentence, "%s %s %s %s", subject.method, subject.path, verb, object);
    for (char *letter = sentence; *letter != ' '; letter++)
        *letter = (char)toupper(*letter);
    json_object_set_new(subject.set, sentence, json_true());
}

static json_t *sentences_of_table(void)
{
    json_t *set = json_object();

    for (const struct route *route = server_routes; route < server_routes + server_n_routes;
         route++) {
        struct subject subject = { set, route->method, route->path };

        say(subject, "needs", route->access == ACCESS_OPEN ? "no key" : "a key");
        if (route->body != BODY_NONE)
            say(subject, "takes", media_types[route->body]);
        for (const char *const *name = route->parameters; *name; name++)
            say(subject, route->body == BODY_JSON ? "takes the field" : "takes the option", *name);
    }
    return set;
}

/* The component of this `kind` that `value` refers to, or else `value`. */
static json_t *follow(json_t *value, const char *kind)
{
    const char *reference = json_string_value(json_object_get(value, "$ref"));
    json_t *components = json_object_get(json_object_get(description, "components"), kind);

    return reference ? json_object_get(components, strrchr(reference, '/') + 1) : value;
}

static void say_operation(struct subject subject, json_t *operation)
{
    json_t *bodies = json_object_get(json_object_get(operation, "requestBody"), "content");
    json_t *schema = json_object_get(json_object_get(bodies, "application/json"), "schema");
    json_t *value;
    const char *name, *place;
    size_t i;

    say(subject, "needs", json_object_get(operation, "security") ? "no key" : "a key");
    json_object_foreach(bodies, name, value) say(subject, "takes", name);
    json_object_foreach(json_object_get(follow(schema, "schemas"), "properties"), name, value)
        say(subject, "takes the field", name);
    json_array_foreach(json_object_get(operation, "parameters"), i, value)
    {
        assert_false(
            json_unpack(follow(value, "parameters"), "{ss ss}", "name", &name, "in", &place));
        if (strcmp(place, "query") == 0)
            say(subject, "takes the option", name);
    }
}

static json_t *sentences_of_description(void)
{
    json_t *set = json_object(), *operations, *operation;
    const char *path, *method;

    json_object_foreach(json_object_get(description, "paths"), path, operations)
    {
        json_object_foreach(operations, method, operation)
        {
            if (strcmp(method, "parameters") != 0)
                say_operation((struct subject){ set, method, path }, operation);
        }
    }
    return set;
}

static size_t report_extra(const char *source, json_t *set, json_t *other)
{
    const char *sentence;
    json_t *value;
    size_t n = 0;

    json_object_foreach(set, sentence, value)
    {
        if (json_object_get(other, sentence))
            continue;
        print_error("only %s says: %s\n", source, sentence);
        n++;
    }
    return n;
}

CLAIM(the_description_and_the_route_table_agree)
{
    json_t *table = sentences_of_table(), *described = sentences_of_description();
    size_t differences =
        report_extra("routes.c", table, described) + report_extra("openapi.json", described, table);

    json_decref(table);
    json_decref(described);
    assert_int_equal(differences, 0);
}

CLAIM(the_description_has_the_version_of_the_program)
{
    json_t *version = json_object_get(json_object_get(description, "info"), "version");

    assert_string_equal(json_string_value(version), cistern_version());
}

static int fetch_description(void **)
{
    static struct service service;
    struct cistern_buffer reply = {};

    ask(&service, &reply, (struct question){ .method = "GET", .target = "/openapi.json" });
    description = json_loads(reply.data, JSON_REJECT_DUPLICATES, nullptr);
    cistern_buffer_free(&reply);
    return !description;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_description_and_the_route_table_agree),
        cmocka_unit_test(the_description_has_the_version_of_the_program),
    };
    int failures = cmocka_run_group_tests(tests, fetch_description, nullptr);

    json_decref(description);
    return failures;
}
