#include <algorithm>
#include <cmath>

#include "weft/data/encode/term_bags.h"
#include "weft/data/read/terms.h"
#include "weft/models/explain.h"
#include "weft/models/inference/held_rows.h"
#include "weft/support/fail.h"

namespace weft {

WordEffects::WordEffects(const Model& model, const Dataset& rows, u64 row, std::string_view column,
                         std::string_view text)
    : width_(model.prediction_width()) {
  // Each word that is tried costs a pass over all the others.
  constexpr u64 kMostWordsRead = u64{1} << 20;
  const Schema::State& state = model.schema().state();
  const SchemaTable* table = nullptr;
  u64 bag_index = 0;
  for (const SchemaField& field : state.fields) {
    if (state.has_terms(field) && state.columns[field.column].name == column)
      table = &state.tables[field.table];
    bag_index += table == nullptr && field.pooling != Pooling::none ? 1 : 0;
  }
  require(table != nullptr, "the model does not read {} as text", shown(column));
  require(row < rows.rows && bag_index < rows.bags.size(),
          "explain: there is no row {} that was encoded with the model's schema", row);
  if (bag_of(rows.bags[bag_index], row).empty()) return;

  const std::vector<std::string> all = words_of(text);
  HeldRows variants(model.schema());
  variants.add({rows, row});
  Dictionary tried;
  for (const std::string& word : all) {
    if (words_.size() * all.size() > kMostWordsRead) break;
    if (tried.add(word) < words_.size()) continue;
    words_.push_back(word);
    std::vector<std::string> others = all;
    std::erase(others, word);
    std::vector<u32> bag;
    append_term_rows(*table, others, bag);
    variants.add_with_bag({rows, row}, bag_index, bag);
  }
  predictions_ = model.predict(variants.view());
}

std::vector<WordEffect> WordEffects::strongest(u64 value, u64 count) const {
  require(value < width_, "a prediction has {} values, and none numbered {}", width_, value);
  std::vector<WordEffect> effects;
  effects.reserve(words_.size());
  for (u64 i = 0; i < words_.size(); ++i)
    effects.push_back({words_[i], predictions_[value] - predictions_[(i + 1) * width_ + value]});
  std::ranges::stable_sort(effects, std::greater(),
                           [](const WordEffect& word) { return std::abs(word.effect); });
  effects.resize(std::min<u64>(effects.size(), count));
  return effects;
}

}  // namespace weft
