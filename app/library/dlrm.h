// libdlrm: train a model, load it, and score raw rows. docs/library.md has examples.
//
// A call that can fail returns a status, and dlrm_error gives the message. No call ends the
// process, prints or handles signals, and only dlrm_job_join starts MPI. Any thread may make any
// call, but a session serves one thread at a time. Text is UTF-8, a path may begin with ~/, and
// arguments need not outlive their call.
#ifndef DLRM_H
#define DLRM_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// The program's exit statuses.
typedef enum DlrmStatus {
    DLRM_OK = 0,
    DLRM_ERROR = 1,     // anything that is not listed below
    DLRM_BAD_INPUT = 2, // an argument, a config, data or a model's files
    DLRM_DIVERGED = 3,  // a loss, weight or score that is not finite
    DLRM_STOPPED = 4,   // on request; the same call resumes a run
} DlrmStatus;

const char *dlrm_version(void);

// The message of this thread's latest call that did not return DLRM_OK.
const char *dlrm_error(void);

// Names the Python whose pyarrow reads Parquet and its kin, for all threads. DLRM_PYTHON goes
// first.
DlrmStatus dlrm_set_python(const char *program);

// Messages, progress and threads

typedef enum DlrmLevel {
    DLRM_INFO = 0,
    DLRM_WARNING = 1,
    DLRM_PROGRESS = 2, // a line that replaces the last of its level; at most five a second
} DlrmLevel;

// Outside training's steps, as while data is converted or scored, it stays as it was.
typedef struct DlrmProgress {
    int64_t step, steps; // done, and to do in all; both 0 before this call's first step
    double loss;         // a moving mean; NaN before that step
    const char *valid;   // the latest validation's metrics as JSON, or NULL
} DlrmProgress;

// NULL and {0} are silent. The callbacks run on the calling thread, and may call the library, but
// not with the session that is at work.
typedef struct DlrmOptions {
    void *context; // for the callbacks
    void (*message)(void *context, DlrmLevel level, const char *text);
    // Called after each step, and all through other long work. Any result but 0 stops the call with
    // DLRM_STOPPED; training first saves a checkpoint.
    int (*progress)(void *context, const DlrmProgress *progress);
    double progress_seconds; // the least time between two calls of `progress`
    int threads;             // for work on the CPU; 0 is OMP_NUM_THREADS, or else all cores
} DlrmOptions;

// Data

// Raw values, as the training data had them, in exactly one of three arrays.
typedef struct DlrmColumn {
    const char *name;
    const char *const *texts; // NULL is a missing value
    const double *numbers;    // NaN is a missing value
    const int64_t *integers;
    // NULL, or [rows + 1] for a list in each row, such as a bag: row r has the values from
    // offsets[r] up to offsets[r + 1].
    const int64_t *offsets;
} DlrmColumn;

struct ArrowArrayStream; // of Arrow's C stream interface

// Exactly one of `columns`, `stream` and `paths`. Columns are found by name.
typedef struct DlrmData {
    const DlrmColumn *columns;
    int column_count;
    int64_t rows;                    // of `columns`
    struct ArrowArrayStream *stream; // the call reads it, and the caller releases it
    const char *const *paths;        // ended by NULL: anything that `dlrm predict` reads
} DlrmData;

// Models

typedef struct DlrmModel DlrmModel;

// `path` is a run, a checkpoint or an export. `overrides` is NULL, or KEY=VALUE texts ended by
// NULL, as `dlrm predict` takes them.
DlrmStatus dlrm_model_load(const char *path, const char *const *overrides,
                           const DlrmOptions *options, DlrmModel **model);
// Takes NULL too. Open sessions keep the model until the last is closed.
void dlrm_model_close(DlrmModel *model);

typedef enum DlrmRole { DLRM_DENSE = 0, DLRM_SPARSE = 1, DLRM_BAG = 2 } DlrmRole;

typedef struct DlrmInput {
    const char *name;
    DlrmRole role;
    int dim; // of its embeddings, or the length of a dense column's lists; else 0
} DlrmInput;

typedef struct DlrmOutput {
    const char *name; // its column in `dlrm predict`
    const char *task; // NULL in a model without `tasks`
    const char *kind; // "probability", "value", or "class" for a class's number
    int class_count;  // of its task; 0 for a regression
    // Each class's label, ended by NULL. It is NULL where the labels were the classes' numbers.
    const char *const *classes;
} DlrmOutput;

typedef struct DlrmModelInfo {
    const DlrmInput *inputs;
    int input_count;
    const DlrmOutput *outputs;
    int output_count; // 0 for HSTU, which only recommends
} DlrmModelInfo;

// It lasts as long as the model.
const DlrmModelInfo *dlrm_model_info(const DlrmModel *model);

typedef struct DlrmModelVersion {
    char digest[17]; // as an export's and a delta's JSON have it
    int64_t step;
} DlrmModelVersion;

// Which weights the model has now.
DlrmStatus dlrm_model_version(DlrmModel *model, DlrmModelVersion *version);

// Takes in the directory that `dlrm export --since` wrote, which may then be deleted. Other threads
// may score meanwhile, and each of their calls sees wholly the old model or wholly the new. A delta
// for another base is DLRM_BAD_INPUT, and a failure leaves the model as it was. It cannot be called
// from a callback of a call on the same model.
DlrmStatus dlrm_model_apply(DlrmModel *model, const char *delta, const DlrmOptions *options);

// As `dlrm export`.
DlrmStatus dlrm_export(const char *path, const char *directory, const DlrmOptions *options);

// Scoring

// The buffers of one user of a model. Sessions share its weights, and score at the same time. A
// result lasts until its session's next call, and a session stays usable after a failure.
typedef struct DlrmSession DlrmSession;

// It keeps a copy of `options` for all its calls.
DlrmStatus dlrm_session_open(DlrmModel *model, const DlrmOptions *options, DlrmSession **session);
void dlrm_session_close(DlrmSession *session); // takes NULL too

typedef struct DlrmScores {
    int64_t rows;
    int columns;          // the model's outputs
    const double *values; // [rows][columns]
} DlrmScores;

// As `dlrm predict`. `context` is NULL, or one row with the columns that all rows share, which are
// looked up once; neither is then given as paths.
DlrmStatus dlrm_score(DlrmSession *session, const DlrmData *data, const DlrmData *context,
                      DlrmScores *scores);

// A line of `dlrm predict --top`.
typedef struct DlrmRecommendation {
    int64_t row;      // of the data, from 0
    int64_t rank;     // from 1
    const char *item; // or class, as the training data wrote it
    int64_t number;   // the same, where the model's items are `numbers`
    double score;
} DlrmRecommendation;

typedef struct DlrmRecommendations {
    int64_t count;
    const DlrmRecommendation *lines; // row after row, best first
    int numbers;                     // 1 if all the model's items were plain whole numbers
} DlrmRecommendations;

// As `dlrm predict --top`, with a `k` from 1 to 10000. A row has fewer lines only where fewer items
// are left.
DlrmStatus dlrm_recommend(DlrmSession *session, const DlrmData *data, int64_t k,
                          DlrmRecommendations *recommendations);

// Gives the JSON that `dlrm eval` prints.
DlrmStatus dlrm_evaluate(DlrmSession *session, const DlrmData *data, const char **metrics);
// The same with `--by`, unless `by` is NULL, and with `--importance`, unless `importance` is 0.
DlrmStatus dlrm_diagnose(DlrmSession *session, const DlrmData *data, const char *by, int importance,
                         const char **metrics);

typedef struct DlrmEmbeddings {
    int64_t rows;
    int dim;
    const float *values; // [rows][dim]
} DlrmEmbeddings;

// The vectors that the sparse or bag column `column` has for the raw ids in the first column of
// `ids`, which is not given as paths.
DlrmStatus dlrm_embeddings(DlrmSession *session, const char *column, const DlrmData *ids,
                           DlrmEmbeddings *embeddings);

// Training

// Any member may be NULL. Later ones replace what earlier ones say.
typedef struct DlrmTraining {
    const char *config;           // a YAML file or a preset, or else
    const char *config_text;      // the same as YAML or JSON
    const char *const *overrides; // KEY=VALUE texts, ended by NULL
    const char *output;           // the run's directory
    const DlrmData *train, *valid, *test;
} DlrmTraining;

typedef struct DlrmRun {
    const char *directory;
    const char *summary; // the text of summary.json; NULL if the run was stopped
} DlrmRun;

// As `dlrm train`. `run` may be NULL. With DLRM_OK and DLRM_STOPPED it gets a result to free, and
// otherwise NULL.
DlrmStatus dlrm_train(const DlrmTraining *training, const DlrmOptions *options, DlrmRun **run);
void dlrm_run_free(DlrmRun *run); // takes NULL too

// Joins the processes that mpirun or srun has started, or those of MPI_COMM_WORLD if the caller has
// started MPI, with MPI_THREAD_MULTIPLE. Otherwise it starts nothing, and gives rank 0 of 1. Either
// pointer may be NULL, and a second call only gives the same numbers.
//
// From then on all ranks call dlrm_train together, with the same arguments and data, and a failure
// or a stop on one is returned on all. Only rank 0 gets its messages. Other calls stay on one rank,
// and load a model onto that rank's GPU.
DlrmStatus dlrm_job_join(int *rank, int *ranks);
// In place of dlrm_train, on a rank that cannot make that call. All get DLRM_BAD_INPUT and
// `reason`.
DlrmStatus dlrm_job_refuse(const char *reason);
// Every rank that has joined calls it before it exits. It ends MPI if dlrm_job_join started it.
DlrmStatus dlrm_job_leave(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
