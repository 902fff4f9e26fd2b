#include "embedding/engine_spec.h"

#include "runtime/base/memory.h"

EngineSpec engine_spec(const EmbeddingSpec *model, int engine) {
    int all = model->singles + model->bags, count = 0;
    int *columns = NEW(int, all), *column_table = NEW(int, all);
    EngineSpec own = {.spec = *model,
                      .row = spec_engine_row(model, engine),
                      .columns = columns,
                      .model_singles = model->singles,
                      .model_bags = model->bags};
    own.spec.column_table = column_table;
    own.spec.singles = 0;
    own.spec.min_count = 1;
    for (int column = 0; column < all; column++) {
        const TableSpec *table = spec_column_table(model, column);
        if (table->engine == engine) {
            columns[count] = column;
            column_table[count++] = model->column_table[column];
            own.averages |= column >= model->singles && table->pooling == POOL_MEAN;
            own.spec.singles += column < model->singles;
            own.spec.min_count = MAX(own.spec.min_count, table->min_count);
        }
    }
    own.spec.bags = count - own.spec.singles;
    return own;
}
