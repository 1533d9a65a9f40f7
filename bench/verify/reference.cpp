#include "weft/bench/verify/reference.h"

#include <algorithm>
#include <cmath>

#include "weft/bench/verify/arithmetic_cpu.h"
#include "weft/ops/conformance/sequence_reference.h"
#include "weft/support/fail.h"

namespace weft::bench {
namespace {

/// c += a · b, or aᵀ · b.
void add_product(Threads& threads, const Matrix& a, bool transpose_a, const Matrix& b, Matrix& c) {
  constexpr u64 kBlock = 32;
  threads.run_ranges(c.rows, kBlock, [&](u64 begin, u64 end) {
    for (u64 k = 0; k < b.rows; k += kBlock) {
      for (u64 row = begin; row < end; ++row) {
        add_row_product(&a.values[transpose_a ? k * a.columns + row : row * a.columns + k],
                        transpose_a ? a.columns : 1, &b.values[k * b.columns],
                        std::min(kBlock, b.rows - k), b.columns, &c(row, 0));
      }
    }
  });
}

/// Round and round the smaller: a row is added to each, or takes the sum of all.
void add_around(const Matrix& x, Matrix& sums) {
  for (u64 i = 0; i < std::max(x.values.size(), sums.values.size()); ++i)
    sums.values[i % sums.values.size()] += x.values[i % x.values.size()];
}

/// One sample's loss. Writes its slope with respect to each output.
double sample_loss(LossKind kind, std::span<const double> outputs, double target, double* slopes) {
  if (kind == LossKind::squared) {
    slopes[0] = 2 * (outputs[0] - target);
    return (outputs[0] - target) * (outputs[0] - target);
  }
  if (kind == LossKind::logistic) {
    slopes[0] = 1 / (1 + std::exp(-outputs[0])) - target;
    return std::max(outputs[0], 0.0) + std::log1p(std::exp(-std::abs(outputs[0]))) -
           target * outputs[0];
  }
  const double largest = std::ranges::max(outputs);
  const auto label = static_cast<std::size_t>(target);
  double total = 0;
  for (const double output : outputs) total += std::exp(output - largest);
  for (std::size_t c = 0; c < outputs.size(); ++c)
    slopes[c] = std::exp(outputs[c] - largest) / total - (c == label ? 1 : 0);
  return std::log(total) + largest - outputs[label];
}

/// One sample's view of a layer whose outputs are sums of inputs and of products of two inputs.
struct Terms {
  std::vector<const double*> x;
  std::vector<double*> x_gradient;
  double* y;  ///< Going back, its gradient.
  bool back;

  /// y[out] has the term x[a][i].
  void single(u64 out, u64 a, u64 i) const {
    back ? x_gradient[a][i] += y[out] : y[out] += x[a][i];
  }

  /// y[out] has the term x[a][i] · x[b][j].
  void pair(u64 out, u64 a, u64 i, u64 b, u64 j) const {
    if (!back) {
      y[out] += x[a][i] * x[b][j];
      return;
    }
    x_gradient[a][i] += y[out] * x[b][j];
    x_gradient[b][j] += y[out] * x[a][i];
  }
};

void pair_terms(const Terms& terms, u64 count, u64 width, bool dots) {
  for (u64 a = 1; a < count; ++a) {
    for (u64 b = 0; b < a; ++b) {
      for (u64 d = 0; d < width; ++d)
        terms.pair(dots ? a * (a - 1) / 2 + b : d, 0, a * width + d, 0, b * width + d);
    }
  }
}

void pool_terms(const Terms& terms, const Layer& layer) {
  constexpr u64 kNone = ~u64{0};
  const u64 channels = layer.image.channels;
  std::vector<u64> winners(layer.output.width, kNone);
  conformance::for_each_tap(1, layer.image, layer.window, [&](u64 position, u64, u64 pixel) {
    for (u64 c = 0; c < channels; ++c) {
      u64& winner = winners[position * channels + c];
      const u64 rival = pixel * channels + c;
      if (winner == kNone || terms.x[0][rival] > terms.x[0][winner]) winner = rival;
    }
  });
  for (u64 i = 0; i < winners.size(); ++i) terms.single(i, 0, winners[i]);
}

}  // namespace

Reference::Reference(const Network& network, const Dataset& data, std::vector<u64> rows,
                     Threads& threads)
    : network_(network),
      data_(data),
      rows_(std::move(rows)),
      threads_(threads),
      rows_in_use_(network.input().ids.table_rows.size()) {
  const std::vector<IdField>& fields = network.input().ids.fields;
  for (u32 field = 0; field < fields.size(); ++field) {
    for (const u64 row : rows_)
      std::ranges::copy(ids_of(field, row), std::back_inserter(rows_in_use_[fields[field].table]));
  }
  for (std::vector<u32>& used : rows_in_use_) {
    std::ranges::sort(used);
    used.erase(std::unique(used.begin(), used.end()), used.end());
  }
  for (const Network::ValueInfo& value : network.values())
    values_.emplace_back(rows_.size(), value.width);
  value_gradients_ = values_;
  const u64 numbers = network.input().numbers;
  for (u64 sample = 0; sample < rows_.size(); ++sample) {
    for (u64 i = 0; i < numbers; ++i)
      values_[0](sample, i) = data.numbers[rows_[sample] * numbers + i];
  }
}

std::span<const u32> Reference::ids_of(u32 field, u64 row) const {
  const std::vector<IdField>& fields = network_.input().ids.fields;
  const u64 singles_before =
      std::ranges::count(std::span(fields).first(field), Pooling::none, &IdField::pooling);
  if (fields[field].pooling == Pooling::none)
    return data_.ids.subspan(row * (fields.size() - data_.bags.size()) + singles_before, 1);
  const Bags& bags = data_.bags[field - singles_before];
  return bags.ids.subspan(bags.offsets[row], bags.offsets[row + 1] - bags.offsets[row]);
}

std::size_t Reference::matrix_of(TableSet set, u32 table) const {
  return network_.parameters().size() + set.index * rows_in_use_.size() + table;
}

const std::vector<u32>* Reference::rows_in_use(std::size_t matrix) const {
  const std::size_t dense = network_.parameters().size();
  return matrix < dense ? nullptr : &rows_in_use_[(matrix - dense) % rows_in_use_.size()];
}

bool Reference::frozen(std::size_t matrix) const {
  if (rows_in_use(matrix) == nullptr) return false;
  const std::size_t table = matrix - network_.parameters().size();
  const std::size_t tables = rows_in_use_.size();
  return network_.table_sets()[table / tables].shapes[table % tables].frozen;
}

void Reference::apply_lookup(TableSet set, Matrix& output, bool back) {
  const std::vector<IdField>& fields = network_.input().ids.fields;
  const auto& use = network_.table_sets()[set.index].use;
  u64 column = 0;
  for (u32 field = 0; field < fields.size(); ++field) {
    const std::vector<u32>& used = rows_in_use_[fields[field].table];
    Matrix& table = (back ? gradients : weights)[matrix_of(set, fields[field].table)];
    for (u64 sample = 0; sample < rows_.size(); ++sample) {
      const std::span<const u32> ids = ids_of(field, rows_[sample]);
      for (const u32 id : ids) {
        const Pooling pooling = fields[field].pooling;
        const double share =
            is_scaled(pooling) ? std::pow(ids.size(), pooling == Pooling::mean ? -1 : -0.5) : 1;
        double* const row = &table(std::ranges::lower_bound(used, id) - used.begin(), 0);
        double* const out = &output(sample, column);
        add_row_product(&share, 0, back ? out : row, 1, table.columns, back ? row : out);
      }
    }
    if (use && use->combine == Combine::concatenate) column += table.columns;
  }
}

void Reference::apply_product(const Matrix& x, Matrix& x_gradient, Parameter parameter, Matrix& y,
                              bool back) {
  const Matrix& factor = weights[parameter.index];
  if (!back) return add_product(threads_, x, false, factor, y);
  add_product(threads_, x, true, y, gradients[parameter.index]);
  add_product(threads_, y, false, conformance::transposed(factor), x_gradient);
}

void Reference::apply_dense(const Layer& layer, bool back) {
  Matrix& y = values_[layer.output.index];
  Matrix& above = value_gradients_[layer.output.index];
  const u32 bias = layer.parameters.back().index;
  for (u64 i = 0; back && i < y.values.size(); ++i) {
    if (layer.rectified && y.values[i] <= 0) above.values[i] = 0;
    gradients[bias].values[i % y.columns] += above.values[i];
  }
  auto parameter = layer.parameters.begin();
  if (layer.tables) {
    Matrix embedded(rows_.size(), weights[parameter->index].rows);
    Matrix embedded_gradient = embedded;
    apply_lookup(*layer.tables, embedded, false);
    apply_product(embedded, embedded_gradient, *parameter++, back ? above : y, back);
    if (back) apply_lookup(*layer.tables, embedded_gradient, true);
  }
  for (const Value x : layer.inputs)
    apply_product(values_[x.index], value_gradients_[x.index], *parameter++, back ? above : y,
                  back);
  for (u64 i = 0; !back && i < y.values.size(); ++i) {
    y.values[i] += weights[bias].values[i % y.columns];
    if (layer.rectified) y.values[i] = std::max(y.values[i], 0.0);
  }
}

void Reference::apply_convolution(const Layer& layer, bool back) {
  const u32 input = layer.inputs[0].index;
  const u32 kernel = layer.parameters[0].index;
  const u32 bias = layer.parameters[1].index;
  const u64 channels = layer.image.channels;
  const u64 filters = weights[kernel].columns;
  const Matrix flipped = conformance::transposed(weights[kernel]);
  Matrix patches(layer.output.width / filters, flipped.columns);
  Matrix patch_gradients = patches;
  Matrix pixels(patches.rows, filters);
  for (u64 sample = 0; sample < rows_.size(); ++sample) {
    const auto each_element = [&](const auto& visit) {
      conformance::for_each_tap(1, layer.image, layer.window,
                                [&](u64 position, u64 tap, u64 pixel) {
                                  for (u64 c = 0; c < channels; ++c)
                                    visit(position, tap * channels + c, pixel * channels + c);
                                });
    };
    each_element([&](u64 i, u64 j, u64 at) { patches(i, j) = values_[input](sample, at); });
    double* const y = &values_[layer.output.index](sample, 0);
    std::ranges::fill(pixels.values, 0);
    if (!back) {
      add_product(threads_, patches, false, weights[kernel], pixels);
      for (u64 i = 0; i < layer.output.width; ++i) {
        y[i] = pixels.values[i] + weights[bias].values[i % filters];
        if (layer.rectified) y[i] = std::max(y[i], 0.0);
      }
      continue;
    }
    for (u64 i = 0; i < layer.output.width; ++i) {
      if (layer.rectified && y[i] <= 0) continue;
      gradients[bias].values[i % filters] += pixels.values[i] =
          value_gradients_[layer.output.index](sample, i);
    }
    add_product(threads_, patches, true, pixels, gradients[kernel]);
    if (!network_.values()[input].needs_gradient) continue;
    std::ranges::fill(patch_gradients.values, 0);
    add_product(threads_, pixels, false, flipped, patch_gradients);
    each_element([&](u64 i, u64 j, u64 at) {
      value_gradients_[input](sample, at) += patch_gradients(i, j);
    });
  }
}

void Reference::apply_norm(const Layer& layer, bool back) {
  const u32 x = layer.inputs[0].index;
  const bool learned = !layer.parameters.empty();
  const Matrix none;
  const Matrix& above = back ? value_gradients_[layer.output.index] : none;
  const conformance::Passes passes =
      conformance::normalized(layer.kind == "layer_norm" ? Norm::layer : Norm::unit_length,
                              values_[x], learned ? weights[layer.parameters[0].index] : none,
                              learned ? weights[layer.parameters[1].index] : none, above);
  if (!back) return add_around(passes.y, values_[layer.output.index]);
  add_around(passes.x_gradient, value_gradients_[x]);
  if (!learned) return;
  add_around(passes.weight_gradient, gradients[layer.parameters[0].index]);
  add_around(above, gradients[layer.parameters[1].index]);
}

// Their parameters are the weights on the input, an LSTM's bias, and those of the op.
void Reference::apply_sequences(const Layer& layer, bool back) {
  const u32 x = (layer.tables ? layer.looked_up : layer.inputs[0]).index;
  if (layer.tables && !back) apply_lookup(*layer.tables, values_[x], false);
  const u32 own = layer.parameters.back().index;
  const bool is_lstm = layer.kind == "lstm";
  Matrix mapped(rows_.size(), weights[layer.parameters[0].index].columns);
  apply_product(values_[x], value_gradients_[x], layer.parameters[0], mapped, false);
  if (is_lstm) add_around(weights[layer.parameters[1].index], mapped);
  conformance::Passes passes = (is_lstm ? conformance::recurred : conformance::attended)(
      mapped, values_[layer.inputs.back().index], weights[own],
      back ? value_gradients_[layer.output.index] : Matrix());
  if (!back) return add_around(passes.y, values_[layer.output.index]);
  add_around(passes.weight_gradient, gradients[own]);
  if (is_lstm) add_around(passes.x_gradient, gradients[layer.parameters[1].index]);
  apply_product(values_[x], value_gradients_[x], layer.parameters[0], passes.x_gradient, true);
  if (layer.tables) apply_lookup(*layer.tables, value_gradients_[x], true);
}

void Reference::apply_to_sample(const Layer& layer, u64 sample, bool back) {
  Terms terms{.y = &(back ? value_gradients_ : values_)[layer.output.index](sample, 0),
              .back = back};
  for (const Value x : layer.inputs) {
    terms.x.push_back(&values_[x.index](sample, 0));
    terms.x_gradient.push_back(&value_gradients_[x.index](sample, 0));
  }
  const std::string& kind = layer.kind;
  const u64 width = layer.output.width;
  const u64 input_width = layer.inputs.empty() ? 0 : layer.inputs[0].width;
  if (kind == "concatenate" || kind == "add" || kind == "sum") {
    u64 place = 0;
    for (u64 a = 0; a < layer.inputs.size(); ++a) {
      for (u64 i = 0; i < layer.inputs[a].width; ++i) terms.single(place++ % width, a, i);
    }
  } else if (kind == "columns") {
    for (u64 i = 0; i < width; ++i) terms.single(i, 0, layer.first_column + i);
  } else if (kind == "multiply_add") {
    for (u64 i = 0; i < width; ++i) {
      terms.pair(i, 0, i, 1, i);
      terms.single(i, 2, i);
    }
  } else if (kind == "pair_products") {
    pair_terms(terms, input_width / width, width, false);
  } else if (kind == "pair_dots") {
    const auto count = static_cast<u64>(std::sqrt(2.0 * static_cast<double>(width))) + 1;
    pair_terms(terms, count, input_width / count, true);
  } else if (kind == "piecewise_linear") {
    const u64 pieces = width / std::max<u64>(input_width, 1);
    for (u64 i = 0; !back && i < width; ++i)
      terms.y[i] = std::clamp((terms.x[0][i / pieces] + 1) / 2 * pieces - i % pieces, 0., 1.) - 0.5;
  } else if (kind == "max_pool") {
    pool_terms(terms, layer);
  } else if (kind == "one") {
    terms.y[0] = 1;
  } else {
    fail(ErrorCode::unavailable, "the benchmark has no reference for a layer of kind {}", kind);
  }
}

void Reference::apply(const Layer& layer, bool back) {
  if (layer.kind == "dense") return apply_dense(layer, back);
  if (layer.kind == "convolution") return apply_convolution(layer, back);
  if (layer.kind == "layer_norm" || layer.kind == "unit_length") return apply_norm(layer, back);
  if (layer.kind == "attention" || layer.kind == "lstm") return apply_sequences(layer, back);
  if (layer.tables)
    return apply_lookup(*layer.tables, (back ? value_gradients_ : values_)[layer.output.index],
                        back);
  threads_.run_ranges(rows_.size(), 32, [&](u64 begin, u64 end) {
    for (u64 sample = begin; sample < end; ++sample) apply_to_sample(layer, sample, back);
  });
}

const Matrix& Reference::forward() {
  for (const Layer& layer : network_.layers()) apply(layer, false);
  return values_[network_.output().index];
}

StepLoss Reference::loss(LossKind kind, double scale) {
  const Matrix& outputs = values_[network_.output().index];
  StepLoss sum;
  for (u64 sample = 0; sample < rows_.size(); ++sample) {
    const double weight = data_.weights.empty() ? 1 : data_.weights[rows_[sample]];
    double* const slopes = &output_gradient()(sample, 0);
    sum.weight += weight;
    sum.total +=
        weight * sample_loss(kind, {&outputs.values[sample * outputs.columns], outputs.columns},
                             data_.targets[rows_[sample]], slopes);
    for (u64 c = 0; c < outputs.columns; ++c) slopes[c] *= weight * scale;
  }
  return sum;
}

void Reference::backward() {
  for (const Matrix& matrix : weights) gradients.emplace_back(matrix.rows, matrix.columns);
  for (auto layer = network_.layers().rbegin(); layer != network_.layers().rend(); ++layer)
    apply(*layer, true);
}

}  // namespace weft::bench
