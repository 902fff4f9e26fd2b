#include "embedding/engine_spec.h"

#include "runtime/base/memory.h"

EngineSpec engine_spec(const EmbeddingSpec *model, int engine) {
    int all = model->singles + model->bags, count = 0;
    int *columns = NEW(int, all + model->list_count), *numbers = NEW(int, model->list_count);
    int *column_table = NEW(int, all + model->list_count);
    TokenList *lists = NEW(TokenList, model->list_count);
    EngineSpec own = {.spec = *model,
                      .row = spec_engine_row(model, engine),
                      .columns = columns,
                      .lists = numbers,
                      .model_singles = model->singles,
                      .model_bags = model->bags};
    own.spec.column_table = column_table;
    own.spec.lists = lists;
    own.spec.singles = own.spec.list_count = 0;
    own.spec.min_count = 1;
    for (int column = 0; column < all; column++) {
        const TableSpec *table = spec_column_table(model, column);
        if (table->engine == engine && spec_column_list(model, column) < 0) {
            columns[count] = column;
            column_table[count++] = model->column_table[column];
            own.averages |= column >= model->singles && table->pooling == POOL_MEAN;
            own.spec.singles += column < model->singles;
        }
    }
    own.spec.bags = count - own.spec.singles;
    for (int number = 0; number < model->list_count; number++) {
        TokenList list = model->lists[number];
        if (spec_column_table(model, list.column)->engine == engine) {
            numbers[own.spec.list_count] = number;
            lists[own.spec.list_count++] = (TokenList){.column = count, .capacity = list.capacity};
            own.tokens += list.capacity;
            columns[count] = list.column;
            column_table[count++] = model->column_table[list.column];
        }
    }
    for (int column = 0; column < count; column++) {
        own.spec.min_count = MAX(own.spec.min_count, model->tables[column_table[column]].min_count);
    }
    return own;
}
