// A network and a training loop of your own, on a file with two labels. With MODEL it is saved for
// `weft predict`, `eval` and `export`: custom_network FILE TARGET [MODEL]
#include <cstdio>
#include <exception>
#include <vector>

#include "weft/data/load.h"
#include "weft/models/layers.h"
#include "weft/models/learner.h"
#include "weft/models/model.h"
#include "weft/models/predictor.h"
#include "weft/models/shuffle.h"
#include "weft/runtime/registry.h"

namespace {

/// Embeddings, then one gated residual block.
weft::Network gated_network(const weft::InputShape& input) {
  namespace layers = weft::layers;
  weft::Network network(input);
  const weft::TableSet tables = network.add_tables("embedding", {8}, 0.05F);
  const weft::Value x =
      layers::embed_dense(network, "first", tables, network.numbers(), {.units = 32, .relu = true});
  const weft::Value gate = layers::dense(network, "gate", x, {.units = 32, .relu = true});
  const weft::Value change = layers::dense(network, "change", x, {.units = 32});
  layers::dense(network, "output", layers::multiply_add(network, gate, change, x), {.units = 1});
  return network;
}

void train(const char* path, const char* target, const char* out) {
  const auto device = weft::open_device();
  weft::Source source;
  source.paths = {path};
  weft::LoadOptions load;
  load.columns.target = target;
  load.columns.task = weft::Task::binary;
  load.validation_fraction = 0.2;
  const weft::TrainingData data = weft::load_training_data(source, load, device->threads());

  const weft::Network network = gated_network(data.schema.shape());
  const weft::Weights weights(*device, network);
  weights.initialize(*device, network, /*seed=*/1);
  weft::LearnerSettings settings;
  settings.batch_size = 64;
  settings.optimizer.tables.learning_rate = 0.05F;
  weft::Learner learner(*device, network, weights, data.train, settings);
  weft::Predictor predictor(*device, network, weights, weft::Task::binary);

  weft::u64 step = 0;
  std::vector<weft::u64> rows(settings.batch_size);
  for (int epoch = 1; epoch <= 3; ++epoch) {
    const weft::Shuffle order(data.train.rows, settings.seed, epoch);
    for (weft::u64 first = 0; first + rows.size() <= data.train.rows; first += rows.size()) {
      order.fill(first, rows);
      learner.step(step++, rows);
      // Reading losses waits for the device, so it is done seldom.
      if (learner.pending_steps() == weft::Learner::kMostPendingSteps) learner.take_losses();
    }
    std::printf("epoch %d: AUC %.4f\n", epoch, predictor.evaluate(data.validation).auc.value_or(0));
  }
  if (out != nullptr) weft::Model(device, data.schema, network, weights).save(out);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4)
    return std::fputs("usage: custom_network FILE TARGET [MODEL]\n", stderr), 2;
  train(argv[1], argv[2], argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "custom_network: %s\n", error.what());
  return 1;
}
