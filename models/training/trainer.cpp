#include "weft/models/trainer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "weft/models/distributed/sharded_tables.h"
#include "weft/models/store/snapshot.h"
#include "weft/models/training/row_set.h"
#include "weft/runtime/profiler.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

/// Averaging reads every weight. Spacing it by the size of the model keeps its share of the time
/// to a few percent, however large the tables are.
u64 average_spacing(const Network& network, u64 batch_size) {
  constexpr u64 kWeightsForEachSample = 32;
  return ceil_div(whole_network(network).weight_count(), kWeightsForEachSample * batch_size);
}

/// Shows that all weights are finite without bringing them to the host, if they are fp32.
bool squares_are_finite(Device& device, const std::vector<Tensor>& buffers) {
  const auto is_fp32 = [](const Tensor& buffer) { return buffer.type() == ElementType::fp32; };
  if (!std::ranges::all_of(buffers, is_fp32)) return false;
  const Tensor partials = make_tensor(device, buffers.size(), kNormPartials);
  for (std::size_t i = 0; i < buffers.size(); ++i)
    square_sums(device, buffers[i], partials.slice_rows(i, 1));
  return std::ranges::all_of(download(device, partials),
                             [](float sum) { return std::isfinite(sum); });
}

void check_stop_metric(const std::string& name, const Metrics& metrics) {
  if (name.empty() || name == "loss" || metrics.find(name)) return;
  std::vector<std::string> names;
  for (const auto& [own, value] : metrics.named()) names.push_back(own);
  fail(ErrorCode::invalid_argument, "--stop-metric cannot be {}; these validation rows have: {}",
       shown(name), listed(names));
}

}  // namespace

Trainer::Trainer(Device& device, const Network& network, Weights weights, const Dataset& train,
                 Dataset validation, const TrainerSettings& settings)
    : Trainer(device, network, std::move(weights),
              make_row_set(network, train, std::move(validation), settings.learner,
                           settings.target_scale),
              settings) {}

Trainer::Trainer(Device& device, const Network& network, Weights weights,
                 std::shared_ptr<const TrainingSet> set, TrainerSettings settings)
    : device_(&device),
      network_(&network),
      weights_(std::move(weights)),
      average_(settings.average_epochs > 0 ? Weights(device, network) : Weights()),
      set_(std::move(set)),
      settings_(std::move(settings)),
      learner_(device, network, weights_, average_, set_, settings_.learner),
      steps_between_averages_(average_spacing(network, settings_.learner.batch_size)) {
  if (set_->validates() && settings_.watch_every == 0)
    best_ = std::make_unique<Snapshot>(device, network, settings_.snapshot_directory);
}

Trainer::~Trainer() = default;

u64 Trainer::estimate_bytes(const Network& network, const TrainingSet& set,
                            const TrainerSettings& settings) {
  const u64 copies = settings.average_epochs > 0 ? 2 : 1;
  u64 bytes = checked_product(network.weight_bytes(), copies) +
              Optimizer::state_bytes(network, settings.learner.optimizer);
  for (u32 index = 0; const Network& tower : network.towers()) {
    const RowSharing* const sharing = tower.sharing();
    const BatchCapacity capacity =
        set.capacity(index++, sharing != nullptr ? sharing->group.roles().workers() : 1);
    bytes += sharing != nullptr ? ShardedTables::estimate_bytes(tower, capacity)
                                : Workspace::estimate_bytes(tower, capacity, true);
  }
  return bytes;
}

void Trainer::check_fits(const Device& device, const Network& network, const TrainingSet& set,
                         const TrainerSettings& settings, u64 networks) {
  const u64 needed = estimate_bytes(network, set, settings) +
                     checked_product(network.weight_bytes(), networks - 1);
  const u64 free = device.status().free_bytes;
  if (needed <= free) return;
  const auto is_mostly_wide = [&](const Network::TableSetInfo& tables) {
    u64 weights = 0;
    for (const TableShape& shape : tables.shapes) weights += shape.rows * shape.width;
    return tables.name == "wide" && whole_network(network).output().width > 1 &&
           weights > network.weight_count() / 2;
  };
  fail(ErrorCode::out_of_memory,
       "training {} weights needs {} ({} bytes) with the optimiser's state and a batch, and {} has "
       "{} "
       "({} bytes) free; {}lower --embedding-size or --batch-size, or use --min-count, "
       "--hash-buckets, --table-precision fp16 or "
       "--table-optimizer rowwise-adagrad",
       network.weight_count(), format_bytes(needed), needed, device.info().id(), format_bytes(free),
       free,
       std::ranges::any_of(network.table_sets(), is_mostly_wide)
           ? "most are a weight for each id and class, which --model mlp does without. Or "
           : "");
}

bool Trainer::done() const {
  const u64 epochs = position_.step / steps_in_epoch();
  const u64 patience = std::max(
      settings_.patience,
      static_cast<u64>(settings_.extra_patience * static_cast<double>(position_.best_epoch)));
  return epochs >= settings_.epochs ||
         (best_ && settings_.patience > 0 && epochs >= position_.best_epoch + patience);
}

float Trainer::rate_factor() const {
  const auto step = static_cast<double>(position_.step);
  const double progress =
      step / (static_cast<double>(settings_.epochs) * static_cast<double>(steps_in_epoch()));
  double factor = std::min(1.0, (step + 1) / static_cast<double>(settings_.warmup_steps + 1));
  if (settings_.schedule == Schedule::linear) factor *= 1 - progress;
  if (settings_.schedule == Schedule::cosine)
    factor *= (1 + std::cos(std::numbers::pi * progress)) / 2;
  return static_cast<float>(factor);
}

void Trainer::diverged(u64 step, std::string_view what) const {
  const bool half = device_->options().precision == Precision::fp16;
  fail(ErrorCode::diverged,
       "training diverged: {} at step {} (epoch {}). The learning rate is probably too high; lower "
       "--lr or set --clip{}",
       what, step, ceil_div(step, steps_in_epoch()),
       half ? ", or use --precision bf16, which cannot overflow" : "");
}

void Trainer::collect_losses() {
  u64 step = position_.step - learner_.pending_steps();
  for (const StepLoss& loss : learner_.take_losses()) {
    ++step;
    if (!std::isfinite(loss.total))
      diverged(step, std::isnan(loss.total) ? "the loss is NaN" : "the loss is infinite");
    position_.epoch_loss.total += loss.total;
    position_.epoch_loss.weight += loss.weight;
  }
}

void Trainer::check_finite(const Weights& weights) const {
  learner_.write_back();
  if (device_->host() == nullptr && !network_->table_host() &&
      squares_are_finite(*device_, weights.buffers()))
    return;
  for (const NamedMatrix& matrix : weights.matrices(*network_)) {
    matrix.for_pieces([&](const Tensor& piece, u64 first, float* host) {
      matrix.read(*device_, first, {host, piece.size()});
      if (std::all_of(host, host + piece.size(), [](float w) { return std::isfinite(w); })) return;
      diverged(position_.step, matrix.name + " is not finite");
    });
  }
}

double Trainer::epoch_loss() const {
  return set_->objective().loss_in_target_units(position_.epoch_loss.mean());
}

void Trainer::update_average() {
  if (!average_.dense || position_.averaged_step == position_.step) return;
  const auto elapsed = static_cast<double>(position_.step - position_.averaged_step);
  const double horizon = settings_.average_epochs * static_cast<double>(steps_in_epoch());
  // Early on, the newest weights count for more, so that the untrained ones soon fade.
  const double early = 4 / (static_cast<double>(position_.averages) + 4);
  const auto share = static_cast<float>(std::max(early, 1 - std::exp(-elapsed / horizon)));
  learner_.update_average(share, position_.step);
  position_.averaged_step = position_.step;
  ++position_.averages;
}

void Trainer::validate(EpochReport& report) {
  if (!set_->validates()) return;
  const Metrics metrics = set_->score(
      *device_, result(),
      [&](u32 tower, const Dataset& rows, TakeOutputs take) { forward(tower, rows, take); });
  if (!std::isfinite(metrics.objective()))
    diverged(position_.step, "the validation loss is not finite");
  check_stop_metric(settings_.stop_metric, metrics);
  report.validation = metrics;
  report.best = !best_ || position_.best_epoch == 0 ||
                metrics.is_better_than(position_.best, settings_.stop_metric);
  if (!report.best) return;
  if (best_) best_->take(result().matrices(*network_));
  position_.best_epoch = report.epoch;
  position_.best = metrics;
}

std::optional<EpochReport> Trainer::advance(FunctionRef<bool()> pause) {
  require(!done(), "trainer: the run is over");
  const double start = now_seconds();
  bool epoch_ended = false;
  do {
    epoch_samples_ += learner_.step_in_order(position_.step, rate_factor());
    ++position_.step;
    epoch_ended = position_.step % steps_in_epoch() == 0;
    if (epoch_ended || position_.step - position_.averaged_step >= steps_between_averages_)
      update_average();
    if (learner_.pending_steps() == learner_.most_pending_steps()) collect_losses();
  } while (!epoch_ended && !pause());
  collect_losses();
  epoch_seconds_ += now_seconds() - start;
  if (!epoch_ended) return {};

  EpochReport report{.epoch = position_.step / steps_in_epoch(),
                     .step = position_.step,
                     .train_loss = epoch_loss(),
                     .seconds = std::exchange(epoch_seconds_, 0)};
  report.samples_per_second =
      static_cast<double>(std::exchange(epoch_samples_, 0)) / report.seconds;
  position_.epoch_loss = {};
  if (report.epoch % std::max<u64>(settings_.watch_every, 1) == 0 || done()) validate(report);
  // Past a thousand epochs, a curve needs ever fewer of them.
  if (report.epoch % ceil_div(std::bit_floor(report.epoch), 512) == 0) {
    position_.history.push_back({report.epoch, report.train_loss, std::nullopt});
    if (report.validation && report.validation->has_loss())
      position_.history.back().validation = report.validation->mean_loss();
  }
  return report;
}

Weights Trainer::finish() {
  if (position_.step % steps_in_epoch() != 0 || (set_->validates() && position_.best_epoch == 0)) {
    update_average();
    collect_losses();
    EpochReport partial{.epoch = ceil_div(position_.step, steps_in_epoch())};
    validate(partial);
  }
  learner_.write_back();
  const Weights& final = position_.averages > 0 ? average_ : weights_;
  if (best_ && position_.best_epoch > 0) best_->restore(final.matrices(*network_));
  check_finite(final);
  return final;
}

std::vector<NamedMatrix> Trainer::state() const {
  learner_.write_back();
  std::vector<NamedMatrix> all = weights_.matrices(*network_, "live.");
  for (u32 tower = 0; tower < network_->towers().size(); ++tower) {
    for (NamedMatrix& matrix : learner_.optimizer(tower).state()) all.push_back(std::move(matrix));
  }
  for (NamedMatrix& matrix : average_.matrices(*network_, "average."))
    all.push_back(std::move(matrix));
  return all;
}

}  // namespace weft
