#include <thread>

#include "weft/tests/backends.h"
#include "weft/tests/backends/device_checks.h"

namespace weft::test {

namespace {

void check_has_device(const std::string& backend) {
  if (const auto device = open_or_skip(backend)) CHECK(device->info().backend == backend);
}

}  // namespace

TEST_CASE("opencl has a device") { check_has_device("opencl"); }
TEST_CASE("cuda has a device") { check_has_device("cuda"); }
TEST_CASE("hip has a device") { check_has_device("hip"); }

TEST_CASE("a case with no backend to run on is counted as skipped, and fails if it is required") {
  const TempDir folder;
  folder.write("libweft-cuda.so", "not a library");
  const ScopedVariable path("WEFT_PLUGIN_PATH", folder.path().c_str());
  const std::string report = folder.path() + "/report";
  const auto status_of = [&](const std::string& cases, const char* required) {
    const ScopedVariable variable("WEFT_REQUIRE_BACKENDS", required);
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    const int status = std::system(("'" + program + "' -tc='" + cases + "' >" + report).c_str());
    return WEXITSTATUS(status);
  };
  CHECK(status_of("cuda has a device,a copy onto part*", nullptr) == 0);
  CHECK_CONTAINS(read_file(report), "test cases: 1 | 1 passed");
  CHECK_CONTAINS(read_file(report), "SKIPPED on cuda: 1 of 2 cases");
  CHECK(status_of("cuda has a device", nullptr) == 77);
  CHECK(status_of("cuda has a device", "cuda") == 1);
}

TEST_CASE("each backend records, transfers and accounts alike") {
  on_each_backend(check_device_interface);
}

TEST_CASE("each backend multiplies views in every form") {
  on_each_backend([](Device& device) { CHECK(product_error(device, 19, 33, 7) < 1e-5); });
}

TEST_CASE("a device can be closed and opened again, and its buffers outlive it") {
  for (const char* backend : {"cpu", "opencl", "cuda", "hip"}) {
    Tensor survivor;
    for (int round = 0; round < 2; ++round) {
      const auto device = open_or_skip(backend);
      if (!device) break;
      CHECK(device->status().allocated_bytes == 0);
      check_dialect(*device);
      survivor = zeros(*device, 3, 3);
    }
  }
}

TEST_CASE("WEFT_DEVICE_MEMORY limits each backend with a queue") {
  for (const char* backend : {"opencl", "cuda", "hip"}) {
    if (open_or_skip(backend)) check_memory_limit([&] { return open_device(backend); });
  }
}

TEST_CASE("WEFT_OPENCL_FORMS gives a device a GPU's kernels, and not its rank") {
  const auto plain = open_or_skip("opencl");
  if (!plain) return;
  CHECK(plain->info().takes_gpu_forms() == plain->info().is_gpu);
  const ScopedVariable forms("WEFT_OPENCL_FORMS", "gpu");
  const auto device = open_device("opencl");
  CHECK(device->info().takes_gpu_forms());
  CHECK(device->info().is_gpu == plain->info().is_gpu);
  CHECK(product_error(*device, 19, 33, 7) < 1e-5);
  const ScopedVariable mistaken("WEFT_OPENCL_FORMS", "fast");
  CHECK_FAILS_WITH(open_device("opencl"), "WEFT_OPENCL_FORMS is 'fast'");
}

TEST_CASE("the CPU aligns small buffers to cache lines") {
  const auto device = open_device("cpu");
  for (const u64 bytes : {4, 100, 5'000'000}) {
    CHECK(reinterpret_cast<std::uintptr_t>(device->allocate(bytes)->host_data()) % 64 == 0);
  }
}

TEST_CASE("many threads may use the CPU at once") {
  const auto device = open_device("cpu", {.threads = 3, .portable_kernels = true});
  std::vector<double> errors(4, 1);
  {
    std::vector<std::jthread> users;
    users.reserve(errors.size());
    for (double& error : errors) {
      users.emplace_back([&device, &error] { error = product_error(*device, 70, 40, 20); });
    }
  }
  for (const double error : errors) CHECK(error < 1e-5);
  CHECK(device->status().allocated_bytes == 0);
}

TEST_CASE("a copy onto part of itself is refused") {
  const auto device = open_device("cpu");
  const Tensor x = zeros(*device, 1, 10);
  CHECK_FAILS_WITH(copy(*device, x.view(0, 1, 6), x.view(4, 1, 6)), "overlap");
}

}  // namespace weft::test
