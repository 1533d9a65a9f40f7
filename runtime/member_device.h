#pragma once

#include <map>

#include "weft/runtime/rendezvous.h"

namespace weft {

/// One member's view of a device that several share. While the member runs beside the others, this
/// holds its work back until it must wait, and then takes that work to the rendezvous. Buffers from
/// elsewhere must outlive the work that names them.
class MemberDevice final : public Device {
 public:
  /// `memory_bytes` is the member's part of the free memory.
  MemberDevice(std::shared_ptr<Rendezvous> rendezvous, u32 member, u64 memory_bytes);

  void begin_sharing();
  /// Hands over what is held back. Later work goes to the device as it comes.
  void end_sharing();

  const DeviceInfo& info() const override { return whole_.info(); }
  DeviceStatus status() const override;
  std::shared_ptr<Buffer> allocate(u64 bytes) override;
  void write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) override;
  void read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) override;
  void copy(const Buffer& source, u64 source_byte_offset, Buffer& target, u64 target_byte_offset,
            u64 bytes) override;
  void fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) override;
  const Kernel& kernel(const Module& module, std::string_view name) override;
  void enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) override;
  bool gemm(const Gemm& problem) override { return gemm_with_bias(problem, {}, false); }
  bool gemm_with_bias(const Gemm& problem, const Tensor& bias, bool relu) override;
  void synchronize() override;
  double time(FunctionRef<void()> work) override;
  std::function<void()> record(std::function<void()> step) override;

 private:
  struct Memory;

  void hold(HeldWork work);
  void hand_over();
  /// After all that is held back, and within the device's turn.
  void run_now(FunctionRef<void()> call);

  std::shared_ptr<Rendezvous> rendezvous_;
  Device& whole_;
  u32 member_;
  std::shared_ptr<Memory> memory_;
  bool is_sharing_ = false;
  HeldQueue held_;
  HeldQueue* recording_ = nullptr;
  bool can_record_ = true;  ///< False once the recording has met a product of an unknown shape.
  std::map<std::pair<const Module*, std::string_view>, const Kernel*> kernels_;
  /// Whether the library takes products of a shape, which a caller must hear at once.
  std::map<std::vector<u64>, bool> library_takes_;
};

}  // namespace weft
