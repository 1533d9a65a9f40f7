#include "weft/models/training/run_output.h"

#include <filesystem>

#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/vector_files.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"

namespace weft {

std::vector<std::string> initial_weight_files(const TrainOptions& options) {
  std::vector<std::string> paths{options.from};
  for (const std::string& entry : options.init_embeddings) {
    const std::string path = split_assignment(entry).value;
    paths.insert(paths.end(), {path, ids_path(path)});
  }
  return paths;
}

void remove_default_checkpoint(const std::string& model) {
  const std::string path = model + ".checkpoint";
  std::error_code ignored;
  try {
    if (std::filesystem::is_regular_file(path, ignored) &&
        SafetensorsReader(path).metadata("format") == "weft-checkpoint")
      std::filesystem::remove(path, ignored);
  } catch (const Error&) {
    // It is some other file of the user's.
  }
}

CommandFiles files_of_run(const Source& source, const TrainOptions& options) {
  CommandFiles files;
  files.reads(source.paths);
  files.reads(initial_weight_files(options));
  if (load_options(options).validation) files.reads({options.validation});
  files.reads({options.ranking.users, options.ranking.items});
  const RunFiles run = run_files(options);
  // A run replaces the checkpoint that it resumes from, unless it has another.
  if (!is_same_place(run.resume, run.checkpoint)) files.reads({run.resume});
  return files.writes("the model", run.model)
      .writes("the checkpoint", run.checkpoint)
      .writes("the log", run.log)
      .may_write("the cache", options.cache);
}

TrainOptions without_outputs(TrainOptions options) {
  options.out = options.log = options.checkpoint = options.resume = "";
  options.checkpoint_every = 0;
  return options;
}

u64 stored_bytes(const Network& network, u64 copies) {
  constexpr u64 kBytesToListTensor = 128;
  u64 listing = network.parameters().size() * kBytesToListTensor;
  for (const Network& tower : network.towers()) {
    for (const std::string& name : tower.table_names())
      listing += tower.table_sets().size() * (kBytesToListTensor + name.size());
  }
  return checked_product(network.weight_bytes() + listing, copies);
}

RunOutput::RunOutput(const RunFiles& files, const TrainHooks& hooks, ProcessGroup* group)
    : files_(files), hooks_(hooks), group_(group), model_before_(FileStamp::of(files.model)) {}

void RunOutput::check_room_for(const Job& job) const {
  if (!leads() || (files_.model.empty() && files_.checkpoint.empty())) return;
  const TrainPlan& plan = job.plan();
  std::vector<std::pair<std::string, u64>> needs{{files_.model, job.file_bytes(FileKind::model)}};
  if (files_.checkpoint_was_asked_for() || plan.options.max_steps > 0) {
    const Network& network = plan.network;
    const bool keeps_best = job.samples(false)->validates() && plan.trainer.watch_every == 0;
    const u64 copies = plan.networks() + (plan.trainer.average_epochs > 0 ? 1 : 0);
    const u64 state = Optimizer::state_bytes(network, plan.trainer.learner.optimizer);
    const u64 state_listing = 2 * (stored_bytes(network) - network.weight_bytes());
    needs.emplace_back(files_.checkpoint,
                       job.file_bytes(FileKind::checkpoint) + stored_bytes(network, copies) +
                           state + state_listing +
                           (keeps_best ? network.weight_count() * sizeof(float) : 0));
  }
  check_room(needs);
}

void RunOutput::open_log(std::optional<u64> member, u64 step) {
  if (files_.log.empty() || !leads()) return;
  if (member) {
    log_.emplace(files_.log, *member, step);
  } else {
    log_.emplace(files_.log);
  }
}

void RunOutput::warn(std::string& failure, const Error& error) const {
  if (failure != error.what() && hooks_.note)
    hooks_.note(fmt::format("warning: {}; training goes on", error.what()));
  failure = error.what();
}

void RunOutput::log(u64 member, const EpochReport& epoch) {
  try {
    if (log_) log_->add(member, epoch);
  } catch (const Error& error) {
    warn(log_failure_, error);
    log_.reset();
  }
}

void RunOutput::lead_saving(const SafetensorsWriter& writer, FunctionRef<void(SaveTo)> work) const {
  const auto announce = [&](bool saves) { return group_ != nullptr && group_->any(saves); };
  // The others wait for the last word too, since one that left would end the leader.
  if (!leads()) {
    while (announce(false)) writer.contribute();
    return;
  }
  work([&](const std::string& path) {
    announce(true);
    writer.save(path);
  });
  announce(false);
}

void RunOutput::save_checkpoint(const SafetensorsWriter& writer) {
  lead_saving(writer, [&](SaveTo save) {
    try {
      if (log_) log_->sync();
      save(files_.checkpoint);
      checkpoint_failure_.clear();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::io) throw;
      warn(checkpoint_failure_, error);
    }
  });
}

std::string RunOutput::save_last_checkpoint(const SafetensorsWriter& writer) {
  std::string place = files_.checkpoint;
  lead_saving(writer, [&](SaveTo save) {
    try {
      if (log_) log_->sync();
      save(place);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::io) throw;
      place = rescue(place, save);
      if (place.empty()) throw;
      if (hooks_.note) hooks_.note(fmt::format("warning: {}", error.what()));
    }
  });
  return place;
}

void RunOutput::finish(FunctionRef<SafetensorsWriter()> model, bool keep_checkpoint) {
  // A caller that gets the model in memory has been warned, and would lose it to an error.
  if (files_.model.empty()) return;
  lead_saving(model(), [&](SaveTo save) {
    // Claims do not reach other machines, or other programs.
    if (const auto now = FileStamp::of(files_.model);
        now && now != model_before_ && files_.model != "-" && !names_descriptor(files_.model)) {
      fail_after_rescue(fmt::format("another program wrote '{}' during this run", files_.model),
                        files_.model, save);
    }
    save_or_rescue(files_.model, save);
  });
  const bool is_wanted = keep_checkpoint || !files_.checkpoint_is_safeguard;
  if (!is_wanted) checkpoint_failure_.clear();
  const bool stays = is_wanted && checkpoint_failure_.empty() &&
                     is_same_place(files_.checkpoint, files_.model + ".checkpoint");
  if (!stays && leads()) remove_default_checkpoint(files_.model);
  for (const std::string& failure : {log_failure_, checkpoint_failure_}) {
    if (!failure.empty()) fail(ErrorCode::io, "saved '{}', but {}", files_.model, failure);
  }
}

}  // namespace weft
