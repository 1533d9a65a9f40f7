#pragma once

#include <cstring>
#include <vector>

#include "weft/runtime/kernel_table.h"
#include "weft/runtime/profiler.h"

namespace weft::test {

/// A large card with a BLAS, which runs nothing and lists what it is given.
class CountingDevice final : public Device, public Profiler {
 public:
  /// It keeps what the host writes to a small buffer.
  struct Memory final : Buffer {
    explicit Memory(u64 bytes) : Buffer(bytes, nullptr), kept(bytes < (1 << 20) ? bytes : 0) {}
    std::vector<std::byte> kept;
  };

  struct Launch {
    std::string_view name;
    u64 groups = 0;
    std::vector<Argument> arguments;
  };

  /// An op of a profile, and the most groups among its launches.
  struct Op {
    ProfileEvent event;
    u64 groups = 0;
  };

  struct Counts {
    std::vector<Launch> launches;
    std::vector<Gemm> products;
    std::vector<Op> ops;
    u64 uploaded_bytes = 0;
    u64 read_bytes = 0;
    u64 waits = 0;
  };

  static constexpr u32 kUnits = 132;

  CountingDevice() : Device({}, make_threads()) {}

  const DeviceInfo& info() const override { return info_; }
  DeviceStatus status() const override { return {.free_bytes = info_.memory_bytes}; }
  std::shared_ptr<Buffer> allocate(u64 bytes) override { return std::make_shared<Memory>(bytes); }
  void write(Buffer& target, u64 offset, const void* source, u64 bytes) override {
    counts.uploaded_bytes += bytes;
    std::vector<std::byte>& kept = static_cast<Memory&>(target).kept;
    if (!kept.empty()) std::memcpy(&kept[offset], source, bytes);
  }
  void read(const Buffer&, u64, void* target, u64 bytes) override {
    ++counts.waits;
    counts.read_bytes += bytes;
    std::memset(target, 0, bytes);
  }
  void copy(const Buffer&, u64, Buffer&, u64, u64) override { counts.launches.push_back({"copy"}); }
  void fill(Buffer&, u64, u64, u32) override { counts.launches.push_back({"fill"}); }
  const Kernel& kernel(const Module& module, std::string_view name) override {
    return kernels_.find(module, name,
                         [](const KernelEntry& entry) { return std::make_unique<Kernel>(entry); });
  }
  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override {
    counts.launches.push_back(
        {kernel.entry().name, grid.groups, {arguments.begin(), arguments.end()}});
    groups_in_op_ = std::max(groups_in_op_, grid.groups);
  }
  bool gemm(const Gemm& problem) override {
    counts.launches.push_back({"library product"});
    counts.products.push_back(problem);
    return true;
  }
  bool gemm_with_bias(const Gemm& problem, const Tensor&, bool) override {
    return has_epilogues && gemm(problem);
  }
  void synchronize() override { ++counts.waits; }
  double time(FunctionRef<void()> work) override {
    work();
    return 0;
  }
  void add(const ProfileEvent& event) override {
    counts.ops.push_back({event, std::exchange(groups_in_op_, 0)});
  }

  bool has_epilogues = true;
  Counts counts;

 private:
  DeviceInfo info_{.backend = "counting",
                   .is_gpu = true,
                   .memory_bytes = u64{80} << 30,
                   .max_buffer_bytes = u64{80} << 30,
                   .compute_units = kUnits};
  KernelTable kernels_;
  u64 groups_in_op_ = 0;
};

}  // namespace weft::test
