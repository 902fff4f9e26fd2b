#include "app/diagnosis/diagnosis.h"

#include "app/diagnosis/importance.h"
#include "app/inputs/inputs.h"
#include "app/model/unseen.h"

static void check_request(const Diagnosis *diagnosis, const Model *model) {
    if (diagnosis->by && !*diagnosis->by) {
        fail(EXIT_INPUT, "the name of the column to slice by is empty");
    }
    if (diagnosis->by && schema_find(&model->schema.bags, diagnosis->by) >= 0) {
        fail(EXIT_INPUT, "the bag '%s' holds %s", diagnosis->by, SLICED_LISTS_FAULT);
    }
    if (diagnosis->importance && config_ranks_items(model->config)) {
        fail(EXIT_INPUT, "HSTU has no importance of columns: its one list of items is both what it "
                         "reads and what it predicts");
    }
}

void diagnosis_open(Diagnosis *diagnosis, const Model *model, const Config *config,
                    const Names *paths) {
    const Comm *comm = model->platform->comm;
    check_request(diagnosis, model);
    Config *reading = memory_copy(config, sizeof *config);
    reading->data.import.by = diagnosis->by;
    diagnosis->data = inputs_open(comm, reading, paths, &model->schema);
    model_check_labels(model, dataset_schema(diagnosis->data), paths->items[0]);
    if (diagnosis->importance) {
        importance_check(diagnosis->data, paths->items[0]);
    }
    if (diagnosis->by) {
        diagnosis->slices = slices_find(comm, diagnosis->data, diagnosis->by);
    }
}

Json *diagnosis_run(const Diagnosis *diagnosis, Session *session) {
    EvaluationSpec evaluation = {.should_stop = diagnosis->should_stop,
                                 .slices = diagnosis->by ? &diagnosis->slices : NULL,
                                 .without_curves = true};
    Json *metrics = session_evaluate(session, diagnosis->data, &evaluation);
    if (metrics && diagnosis->importance) {
        metrics = importance_add(metrics, session, diagnosis->data, &evaluation);
    }
    session_warn_of_unseen(session);
    return metrics;
}
