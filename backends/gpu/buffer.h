#pragma once

#include <bit>

#include "weft/backends/gpu/session.h"

namespace weft::gpu {

class GpuBuffer final : public Buffer {
 public:
  GpuBuffer(u64 bytes, OwnedMemory memory) : Buffer(bytes, nullptr), memory_(std::move(memory)) {
    memory_.session().ledger().add(bytes);
  }
  ~GpuBuffer() override { memory_.session().ledger().remove(bytes()); }

  Address address() const { return memory_.get(); }

 private:
  OwnedMemory memory_;
};

inline Address address_of(const Buffer& buffer, u64 byte_offset) {
  const auto* own = dynamic_cast<const GpuBuffer*>(&buffer);
  require(own != nullptr, "{}: a tensor belongs to another backend's device", kBackendName);
  return own->address() + byte_offset;
}

inline float* floats_of(const Buffer& buffer, u64 offset) {
  return std::bit_cast<float*>(address_of(buffer, offset * sizeof(float)));
}

inline std::shared_ptr<Buffer> make_buffer(const std::shared_ptr<Session>& session,
                                           const DeviceInfo& device, u64 bytes) {
  OwnedMemory memory(session);
  const Status status =
      session->ledger().allows(bytes) ? memory.acquire(memory_allocate, bytes) : kOutOfMemory;
  if (status == kOutOfMemory) session->ledger().refuse(device, bytes, session->free_bytes());
  check(status, "allocating");
  return std::make_shared<GpuBuffer>(bytes, std::move(memory));
}

}  // namespace weft::gpu
