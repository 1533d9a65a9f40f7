#pragma once

#include <fmt/format.h>

#include <cmath>
#include <string>

#include "weft/models/train.h"
#include "weft/runtime/random.h"
#include "weft/tests/backends.h"

namespace weft::test {

/// Rows of user, item, tags and price, with three targets that depend on them.
inline std::string shop_rows(u64 rows, u64 seed = 1) {
  std::string text = "user,item,tags,price,bought,size,spent\n";
  const Random draws(seed);
  for (u64 row = 0; row < rows; ++row) {
    const u64 user = draws.bits(4 * row) % 40;
    const u64 item = draws.bits(4 * row + 1) % 9;
    const float price = 10 * draws.uniform(4 * row + 2);
    const float score = Random(7).symmetric(user, 2) + Random(8).symmetric(item, 1) +
                        (5 - price) / 3 + draws.symmetric(4 * row + 3, 0.5F);
    const char* size = score < -1 ? "small" : score < 1 ? "medium" : "large";
    text += fmt::format("u{},i{},t{}|t{},{:.2f},{},{},{:.3f}\n", user, item, item % 3, 3 + user % 2,
                        price, score > 0 ? "yes" : "no", size, 100 + 20 * score);
  }
  return text;
}

/// A small run on shop_rows, with these options on top.
inline TrainOptions shop_options(const std::string& json = "{}") {
  TrainOptions options;
  options.merge_json(R"({"target": "bought", "ignore": "size,spent", "multi-valued": "tags",
                         "hidden": [24, 8], "embedding-size": 5, "batch-size": 32, "epochs": 4,
                         "lr": 0.02, "backend": "cpu", "threads": 1, "model": "wide-deep",
                         "ensemble": 1, "refit": false, "auto-cross": 0, "statistics": "none",
                         "extra-patience": 0})");
  options.merge_json(json);
  if (options.model == "linear" || options.model == "fm") options.hidden.reset();
  if (options.model == "linear") options.embedding_size.clear();
  return options;
}

/// A folder with a training file in it.
struct Shop {
  explicit Shop(u64 rows = 600) : source{.paths = {folder.write("rows.csv", shop_rows(rows))}} {}

  Model train(const std::string& json = "{}", const TrainHooks& hooks = {}) const {
    return weft::train(source, shop_options(json), hooks);
  }

  /// Trains, and returns the path of the saved model.
  std::string save(const std::string& name, const std::string& json = "{}",
                   const TrainHooks& hooks = {}) const {
    TrainOptions options = shop_options(json);
    options.out = folder.path(name);
    weft::train(source, options, hooks);
    return options.out;
  }

  TempDir folder;
  Source source;
};

inline std::vector<double> predictions_of(const Model& model, const Source& source) {
  std::vector<double> all;
  model.predict(source, {}, [&](const EncodedChunk&, std::span<const double> values) {
    all.insert(all.end(), values.begin(), values.end());
  });
  return all;
}

/// NaN if any difference is, so that it is neither below a tolerance nor above one.
inline double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  REQUIRE(a.size() == b.size());
  REQUIRE(!a.empty());
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(a[i] - b[i]);
    if (std::isnan(difference)) return difference;
    largest = std::max(largest, difference);
  }
  return largest;
}

}  // namespace weft::test
