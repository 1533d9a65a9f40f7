#include "weft/models/distributed/process_group.h"

#include <algorithm>

#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Every rank sends its gradient of a copied table to every other, so only a tiny one gains by it.
constexpr u64 kMostCopiedRows = 256;

/// Owners send their rows to the first rank a few megabytes at a time, and it deals them into
/// order.
class RankSharing final : public RowSharing {
 public:
  RankSharing(ProcessGroup& ranks, const Network& network)
      : RowSharing(ranks, network, ranks.roles().owns() ? ranks.roles().rank : kNoRows,
                   ranks.roles().owners, ranks.roles().centralised() ? 0 : kMostCopiedRows),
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

/// The weights that each owner holds of the sharing's tower: all dense ones, and its share of each
/// table. A rank that is no owner keeps one unused row. It has no layers.
Network owned_part(std::shared_ptr<const RowSharing> sharing) {
  const Network& whole = sharing->whole;
  IdShape shape;
  for (const u64 rows : whole.input().ids.table_rows) {
    const auto table = static_cast<u32>(shape.table_rows.size());
    const u64 share = sharing->has_whole(table) ? rows : ceil_div(rows, sharing->stride);
    shape.fields.push_back({table, Pooling::sum});
    shape.table_rows.push_back(sharing->first != RowSharing::kNoRows ? share : 1);
  }
  Network held({.ids = std::move(shape)}, whole.table_names());
  for (const Network::ParameterInfo& parameter : whole.parameters())
    held.add_parameter(parameter.name, parameter.rows, parameter.columns, parameter.limit,
                       parameter.centres);
  for (const Network::TableSetInfo& info : whole.table_sets()) {
    std::vector<u32> widths;
    widths.reserve(info.shapes.size());
    for (const TableShape& table : info.shapes) widths.push_back(table.width);
    const TableSet set = held.add_tables(info.name, widths, info.limit, info.type);
    held.use_tables(set, {});
    for (u32 table = 0; table < widths.size(); ++table) {
      if (info.shapes[table].frozen) held.freeze(set, table);
    }
  }
  held.share_rows(std::move(sharing));
  return held;
}

}  // namespace

ProcessGroup::ProcessGroup(Communicator& job, const Distribution& distribution,
                           const std::string& backend, DeviceOptions options)
    : roles_(distribution, job.rank(), job.size()),
      device_(open_own_device(job, backend, options)),
      link_(job, *device_) {
  require_same("--strategy or --servers", fmt::format("{} {}", roles_.owners, roles_.first_worker));
  notes_.insert(notes_.begin(), fmt::format("{} ranks of {}, by {}", roles_.ranks, job.library(),
                                            strategy_name(distribution.strategy)));
  connect();
}

ProcessGroup::ProcessGroup(Communicator& threads, std::shared_ptr<Device> device)
    : roles_({}, threads.rank(), threads.size()),
      is_one_process_(true),
      notes_(gather_from_all(threads, "device: " + describe(*device))),
      device_(std::move(device)),
      link_(threads, *device_) {
  connect();
}

std::shared_ptr<Device> ProcessGroup::open_own_device(Communicator& job, const std::string& backend,
                                                      DeviceOptions options) {
  const auto [machines, sharers] = locate_ranks(job);
  const std::string& machine = machines[roles_.rank];
  const auto neighbours = static_cast<u32>(std::ranges::count(machines, machine));
  const u32 cores = make_threads()->count();
  const bool has_idle_cores = options.threads == 0 && 2 * cores * neighbours <= installed_cores();
  if (options.threads == 0) options.threads = std::max(1U, cores / sharers);
  oversubscribed_ = any_rank(job, options.threads * sharers > cores);

  std::shared_ptr<Device> device;
  if (roles_.works()) {
    const auto turn = std::count(&machines[roles_.first_worker], &machines[roles_.rank], machine);
    device = open_device_in_turn(backend, options, static_cast<u32>(turn));
  } else {
    device = open_device("cpu", {.threads = options.threads});
  }
  notes_ = gather_from_all(
      job, fmt::format("  rank {}{} on {}: {}, {}, {}", roles_.rank,
                       roles_.works() ? "" : ", a server,", machine, device->info().id(),
                       device->info().name, counted(options.threads, "thread")));
  if (oversubscribed_) notes_.emplace_back("the ranks have more threads than cores, which is slow");
  if (any_rank(job, has_idle_cores)) {
    notes_.emplace_back(
        "the launcher bound the ranks to half of a machine's cores or fewer; give them more with "
        "mpirun --map-by slot:PE=CORES or --bind-to none");
  }
  return device;
}

std::string ProcessGroup::link_cards() {
  Communicator& job = link_.job();
  Transfers* const transfers = device_->transfers();
  // Every rank learns the first reason that any has.
  const auto refusal = [&](FunctionRef<void()> attempt) -> std::string {
    std::string own;
    try {
      attempt();
    } catch (const Error& error) {
      own = error.what();
    }
    for (const std::string& reason : gather_from_all(job, own)) {
      if (!reason.empty()) return reason;
    }
    return {};
  };
  const auto all_have = [&](const std::string& own) {
    return std::ranges::count(gather_from_all(job, own), own) == job.size();
  };
  if (roles_.centralised()) return "a parameter server keeps the weights there";
  if (!all_have(device_->info().backend)) return "the devices have different backends";
  if (const std::string own = device_->info().id();
      is_one_process_ && any(std::ranges::count(gather_from_all(job, own), own) > 1))
    return "two ranks share a device";
  std::string library;
  std::string id;
  std::string reason = refusal([&] {
    require(transfers != nullptr, "this backend has no transfers between devices");
    library = transfers->collectives_library();
    if (leads()) id = transfers->new_group_id();
  });
  if (!reason.empty()) return reason;
  if (!all_have(library)) return "the ranks have different releases of the vendor's library";
  id = gather_from_all(job, id).front();
  std::shared_ptr<Collectives> collectives;
  reason = refusal([&] { collectives = transfers->join(id, job.rank(), job.size()); });
  if (reason.empty()) {
    link_.use(std::move(collectives));
    transport_ = "from card to card, by " + library;
  } else if (collectives) {
    collectives->abort();
  }
  return reason;
}

void ProcessGroup::connect() {
  const bool is_cpu = device_->info().backend == "cpu";
  host_ = is_cpu ? device_ : open_device("cpu", {.threads = device_->threads().count()});
  holder_ = roles_.centralised() ? host_.get() : device_.get();
  if (roles_.ranks == 1 || !any(!is_cpu)) return;
  if (const std::string reason = link_cards(); !reason.empty())
    transport_ = "through the host, with no graphs: " + reason;
  notes_.push_back("rows and gradients go " + transport_);
}

void ProcessGroup::hold_on_host() {
  holder_ = host_.get();
  link_.use(nullptr);
}

u64 ProcessGroup::least(u64 mine) { return std::ranges::min(gather_plain(link_.job(), mine)); }

void ProcessGroup::require_same(std::string_view what, const std::string& mine) {
  const std::vector<std::string> all = gather_from_all(link_.job(), mine);
  const auto other = std::ranges::adjacent_find(all, std::not_equal_to());
  require(other == all.end(), "ranks 0 and {} have different {}", other - all.begin() + 1, what);
}

void ProcessGroup::sum(std::span<StepLoss> losses) {
  std::vector<float> own;
  for (const StepLoss& loss : losses)
    own.insert(own.end(), {static_cast<float>(loss.total), static_cast<float>(loss.weight)});
  const std::vector<float> all = sum_over_ranks(link_.job(), own);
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

Weights ProcessGroup::gather(const Network& held, const Weights& share, const Network& whole,
                             Device& target) {
  Weights all = leads() ? Weights(target, whole) : Weights();
  const std::vector<NamedMatrix> sources = share.matrices(held);
  const std::vector<NamedMatrix> targets = all.matrices(whole);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (!leads() && sources[index].sharing == nullptr) continue;
    u64 done = 0;
    sources[index].stream_whole(
        [&](u64 first, std::span<float> values) { sources[index].read(holder(), first, values); },
        [&](std::span<const float> values) {
          targets[index].write(target, std::exchange(done, done + values.size()), values);
        });
  }
  return all;
}

}  // namespace weft
