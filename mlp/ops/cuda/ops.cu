// The GPU's table of ops, and the general paths of the products.
#include "mlp/ops/cuda/strips.cuh"
#include "mlp/ops/cuda/sweep.cuh"

static constexpr auto epilogue = sweep<epilogue_cell, EpilogueArgs>;
static constexpr auto convert = sweep<convert_cell, ConvertArgs>;
static constexpr auto activate = sweep<activate_cell, ActivateArgs>;
static constexpr auto norm_backward = sweep<norm_backward_cell, NormBackwardArgs>;
static constexpr auto head_backward = sweep<head_backward_cell, HeadArgs>;
static constexpr auto select_columns = sweep<select_columns_cell, SelectArgs>;
static constexpr auto fm_forward = sweep<fm_forward_cell, FmArgs>;
static constexpr auto fm_backward = sweep<fm_backward_cell, FmArgs>;
static constexpr auto multiply = sweep<multiply_cell, MultiplyArgs>;
static constexpr auto multiply_backward = sweep<multiply_backward_cell, MultiplyArgs>;
static constexpr auto self_product = sweep<self_product_cell, SelfProductArgs>;
static constexpr auto mixture = sweep<mixture_cell, MixtureArgs>;
static constexpr auto mixture_backward = sweep<mixture_backward_cell, MixtureArgs>;
static constexpr auto history_pairs = sweep<history_pairs_cell, HistoryPairsArgs>;
static constexpr auto history_pairs_backward = sweep<history_pairs_backward_cell, HistoryPairsArgs>;
static constexpr auto history_query_backward = sweep<history_query_backward_cell, HistoryPairsArgs>;
static constexpr auto history_softmax = sweep<history_softmax_cell, HistoryPoolArgs>;
static constexpr auto history_pool = sweep<history_pool_cell, HistoryPoolArgs>;
static constexpr auto history_pool_backward = sweep<history_pool_backward_cell, HistoryPoolArgs>;
static constexpr auto history_score_backward = sweep<history_score_backward_cell, HistoryPoolArgs>;
static constexpr auto moments = sweep_sums<moments_cell, moments_sums, double, MomentsArgs>;
static constexpr auto gradient_moments =
    sweep_sums<gradient_moments_cell, gradient_moments_sums, float, NormBackwardArgs>;

static void matmul(Stream *stream, const MatmulArgs *args) {
    MatmulChainArgs alone = {.count = 1, .products = {*args}};
    if (mlp_cuda_fused_matmul(stream, &alone)) {
        return;
    }
    mlp_cuda_matmul(stream, args);
    EpilogueArgs rest = epilogue_of(args); // what cuBLASLt cannot do
    Epilogue &left = rest.epilogue;
    if (left.mask.output || left.constant != 0 || left.then[0].output) {
        left.bias = left.addend = nullptr;
        left.relu = false;
        epilogue(stream, &rest);
    }
}

static void matmul_chain(Stream *stream, const MatmulChainArgs *args) {
    if (!mlp_cuda_fused_matmul(stream, args)) {
        matmul_chain_in_steps(&mlp_cuda_ops, stream, args);
    }
}

struct BiasGradientArgs {
    Grid grid;
    const void *dy;
    float *bias;
};

static __device__ Terms bias_cell(const BiasGradientArgs *args, int row, int column) {
    return {.value = cell_load(args->grid, args->dy, row, column)};
}

static __device__ void bias_sums(const BiasGradientArgs *args, int column, double values, double) {
    args->bias[column] = values;
}

static void layer_gradients(Stream *stream, const LayerGradientsArgs *args) {
    if (args->count > 0 && mlp_cuda_grouped_layer_gradients(stream, args)) {
        return;
    }
    for (const LayerGradient *layer = args->layers; layer < args->layers + args->count; layer++) {
        MatmulArgs product = layer_product(layer, args->rows, args->precision);
        mlp_cuda_matmul(stream, &product);
        BiasGradientArgs bias = {
            {args->rows, layer->out, precision_type(args->precision)}, layer->dy, layer->bias};
        if (layer->bias) {
            sweep_sums<bias_cell, bias_sums, float>(stream, &bias);
        }
    }
    optim_cuda_ops.dense_update(stream, &args->update);
}

static void normalize(Stream *stream, const NormalizeArgs *args) {
    cuda_each<normalize_item>(stream, args, args->width);
}

static __device__ Terms batch_norm_terms(const BatchNormArgs *args, int row, int column) {
    return moments_cell(&args->moments, row, column);
}

static __device__ void batch_norm_sums(const BatchNormArgs *args, int column, double values,
                                       double products) {
    moments_sums(&args->moments, column, values, products);
    normalize_item(&args->normalize, column);
}

static __device__ void batch_norm_cell(const BatchNormArgs *args, int row, int column) {
    activate_cell(&args->activate, row, column);
}

static void batch_norm(Stream *stream, const BatchNormArgs *args) {
    if (!sweep_strips<batch_norm_terms, batch_norm_sums, batch_norm_cell, double>(
            stream, args, args->moments.grid)) {
        batch_norm_in_steps(&mlp_cuda_ops, stream, args);
    }
}

static void batch_norm_backward(Stream *stream, const NormBackwardArgs *args) {
    if (!sweep_strips<gradient_moments_cell, gradient_moments_sums, norm_backward_cell, float>(
            stream, args, args->grid)) {
        batch_norm_backward_in_steps(&mlp_cuda_ops, stream, args);
    }
}

static __device__ void cat_forward_item(const InteractArgs *args, int64_t i) {
    int groups = cat_cells(args);
    cat_forward_cell(args, i / groups, i % groups * 8);
}

static void cat_forward(Stream *stream, const InteractArgs *args) {
    cuda_each<cat_forward_item>(stream, args, int64_t{args->grid.rows} * cat_cells(args));
}

static __device__ void cat_backward_item(const InteractArgs *args, int64_t i) {
    cat_backward_piece(args, i / cat_pieces(args), i % cat_pieces(args));
}

static void cat_backward(Stream *stream, const InteractArgs *args) {
    cuda_each<cat_backward_item>(stream, args, int64_t{args->grid.rows} * cat_pieces(args));
}

static void mixture_gate(Stream *stream, const MixtureArgs *args) {
    cuda_each<mixture_gate_item>(stream, args, int64_t{args->grid.rows} * args->count);
}

static void class_scores(Stream *stream, const ClassScoresArgs *args) {
    cuda_each<class_scores_item>(stream, args, args->rows);
}

static constexpr auto dot_forward = mlp_cuda_dot_forward;
static constexpr auto dot_backward = mlp_cuda_dot_backward;
static constexpr auto attention = mlp_cuda_attention;
static constexpr auto attention_backward = mlp_cuda_attention_backward;
static constexpr auto head = mlp_cuda_head;
static constexpr auto total = mlp_cuda_total;
static constexpr auto softmax = mlp_cuda_softmax;

#define OWN_FILE(name, Args) static constexpr auto name = mlp_cuda_##name;
HSTU_OPS(OWN_FILE)

const MlpOps mlp_cuda_ops = {MLP_OPS(OP_ENTRY)};
