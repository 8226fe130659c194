from pathlib import Path

from spack.package import CMakePackage, conflicts, depends_on, variant, version  # type: ignore


class Mrapp(CMakePackage):  # type: ignore
    """MapReduce for supercomputers: a killed job carries on, at any rank count."""

    git = Path(__file__).resolve().parents[4].as_uri()  # the checkout that holds this recipe
    version("main", branch="main")

    variant("codecs", default=True, description="Read bzip2, xz, zstd and LZ4")
    variant("serve", default=True, description="Build mrapp status --serve")
    variant("tables", default=True, description="Build tables")
    variant("etcd", default=True, description="Let tables use etcd as their lock service")
    conflicts("%gcc@:11", msg="mrapp needs C++20")

    for name in "c", "cxx", "cmake@3.20:", "pkgconfig", "cli11@2:", "nlohmann-json@3.9:":
        depends_on(name, type="build")
    for name in ("mpi@3:", "hdf5@1.10.7:", "boost@1.74: +serialization", "fmt@9:", "simdjson",
                 "xxhash@0.8:", "highway@1:", "re2", "zlib-api", "libarchive@3.3:"):
        depends_on(name)
    for name in "bzip2", "xz", "zstd", "lz4":
        depends_on(name, when="+codecs")
    depends_on("cpp-httplib", when="+serve")
    depends_on("leveldb@1.22:", when="+tables")
    depends_on("isa-l")
    depends_on("curl", when="+etcd")

    def cmake_args(self) -> list[str]:
        return [self.define_from_variant(f"MR_{name.upper()}", name)
                for name in ("codecs", "serve", "tables", "etcd")]
