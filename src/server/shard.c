/* The route by which nodes of a cluster ask each other. */
#include "cluster/cluster.h"
#include "server/handlers.h"

cistern_status handle_shard(struct request *request)
{
    request->reply.type = "application/octet-stream";
    return cistern_answer_node(request->db, &request->reply.body,
                               (cistern_text){ request->body.data, request->body.size },
                               request->arguments.search.cancel, &request->err);
}
