#include "backend/errand.h"

#include "backend/resident.h"

size_t cistern_indexes_bytes(const struct cistern_indexes *indexes)
{
    return cistern_searcher_of(indexes)->bytes(indexes) +
           cistern_array_bytes(indexes->copies->next);
}

bool cistern_errand_start(struct cistern_errand *errand, struct cistern_budget *budget)
{
    errand->most_units = errand->n * cistern_usual_units(&errand->indexes);
    errand->quests = cistern_array_new(budget, errand->n, sizeof *errand->quests, nullptr);
    errand->places = cistern_array_new(budget, errand->n, sizeof *errand->places, nullptr);
    errand->bodies = cistern_array_new(budget, errand->most_units, CISTERN_UNIT, nullptr);
    return errand->quests && errand->places && errand->bodies;
}

void cistern_errand_free(struct cistern_errand *errand)
{
    cistern_array_free(errand->quests);
    cistern_array_free(errand->places);
    cistern_array_free(errand->bodies);
    cistern_buffer_free(&errand->lists);
    *errand = (struct cistern_errand){};
}

void *cistern_errand_room(struct cistern_errand *errand, struct cistern_quest *quest, size_t units)
{
    size_t begin = errand->n_units;

    do {
        if (begin + units > errand->most_units)
            return nullptr;
    } while (!atomic_compare_exchange_weak(&errand->n_units, &begin, begin + units));
    quest->begin = (uint32_t)begin;
    return errand->bodies + begin * CISTERN_UNIT;
}

void cistern_errand_ask(struct cistern_errand *errand, size_t i, struct cistern_search *search)
{
    struct cistern_quest quest = {
        .last_rank = UINT32_MAX,
        .blind = UINT32_MAX,
        .first = (uint32_t)search->target.first,
        .excluded = (uint32_t)search->target.excluded,
        .stage = CISTERN_COVERING,
    };

    if (!cistern_searcher_of(&errand->indexes)->ask(errand, &quest, search))
        return;
    errand->quests[i] = quest;
    if (!errand->asked)
        errand->asked = true;
}

bool cistern_errand_score(const struct cistern_errand *errand, size_t i,
                          struct cistern_search *search)
{
    const struct cistern_cells *cells = errand->indexes.cells;

    if (i >= errand->n_answered || errand->places[i] == CISTERN_NO_LIST)
        return false;
    const uint32_t *list = (const uint32_t *)errand->lists.data + errand->places[i];

    /* Rows that gave the radius may lie in cells that are out of its reach. */
    if (cells && search->floor == -INFINITY &&
        list[CISTERN_LIST_LENGTH] < CISTERN_MIN(search->k, cells->n_entries - 1))
        return false;
    if (cells)
        cistern_search_score(search, cells->outliers, cells->n_outliers);
    cistern_search_score(search, list + CISTERN_LIST_HEADS, list[CISTERN_LIST_LENGTH]);
    search->touched += list[CISTERN_LIST_TOUCHED];
    return true;
}
