// The exponential of inner loops, for every device.
#pragma once

#include "runtime/base/numeric.h"

// exp(x) for x <= 0, to two units in the last place, in a form that vectorises.
PORTABLE float exp_negative(float x) {
#ifdef __CUDA_ARCH__
    return __expf(x);
#else
    float shifted = x * 1.44269504F + 0x1.8p23F, whole = shifted - 0x1.8p23F;
    float r = x - whole * 0.693359375F + whole * 2.12194440e-4F;
    float series = 1.9875691500e-4F * r + 1.3981999507e-3F;
    series = (((series * r + 8.3334519073e-3F) * r + 4.1665795894e-2F) * r + 1.6666665459e-1F) * r +
             0.5F;
    float value = (series * r * r + r + 1) * float_from_bits((float_bits(shifted) + 127) << 23);
    return x < -87 ? 0 : value;
#endif
}

PORTABLE float logistic(float x) {
    float small = exp_negative(-fabsf(x));
    return (x >= 0 ? 1 : small) / (1 + small);
}
