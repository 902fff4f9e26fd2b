#include "app/export/spellings.h"

#include <stdlib.h>

// Text cannot be had back from its hash, so ids that are text are guessed: so many of each pattern.
enum { GUESSES = 32 };

typedef enum Spelling {
    // Made from the id of a row:
    SPELT_PLAIN,
    SPELT_ZEROS,    // 007
    SPELT_FLOAT,    // 7.0, or 0x7F
    SPELT_NEGATIVE, // -7, or in capitals
    SPELT_BLANKS,
    SPELT_PAST_MODULUS,
    // Chosen among texts:
    SPELT_TEXT,
    SPELT_NOT_ASCII,
    SPELT_TRUE,
    SPELT_FALSE,
    SPELT_FRACTION,
    SPELT_TIME,
    SPELT_EMPTY,
    SPELT_MISSING,
    SPELT_OWN_MISSING,
    SPELT_NOT_MISSING,
    SPELT_PADDING,
    SPELT_UNSEEN,
} Spelling;

// The rest of the turns are plain.
_Static_assert(SPELT_UNSEEN < (int)SPELLINGS, "each spelling has a turn");

typedef struct SpeltColumn {
    const ImportSpec *rules;
    const char *name;
    IdFormat format;
    int table_number;
    const TableSpec *table;
    const IdTexts *texts; // that the model has kept
} SpeltColumn;

static SpeltColumn id_column(const Model *model, const ImportSpec *rules, int column) {
    const Schema *schema = &model->schema;
    const char *name = schema_id_column(schema, column);
    int table = model->layout.column_table[names_find(&model->layout.columns, name)];
    return (SpeltColumn){.rules = rules,
                         .name = name,
                         .format = schema->id_formats[column],
                         .table_number = table,
                         .table = &model->layout.tables[table],
                         .texts = model->item_texts};
}

static const char *print_id(const SpeltColumn *column, uint64_t id) {
    return text_format(column->format == ID_HEX ? "%llx" : "%llu", (unsigned long long)id);
}

static bool key_of_text(const SpeltColumn *column, const char *text, uint64_t *id) {
    bool valid = !import_text_id(column->rules, column->format, text, id);
    *id = column->table->modulus ? *id % column->table->modulus : *id;
    return valid;
}

static void guess_names(const SpeltColumn *column, Names *texts) {
    for (int n = 0; n < GUESSES; n++) {
        names_add(texts, text_format("%s_%d", column->name, n));
        names_add(texts, text_format("%s%d", column->name, n));
        names_add(texts,
                  text_format("%c%d", column->name[0] & 0x80 ? 'x' : column->name[0] | 0x20, n));
        names_add(texts, text_format("%c", 'a' + n % 26));
        names_add(texts, text_format("%c", 'A' + n % 26));
    }
}

// The texts of a spelling, of which the first serves if none has a row.
static Names texts_of(const SpeltColumn *column, Spelling spelling) {
    static const char *const fixed[][5] = {
        [SPELT_FLOAT] = {"7.0"},
        [SPELT_NEGATIVE] = {"-7"},
        [SPELT_TRUE] = {"True"},
        [SPELT_FALSE] = {"FALSE"},
        [SPELT_FRACTION] = {"0.50", "1.50", "2.50", "3.50"},
        [SPELT_TIME] = {"2024-03-01T12:30:00Z"},
        [SPELT_EMPTY] = {""},
        [SPELT_MISSING] = {"NA"},
        [SPELT_UNSEEN] = {"f00dfacecafe0123"},
    };
    Names texts = names_of(fixed[spelling]);
    bool respells = import_id_rules(column->rules) > 1;
    if (spelling == SPELT_TEXT) {
        guess_names(column, &texts);
    }
    for (int n = 0; spelling == SPELT_NOT_ASCII && n < GUESSES; n++) {
        names_add(&texts, n ? text_format("Zürich-%d", n) : "Zürich");
    }
    if (spelling == SPELT_PADDING && column->table->has_padding) {
        names_add(&texts, print_id(column, column->table->padding_id));
    }
    names_add_all(&texts, spelling == SPELT_OWN_MISSING   ? &column->rules->missing
                          : spelling == SPELT_NOT_MISSING ? &column->rules->not_missing
                                                          : NULL);
    return respells || (spelling != SPELT_FRACTION && spelling != SPELT_TIME) ? texts : (Names){0};
}

const char *spelling_of_number(int turn, bool as_id) {
    static const char *const cells[] = {"0", "1", "3", "", "2", "-1", "12", "NA", "0.25"};
    const char *cell = cells[turn % COUNT_OF(cells)];
    return as_id && cell[strspn(cell, "0123456789")] ? "" : cell;
}

static void add_probe(TableSample *sample, const SpeltColumn *column, const char *text) {
    uint64_t id;
    if (key_of_text(column, text, &id)) {
        *APPEND(sample->probes, sample->probe_count) = (Probe){.id = id};
    }
}

static int compare_probes(const void *left, const void *right) {
    uint64_t a = ((const Probe *)left)->id, b = ((const Probe *)right)->id;
    return (a > b) - (a < b);
}

TableSample *samples_create(const Model *model, const ImportSpec *rules) {
    const Schema *schema = &model->schema;
    TableSample *samples = NEW(TableSample, model->layout.embedding.table_count);
    for (int c = 0; c < schema->sparse.count + model->layout.embedding.bags; c++) {
        SpeltColumn column = id_column(model, rules, c);
        TableSample *sample = &samples[column.table_number];
        for (Spelling spelling = SPELT_PLAIN; spelling <= SPELT_UNSEEN; spelling++) {
            AUTO(names_free) Names texts = texts_of(&column, spelling);
            for (int i = 0; i < texts.count; i++) {
                add_probe(sample, &column, texts.items[i]);
            }
        }
        for (int turn = 0; turn < SPELLINGS; turn++) {
            add_probe(sample, &column, spelling_of_number(turn, true));
        }
    }
    for (int t = 0; t < model->layout.embedding.table_count; t++) {
        if (samples[t].probes) {
            qsort(samples[t].probes, (size_t)samples[t].probe_count, sizeof(Probe), compare_probes);
        }
    }
    return samples;
}

// Of equal probes it finds the same one each time.
static Probe *find_probe(const TableSample *sample, uint64_t id) {
    return sample->probes ? bsearch(&(Probe){.id = id}, sample->probes, (size_t)sample->probe_count,
                                    sizeof(Probe), compare_probes)
                          : NULL;
}

bool sample_add(TableSample *sample, uint64_t id) {
    Probe *probe = find_probe(sample, id);
    if (probe) {
        probe->known = true;
    }
    bool sampled = sample->count < SAMPLE_IDS;
    if (sampled) {
        sample->ids[sample->count++] = id;
    }
    return probe || sampled;
}

// NULL if the id cannot be written so.
static const char *respell(const SpeltColumn *column, Spelling spelling, uint64_t id) {
    unsigned long long bits = id;
    bool hex = column->format == ID_HEX;
    const char *kept = id_texts_find(column->texts, id);
    if (kept && spelling <= SPELT_TEXT) {
        return kept;
    }
    switch (spelling) {
    case SPELT_PLAIN:
        return print_id(column, id);
    case SPELT_ZEROS:
        return text_format(hex ? "%016llx" : "00%llu", bits);
    case SPELT_FLOAT:
        return hex ? text_format("0x%llX", bits) : id >> 53 ? NULL : text_format("%llu.0", bits);
    case SPELT_NEGATIVE:
        return hex        ? text_format("%llX", bits)
               : id >> 63 ? text_format("%lld", (long long)id)
                          : NULL;
    case SPELT_BLANKS:
        return text_format(" %s ", print_id(column, id));
    case SPELT_PAST_MODULUS:
        return print_id(column, id + column->table->modulus);
    default:
        return NULL;
    }
}

// The first of a spelling's texts that has a row, else the first that is valid, or NULL.
static const char *choose_text(const SpeltColumn *column, const TableSample *sample,
                               Spelling spelling) {
    Names texts = texts_of(column, spelling);
    const char *chosen = NULL;
    for (int i = 0; i < texts.count; i++) {
        uint64_t id;
        bool valid = key_of_text(column, texts.items[i], &id);
        if (valid && find_probe(sample, id)->known) {
            return texts.items[i];
        }
        chosen = chosen || !valid ? chosen : texts.items[i];
    }
    return chosen;
}

static const char *spell(const SpeltColumn *column, const TableSample *sample, Spelling spelling,
                         int turn) {
    for (int i = 0; i < sample->count; i++) {
        uint64_t id = sample->ids[(turn + i) % sample->count], read;
        const char *text = respell(column, spelling, id);
        if (text && key_of_text(column, text, &read) && read == id) {
            return text;
        }
    }
    return choose_text(column, sample, spelling);
}

const char *spelling_of(const Model *model, const ImportSpec *rules, const TableSample *samples,
                        int column, int turn) {
    SpeltColumn own = id_column(model, rules, column);
    const TableSample *sample = &samples[own.table_number];
    Spelling spelling =
        turn % SPELLINGS <= SPELT_UNSEEN ? (Spelling)(turn % SPELLINGS) : SPELT_PLAIN;
    const char *text = spell(&own, sample, spelling, turn);
    text = text ? text : spell(&own, sample, SPELT_PLAIN, turn);
    return text ? text : spell(&own, sample, SPELT_UNSEEN, turn);
}
