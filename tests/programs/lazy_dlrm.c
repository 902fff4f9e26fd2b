// The program with a third type of device registered, and nothing else changed.
#include "app/cli/command.h"
#include "tests/support/devices/lazy.h"

#include <stdio.h>

int main(int argc, char **argv) {
    backend_register(lazy_backend());
    int status = command_main(argc, argv);
    fprintf(stderr, "graph launches: %lld\n", (long long)lazy_graph_launches());
    return status;
}
