#include "weft/models/layers/target_objective.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "weft/data/limits.h"
#include "weft/models/learner.h"
#include "weft/ops/step/op_queue.h"

namespace weft {
namespace {

HeadLoss head_loss_of(const Target& target) {
  if (target.task == Task::multiclass) return HeadLoss::softmax;
  if (target.task != Task::regression) return HeadLoss::logistic;
  constexpr std::array kByKind{HeadLoss::squared,  HeadLoss::poisson, HeadLoss::tweedie,
                               HeadLoss::absolute, HeadLoss::huber,   HeadLoss::quantile};
  return kByKind.at(static_cast<std::size_t>(target.loss.kind));
}

void add_loss_heads(const TargetObjective::Head& head, LossHeads& losses) {
  const Target& target = head.target;
  const std::span<const double> weights = target.class_weights;
  LossHead loss{.kind = head_loss_of(target), .target = static_cast<u32>(head.first_value)};
  if (target.task == Task::multilabel) {
    for (u64 label = 0; label < head.outputs; ++label, ++loss.target)
      losses.add(loss, weights.empty() ? weights : weights.subspan(2 * label, 2));
  } else if (target.loss.parameters.empty()) {
    loss.outputs = static_cast<u32>(head.outputs);
    losses.add(loss, weights);
  }
  for (const double parameter : target.loss.parameters) {
    loss.parameter =
        static_cast<float>(loss.kind == HeadLoss::huber ? parameter / target.scale : parameter);
    losses.add(loss);
  }
}

/// Calls visit(value, weight) for the rows that have a value in one column of their targets.
template <class Visit>
void for_each_target(const Dataset& rows, u64 column, const Visit& visit) {
  const u64 width = rows.targets.size() / rows.rows;
  for (u64 row = 0; row < rows.rows; ++row) {
    const float value = rows.targets[row * width + column];
    if (!std::isnan(value)) visit(value, rows.weights.empty() ? 1 : rows.weights[row]);
  }
}

/// Of each class but the first, against the first.
std::vector<float> base_rate_logits(const Dataset& rows, u64 column, u64 classes,
                                    std::span<const double> class_weights) {
  std::vector<double> shares(classes);
  for_each_target(rows, column,
                  [&](float label, float weight) { shares.at(static_cast<u64>(label)) += weight; });
  for (std::size_t i = 0; i < class_weights.size(); ++i) shares[i] *= class_weights[i];
  // One imagined row of each class keeps the logarithm finite.
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const double one_row = total > 0 ? total / static_cast<double>(rows.rows) : 1;
  std::vector<float> logits;
  for (const double share : std::span(shares).subspan(1))
    logits.push_back(static_cast<float>(std::log((share + one_row) / (shares[0] + one_row))));
  return logits;
}

void set_first_values(const TargetObjective::Head& head, const Dataset& rows, float* outputs) {
  const Loss& loss = head.target.loss;
  if (loss.has_log_link()) {
    double sum = 0;
    double total = 0;
    for_each_target(rows, head.first_value, [&](double value, double weight) {
      sum += weight * value;
      total += weight;
    });
    if (sum > 0) *outputs = static_cast<float>(std::log(sum / total));
  } else if (loss.kind == Loss::Kind::quantile) {
    const u64 spacing = ceil_div(rows.rows, u64{1} << 16);
    std::vector<float> sample;
    u64 seen = 0;
    for_each_target(rows, head.first_value, [&](float value, float) {
      if (seen++ % spacing == 0) sample.push_back(value);
    });
    std::ranges::sort(sample);
    for (std::size_t i = 0; i < loss.parameters.size() && !sample.empty(); ++i)
      outputs[i] =
          sample[static_cast<u64>(loss.parameters[i] * static_cast<double>(sample.size()))];
  }
}

void add_values(const Target& target, std::span<const float> outputs, double share,
                double* predictions) {
  if (target.loss.has_log_link()) {
    *predictions +=
        share * std::exp(double{std::clamp(outputs[0], -kLargestLogOutput, kLargestLogOutput)});
    return;
  }
  // Sorting keeps quantiles from crossing, and never raises their loss.
  std::array<float, kMaxQuantiles> sorted;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (outputs.size() > 1 && std::ranges::none_of(outputs, [](float x) { return std::isnan(x); })) {
    std::sort(sorted.data(), std::copy(outputs.begin(), outputs.end(), sorted.data()));
    outputs = std::span(sorted).first(outputs.size());
  }
  for (const double value : outputs) {
    *predictions++ +=
        share * (target.never_negative ? std::max(value, -target.offset / target.scale) : value);
  }
}

void add_probabilities(Task task, std::span<const float> outputs, double share,
                       double* predictions) {
  if (task == Task::binary) {
    const double odds = std::exp(-std::abs(double{outputs[0]}));
    const bool positive = outputs[0] > 0;
    predictions[positive ? 1 : 0] += share / (1 + odds);
    predictions[positive ? 0 : 1] += share * odds / (1 + odds);
  } else if (task == Task::multilabel) {
    for (const double logit : outputs) *predictions++ += share / (1 + std::exp(-logit));
  } else {
    const double largest = std::ranges::max(outputs);
    double total = 0;
    for (const float logit : outputs) total += std::exp(logit - largest);
    for (const float logit : outputs) *predictions++ += share * std::exp(logit - largest) / total;
  }
}

template <class Change>
void change_values(const TargetObjective& objective, std::span<double> predictions,
                   const Change& change) {
  const u64 width = objective.prediction_width();
  for (const TargetObjective::Head& head : objective.heads()) {
    if (head.target.task != Task::regression) continue;
    for (u64 row = 0; row < predictions.size(); row += width) {
      for (double& value : head.predictions_in(predictions.subspan(row, width)))
        value = change(head.target, value);
    }
  }
}

}  // namespace

double TargetObjective::Head::loss_unit() const {
  if (target.task != Task::regression) return 1;
  const Loss& loss = target.loss;
  if (loss.kind == Loss::Kind::tweedie) return std::pow(target.scale, 2 - loss.parameters[0]);
  if (loss.kind == Loss::Kind::standard || loss.kind == Loss::Kind::huber)
    return target.scale * target.scale;
  return target.scale / static_cast<double>(outputs);
}

TargetObjective::TargetObjective(const std::vector<Target>& targets) {
  State state{.is_plain = weft::is_plain(targets)};
  Head head;
  for (const Target& target : targets) {
    head.target = target;
    head.outputs = target.outputs();
    head.predictions = target.predictions();
    state.heads.push_back(head);
    if (!state.is_plain) add_loss_heads(head, state.losses);
    head.first_value += target.width();
    head.first_output += head.outputs;
    head.first_prediction += head.predictions;
  }
  state_ = std::make_shared<State>(std::move(state));
}

TargetObjective TargetObjective::of(const Network& network, Task task, double target_scale) {
  const auto* const own = dynamic_cast<const TargetObjective*>(network.objective().get());
  if (own != nullptr && !own->is_plain()) return *own;
  const u64 outputs = network.output().width;
  const auto state = std::make_shared<State>();
  Target target{.task = task, .scale = target_scale};
  if (own != nullptr && own->heads()[0].target.never_negative) {
    // Zero stays where it is on the standardised scale.
    const Target& stored = own->heads()[0].target;
    target.offset = stored.offset / stored.scale * target_scale;
    target.never_negative = true;
  }
  state->heads.push_back(
      {.target = target, .outputs = outputs, .predictions = task == Task::binary ? 2 : outputs});
  return TargetObjective(state);
}

u64 TargetObjective::loss_sums(const Workspace& space, u64 samples) const {
  return space.ops().loss_sums(samples, space.network().output().width);
}

void TargetObjective::queue_loss(std::span<Workspace* const> towers, const Tensor& history) const {
  Workspace& space = *towers.front();
  const Batch& batch = space.batch();
  const Tensor outputs = space.value(space.network().output());
  const Tensor gradient = space.gradient(space.network().output());
  if (is_plain()) {
    space.ops().loss(loss_for(heads()[0].target.task), outputs, batch.targets(), batch.weights(),
                     batch.loss_control(), gradient, history);
  } else {
    space.ops().loss_of_heads(state_->losses, outputs, batch.targets(), batch.weights(),
                              batch.loss_control(), gradient, history);
  }
}

double TargetObjective::loss_in_target_units(double mean) const {
  return heads().size() == 1 ? mean * heads()[0].loss_unit() : mean;
}

std::vector<float> TargetObjective::first_outputs(const Dataset& rows) const {
  std::vector<float> all(outputs());
  for (const Head& head : heads()) {
    const Target& target = head.target;
    const std::span<const double> weights = target.class_weights;
    float* const own = &all[head.first_output];
    if (target.task == Task::regression) {
      set_first_values(head, rows, own);
    } else if (target.task == Task::multilabel) {
      for (u64 label = 0; label < head.outputs; ++label) {
        own[label] = base_rate_logits(rows, head.first_value + label, 2,
                                      weights.empty() ? weights : weights.subspan(2 * label, 2))[0];
      }
    } else {
      std::ranges::copy(base_rate_logits(rows, head.first_value, head.predictions, weights),
                        target.task == Task::binary ? own : own + 1);
    }
  }
  return all;
}

void TargetObjective::add_prediction(std::span<const float> outputs, double share,
                                     double* predictions) const {
  for (const Head& head : heads()) {
    const std::span<const float> own = outputs.subspan(head.first_output, head.outputs);
    if (head.target.task == Task::regression) {
      add_values(head.target, own, share, predictions + head.first_prediction);
    } else {
      add_probabilities(head.target.task, own, share, predictions + head.first_prediction);
    }
  }
}

void TargetObjective::to_target_units(std::span<double> predictions) const {
  change_values(*this, predictions, [](const Target& target, double value) {
    // Zero comes back from the standardised scale with a rounding error.
    const bool is_zero = value * target.scale + target.offset < 1e-12 * target.offset;
    return target.never_negative && is_zero ? 0 : target.value_of(value);
  });
}

void TargetObjective::from_target_units(std::span<double> predictions) const {
  change_values(*this, predictions,
                [](const Target& target, double value) { return target.stored(value); });
}

Dataset labels_of(const Dataset& data, u64 first, u64 count) {
  const u64 width = data.targets.size() / data.rows;
  Dataset labels{.rows = count, .targets = data.targets.subspan(first * width, count * width)};
  if (!data.weights.empty()) labels.weights = data.weights.subspan(first, count);
  return labels;
}

}  // namespace weft
