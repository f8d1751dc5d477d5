#include "cluster/inquire.h"

#include <stdlib.h>

#include "cluster/call.h"
#include "cluster/wire.h"
#include "mix.h"

enum {
    QUESTION_BYTES = 4 << 20, /* A longer batch goes in parts. */
    FEW_QUERIES = 32          /* So quick that starting again is cheaper than pinning. */
};

/* ---- One question, and a reply from each shard ---- */

struct round {
    struct cistern_moment *moment;
    uint32_t n_shards;
    struct cistern_buffer question;
    struct cistern_buffer *replies;
    struct cistern_charge charge; /* For the replies. */
    struct cistern_decoder *in;   /* Each shard's reply, past its verdict. */
};

static struct round open_round(struct cistern_moment *moment, enum wire_task task,
                               const cistern_search_options *options, unsigned flags)
{
    struct round round = { moment, moment->node->options.n_shards,
                           .charge.budget = &moment->node->db->budget };
    struct wire_question question = {
        .wire_version = WIRE_VERSION,
        .task = task,
        .version = moment->head.version,
        .pin = moment->pin,
        .filter_size = options->filter.size,
        .threshold = options->threshold,
        .recall = options->recall,
        .k = options->k,
        .measure = options->measure,
        .omit = options->omit,
        .flags = flags | (options->has_threshold ? WIRE_HAS_THRESHOLD : 0) |
                 (moment->holding || moment->writing ? WIRE_LOCKED : 0),
    };

    memcpy(question.name, moment->head.name.text, strlen(moment->head.name.text));
    cistern_buffer_append(&round.question, &question, sizeof question);
    cistern_buffer_append(&round.question, options->filter.data, options->filter.size);
    wire_pad(&round.question);
    return round;
}

static cistern_status play_round(struct round *round, size_t n, cistern_error *err)
{
    round->replies = calloc(round->n_shards, sizeof *round->replies);
    round->in = calloc(round->n_shards, sizeof *round->in);
    if (round->question.failed || !round->replies || !round->in)
        return cistern_no_memory(err);
    ((struct wire_question *)round->question.data)->n = n;
    CISTERN_TRY(cistern_call(round->moment, round->replies, &round->charge,
                             (cistern_text){ round->question.data, round->question.size }, err));
    for (uint32_t s = 0; s < round->n_shards; s++) {
        round->in[s].rest = (cistern_text){ round->replies[s].data, round->replies[s].size };
        wire_take(&round->in[s], sizeof(struct wire_verdict));
    }
    return CISTERN_OK;
}

static cistern_status close_round(struct round *round, cistern_status status)
{
    for (uint32_t s = 0; round->replies && s < round->n_shards; s++)
        cistern_buffer_free(&round->replies[s]);
    cistern_charge_set(&round->charge, 0, nullptr);
    cistern_buffer_free(&round->question);
    free(round->replies);
    free(round->in);
    return status;
}

static cistern_status garbled(cistern_error *err)
{
    return cistern_fail(err, CISTERN_EIO, "a shard's reply is garbled");
}

/* ---- Pins ---- */

static cistern_status tell(struct cistern_moment *moment, enum wire_task task, cistern_error *err)
{
    struct round round = open_round(moment, task, &(cistern_search_options){}, 0);

    return close_round(&round, play_round(&round, 0, err));
}

cistern_status cistern_moment_pin(struct cistern_moment *moment, cistern_error *err)
{
    if (moment->pinned || moment->writing)
        return CISTERN_OK;
    moment->pin = cistern_random(moment->node->roster.self.id, moment->turn) | 1;
    CISTERN_TRY(tell(moment, WIRE_PIN, err));
    moment->pinned = true;
    if (moment->holding)
        cistern_visit_end(moment->holding);
    moment->holding = nullptr;
    return CISTERN_OK;
}

/* A node that this misses lets go by itself, later. */
void cistern_moment_unpin(struct cistern_moment *moment)
{
    struct cistern_moment last = *moment;

    last.cancel = (cistern_cancel){};
    if (moment->pin)
        tell(&last, WIRE_UNPIN, nullptr);
    moment->pin = 0;
}

/* ---- Searches ---- */

struct cistern_keyed_item cistern_keyed_item_of(cistern_match match)
{
    return (struct cistern_keyed_item){
        cistern_match_item(&match), ((const struct cistern_rows *)match.rows)->keys[match.row]
    };
}

struct cistern_inquiry cistern_inquiry_for(const struct cistern_request *request,
                                           cistern_text filter)
{
    return (struct cistern_inquiry){
        .options = { .k = request->k <= CISTERN_MAX_K ? (uint32_t)request->k : 0,
                     .has_threshold = request->has_threshold,
                     .threshold = request->threshold,
                     .recall = request->recall,
                     .filter = filter,
                     .omit = CISTERN_OMIT_CONTENT | CISTERN_OMIT_METADATA },
        .flags = request->k == SIZE_MAX ? WIRE_UNLIMITED : 0,
    };
}

/* One shard's matches for one query, and the best that has not been taken. */
struct list {
    struct cistern_decoder in;
    const struct wire_item *head; /* NULL at the end. */
    cistern_item item;
};

static void advance(struct list *list)
{
    list->head = list->in.rest.size ? wire_take_item(&list->in, &list->item) : nullptr;
}

static bool beats(const struct list *list, const struct list *other, int sense)
{
    if (!list->head || !other->head)
        return list->head != nullptr;
    if (list->head->score != other->head->score)
        return sense * list->head->score > sense * other->head->score;
    return cistern_text_compare(list->item.id, other->item.id) < 0;
}

static cistern_status merge(cistern_answer *answer, struct cistern_shelf *shelf, struct list *lists,
                            size_t n_lists, int sense, cistern_error *err)
{
    size_t n = answer->n_matches;
    cistern_match *matches =
        cistern_shelf_take(shelf, n * (sizeof *matches + sizeof(struct cistern_keyed_item)), err);

    if (!matches)
        return CISTERN_ENOMEM;
    struct cistern_keyed_item *items = (struct cistern_keyed_item *)(matches + n);
    for (size_t i = 0; i < n; i++) {
        struct list *best = lists;

        for (struct list *list = lists + 1; list < lists + n_lists; list++)
            best = beats(list, best, sense) ? list : best;
        if (!best->head)
            return garbled(err);
        items[i] = (struct cistern_keyed_item){ best->item, best->head->key };
        matches[i] =
            (cistern_match){ best->item.id, best->head->score, &items[i], CISTERN_SENT_ROW };
        advance(best);
    }
    answer->matches = matches;
    return CISTERN_OK;
}

/* The path and the device are those of the shard that read most. */
static cistern_status merge_next(struct round *round, cistern_answer *answer,
                                 struct cistern_shelf *shelf, struct list *lists,
                                 cistern_error *err)
{
    const struct wire_answer *busiest = nullptr;
    bool put_off = false;

    *answer = (cistern_answer){};
    for (uint32_t s = 0; s < round->n_shards; s++) {
        const struct wire_answer *part = wire_take(&round->in[s], sizeof *part);

        if (!part || part->n_matches > part->size || part->path[sizeof part->path - 1] ||
            part->device[sizeof part->device - 1])
            return garbled(err);
        lists[s].in = (struct cistern_decoder){ cistern_decode_bytes(&round->in[s], part->size) };
        advance(&lists[s]);
        answer->n_matches += part->n_matches;
        answer->touched += part->touched;
        answer->truncated |= part->truncated;
        put_off |= part->put_off;
        busiest = !busiest || part->touched > busiest->touched ? part : busiest;
    }
    if (put_off || !busiest)
        return CISTERN_OK;

    /* As on one machine, a k just past the cap is there to show that there were more. */
    bool capped = busiest->k == CISTERN_MAX_MATCHES + 1;
    answer->truncated |= capped && answer->n_matches > CISTERN_MAX_MATCHES;
    answer->n_matches = CISTERN_MIN(answer->n_matches, busiest->k - capped);
    answer->path = busiest->path;
    answer->device = busiest->device;
    return answer->n_matches ? merge(answer, shelf, lists, round->n_shards, busiest->sense, err)
                             : CISTERN_OK;
}

/* The answers borrow from the replies, so those move to the shelf. */
static cistern_status merge_all(struct round *round, cistern_answer *answers, size_t n,
                                struct cistern_shelf *shelf, cistern_error *err)
{
    struct list *lists = cistern_shelf_take(shelf, round->n_shards * sizeof *lists, err);

    if (!lists)
        return CISTERN_ENOMEM;
    for (uint32_t s = 0; s < round->n_shards; s++) {
        cistern_text *rest = &round->in[s].rest;
        char *kept = cistern_shelf_take(shelf, rest->size, err);

        if (!kept)
            return CISTERN_ENOMEM;
        rest->data = memcpy(kept, rest->data, rest->size);
        cistern_charge_set(&round->charge,
                           round->charge.bytes - CISTERN_MIN(round->charge.bytes, rest->size),
                           nullptr);
        cistern_buffer_free(&round->replies[s]);
    }
    for (size_t i = 0; i < n; i++)
        CISTERN_TRY(merge_next(round, &answers[i], shelf, lists, err));
    return CISTERN_OK;
}

/* Asks from *next on, as many as fit. */
static cistern_status inquire_part(struct cistern_moment *moment, cistern_answer *answers,
                                   size_t *next, struct cistern_shelf *shelf,
                                   const struct cistern_inquiry *inquiry, cistern_error *err)
{
    struct round round = open_round(moment, WIRE_SEARCH, &inquiry->options, inquiry->flags);
    size_t first = *next, most = round.question.size + QUESTION_BYTES;

    for (; *next < inquiry->n && round.question.size < most; ++*next) {
        struct cistern_keyed_item query = inquiry->query(inquiry->context, *next);

        query.item.id = query.item.metadata = (cistern_text){};
        wire_put_item(&round.question, &query.item, query.key, 0);
    }
    cistern_status status = play_round(&round, *next - first, err);
    if (status == CISTERN_OK)
        status = merge_all(&round, answers + first, *next - first, shelf, err);
    else if (err && err->item)
        err->item += first;
    return close_round(&round, status);
}

cistern_status cistern_inquire(struct cistern_moment *moment, cistern_answer *answers,
                               struct cistern_shelf *shelf, const struct cistern_inquiry *inquiry,
                               cistern_error *err)
{
    size_t next = 0;

    if (inquiry->n > FEW_QUERIES)
        CISTERN_TRY(cistern_moment_pin(moment, err));
    do
        CISTERN_TRY(inquire_part(moment, answers, &next, shelf, inquiry, err));
    while (next < inquiry->n);
    return CISTERN_OK;
}

/* ---- Keys and descriptions ---- */

/* Each shard gives its part of `most`, by its part of the items. */
static cistern_status share_out(struct round *round, uint64_t **out, size_t *n_keys, size_t most,
                                cistern_error *err)
{
    size_t total = 0, passed = 0, taken = 0;

    for (uint32_t s = 0; s < round->n_shards; s++) {
        struct cistern_decoder in = round->in[s];
        size_t count = cistern_decode_number(&in, 8);

        if (in.failed || CISTERN_MIN(count, most) != in.rest.size / sizeof **out)
            return garbled(err);
        total += count;
    }
    uint64_t *keys =
        cistern_array_new(round->charge.budget, CISTERN_MIN(total, most), sizeof *keys, err);

    if (!keys)
        return CISTERN_ENOMEM;
    for (uint32_t s = 0; s < round->n_shards; s++) {
        size_t count = cistern_decode_number(&round->in[s], 8), n_sent = CISTERN_MIN(count, most);
        const uint64_t *sent = (const uint64_t *)round->in[s].rest.data;

        passed += count;
        size_t n = total <= most ? count : passed * most / total - taken;
        for (size_t i = 0; i < n; i++)
            keys[taken++] = sent[i * n_sent / n];
    }
    *out = keys;
    *n_keys = taken;
    return CISTERN_OK;
}

cistern_status cistern_inquire_keys(struct cistern_moment *moment, uint64_t **keys, size_t *n,
                                    cistern_text filter, size_t most, cistern_error *err)
{
    struct round round =
        open_round(moment, WIRE_SELECT, &(cistern_search_options){ .filter = filter }, 0);
    cistern_status status = play_round(&round, most, err);

    return close_round(&round,
                       status == CISTERN_OK ? share_out(&round, keys, n, most, err) : status);
}

/* Each shard chooses its own index, and this node's stands for all. */
static cistern_status add_up(struct round *round, cistern_description *out, cistern_error *err)
{
    cistern_description sum = {};

    for (uint32_t s = 0; s < round->n_shards; s++) {
        const struct wire_description *part = wire_take(&round->in[s], sizeof *part);
        cistern_settings settings = cistern_decode_settings(&round->in[s]);

        if (round->in[s].failed)
            return garbled(err);
        if (s == round->moment->node->options.shard) {
            sum.settings = settings;
            sum.forest = part->forest;
            sum.forest.label[CISTERN_MAX_LABEL_BYTES] = '\0';
        }
        sum.count += part->count;
        sum.memory_bytes += part->memory_bytes;
        sum.segments += part->segments;
        sum.optimizing |= part->optimizing;
        cistern_fill_add(&sum.fill, &part->fill);
    }
    *out = sum;
    return CISTERN_OK;
}

cistern_status cistern_inquire_description(struct cistern_moment *moment, cistern_description *out,
                                           cistern_error *err)
{
    struct round round = open_round(moment, WIRE_DESCRIBE, &(cistern_search_options){}, 0);
    cistern_status status = play_round(&round, 0, err);

    return close_round(&round, status == CISTERN_OK ? add_up(&round, out, err) : status);
}
