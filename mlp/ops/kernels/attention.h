// What both devices' attention shares: the buckets of times, and the sums of the biases' gradients.
#pragma once

#include "mlp/ops/attention.h"

// A logarithm that is at most one bucket short is put right by integers, so all devices agree.
PORTABLE int time_bucket(int64_t next_time, int64_t time) {
    // Where bucket b ends: exp(0.301 (b + 1)), rounded up.
    static const uint64_t ends[TIME_BUCKETS - 1] = {2,
                                                    2,
                                                    3,
                                                    4,
                                                    5,
                                                    7,
                                                    9,
                                                    12,
                                                    16,
                                                    21,
                                                    28,
                                                    38,
                                                    51,
                                                    68,
                                                    92,
                                                    124,
                                                    167,
                                                    226,
                                                    305,
                                                    412,
                                                    557,
                                                    752,
                                                    1016,
                                                    1372,
                                                    1854,
                                                    2505,
                                                    3385,
                                                    4574,
                                                    6180,
                                                    8350,
                                                    11283,
                                                    15245,
                                                    20600,
                                                    27834,
                                                    37610,
                                                    50818,
                                                    68666,
                                                    92782,
                                                    125367,
                                                    169397,
                                                    228891,
                                                    309280,
                                                    417902,
                                                    564672,
                                                    762990,
                                                    1030960,
                                                    1393042,
                                                    1882291,
                                                    2543369,
                                                    3436624,
                                                    4643598,
                                                    6274473,
                                                    8478127,
                                                    11455724,
                                                    15479081,
                                                    20915478,
                                                    28261189,
                                                    38186783,
                                                    51598337,
                                                    69720155,
                                                    94206525,
                                                    127292737,
                                                    171999135,
                                                    232406837,
                                                    314030289,
                                                    424320660,
                                                    573346040,
                                                    774710524,
                                                    1046796097,
                                                    1414440665,
                                                    1911205440,
                                                    2582438644,
                                                    3489415219,
                                                    4714930440,
                                                    6370858056,
                                                    8608362918,
                                                    11631700390,
                                                    15716862225,
                                                    21236771058,
                                                    28695323438,
                                                    38773389087,
                                                    52390965538,
                                                    70791162047,
                                                    95653679456,
                                                    129248145233,
                                                    174641301215,
                                                    235976957620,
                                                    318854269524,
                                                    430838867570,
                                                    582153502558,
                                                    786611250865,
                                                    1062876470327,
                                                    1436168615607,
                                                    1940564449431,
                                                    2622108811928,
                                                    3543017921206,
                                                    4787358912370,
                                                    6468724083690,
                                                    8740600409714,
                                                    11810380924256,
                                                    15958297031977,
                                                    21563000024645,
                                                    29136127064885,
                                                    39369007066311,
                                                    53195770115076,
                                                    71878621509799,
                                                    97123064840915,
                                                    131233592491847,
                                                    177324056098577,
                                                    239601921079808,
                                                    323752354013490,
                                                    437457205087951,
                                                    591096262037950,
                                                    798694791013881,
                                                    1079203862655709,
                                                    1458230340644303,
                                                    1970374458392745,
                                                    2662388374508185,
                                                    3597444042437672,
                                                    4860899995802064,
                                                    6568093482609850,
                                                    8874869269797386,
                                                    11991806262278896,
                                                    16203440643505319,
                                                    21894240362561142,
                                                    29583702103771285,
                                                    39973774639893605,
                                                    54012937709959665};
    uint64_t gap = (uint64_t)MAX(next_time, time) - (uint64_t)MIN(next_time, time);
    float exponent = (float)(float_bits((float)(gap | !gap)) - float_bits(1)) * 0x1p-23F;
    int bucket = MIN((int)(exponent * 2.3F), TIME_BUCKETS - 2); // ln 2 / 0.301 is 2.303
    return bucket + (gap >= ends[bucket]);
}

// The workspace has a sum for each distance, and then for each bucket. It starts as zeros.
PORTABLE int bias_sum_count(const AttentionArgs *args) {
    return args->length + (args->time_bias ? TIME_BUCKETS : 0);
}

PORTABLE bool has_bias(const AttentionArgs *args) {
    return args->distance_bias || args->time_bias;
}

// Adds a partial sum, which was itself taken in a fixed order and is not yet divided by N.
PORTABLE void bias_sum_add(const AttentionArgs *args, int index, float part) {
    if (part != 0) {
        ExactSum *sum = (ExactSum *)args->workspace + index;
        atomic_add64(&sum->limbs[exact_limb(part)], exact_units(part));
    }
}

PORTABLE void bias_gradient_item(const AttentionArgs *args, int64_t index) {
    float value = (float)(exact_value((const ExactSum *)args->workspace + index) / args->length);
    if (index >= args->length) {
        args->time_gradient[index - args->length] = value;
    } else if (args->distance_bias) {
        args->distance_gradient[index] = value;
    }
}
