// cuBLASLt's functions. Loading it costs a process 200 MB and 0.1 s, so only one that opens a GPU
// does that.
#pragma once

#include <cublasLt.h>

#define CUBLAS_FUNCTIONS(FUNCTION)         \
    FUNCTION(Create)                       \
    FUNCTION(Destroy)                      \
    FUNCTION(GetStatusString)              \
    FUNCTION(Matmul)                       \
    FUNCTION(MatmulAlgoGetHeuristic)       \
    FUNCTION(MatmulDescCreate)             \
    FUNCTION(MatmulDescDestroy)            \
    FUNCTION(MatmulDescSetAttribute)       \
    FUNCTION(MatmulPreferenceCreate)       \
    FUNCTION(MatmulPreferenceDestroy)      \
    FUNCTION(MatmulPreferenceSetAttribute) \
    FUNCTION(MatrixLayoutCreate)           \
    FUNCTION(MatrixLayoutDestroy)

#define CUBLAS_FIELD(name) decltype(&cublasLt##name) name;

struct Cublas {
    CUBLAS_FUNCTIONS(CUBLAS_FIELD)
};

const Cublas &cublas(); // fails if the library cannot be loaded
