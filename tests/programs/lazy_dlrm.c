// The program with a third type of device registered, and nothing else changed.
#include "app/cli/commands/commands.h"
#include "app/cli/process/main.h"
#include "tests/support/devices/lazy.h"

#include <stdio.h>

int main(int argc, char **argv) {
    backend_register(lazy_backend());
    int status = main_run(&command_program, argc, argv);
    fprintf(stderr, "graph launches: %lld\n", (long long)lazy_graph_launches());
    return status;
}
