#include "weft/models/training/epoch_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "weft/support/atomic_file.h"
#include "weft/support/json.h"
#include "weft/support/units.h"

namespace weft {
namespace {

std::string epoch_label(const TrainProgress& progress) {
  // A run's first lines start with "epoch", which scripts wait for.
  const bool is_named = progress.members > 1 && (progress.member > 1 || progress.refitting);
  const std::string member =
      is_named ? fmt::format("ensemble member {}/{}, ", progress.member, progress.members) : "";
  return fmt::format("{}{}epoch {}/{}", progress.refitting ? "refitting, " : "", member,
                     progress.epoch, progress.epochs);
}

File open_log(const std::string& path) {
  File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666),
            "'" + path + "'");
  if (file.descriptor() < 0) fail_system("write", file.name());
  return file;
}

/// What /dev/stdout leads to is not the log's alone.
bool may_cut(const std::string& path, const File& file) {
  return file.size().has_value() && !names_descriptor(path);
}

void cut_log(const File& file, u64 size) {
  if (::ftruncate(file.descriptor(), static_cast<off_t>(size)) != 0)
    fail_system("write", file.name());
}

bool is_epoch_after(const std::string& line, u64 member, u64 step) {
  auto epoch = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!epoch.is_object() || !epoch["member"].is_number_unsigned() ||
      !epoch["step"].is_number_unsigned())
    return false;
  return std::pair(epoch["member"].get<u64>(), epoch["step"].get<u64>()) > std::pair(member, step);
}

}  // namespace

EpochLog::EpochLog(const std::string& path) : file_(open_log(path)) {
  if (may_cut(path, file_)) cut_log(file_, 0);
}

EpochLog::EpochLog(const std::string& path, u64 member, u64 step) : file_(open_log(path)) {
  if (!may_cut(path, file_)) return;
  std::ifstream lines(path);
  if (!lines) return;
  u64 size = 0;
  // A last line with no end was cut short by a crash.
  for (std::string line; std::getline(lines, line).good() && !is_epoch_after(line, member, step);)
    size += line.size() + 1;
  cut_log(file_, size);
}

void EpochLog::add(u64 member, const EpochReport& epoch) {
  const std::string text = epoch_json(member, epoch) + '\n';
  file_.write(text.data(), text.size(), std::nullopt);
}

void EpochLog::sync() const { ::fdatasync(file_.descriptor()); }

std::string epoch_json(u64 member, const EpochReport& epoch) {
  nlohmann::ordered_json line{{"member", member},
                              {"epoch", epoch.epoch},
                              {"step", epoch.step},
                              {"seconds", epoch.seconds},
                              {"samples_per_second", epoch.samples_per_second},
                              {"train_loss", epoch.train_loss}};
  for (const auto& [name, value] : epoch.validation.value_or(Metrics()).named())
    line["validation_" + std::string(name)] = value;
  if (epoch.validation && epoch.validation->has_loss())
    line["validation_loss"] = epoch.validation->mean_loss();
  return json_text(line);
}

std::string progress_bar(const TrainProgress& progress) {
  constexpr u64 kBarWidth = 16;
  const std::string filled(kBarWidth * progress.step_in_epoch / progress.steps_in_epoch, '#');
  const auto seconds = std::lround(progress.seconds_left_in_epoch);
  return fmt::format("{} [{:<{}}] {:.0f} samples/s  {}:{:02} left  loss {}", epoch_label(progress),
                     filled, kBarWidth, progress.samples_per_second, seconds / 60, seconds % 60,
                     as_figure(progress.train_loss, 4));
}

std::string epoch_line(const TrainProgress& progress, const EpochReport& epoch) {
  std::string line =
      fmt::format("{}: loss {}", epoch_label(progress), as_figure(epoch.train_loss, 4));
  if (epoch.validation) {
    line += ", validation";
    for (const auto& [name, value] : epoch.validation->named())
      line += fmt::format(" {} {}", name, as_figure(value, 4));
  }
  return line +
         fmt::format(
             ", {:.2f} s, {:.0f} samples/s{}", epoch.seconds, epoch.samples_per_second,
             epoch.best && epoch.validation.value_or(Metrics()).has_loss() ? ", best so far" : "");
}

}  // namespace weft
