#include "mlp/ops/cuda/cublas.cuh"

#include "mlp/ops/cuda/cuda.cuh"

#include <dlfcn.h>
#include <string>

struct LoadedCublas {
    Cublas functions;
    std::string fault; // empty if all were found
};

#define CUBLAS_FIND(name)                                                                          \
    functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "cublasLt" #name)); \
    if (!functions.name) {                                                                         \
        return {{}, dlerror()};                                                                    \
    }

static LoadedCublas load() {
    std::string name = "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR);
    void *library = dlopen(name.c_str(), RTLD_LAZY);
    if (!library) {
        return {{}, dlerror()};
    }
    Cublas functions;
    CUBLAS_FUNCTIONS(CUBLAS_FIND)
    return {functions, ""};
}

const Cublas &cublas() {
    static const LoadedCublas &loaded = *new LoadedCublas(load()); // a thread may outlive `main`
    if (!loaded.fault.empty()) {
        fail(EXIT_ERROR, "the GPU needs cuBLAS: %s", loaded.fault.c_str());
    }
    return loaded.functions;
}

void mlp_cuda_load_libraries() {
    cublas();
}
