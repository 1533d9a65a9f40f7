#include "weft/models/ranking/ranking_run.h"

#include <filesystem>

#include "weft/models/ranking/ranker.h"
#include "weft/models/ranking/two_towers.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/profiler.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

/// The options that bind a checkpoint. Where its files lie does not, as the fingerprint judges
/// them.
std::string binding_options(TrainOptions options) {
  options.max_steps = 0;
  options.precision = Precision::fp32;
  options.read = {};
  options = with_stored_defaults(options);
  options.validation = options.ranking.users = options.ranking.items = options.from = "";
  return options.to_json();
}

/// A line of `now` that `before` lacks, or else the reverse.
std::string first_difference(const std::string& before, const std::string& now) {
  for (const bool is_new : {true, false}) {
    for (std::string line : split_text(is_new ? now : before, "\n")) {
      if (line.ends_with(',')) line.pop_back();
      const std::string& other = is_new ? before : now;
      if (other.find(line + ',') == std::string::npos &&
          other.find(line + '\n') == std::string::npos && line != "}")
        return (is_new ? "it was not made with " : "it was made with ") + line;
    }
  }
  return "its options differ";
}

}  // namespace

bool asks_for_ranking(const TrainOptions& options) {
  return options.columns.task ? options.columns.task == Task::ranking
                              : is_ranking_file(options.from);
}

CommandFiles files_of_ranking(const RankingSources& sources, const TrainOptions& options) {
  return files_of_run(sources.log, options)
      .reads(sources.users ? sources.users->paths : std::vector{options.ranking.users})
      .reads(sources.items ? sources.items->paths : std::vector{options.ranking.items});
}

TrainOptions ranking_options_to_resume(const std::string& checkpoint) {
  const RankingPosition position = RankingCheckpoint(checkpoint).position;
  TrainOptions options = position.given;
  options.resume = checkpoint;
  if (position.is_final && position.step == options.max_steps) options.max_steps = 0;
  return options;
}

RankingRun::RankingRun(const RankingSources& sources, const TrainOptions& options, TrainHooks hooks,
                       std::shared_ptr<Device> device)
    : hooks_(std::move(hooks)),
      device_(std::move(device)),
      files_(run_files(options)),
      output_(files_, hooks_, nullptr),
      position_{.given = options},
      last_checkpoint_(now_seconds()) {
  const bool chooses = !device_;
  if (chooses) device_ = open_device(options.backend, device_options(options));
  host_ = host_beside(device_);
  TrainOptions& given = position_.given;
  std::shared_ptr<const RankingModel> earlier;
  if (!given.from.empty()) {
    earlier = std::make_shared<RankingModel>(Recommender::load(given.from, host_).state());
    given = following(*earlier, given);
  }
  given.columns.task = Task::ranking;
  check_ranking_options(given);
  require(given.precision == device_->options().precision || !given.precision.has_value(),
          "the options ask for {}, and the device was opened for {}", to_string(given.precision),
          to_string(device_->options().precision));
  given.precision = device_->options().precision;
  note("device: " + describe(*device_));
  if (chooses) {
    for (const std::string& line : passed_over(options.backend, *device_)) note(line);
  }

  const double start = now_seconds();
  data_ = load_ranking_data(sources, given, std::move(earlier), device_->threads());
  if (hooks_.reading && !hooks_.reading())
    fail(ErrorCode::cancelled, "training was stopped while the data was read");
  for (const std::string& line : data_.notes) note(line);
  const Catalogue& catalogue = *data_.catalogue;
  note(fmt::format("data: {} of {} with {}, read in {:.2f} s",
                   counted(catalogue.histories.items.size(), "interaction"),
                   counted(catalogue.users.size(), "user"), counted(catalogue.items.size(), "item"),
                   now_seconds() - start));
  position_.fingerprint = data_.fingerprint();
  const TrainOptions guess = with_ranking_defaults(given, data_);
  if (!files_.model.empty()) {
    const u64 rows = u64{catalogue.users.size()} + catalogue.items.size();
    check_room({{files_.model, rows * tower_width(guess) * element_bytes(guess.table_precision) +
                                   2 * sizeof(u32) * catalogue.histories.items.size()}});
  }
  if (!files_.resume.empty()) {
    resume(files_.resume);
  } else if (std::error_code ignored;
             std::filesystem::is_regular_file(files_.checkpoint, ignored)) {
    note(fmt::format(
        "warning: this run starts afresh and may replace '{}'; --resume would go on from it",
        files_.checkpoint));
  }
  const bool has_epochs = resumed_ && resumed_->position.is_final;
  output_.open_log(has_epochs ? std::optional<u64>(1) : std::nullopt,
                   has_epochs ? resumed_->position.step : 0);
  if (hooks_.started) hooks_.started();
}

void RankingRun::note(const std::string& line) const {
  if (hooks_.note) hooks_.note(escaped(line));
}

void RankingRun::resume(const std::string& path) {
  const RankingPosition& stored = resumed_.emplace(path).position;
  const std::string& name = resumed_->reader.name();
  const std::string before = binding_options(stored.given);
  const std::string now = binding_options(options());
  require(before == now, "cannot resume from {}: {}", name, first_difference(before, now));
  if (stored.fingerprint != position_.fingerprint) {
    fail(ErrorCode::bad_input,
         "cannot resume from {}: the rows, or the options that read and split them, are not those "
         "it was made with",
         name);
  }
  require(!stored.is_final || options().max_steps == 0 || stored.step <= options().max_steps,
          "cannot resume from {}: it has taken {} steps, which is past --max-steps {}", name,
          stored.step, options().max_steps.value());
  position_.trials = stored.trials;
}

RankingMetrics RankingRun::trial(const TrainOptions& complete) {
  const std::string key = binding_options(complete);
  if (const auto known = position_.trials.find(key); known != position_.trials.end())
    return known->second;
  const double start = now_seconds();
  const auto model = finished(fit(complete, /*is_final=*/false));
  std::vector<Ask> asks;
  Histories wanted;
  for (u32 user = 0; user < data_.held_out.users(); ++user) {
    if (data_.held_out.count(user) == 0) continue;
    asks.push_back({user});
    for (const u32 item : data_.held_out.items_of(user)) wanted.add(item, 1);
    wanted.end_user();
  }
  const RankingMetrics metrics =
      score_ranking(*model, asks, wanted, {.top = kValidationTop, .seen = &data_.train});
  position_.trials[key] = metrics;
  note(fmt::format("trial {0} ({1}): validation recall@{2} {3:.4f} ndcg@{2} {4:.4f}, {5:.2f} s",
                   position_.trials.size(), describe_settings(complete), kValidationTop,
                   metrics.recall, metrics.ndcg, now_seconds() - start));
  return metrics;
}

ChosenSettings RankingRun::choose(const TrainOptions& given) {
  return choose_settings(given, data_, [&](const TrainOptions& each) { return trial(each); });
}

Recommender RankingRun::finish(const ChosenSettings& settings) {
  const TrainOptions& complete = settings.complete;
  note(fmt::format("model: two towers of width {}, on all interactions; {}", tower_width(complete),
                   describe_settings(complete)));
  position_.validation = settings.validation;
  const auto model = finished(fit(complete, /*is_final=*/true));
  output_.finish([&] { return ranking_writer(*model); }, stopped_short_);
  return Recommender(model);
}

Recommender RankingRun::complete() {
  if (!resumed_ || !resumed_->position.is_final) return finish(choose(options()));
  // The choices that made the checkpoint stand, whatever this release would choose.
  TrainOptions complete = options();
  complete.merge_json(resumed_->position.fit, resumed_->reader.name());
  complete = with_ranking_defaults(complete, data_);
  complete.precision = options().precision;
  complete.max_steps = options().max_steps.value();
  complete.validation = with_fixed_defaults(options()).validation;
  complete.from = options().from;
  complete.ranking.users = options().ranking.users;
  complete.ranking.items = options().ranking.items;
  check_ranking_options(complete);
  return finish({complete, resumed_->position.validation});
}

RankingModel RankingRun::fit(const TrainOptions& complete, bool is_final) {
  constexpr double kSecondsBetweenUnaskedCheckpoints = 600;
  TwoTowers towers(*device_, data_, is_final ? data_.catalogue->histories : data_.train, complete);
  position_.fit = binding_options(complete);
  position_.is_final = is_final;
  position_.step = 0;
  position_.epoch_loss = {};
  if (resumed_ && resumed_->position.fit == position_.fit &&
      resumed_->position.is_final == is_final) {
    resumed_->reader.read_matrices(*device_, towers.state());
    position_.step = resumed_->position.step;
    position_.epoch_loss = resumed_->position.epoch_loss;
    note(fmt::format("resuming from step {} of {}", position_.step, resumed_->reader.name()));
    resumed_.reset();
  }
  const u64 limit = is_final ? complete.max_steps.value() : 0;
  const u64 last = limit > 0 ? std::min(limit, towers.total_steps()) : towers.total_steps();
  const auto save_checkpoint = [&] {
    last_checkpoint_ = now_seconds();
    if (!files_.checkpoint.empty()) output_.save_checkpoint(checkpoint_of(towers));
  };
  double epoch_seconds = 0;
  while (position_.step < last) {
    const double start = now_seconds();
    const u64 first = position_.step;
    advance(towers, last);
    const double seconds = now_seconds() - start;
    const bool ends_epoch = position_.step % towers.steps_in_epoch() == 0;
    epoch_seconds += seconds;
    if (!report(towers, seconds / static_cast<double>(position_.step - first),
                ends_epoch ? std::exchange(epoch_seconds, 0) : 0)) {
      fail(ErrorCode::cancelled, "training was stopped after step {}{}", position_.step,
           files_.checkpoint.empty()
               ? ""
               : "; continue with --resume " + output_.save_last_checkpoint(checkpoint_of(towers)));
    }
    // A trial's epochs are too short to be worth saving, but its end is.
    const bool is_due = is_final ? ends_epoch && position_.step < last : position_.step == last;
    if ((is_due && files_.checkpoint_each_epoch) ||
        (files_.checkpoint_every > 0 && position_.step % files_.checkpoint_every == 0) ||
        now_seconds() > last_checkpoint_ + kSecondsBetweenUnaskedCheckpoints) {
      save_checkpoint();
    }
  }
  stopped_short_ = last < towers.total_steps();
  if (is_final && (stopped_short_ || files_.checkpoint_was_asked_for())) save_checkpoint();
  return {.device = device_,
          .host = host_,
          .options = complete,
          .catalogue = data_.catalogue,
          .vectors = towers.vectors(*host_, complete.table_precision),
          .validation = position_.validation,
          .steps = position_.step};
}

void RankingRun::advance(TwoTowers& towers, u64 last_step) {
  constexpr double kSecondsToReport = 0.1;
  const double start = now_seconds();
  const u64 every = files_.checkpoint_every;
  u64& step = position_.step;
  do {
    towers.take_step(step++);
  } while (step < last_step && step % towers.steps_in_epoch() != 0 &&
           (every == 0 || step % every != 0) &&
           towers.pending_steps() < TwoTowers::kMostPendingSteps &&
           now_seconds() < start + kSecondsToReport);
  towers.take_losses(position_.epoch_loss);
  if (const std::string notice = hooks_.note ? device_->take_notice() : ""; !notice.empty())
    note(notice);
}

bool RankingRun::report(const TwoTowers& towers, double step_seconds, double epoch_seconds) {
  const u64 steps = towers.steps_in_epoch();
  const u64 done = (position_.step - 1) % steps + 1;
  const auto samples = static_cast<double>(towers.interactions());
  TrainProgress progress{.member = 1,
                         .members = 1,
                         .epoch = ceil_div(position_.step, steps),
                         .epochs = towers.total_steps() / steps,
                         .step_in_epoch = done,
                         .steps_in_epoch = steps,
                         .train_loss = position_.epoch_loss.mean(),
                         .samples_per_second = samples / static_cast<double>(steps) / step_seconds,
                         .seconds_left_in_epoch = static_cast<double>(steps - done) * step_seconds};
  if (done == steps) position_.epoch_loss = {};
  if (done == steps && position_.is_final) {
    progress.finished = {progress.epoch, position_.step, progress.train_loss, epoch_seconds,
                         samples / epoch_seconds};
    output_.log(1, *progress.finished);
  }
  return !hooks_.progress || hooks_.progress(progress);
}

SafetensorsWriter RankingRun::checkpoint_of(const TwoTowers& towers) const {
  return checkpoint_writer(position_, *device_, towers.state());
}

Recommender Recommender::train(const Source& log, const TrainOptions& options,
                               const TrainHooks& hooks, std::shared_ptr<Device> device,
                               const std::optional<Source>& users,
                               const std::optional<Source>& items) {
  const RankingSources sources{log, users, items};
  const OutputClaims claims = files_of_ranking(sources, options).claim();
  return RankingRun(sources, options, hooks, std::move(device)).complete();
}

}  // namespace weft
