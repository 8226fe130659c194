# shellcheck shell=bash
# What each job of ./dev needs, and how to tell that it is there, from a package or from a module.

# The system's modules belong to the system's Python, which may not be the first on PATH.
python=$(PATH=/usr/bin:$PATH command -v python3 || echo /usr/bin/python3)

has_program() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }
has_module() { "$python" -c "import $1" 2>/dev/null; }
has_pkg_config() { pkg-config --exists "$1" 2>/dev/null; }

has_header() {
  local prefix prefixes flags=()
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}"; do flags+=("-I$prefix/include"); done
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" "${flags[@]}" -E -xc++ - &>/dev/null
}

has_builder() { has_program ninja || has_program make; }
has_hdf5() { has_program h5cc || has_program h5pcc || has_header hdf5.h; }
has_python_headers() { [[ -f $("$python" -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h ]]; }
has_postgres() { has_program pg_config && [[ -x $(pg_config --bindir)/postgres ]]; }

has_libfuzzer() {
  compgen -G "$(clang++ -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.fuzzer*" >/dev/null
}

# Debian has Boost's headers in one package and each library in another.
has_boost() {
  has_header "boost/$1/version.hpp" || return 1
  [[ ! -d /usr/include/boost ]] || compgen -G "/usr/lib*/libboost_$1.*" >/dev/null ||
    compgen -G "/usr/lib/*/libboost_$1.so" >/dev/null
}

# Each line: the job, Debian's package, and the test for it.
requirements() {
  cat <<END
build g++ has_program ${CXX:-c++}
build ninja-build has_builder
build cmake has_program cmake
build pkg-config has_program pkg-config
build libopenmpi-dev has_program mpicxx
build openmpi-bin has_program mpirun
build libhdf5-dev has_hdf5
build libboost-serialization-dev has_boost serialization
build libcli11-dev has_header CLI/CLI.hpp
build libfmt-dev has_header fmt/format.h
build nlohmann-json3-dev has_header nlohmann/json.hpp
build zlib1g-dev has_header zlib.h
build libbz2-dev has_header bzlib.h
build libsimdjson-dev has_header simdjson.h
build liblzma-dev has_pkg_config liblzma
build libzstd-dev has_pkg_config libzstd
build liblz4-dev has_pkg_config liblz4
build libarchive-dev has_pkg_config libarchive
build libxxhash-dev has_pkg_config libxxhash
build libhwy-dev has_pkg_config libhwy-contrib
build libre2-dev has_pkg_config re2
build libcpp-httplib-dev has_header httplib.h
build libleveldb-dev has_header leveldb/table.h
build libisal-dev has_header isa-l/crc.h
build libcurl4-openssl-dev has_header curl/curl.h
python python3-dev has_python_headers
python pybind11-dev has_header pybind11/pybind11.h
python python3-cloudpickle has_module cloudpickle
python python3-threadpoolctl has_module threadpoolctl
test python3-mpi4py has_module mpi4py
test python3-venv has_module ensurepip
test etcd-server has_program etcd
test openssl has_program openssl
test libgtest-dev has_header gtest/gtest.h
test librapidcheck-dev has_header rapidcheck.h
test python3-pytest has_module pytest
test python3-h5py has_module h5py
test python3-netcdf4 has_module netCDF4
test hdf5-tools has_program h5dump
test time has_program /usr/bin/time
test zstd has_program zstd
test lz4 has_program lz4
test xz-utils has_program xz
test zip has_program zip
test jellyfish has_program jellyfish
test bowtie2-examples test -d /usr/share/doc/bowtie2/examples/reads
test gmt-gshhg-low test -f /usr/share/gmt-gshhg/binned_GSHHS_i.nc
test iso-codes test -d /usr/share/iso-codes/json
test git has_program git
test chromium has_program chromium
test chromium-driver has_program chromedriver
test python3-selenium has_module selenium
root slurmctld has_program slurmctld
root slurmd has_program slurmd
root slurm-client has_program sbatch
root munge has_program munged
root libpmix-dev has_pkg_config pmix
root mpich has_program mpirun.mpich
root iproute2 has_program ip
root bindfs has_program bindfs
test dpkg-dev has_program dpkg-shlibdeps
test file has_program file
test man-db has_program man
test environment-modules has_program modulecmd
lint clang-format has_program clang-format
lint clang-tidy has_program clang-tidy
lint shellcheck has_program shellcheck
lint flake8 has_program flake8
lint mypy has_program mypy
mpich clang has_program clang++
mpich mpich has_program mpirun.mpich
mpich libhdf5-mpich-dev has_program h5pcc.mpich
fuzz clang has_program clang++
fuzz libclang-rt-dev has_libfuzzer
peer libmrmpi-dev has_header mrmpi/mapreduce.h
peer libpq-dev has_pkg_config libpq
bench linux-source-6.1 test -f /usr/src/linux-source-6.1.tar.xz
bench kmc has_program kmc
bench ragout-examples test -d /usr/share/doc/ragout/examples
bench rocksdb-tools has_program db_bench
bench postgresql has_postgres
bench default-jre-headless has_program java
bench ripgrep has_program rg
bench isal has_program igzip
bench tabix has_program bgzip
bench python3-matplotlib has_module matplotlib
END
}

# need JOB...: installs what is missing if it may, and otherwise lists it and exits.
need() {
  local job package check missing=() as_root=()
  while read -r job package check; do
    # shellcheck disable=SC2086 # a command and its arguments
    if [[ " $* " == *" $job "* ]] && ! $check; then missing+=("$package"); fi
  done < <(requirements)
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || as_root=(sudo -n)
  if ! has_program apt-get || ! "${as_root[@]}" true 2>/dev/null; then
    echo "dev: these are missing (by their Debian names); install them or load their modules:" >&2
    echo "  sudo apt-get install ${missing[*]}" >&2
    exit 1
  fi
  echo "dev: installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# python_environment DIRECTORY PACKAGE...: makes one, unless it is there, for what Debian lacks. Its Python
# has the version of the system's, so that one build of the package serves both.
python_environment() {
  local directory=$1 version
  shift
  version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  [[ $(cat "$directory/packages" 2>/dev/null) != "$version $*" ]] || return 0
  echo "dev: installing $* in $directory" >&2
  rm -rf "$directory"
  if has_program micromamba; then
    micromamba create -y -q -p "$directory" -c conda-forge "python=$version" pip "${@/#duckdb/python-duckdb}" >/dev/null
  else
    "$python" -m venv "$directory" && "$directory/bin/pip" install -q "$@"
  fi
  echo "$version $*" >"$directory/packages"
}
