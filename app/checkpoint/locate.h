// From the path that a user gives for a model to a checkpoint's directory. The links `best` and
// `latest` are a convenience that a copy of a run may have lost.
#pragma once

// The checkpoint that `path` stands for: itself, or a run's best, else its latest.
char *checkpoint_locate(const char *path);

// The latest checkpoint of a run, or NULL if it has none.
char *checkpoint_locate_latest(const char *run);
