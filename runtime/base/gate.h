// Lets many threads use a model that one now and then changes.
//
// A changer closes the gate and waits for the users within. If they take long, it lets others in
// again until they have left, and then tries with more patience. So a stream of users cannot starve
// it, and one slow user does not hold up all the others.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

typedef struct GateVisit GateVisit;

typedef enum GateState { GATE_OPEN, GATE_CLOSING, GATE_CLOSED } GateState;

// {0} is an open one.
typedef struct Gate {
    GateVisit *changer; // or NULL
    GateState state;
    bool lost_changer; // to a fork; if the gate was closed then, it stays so
} Gate;

struct GateVisit {
    LIST_ENTRY(GateVisit) link;
    Gate *gate;
    pthread_t thread;
    bool awaited; // by a changer that has lost its patience
};

// Until fail_pop, nothing changes. The thread may enter again meanwhile.
void gate_enter(Gate *gate, GateVisit *visit);

// Until fail_pop, this thread is the only changer. Users go on.
void gate_begin_change(Gate *gate, GateVisit *visit);

// For the changer: until fail_pop there are no users. It calls heartbeat_tick while it waits.
void gate_close(Gate *gate);
