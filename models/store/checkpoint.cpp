#include "weft/models/store/checkpoint.h"

#include "weft/models/store/snapshot.h"
#include "weft/models/store/stored_json.h"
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

}  // namespace

void add_trainer(SafetensorsWriter& writer, Device& device, const Trainer& trainer,
                 const Fingerprint& fingerprint) {
  writer.set_metadata("position", stored_text(trainer.position()));
  writer.set_metadata("history", stored_text(trainer.position().history));
  writer.set_metadata("data_fingerprint", std::to_string(fingerprint.rows));
  writer.set_metadata("initial_weights", std::to_string(fingerprint.initial_weights.value()));
  writer.add_matrices(device, trainer.state());
  if (trainer.position().best_epoch == 0) return;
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

Checkpoint::Checkpoint(const std::string& path) : ModelFile(path, FileKind::checkpoint) {
  parse_stored(reader(), [&] {
    nlohmann::json::parse(reader().metadata("position")).get_to(position_);
    if (const std::string history = reader().metadata("history"); !history.empty())
      nlohmann::json::parse(history).get_to(position_.history);
    nlohmann::json::parse(reader().metadata("data_fingerprint")).get_to(fingerprint_.rows);
    fingerprint_.meaning = meaning_of(description().schema);
    fingerprint_.initial_weights = parse_count(reader().metadata("initial_weights"));
  });
}

bool Checkpoint::is_at_step_limit() const {
  // Release 0.1 made no mark, and keeps the limit of an ensemble.
  const TrainOptions& options = description().options;
  return reader().metadata("at_step_limit") == "true" ||
         (options.ensemble == 1 && position_.step == options.max_steps);
}

void Checkpoint::restore(Device& device, Trainer& trainer) const {
  reader().read_matrices(device, trainer.state());
  trainer.set_position(position_);
  if (position_.best_epoch == 0) return;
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
