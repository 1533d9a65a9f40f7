#include "weft/backends/gpu/uploader.h"

namespace weft::gpu {
namespace {

constexpr u64 kSlots = 32;
constexpr u64 kSlotBytes = u64{1} << 20;
/// Up to here, crossing the bus takes less time than the calls that would hide it.
constexpr u64 kDirectBytes = u64{32} << 10;
constexpr std::string_view kPreparing = "preparing for uploads";

}  // namespace

Uploader::Uploader(const std::shared_ptr<Session>& session)
    : bus_(session, kPreparing, stream_create, kNonBlockingStream),
      host_slots_(session, kPreparing, pinned_allocate, kSlots * kSlotBytes, 0U),
      device_slots_(session, kPreparing, memory_allocate, kSlots * kSlotBytes),
      arrived_(session, kPreparing, event_create, kUntimedEvent) {
  emptied_.reserve(kSlots);
  for (u64 slot = 0; slot < kSlots; ++slot) {
    emptied_.emplace_back(session, kPreparing, event_create, kUntimedEvent);
  }
}

Uploader::~Uploader() {
  const auto scope = bus_.session().enter();
  static_cast<void>(stream_synchronize(bus_.get()));
}

void Uploader::send(Address target, const void* source, u64 bytes) {
  bus_.session().meter().add_upload(bytes);
  for (u64 done = 0; done < bytes; done += kSlotBytes) {
    send_piece(target + done, static_cast<const char*>(source) + done,
               std::min(kSlotBytes, bytes - done));
  }
}

void Uploader::send_piece(Address target, const char* source, u64 bytes) {
  const u64 slot = pieces_++ % kSlots;
  Stream queue = bus_.session().stream();
  // An event that was never recorded counts as complete.
  check(bus_.session().meter().blocked([&] { return event_synchronize(emptied_[slot].get()); }),
        "waiting for an upload");
  void* pinned = static_cast<char*>(host_slots_.get()) + slot * kSlotBytes;
  std::memcpy(pinned, source, bytes);
  if (bytes <= kDirectBytes) {
    check(copy_to_device(target, pinned, bytes, queue), "uploading");
  } else {
    Address twin = device_slots_.get() + slot * kSlotBytes;
    check(copy_to_device(twin, pinned, bytes, bus_.get()), "uploading");
    // A wait refers to the latest record, so one event serves all pieces.
    check(event_record(arrived_.get(), bus_.get()), "uploading");
    check(stream_wait(queue, arrived_.get(), 0), "uploading");
    check(copy_on_device(target, twin, bytes, queue), "uploading");
  }
  check(event_record(emptied_[slot].get(), queue), "uploading");
}

}  // namespace weft::gpu
