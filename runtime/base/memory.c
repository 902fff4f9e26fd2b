#include "runtime/base/memory.h"

#include "runtime/base/fork_safe.h"
#include "runtime/base/numeric.h"
#include "runtime/base/units.h"

#include <malloc.h>
#include <search.h>
#include <stdlib.h>

// It stands before each block and each hold, which lie in one of their scope's two rings.
typedef struct __attribute__((aligned(16))) Link {
    struct Link *previous, *next;
    Scope *scope; // or NULL
} Link;

struct Scope {
    pthread_mutex_t lock;
    Link blocks, holds;
    Scope *outer; // until it is closed
};

typedef struct Hold {
    Link link;
    Release release;
    void *resource, *context;
} Hold;

static _Thread_local Scope *current;
static void *holds; // of all scopes, as a search tree
FORK_SAFE_MUTEX(holds_lock)

static void attach(Link *link, Scope *scope, bool is_hold) {
    link->scope = scope;
    if (scope) {
        Link *ring = is_hold ? &scope->holds : &scope->blocks;
        pthread_mutex_lock(&scope->lock);
        link->previous = ring->previous;
        link->next = ring;
        link->previous->next = ring->previous = link;
        pthread_mutex_unlock(&scope->lock);
    }
}

static void detach(const Link *link) {
    if (link->scope) {
        pthread_mutex_lock(&link->scope->lock);
        link->previous->next = link->next;
        link->next->previous = link->previous;
        pthread_mutex_unlock(&link->scope->lock);
    }
}

__attribute__((noreturn)) static void fail_to_allocate(double bytes) {
    fail(EXIT_ERROR, "out of memory: cannot allocate %s", text_bytes(bytes).chars);
}

static size_t block_bytes(size_t count, size_t size) {
    if ((double)count * (double)size > 0x1p62) {
        fail_to_allocate((double)count * (double)size);
    }
    return sizeof(Link) + MAX(count * size, 1);
}

void *memory_alloc(size_t count, size_t size) {
    Link *link = calloc(1, block_bytes(count, size));
    if (!link) {
        fail_to_allocate((double)(count * size));
    }
    attach(link, current, false);
    return link + 1;
}

void *memory_resize(void *memory, size_t count, size_t size) {
    size_t bytes = block_bytes(count, size);
    Link *old = memory ? (Link *)memory - 1 : NULL;
    Scope *scope = old ? old->scope : current;
    if (old) {
        detach(old);
    }
    Link *link = realloc(old, bytes);
    if (link || old) {
        attach(link ? link : old, scope, false);
    }
    if (!link) {
        fail_to_allocate((double)(count * size));
    }
    return link + 1;
}

// The array is full when its count is 0 or a power of two.
void *memory_extend(void *memory, int64_t count, size_t size) {
    char *items = count & (count - 1) ? memory : memory_resize(memory, 2 * (size_t)count + 1, size);
    memset(items + (size_t)count * size, 0, size);
    return items;
}

void *memory_copy(const void *source, size_t bytes) {
    void *copy = memory_alloc(bytes, 1);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

void memory_free(const void *memory) {
    if (memory) {
        detach((Link *)memory - 1);
        free((Link *)memory - 1);
    }
}

void memory_free_at(const void *pointer) {
    memory_free(*(void *const *)pointer);
}

size_t memory_taken(const void *memory) {
    return malloc_usable_size((Link *)memory - 1) + sizeof(size_t);
}

static int compare_holds(const void *a, const void *b) {
    return memcmp(&((const Hold *)a)->release, &((const Hold *)b)->release,
                  sizeof(Release) + sizeof(void *));
}

void scope_hold(Scope *scope, Release release, void *resource, void *context) {
    Hold *hold = malloc(sizeof *hold), **entered = NULL;
    if (hold) {
        *hold = (Hold){.release = release, .resource = resource, .context = context};
        pthread_mutex_lock(&holds_lock);
        entered = tsearch(hold, &holds, compare_holds);
        bool is_new = !entered || *entered == hold;
        pthread_mutex_unlock(&holds_lock);
        REQUIRE(is_new);
    }
    if (!entered) {
        free(hold);
        release(resource, context);
        fail_to_allocate(sizeof *hold);
    }
    attach(&hold->link, scope, true);
}

static bool end_hold(Release release, void *resource, void **context) {
    Hold key = {.release = release, .resource = resource};
    pthread_mutex_lock(&holds_lock);
    Hold **found = tfind(&key, &holds, compare_holds), *hold = found ? *found : NULL;
    tdelete(&key, &holds, compare_holds);
    pthread_mutex_unlock(&holds_lock);
    if (hold) {
        *context = hold->context;
        detach(&hold->link);
        free(hold);
    }
    return hold != NULL;
}

void scope_release(Release release, void *resource) {
    void *context;
    if (end_hold(release, resource, &context)) {
        release(resource, context);
    }
}

void scope_forget(Release release, void *resource) {
    end_hold(release, resource, &(void *){NULL});
}

Scope *scope_current(void) {
    return current;
}

Scope *scope_enter(Scope *scope) {
    Scope *left = current;
    current = scope;
    return left;
}

Scope *scope_of(const void *memory) {
    return ((const Link *)memory - 1)->scope;
}

static void release_latest(void *scope) {
    const Hold *hold = (Hold *)((Scope *)scope)->holds.previous;
    scope_release(hold->release, hold->resource);
}

// A release that fails, as on a broken device, keeps none of the others from running.
static void release_scope(void *resource, UNUSED void *unused) {
    Scope *scope = resource;
    Failure ignored;
    while (scope->holds.next != &scope->holds) {
        fail_trap(release_latest, scope, &ignored);
    }
    for (Link *link = scope->blocks.next, *next; link != &scope->blocks; link = next) {
        next = link->next;
        free(link);
    }
    pthread_mutex_destroy(&scope->lock);
    free(scope);
}

Scope *scope_open(void) {
    Scope *scope = malloc(sizeof *scope);
    if (!scope) {
        fail_to_allocate(sizeof *scope);
    }
    *scope = (Scope){.lock = PTHREAD_MUTEX_INITIALIZER,
                     .blocks = {.previous = &scope->blocks, .next = &scope->blocks},
                     .holds = {.previous = &scope->holds, .next = &scope->holds},
                     .outer = current};
    scope_hold(current, release_scope, scope, NULL);
    return current = scope;
}

void scope_close(Scope *scope) {
    current = scope->outer;
}

void scope_free(Scope *scope) {
    scope_release(release_scope, scope);
}

void scope_move(Scope *scope, Scope *owner) {
    scope_forget(release_scope, scope);
    scope_hold(owner, release_scope, scope, NULL);
}

void scope_end(Scope *const *scope) {
    scope_close(*scope);
    scope_free(*scope);
}

bool scope_run(Scope *scope, void (*body)(void *), void *context, Failure *failure) {
    Scope *outer = scope_enter(scope);
    bool done = fail_trap(body, context, failure);
    current = outer;
    return done;
}

static void hand_over(Link *ring, bool of_holds) {
    for (Link *link; (link = ring->next) != ring;) {
        detach(link);
        attach(link, current, of_holds);
    }
}

bool scope_try(void (*body)(void *), void *context, Failure *failure) {
    Scope *scope = scope_open();
    bool done = fail_trap(body, context, failure);
    scope_close(scope);
    if (done) {
        hand_over(&scope->blocks, false);
        hand_over(&scope->holds, true);
    }
    scope_free(scope);
    if (!done && failure->is_final) {
        fail_with(failure);
    }
    return done;
}
