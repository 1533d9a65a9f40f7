#include "weft/backends/cpu/own_helpers.h"

#include <algorithm>

#include "weft/support/machine.h"

namespace weft::cpu {

bool has_room_for_workers(u32 count) {
  static std::atomic<u32> proven = 0;
  if (count == 0) return true;
  // The room that is there now may have gone to the work when a worker is first needed.
  if (address_room()) return false;
  if (count <= proven) return true;
  // A limit on threads shows only on trying. The margin is for the process's other threads.
  const u32 tried = 2 * count + 4;
  if (OwnHelpers(tried, {}).count() < tried) return false;
  proven = count;
  return true;
}

OwnHelpers::OwnHelpers(u32 wanted, std::function<void(u32)> help)
    : help_(std::move(help)), orders_(wanted + 1) {
  // A stack, and the heap that the C library reserves for each thread.
  constexpr u64 kAddressesForThread = u64{72} << 20;
  if (const std::optional<u64> room = address_room())
    wanted = static_cast<u32>(std::min<u64>(wanted, *room / 2 / kAddressesForThread));
  threads_.reserve(wanted);
  const auto serve = [this](u32 number) {
    while (true) {
      orders_[number].wait(Order::sleep);
      if (orders_[number].exchange(Order::sleep) == Order::leave) return;
      help_(number);
    }
  };
  try {
    while (count() < wanted) threads_.emplace_back(serve, count() + 1);
  } catch (const std::exception&) {
    // Those that started will do.
  }
}

OwnHelpers::~OwnHelpers() {
  for (u32 number = 1; number <= count(); ++number) tell(number, Order::leave);
}

void OwnHelpers::tell(u32 number, Order order) {
  orders_[number] = order;
  orders_[number].notify_all();
}

}  // namespace weft::cpu
