#include "weft/runtime/member_device.h"

#include <utility>

#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

std::vector<u64> product_shape(const Gemm& problem, const Tensor& bias, bool relu) {
  constexpr u64 kWidestAlignment = 256;
  std::vector<u64> shape;
  for (const bool flag : {problem.transpose_a, problem.transpose_b, problem.accumulate, relu})
    shape.push_back(flag ? 1 : 0);
  for (const Tensor* matrix : {&problem.a, &problem.b, &problem.c, &bias}) {
    shape.insert(shape.end(),
                 {matrix->rows(), matrix->columns(), matrix->stride(),
                  matrix->byte_offset() % kWidestAlignment, static_cast<u64>(matrix->type())});
  }
  return shape;
}

}  // namespace

/// Any thread may drop a buffer. One that held work may name is freed after that work is queued.
struct MemberDevice::Memory {
  void release(std::shared_ptr<Buffer> buffer) {
    const std::lock_guard lock(mutex);
    used -= buffer->bytes();
    if (has_held_work) dropped.push_back(std::move(buffer));
  }

  void set_has_held_work(bool has) {
    const std::lock_guard lock(mutex);
    has_held_work = has;
    if (!has) dropped.clear();
  }

  std::mutex mutex;
  u64 allowed = 0;
  u64 used = 0;
  bool has_held_work = false;
  std::vector<std::shared_ptr<Buffer>> dropped;
};

MemberDevice::MemberDevice(std::shared_ptr<Rendezvous> rendezvous, u32 member, u64 memory_bytes)
    : Device(rendezvous->device().options(), {rendezvous, &rendezvous->device().threads()}),
      rendezvous_(std::move(rendezvous)),
      whole_(rendezvous_->device()),
      member_(member),
      memory_(std::make_shared<Memory>()) {
  memory_->allowed = memory_bytes;
}

void MemberDevice::begin_sharing() {
  is_sharing_ = true;
  rendezvous_->join(member_);
}

void MemberDevice::end_sharing() {
  is_sharing_ = false;
  const auto leave = [](MemberDevice* self) { self->rendezvous_->leave(self->member_); };
  const std::unique_ptr<MemberDevice, decltype(leave)> in_any_case(this, leave);
  hand_over();
}

void MemberDevice::hold(HeldWork work) {
  // A member that never waits must not run ahead without bound.
  constexpr std::size_t kMostHeld = 4096;
  if (recording_ != nullptr) return recording_->push_back(std::move(work));
  if (held_.empty() && work.call) return run_now([&] { work.call(whole_); });
  if (held_.empty()) memory_->set_has_held_work(true);
  held_.push_back(std::move(work));
  if (!is_sharing_ || held_.size() == kMostHeld) hand_over();
}

void MemberDevice::hand_over() {
  if (held_.empty()) return;
  // One that came late has been given up on.
  if (is_sharing_) rendezvous_->join(member_);
  rendezvous_->hand_over(member_, std::exchange(held_, {}));
  memory_->set_has_held_work(false);
}

void MemberDevice::run_now(FunctionRef<void()> call) {
  require(recording_ == nullptr, "{}: a recorded step may only launch, multiply, copy and fill",
          info().backend);
  hand_over();
  const std::lock_guard turn(whole_.turn());
  call();
}

DeviceStatus MemberDevice::status() const {
  std::unique_lock turn(whole_.turn());
  DeviceStatus status = whole_.status();
  turn.unlock();
  const std::lock_guard lock(memory_->mutex);
  status.free_bytes =
      std::min(status.free_bytes, memory_->allowed - std::min(memory_->allowed, memory_->used));
  return status;
}

std::shared_ptr<Buffer> MemberDevice::allocate(u64 bytes) {
  std::unique_lock turn(whole_.turn());
  std::shared_ptr<Buffer> buffer = whole_.allocate(bytes);
  turn.unlock();
  {
    const std::lock_guard lock(memory_->mutex);
    memory_->used += buffer->bytes();
  }
  Buffer* const own = buffer.get();
  return {own, [memory = memory_, buffer = std::move(buffer)](Buffer*) mutable {
            memory->release(std::move(buffer));
          }};
}

void MemberDevice::write(Buffer& target, u64 byte_offset, const void* source, u64 bytes) {
  constexpr u64 kMostHeldBytes = u64{1} << 20;
  if (held_.empty() || recording_ != nullptr || bytes > kMostHeldBytes)
    return run_now([&] { whole_.write(target, byte_offset, source, bytes); });
  const auto* first = static_cast<const std::byte*>(source);
  hold({.call = [&target, byte_offset, kept = std::vector(first, first + bytes)](Device& device) {
    device.write(target, byte_offset, kept.data(), kept.size());
  }});
}

void MemberDevice::read(const Buffer& source, u64 byte_offset, void* target, u64 bytes) {
  run_now([&] { whole_.read(source, byte_offset, target, bytes); });
}

void MemberDevice::copy(const Buffer& source, u64 source_byte_offset, Buffer& target,
                        u64 target_byte_offset, u64 bytes) {
  hold({.call = [=, &source, &target](Device& device) {
    device.copy(source, source_byte_offset, target, target_byte_offset, bytes);
  }});
}

void MemberDevice::fill(Buffer& target, u64 byte_offset, u64 bytes, u32 pattern) {
  hold(
      {.call = [=, &target](Device& device) { device.fill(target, byte_offset, bytes, pattern); }});
}

const Kernel& MemberDevice::kernel(const Module& module, std::string_view name) {
  const auto known = kernels_.find({&module, name});
  if (known != kernels_.end()) return *known->second;
  const std::lock_guard turn(whole_.turn());
  const Kernel& loaded = whole_.kernel(module, name);
  kernels_[{&module, loaded.entry().name}] = &loaded;
  return loaded;
}

void MemberDevice::enqueue(const Kernel& kernel, Grid grid, std::span<const Argument> arguments) {
  hold({&kernel, grid, {arguments.begin(), arguments.end()}});
}

bool MemberDevice::gemm_with_bias(const Gemm& problem, const Tensor& bias, bool relu) {
  const auto multiply = [problem, bias, relu](Device& device) {
    return bias || relu ? device.gemm_with_bias(problem, bias, relu) : device.gemm(problem);
  };
  const std::vector<u64> shape = product_shape(problem, bias, relu);
  if (const auto known = library_takes_.find(shape); known != library_takes_.end()) {
    if (known->second) hold({.call = multiply});
    return known->second;
  }
  if (recording_ != nullptr) {
    can_record_ = false;
    return true;
  }
  bool taken = false;
  run_now([&] { taken = multiply(whole_); });
  return library_takes_[shape] = taken;
}

void MemberDevice::synchronize() {
  run_now([&] { whole_.synchronize(); });
}

// By the host's clock, since the device's queue has the other members' work in it too.
double MemberDevice::time(FunctionRef<void()> work) {
  synchronize();
  const double start = now_seconds();
  work();
  synchronize();
  return now_seconds() - start;
}

std::function<void()> MemberDevice::record(std::function<void()> step) {
  if (recording_ != nullptr || profiler() != nullptr) return step;
  const auto recording = std::make_shared<HeldQueue>();
  {
    const auto stop = [](MemberDevice* self) { self->recording_ = nullptr; };
    const std::unique_ptr<MemberDevice, decltype(stop)> in_any_case(this, stop);
    recording_ = recording.get();
    can_record_ = true;
    step();
  }
  if (!can_record_) return step;
  return [this, recording, step = std::move(step)] {
    if (recording_ != nullptr || profiler() != nullptr) return step();
    hold({.recording = recording});
  };
}

}  // namespace weft
