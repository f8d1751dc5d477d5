/* Cistern inside a program: stores three notes, searches them, and turns a near-copy away.
 *
 *     cc embed.c $(pkg-config --cflags --libs cistern) -o embed
 *     ./embed my-data "jammed printer"
 */
#include <cistern.h>
#include <stdio.h>
#include <string.h>

static cistern_text text_of(const char *string)
{
    return (cistern_text){ string, strlen(string) };
}

static cistern_item note(const char *id, const char *text)
{
    return (cistern_item){ .id = text_of(id), .type = CISTERN_TEXT, .content = text_of(text) };
}

/* Cistern's strings have a size, and need not end in a NUL. */
static void print_match(const cistern_match *match)
{
    cistern_text id = match->id, text = cistern_match_item(match).content;

    printf("%.2f %.*s: %.*s\n", match->score, (int)id.size, id.data, (int)text.size, text.data);
}

static cistern_status store_notes(cistern *db, cistern_error *err)
{
    const cistern_item notes[] = {
        note("printer", "The printer on the third floor jams"),
        note("login", "I cannot log in with my new password"),
        note("lift", "The lift is stuck between floors"),
    };
    const cistern_settings settings = { .type = CISTERN_TEXT, .shingle = "char:3" };
    bool created; /* Not on a later run, which finds the collection on disk. */
    cistern_status status = cistern_create(db, &created, "notes", &settings, err);

    if (status != CISTERN_OK)
        return status;
    return cistern_upsert(db, "notes", notes, sizeof notes / sizeof *notes, err);
}

static cistern_status search(cistern *db, const char *words, cistern_error *err)
{
    const cistern_item query = { .type = CISTERN_TEXT, .content = text_of(words) };
    const cistern_search_options options = { .k = 2, .recall = 0.99 };
    cistern_results *found;
    cistern_status status = cistern_search(db, &found, "notes", &query, 1, &options, err);

    if (status != CISTERN_OK)
        return status;
    for (size_t i = 0; i < found->answers[0].n_matches; i++)
        print_match(&found->answers[0].matches[i]);
    cistern_results_free(found);
    return CISTERN_OK;
}

static cistern_status store_if_new(cistern *db, cistern_item item, cistern_error *err)
{
    const cistern_duplicate_options options = { .has_threshold = true, .threshold = 0.8 };
    cistern_results *verdict;
    cistern_status status = cistern_dedup(db, &verdict, "notes", &item, 1, &options, false, err);

    if (status != CISTERN_OK)
        return status;
    if (verdict->answers[0].n_matches) {
        printf("Not stored, as too like ");
        print_match(&verdict->answers[0].matches[0]);
    }
    cistern_results_free(verdict);
    return CISTERN_OK;
}

int main(int argc, char **argv)
{
    cistern *db = NULL;
    cistern_error err;

    if (argc != 3) {
        fprintf(stderr, "Usage: %s FOLDER QUERY\n", argv[0]);
        return 2;
    }

    cistern_status status = cistern_open(&db, &(cistern_options){ .data = argv[1] }, &err);
    if (status == CISTERN_OK)
        status = store_notes(db, &err);
    if (status == CISTERN_OK)
        status = search(db, argv[2], &err);
    if (status == CISTERN_OK)
        status = store_if_new(db, note("again", "The lift is STUCK between floors 2"), &err);
    if (status != CISTERN_OK)
        fprintf(stderr, "%s\n", err.message);
    if (db)
        cistern_close(db);
    return status == CISTERN_OK ? 0 : 1;
}
