#include "weft/models/training/epoch_log.h"

#include "weft/support/file.h"
#include "weft/support/json.h"
#include "weft/support/text.h"

namespace weft {

EpochLog::EpochLog(const std::string& path, bool append)
    : path_(path), file_(path, append ? std::ios::app : std::ios::trunc) {}

void EpochLog::add(u64 member, const EpochReport& epoch) {
  nlohmann::ordered_json line{{"member", member},
                              {"epoch", epoch.epoch},
                              {"step", epoch.step},
                              {"seconds", epoch.seconds},
                              {"samples_per_second", epoch.samples_per_second},
                              {"train_loss", epoch.train_loss}};
  for (const auto& [name, value] : epoch.validation.value_or(Metrics()).named())
    line["validation_" + std::string(name)] = value;
  if (!(file_ << line << '\n' << std::flush)) fail_system("write", shown(path_));
}

}  // namespace weft
