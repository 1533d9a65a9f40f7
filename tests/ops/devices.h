#pragma once

#include <bit>
#include <functional>

#include "weft/ops/conformance/conformance.h"
#include "weft/tests/backends.h"

namespace weft::test {

/// Runs dialect kernels on another device, matrix products included. A test may change what the
/// device claims to be, and how kernels are queued.
class PortableDevice : public Device {
 public:
  explicit PortableDevice(std::shared_ptr<Device> device, std::optional<Precision> precision = {})
      : Device({device->options().threads, precision.value_or(device->options().precision),
                device->options().portable_kernels},
               make_threads(1)),
        claims(device->info()),
        inner(std::move(device)) {}

  const DeviceInfo& info() const override { return claims; }
  DeviceStatus status() const override { return inner->status(); }
  /// Holds the same rubbish each time, so that a kernel that is left out always has one effect.
  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    auto buffer = inner->allocate(bytes);
    inner->fill(*buffer, 0, bytes / 4 * 4, std::bit_cast<u32>(1234.5F));
    return buffer;
  }
  void write(Buffer& target, u64 offset, const void* source, u64 bytes) override {
    inner->write(target, offset, source, bytes);
  }
  void read(const Buffer& source, u64 offset, void* target, u64 bytes) override {
    inner->read(source, offset, target, bytes);
  }
  void copy(const Buffer& source, u64 from, Buffer& target, u64 to, u64 bytes) override {
    inner->copy(source, from, target, to, bytes);
  }
  void fill(Buffer& target, u64 offset, u64 bytes, u32 pattern) override {
    inner->fill(target, offset, bytes, pattern);
  }
  const Kernel& kernel(const Module& module, std::string_view name) override {
    return inner->kernel(module, name);
  }
  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override {
    Launch launch{&kernel, grid, {arguments.begin(), arguments.end()}};
    if (tamper) tamper(launch);
    if (recording_ != nullptr) return recording_->push_back(std::move(launch));
    run(launch);
  }
  bool gemm(const Gemm& /*problem*/) override { return false; }
  void synchronize() override { inner->synchronize(); }
  double time(FunctionRef<void()> work) override { return inner->time(work); }

  /// Like a graph, this replays the very launches it saw and never calls `step` again.
  std::function<void()> record(std::function<void()> step) override {
    std::vector<Launch> launches;
    recording_ = &launches;
    step();
    recording_ = nullptr;
    return [this, launches] {
      for (const Launch& launch : launches) run(launch);
    };
  }

  struct Launch {
    const Kernel* kernel;
    Grid grid;
    std::vector<Argument> arguments;
  };

  DeviceInfo claims;
  std::shared_ptr<Device> inner;
  std::function<void(Launch&)> tamper;

 private:
  void run(const Launch& launch) const {
    if (launch.grid.groups > 0) inner->enqueue(*launch.kernel, launch.grid, launch.arguments);
  }

  std::vector<Launch>* recording_ = nullptr;
};

/// Makes ops choose the kernels and launch shapes that they would on a large card.
inline void pose_as_gpu(PortableDevice& device) {
  device.claims.is_gpu = true;
  device.claims.compute_units = 108;
}

inline std::shared_ptr<Device> portable_cpu(u32 threads = 0) {
  return open_device("cpu", {.threads = threads, .portable_kernels = true});
}

inline void check_conformance(Device& device, const ConformanceOptions& options = {}) {
  for (const CheckResult& result : run_conformance(device, options)) {
    INFO(result.name << ": " << result.detail);
    CHECK(result.passed);
  }
}

}  // namespace weft::test
