/* The store when its files have been damaged, or come from a later version. */
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/stored.h"

enum {
    PAGE = 16384,
    RECEIPT = 16,        /* Bytes after the last commit in the log. */
    FIRST_ITEM_PAGE = 3, /* After the schema, the pointer map and the catalog. */
    ITEMS = 300,
    SECOND = 1000 /* Where the keys of "second" start. */
};

static struct path make_two_collections(const char *folder)
{
    struct cistern_store *store = open_store(folder);

    add_collection(store, "first", 0, ITEMS);
    add_collection(store, "second", SECOND, SECOND + ITEMS);
    cistern_store_close(store);
    return path_in(folder, "cistern.db");
}

static void run_sql(const char *path, const char *sql)
{
    sqlite3 *db;

    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(db);
}

static bool is_damaged(struct cistern_store *store, const char *name)
{
    struct loaded loaded;
    cistern_error err;
    cistern_status status = load_named(store, &loaded, name, &err);

    if (status == CISTERN_OK)
        assert_int_equal(loaded.count, ITEMS);
    else if (status != CISTERN_EDAMAGED)
        fail_with("loading %s gave %d: %s", name, status, err.message);
    return status != CISTERN_OK;
}

/* The sound one takes writes, new ones can be made, and the damaged one can be replaced. */
static void assert_contained(const char *folder, const char *damaged, const char *sound,
                             uint64_t first)
{
    struct cistern_store *store = open_store(folder);
    struct cistern_commit more = { collection_named(store, sound) };

    assert_true(is_damaged(store, damaged));
    assert_ok(commit_samples(store, more, first + ITEMS, first + ITEMS + 100, &err));
    add_collection(store, "third", 0, 100);
    assert_true(is_damaged(store, damaged));
    add_collection(store, damaged, 5, 9);
    cistern_store_close(store);

    store = open_store(folder);
    assert_holds(store, sound, first, first + ITEMS + 100);
    assert_holds(store, "third", 0, 100);
    assert_holds(store, damaged, 5, 9);
    cistern_store_close(store);
    run_sql(path_in(folder, "cistern.db").text,
            "SELECT abs(-9223372036854775807 - (integrity_check != 'ok')) "
            "FROM pragma_integrity_check"); /* Overflows unless the check passes. */
}

static void a_changed_row_damages_only_its_collection(void **folder)
{
    damage_text(make_two_collections(*folder).text, "i1123{");
    assert_contained(*folder, "second", "first", 0);
}

static void lost_moved_and_foreign_rows_are_noticed(void **folder)
{
    static const char *const changes[] = {
        "DELETE FROM items_1 WHERE key = 299",
        "UPDATE items_1 SET key = 300 WHERE key = 299",
        "UPDATE items_1 SET record = (SELECT record FROM items_2) WHERE key = 0",
        "UPDATE items_1 SET record = NULL WHERE key = 0",
        "UPDATE collections SET entry = substr(entry, 2) WHERE id = 1",
        "DROP TABLE items_1",
    };

    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        empty_folder(*folder);
        run_sql(make_two_collections(*folder).text, changes[i]);
        assert_contained(*folder, "first", "second", SECOND);
    }
}

static void rows_that_lost_their_entry_are_kept_and_reported(void **folder)
{
    run_sql(make_two_collections(*folder).text, "DELETE FROM collections WHERE id = 1");
    assert_contained(*folder, "damaged-1", "second", SECOND);
}

static void any_zeroed_item_page_damages_one_collection(void **folder)
{
    struct path file = make_two_collections(*folder);
    size_t size;
    char *sound = read_file(file.text, &size), *bytes = malloc(size);

    for (size_t page = FIRST_ITEM_PAGE; page < size / PAGE; page++) {
        memcpy(bytes, sound, size);
        memset(bytes + page * PAGE, 0, PAGE);
        empty_folder(*folder);
        write_file(file.text, bytes, size);

        struct cistern_store *store = open_store(*folder);
        bool first = is_damaged(store, "first");
        cistern_store_close(store);
        assert_contained(*folder, first ? "first" : "second", first ? "second" : "first",
                         first ? SECOND : 0);
    }
    free(bytes);
    free(sound);
}

/* Half of the flips fall where a page keeps its structure. */
static void no_flipped_bit_is_served(void **folder)
{
    struct path file = make_two_collections(*folder);
    uint64_t random = 1;
    size_t size, noticed = 0;
    char *bytes = read_file(file.text, &size);

    for (size_t trial = 0; trial < effort(300, 20000); trial++) {
        size_t at = random_below(&random, size / PAGE) * PAGE +
                    random_below(&random, trial % 2 ? PAGE : 24);
        char bit = (char)(1 << random_below(&random, 8));
        struct cistern_store *store;

        empty_folder(*folder);
        bytes[at] ^= bit;
        write_file(file.text, bytes, size);
        bytes[at] ^= bit;
        if (cistern_store_open(&store, *folder, nullptr, nullptr) != CISTERN_OK) {
            assert_true(at < FIRST_ITEM_PAGE * PAGE);
            continue;
        }
        int damaged = 0;
        for (int i = 0; i < 2; i++) {
            const char *name = i ? "second" : "first";
            bool listed = collection_named(store, name);

            assert_true(listed || at < FIRST_ITEM_PAGE * PAGE);
            damaged += !listed || is_damaged(store, name);
        }
        assert_true(damaged < 2 || at < FIRST_ITEM_PAGE * PAGE);
        noticed += damaged > 0;
        cistern_store_close(store);
    }
    assert_true(noticed > 100);
    free(bytes);
}

static void a_file_cut_short_keeps_what_is_whole(void **folder)
{
    struct path file = make_two_collections(*folder);
    size_t size = folder_bytes(*folder) - PAGE - 100, kept;

    assert_int_equal(truncate(file.text, (off_t)size), 0);
    assert_contained(*folder, "second", "first", 0);
    free(read_file(path_in(*folder, "damaged-1.db").text, &kept));
    assert_int_equal(kept, size);
}

static void assert_refused_and_untouched(const char *folder, const char *reason)
{
    struct path file = path_in(folder, "cistern.db");
    struct cistern_store *store;
    cistern_error err;
    size_t size, size_after;
    char *before = read_file(file.text, &size);

    assert_int_equal(cistern_store_open(&store, folder, nullptr, &err), CISTERN_EDAMAGED);
    assert_non_null(strstr(err.message, reason));
    assert_non_null(strstr(err.message, "cistern.db"));

    char *after = read_file(file.text, &size_after);
    assert_int_equal(size, size_after);
    assert_memory_equal(before, after, size);
    free(before);
    free(after);
}

static void a_newer_format_is_refused_and_untouched(void **folder)
{
    run_sql(make_two_collections(*folder).text, "PRAGMA user_version = 2");
    assert_refused_and_untouched(*folder, "format 2");
}

static void other_files_are_refused_and_untouched(void **folder)
{
    struct path file = path_in(*folder, "cistern.db");

    write_file(file.text, "", 0);
    assert_refused_and_untouched(*folder, "empty");
    run_sql(file.text, "CREATE TABLE recipes (name)");
    assert_refused_and_untouched(*folder, "not a Cistern store");
    damage_text(file.text, "SQLite");
    assert_refused_and_untouched(*folder, "damaged");
}

/* A copy of an open store's files is what a crash leaves. */
static void a_torn_log_loses_only_the_commit_that_was_cut(void **folder)
{
    struct path live = path_in(*folder, "live"), crashed = path_in(*folder, "crashed");
    struct path live_log = path_in(live.text, "cistern.db-wal");
    struct cistern_store *store = open_store(live.text);
    struct cistern_commit more = { add_collection(store, "points", 0, 100) };
    size_t acknowledged, size;

    free(read_file(live_log.text, &acknowledged));
    assert_ok(commit_samples(store, more, 100, 300, &err));

    char *log = read_file(live_log.text, &size);
    char *torn = calloc(size + PAGE, 1);
    for (size_t cut = acknowledged; cut < size + 9001; cut += 9001) {
        memset(torn, 0xa5, size + PAGE);
        memcpy(torn, log, cut < size ? cut : size);
        copy_folder(crashed.text, live.text);
        write_file(path_in(crashed.text, "cistern.db-wal").text, torn, cut % 2 ? cut : size + PAGE);
        write_file(path_in(crashed.text, "cistern.db.new").text, torn, 100);

        struct cistern_store *recovered = open_store(crashed.text);
        assert_holds(recovered, "points", 0, cut < size - RECEIPT ? 100 : 300);
        cistern_store_close(recovered);
    }
    free(torn);
    free(log);
    cistern_store_close(store);
}

static size_t root_offset(const char *bytes, size_t size, int nth)
{
    enum {
        INTERIOR_PAGE = 5
    };

    for (size_t at = FIRST_ITEM_PAGE * PAGE; at < size; at += PAGE)
        if (bytes[at] == INTERIOR_PAGE && nth-- == 0)
            return at;
    fail_with("a table has no root");
}

/* A folder in the new file's place makes every rebuild fail. */
static void dropping_a_table_that_points_into_another_spares_it(void **folder)
{
    struct path file = make_two_collections(*folder), obstacle = path_in(*folder, "cistern.db.new");
    size_t size;
    char *bytes = read_file(file.text, &size);

    /* Bytes 8 to 11 of a root name its last child. */
    memcpy(bytes + root_offset(bytes, size, 0) + 8, bytes + root_offset(bytes, size, 1) + 8, 4);
    write_file(file.text, bytes, size);
    free(bytes);
    assert_int_equal(mkdir(obstacle.text, S_IRWXU), 0);

    struct cistern_store *store = open_store(*folder);
    struct cistern_commit drop = { collection_named(store, "first"), .drop = true };
    assert_true(is_damaged(store, "first"));
    assert_ok(cistern_store_commit(store, &drop, &err));
    for (int start = 0; start < 3; start++) {
        add_collection(store, "third", 0, ITEMS);
        assert_holds(store, "second", SECOND, SECOND + ITEMS);
        assert_false(collection_named(store, "first"));
        cistern_store_close(store);
        if (start == 1)
            assert_int_equal(rmdir(obstacle.text), 0);
        store = open_store(*folder);
    }
    cistern_store_close(store);
    run_sql(file.text, "CREATE TABLE items_1 (free_again)");
}

static void damage_within_the_log_is_reported_and_nothing_is_overwritten(void **folder)
{
    struct path live = path_in(*folder, "live"), crashed = path_in(*folder, "crashed");
    struct path live_log = path_in(live.text, "cistern.db-wal");
    struct path crashed_log = path_in(crashed.text, "cistern.db-wal");
    struct cistern_store *store = open_store(live.text), *recovered;
    struct cistern_commit more = { add_collection(store, "points", 0, 100) };
    size_t first_end, second_end, size;
    cistern_error refusal;

    free(read_file(live_log.text, &first_end));
    assert_ok(commit_samples(store, more, 100, 200, &err));
    free(read_file(live_log.text, &second_end));
    assert_ok(commit_samples(store, more, 200, 300, &err));

    char *log = read_file(live_log.text, &size);
    /* The header's salt, a frame's salt, a commit's page, and a page of the last transaction:
     * once with its receipt, and once as if that had never been flushed. */
    const size_t places[] = { 17, first_end - RECEIPT + 9, second_end - 100, second_end + 100,
                              second_end + 100 };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        bool torn = i == 4;

        copy_folder(crashed.text, live.text);
        log[places[i]] ^= 1;
        write_file(crashed_log.text, log, torn ? size - RECEIPT : size);
        log[places[i]] ^= 1;
        if (!torn) {
            assert_refused_and_untouched(crashed.text, "cistern.db-wal is damaged");
            assert_int_equal(folder_bytes(crashed.text), folder_bytes(live.text));
            cistern_store_open(&recovered, crashed.text, nullptr, &refusal);
            assert_int_equal(
                truncate(crashed_log.text, strtol(strstr(refusal.message, "-s ") + 3, nullptr, 10)),
                0);
        }
        recovered = open_store(crashed.text);
        if (i > 0)
            assert_holds(recovered, "points", 0, i > 2 ? 200 : 100);
        cistern_store_close(recovered);
    }
    free(log);
    cistern_store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_changed_row_damages_only_its_collection),
        scratch_test(lost_moved_and_foreign_rows_are_noticed),
        scratch_test(rows_that_lost_their_entry_are_kept_and_reported),
        scratch_test(any_zeroed_item_page_damages_one_collection),
        scratch_test(no_flipped_bit_is_served),
        scratch_test(a_file_cut_short_keeps_what_is_whole),
        scratch_test(a_newer_format_is_refused_and_untouched),
        scratch_test(other_files_are_refused_and_untouched),
        scratch_test(a_torn_log_loses_only_the_commit_that_was_cut),
        scratch_test(dropping_a_table_that_points_into_another_spares_it),
        scratch_test(damage_within_the_log_is_reported_and_nothing_is_overwritten),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
