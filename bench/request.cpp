#include "weft/bench/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "weft/bench/diagnosis.h"
#include "weft/bench/scaling.h"
#include "weft/bench/suite_file.h"
#include "weft/bench/workloads/like.h"
#include "weft/models/tuning/defaults.h"
#include "weft/models/tuning/inputs.h"
#include "weft/models/tuning/option_values.h"
#include "weft/models/tuning/settings.h"
#include "weft/models/tuning/train_plan.h"
#include "weft/runtime/registry.h"
#include "weft/support/atomic_file.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::bench {
namespace {

bool is_case_field(const std::string& name) {
  bool found = false;
  const Case any;
  visit_case(any, [&](const char* field, const auto&) { found = found || name == field; });
  return found;
}

Workload own_workload(const Source& source, TrainOptions options) {
  check_options(options);
  refuse_unused(options, options);
  const auto threads = make_threads();
  const TrainingData crossed = with_found_inputs(
      load_training_data(source, load_options(options), *threads), options, *threads);
  const TrainingData data = with_learnt_inputs(crossed, options, *threads);
  const TrainPlan plan = plan_training(options, data);
  const std::string name = source.paths.empty() ? "" : source.paths.front();
  return {.name = "file:" + std::filesystem::path(name).filename().string(),
          .architecture = plan.architecture,
          .settings = plan.trainer,
          .input = data.schema.shape(),
          .data = data.train};
}

Suite suite_of(const Request& request) {
  return request.suite.empty() ? Suite{.grids = {CaseGrid()}} : find_suite(request.suite);
}

bool names_field(const CaseGrid& grid, std::string_view name) {
  return std::ranges::count(grid, name, &CaseGrid::value_type::first) > 0;
}

bool names_workloads(const CaseGrid& grid) { return names_field(grid, "workload"); }

/// What runs if no suite and no workload is named.
std::vector<std::string> usual_workloads(const Request& request) {
  if (!request.image_folder.empty()) return {"cnn"};
  const bool to_quality = std::ranges::any_of(
      expand(suite_of(request), request.fields),
      [](const Case& spec) { return spec.mode == kQualityMode || spec.target_loss > 0; });
  return to_quality || measures_scaling(expand(suite_of(request), request.fields))
             ? std::vector<std::string>{"wide"}
             : workload_names();
}

CaseGrid with_workloads(CaseGrid grid, std::vector<std::string> names) {
  grid.emplace_back("workload", std::move(names));
  return grid;
}

}  // namespace

std::vector<OptionInfo> request_options() {
  // clang-format off
  return {
    {"suite", "NAME|FILE", "Cases", "A built-in suite, such as card (the self-test, then the cases that rank cards), quick, quality, embedding, ops, inference, precision or scaling, or a JSON file"},
    {"workload", "A,B", "Cases", "Such as wide, dlrm, lookup, tabular, ranking, cnn, lstm or attention; or an op: gemm, copy, upload or launch", true},
    {"like", "MODEL", "Cases", "Time this model's network, on generated rows with its tables' sizes and skew"},
    {"data", "DIR", "Cases", "cnn: a folder of MNIST-format IDX files, in place of generated images"},
    {"mode", "A,B", "Cases", "train (default), predict, or quality, the time until a validation loss; lookup also has update", true},
    {"batch-size", "A,B", "Cases", "Samples in each step", true},
    {"embedding-size", "A,B", "Cases", "The embedding dimension", true},
    {"ids", "A,B", "Cases", "zipf (default) or uniform", true},
    {"table-scale", "A,B", "Cases", "Multiplies the rows of each table", true},
    {"samples", "N", "Cases", "Generated rows", true},
    {"seed", "N", "Cases", "Seeds the rows, shuffling and initial weights (0)", true},
    {"shape", "A,B", "Cases", "gemm: MxNxK:NN, :NT or :TN; copy and upload: MiB", true},
    {"precision", "A,B", "Cases", "fp32 (default), tf32, fp16 or bf16", true},
    {"table-precision", "A,B", "Cases", "fp32 (default), fp16 or, to predict, int8", true},
    {"threads", "A,B", "Cases", "Host threads (every core)", true},
    {"jobs", "A,B", "Cases", "Networks at once on a device, as a sweep runs them (1)", true},
    {"sustained", "SECONDS", "Cases", "Also load the device for so long, and show the speed that heat takes", true},
    {"target-loss", "X", "Cases", "The validation loss for --mode quality; wide has its own", true},
    {"ranks", "A,B", "Cases", "MPI ranks to train on, each worker with a batch of its own (2, 4, ...)", true},
    {"strategy", "A,B", "Cases", "With ranks: allreduce or parameter-server", true},
    {"servers", "A,B", "Cases", "How many of the ranks are parameter servers (1)", true},
    {"backends", "A,B:N", "Timing", "The devices (those of WEFT_BACKEND, or else all)", true},
    {"runs", "N", "Timing", "Rounds of each case (9), each with fresh memory and one timed run"},
    {"seconds", "X", "Timing", "About how long a run takes (0.25)"},
    {"steps", "N", "Timing", "Steps in a run, in place of --seconds"},
    {"label", "TEXT", "Timing", "Names these results in comparisons"},
    {"profile", "", "Timing", "Time each op, and say what limits the step"},
  };
  // clang-format on
}

void Request::set(std::string_view name, std::string_view value) {
  std::string key(name);
  std::ranges::replace(key, '-', '_');
  const std::string flag = fmt::format("--{}", name);
  const bool sizes_one_table = key == "embedding_size" && value.find('=') != std::string_view::npos;
  if (is_case_field(key) && !sizes_one_table) {
    std::erase_if(fields, [&](const auto& field) { return field.first == key; });
    fields.emplace_back(key, split_list(value));
  } else if (key == "suite") {
    suite = value;
  } else if (key == "like") {
    like = value;
  } else if (key == "data") {
    image_folder = value;
  } else if (key == "backends" || key == "backend") {
    backends = split_list(value);
  } else if (key == "runs") {
    runs = parse_whole(flag, value);
  } else if (key == "seconds") {
    seconds = parse_amount(flag, value);
  } else if (key == "steps") {
    steps = parse_whole(flag, value);
  } else if (key == "label") {
    label = value;
  } else if (key == "profile") {
    profile = parse_switch(flag, value);
  } else {
    options.set(name, value);
  }
}

Plan make_plan(const Request& request) {
  Suite suite = suite_of(request);
  Plan plan{.timing = suite.timing,
            .label = request.label,
            .profile = request.profile,
            .selftest = suite.selftest};
  if (request.runs) plan.timing.runs = *request.runs;
  if (request.seconds) plan.timing = {plan.timing.runs, *request.seconds};
  if (request.steps) plan.timing.steps = *request.steps;

  require(request.source || request.options.to_json() == TrainOptions().to_json(),
          "options for reading, columns, the model and training apply to a file of your own; the "
          "workloads are fixed, so that results compare");
  if (request.source || !request.like.empty()) {
    require(!request.source || request.like.empty(), "give a file or --like, not both");
    const char* const given = request.source ? "a file" : "--like";
    require(!names_workloads(request.fields), "give {} or --workload, not both", given);
    require(request.image_folder.empty(), "give {} or --data, not both", given);
    plan.own = request.source ? own_workload(*request.source, request.options)
                              : workload_like(request.like, plan.notes);
    // It takes the place of `wide`, so that a suite sweeps it alike.
    plan.cases = expand(suite, with_workloads(request.fields, {"wide"}));
    // A suite's target loss is that of `wide`.
    if (!names_field(request.fields, "mode"))
      std::erase_if(plan.cases, [](const Case& spec) { return spec.mode == kQualityMode; });
    require(!plan.cases.empty(), "time to quality is measured on the built-in workloads");
    const ElementType trained = plan.own->architecture.table_precision;
    for (Case& spec : plan.cases) {
      spec.workload = plan.own->name;
      // A suite keeps it with its cases.
      if (spec.table_precision.empty() && trained != ElementType::fp32)
        spec.table_precision = to_string(trained);
    }
    return plan;
  }
  plan.own = suite.network;
  const bool named = !request.suite.empty() || names_workloads(request.fields);
  plan.cases = expand(
      suite, named ? request.fields : with_workloads(request.fields, usual_workloads(request)));
  if (request.image_folder.empty()) return plan;
  require(std::ranges::count(plan.cases, "cnn", &Case::workload) > 0,
          "--data holds images for the cnn workload, which is not among the cases");
  require(!plan.own, "give a suite with a network or --data, not both");
  plan.own = image_workload(request.image_folder);
  return plan;
}

u32 ranks_needed(const Request& request) {
  const std::vector<Case> cases = expand(suite_of(request), request.fields);
  return measures_scaling(cases) && devices_for_ranks(request.backends).empty()
             ? ranks_to_launch(cases)
             : 1;
}

ResultFile run_benchmark(const Request& request, const RunHooks& hooks) {
  if (hooks.job != nullptr) {
    require(!request.profile, "ranks split their steps without --profile");
    return run_scaling(make_plan(request), fmt::format("{}", fmt::join(request.backends, ",")),
                       *hooks.job, hooks);
  }
  const Plan plan = make_plan(request);
  if (measures_scaling(plan.cases)) {
    require(!request.profile, "ranks split their steps without --profile");
    return run_scaling(plan, devices_for_ranks(request.backends), hooks);
  }
  for (const std::string& line : plan.notes) hooks.note(line);
  return plan.selftest ? test_and_run(plan, request.backends, hooks)
                       : run_plan(plan, choose_devices(request.backends), hooks);
}

void write_suite(const Request& request, const std::string& path, const RunHooks& hooks) {
  require(!request.source && request.image_folder.empty(),
          "a suite cannot hold rows of your own; train a model on them, and name it with --like");
  const Plan plan = make_plan(request);
  if (!measures_scaling(plan.cases)) resolve_cases(plan);
  for (const std::string& line : plan.notes) hooks.note(line);
  write_text_file(
      path, suite_json(plan.cases,
                       {.timing = plan.timing, .selftest = plan.selftest, .network = plan.own}));
}

void write_workload_rows(const Request& request, const std::string& path) {
  require(names_workloads(request.fields) && !request.source && request.image_folder.empty(),
          "name the workload whose rows to write, as in --workload wide");
  std::optional<DataRecipe> recipe;
  for (Case spec : make_plan(request).cases) {
    require(find_op_benchmark(spec.workload) == nullptr, "{} has no rows", spec.workload);
    Workload workload = built_in_workload(spec.workload);
    reconcile(spec, workload);
    require(!recipe || *recipe == workload.recipe,
            "these cases have several sets of rows; choose one");
    recipe = workload.recipe;
  }
  write_generated(recipe.value_or(DataRecipe()), path, *make_threads());
}

}  // namespace weft::bench
