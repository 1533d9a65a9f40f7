#include <hwy/highway.h>
#include <oneapi/tbb/version.h>
#include <sys/utsname.h>

#include <cstring>
#include <mutex>

#include "weft/backends/cpu/gemm.h"
#include "weft/backends/cpu/kernel_runner.h"
#include "weft/backends/cpu/memory.h"
#include "weft/backends/plugin.h"
#include "weft/runtime/backend.h"
#include "weft/runtime/kernel_table.h"
#include "weft/runtime/profiler.h"
#include "weft/support/machine.h"

namespace weft {
namespace {

void limit_instruction_set() {
  const std::string_view most = setting("WEFT_CPU_ISA");
  if (most.empty()) return;
  require(most == "avx2", "WEFT_CPU_ISA is '{}': give avx2, or leave it unset", most);
  static std::once_flag once;
  std::call_once(once, [] { hwy::DisableTargets(HWY_AVX3 | HWY_AVX3_DL); });
}

DeviceInfo describe_cpu(u32 threads, bool portable_kernels) {
  limit_instruction_set();
  utsname system{};
  uname(&system);
  const u64 memory = memory_limit();
  return {.backend = "cpu",
          .name = processor_name(),
          .driver = fmt::format("{} {}", system.sysname, system.release),
          .libraries = fmt::format("oneTBB {}, Highway {}.{}.{}", TBB_runtime_version(), HWY_MAJOR,
                                   HWY_MINOR, HWY_PATCH),
          .gemm = portable_kernels ? "portable kernel"
                                   : fmt::format("Weft, tuned for {}", cpu::instruction_set()),
          .memory_bytes = memory,
          .max_buffer_bytes = memory,
          .compute_units = threads,
          .precisions = cpu::has_bf16() ? std::vector{Precision::fp32, Precision::bf16}
                                        : std::vector{Precision::fp32}};
}

HostMatrix host_matrix(const Tensor& tensor, bool transpose) {
  const HostMatrix matrix{tensor.host_data(), tensor.stride(), 1};
  return transpose ? matrix.transposed() : matrix;
}

char* byte_at(const Buffer& buffer, u64 offset) {
  return static_cast<char*>(buffer.host_data()) + offset;
}

class CpuDevice final : public Device, private Host {
 public:
  CpuDevice(const DeviceOptions& options, std::shared_ptr<Threads> pool)
      : Device(options, std::move(pool)),
        info_(describe_cpu(threads().count(), options.portable_kernels)) {}

  const DeviceInfo& info() const override { return info_; }

  DeviceStatus status() const override {
    DeviceStatus status = ledger_->status(free_bytes());
    status.core_clock_mhz = clock_mhz();
    return status;
  }

  // Linux grants more than it has and kills the process later, so the check must come first.
  std::shared_ptr<Buffer> allocate(u64 bytes) override {
    const u64 room = bytes < cpu::kHugePageBytes ? ledger_->room(info_.memory_bytes) : free_bytes();
    auto buffer = bytes <= room ? cpu::allocate_buffer(bytes, ledger_) : nullptr;
    if (!buffer) ledger_->refuse(info_, bytes, room);
    return buffer;
  }

  void write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) override {
    copy_bytes(source, byte_at(target, byte_offset), bytes);
  }

  void read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) override {
    copy_bytes(byte_at(source, byte_offset), target, bytes);
  }

  void copy(const Buffer& source, u64 source_byte_offset, Buffer& target, u64 target_byte_offset,
            u64 bytes) override {
    copy_bytes(byte_at(source, source_byte_offset), byte_at(target, target_byte_offset), bytes);
  }

  void fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) override {
    char* first = byte_at(target, byte_offset);
    in_pieces(bytes, [&](u64 begin, u64 end) {
      if (pattern == 0) {
        std::memset(first + begin, 0, end - begin);
      } else {
        std::fill_n(reinterpret_cast<u32*>(first + begin), (end - begin) / sizeof(u32), pattern);
      }
    });
  }

  const Kernel& kernel(const Module& module, std::string_view name) override {
    const std::scoped_lock lock(kernels_mutex_);
    return kernels_.find(module, name,
                         [](const KernelEntry& entry) { return std::make_unique<Kernel>(entry); });
  }

  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override {
    cpu::run_kernel(threads(), kernel.entry(), grid, arguments.data());
  }

  bool gemm(const Gemm& problem) override {
    if (options().portable_kernels) return false;
    gemm(HostGemm{.m = problem.c.rows(),
                  .n = problem.c.columns(),
                  .k = problem.transpose_a ? problem.a.rows() : problem.a.columns(),
                  .a = host_matrix(problem.a, problem.transpose_a),
                  .b = host_matrix(problem.b, problem.transpose_b),
                  .c = problem.c.host_data(),
                  .c_stride = problem.c.stride(),
                  .accumulate = problem.accumulate});
    return true;
  }

  void synchronize() override {}

  double time(FunctionRef<void()> work) override {
    const double start = now_seconds();
    work();
    return now_seconds() - start;
  }

  Host* host() override { return options().portable_kernels ? nullptr : static_cast<Host*>(this); }

 private:
  void gemm(const HostGemm& problem) override {
    cpu::gemm(problem, &threads(), options().precision);
  }
  void gemm_in_task(const HostGemm& problem) override {
    cpu::gemm(problem, nullptr, options().precision);
  }

  u64 free_bytes() const { return std::min(ledger_->room(info_.memory_bytes), memory_with_swap()); }

  /// A piece is a huge page, so that threads do not wait on each other's page faults.
  void in_pieces(u64 bytes, FunctionRef<void(u64, u64)> piece) {
    if (bytes <= cpu::kHugePageBytes) return piece(0, bytes);
    threads().run_ranges(bytes, cpu::kHugePageBytes, piece);
  }

  void copy_bytes(const void* source, void* target, u64 bytes) {
    if (source == target) return;
    in_pieces(bytes, [&](u64 begin, u64 end) {
      std::memcpy(static_cast<char*>(target) + begin, static_cast<const char*>(source) + begin,
                  end - begin);
    });
  }

  DeviceInfo info_;
  std::shared_ptr<MemoryLedger> ledger_ = std::make_shared<MemoryLedger>();
  std::mutex kernels_mutex_;
  KernelTable kernels_;
};

class CpuBackend final : public Backend {
 public:
  std::vector<DeviceInfo> devices() override { return {describe_cpu(usable_cores(), false)}; }

  std::shared_ptr<Device> open(u32, const DeviceOptions& options,
                               std::shared_ptr<Threads> threads) override {
    return std::make_shared<CpuDevice>(options, std::move(threads));
  }
};

}  // namespace

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace weft
