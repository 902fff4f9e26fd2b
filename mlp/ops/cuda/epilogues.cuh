// The forms of epilogue that Hopper's fused product takes. Few warps run them, so they work on
// pairs of bf16 values and have no branch. A form names the parts of an epilogue that it can do,
// and input_of gives the matrices that it reads, of which any may be NULL and then reads as zeros.
#pragma once

#include "mlp/ops/cuda/cuda.cuh"

enum Part {
    BIAS = 1,
    ADDEND = 2,
    RELU = 4,
    MASK = 8,
    CONSTANT = 16,
    THEN_0 = 32,
    THEN_ADDEND = 64,
    THEN_1 = 128,
    RESULT = 256,
    FIRED = 512
};

static inline unsigned parts_of(const Epilogue &e) {
    return (e.bias ? BIAS : 0) | (e.addend ? ADDEND : 0) | (e.relu ? RELU : 0) |
           (e.mask.output ? MASK : 0) | (e.constant != 0 ? CONSTANT : 0) |
           (e.then[0].output ? THEN_0 : 0) | (e.then[0].addend ? THEN_ADDEND : 0) |
           (e.then[1].output ? THEN_1 : 0) | (e.only_then ? 0 : RESULT) |
           (e.mask.fired ? FIRED : 0);
}

template <unsigned NEEDED_, unsigned OPTIONAL_, int INPUTS_> struct EpilogueForm {
    static constexpr int INPUTS = INPUTS_;
    static constexpr bool READS_BITS = NEEDED_ & FIRED; // its input has a byte for each cell

    static bool fits(const Epilogue &epilogue) {
        return (parts_of(epilogue) & ~OPTIONAL_) == NEEDED_;
    }
};

using Plain = EpilogueForm<RESULT, 0, 1>;
using Masked = EpilogueForm<MASK | RESULT, 0, 1>; // a layer's input gradient
using MaskedByBits = EpilogueForm<MASK | FIRED | RESULT, 0, 1>;
using Added = EpilogueForm<ADDEND | RESULT, 0, 1>;                        // the first cross layer's
using SpreadAdded = EpilogueForm<THEN_0 | THEN_1, THEN_ADDEND, 4>;        // a later cross layer's
using Spread = EpilogueForm<THEN_0 | THEN_1, 0, 2>;                       // that of the layer after
using Gated = EpilogueForm<THEN_0, BIAS | ADDEND | CONSTANT | RESULT, 2>; // a cross layer's output
using Rectified = EpilogueForm<BIAS | RELU | RESULT, 0, 1>;               // a layer's output
using Biased = EpilogueForm<RESULT, BIAS, 1>; // the same before batch norm, or a projection

template <typename... Forms> struct FormList {
    // The number of the first that fits, or -1.
    static int find(const Epilogue &epilogue) {
        int number = 0;
        return ((Forms::fits(epilogue) || (number++, false)) || ...) ? number : -1;
    }
    template <typename Use> static __device__ __forceinline__ void with(int number, Use use) {
        (void)((number-- == 0 && (use(Forms()), true)) || ...);
    }
};

// Forward products have b transposed, and only they have a bias.
using ForwardForms = FormList<Rectified, Gated, Biased>;
using BackwardForms = FormList<MaskedByBits, Masked, Added, Spread, SpreadAdded, Plain>;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// operation(pair...) for each pair of values in cells of eight.
template <typename Operation, typename... Cells>
static __device__ __forceinline__ uint4 each_pair(Operation operation, Cells... cells) {
    auto one = [&](auto... words) {
        auto pair = operation(reinterpret_cast<__nv_bfloat162 &>(words)...);
        return reinterpret_cast<uint32_t &>(pair);
    };
    return {one(cells.x...), one(cells.y...), one(cells.z...), one(cells.w...)};
}

static __device__ __forceinline__ uint4 plus(uint4 a, uint4 b) {
    return each_pair([](auto x, auto y) { return __hadd2(x, y); }, a, b);
}

static __device__ __forceinline__ uint4 multiply_add(uint4 a, uint4 b, uint4 addend) {
    return each_pair([](auto x, auto y, auto z) { return __hfma2(x, y, z); }, a, b, addend);
}

// All ones for each value above zero.
static __device__ __forceinline__ uint4 positives(uint4 values) {
    return each_pair([](auto y) { return __hgt2_mask(y, __float2bfloat162_rn(0)); }, values);
}

// A cell of the product, which has its bias or the mask's scale already, and those of the form's
// inputs.
struct ResultCell {
    uint4 x;
    const uint4 *inputs;
    int64_t offset;
    bool inside; // of the matrices

    __device__ void store(void *matrix, uint4 values, bool wanted = true) const {
        store_if(inside & wanted, static_cast<uint16_t *>(matrix) + offset, values);
    }
};

static __device__ __forceinline__ const void *input_of(Masked, const Epilogue &e, int) {
    return e.mask.output;
}

static __device__ __forceinline__ void apply(Masked, const EpilogueArgs &args, ResultCell cell) {
    uint4 kept = positives(cell.inputs[0]);
    cell.store(args.c,
               {cell.x.x & kept.x, cell.x.y & kept.y, cell.x.z & kept.z, cell.x.w & kept.w});
}

static __device__ __forceinline__ const void *input_of(MaskedByBits, const Epilogue &e, int) {
    return e.mask.fired;
}

// A copy of the byte 12 bits up has the bit of a pair's second value 16 above the first's.
static __device__ __forceinline__ void apply(MaskedByBits, const EpilogueArgs &args,
                                             ResultCell cell) {
    uint32_t bits = cell.inputs[0].x * 0x1001;
    auto kept = [&](int i) { return (bits >> fired_bit(2 * i) & 0x10001) * 0xffff; };
    cell.store(args.c,
               {cell.x.x & kept(0), cell.x.y & kept(1), cell.x.z & kept(2), cell.x.w & kept(3)});
}

static __device__ __forceinline__ const void *input_of(Added, const Epilogue &e, int) {
    return e.addend;
}

static __device__ __forceinline__ void apply(Added, const EpilogueArgs &args, ResultCell cell) {
    cell.store(args.c, plus(cell.x, cell.inputs[0]));
}

static __device__ __forceinline__ const void *input_of(Spread, const Epilogue &e, int i) {
    return e.then[i].factor;
}

static __device__ __forceinline__ void apply(Spread, const EpilogueArgs &args, ResultCell cell) {
    cell.store(args.epilogue.then[0].output, multiply_add(cell.x, cell.inputs[0], {}));
    cell.store(args.epilogue.then[1].output, multiply_add(cell.x, cell.inputs[1], {}));
}

static __device__ __forceinline__ const void *input_of(SpreadAdded, const Epilogue &e, int i) {
    return i % 2 ? e.then[i / 2].addend : e.then[i / 2].factor;
}

static __device__ __forceinline__ void apply(SpreadAdded, const EpilogueArgs &args,
                                             ResultCell cell) {
    cell.store(args.epilogue.then[0].output, multiply_add(cell.x, cell.inputs[0], cell.inputs[1]));
    cell.store(args.epilogue.then[1].output, multiply_add(cell.x, cell.inputs[2], cell.inputs[3]));
}

static __device__ __forceinline__ const void *input_of(Gated, const Epilogue &e, int i) {
    return i ? e.then[0].factor : e.addend;
}

static __device__ __forceinline__ void apply(Gated, const EpilogueArgs &args, ResultCell cell) {
    uint4 constant = each_pair([&] { return __float2bfloat162_rn(args.epilogue.constant); });
    uint4 gate = plus(cell.x, plus(cell.inputs[0], constant));
    cell.store(args.c, gate, !args.epilogue.only_then);
    cell.store(args.epilogue.then[0].output, multiply_add(gate, cell.inputs[1], {}));
}

template <typename Other>
static __device__ __forceinline__ const void *input_of(Other, const Epilogue &, int) {
    return nullptr;
}

static __device__ __forceinline__ void apply(Rectified, const EpilogueArgs &args, ResultCell cell) {
    uint4 y = each_pair([](auto x) { return __hmax2_nan(x, __float2bfloat162_rn(0)); }, cell.x);
    uint4 above = positives(y);
    auto of_pair = [](int i) { return 1U << fired_bit(2 * i) | 0x10000U << fired_bit(2 * i + 1); };
    uint32_t bits = (above.x & of_pair(0)) | (above.y & of_pair(1)) | (above.z & of_pair(2)) |
                    (above.w & of_pair(3));
    cell.store(args.c, y);
    store_byte_if(cell.inside & (args.epilogue.fired != nullptr),
                  args.epilogue.fired + (cell.offset >> 3), bits | bits >> 16);
}

template <typename Other>
static __device__ __forceinline__ void apply(Other, const EpilogueArgs &args, ResultCell cell) {
    cell.store(args.c, cell.x);
}

#endif
