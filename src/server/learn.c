/* Learning from labels. Queries to classify go the way of searches; see search.c. */
#include <inttypes.h>

#include "base/util.h"
#include "server/handlers.h"

void write_forest(struct cistern_buffer *out, const cistern_forest_summary *forest)
{
    cistern_write_raw(out, "\"label\":");
    cistern_write_string(out, cistern_text_of(forest->label));
    cistern_write_raw(out, ",\"accuracy\":");
    cistern_write_double(out, forest->accuracy);
    cistern_buffer_printf(out,
                          ",\"held_out\":%" PRIu64 ",\"items\":%" PRIu64 ",\"skipped\":%" PRIu64
                          ",\"classes\":%" PRIu32 ",\"trees\":%" PRIu32 ",\"depth\":%" PRIu32
                          ",\"leaves\":%" PRIu64 ",\"model\":\"%016" PRIx64 "\"",
                          forest->held_out, forest->items, forest->skipped, forest->classes,
                          forest->trees, forest->depth, forest->leaves, forest->model);
}

cistern_status handle_train(struct request *request)
{
    const struct arguments *arguments = &request->arguments;
    cistern_train_options options = { arguments->label, arguments->trees, arguments->depth,
                                      arguments->search.filter, arguments->search.cancel };
    cistern_training_report report;

    CISTERN_TRY(cistern_train(request->db, &report, request->name, &options, &request->err));
    cistern_write_raw(&request->reply.body, "{");
    write_forest(&request->reply.body, &report.forest);
    cistern_buffer_printf(&request->reply.body, ",\"device\":\"%s\"}\n", report.device);
    return CISTERN_OK;
}

void write_classification(struct cistern_buffer *out, const cistern_verdicts *verdicts, size_t i,
                          bool explain)
{
    const cistern_verdict *verdict = &verdicts->verdicts[i];
    cistern_text best = verdict->n_votes ? verdict->votes[0].label : cistern_text_of("null");

    cistern_write_raw(out, "{\"label\":");
    cistern_buffer_append(out, best.data, best.size);
    cistern_write_raw(out, ",\"probabilities\":{");
    for (size_t at = 0; at < verdict->n_votes; at++) {
        cistern_text label = verdict->votes[at].label;
        const char *quote = label.data[0] == '"' ? "" : "\"";

        cistern_write_raw(out, at ? "," : "");
        cistern_write_raw(out, quote);
        cistern_buffer_append(out, label.data, label.size);
        cistern_write_raw(out, quote);
        cistern_write_raw(out, ":");
        cistern_write_double(out, verdict->votes[at].probability);
    }
    cistern_write_raw(out, verdicts->by_forest ? "},\"by\":\"forest\"" : "},\"by\":\"neighbours\"");
    if (explain)
        cistern_buffer_printf(out, ",\"explain\":{\"device\":\"%s\"}", verdicts->device);
    cistern_write_raw(out, "}");
}
