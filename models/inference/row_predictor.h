#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "weft/data/encode/derived_inputs.h"
#include "weft/models/model.h"
#include "weft/models/step/dataset_arrays.h"

namespace weft {

/// Predicts one row from its cells, with none of the set-up that a reader needs for many. Many
/// threads may use it at once.
class RowPredictor {
 public:
  RowPredictor(Model model, const ReadOptions& read);

  const Model& model() const { return model_; }

  /// `cells` are UTF-8, one for each of Schema::needed_columns(). Empty if one is doubtful, such as
  /// a word in a numeric column: Model::predict() then decides, and has the words for any error.
  std::optional<std::vector<double>> predict(std::span<const std::string> cells) const;
  /// The same, as far as the encoded row.
  std::optional<DatasetArrays> encode(std::span<const std::string> cells) const;

 private:
  std::optional<double> value_of(const SchemaColumn& column, std::string_view cell) const;
  /// False if the cell is no vector of the column's length.
  bool read_components(const SchemaColumn& column, std::string_view cell,
                       std::vector<float>& components) const;

  Model model_;
  const Schema::State& state_;
  MissingCells missing_;
  bool may_have_commas_;
  DerivedInputs derived_;
};

}  // namespace weft
