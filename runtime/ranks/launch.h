// What a launcher, such as mpirun or srun, tells the process that it has started.
#pragma once

// -1 is what it does not tell.
typedef struct Launch {
    long size, rank;
} Launch;

Launch launch_read(void);
