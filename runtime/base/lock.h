// Locks on files. They are open-file locks, which hold across the hosts of NFS and GPFS, where
// flock() does not, and which end with the descriptor or the process, however that ends.
#pragma once

#include <stdbool.h>

typedef enum LockKind { LOCK_FOR_READING, LOCK_FOR_WRITING } LockKind;
typedef enum LockResult { LOCK_TAKEN, LOCK_BUSY, LOCK_UNSUPPORTED } LockResult;

// Does not wait. The descriptor must be open for that kind of access.
LockResult lock_try(int descriptor, LockKind kind);

// The sole right to write an output, among the jobs of all hosts.
typedef struct Claim Claim;

// Makes the lock file `path`, which goes when the claim is released or the job fails. If another
// job holds it, this one ends with a message about `output`.
Claim *claim_take(const char *path, const char *output);
void claim_release(Claim *claim); // it may be NULL
