#include "app/cli/process/main.h"
#include "app/cli/commands/commands.h"

int main(int argc, char **argv) {
    return main_run(&command_program, argc, argv);
}
