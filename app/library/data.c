#include "app/library/data.h"

#include "app/inputs/inputs.h"
#include "app/library/call.h"
#include "app/library/columns.h"
#include "runtime/base/files.h"

void data_check(const DlrmData *data, const char *name) {
    CALL_REQUIRE(data, name);
    if ((data->columns != NULL) + (data->stream != NULL) + (data->paths != NULL) != 1) {
        fail(EXIT_INPUT, "%s: give exactly one of columns, stream and paths", name);
    }
    if (data->paths && !data->paths[0]) {
        fail(EXIT_INPUT, "%s: the list of paths is empty", name);
    }
    if (data->stream && !data->stream->release) {
        fail(EXIT_INPUT, "%s: the stream has been released", name);
    }
}

struct ArrowArrayStream *data_stream(const DlrmData *data, const char *name) {
    data_check(data, name);
    if (data->paths) {
        fail(EXIT_INPUT, "%s: this call takes rows in memory, not paths", name);
    }
    return data->stream ? data->stream : columns_stream(data, name);
}

Names data_paths(const DlrmData *data, const char *name, Frame *frame) {
    data_check(data, name);
    if (data->paths) {
        Names paths = {0};
        for (const char *const *path = data->paths; *path; path++) {
            names_add(&paths, file_expand_home(*path));
        }
        return paths;
    }
    *frame = (Frame){.name = name, .stream = data_stream(data, name)};
    return names_of((const char *[]){text_format(FRAME_PREFIX "%s", name), NULL});
}

const Config *data_config(const DlrmData *data, const Model *model, Names *paths) {
    Frame *frames = NEW(Frame, 2);
    *paths = data_paths(data, "data", frames);
    Config *config = memory_copy(model->config, sizeof *config);
    config->data.import.frames = frames;
    return config;
}

Dataset *data_open_unlabelled(const DlrmData *data, const Model *model) {
    Names paths;
    const Config *config = data_config(data, model, &paths);
    return inputs_open_unlabelled(&comm_alone, config, &paths, &model->schema);
}
