# Compilers and libraries from conda-forge, to build without root. See docs/install.md.
name: dlrm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cmake>=3.22
  - ninja
  - pkg-config
  - openmpi
  - hdf5=*=nompi*
  - isa-l
  - libdeflate
  - onednn=*=omp*
  - xxhash
  - json-c
  - libzip
  - yaml
  - zlib
  - zstd
