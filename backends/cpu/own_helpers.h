#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "weft/runtime/base.h"

namespace weft::cpu {

/// Whether oneTBB can be left to start so many workers. It ends the process if one fails to start.
bool has_room_for_workers(u32 count);

/// Sleeping threads, numbered from 1, for where oneTBB's workers cannot be had.
class OwnHelpers {
 public:
  /// Starts up to `wanted`, as far as the process's limits allow and leave memory for the work.
  OwnHelpers(u32 wanted, std::function<void(u32)> help);
  OwnHelpers(const OwnHelpers&) = delete;
  OwnHelpers& operator=(const OwnHelpers&) = delete;
  ~OwnHelpers();

  u32 count() const { return static_cast<u32>(threads_.size()); }
  /// Has that thread call help() once.
  void wake(u32 number) { tell(number, Order::help); }

 private:
  enum class Order { sleep, help, leave };

  void tell(u32 number, Order order);

  std::function<void(u32)> help_;
  std::vector<std::atomic<Order>> orders_;
  std::vector<std::jthread> threads_;
};

}  // namespace weft::cpu
