/* Fitting a forest to the labels of the items in a scope. It holds no lock meanwhile. Examples go
 * in order of class and then of their ids' hashes, so the order of writing makes no difference. */
#include "base/sort.h"
#include "collection/catalog.h"
#include "collection/classes.h"
#include "collection/classifier.h"
#include "collection/labels.h"
#include "collection/scope.h"

struct lesson {
    const cistern_train_options *options;
    cistern_training_report report;

    struct cistern_scope scope;
    struct cistern_place *places;
    struct cistern_classes classes;
    struct cistern_pair *order;
    const float **vectors;
    uint16_t *sorted_classes;
    struct cistern_planting planting;
};

static void forget(struct lesson *lesson)
{
    cistern_planting_free(&lesson->planting);
    cistern_model_free(lesson->planting.model);
    cistern_array_free(lesson->sorted_classes);
    cistern_array_free(lesson->vectors);
    cistern_array_free(lesson->order);
    cistern_classes_free(&lesson->classes);
    cistern_array_free(lesson->places);
    cistern_scope_close(&lesson->scope);
}

static cistern_text read_metadata(const void *context, size_t i)
{
    const struct lesson *lesson = context;

    return cistern_view_row(lesson->scope.view, lesson->places[i]).metadata;
}

static cistern_status find_classes(struct lesson *lesson, cistern_error *err)
{
    const struct cistern_scope *scope = &lesson->scope;
    const struct cistern_classes *classes = &lesson->classes;
    const char *field = lesson->options->label;
    struct cistern_metadata_rows rows = { read_metadata, lesson, scope->count, &scope->db->budget };

    if (scope->count > INT32_MAX)
        return cistern_fail(err, CISTERN_EINVAL, "training takes at most %d items; add a filter",
                            INT32_MAX);
    if (!(lesson->places = cistern_scope_list(scope, err)))
        return CISTERN_ENOMEM;
    CISTERN_TRY(cistern_classes_find(&lesson->classes, &rows, field, scope->db->team, err));
    if (classes->n == 1)
        return cistern_fail(
            err, CISTERN_EINVAL,
            "training needs at least two classes, but all %zu items with a label in "
            "\"%.80s\" have %.80s",
            classes->n_labelled, field, classes->names.data + strlen(field) + 1);
    if (classes->n_labelled < CISTERN_MIN_EXAMPLES)
        return cistern_fail(err, CISTERN_EINVAL,
                            "training needs at least %d items with one string, number or boolean "
                            "in the metadata field \"%.80s\", but %zu of %zu have that",
                            CISTERN_MIN_EXAMPLES, field, classes->n_labelled, scope->count);
    return CISTERN_OK;
}

/* Items without a label come last. */
static cistern_status rank_items(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct lesson *lesson = context;

    for (size_t i = begin; i < end; i++) {
        uint64_t label = lesson->classes.of_rows[i];
        uint64_t hash = cistern_id_hash(cistern_view_row(lesson->scope.view, lesson->places[i]).id);

        lesson->order[i] =
            (struct cistern_pair){ label << (64 - CISTERN_CLASS_BITS) | hash >> CISTERN_CLASS_BITS,
                                   (uint32_t)i };
    }
    return CISTERN_OK;
}

static cistern_status fetch_examples(void *context, size_t begin, size_t end, cistern_error *)
{
    const struct lesson *lesson = context;

    for (size_t at = begin; at < end; at++) {
        uint32_t i = lesson->order[at].row;

        lesson->vectors[at] = cistern_view_row(lesson->scope.view, lesson->places[i]).point.values;
        lesson->sorted_classes[at] = lesson->classes.of_rows[i];
    }
    return CISTERN_OK;
}

static cistern_status list_examples(struct lesson *lesson, cistern_error *err)
{
    enum {
        GRAIN = 4096
    };
    const struct cistern_classes *classes = &lesson->classes;
    cistern *db = lesson->scope.db;
    struct cistern_workshop shop = { .budget = &db->budget };
    size_t all = lesson->scope.count, n = classes->n_labelled;

    if (!CISTERN_NEW_ARRAY(&shop, lesson->order, 2 * all, err) ||
        !CISTERN_NEW_ARRAY(&shop, lesson->vectors, n, err) ||
        !CISTERN_NEW_ARRAY(&shop, lesson->sorted_classes, n, err))
        return CISTERN_ENOMEM;
    CISTERN_TRY(cistern_parallel(db->team, all, GRAIN, rank_items, lesson, err));
    cistern_sort_pairs(lesson->order, lesson->order + all, all);
    CISTERN_TRY(cistern_parallel(db->team, n, GRAIN, fetch_examples, lesson, err));
    lesson->planting.examples = (struct cistern_examples){
        .n = n,
        .skipped = all - n,
        .vectors = lesson->vectors,
        .classes = lesson->sorted_classes,
        .n_classes = classes->n,
        .names = { classes->names.data, classes->names.size },
    };
    return CISTERN_OK;
}

static cistern_status learn(struct lesson *lesson, struct cistern_collection *collection,
                            cistern_error *err)
{
    const cistern_train_options *options = lesson->options;
    struct cistern_planting *planting = &lesson->planting;
    cistern_settings settings = cistern_forest_settings(collection, options->trees, options->depth);
    cistern *db = collection->db;
    bool on_device = false;

    if (settings.type != CISTERN_DENSE)
        return cistern_fail(err, CISTERN_EINVAL,
                            "a forest learns from dense vectors, but this collection holds %s "
                            "items; classify works on those without training",
                            cistern_type_name(settings.type));
    CISTERN_TRY(cistern_scope_gather(&lesson->scope, collection, options->filter, nullptr,
                                     CISTERN_EVERY_ITEM, err));
    CISTERN_TRY(find_classes(lesson, err));
    CISTERN_TRY(list_examples(lesson, err));
    CISTERN_TRY(cistern_model_new(&planting->model, &settings, &collection->shape, 0, err));
    planting->team = db->team;
    planting->budget = &db->budget;
    planting->cancel = &options->cancel;
    CISTERN_TRY(cistern_backend_plant(db->backend, planting, &on_device, err));
    lesson->report = (cistern_training_report){ cistern_forest_summary_of(planting->model),
                                                on_device ? "opencl" : "cpu" };
    return cistern_write_classifier(collection, planting->model, err);
}

struct training {
    const cistern_train_options *options;
    cistern_training_report *out;
};

static cistern_status train(struct cistern_collection *collection, void *context,
                            cistern_error *err)
{
    const struct training *training = context;
    struct lesson lesson = { training->options };
    cistern_status status = learn(&lesson, collection, err);

    if (status == CISTERN_OK)
        *training->out = lesson.report;
    forget(&lesson);
    return status;
}

cistern_status cistern_train(cistern *db, cistern_training_report *out, const char *name,
                             const cistern_train_options *options, cistern_error *err)
{
    CISTERN_TRY(cistern_check_label_field(options ? options->label : nullptr, err));
    if (options->trees > CISTERN_MAX_TREES || options->depth > CISTERN_MAX_DEPTH)
        return cistern_fail(err, CISTERN_EINVAL,
                            "a forest has at most %d trees, of depth %d at most", CISTERN_MAX_TREES,
                            CISTERN_MAX_DEPTH);
    return cistern_catalog_change(db, name, nullptr, train, &(struct training){ options, out },
                                  err);
}
