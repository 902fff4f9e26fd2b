#include "app/cli/commands/commands.h"
#include "app/cli/process/job.h"
#include "app/model/training.h"
#include "data/hdf5/hdf5.h"
#include "runtime/base/cores.h"
#include "runtime/base/heartbeat.h"

#include <omp.h>
#include <unistd.h>
#include <yaml.h>

enum { REDUCED_VALUES = 1 << 20, TEST_STEPS = 30 };

// One batch, again and again: a sound model learns it by heart.
#define TEST_DATA "generated:criteo-kaggle,rows=128,seed=1"
static const char *const test_keys[] = {"train.batch_size=128",     "train.timeout=60",
                                        "model.bottom_mlp=[32,16]", "model.top_mlp=[32]",
                                        "optimizer.name=adam",      NULL};

static void print_lines(const Comm *comm, const char *mine) {
    size_t bytes;
    AUTO_FREE char *all = comm_gather(comm, mine, strlen(mine), &bytes);
    if (all) {
        fwrite(all, 1, bytes, stdout);
        fflush(stdout);
    }
}

static void print_versions(void) {
    printf("dlrm %s\n%s\nHDF5 %s\nlibyaml %s\n", DLRM_VERSION, comm_mpi_version(),
           hdf5_version().chars, yaml_get_version_string());
    for (int i = 0; backend_at(i); i++) {
        const char *why = "";
        int count = backend_at(i)->device->count(&why);
        if (count == INT32_MAX) {
            printf("%s: available\n", backend_at(i)->name);
        } else if (count > 0) {
            printf("%s: %d on this host\n", backend_at(i)->name, count);
        } else {
            printf("%s: none (%s)\n", backend_at(i)->name, why);
        }
    }
    printf("%s", backend_find("cuda") ? "" : "cuda: not in this build\n");
    fflush(stdout);
}

static void add_cores(Text *text) {
    cpu_set_t cores = cores_allowed();
    const char *separator = "";
    for (int core = 0; core < CPU_SETSIZE; core++) {
        int first = core;
        while (core < CPU_SETSIZE && CPU_ISSET(core, &cores)) {
            core++;
        }
        if (core > first) {
            text_add(text, core > first + 1 ? "%s%d-%d" : "%s%d", separator, first, core - 1);
            separator = ",";
        }
    }
}

static void print_ranks(const Platform *platform) {
    const Comm *comm = platform->comm;
    char host[100] = {0};
    gethostname(host, sizeof host - 1);
    const DeviceInfo *info = &platform->device->info;
    Text line = {0};
    text_add(&line, "rank %d of %d: number %d on %s, cores ", comm->rank, comm->size,
             comm->host_rank, host);
    add_cores(&line);
    text_add(&line, ", threads %d; %s (%s), %s free, %s, %s\n", omp_get_max_threads(), info->model,
             info->software, text_bytes((double)device_free_bytes(platform->device)).chars,
             precision_name(platform->precision), platform->comm->ops->version());
    print_lines(comm, line.chars);
}

static bool test_all_reduce(const Platform *platform, Stream *stream) {
    const Comm *comm = platform->comm;
    size_t bytes = REDUCED_VALUES * sizeof(float);
    float *values = NEW(float, REDUCED_VALUES);
    float *memory = device_alloc(platform->device, MEMORY_DEVICE, bytes, "the self-test");
    for (int i = 0; i < REDUCED_VALUES; i++) {
        values[i] = (float)((i + comm->rank) % comm->size + i % 7);
    }
    device_upload(platform->device, memory, values, bytes);
    collective_all_reduce(platform->comm, stream, memory, REDUCED_VALUES, TYPE_F32, REDUCE_SUM);
    device_download(platform->device, values, memory, bytes);
    bool right = true;
    for (int i = 0, ranks = comm->size; i < REDUCED_VALUES; i++) {
        right &= 2 * values[i] == (float)(ranks * (ranks - 1 + 2 * (i % 7)));
    }
    return right;
}

// Each rank sends each other one a number that names them both.
static bool test_all_to_all(const Platform *platform, Stream *stream) {
    const Comm *comm = platform->comm;
    int ranks = comm->size;
    size_t bytes = (size_t)ranks * sizeof(int64_t);
    int64_t *values = NEW(int64_t, ranks), *counts = NEW(int64_t, ranks);
    int64_t *memory = device_alloc(platform->device, MEMORY_DEVICE, 2 * bytes, "the self-test");
    for (int peer = 0; peer < ranks; peer++) {
        values[peer] = (int64_t)comm->rank * ranks + peer;
        counts[peer] = 1;
    }
    device_upload(platform->device, memory, values, bytes);
    collective_all_to_all_v(platform->comm, stream, memory, counts, memory + ranks, counts,
                            sizeof *values);
    device_download(platform->device, values, memory + ranks, bytes);
    bool right = true;
    for (int peer = 0; peer < ranks; peer++) {
        right &= values[peer] == (int64_t)peer * ranks + comm->rank;
    }
    return right;
}

static bool note_loss(void *losses, const StepReport *report) {
    ((double *)losses)[report->step > 1] = report->loss;
    return true;
}

static bool test_training(Platform *platform, const Config *config) {
    Dataset *data = dataset_open(TEST_DATA);
    Transform transform = transform_fit(data, DENSE_LOG1P, false, 0);
    Model *model = model_create(platform, config, dataset_schema(data), &transform, MODEL_TRAIN);
    Session *session = session_open(model);
    Reader *reader = training_open_reader(session, data);
    double losses[2] = {0};
    int64_t steps;
    training_run(session, reader,
                 &(StepRange){.first = 0,
                              .end = TEST_STEPS,
                              .rate_scale = 1,
                              .observe = note_loss,
                              .context = losses},
                 &steps);
    return steps == TEST_STEPS && losses[1] < losses[0] / 4;
}

static bool print_verdict(const Comm *comm, const char *test, bool passed) {
    passed = comm_sum(comm, !passed) == 0;
    if (comm->rank == 0) {
        printf("self-test, %s: %s\n", test, passed ? "ok" : "FAILED");
        fflush(stdout);
    }
    return passed;
}

static ExitStatus doctor(const Arguments *arguments) {
    const Comm *comm = arguments->comm;
    Names keys = names_of(test_keys);
    names_add_all(&keys, &arguments->overrides);
    Config *config = config_load(NULL, &keys);
    heartbeat_set_timeout(config->train.timeout);
    if (comm->rank == 0) {
        print_versions();
    }
    Platform *platform = model_open_platform(comm, config);
    print_ranks(platform);
    job_warn_of_binding();
    bool passed = true;
    if (platform->comm->exchanging) {
        Stream *stream = stream_create(platform->device, false);
        passed &= print_verdict(comm, "all-reduce", test_all_reduce(platform, stream));
        passed &= print_verdict(comm, "all-to-all", test_all_to_all(platform, stream));
    }
    passed &= print_verdict(comm, "training", test_training(platform, config));
    return passed ? EXIT_DONE : EXIT_ERROR;
}

const Command command_doctor = {
    .name = "doctor",
    .summary = "Show versions, devices and cores, and run a self-test",
    .details =
        "Start it as you would start training, with the same launcher and ranks. It checks the\n"
        "exchanges between the ranks and trains a small model. train.device chooses the device.",
    .takes_overrides = true,
    .collective = true,
    .run = doctor,
};
