#include <sys/stat.h>

#include "weft/runtime/gemm_contest.h"
#include "weft/tests/backends.h"
#include "weft/tests/backends/device_checks.h"

#ifdef WEFT_TEST_CLBLAST
#include <clblast.h>
#endif

namespace weft::test {
namespace {

/// A module of OpenCL source alone, whose one kernel writes 7.
struct SevenModule {
  explicit SevenModule(std::string_view body)
      : source(
            "#define KERNEL __kernel\n#define GLOBAL __global\n"
            "typedef uint u32; typedef ulong u64;\n"
            "KERNEL void seven(\n    GLOBAL float* x) {\n" +
            std::string(body) + "}\n") {}

  float run(Device& device) const {
    const Tensor x = zeros(device, 1, 2);
    launch(device, module, "seven", {1, 1}, {x.view(1, 1, 1)});
    return download(device, x)[1];
  }

  std::string source;
  ArgumentKind parameter = ArgumentKind::pointer;
  KernelEntry entry{"seven", {&parameter, 1}};
  Module module{"sevens", {&entry, 1}, source};
};

/// A rewritten file is a new one, since it is renamed into place.
ino_t identity_of(const std::string& path) {
  struct stat status {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  return status.st_ino;
}

}  // namespace

TEST_CASE("an OpenCL kernel that does not compile is reported with its line") {
  const auto device = open_or_skip("opencl");
  if (!device) return;
  const SevenModule broken("x[0] = undeclared_name;");
  const std::string message = error_of([&] { broken.run(*device); });
  CHECK_CONTAINS(message, "module sevens did not compile");
  CHECK_CONTAINS(message, "undeclared_name");
  CHECK_CONTAINS(message, ":6:");
}

TEST_CASE("a built OpenCL program is kept, reused, and rebuilt if damaged") {
  if (!open_or_skip("opencl")) return;
  const TempDir cache;
  const ScopedVariable folder("WEFT_CACHE_DIR", cache.path().c_str());
  const ScopedVariable without_own_cache("POCL_KERNEL_CACHE", "0");
  const SevenModule sevens("x[0] = 7.0f;");
  CHECK(sevens.run(*open_device("opencl")) == 7);
  REQUIRE(!std::filesystem::is_empty(cache.path()));
  const std::string path = std::filesystem::directory_iterator(cache.path())->path();
  const ino_t first = identity_of(path);

  CHECK(sevens.run(*open_device("opencl")) == 7);
  CHECK(identity_of(path) == first);

  std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
  CHECK(sevens.run(*open_device("opencl")) == 7);
  CHECK(identity_of(path) != first);

  const ScopedVariable unwritable("WEFT_CACHE_DIR", (path + "/below-a-file").c_str());
  CHECK(sevens.run(*open_device("opencl")) == 7);
}

TEST_CASE("OpenCL refuses a buffer past the device's cap, and another backend's tensor") {
  const auto device = open_or_skip("opencl");
  if (!device) return;
  const u64 bytes = device->info().max_buffer_bytes + 4;
  CHECK_FAILS_WITH(device->allocate(bytes), std::to_string(bytes) + " bytes) needed");
  CHECK_FAILS_WITH(fill(*device, zeros(*open_device("cpu"), 1, 1), 0), "another backend");
}

TEST_CASE("WEFT_GEMM chooses the product, and the device says which it is") {
  if (!open_or_skip("opencl")) return;
  const auto gemm_under = [](const char* choice) {
    const ScopedVariable variable("WEFT_GEMM", choice);
    return open_device("opencl")->info().gemm;
  };
  CHECK(gemm_under("portable") == "portable kernel");
  CHECK_CONTAINS(gemm_under("library"), "CLBlast");
  CHECK_FAILS_WITH(gemm_under("fast"), "WEFT_GEMM is 'fast'");
}

TEST_CASE("a large product is measured once for its class of shapes, and the device says who won") {
  if (!open_or_skip("opencl")) return;
  const TempDir cache;
  const ScopedVariable folder("WEFT_CACHE_DIR", cache.path().c_str());
  const ScopedVariable automatic("WEFT_GEMM", nullptr);
  int measurements = 0;
  const auto library_wins = [&](Device& device, u64 size, bool measured) {
    const Tensor x = make_tensor(device, size, size);
    return dynamic_cast<GemmContest&>(device).library_wins({x, x, x}, [&] {
      ++measurements;
      return measured;
    });
  };

  const auto first = open_device("opencl");
  CHECK(!library_wins(*first, 30, true));
  CHECK(measurements == 0);
  CHECK(first->info().gemm == "portable kernel");
  CHECK(library_wins(*first, 300, true));
  CHECK(library_wins(*first, 310, false));
  CHECK(!library_wins(*first, 600, false));
  CHECK(measurements == 2);
  CHECK_CONTAINS(first->info().gemm, "untuned, for 1 of 3 shapes");

  const auto second = open_device("opencl");
  CHECK(library_wins(*second, 300, false));
  CHECK(!library_wins(*second, 600, true));
  CHECK(measurements == 2);
}

#ifdef WEFT_FAULTY_OPENCL
TEST_CASE("OpenCL fills a large buffer in pieces") {
  const auto device = open_or_skip("opencl");
  if (!device) return;
  const ScopedVariable fault("WEFT_TEST_DRIVER_FAULT", "small-fills:clEnqueueFillBuffer");
  constexpr u64 kPiece = u64{64} << 20;
  const Tensor x = zeros(*device, 1, kPiece + 4);
  fill(*device, x.view(1, 1, kPiece + 2), 7);
  CHECK(download(*device, x.view(0, 1, 2)) == std::vector<float>{0, 7});
  CHECK(download(*device, x.view(kPiece, 1, 4)) == std::vector<float>{7, 7, 7, 0});
}

TEST_CASE("a kernel that the driver runs only in smaller groups is named, with both sizes") {
  const auto device = open_or_skip("opencl");
  if (!device) return;
  const ScopedVariable fault("WEFT_TEST_DRIVER_FAULT", "small-groups:seven");
  const SevenModule sevens("x[0] = 7.0f;");
  CHECK(sevens.run(*device) == 7);
  CHECK_FAILS_WITH(launch(*device, sevens.module, "seven", {1, 256}, {zeros(*device, 1, 1)}),
                   "kernel seven needs groups of 256 items, and this driver runs it in at most 64");
}
#endif

#ifdef WEFT_TEST_CLBLAST
namespace {

cl_device_id first_opencl_device() {
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  REQUIRE(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS);
  REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr) == CL_SUCCESS);
  return id;
}

}  // namespace

TEST_CASE("CLBlast is left out where its release errs with the device's tuning") {
  const ScopedVariable automatic("WEFT_GEMM", nullptr);
  const auto plain = open_or_skip("opencl:0");
  if (!plain) return;
  cl_device_id id = first_opencl_device();
  std::unordered_map<std::string, std::size_t> stock;
  clblast::RetrieveParameters(id, "Xgemm", clblast::Precision::kSingle, stock);
  const auto gemm_with_tiles = [&](std::size_t rows, std::size_t columns) {
    auto tuning = stock;
    tuning["GEMMK"] = 1;
    tuning["MWG"] = rows;
    tuning["NWG"] = columns;
    REQUIRE(clblast::OverrideParameters(id, "Xgemm", clblast::Precision::kSingle, tuning) ==
            clblast::StatusCode::kSuccess);
    return open_device("opencl:0")->info().gemm;
  };
  CHECK_CONTAINS(gemm_with_tiles(64, 64), "where that is faster");
  if (strverscmp(plain->info().libraries.c_str(), "CLBlast 1.6.3") >= 0) {
    CHECK_CONTAINS(gemm_with_tiles(64, 128), "where that is faster");
  } else {
    CHECK_CONTAINS(gemm_with_tiles(64, 128), "multiplies wrongly");
    const auto device = open_device("opencl:0");
    const Tensor x = zeros(*device, 1, 1);
    CHECK(!device->gemm({x, x, x}));
    const ScopedVariable library("WEFT_GEMM", "library");
    CHECK_FAILS_WITH(open_device("opencl:0"), "has only the portable kernel (CLBlast");
  }
  clblast::OverrideParameters(id, "Xgemm", clblast::Precision::kSingle, stock);
}

TEST_CASE("CLBlast multiplies by its small and its large path, and reuses its scratch") {
  const ScopedVariable library("WEFT_GEMM", "library");
  auto device = open_or_skip("opencl:0");
  if (!device) return;

  // Products of 16³ multiplications and more now take the large path.
  cl_device_id id = first_opencl_device();
  std::unordered_map<std::string, std::size_t> stock;
  clblast::RetrieveParameters(id, "GemmRoutine", clblast::Precision::kSingle, stock);
  REQUIRE(clblast::OverrideParameters(id, "GemmRoutine", clblast::Precision::kSingle,
                                      {{"XGEMM_MIN_INDIRECT_SIZE", 16}}) ==
          clblast::StatusCode::kSuccess);

  CHECK(product_error(*device, 17, 5, 3) < 1e-5);
  CHECK(device->status().allocated_bytes == 0);
  CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  const u64 scratch = device->status().allocated_bytes;
  CHECK(scratch > 0);
  CHECK(product_error(*device, 19, 32, 7) < 1e-5);
  CHECK(device->status().allocated_bytes == scratch);

  // Measuring must leave the result alone, whoever wins.
  {
    const TempDir cache;
    const ScopedVariable folder("WEFT_CACHE_DIR", cache.path().c_str());
    const ScopedVariable automatic("WEFT_GEMM", nullptr);
    CHECK(product_error(*open_device("opencl:0"), 256, 128, 128) < 1e-4);
    CHECK(!std::filesystem::is_empty(cache.path()));
  }

  // What CLBlast cached for the closed device must not reach the next.
  device.reset();
  CHECK(product_error(*open_device("opencl:0"), 17, 5, 3) < 1e-5);
  clblast::OverrideParameters(id, "GemmRoutine", clblast::Precision::kSingle, stock);
}
#endif

}  // namespace weft::test
