#include "data/source.h"

#include <stdlib.h>

void source_close(Source *source) {
    if (source->release) {
        source->release(source);
    }
    schema_free(&source->schema);
    free(source->name);
    free(source);
}
