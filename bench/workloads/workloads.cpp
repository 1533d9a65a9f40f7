#include "weft/bench/workloads/workloads.h"

#include <algorithm>
#include <cmath>

#include "weft/bench/workloads/images.h"
#include "weft/bench/workloads/sequences.h"
#include "weft/bench/workloads/subject.h"
#include "weft/data/idx.h"
#include "weft/models/layers.h"
#include "weft/models/tuning/option_values.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

TrainerSettings adagrad_at(u64 batch_size, OptimizerKind on_tables,
                           LossKind loss = LossKind::logistic) {
  constexpr float kRate = 0.01F;
  return {.learner = {.loss = loss,
                      .optimizer = {.dense = {{OptimizerKind::adagrad}, kRate},
                                    .tables = {{on_tables}, kRate}},
                      .batch_size = batch_size}};
}

Workload on_sequences(const char* name, std::vector<u64> hidden) {
  return {.name = name,
          .architecture = {.name = name, .embedding_sizes = {64}, .hidden = std::move(hidden)},
          .settings = adagrad_at(64 * kSequenceLength, OptimizerKind::adagrad),
          .recipe = {.rows = 1'048'576,
                     .table_rows = {20'000},
                     .numbers = 1,
                     .sequence_length = kSequenceLength}};
}

std::vector<Workload> built_in_workloads() {
  return {
      {.name = "wide",
       .architecture = {.name = "mlp", .embedding_sizes = {50}, .hidden = {256, 128}},
       .settings = adagrad_at(1024, OptimizerKind::adagrad),
       .recipe = {.rows = 1'000'000, .table_rows = {60000, 40000, 12000, 4000, 1000, 300, 24, 7}},
       .target_loss = 0.4},
      {.name = "dlrm",
       .architecture =
           {.name = "dlrm", .embedding_sizes = {64}, .hidden = {512, 256}, .bottom = {512, 256}},
       .settings = adagrad_at(2048, OptimizerKind::rowwise_adagrad),
       .recipe = {.rows = 524'288, .table_rows = std::vector<u64>(26, 200'000), .numbers = 13}},
      {.name = "lookup",
       .architecture = {.embedding_sizes = {64}},
       .settings = adagrad_at(2048, OptimizerKind::rowwise_adagrad),
       .tables_only = true,
       .recipe = {.rows = 65'536, .table_rows = std::vector<u64>(16, 500'000), .bag = 20}},
      {.name = "tabular",
       .architecture = {.name = "mlp", .hidden = {64, 32}},
       .settings = adagrad_at(1024, OptimizerKind::adagrad),
       .recipe = {.rows = 5'000'000, .numbers = 14}},
      {.name = "ranking",
       .architecture = {.name = kTwoTowers, .embedding_sizes = {64}, .hidden = {}},
       .settings = {.learner = {.optimizer = {.dense = {{OptimizerKind::adam}, 0.002F},
                                              .tables = {{OptimizerKind::adam}, 0.02F}},
                                .batch_size = 1024}},
       .recipe = {.rows = 30'720, .table_rows = {40'000}, .bag = 32}},
      {.name = "cnn",
       .architecture = {.outputs = kGeneratedClasses},
       .settings = adagrad_at(128, OptimizerKind::adagrad, LossKind::softmax),
       .recipe = {.rows = 60'000, .numbers = 28 * 28, .image = {28, 28}}},
      on_sequences("lstm", {128}),
      on_sequences("attention", {128, 128}),
  };
}

void reconcile_recipe(Case& spec, DataRecipe& recipe) {
  if (spec.samples == 0) spec.samples = recipe.rows;
  spec.samples = std::max(spec.samples, round_up(spec.samples, recipe.sequence_length));
  recipe.rows = spec.samples;
  recipe.seed = spec.seed;
  if (spec.ids.empty()) spec.ids = "zipf";
  require(is_one_of(spec.ids, "zipf uniform"), "ids must be zipf or uniform, not {}",
          shown(spec.ids));
  recipe.uniform_ids = spec.ids == "uniform";
  if (spec.table_scale == 0) spec.table_scale = 1;
  for (u64& rows : recipe.table_rows) {
    const double scaled = std::round(static_cast<double>(rows) * spec.table_scale);
    require(spec.table_scale > 0 && scaled < 0x1p32,
            "the table scale must be above 0 and keep each table below 2^32 rows, not {}",
            spec.table_scale);
    rows = std::max<u64>(static_cast<u64>(scaled), 1);
  }
}

void reconcile_table_precision(Case& spec, Workload& workload) {
  ElementType& type = workload.architecture.table_precision;
  if (!spec.table_precision.empty())
    type = parse_enum<ElementType>("--table-precision", spec.table_precision);
  if (workload.input.ids.fields.empty()) type = ElementType::fp32;
  require(type != ElementType::int8 || spec.mode == "predict",
          "int8 tables cannot be trained; time them with --mode predict");
  spec.table_precision = type == ElementType::fp32 ? "" : to_string(type);
}

void reconcile_mode(Case& spec, const Workload& workload) {
  if (spec.mode.empty()) spec.mode = spec.target_loss > 0 ? kQualityMode : "train";
  const DataRecipe& recipe = workload.recipe;
  const bool has_planted_labels = workload.data.rows == 0 && !recipe.like && recipe.bag == 0 &&
                                  recipe.image.size() == 0 && recipe.sequence_length == 1;
  const char* const third = workload.tables_only ? " update" : has_planted_labels ? " quality" : "";
  const std::string modes = fmt::format("train predict{}", third);
  require(is_one_of(spec.mode, modes), "workload {} has no mode {}; its modes are {}",
          workload.name, shown(spec.mode), listed(split_text(modes, " ")));
  require(spec.jobs <= 1024, "--jobs must be at most 1024, not {}", spec.jobs);
  if (spec.jobs == 1) spec.jobs = 0;
  if (spec.mode != kQualityMode) {
    spec.target_loss = 0;
    return;
  }
  if (spec.target_loss == 0) spec.target_loss = workload.target_loss;
  require(spec.target_loss > 0 && spec.target_loss < 100,
          "time to quality on {} needs a --target-loss from 0 to 100", workload.name);
  require(spec.samples != 1, "time to quality needs at least 2 samples");
  spec.jobs = 0;
  spec.sustained = 0;
}

}  // namespace

Network Workload::network() const {
  if (recipe.image.size() > 0) return image_network(recipe.image, architecture.outputs);
  if (recipe.sequence_length > 1) return sequence_network(architecture, input);
  if (!tables_only && !ranks()) return build_network(architecture, input);
  Network tables(input);
  layers::embed(tables, tables.add_tables(std::string(kEmbeddingTables),
                                          architecture.embedding_sizes, 0.05F));
  tables.store_tables_as(architecture.table_precision);
  return tables;
}

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : built_in_workloads()) names.push_back(workload.name);
  return names;
}

Workload built_in_workload(const std::string& name) {
  for (Workload& workload : built_in_workloads()) {
    if (workload.name == name) return std::move(workload);
  }
  std::vector<std::string> ops;
  for (const OpBenchmark& op : op_benchmarks()) ops.emplace_back(op.name);
  fail(ErrorCode::invalid_argument, "unknown workload {}; the workloads are {}, and the ops {}",
       shown(name), listed(workload_names()), listed(ops));
}

Workload image_workload(const std::string& folder) {
  const LabelledImages images = read_idx_folder(folder);
  Workload workload = built_in_workload("cnn");
  workload.architecture.outputs = images.classes;
  workload.recipe.image = images.shape;
  workload.input = {.numbers = static_cast<u32>(images.shape.size())};
  workload.data = images.train;
  workload.test = images.test;
  return workload;
}

void reconcile(Case& spec, Workload& workload) {
  reconcile_mode(spec, workload);
  require(spec.shape.empty(), "workload {} takes no shape", workload.name);
  if (workload.data.rows == 0) {
    reconcile_recipe(spec, workload.recipe);
    workload.input = workload.recipe.shape();
  } else {
    require((spec.samples == 0 || spec.samples == workload.data.rows) && spec.ids.empty() &&
                spec.table_scale == 0,
            "samples, ids and table scale shape generated data, and do not apply to a file");
    spec.samples = workload.data.rows;
  }

  LearnerSettings& learner = workload.settings.learner;
  learner.seed = spec.seed;
  spec.batch_size =
      round_up(std::min(spec.batch_size > 0 ? spec.batch_size : learner.batch_size, spec.samples),
               workload.recipe.sequence_length);
  learner.batch_size = spec.batch_size;

  std::vector<u32>& sizes = workload.architecture.embedding_sizes;
  require(spec.embedding_size >> 31 == 0, "cannot have embeddings of size {}", spec.embedding_size);
  if (spec.embedding_size > 0) sizes = {static_cast<u32>(spec.embedding_size)};
  if (sizes.size() == 1) spec.embedding_size = sizes[0];
  if (workload.input.ids.fields.empty()) {
    spec.ids.clear();
    spec.table_scale = 0;
    spec.embedding_size = 0;
  }
  reconcile_table_precision(spec, workload);
}

Workload RowCache::prepare(Workload workload, Case spec, Threads& threads) {
  const bool generated = workload.data.rows == 0;
  reconcile(spec, workload);
  if (!generated) return workload;
  auto found = std::ranges::find(kept_, workload.recipe, &decltype(kept_)::value_type::first);
  if (found == kept_.end()) {
    u64 bytes = 0;
    for (const auto& [recipe, rows] : kept_) bytes += recipe.rows * recipe.row_bytes();
    if (bytes > std::min(available_memory() / 8, u64{1} << 30)) kept_.clear();
    found = kept_.emplace(kept_.end(), workload.recipe, generate(workload.recipe, threads));
  }
  workload.data = found->second;
  return workload;
}

std::unique_ptr<Subject> make_subject(Device& device, const Workload& workload, const Case& spec) {
  if (const OpBenchmark* op = find_op_benchmark(spec.workload)) return op->make(device, spec.shape);
  if (spec.jobs > 1) return make_jobs_subject(device, workload, spec);
  if (spec.mode == kQualityMode) return make_quality_subject(device, workload, spec.target_loss);
  return (workload.ranks() ? make_ranking_subject : make_network_subject)(device, workload,
                                                                          spec.mode);
}

}  // namespace weft::bench
