#include <numeric>

#include "weft/models/shuffle.h"
#include "weft/models/tuning/settings.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

constexpr double kRate = 0.1;
constexpr double kDecay = 0.5;
constexpr u64 kEpochs = 3;

/// SGD on a linear model of one id column, with a gradient for the whole table at each step.
std::vector<double> dense_reference(const TrainingData& data, u64 batch_size, bool decays_all) {
  const Dataset& train = data.train;
  std::vector<double> table(data.schema.shape().ids.table_rows[0]);
  double offset = 0;
  std::vector<u64> rows(batch_size);
  for (u64 first = 0; first < kEpochs * train.rows; first += batch_size) {
    Shuffle(train.rows, 0, first / train.rows).fill(first % train.rows, rows);
    std::vector<double> gradient(table.size());
    std::vector<bool> decays(table.size(), decays_all);
    for (const u64 row : rows) {
      const u32 id = train.ids[row];
      gradient[id] +=
          2 * (table[id] + offset - train.targets[row]) / static_cast<double>(batch_size);
      decays[id] = true;
    }
    // The offset is a bias plus the weight of a constant input.
    offset -= 2 * kRate * std::accumulate(gradient.begin(), gradient.end(), 0.0);
    for (u64 id = 0; id < table.size(); ++id)
      table[id] -= kRate * (gradient[id] + (decays[id] ? kDecay * table[id] : 0));
  }
  return table;
}

TEST_CASE("a table row decays once in each step that uses it, and in no other") {
  const TempDir folder;
  const Source source{
      .paths = {folder.write("rows.csv", "id,y\na,1\na,2\na,4\nb,7\nb,9\nc,-3\nd,0.5\ne,6\n")}};
  for (const u64 batch_size : {2, 8}) {
    CAPTURE(batch_size);
    TrainOptions options;
    options.merge_json(R"({"target": "y", "task": "regression", "model": "linear", "validation": 0,
                           "optimizer": "sgd", "average": 0, "id-dropout": 0, "backend": "cpu",
                           "threads": 1})");
    options.lr = kRate;
    options.table_weight_decay = kDecay;
    options.epochs = kEpochs;
    options.batch_size = batch_size;
    const TrainingData data = load_training_data(source, load_options(options), *make_threads(1));
    const std::vector<float> trained = train(source, options).matrix("wide.id");
    const auto error = [&](bool decays_all) {
      return largest_difference({trained.begin(), trained.end()},
                                dense_reference(data, batch_size, decays_all));
    };
    CHECK(error(false) < 1e-6);
    // Decaying every row is the same thing only if every batch uses every row.
    CHECK((error(true) < 1e-6) == (batch_size == data.train.rows));
  }
}

}  // namespace
}  // namespace weft::test
