// Counter-based random numbers. Each is a function of a seed and a position, so there is no state
// to save, and any rank or device can compute any of them.
#pragma once

#include "runtime/base/numeric.h"

// A bijective mix of 64 bits (the finaliser of SplitMix64).
PORTABLE uint64_t hash_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
}

PORTABLE uint64_t hash_pair(uint64_t seed, uint64_t value) {
    return hash_mix(hash_mix(seed + 0x9e3779b97f4a7c15ULL) ^ value);
}

// A seed of its own for each named use of a seed, so that no two uses are correlated.
PORTABLE uint64_t random_seed_for(uint64_t seed, const char *use) {
    for (; *use; use++) {
        seed = hash_pair(seed, (unsigned char)*use);
    }
    return seed;
}

typedef struct Random4 {
    uint32_t bits[4];
} Random4;

// Philox4x32-10 with `seed` as its key and (a, b) as its counter.
PORTABLE Random4 random_philox(uint64_t seed, uint64_t a, uint64_t b) {
    uint32_t c0 = (uint32_t)a, c1 = (uint32_t)(a >> 32), c2 = (uint32_t)b, c3 = (uint32_t)(b >> 32);
    uint32_t k0 = (uint32_t)seed, k1 = (uint32_t)(seed >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t p0 = (uint64_t)0xd2511f53U * c0, p1 = (uint64_t)0xcd9e8d57U * c2;
        c0 = (uint32_t)(p1 >> 32) ^ c1 ^ k0;
        c1 = (uint32_t)p1;
        c2 = (uint32_t)(p0 >> 32) ^ c3 ^ k1;
        c3 = (uint32_t)p0;
        k0 += 0x9e3779b9U;
        k1 += 0xbb67ae85U;
    }
    Random4 result = {{c0, c1, c2, c3}};
    return result;
}

// Uniform in (0, 1), never at either end.
PORTABLE float random_uniform(uint32_t bits) {
    return (float)((bits >> 8) | 1U) * 0x1p-24F;
}

// The natural logarithm of a positive normal float, from operations that every device rounds
// alike, which logf is not.
PORTABLE float random_log(float x) {
    uint32_t shifted = float_bits(x) + (0x3f800000U - 0x3f3504f3U);
    float m = float_from_bits((shifted & 0x007fffffU) + 0x3f3504f3U); // in [sqrt 1/2, sqrt 2)
    float s = (m - 1.0F) / (m + 1.0F), z = s * s;
    float series = fmaf(z, fmaf(z, fmaf(z, fmaf(z, 2.0F / 9, 2.0F / 7), 0.4F), 2.0F / 3), 2.0F);
    return fmaf((float)((int)(shifted >> 23) - 127), 0.69314718F, s * series);
}

// The standard normal value below which a share (1 + x) / 2 lies, for x in (-1, 1). It is
// sqrt(2) erfinv(x) by Giles's polynomials, and has the same bits on every device.
PORTABLE float random_normal_at(float x) {
    const float central[] = {2.81022636e-08F,  3.43273939e-07F, -3.5233877e-06F,
                             -4.39150654e-06F, 0.00021858087F,  -0.00125372503F,
                             -0.00417768164F,  0.246640727F,    1.50140941F};
    const float tail[] = {-0.000200214257F, 0.000100950558F, 0.00134934322F,
                          -0.00367342844F,  0.00573950773F,  -0.0076224613F,
                          0.00943887047F,   1.00167406F,     2.83297682F};
    float w = -random_log(fmaf(-x, x, 1.0F));
    bool is_central = w < 5.0F;
    float t = is_central ? w - 2.5F : sqrtf(w) - 3.0F;
    float p = 0.0F;
    for (int i = 0; i < 9; i++) {
        p = fmaf(p, t, is_central ? central[i] : tail[i]);
    }
    return 1.41421356F * (p * x);
}

PORTABLE float random_normal(uint32_t bits) {
    return random_normal_at(fmaf(2.0F, random_uniform(bits), -1.0F));
}

// A standard normal value, given that it lies within two deviations.
PORTABLE float random_truncated_normal(uint32_t bits) {
    return random_normal_at(0.95449974F * fmaf(2.0F, random_uniform(bits), -1.0F));
}
