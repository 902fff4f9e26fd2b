// What `train` leaves on a terminal.
#pragma once

// The results of the run in the directory `output`, or those so far of one that has stopped.
void ending_print(const char *output);
