// Matrix products through cuBLASLt. A shape is planned once, by the library's heuristic and never
// by timing, so every run takes the same algorithm.
#include "mlp/ops/cuda/cublas.cuh"
#include "mlp/ops/cuda/cuda.cuh"

#include <map>
#include <tuple>

#define CUBLAS_CHECK(call) check((call), #call)

static void check(cublasStatus_t status, const char *call) {
    if (status != CUBLAS_STATUS_SUCCESS) {
        fail(EXIT_ERROR, "cuBLAS: %s, in %s", cublas().GetStatusString(status), call);
    }
}

// cuBLAS is column-major, so it computes the transpose of c, from b's and then a's.
struct MatmulPlan {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, c;
    cublasLtMatmulAlgo_t algorithm;
};

// Each stream has its own, since a call writes its bias into the plan.
struct MatmulPlans {
    cublasLtHandle_t handle;
    std::map<std::tuple<int, int, int, bool, bool, Precision, Type, bool, bool>, MatmulPlan> known;
};

static void release_plans(void *resource, void *device) {
    auto plans = static_cast<MatmulPlans *>(resource);
    for (const auto &[shape, plan] : plans->known) {
        for (auto matrix : {plan.a, plan.b, plan.c}) {
            cublas().MatrixLayoutDestroy(matrix);
        }
        cublas().MatmulDescDestroy(plan.operation);
    }
    device_select(static_cast<Device *>(device));
    device_hold_off_captures();
    cublas().Destroy(plans->handle);
    fail_pop();
    delete plans;
}

static MatmulPlans &plans_of(Stream *stream) {
    if (!stream->matmul_plans) {
        cublasLtHandle_t handle;
        CUBLAS_CHECK(cublas().Create(&handle));
        stream->matmul_plans = new MatmulPlans{handle};
        scope_hold(scope_of(stream), release_plans, stream->matmul_plans, stream->device);
    }
    return *static_cast<MatmulPlans *>(stream->matmul_plans);
}

static cublasLtMatrixLayout_t layout(Type type, int rows, int columns, bool transposed) {
    cublasLtMatrixLayout_t made;
    int fast = transposed ? rows : columns, slow = transposed ? columns : rows;
    CUBLAS_CHECK(cublas().MatrixLayoutCreate(&made, type == TYPE_F32 ? CUDA_R_32F : CUDA_R_16BF,
                                             fast, slow, fast));
    return made;
}

template <typename T>
static void set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t what, T value) {
    CUBLAS_CHECK(cublas().MatmulDescSetAttribute(operation, what, &value, sizeof value));
}

static MatmulPlan make_plan(cublasLtHandle_t handle, const MatmulArgs &args, size_t workspace) {
    Type type = precision_type(args.precision);
    MatmulPlan plan = {nullptr, layout(type, args.m, args.k, args.a_transposed),
                       layout(type, args.k, args.n, args.b_transposed),
                       layout(args.c_type, args.m, args.n, false)};
    auto compute =
        args.precision == PRECISION_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    CUBLAS_CHECK(cublas().MatmulDescCreate(&plan.operation, compute, CUDA_R_32F));
    set(plan.operation, CUBLASLT_MATMUL_DESC_TRANSA, args.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(plan.operation, CUBLASLT_MATMUL_DESC_TRANSB, args.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (args.epilogue.bias) {
        set(plan.operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
            args.epilogue.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
        set(plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, args.epilogue.bias);
    }
    cublasLtMatmulPreference_t preference;
    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE; // a split sum stays in fp32
    CUBLAS_CHECK(cublas().MatmulPreferenceCreate(&preference));
    CUBLAS_CHECK(cublas().MatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace));
    CUBLAS_CHECK(cublas().MatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes, sizeof schemes));
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    CUBLAS_CHECK(cublas().MatmulAlgoGetHeuristic(handle, plan.operation, plan.b, plan.a, plan.c,
                                                 plan.c, preference, 1, &best, &found));
    CUBLAS_CHECK(cublas().MatmulPreferenceDestroy(preference));
    if (!found) {
        fail(EXIT_ERROR, "cuBLAS has no algorithm for a product of %d x %d x %d", args.m, args.n,
             args.k);
    }
    plan.algorithm = best.algo;
    return plan;
}

void mlp_cuda_matmul(Stream *stream, const MatmulArgs *args) {
    auto key = std::make_tuple(args->m, args->n, args->k, args->a_transposed, args->b_transposed,
                               args->precision, args->c_type, args->epilogue.bias != nullptr,
                               args->epilogue.relu);
    auto &[handle, plans] = plans_of(stream);
    size_t workspace = stream->device->info.scratch_bytes;
    auto known = plans.find(key);
    const MatmulPlan &plan =
        known != plans.end() ? known->second : plans[key] = make_plan(handle, *args, workspace);
    if (args->epilogue.bias) {
        set(plan.operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, args->epilogue.bias);
    }
    const void *addend = args->epilogue.addend;
    float one = 1, kept = addend ? 1 : 0;
    CUBLAS_CHECK(cublas().Matmul(handle, plan.operation, &one, args->b, plan.b, args->a, plan.a,
                                 &kept, addend ? addend : args->c, plan.c, args->c, plan.c,
                                 &plan.algorithm, stream->scratch, workspace, cuda_stream(stream)));
}
