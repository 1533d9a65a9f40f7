#include "weft/tests/backends.h"

#include "weft/runtime/device_list.h"
#include "weft/tests/ops/devices.h"

namespace weft::test {
namespace {

BackendReport report_on(std::string_view backend) {
  const std::vector<BackendReport> reports = list_backends();
  const auto report = std::ranges::find(reports, backend, &BackendReport::name);
  REQUIRE(report != reports.end());
  return *report;
}

/// Checks that a file in the CUDA plugin's place is explained, and stops nothing else.
void check_refused(const std::string& folder, const std::string& reason) {
  const ScopedVariable path("WEFT_PLUGIN_PATH", folder.c_str());
  const BackendReport cuda = report_on("cuda");
  CHECK(cuda.devices.empty());
  CHECK_CONTAINS(cuda.reason, reason);
  CHECK_CONTAINS(cuda.reason, folder);
  CHECK_CONTAINS(cuda.remedy, "-DWEFT_CUDA=ON");
  CHECK_FAILS_WITH(open_device("cuda"), reason);
  CHECK(open_device("auto")->info().backend != "cuda");
  const auto cpu = open_device("cpu");
  CHECK_CONTAINS(passed_over("auto", *cpu).at(0), reason);
  CHECK(passed_over("cpu", *cpu).empty());
  PortableDevice other_gpu(cpu);
  pose_as_gpu(other_gpu);
  other_gpu.claims.backend = "opencl";
  CHECK_CONTAINS(passed_over("auto", other_gpu).at(0), reason);
}

bool in_child_process() { return std::getenv("WEFT_TEST_CHILD") != nullptr; }

/// Runs one test again in a new process, for what a process finds out only once.
bool passes_in_child(const std::string& test) {
  const ScopedVariable child("WEFT_TEST_CHILD", "1");
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  return std::system(("'" + program + "' --minimal --test-case='" + test + "'").c_str()) == 0;
}

}  // namespace

TEST_CASE("every backend is listed, with devices or with a reason and a remedy") {
  std::string names;
  for (const BackendReport& report : list_backends()) {
    names += report.name + " ";
    CHECK(report.devices.empty() == !report.reason.empty());
    CHECK(report.devices.empty() == !report.remedy.empty());
    if (report.devices.empty()) CHECK_FAILS_WITH(open_device(report.name), report.reason);
    for (const DeviceInfo& device : report.devices) {
      CHECK(device.memory_bytes >= device.max_buffer_bytes);
      CHECK(open_device(device.id())->info().name == device.name);
    }
  }
  CHECK(names == "cpu cuda hip opencl ");
}

TEST_CASE("a choice is read in any letter case, from the argument or else WEFT_BACKEND") {
  const ScopedVariable variable("WEFT_BACKEND", "tpu");
  CHECK(open_device("CpU:0")->info().id() == "cpu:0");
  CHECK_FAILS_WITH(open_device(), "unknown backend 'tpu': choose cpu, cuda, hip, opencl or auto");
  for (const char* choice : {"cpu:", "cpu:-1", "cpu:0x", "cpu:99999999999"}) {
    CHECK_FAILS_WITH(open_device(choice), "must be a device's number");
  }
  CHECK_FAILS_WITH(open_device("cpu:1"), "no device cpu:1, only cpu:0");
  CHECK_FAILS_WITH(open_device("auto:99"), "no device auto:99");
}

TEST_CASE("auto takes a GPU or else oneTBB") {
  const ScopedVariable unset("WEFT_BACKEND", nullptr);
  const DeviceInfo chosen = open_device()->info();
  bool has_gpu = false;
  for (const BackendReport& report : list_backends()) {
    has_gpu |= std::ranges::any_of(report.devices, &DeviceInfo::is_gpu);
  }
  CHECK((has_gpu ? chosen.is_gpu : chosen.backend == "cpu"));
}

TEST_CASE("a device takes its options, and names a precision it lacks") {
  CHECK(open_device("cpu", {.threads = 5})->threads().count() == 5);
  CHECK(open_device("cpu")->host() != nullptr);
  CHECK(open_device("cpu", {.portable_kernels = true})->host() == nullptr);
  CHECK_FAILS_WITH(open_device("cpu", {.precision = Precision::tf32}),
                   "has no tf32 arithmetic; it offers fp32");
}

TEST_CASE("a plugin that is damaged, foreign or of another version is explained") {
  check_refused(WEFT_FAULTY_PLUGINS "/other_version", "was built for Weft 0.0.0 revision 0");
  check_refused(WEFT_FAULTY_PLUGINS "/no_plugin", "is not a Weft plugin");
  check_refused(WEFT_FAULTY_PLUGINS "/newer_library", "older than the one it was built with");

  const TempDir folder;
  folder.write("libweft-cuda.so", std::string(5000, 'x'));
  check_refused(folder.path(), "did not load");
  const std::string whole = read_file(WEFT_FAULTY_PLUGINS "/other_version/libweft-cuda.so");
  folder.write("libweft-cuda.so", whole.substr(0, whole.size() / 3));
  check_refused(folder.path(), "is damaged");
}

TEST_CASE("plugins are never taken from the working directory") {
  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(WEFT_FAULTY_PLUGINS "/other_version");
  const ScopedVariable empty_entries("WEFT_PLUGIN_PATH", "::");
  CHECK(report_on("cuda").reason.find("0.0.0") == std::string::npos);
  std::filesystem::current_path(before);
}

TEST_CASE("opening the CPU loads no plugin") {
  if (!in_child_process()) {
    CHECK(passes_in_child("opening the CPU loads no plugin"));
    return;
  }
  open_device("cpu");
  CHECK(read_file("/proc/self/maps").find("libweft-") == std::string::npos);
}

TEST_CASE("an OpenCL driver that does not load is named beside those that do") {
  if (!open_or_skip("opencl")) return;
  // The loader has read its folder by now.
  const ScopedVariable vendors("OCL_ICD_VENDORS", "libgone.so");
  const BackendReport report = report_on("opencl");
  CHECK(!report.devices.empty());
  REQUIRE(!report.warnings.empty());
  CHECK_CONTAINS(report.warnings.back(), "the driver libgone.so did not load");
}

TEST_CASE("OpenCL with no driver is explained") {
  if (!in_child_process()) {
    if (!open_or_skip("opencl")) return;
    const TempDir broken;
    broken.write("gone.icd", "libgone.so\n");
    broken.write("newer.icd", WEFT_FAULTY_PLUGINS "/newer_library/libweft-cuda.so");
    const ScopedVariable vendors("OCL_ICD_VENDORS", broken.path().c_str());
    const ScopedVariable files("OCL_ICD_FILENAMES", nullptr);
    CHECK(passes_in_child("OpenCL with no driver is explained"));
    return;
  }
  CHECK_CONTAINS(report_on("opencl").reason, "found no driver");
  CHECK_CONTAINS(report_on("opencl").reason,
                 "the driver libgone.so did not load: libgone.so: cannot open");
  CHECK_CONTAINS(report_on("opencl").reason,
                 "needs a newer oneTBB than Weft loaded: set LD_PRELOAD");
  CHECK_FAILS_WITH(open_device("opencl"), "pocl-opencl-icd");
  CHECK(open_device("auto")->info().backend != "opencl");
}

}  // namespace weft::test
