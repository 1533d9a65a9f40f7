#include "weft/models/sweep/sweep.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <utility>

#include "weft/models/sweep/remote_scheduler.h"
#include "weft/models/sweep/search_space.h"
#include "weft/models/sweep/trial_runner.h"
#include "weft/models/training/run_output.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Threads that stop together if one of them throws.
class Workers {
 public:
  explicit Workers(const SweepHooks& hooks) : hooks_(hooks) {}

  bool giving_up() const { return failed_ || hooks_.interrupted(); }

  /// Works at each slot, and does `meanwhile` on the calling thread.
  void run(const std::vector<Slot>& slots, const TrialRunner& runner, TrialScheduler& scheduler,
           FunctionRef<void()> meanwhile) {
    const auto work_at = [&](const Slot& slot) {
      guarded([&] { runner.work(slot, scheduler, [this] { return giving_up(); }); });
    };
    {
      std::vector<std::jthread> threads;
      guarded([&] {
        try {
          for (const Slot& slot : slots) threads.emplace_back(work_at, slot);
        } catch (const std::system_error&) {
          // No more threads can start. The slots that have one take all the trials.
          if (threads.empty()) work_at(slots.front());
        }
        meanwhile();
      });
    }
    if (error_) std::rethrow_exception(error_);
    if (hooks_.interrupted())
      fail(ErrorCode::cancelled, "the sweep was stopped; the same command goes on from here");
  }

 private:
  void guarded(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  const SweepHooks& hooks_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

using Devices = std::vector<std::shared_ptr<Device>>;

/// The ranks of one machine divide its cores, and take its GPUs in turn.
Devices open_sweep_devices(const SweepOptions& options, Communicator* job) {
  DeviceOptions settings = device_options(options.train);
  u32 turn = 0;
  if (job != nullptr) {
    const RankPlaces places = locate_ranks(*job);
    if (settings.threads == 0)
      settings.threads = std::max(make_threads()->count() / places.sharers, 1U);
    turn = static_cast<u32>(std::ranges::count(std::span(places.machines).first(job->rank()),
                                               places.machines[job->rank()]));
  }
  if (options.backends.empty()) return {open_device_in_turn(options.train.backend, settings, turn)};
  Devices devices;
  for (const std::string& id : find_devices(options.backends))
    devices.push_back(open_device(id, settings));
  return devices;
}

/// The networks, of `bytes` each, that are worth training at once on the device and that fit.
u64 networks_at_once(const Device& device, u64 bytes) {
  constexpr u64 kQueuesOnGpu = 4;
  u64 useful = device.info().is_gpu ? kQueuesOnGpu : 1;
  // Each has its own copy of the rows on the host too.
  if (DeviceShares::shares_launches(device))
    useful = std::clamp<u64>(available_memory() / 2 / bytes, useful, DeviceShares::most(device));
  if (device.info().backend == "cpu") useful = device.threads().count();
  return std::min(useful, device.status().free_bytes / 5 * 4 / bytes);
}

/// Makes the slots on a card share their launches, with as many folds at once as `networks` allows.
void share_card(const std::shared_ptr<Device>& card, u64 networks, u64 folds,
                std::vector<Slot>& slots) {
  // A trial that prepares its rows for longer is not waited for.
  constexpr std::chrono::seconds kPatience{1};
  const u64 own = std::ranges::count(slots, card->info().id(), &Slot::device_id);
  const auto members =
      static_cast<u32>(std::clamp<u64>(networks / std::max<u64>(own, 1), 1, folds));
  if (own * members <= 1) return;
  const auto shares = std::make_shared<DeviceShares>(card, own * members, kPatience);
  u32 next = 0;
  for (Slot& slot : slots) {
    if (slot.device_id != card->info().id()) continue;
    slot.card = card;
    slot.shares = shares;
    slot.first_member = std::exchange(next, next + members);
    slot.members = members;
  }
}

/// On a processor trials share nothing, so many on one thread each beat one on many threads.
std::vector<Slot> arrange_slots(const Devices& devices, const SweepOptions& options,
                                const TrialRunner& runner, u64 trials, const std::string& place) {
  const u64 cores = devices.front()->threads().count();
  std::map<const Device*, u64> at_once;
  for (const auto& device : devices)
    at_once[device.get()] = networks_at_once(*device, runner.footprint(device).device_bytes);
  std::vector<Slot> slots;
  // In rounds, so that a few trials spread over the devices.
  for (u64 round = 0; slots.size() < trials; ++round) {
    const std::size_t before = slots.size();
    for (const auto& device : devices) {
      // A trial with a queue of its own needs a core, if only to feed it.
      const bool is_fed = slots.size() < cores || DeviceShares::shares_launches(*device);
      const bool wanted = options.jobs > 0
                              ? round < options.jobs
                              : round == 0 || (round < at_once[device.get()] && is_fed);
      const std::string id = device->info().id();
      if (wanted && slots.size() < trials) slots.push_back({id, 1, id + place});
    }
    if (slots.size() == before) break;
  }
  for (Slot& slot : slots) slot.threads = static_cast<u32>(std::max<u64>(cores / slots.size(), 1));
  for (const auto& device : devices) {
    if (DeviceShares::shares_launches(*device))
      share_card(device, at_once[device.get()], std::max<u64>(options.folds, 1), slots);
  }
  return slots;
}

std::string journal_path(const SweepOptions& options) {
  const std::string& out = options.train.out;
  require(!out.empty(), "name the file for the best model with --out");
  require(!options.journal.empty() || !(is_stream(out) || names_descriptor(out)),
          "name the sweep's journal with --journal");
  return options.journal.empty() ? out + ".sweep" : options.journal;
}

/// The slots' notes join the reports of trials, one at a time.
SweepHooks one_at_a_time(const SweepHooks& hooks) {
  const auto mutex = std::make_shared<std::mutex>();
  SweepHooks orderly = hooks;
  orderly.note = [mutex, &hooks](const std::string& line) {
    const std::lock_guard lock(*mutex);
    hooks.note(line);
  };
  orderly.finished = [mutex, &hooks](const Trial& trial, u64 done, u64 total) {
    const std::lock_guard lock(*mutex);
    hooks.finished(trial, done, total);
  };
  return orderly;
}

void help_first_rank(const Source& source, const SweepOptions& options, const SweepHooks& hooks,
                     const Devices& devices, Communicator& job) {
  const SweepHooks silent{.interrupted = hooks.interrupted};
  TrialRunner runner(source, options, silent);
  hooks.started();
  runner.prepare(devices[0]);
  Workers workers(hooks);
  RemoteScheduler scheduler(job, [&] { return workers.giving_up(); });
  workers.run(arrange_slots(devices, options, runner, ceil_div(runner.planned().size(), job.size()),
                            fmt::format(" on rank {}", job.rank())),
              runner, scheduler, [] {});
  scheduler.leave();
}

/// A journal's trials compare only with others that have the same defaults.
SweepOptions with_defaults_of_journal(SweepOptions options, const SweepHooks& hooks,
                                      Communicator* job) {
  const bool leads = job == nullptr || job->rank() == 0;
  const u64 version = leads ? Journal::version_of(journal_path(options)) : Journal::kVersion;
  const auto holds = [&](bool fact) { return job != nullptr ? any_rank(*job, fact) : fact; };
  options.has_defaults_of_version_2 = holds(version <= 2);
  if (version <= 2) hooks.note("the journal is from an earlier release, so it keeps its defaults");
  if (holds(version == 1 && !options.train.preset))
    options.train = with_defaults_before_presets(options.train);
  return options;
}

}  // namespace

CommandFiles files_of_sweep(const Source& source, const SweepOptions& options) {
  TrainOptions reading = without_outputs(options.train);
  std::set<std::string> vectors;
  for (const TrialSettings& settings : plan_trials(options.vary, options.trials, reading.seed)) {
    for (const auto& [name, value] : settings) {
      if (name != "init-embeddings") continue;
      for (const std::string& entry : split_list(value)) vectors.insert(entry);
    }
  }
  reading.init_embeddings.insert(reading.init_embeddings.end(), vectors.begin(), vectors.end());
  return files_of_run(source, reading)
      .writes("the journal", journal_path(options))
      .writes("the model", options.train.out);
}

Leaderboard sweep(const Source& source, const SweepOptions& given, const SweepHooks& given_hooks,
                  Communicator* job) {
  const SweepHooks hooks = one_at_a_time(given_hooks);
  const SweepOptions options = with_defaults_of_journal(given, hooks, job);
  require(options.train.from.empty(), "a sweep trains new models, so it takes no --from");
  require(options.folds != 1 && options.folds <= 1000, "--folds must be from 2 to 1000, not {}",
          options.folds);
  require(options.jobs <= 1024, "--jobs must be at most 1024, not {}", options.jobs);
  require(!options.vary.empty() || options.folds > 0,
          "say what to try, as in --vary lr=0.001,0.01, or give --folds");
  require(options.folds == 0 || options.train.validation.empty() ||
              (is_stored_config(options.train) && options.train.validation == "0.1"),
          "give --folds or --validation, not both");
  check_options(options.train);
  const Devices devices = open_sweep_devices(options, job);
  if (job != nullptr && job->rank() > 0) {
    help_first_rank(source, options, hooks, devices, *job);
    return {};
  }

  const OutputClaims claims = files_of_sweep(source, options).claim();
  if (!options.train.log.empty() || !options.train.checkpoint.empty() ||
      !options.train.resume.empty())
    hooks.note("a sweep has its journal, and uses no log, checkpoint or resume from the config");
  const std::string path = journal_path(options);
  TrialRunner runner(source, options, hooks);
  check_room({{options.train.out, runner.footprint(devices[0]).model_bytes}});
  Journal journal(path);
  const std::vector<Trial>& planned = runner.planned();
  // A released journal does not record what its rows meant, but the model beside it does.
  if (runner.agrees_with_model(options.train.out)) journal.complete_keys(planned);
  LocalScheduler scheduler(planned, runner.higher_is_better(), options, hooks, journal);
  const u64 waiting = scheduler.waiting();
  const u64 ranks = job != nullptr ? job->size() : 1;
  const std::vector<Slot> slots = arrange_slots(devices, options, runner, ceil_div(waiting, ranks),
                                                job != nullptr ? " on rank 0" : "");
  for (const auto& device : devices) {
    hooks.note(fmt::format(
        "device: {}, with {} at a time", describe(*device),
        counted(std::ranges::count(slots, device->info().id(), &Slot::device_id), "trial")));
  }
  hooks.note(fmt::format("sweep: {} by {}{}; {} already in {}", counted(planned.size(), "trial"),
                         runner.metric(), ranks > 1 ? fmt::format(" on {} ranks", ranks) : "",
                         planned.size() - waiting, path));
  hooks.started();
  runner.prepare(devices[0]);
  Workers workers(hooks);
  workers.run(slots, runner, scheduler, [&] {
    if (job != nullptr) serve_ranks(*job, scheduler, [&] { return workers.giving_up(); });
  });

  Leaderboard leaderboard{runner.metric(), scheduler.ranking()};
  const Trial& best = leaderboard.trials.front();
  if (best.status != TrialStatus::finished) return leaderboard;
  runner.save_winner(best, {devices[0]->info().id(), devices[0]->threads().count()},
                     options.train.out);
  remove_default_checkpoint(options.train.out);
  return leaderboard;
}

}  // namespace weft
