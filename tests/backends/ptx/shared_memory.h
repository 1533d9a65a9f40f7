#pragma once

#include <span>

#include "weft/tests/backends/ptx/global_memory.h"

namespace weft::ptx {

/// A work-group's shared memory, which finds races. Warps take turns between barriers, and a clock
/// advances at each turn and warp barrier. So the time of a cell's last access tells whether it
/// came before the barrier, from another warp since, or from this warp.
class SharedMemory {
 public:
  /// Variables lie this far apart, so that an overrun of one does not land in the next.
  static constexpr u32 kSpacing = 1 << 20;
  static u32 address_of(u64 variable) { return (variable + 1) * kSpacing; }

  /// Races are found for cells of `cell_bytes`, which is no more than any access takes.
  SharedMemory(std::span<const u32> variable_bytes, u32 cell_bytes);

  /// Makes all of it unwritten.
  void begin_group();
  void pass_barrier() { barrier_ = tick(); }
  void begin_turn() { turn_ = tick(); }
  void pass_warp_barrier() { tick(); }

  /// The bytes of one access by a lane of the warp whose turn it is, if it is sound.
  template <Access access, u32 bytes>
  std::byte* reach(u32 address, u32 lane) {
    const u32 number = address / kSpacing - 1;
    const u32 offset = address % kSpacing;
    if (number >= variables_.size() || offset + bytes > variables_[number].data.size()) {
      fail_access(access, address, bytes, "is out of bounds in shared memory");
    }
    if (address % bytes != 0) fail_access(access, address, bytes, "is misaligned");
    Variable& variable = variables_[number];
    const auto touch = [&](u32 cell_bytes) {
      const u32 cell = offset / cell_bytes;
      return touch_cells<access>(&variable.stores[cell], &variable.loads[cell], bytes / cell_bytes,
                                 now_ + lane);
    };
    // A constant count of cells is several times quicker.
    const u32 found = cell_bytes_ == 4 ? touch(4) : touch(cell_bytes_);
    if (found != 0) {
      fail_access(access, address, bytes,
                  (found & kRace) != 0 ? "races with another thread on shared memory"
                                       : "reads shared memory that nothing wrote");
    }
    return &variable.data[offset];
  }

 private:
  /// The time of an access plus its lane, or 0 for none.
  using Stamp = u32;
  static constexpr Stamp kSeveralLanes = 32;
  static constexpr Stamp kTick = 64;
  static constexpr u32 kRace = 1;
  static constexpr u32 kUnwritten = 2;

  struct Variable {
    std::vector<std::byte> data;
    std::vector<Stamp> stores;  ///< The last of each cell.
    std::vector<Stamp> loads;   ///< The one that a store would most surely race with.
  };

  Stamp tick() { return now_ += kTick; }

  template <Access access>
  u32 touch_cells(Stamp* __restrict stores, Stamp* __restrict loads, u32 cells, Stamp own) const {
    const auto by_another_warp = [this](Stamp stamp) -> u32 {
      return stamp - barrier_ < turn_ - barrier_;
    };
    const auto by_another_lane = [this, own](Stamp stamp) -> u32 {
      return (stamp >= now_) & (stamp != own);
    };
    u32 found = 0;
    for (u32 cell = 0; cell < cells; ++cell) {
      const Stamp store = stores[cell];
      const Stamp load = loads[cell];
      found |= by_another_warp(store) | by_another_lane(store);
      if constexpr (access == Access::store) {
        found |= by_another_warp(load) | by_another_lane(load);
        stores[cell] = own;
      } else {
        found |= store == 0 ? kUnwritten : 0;
        loads[cell] = by_another_warp(load)   ? load
                      : by_another_lane(load) ? now_ + kSeveralLanes
                                              : own;
      }
    }
    return found;
  }

  std::vector<Variable> variables_;
  u32 cell_bytes_;
  Stamp barrier_ = 0;
  Stamp turn_ = 0;
  Stamp now_ = 0;
};

inline SharedMemory::SharedMemory(std::span<const u32> variable_bytes, u32 cell_bytes)
    : cell_bytes_(cell_bytes) {
  for (const u32 bytes : variable_bytes) variables_.push_back({std::vector<std::byte>(bytes)});
}

inline void SharedMemory::begin_group() {
  now_ = 0;
  for (Variable& variable : variables_) {
    variable.stores.assign(ceil_div(variable.data.size(), cell_bytes_), 0);
    variable.loads = variable.stores;
  }
}

}  // namespace weft::ptx
