#include "weft/tests/ops/devices.h"

namespace weft::test {
namespace {

/// Oclgrind loses track of which bytes are initialised when the host writes to part of a buffer, or
/// when a buffer takes the place of a freed one. This device does neither. What the host never
/// writes, which is the kernels' scratch and their local and private memory, is still tracked.
class SimulatedDevice final : public PortableDevice {
 public:
  using PortableDevice::PortableDevice;

  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    return buffers_.emplace_back(inner->allocate(bytes));
  }
  void write(Buffer& target, u64 offset, const void* source, u64 bytes) override {
    std::vector<char> whole(target.bytes());
    inner->read(target, 0, whole.data(), whole.size());
    std::memcpy(&whole[offset], source, bytes);
    inner->write(target, 0, whole.data(), whole.size());
  }
  void fill(Buffer& target, u64 offset, u64 bytes, u32 pattern) override {
    write(target, offset, std::vector<u32>(bytes / sizeof pattern, pattern).data(), bytes);
  }

 private:
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace

// The ops_oclgrind test of CMakeLists.txt runs this inside the simulator, and reads its reports.
TEST_CASE("the kernels conform under Oclgrind" * doctest::skip()) {
  const auto simulator = open_device("opencl");
  REQUIRE_MESSAGE(simulator->info().name.find("Oclgrind") != std::string::npos,
                  "run this as: ctest -R ops_oclgrind");
  SimulatedDevice device(simulator);
  // A processor has kernels of its own for products and embeddings, and other shares of pixels.
  check_conformance(device, {.small = true, .only = "convolution at odd"});
  check_conformance(device, {.small = true, .only = "max pool"});
  check_conformance(device, {.small = true, .only = "matmul"});
  check_conformance(device, {.small = true, .only = "embedding"});
  pose_as_gpu(device);
  check_conformance(device, {.small = true});
}

}  // namespace weft::test
