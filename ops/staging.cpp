#include "weft/ops/staging.h"

#include "weft/runtime/profiler.h"

namespace weft {

Staging::Staging(Device& device, u64 words) : tensor_(zeros(device, 1, words)) {
  if (tensor_.buffer().host_data() == nullptr) mirror_.resize(std::max<u64>(words, 1));
}

void Staging::send(Device& device, u64 words) const {
  if (mirror_.empty()) return;
  const auto bytes = static_cast<double>(words * sizeof(u32));
  profiled(device, {.name = "upload", .activity = Activity::transfer, .bytes = bytes},
           [&] { upload(device, tensor_.view(0, 1, words), mirror_.data()); });
}

}  // namespace weft
