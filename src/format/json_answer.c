/* The engine's answers as JSON. */
#include "format/json_answer.h"

void cistern_write_match(struct cistern_buffer *out, const cistern_match *match, unsigned parts)
{
    cistern_write_raw(out, "{\"id\":");
    cistern_write_string(out, match->id);
    cistern_write_raw(out, ",\"score\":");
    cistern_write_double(out, match->score);
    if (parts) {
        cistern_item item = cistern_match_item(match);

        cistern_write_parts(out, &item, parts);
    }
    cistern_write_raw(out, "}");
}

void cistern_write_item_line(struct cistern_buffer *out, const cistern_answer *answer)
{
    cistern_item item = cistern_match_item(&answer->subject);

    cistern_write_item(out, &item);
    cistern_write_raw(out, "\n");
}

void cistern_write_pair_lines(struct cistern_buffer *out, const cistern_answer *answer)
{
    for (size_t i = 0; i < answer->n_matches; i++) {
        cistern_write_raw(out, "{\"a\":");
        cistern_write_string(out, answer->subject.id);
        cistern_write_raw(out, ",\"b\":");
        cistern_write_string(out, answer->matches[i].id);
        cistern_write_raw(out, ",\"score\":");
        cistern_write_double(out, answer->matches[i].score);
        cistern_write_raw(out, "}\n");
    }
}

static void write_list_line(struct cistern_buffer *out, const cistern_answer *answer,
                            const char *before_subject, const char *before_matches)
{
    cistern_write_raw(out, before_subject);
    cistern_write_string(out, answer->subject.id);
    cistern_write_raw(out, before_matches);
    for (size_t i = 0; i < answer->n_matches; i++) {
        if (i > 0)
            cistern_write_raw(out, ",");
        cistern_write_match(out, &answer->matches[i], 0);
    }
    cistern_write_raw(out, answer->truncated ? "],\"truncated\":true}\n" : "]}\n");
}

void cistern_write_group_line(struct cistern_buffer *out, const cistern_answer *answer)
{
    write_list_line(out, answer, "{\"keep\":", ",\"duplicates\":[");
}

void cistern_write_graph_line(struct cistern_buffer *out, const cistern_answer *answer)
{
    write_list_line(out, answer, "{\"id\":", ",\"matches\":[");
}
