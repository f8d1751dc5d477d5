/* Multi-probe for signed random projection: which buckets hold a query's neighbours, and how
 * surely.
 *
 * If the query's projection on a bit is m standard deviations, a neighbour at angle a falls on the
 * other side with probability Phi(-|m| / tan a), independently for each bit. So every bucket has a
 * known chance of holding the neighbour. A heap yields buckets in order of that chance, by the
 * shift and expand steps of Lv et al. A bucket comes after all that flip a subset of its bits, so
 * overrating a flip can only understate the recall: each allowance below errs that way. */
#include "hash/projection.h"

/* Orders probes when no threshold gives an angle. */
static constexpr double NEARBY_TANGENT = 0.5;

/* Past this, the probes would cover most of the collection. */
static constexpr double WIDEST_TANGENT = 4.0;

struct table {
    float odds[CISTERN_MAX_HASHES];     /* That a bit flips. The first `sorted` are descending. */
    uint8_t places[CISTERN_MAX_HASHES]; /* Each of those bits' position in the key. */
    uint32_t sorted, probes;
    double missed; /* The chance that no probe so far holds the neighbour. */
};

struct bucket {
    double chance;
    uint32_t key;
    uint16_t table;
    uint16_t reach; /* Its flips are among the table's first `reach` odds, and include the last. */
};

struct walk {
    struct table tables[CISTERN_MAX_TABLES];
    struct bucket heap[CISTERN_MAX_TABLES + CISTERN_MAX_PROBES + 1];
    size_t n;
    uint32_t bits;
};

unsigned cistern_srp_levels(uint32_t bits[CISTERN_MAX_LEVELS], const struct cistern_model *model)
{
    unsigned n = 0;

    for (uint32_t sixths = 3; sixths <= 6; sixths++) {
        uint32_t length = (model->index.hashes * sixths + 5) / 6;

        if (n == 0 || length > bits[n - 1])
            bits[n++] = length;
    }
    return n;
}

/* Phi(-z) for z >= 0, to within 2e-7: Abramowitz and Stegun, 26.2.19. */
static inline float gaussian_tail(float z)
{
    float x = 0.0000380036F + z * (0.0000488906F + z * 0.000005383F);

    x = 1 / (1 + z * (0.049867347F + z * (0.0211410061F + z * (0.0032776263F + z * x))));
    x *= x;
    x *= x;
    x *= x;
    return x * x / 2 + 1e-12F;
}

/* A bit that samples dimensions sees an unknown part of the way to the neighbour, `share` of it on
 * average. This is the most that the flip's chance can be, however that part is distributed. */
static float sampled_tail(float z, float share)
{
    const float knee = 1.19F; /* Where z^2 Phi(-z) is greatest. */

    if (z >= knee)
        return share * gaussian_tail(z);
    if (z >= knee * sqrtf(share))
        return share * gaussian_tail(knee) * knee * knee / (z * z);
    return gaussian_tail(z / sqrtf(share));
}

/* Turns each sum into the chance that a neighbour's has the other sign. */
static void weigh_bits(struct cistern_projection *query, size_t bits, double tangent)
{
    float per_sum = (float)(1 / fmax(query->spread * tangent, 1e-3));
    float *sums = query->sums;

    if (query->share < 1) {
        for (size_t i = 0; i < bits; i++)
            sums[i] = sampled_tail(fabsf(sums[i]) * per_sum, (float)query->share);
        return;
    }
#pragma omp simd
    for (size_t i = 0; i < bits; i++)
        sums[i] = gaussian_tail(fabsf(sums[i]) * per_sum);
}

static void push(struct walk *walk, struct bucket bucket)
{
    size_t at = walk->n++;

    for (; at > 0 && walk->heap[(at - 1) / 2].chance < bucket.chance; at = (at - 1) / 2)
        walk->heap[at] = walk->heap[(at - 1) / 2];
    walk->heap[at] = bucket;
}

static struct bucket pop(struct walk *walk)
{
    struct bucket *heap = walk->heap, best = heap[0], last = heap[--walk->n];
    size_t at = 0;

    for (size_t child = 1; child < walk->n; at = child, child = 2 * at + 1) {
        child += heap[child + 1].chance > heap[child].chance;
        if (heap[child].chance <= last.chance)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

/* Puts the query's own bucket of a table on the heap, cut to walk->bits. */
static void open_table(struct walk *walk, const struct cistern_projection *query, uint32_t number,
                       uint32_t hashes)
{
    const float *flips = query->sums + (size_t)(number + 1) * hashes - walk->bits;
    struct table *table = &walk->tables[number];
    uint32_t unused = 32 - walk->bits;
    float chance = 1;

    for (uint32_t i = 0; i < walk->bits; i++) {
        table->odds[i] = flips[i] / (1 - flips[i]);
        table->places[i] = (uint8_t)(unused + i);
        chance *= 1 - flips[i];
    }
    table->sorted = table->probes = 0;
    table->missed = 1;
    push(walk,
         (struct bucket){ chance, (uint32_t)((uint64_t)query->keys[number] >> unused << unused),
                          (uint16_t)number });
}

/* One step of a selection sort: most walks need only a table's first few bits. */
static void sort_one_more(struct table *table, uint32_t bits)
{
    uint32_t next = table->sorted++, best = next;
    float most = table->odds[next];
    uint8_t place;

    for (uint32_t i = next + 1; i < bits; i++) {
        best = table->odds[i] > most ? i : best;
        most = table->odds[i] > most ? table->odds[i] : most;
    }
    place = table->places[best];
    table->odds[best] = table->odds[next];
    table->places[best] = table->places[next];
    table->odds[next] = most;
    table->places[next] = place;
}

/* A bucket leads to two: with the next bit flipped as well as its last, and instead of it. */
static void push_successors(struct walk *walk, struct bucket bucket)
{
    struct table *table = &walk->tables[bucket.table];
    uint32_t next = bucket.reach++;

    if (next == walk->bits)
        return;
    if (next == table->sorted)
        sort_one_more(table, walk->bits);
    bucket.chance *= table->odds[next];
    bucket.key ^= 1U << table->places[next];
    push(walk, bucket);
    if (next == 0)
        return;
    bucket.chance /= table->odds[next - 1];
    bucket.key ^= 1U << table->places[next - 1];
    push(walk, bucket);
}

bool cistern_srp_nearby(uint32_t *keys, const struct cistern_model *model,
                        const struct cistern_point *point, uint32_t probes,
                        struct cistern_buffer *scratch)
{
    struct cistern_projection query;
    struct walk walk;

    if (!cistern_srp_project(&query, model, point, scratch))
        return false;
    weigh_bits(&query, cistern_srp_bits(model), NEARBY_TANGENT);
    walk.bits = model->index.hashes;
    for (uint32_t table = 0; table < model->index.tables; table++) {
        walk.n = 0;
        open_table(&walk, &query, table, walk.bits);
        for (uint32_t i = 0; i < probes; i++) {
            struct bucket bucket = pop(&walk);

            *keys++ = bucket.key;
            push_successors(&walk, bucket);
        }
    }
    return true;
}

/* Whether the probes that are left, none likelier than `chance`, are clearly too few. */
static bool hopeless(double missed, double allowed, double chance, size_t left)
{
    return log(missed / allowed) > chance * (double)left;
}

/* Takes the likeliest buckets of `bits` bits until at most `allowed` of neighbours are missed. */
static size_t plan_depth(struct cistern_probe *out, const struct cistern_model *model,
                         const struct cistern_projection *query, uint32_t bits, double allowed)
{
    struct walk walk;
    double missed = 1;
    size_t n = 0;

    walk.n = 0;
    walk.bits = bits;
    for (uint32_t table = 0; table < model->index.tables; table++)
        open_table(&walk, query, table, model->index.hashes);
    while (walk.n > 0 && n < CISTERN_MAX_PROBES) {
        struct bucket bucket = pop(&walk);
        struct table *table = &walk.tables[bucket.table];
        /* Rounding must not pass for certainty. */
        double rest = CISTERN_MAX(table->missed - bucket.chance, 1e-5);

        if (table->probes++ >= model->index.probes)
            continue;
        out[n++] = (struct cistern_probe){ bucket.table, bucket.key, bits };
        missed *= rest / table->missed;
        table->missed = rest;
        if (missed <= allowed)
            return n;
        if (n % 32 == 0 && hopeless(missed, allowed, bucket.chance, CISTERN_MAX_PROBES - n))
            break;
        push_successors(&walk, bucket);
    }
    return 0;
}

static bool is_centred(const struct cistern_model *model)
{
    return model->centre &&
           cistern_hashing_for(model->isa)->largest(model->centre, model->shape.dim) > 0;
}

/* How far rounding may move the query and a neighbour apart, squared. The two errors are all but
 * independent of each other and of the way between the points, so their squares add. */
static double rounding_slack(const struct cistern_model *model,
                             const struct cistern_projection *query, double radius)
{
    double step = query->step + radius / INT8_MAX; /* The most that a dense neighbour's can be. */
    double theirs = model->shape.dim * step * step / 12;

    return query->square_error + fmax(theirs, query->square_error);
}

/* The tangent of the widest angle, as hashed, between the query and an item that passes. A
 * threshold is a ball round the query, which the centre sees under the angle asin(radius / length).
 */
static double widest_tangent(const struct cistern_model *model,
                             const struct cistern_projection *query, double threshold)
{
    bool cosine = model->shape.metric == CISTERN_COSINE;
    double radius = model->gain * (cosine ? sqrt(fmax(0, 2 - 2 * threshold)) : fmax(0, threshold));
    double square = query->length * query->length, across = radius * radius;

    if (cosine && !is_centred(model))
        across = threshold > 0 ? square * fmax(0, 1 - threshold * threshold) : square;
    if (across >= square)
        return INFINITY;
    return sqrt((across + rounding_slack(model, query, radius)) / (square - across));
}

size_t cistern_srp_plan(struct cistern_probe out[CISTERN_MAX_PROBES],
                        const struct cistern_model *model, const struct cistern_point *query,
                        double threshold, double recall, struct cistern_buffer *scratch)
{
    struct cistern_projection projection;
    uint32_t bits[CISTERN_MAX_LEVELS];
    double tangent;
    size_t n = 0;

    if (model->shape.metric == CISTERN_DOT || recall >= 1 ||
        !cistern_srp_project(&projection, model, query, scratch))
        return 0;
    tangent = widest_tangent(model, &projection, threshold);
    if (tangent > WIDEST_TANGENT)
        return 0;
    weigh_bits(&projection, cistern_srp_bits(model), tangent);
    for (unsigned level = cistern_srp_levels(bits, model); level > 0 && n == 0; level--)
        n = plan_depth(out, model, &projection, bits[level - 1], (1 - recall) / 2);
    return n;
}
