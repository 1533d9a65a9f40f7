#include "weft/models/distributed/process_group.h"

#include <algorithm>

#include "weft/models/distributed/row_owner.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Owners send their rows to the first rank a few megabytes at a time, and it deals them into
/// order.
class RankSharing final : public RowSharing {
 public:
  RankSharing(ProcessGroup& ranks, const Network& network)
      : RowSharing(ranks, network, ranks.roles().owns() ? ranks.roles().rank : kNoRows,
                   ranks.roles().owners),
        job_(ranks.link().job()) {}

  void collect(const NamedMatrix& matrix, ReadFloats read, TakeFloats take) const override {
    constexpr u64 kElementsAtOnce = u64{1} << 20;
    if (first == kNoRows) return;
    const u64 width = matrix.columns;
    const u64 held_rows = ceil_div(matrix.rows, stride);
    const u64 rows_at_once = std::min(held_rows, ceil_div(kElementsAtOnce, stride * width));
    std::vector<float> parts((first == 0 ? stride : 1) * rows_at_once * width);
    std::vector<float> dealt(first == 0 ? parts.size() : 0);
    for (u64 row = 0; row < held_rows; row += rows_at_once) {
      const u64 size = std::min(rows_at_once, held_rows - row) * width;
      const auto part = [&](u64 owner) { return std::span(parts).subspan(owner * size, size); };
      read(row * width, part(0));
      // Without the first rank's go-ahead, small parts would pile up in its memory.
      if (first != 0) {
        job_.start_receive(0, {});
        wait_for_transfers(job_);
        job_.start_send(0, std::as_bytes(part(0)));
        wait_for_transfers(job_);
        continue;
      }
      for (u32 owner = 1; owner < stride; ++owner) {
        job_.start_receive(owner, std::as_writable_bytes(part(owner)));
        job_.start_send(owner, {});
      }
      wait_for_transfers(job_);
      const u64 whole_rows = std::min(size / width * stride, matrix.rows - row * stride);
      for (u64 i = 0; i < whole_rows; ++i)
        std::copy_n(&part(i % stride)[i / stride * width], width, &dealt[i * width]);
      take(std::span(dealt).first(whole_rows * width));
    }
  }

 private:
  Communicator& job_;
};

}  // namespace

ProcessGroup::ProcessGroup(Communicator& job, const Distribution& distribution,
                           const std::string& backend, DeviceOptions options)
    : link_(job), roles_(distribution, job.rank(), job.size()) {
  require_same("--strategy or --servers", fmt::format("{} {}", roles_.owners, roles_.first_worker));
  const auto [machines, sharers] = locate_ranks(job);
  const std::string& machine = machines[roles_.rank];
  const auto neighbours = static_cast<u32>(std::ranges::count(machines, machine));
  const u32 cores = make_threads()->count();
  const bool has_idle_cores = options.threads == 0 && 2 * cores * neighbours <= installed_cores();
  if (options.threads == 0) options.threads = std::max(1U, cores / sharers);
  oversubscribed_ = any(options.threads * sharers > cores);

  if (roles_.works()) {
    const auto turn = std::count(&machines[roles_.first_worker], &machines[roles_.rank], machine);
    device_ = open_device_in_turn(backend, options, static_cast<u32>(turn));
  }
  host_ = device_ && device_->host() != nullptr ? device_
                                                : open_device("cpu", {.threads = options.threads});
  if (!device_) device_ = host_;

  notes_ = gather_from_all(
      job, fmt::format("  rank {}{} on {}: {}, {}, {}", roles_.rank,
                       roles_.works() ? "" : ", a server,", machine, device_->info().id(),
                       device_->info().name, counted(options.threads, "thread")));
  notes_.insert(notes_.begin(), fmt::format("{} ranks of {}, by {}", roles_.ranks, job.library(),
                                            strategy_name(distribution.strategy)));
  if (oversubscribed_) notes_.emplace_back("the ranks have more threads than cores, which is slow");
  if (any(has_idle_cores)) {
    notes_.emplace_back(
        "the launcher bound the ranks to half of a machine's cores or fewer; give them more with "
        "mpirun --map-by slot:PE=CORES or --bind-to none");
  }
}

void ProcessGroup::require_same(std::string_view what, const std::string& mine) {
  const std::vector<std::string> all = gather_from_all(link_.job(), mine);
  const auto other = std::ranges::adjacent_find(all, std::not_equal_to());
  require(other == all.end(), "ranks 0 and {} have different {}", other - all.begin() + 1, what);
}

void ProcessGroup::sum(std::span<StepLoss> losses) {
  std::vector<float> own;
  for (const StepLoss& loss : losses)
    own.insert(own.end(), {static_cast<float>(loss.total), static_cast<float>(loss.weight)});
  std::vector<float> all(own.size());
  link_.sum(own, all);
  link_.finish();
  for (std::size_t i = 0; i < losses.size(); ++i) losses[i] = {all[2 * i], all[2 * i + 1]};
}

Network ProcessGroup::held_part(const Network& whole) {
  std::vector<Network> towers;
  for (const Network& tower : whole.towers())
    towers.push_back(owned_part(std::make_shared<RankSharing>(*this, tower)));
  if (!whole.has_towers()) return std::move(towers.front());
  Network held = Network::of_towers(std::move(towers));
  held.share_rows(std::make_shared<RankSharing>(*this, whole));
  return held;
}

}  // namespace weft
