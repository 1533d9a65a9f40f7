#pragma once

#include <memory>

#include "weft/runtime/memory_ledger.h"

namespace weft::cpu {

/// From this size on, a buffer lies on huge pages.
inline constexpr u64 kHugePageBytes = u64{2} << 20;

/// Memory aligned to a cache line and entered in `ledger`, or null if the system refuses.
std::shared_ptr<Buffer> allocate_buffer(u64 bytes, std::shared_ptr<MemoryLedger> ledger);

}  // namespace weft::cpu
