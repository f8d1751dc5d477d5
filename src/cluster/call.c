/* The calling thread drives the transfers, and answers for its own shard while they are under way,
 * unless it is still loading that and a replica can.
 * A node that fails is replaced by a replica at once. One that is slow gets a replica beside it,
 * and the first reply counts. The last one left is waited for as long as it has a heartbeat. */
#include "cluster/call.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "base/http_client.h"
#include "cluster/shard.h"
#include "cluster/wire.h"
#include "mix.h"

/* Seconds before a replica is asked too; more after a long own answer. */
static constexpr double LEAST_PATIENCE = 0.05;

/* For a node without a heartbeat, which may be about to resume. */
static constexpr double GRACE_SECONDS = 1.0;

/* Bytes a second that a question is given to leave in. */
static constexpr double UPLOAD_RATE = 50e6;

enum {
    CONNECT_MS = 3000,
    UNACKNOWLEDGED_MS = 10000,
    POLL_MS = 10,
    MOST_IDLE_CALLERS = 32
};

struct line {
    struct cistern_peer peer;
    struct cistern_http_client http;
    enum {
        UNTRIED,
        ACTIVE,
        OVER
    } state;
    double began;
};

/* One thread's connections. */
struct cistern_caller {
    struct cistern_caller *next;
    size_t depth; /* In the stack of idle ones. */
    CURLM *multi;
    struct curl_slist *headers;
    struct cistern_buffer peers;
    struct cistern_buffer lines; /* Pointers. */
};

struct shard {
    bool answered;
    unsigned n_active;
    double asked_at;
    cistern_status status; /* The failure to report if none answers. */
    cistern_error why;
};

struct call {
    struct cistern_moment *moment;
    struct cluster_node *node;
    struct cistern_caller *caller;
    size_t n_lines;
    cistern_text question;
    struct cistern_buffer *replies;
    struct cistern_charge *charge;
    size_t kept; /* Bytes in `replies`. */
    struct shard *shards;
    size_t n_unanswered;
    double patience;
    bool refreshed;
    bool declined; /* Its own shard is still loading. */
};

/* ---- Callers ---- */

static struct line **lines_of(const struct cistern_caller *caller)
{
    return (struct line **)caller->lines.data;
}

static void free_caller(struct cistern_caller *caller)
{
    for (size_t i = 0; i < caller->lines.size / sizeof(struct line *); i++) {
        cistern_http_client_close(&lines_of(caller)[i]->http);
        free(lines_of(caller)[i]);
    }
    curl_multi_cleanup(caller->multi);
    curl_slist_free_all(caller->headers);
    cistern_buffer_free(&caller->lines);
    cistern_buffer_free(&caller->peers);
    free(caller);
}

void cistern_callers_free(struct cluster_node *node)
{
    for (struct cistern_caller *caller; (caller = node->idle_callers); free_caller(caller))
        node->idle_callers = caller->next;
}

static struct cistern_caller *take_caller(struct cluster_node *node)
{
    pthread_mutex_lock(&node->lock);
    struct cistern_caller *caller = node->idle_callers;
    if (caller)
        node->idle_callers = caller->next;
    pthread_mutex_unlock(&node->lock);
    if (caller || !(caller = calloc(1, sizeof *caller)))
        return caller;
    caller->multi = curl_multi_init();
    caller->headers = curl_slist_append(nullptr, "Expect:");
    if (caller->multi && caller->headers) {
        curl_multi_setopt(caller->multi, CURLMOPT_MAXCONNECTS, 4L * CISTERN_MAX_SHARDS);
        return caller;
    }
    free_caller(caller);
    return nullptr;
}

static void give_caller(struct cluster_node *node, struct cistern_caller *caller)
{
    pthread_mutex_lock(&node->lock);
    caller->next = node->idle_callers;
    caller->depth = caller->next ? caller->next->depth + 1 : 0;

    bool kept = caller->depth < MOST_IDLE_CALLERS && !caller->lines.failed;
    if (kept)
        node->idle_callers = caller;
    pthread_mutex_unlock(&node->lock);
    if (!kept)
        free_caller(caller);
}

/* ---- Lines ---- */

/* Else a network that drops everything would hold a question for a quarter of an hour. */
static int limit_silence(void *, curl_socket_t socket, curlsocktype)
{
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ UNACKNOWLEDGED_MS }, sizeof(int));
    return CURL_SOCKOPT_OK;
}

/* No proxy and no redirect, so the key goes only where the roster says. */
static bool add_line(struct cistern_caller *caller, const struct cistern_node_options *options)
{
    struct line *line = calloc(1, sizeof *line);

    if (!line)
        return false;
    if (!cistern_http_client_open(&line->http, options->key, options->trusted) ||
        !cistern_buffer_append(&caller->lines, &line, sizeof(struct line *))) {
        cistern_http_client_close(&line->http);
        free(line);
        return false;
    }

    CURL *curl = line->http.curl;
    curl_easy_setopt(curl, CURLOPT_PRIVATE, line);
    if (options->trusted)
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_REQUEST_TARGET, CISTERN_SHARD_PATH);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, caller->headers);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_MS);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, 5L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, 2L);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, limit_silence);
    return true;
}

/* Gives a line to each node of the roster that has none yet. */
static cistern_status enlist(struct call *call, cistern_error *err)
{
    struct cistern_caller *caller = call->caller;
    size_t n_known = call->n_lines;

    if (!cistern_roster_copy(&call->node->roster, &caller->peers))
        return cistern_no_memory(err);

    const struct cistern_peer *peers = (const struct cistern_peer *)caller->peers.data;
    for (size_t i = 0; i < caller->peers.size / sizeof *peers; i++) {
        size_t at = 0;

        while (at < n_known && lines_of(caller)[at]->peer.id != peers[i].id)
            at++;
        if (at < n_known)
            continue;
        if (call->n_lines == caller->lines.size / sizeof(struct line *) &&
            !add_line(caller, &call->node->options))
            return cistern_no_memory(err);
        lines_of(caller)[call->n_lines]->peer = peers[i];
        lines_of(caller)[call->n_lines++]->state = UNTRIED;
    }
    return CISTERN_OK;
}

static void hang_up(struct call *call, struct line *line)
{
    if (line->state != ACTIVE)
        return;
    curl_multi_remove_handle(call->caller->multi, line->http.curl);
    cistern_buffer_free(&line->http.reply);
    line->state = OVER;
    call->shards[line->peer.shard].n_active--;
}

/* Lower goes first. One moment keeps to one replica, and moments spread over all. */
static uint64_t rank_of(const struct call *call, const struct cistern_peer *peer, double now)
{
    return (uint64_t)!peer->alive << 33 | (uint64_t)(now < peer->shunned_until) << 32 |
           (uint32_t)cistern_random(peer->id, call->moment->turn);
}

/* False if no node of the shard is left to try. */
static bool dial(struct call *call, uint32_t shard)
{
    double now = cistern_now();
    struct line *best = nullptr;

    for (size_t i = 0; i < call->n_lines; i++) {
        struct line *line = lines_of(call->caller)[i];

        if (line->peer.shard == shard && line->state == UNTRIED &&
            (!best || rank_of(call, &line->peer, now) < rank_of(call, &best->peer, now)))
            best = line;
    }
    if (!best)
        return false;
    curl_easy_setopt(best->http.curl, CURLOPT_URL, best->peer.url);
    curl_easy_setopt(best->http.curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->question.size);
    curl_easy_setopt(best->http.curl, CURLOPT_POSTFIELDS, call->question.data);
    if (curl_multi_add_handle(call->caller->multi, best->http.curl) != CURLM_OK)
        return false;
    best->state = ACTIVE;
    best->began = call->shards[shard].asked_at = now;
    call->shards[shard].n_active++;
    return true;
}

/* ---- Replies ---- */

#define note_failure(shard, ...) ((shard)->status = cistern_fail(&(shard)->why, __VA_ARGS__))

/* Fails only if no replica would do better. Takes over a reply that is a success. */
static cistern_status judge(struct call *call, uint32_t number, struct cistern_buffer *reply,
                            const char *url, cistern_error *err)
{
    struct shard *shard = &call->shards[number];
    struct cistern_decoder in = { { reply->data, reply->size } };
    const struct wire_verdict *verdict = wire_take(&in, sizeof *verdict);

    if (!verdict || verdict->share.shard != number || verdict->status > CISTERN_EUNAVAILABLE ||
        verdict->share.n_shards != call->node->options.n_shards) {
        note_failure(shard, CISTERN_EUNAVAILABLE, "%s serves something else", url);
        return CISTERN_OK;
    }
    if (verdict->status == CISTERN_OK) {
        call->replies[number] = *reply;
        call->kept += reply->size;
        *reply = (struct cistern_buffer){};
        shard->answered = true;
        call->n_unanswered--;
        return CISTERN_OK;
    }
    note_failure(shard, (cistern_status)verdict->status, "%.*s", (int)in.rest.size, in.rest.data);
    call->moment->moved_on = verdict->moved_on && !call->moment->pinned;
    if (!call->moment->moved_on && shard->status != CISTERN_EINVAL)
        return CISTERN_OK;
    if (err) {
        *err = shard->why;
        err->item = verdict->item;
    }
    return shard->status;
}

static cistern_status take_reply(struct call *call, struct line *line, CURLcode result,
                                 cistern_error *err)
{
    struct shard *shard = &call->shards[line->peer.shard];
    cistern_status status = CISTERN_OK;
    long code = 0;

    curl_easy_getinfo(line->http.curl, CURLINFO_RESPONSE_CODE, &code);
    if (result != CURLE_OK)
        note_failure(shard, CISTERN_EUNAVAILABLE, "%s: %s", line->peer.url,
                     curl_easy_strerror(result));
    else if (code != 200)
        note_failure(shard, CISTERN_EUNAVAILABLE, "%s answers with status %ld", line->peer.url,
                     code);
    else if (!shard->answered)
        status = judge(call, line->peer.shard, &line->http.reply, line->peer.url, err);
    if (result != CURLE_OK || code != 200)
        cistern_roster_shun(&call->node->roster, line->peer.id);
    hang_up(call, line);
    return status;
}

static cistern_status charge_replies(const struct call *call, cistern_error *err)
{
    size_t bytes = call->kept;

    for (size_t i = 0; i < call->n_lines; i++)
        bytes += lines_of(call->caller)[i]->http.reply.size;
    return cistern_charge_set(call->charge, bytes, err);
}

static cistern_status transfer(struct call *call, cistern_error *err)
{
    int n;

    curl_multi_perform(call->caller->multi, &n);
    for (CURLMsg *message; (message = curl_multi_info_read(call->caller->multi, &n));) {
        char *line;

        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &line);
        CISTERN_TRY(take_reply(call, (struct line *)line, message->data.result, err));
    }
    return charge_replies(call, err);
}

/* ---- A call ---- */

static bool is_sending(const struct call *call)
{
    for (size_t i = 0; i < call->n_lines; i++) {
        const struct line *line = lines_of(call->caller)[i];
        curl_off_t sent = 0;

        if (line->state == ACTIVE &&
            curl_easy_getinfo(line->http.curl, CURLINFO_SIZE_UPLOAD_T, &sent) == CURLE_OK &&
            (size_t)sent < call->question.size)
            return true;
    }
    return false;
}

static cistern_status send_out(struct call *call, cistern_error *err)
{
    double deadline = cistern_now() + 0.002 + (double)call->question.size / UPLOAD_RATE;

    for (uint32_t shard = 0; shard < call->node->options.n_shards; shard++)
        if (shard != call->node->options.shard)
            dial(call, shard);
    CISTERN_TRY(transfer(call, err));
    while (is_sending(call) && cistern_now() < deadline) {
        curl_multi_poll(call->caller->multi, nullptr, 0, 1, nullptr);
        CISTERN_TRY(transfer(call, err));
    }
    return CISTERN_OK;
}

static cistern_status answer_here(struct call *call, bool patient, cistern_error *err)
{
    struct cluster_node *node = call->node;
    struct cistern_buffer reply = {};
    double began = cistern_now();
    cistern_status status =
        cistern_answer_question(node, &reply, call->question, call->moment->cancel, patient, err);

    if (status == CISTERN_OK)
        status = judge(call, node->options.shard, &reply, node->options.url, err);
    call->declined = !patient && call->shards[node->options.shard].status == CISTERN_EUNAVAILABLE;
    cistern_buffer_free(&reply);
    call->patience = LEAST_PATIENCE + 3 * (cistern_now() - began);
    return status;
}

static void give_up_on_dead(struct call *call, double now)
{
    for (size_t i = 0; i < call->n_lines; i++) {
        struct line *line = lines_of(call->caller)[i];

        if (line->state == ACTIVE && now > line->began + GRACE_SECONDS &&
            !cistern_roster_is_alive(&call->node->roster, line->peer.id)) {
            note_failure(&call->shards[line->peer.shard], CISTERN_EUNAVAILABLE,
                         "%s does not answer", line->peer.url);
            hang_up(call, line);
        }
    }
}

static cistern_status tend_shard(struct call *call, uint32_t number, double now, cistern_error *err)
{
    struct shard *shard = &call->shards[number];

    if (shard->answered || (shard->n_active && now < shard->asked_at + call->patience))
        return CISTERN_OK;
    if (dial(call, number) || shard->n_active)
        return CISTERN_OK;
    if (number == call->node->options.shard && call->declined)
        return answer_here(call, true, err);
    if (!call->refreshed) {
        call->refreshed = true;
        cistern_roster_refresh(&call->node->roster);
        CISTERN_TRY(enlist(call, err));
        if (dial(call, number))
            return CISTERN_OK;
    }
    if (!shard->status)
        note_failure(shard, CISTERN_EUNAVAILABLE, "no node serves it");
    return cistern_fail(err, shard->status, "shard %u/%u cannot answer: %s", number,
                        call->node->options.n_shards, shard->why.message);
}

static cistern_status converse(struct call *call, cistern_error *err)
{
    CISTERN_TRY(enlist(call, err));
    CISTERN_TRY(send_out(call, err));
    CISTERN_TRY(answer_here(call, false, err));
    for (;;) {
        CISTERN_TRY(transfer(call, err));
        if (call->n_unanswered == 0)
            return CISTERN_OK;
        CISTERN_TRY(cistern_check_cancel(&call->moment->cancel, err));

        double now = cistern_now();
        give_up_on_dead(call, now);
        for (uint32_t shard = 0; shard < call->node->options.n_shards; shard++)
            CISTERN_TRY(tend_shard(call, shard, now, err));
        if (call->n_unanswered)
            curl_multi_poll(call->caller->multi, nullptr, 0, POLL_MS, nullptr);
    }
}

cistern_status cistern_call(struct cistern_moment *moment, struct cistern_buffer *replies,
                            struct cistern_charge *charge, cistern_text question,
                            cistern_error *err)
{
    struct cluster_node *node = moment->node;
    struct call call = {
        moment,
        node,
        take_caller(node),
        .question = question,
        .replies = replies,
        .charge = charge,
        .shards = calloc(node->options.n_shards, sizeof *call.shards),
        .n_unanswered = node->options.n_shards,
    };
    cistern_status status =
        call.caller && call.shards ? converse(&call, err) : cistern_no_memory(err);

    for (size_t i = 0; i < call.n_lines; i++) {
        struct line *line = lines_of(call.caller)[i];

        if (line->state == ACTIVE && cistern_now() > line->began + LEAST_PATIENCE)
            cistern_roster_shun(&node->roster, line->peer.id);
        hang_up(&call, line);
    }
    if (call.caller)
        give_caller(node, call.caller);
    free(call.shards);
    return status;
}
