/* The handlers that the route table names. */
#ifndef CISTERN_SERVER_HANDLERS_H
#define CISTERN_SERVER_HANDLERS_H

#include "format/json_answer.h"
#include "server/request.h"

/* collections.c */
request_step handle_create, handle_describe, handle_list, handle_drop;

/* items.c */
request_step handle_upsert, handle_dedup, handle_get_item, handle_delete_item, handle_delete;

/* upload_ndjson.c and upload_npy.c */
request_step open_ndjson, handle_ndjson, open_npy, handle_npy;
cistern_status feed_ndjson(struct request *request, cistern_text piece);
cistern_status feed_npy(struct request *request, cistern_text piece);

/* search.c */
request_step handle_search, handle_search_npy, handle_classify, handle_classify_npy;

/* learn.c. A forest is written as members, without braces. */
request_step handle_train;
void write_forest(struct cistern_buffer *out, const cistern_forest_summary *forest);
void write_classification(struct cistern_buffer *out, const cistern_verdicts *verdicts, size_t i,
                          bool explain);

/* streams.c */
request_step handle_export, handle_duplicates, handle_graph;

/* snapshots.c */
request_step handle_snapshot, open_restore, handle_restore;
cistern_status feed_restore(struct request *request, cistern_text piece);

/* inspect.c */
request_step handle_hash, handle_compare, handle_recall;

/* stats.c */
request_step handle_stats;

/* status.c and metrics.c */
request_step handle_info, handle_health, handle_ready, handle_metrics;

/* shard.c */
request_step handle_shard;

/* files.c */
request_step handle_console, handle_openapi;

#endif
