#include "weft/ops/loss/loss_heads.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "op_kernels.h"
#include "weft/ops/checks.h"
#include "weft/ops/launching.h"

namespace weft {
namespace {

constexpr u64 kHeadWords = sizeof(LossHead) / sizeof(u32);

struct HeadMiss {
  float value;
  float slope;
};

HeadMiss host_deviance(const LossHead& head, float output, float target) {
  const float log_mean = std::clamp(output, -kLargestLogOutput, kLargestLogOutput);
  if (head.kind == HeadLoss::poisson) {
    const float mean = std::exp(log_mean);
    const float own = target > 0 ? target * (std::log(target) - log_mean - 1) : 0;
    return {2 * (own + mean), 2 * (mean - target)};
  }
  const float upper = 2 - head.parameter;
  const float rising = std::exp(upper * log_mean);
  if (!(target > 0)) return {2 * rising / upper, 2 * rising};
  const float falling = target * std::exp((upper - 1) * log_mean);
  return {2 * ((std::pow(target, upper) / upper - falling) / (upper - 1) + rising / upper),
          2 * (rising - falling)};
}

HeadMiss host_miss(const LossHead& head, float output, float target) {
  const float error = output - target;
  if (head.kind == HeadLoss::squared) return {error * error, 2 * error};
  if (head.kind == HeadLoss::logistic) {
    const float tail = std::exp(-std::abs(output));
    return {std::max(output, 0.0F) - output * target + std::log1p(tail),
            (output >= 0 ? 1 : tail) / (1 + tail) - target};
  }
  if (head.kind == HeadLoss::poisson || head.kind == HeadLoss::tweedie)
    return host_deviance(head, output, target);
  if (head.kind == HeadLoss::huber) {
    const float slope = std::clamp(error, -head.parameter, head.parameter);
    return {slope * (error - slope / 2), slope};
  }
  const bool is_quantile = head.kind == HeadLoss::quantile;
  const float above = is_quantile ? 1 - head.parameter : 1;
  const float below = is_quantile ? -head.parameter : -1;
  const float slope = (error > 0 ? above : 0) + (error < 0 ? below : 0);
  return {slope * error, slope};
}

float host_softmax(const float* logits, u32 classes, u32 label, float scale, float* gradient) {
  const float largest = *std::max_element(logits, logits + classes);
  float total = 0;
  for (u32 c = 0; c < classes; ++c) total += gradient[c] = std::exp(logits[c] - largest);
  for (u32 c = 0; c < classes; ++c)
    gradient[c] = (gradient[c] / total - (c == label ? 1 : 0)) * scale;
  return std::log(total) + (largest - logits[label]);
}

float host_sample_loss(const u32* words, u32 heads, const float* outputs, const float* targets,
                       float scale, float* gradient) {
  float sum = 0;
  for (u32 index = 0; index < heads; ++index) {
    LossHead head;
    std::memcpy(static_cast<void*>(&head), words + index * kHeadWords, sizeof head);
    if (const float target = targets[head.target]; std::isnan(target)) {
      std::fill_n(gradient, head.outputs, 0.0F);
    } else {
      const auto last = static_cast<float>(std::max(head.outputs, 2U) - 1);
      const auto label = static_cast<u32>(std::clamp(target, 0.0F, last));
      const float weight = head.first_class_weight > 0
                               ? std::bit_cast<float>(words[head.first_class_weight + label])
                               : 1;
      if (head.kind == HeadLoss::softmax) {
        sum += weight * host_softmax(outputs, head.outputs, label, scale * weight, gradient);
      } else {
        const HeadMiss miss = host_miss(head, *outputs, target);
        *gradient = scale * weight * miss.slope;
        sum += weight * miss.value;
      }
    }
    outputs += head.outputs;
    gradient += head.outputs;
  }
  return sum;
}

}  // namespace

void LossHeads::add(LossHead head, std::span<const double> class_weights) {
  require(head.kind == HeadLoss::softmax ? head.outputs >= 2 : head.outputs == 1,
          "loss: this head cannot have {} outputs", head.outputs);
  require(class_weights.empty() || class_weights.size() == std::max(head.outputs, 2U),
          "loss: {} class weights do not fit {} outputs", class_weights.size(), head.outputs);
  // Until words() knows where the weights start, they count from 1.
  head.first_class_weight = class_weights.empty() ? 0 : static_cast<u32>(class_weights_.size()) + 1;
  class_weights_.insert(class_weights_.end(), class_weights.begin(), class_weights.end());
  heads_.push_back(head);
  outputs_ += head.outputs;
  targets_ = std::max<u64>(targets_, head.target + 1);
}

std::vector<u32> LossHeads::words() const {
  const auto first = static_cast<u32>(heads_.size() * kHeadWords);
  std::vector<u32> words;
  for (const LossHead& head : heads_) {
    words.insert(
        words.end(),
        {static_cast<u32>(head.kind), head.outputs, head.target, std::bit_cast<u32>(head.parameter),
         head.first_class_weight > 0 ? first + head.first_class_weight - 1 : 0});
  }
  for (const float weight : class_weights_) words.push_back(std::bit_cast<u32>(weight));
  return words;
}

void check_heads(const LossHeads& heads, const Tensor& outputs, const Tensor& targets) {
  require_shape("loss", "the matrix of outputs", outputs, outputs.rows(), heads.outputs());
  require_shape("loss", "the matrix of targets", targets, outputs.rows(), heads.targets());
}

void loss_of_heads(Device& device, const LossHeads& heads, const Tensor& words,
                   const Tensor& outputs, const Tensor& targets, const Tensor& weights,
                   const Tensor& control, const Tensor& gradient, const Tensor& history) {
  const u64 rows = outputs.rows();
  const u64 blocks = ceil_div(rows, kLossBlock);
  check_heads(heads, outputs, targets);
  require_room("loss", "the table of heads", words, heads.count() * kHeadWords);
  if (weights) require_size("loss", "the column of weights", weights, rows);
  require_control<LossControl>("loss", control);
  require_shape("loss", "the gradient", gradient, rows, outputs.columns());
  require_floats("loss", "the history", history);
  require(history.rows() > 0 && history.columns() >= blocks,
          "loss: the history is {}x{}, but {} samples need {} columns", history.rows(),
          history.columns(), rows, blocks);

  const auto run_block = [&](u64 first, u64 end) {
    const LossControl step = *reinterpret_cast<const LossControl*>(control.host_data<u32>());
    double total = 0;
    for (u64 row = first; row < end; ++row) {
      const float weight = weights ? weights.host_data()[row] : 1;
      total += weight * host_sample_loss(words.host_data<u32>(), heads.count(),
                                         outputs.host_data() + row * outputs.stride(),
                                         targets.host_data() + row * targets.stride(),
                                         step.gradient_scale * weight,
                                         gradient.host_data() + row * gradient.stride());
    }
    history.host_data()[step.history_row * history.stride() + first / kLossBlock] =
        static_cast<float>(total);
  };
  const u64 elements = 2 * outputs.size() + targets.size() + weights.size();
  profiled(device, op_event("loss", 6 * outputs.size(), elements), [&] {
    if (device.host()) return device.threads().run_ranges(rows, kLossBlock, run_block);
    launch(device, op_kernels(), "loss_heads", {blocks, kGroupSize},
           {words, heads.count(), rows, outputs, outputs.stride(), targets, targets.stride(),
            weights ? 1U : 0U, weights, control, gradient, gradient.stride(), history,
            history.rows(), history.stride()});
  });
}

}  // namespace weft
