/* The files that are built into the program: the console, and the OpenAPI description. */
#include "base/util.h"
#include "server/handlers.h"

/* Each file's name and then its text, both ended by a NUL. An empty name ends the list. */
static const unsigned char server_files[] = {
#embed "server_files.bin" suffix(, 0)
};

/* Trusted types make the browser refuse to parse any string as markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *type_of(const char *name)
{
    static const struct {
        const char *ending, *type;
    } types[] = {
        { ".html", "text/html; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };

    for (size_t i = 0; i < CISTERN_COUNT(types); i++)
        if (strcmp(strrchr(name, '.'), types[i].ending) == 0)
            return types[i].type;
    return "application/json";
}

static cistern_status reply_file(struct request *request, cistern_text wanted)
{
    for (const char *name = (const char *)server_files; *name;) {
        const char *text = name + strlen(name) + 1;

        if (cistern_text_equal(cistern_text_of(name), wanted)) {
            request->reply.type = type_of(name);
            request->reply.header = "Content-Security-Policy";
            request->reply.header_value = policy;
            cistern_write_raw(&request->reply.body, text);
            return CISTERN_OK;
        }
        name = text + strlen(text) + 1;
    }
    return cistern_fail(&request->err, CISTERN_ENOTFOUND, "the console has no file \"%.*s\"",
                        CISTERN_QUOTE(wanted));
}

cistern_status handle_console(struct request *request)
{
    return reply_file(request, request->id.data ? request->id : cistern_text_of("index.html"));
}

cistern_status handle_openapi(struct request *request)
{
    return reply_file(request, cistern_text_of("openapi.json"));
}
