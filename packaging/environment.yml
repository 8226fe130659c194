# All that the build needs but the compiler and MPI, which are the site's. See docs/install.md.
name: mrapp
channels:
  - conda-forge
dependencies:
  - cmake>=3.20
  - make
  - pkg-config
  - hdf5=*=nompi*
  - libboost-devel
  - cli11
  - fmt
  - nlohmann_json
  - simdjson
  - xxhash
  - libhwy
  - re2
  - zlib
  - libarchive
  - bzip2
  - xz
  - zstd
  - lz4-c
  - cpp-httplib
  - leveldb
  - isa-l
  - libcurl
