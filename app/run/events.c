// The file is a sequence of TFRecords, each an Event in the encoding of Protocol Buffers.
#include "app/run/events.h"

#include "app/outputs/run_files.h"
#include "runtime/base/files.h"
#include "runtime/base/numeric.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// A field's first byte: its number, and how its value is encoded.
enum {
    EVENT_WALL_TIME = 1 << 3 | 1,
    EVENT_STEP = 2 << 3 | 0,
    EVENT_FILE_VERSION = 3 << 3 | 2,
    EVENT_SUMMARY = 5 << 3 | 2,
    SUMMARY_VALUE = 1 << 3 | 2,
    VALUE_TAG = 1 << 3 | 2,
    VALUE_SIMPLE = 2 << 3 | 5,
};

struct Events {
    char *path;
    int descriptor;
    int64_t bytes;
    double origin; // the time of day at which the run's `seconds` were 0
};

static void add_varint(Text *message, uint64_t value) {
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        text_add_bytes(message, &byte, 1);
        value >>= 7;
    } while (value);
}

static void add_field(Text *message, int field, const void *bytes, size_t count) {
    add_varint(message, (uint64_t)field);
    if ((field & 7) == 2) {
        add_varint(message, count);
    }
    text_add_bytes(message, bytes, count);
}

// CRC-32C, masked as TFRecords have it.
static void add_checksum(Text *record, const void *bytes, size_t count) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78U : 0);
        }
    }
    crc = (~crc >> 15 | ~crc << 17) + 0xa282ead8U;
    text_add_bytes(record, &crc, sizeof crc);
}

static void write_event(Events *events, double time, int64_t step, int field, const Text *content) {
    AUTO(text_free) Text event = {0}, record = {0};
    add_field(&event, EVENT_WALL_TIME, &time, sizeof time);
    add_varint(&event, EVENT_STEP);
    add_varint(&event, (uint64_t)step);
    add_field(&event, field, content->chars, content->length);
    uint64_t length = event.length;
    text_add_bytes(&record, &length, sizeof length);
    add_checksum(&record, &length, sizeof length);
    text_add_bytes(&record, event.chars, event.length);
    add_checksum(&record, event.chars, event.length);
    file_write_at(events->descriptor, events->path, record.chars, record.length, events->bytes);
    events->bytes += (int64_t)record.length;
}

// Adds an object's numbers as GROUP/KEY.
static void add_scalars(Text *summary, const char *group, const Json *object) {
    AUTO(names_free) Names keys = json_keys(object);
    for (int i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        float number = (float)json_get_number(object, key);
        if (!isnan(number) && !(strcmp(group, "train") == 0 && strcmp(key, "step") == 0)) {
            AUTO_FREE char *tag = text_format("%s/%s", group, key);
            AUTO(text_free) Text value = {0};
            add_field(&value, VALUE_TAG, tag, strlen(tag));
            add_field(&value, VALUE_SIMPLE, &number, sizeof number);
            add_field(summary, SUMMARY_VALUE, value.chars, value.length);
        }
    }
}

void events_add(Events *events, Json *line) {
    const Json *valid = json_get(line, "valid");
    AUTO(text_free) Text summary = {0};
    text_add(&summary, "%s", "");
    add_scalars(&summary, "train", line);
    add_scalars(&summary, "train_loss", json_get(line, "task_losses"));
    add_scalars(&summary, "valid", valid);
    AUTO(names_free) Names tasks = json_keys(json_get(valid, "tasks"));
    for (int t = 0; t < tasks.count; t++) {
        AUTO_FREE char *group = text_format("valid/%s", tasks.items[t]);
        add_scalars(&summary, group, json_get(json_get(valid, "tasks"), tasks.items[t]));
    }
    add_scalars(&summary, "valid_unseen", json_get(valid, "unseen"));
    write_event(events, events->origin + fmax(json_get_number(line, "seconds"), 0),
                (int64_t)json_get_number(line, "step"), EVENT_SUMMARY, &summary);
}

// Removes earlier files, and returns the time in their name, or else `now`. A file is named
// RUN_EVENTS_PREFIX, that time, a count of the run's starts, and RUN_EVENTS_SUFFIX.
static long long remove_earlier(const char *directory, long long now, long *starts) {
    AUTO(names_free) Names paths = file_list(directory);
    for (int i = 0; i < paths.count; i++) {
        const char *name = file_name_of(paths.items[i]);
        if (run_files_is_events(name)) {
            char *end = NULL;
            now = strtoll(name + strlen(RUN_EVENTS_PREFIX), &end, 10);
            *starts = *end == '.' ? strtol(end + 1, NULL, 10) % 1000000 : 0;
            unlink(paths.items[i]);
        }
    }
    return now;
}

Events *events_open(const char *directory) {
    long starts = 0;
    long long origin = remove_earlier(directory, time(NULL), &starts);
    Events *events = NEW(Events, 1);
    events->origin = (double)origin;
    // A TensorBoard that is watching moves on to a file whose name sorts later.
    events->path = text_format("%s/" RUN_EVENTS_PREFIX "%lld.%06ld" RUN_EVENTS_SUFFIX, directory,
                               origin, starts + 1);
    events->descriptor = file_create(events->path);
    AUTO(text_free) Text version = {0};
    text_add(&version, "brain.Event:2");
    write_event(events, events->origin, 0, EVENT_FILE_VERSION, &version);
    return events;
}
