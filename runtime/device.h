#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/runtime/kernel.h"
#include "weft/runtime/tensor.h"
#include "weft/runtime/threads.h"

namespace weft {

class Host;
class Profiler;
class Transfers;

/// The precision of matrix products. Their sums are FP32 in each.
enum class Precision { fp32, tf32, fp16, bf16 };

struct DeviceInfo {
  std::string backend;  ///< "cpu", "cuda", "hip" or "opencl".
  u32 index = 0;
  std::string name;
  std::string driver;
  std::string libraries;  ///< With their versions.
  std::string gemm;       ///< Whose matrix product runs, and whether it is tuned for this device.
  bool is_gpu = false;
  u64 memory_bytes = 0;
  u64 max_buffer_bytes = 0;
  u32 compute_units = 0;
  std::vector<Precision> precisions{Precision::fp32};
  bool gpu_forms = false;      ///< Takes a GPU's kernels without being one: WEFT_OPENCL_FORMS=gpu.
  bool is_integrated = false;  ///< A GPU that computes in the host's memory.
  bool multiplies_halves = false;  ///< Whether Device::gemm takes factors in fp16 and bf16.

  /// Whether ops should choose the kernels and launch shapes that suit a GPU.
  bool takes_gpu_forms() const { return is_gpu || gpu_forms; }
  /// "cuda:0", as WEFT_BACKEND takes it.
  std::string id() const { return backend + ":" + std::to_string(index); }
};

struct DeviceOptions {
  u32 threads = 0;  ///< Host threads; 0 for every core.
  Precision precision = Precision::fp32;
  /// Makes the CPU run the dialect kernels instead of its tuned ones, to check them.
  bool portable_kernels = false;
};

/// A reading of the device. What the system does not offer is empty.
struct DeviceStatus {
  u64 allocated_bytes = 0;
  u64 peak_allocated_bytes = 0;
  u64 free_bytes = 0;
  std::optional<double> core_clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<double> power_watts;
  std::optional<double> energy_joules;  ///< A running total.
  std::optional<double> temperature_celsius;
  bool throttled = false;  ///< By heat or the power supply, not by the usual power cap.
  u32 processes = 0;       ///< That compute on the card, this one included; 0 if unknown.

  // Running totals since the device was opened. They stay 0 on the CPU, which has no queue.
  u64 launches = 0;  ///< Kernels, library products, fills and copies, those in graphs included.
  u64 uploaded_bytes = 0;
  u64 waits = 0;              ///< Reads, synchronizations and timings.
  double waited_seconds = 0;  ///< The host's time in those, and held back by a full queue.
};

/// c = op(a) · op(b), added to the old c if `accumulate`. No dimension is zero. The factors have
/// one type, and c has that or FP32.
struct Gemm {
  Tensor a;
  Tensor b;
  Tensor c;
  bool transpose_a = false;
  bool transpose_b = false;
  bool accumulate = false;
};

/// Takes `count` results of a product on the host, on any thread and while they are in its cache,
/// in place of their being written from `place` on.
using ResultSink = FunctionRef<void(float* place, const float* results, u64 count)>;

/// A piece of hardware with one in-order queue, driven by one thread at a time. A device whose
/// host() is not null has no queue, and many threads may use it at once.
class Device {
 public:
  Device(DeviceOptions options, std::shared_ptr<Threads> threads)
      : options_(options), threads_(std::move(threads)) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual DeviceStatus status() const = 0;

  /// Uninitialised memory. Running out names the bytes needed and the bytes there.
  virtual std::shared_ptr<Buffer> allocate(u64 bytes) = 0;
  /// Queues a copy from the host. `source` may be reused at once.
  virtual void write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) = 0;
  /// Waits for the queue, then copies to the host.
  virtual void read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) = 0;
  virtual void copy(const Buffer& source, u64 source_byte_offset, Buffer& target,
                    u64 target_byte_offset, u64 bytes) = 0;
  /// Repeats a 4-byte pattern.
  virtual void fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) = 0;

  /// Loads the module on first use; after that it allocates nothing.
  virtual const Kernel& kernel(const Module& module, std::string_view name) = 0;
  /// Queues a kernel. Call it through launch(), which checks the arguments.
  virtual void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) = 0;
  /// Queues the product, or returns false if the portable kernel should compute it.
  virtual bool gemm(const Gemm& problem) = 0;

  virtual void synchronize() = 0;
  /// The seconds the device spends on what `work` queues. Waits for it.
  virtual double time(FunctionRef<void()> work) = 0;

  /// Returns a function that queues what `step` queues, and must not outlive this device.
  /// `step` may launch, multiply, copy and fill, and must do so alike each time: what changes
  /// between steps lives in device memory. Recording runs none of the work.
  virtual std::function<void()> record(std::function<void()> step) { return step; }

  /// Not null where tuned host kernels should run instead of dialect kernels.
  virtual Host* host() { return nullptr; }
  /// Not null where copies can run beside the queue.
  virtual Transfers* transfers() { return nullptr; }

  /// Queues the product, then adds the 1×n `bias` to each row and applies ReLU if `relu`, in one
  /// library call. The bias has c's type. Returns false, with nothing queued, where it cannot.
  virtual bool gemm_with_bias(const Gemm& /*problem*/, const Tensor& /*bias*/, bool /*relu*/) {
    return false;
  }

  /// Threads that share a device with a queue hold this while they drive it.
  std::mutex& turn() { return turn_; }

  /// What the user should hear, such as that graphs were given up, or nothing. Each notice is
  /// given out once. Ask after record().
  std::string take_notice() { return std::exchange(notice_, {}); }

  const DeviceOptions& options() const { return options_; }
  /// The host threads that prepare this device's input.
  Threads& threads() const { return *threads_; }

  Profiler* profiler() const { return profiler_; }
  void set_profiler(Profiler* profiler) { profiler_ = profiler; }

  /// Each opens another device that trains together with this one, as after "cuda:0,cuda:1".
  std::vector<std::function<std::shared_ptr<Device>()>> partners;

 protected:
  void post_notice(std::string notice) { notice_ = std::move(notice); }

 private:
  DeviceOptions options_;
  std::shared_ptr<Threads> threads_;
  Profiler* profiler_ = nullptr;
  std::mutex turn_;
  std::string notice_;
};

/// An uninitialised matrix.
WEFT_API Tensor make_tensor(Device& device, u64 rows, u64 columns);
WEFT_API Tensor zeros(Device& device, u64 rows, u64 columns);

/// These take contiguous tensors, and host arrays of as many elements of their type. The two that
/// name floats need fp32. Any device can upload to and download from a tensor in host memory.
WEFT_API void upload(Device& device, const Tensor& target, const void* elements);
WEFT_API void download(Device& device, const Tensor& source, void* elements);
WEFT_API std::vector<float> download(Device& device, const Tensor& source);
WEFT_API void copy(Device& device, const Tensor& source, const Tensor& target);
WEFT_API void fill(Device& device, const Tensor& target, float value);

/// Checks the arguments against the kernel's parameters and queues it. An empty grid does nothing.
WEFT_API void launch(Device& device, const Module& module, std::string_view kernel, Grid grid,
                     std::initializer_list<Argument> arguments);

WEFT_API std::string_view to_string(Precision precision);
/// "cpu:0 (NAME, 8 threads)", for telling the user what runs.
WEFT_API std::string describe(const Device& device);

}  // namespace weft
