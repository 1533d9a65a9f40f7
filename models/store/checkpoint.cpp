#include "weft/models/store/checkpoint.h"

#include <algorithm>
#include <filesystem>

#include "weft/models/store/snapshot.h"
#include "weft/models/store/stored_json.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepLoss, total, weight)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainerPosition, step, epoch_loss, averaged_step, averages,
                                   best_epoch, best)

namespace {

constexpr const char* kBestTensor = "best";

u64 whole_elements(const std::vector<NamedMatrix>& matrices) {
  u64 elements = 0;
  for (const NamedMatrix& matrix : matrices) elements += matrix.rows * matrix.columns;
  return elements;
}

SafetensorsReader checkpoint_reader(const std::string& path, std::optional<bool> ranks) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    fail(ErrorCode::io,
         "cannot resume: there is no checkpoint '{}'. The run has finished, or ended before it "
         "saved one; leave out --resume to start afresh",
         path);
  }
  return reader_of(FileKind::checkpoint, path, ranks);
}

bool is_ranking_version_3(const SafetensorsReader& reader) {
  return holds_ranking(reader) && reader.metadata("format_version") == "3";
}

}  // namespace

void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 const Fingerprint& fingerprint) {
  writer.set_metadata("position", stored_text(trainer.position()));
  writer.set_metadata("history", stored_text(trainer.position().history));
  writer.set_metadata("data_fingerprint", std::to_string(fingerprint.rows));
  writer.set_metadata("data_meaning", std::to_string(fingerprint.meaning));
  writer.set_metadata("initial_weights", std::to_string(fingerprint.initial_weights.value()));
  writer.add_matrices(device, trainer.state());
  if (trainer.position().best_epoch == 0 || trainer.best_weights() == nullptr) return;
  const Snapshot& best = *trainer.best_weights();
  writer.add_floats(
      kBestTensor, 1, whole_elements(trainer.best_matrices()),
      [&best, matrices = trainer.best_matrices()](SafetensorsWriter::Sink sink) {
        u64 held = 0;
        for (const NamedMatrix& matrix : matrices) {
          matrix.stream_whole(
              [&](u64 first, std::span<float> values) { best.read(held + first, values); },
              [&](std::span<const float> values) { sink(values.data(), values.size_bytes()); });
          held += matrix.held_elements();
        }
      });
}

void mark_step_limit(SafetensorsWriter& writer) { writer.set_metadata("at_step_limit", "true"); }

Checkpoint::Checkpoint(const std::string& path, std::optional<bool> ranks)
    : reader_(checkpoint_reader(path, ranks)) {
  if (!holds_ranking(reader_)) {
    ModelDescription description = read_description(reader_, FileKind::checkpoint);
    schema_ = description.schema;
    members_ = std::move(description.members);
  }
  parse_stored(reader(), [&] {
    options_ = options_in(reader_);
    if (is_ranking_version_3(reader_)) return read_ranking_version_3();
    stored_json(reader_, "position").get_to(position_);
    if (!reader_.metadata("history").empty())
      stored_json(reader_, "history").get_to(position_.history);
    stored_json(reader_, "data_fingerprint").get_to(fingerprint_.rows);
    fingerprint_.meaning =
        schema_ ? meaning_of(*schema_) : parse_count(reader_.metadata("data_meaning")).value_or(0);
    fingerprint_.initial_weights = parse_count(reader().metadata("initial_weights"));
  });
}

// Its config has the options as given, and its position the choices of the fit in hand.
void Checkpoint::read_ranking_version_3() {
  const auto stored = stored_json(reader_, "position");
  stored.at("fingerprint").get_to(fingerprint_.rows);
  stored.at("step").get_to(position_.step);
  position_.epoch_loss = {stored.at("epoch_loss"), stored.at("epoch_weight")};
  const TrainOptions given = options_;
  options_.merge_json(stored.at("fit").get<std::string>(), "its fit");
  options_.max_steps = given.max_steps;
  options_.precision = given.precision;
  options_.refit = true;
  if (!stored.at("is_final").get<bool>()) reopen_tuned_settings(options_, given);
}

void reopen_tuned_settings(TrainOptions& options, const TrainOptions& given) {
  options.ranking.temperature = given.ranking.temperature;
  options.ranking.recency = given.ranking.recency;
  options.ranking.trend = given.ranking.trend;
  options.lr = given.lr;
  options.epochs = given.epochs;
}

bool Checkpoint::is_at_step_limit() const {
  // Release 0.1 made no mark, and keeps the limit of an ensemble. Nor did ranking in version 3.
  return reader().metadata("at_step_limit") == "true" ||
         ((options_.ensemble == 1 || is_ranking_version_3(reader_)) &&
          position_.step == options_.max_steps);
}

void Checkpoint::restore(Device& device, Trainer& trainer) const {
  std::vector<NamedMatrix> state = trainer.state();
  for (NamedMatrix& matrix : state) {
    if (!is_ranking_version_3(reader_)) break;
    // "live.user.embedding.id" is stored as "user.live.embedding.id".
    const auto tower = std::ranges::find(matrix.name, '.') + 1;
    std::rotate(matrix.name.begin(), tower, std::find(tower, matrix.name.end(), '.') + 1);
  }
  reader().read_matrices(device, state);
  trainer.set_position(position_);
  if (position_.best_epoch == 0 || !schema_) return;
  Snapshot* const best = trainer.best_weights();
  if (best == nullptr) reader().damaged("it has best weights but no validation rows");
  const std::vector<NamedMatrix> matrices = trainer.best_matrices();
  const u64 size = whole_elements(matrices);
  u64 whole = 0;
  u64 held = 0;
  for (const NamedMatrix& matrix : matrices) {
    matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      matrix.pick_held(first, {host, piece.size()}, [&](u64 element, std::span<float> values) {
        reader().read_floats(kBestTensor, 1, size, whole + element, values);
      });
      best->write(held + first, {host, piece.size()});
    });
    whole += matrix.rows * matrix.columns;
    held += matrix.held_elements();
  }
}

}  // namespace weft
