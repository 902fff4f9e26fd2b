// A third type of device, with streams and graphs. It computes with the CPU's ops, but as late as
// events allow, so work that the program has failed to order runs in the wrong order.
#pragma once

#include "app/platform/platform.h"

const Backend *lazy_backend(void); // named "lazy"
int64_t lazy_graph_launches(void);
