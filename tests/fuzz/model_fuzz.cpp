#include "weft/models/explain.h"
#include "weft/models/ranking/ranking_file.h"
#include "weft/models/store/model_file.h"
#include "weft/models/train.h"
#include "weft/runtime/registry.h"
#include "weft/support/fail.h"
#include "weft/tests/fuzz/fuzz.h"
#include "weft/tests/fuzz/scratch.h"

// An input is a header, a zero byte and the tensors. The length and the checksum are added here,
// or hardly any input would get past them.
namespace weft::fuzz {

struct Setting {
  std::shared_ptr<Device> device = open_device("cpu", {.threads = 1});
  Source source{{scratch_file("rows.csv",
                              "a,n,t,d,y\n"
                              "p,1,u|v,2024-01-01,x\nq,2,v,2024-01-09,y\n"
                              "p,3.5,,2024-02-03,z\nq,,u,2024-02-20,x\n"
                              "p,5,u,2024-03-07,y\nr,6,v,2024-03-30,z\n")}};
};

const Setting& setting() {
  static const Setting made;
  return made;
}

std::string sealed(std::string_view input) {
  const auto [header, tensors] = cut_at(input, '\0');
  const auto bytes_of = [](u64 number) {
    return std::string(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const std::string file = bytes_of(header.size()).append(header).append(tensors);
  return file + bytes_of(hash_bytes(file));
}

std::string unsealed(const std::string& path) {
  std::string file = open_bytes(path)->read_all();
  u64 header_size = 0;
  file.copy(reinterpret_cast<char*>(&header_size), sizeof header_size);
  return file.substr(sizeof(u64), file.size() - 2 * sizeof(u64)).insert(header_size, 1, '\0');
}

void train_any(const TrainOptions& options, const TrainHooks& hooks = {}) {
  if (asks_for_ranking(options)) {
    Recommender::train(setting().source, options, hooks, setting().device);
  } else {
    train(setting().source, options, hooks, setting().device);
  }
}

/// Seeds that are trained afresh never fall behind the format.
void write_seeds(const std::string& corpus) {
  constexpr std::array kSeeds{
      R"({"target": "y", "model": "wide-deep", "hidden": [2]})",
      R"({"target": "y", "model": "fm"})",
      R"({"target": "y", "model": "dcn", "hidden": [2]})",
      R"({"target": "y", "model": "dlrm", "hidden": [2], "bottom": [2]})",
      R"({"target": "y", "hidden": [2], "cross": ["a*d.weekday"], "statistics": ["a", "a*n/4"],
          "in_range_only": ["d.month"], "ensemble": 2, "refit": true})",
      R"({"target": "y,n,t", "hidden": [2], "loss": ["n=quantile:0.1,0.9"]})",
      R"({"task": "ranking", "user": "a", "item": "y", "split_by": "d", "negatives": 2})"};
  for (size_t index = 0; index < kSeeds.size(); ++index) {
    TrainOptions options;
    options.merge_json(
        R"({"embedding_size": 2, "batch_size": 2, "epochs": 3, "max_steps": 3, "validation": 0.3})");
    options.merge_json(kSeeds.at(index));
    options.out = scratch_folder() + "/seed";
    options.checkpoint = options.out + ".checkpoint";
    train_any(options);
    const std::string seed = std::filesystem::path(corpus) / std::to_string(index);
    std::ofstream(seed) << unsealed(options.out);
    std::ofstream(seed + ".checkpoint") << unsealed(options.checkpoint);
  }
}

void begin_training(const TrainOptions& options) {
  TrainHooks hooks;
  hooks.progress = [](const TrainProgress&) -> bool { fail(ErrorCode::cancelled, "far enough"); };
  train_any(options, hooks);
}

/// A model that is accepted must be safe for every use, and a checkpoint to train from.
void read_model(std::string_view input) {
  const std::string path = scratch_file("model", input.starts_with('{') ? sealed(input) : input);
  if (input.find("weft-checkpoint") != std::string_view::npos) {
    begin_training(options_to_resume(path));
    return;
  }
  const std::string graph = scratch_folder() + "/graph.onnx";
  TrainOptions going_on;
  going_on.from = path;
  if (is_ranking_file(path)) {
    const Recommender model = Recommender::load(path, setting().device);
    model.to_json();
    model.evaluate(setting().source, {});
    export_onnx(model, graph, 2);
  } else {
    const Model model = Model::load(path, setting().device);
    to_json(model.description());
    model.evaluate(setting().source);
    Explainer(model, {.evaluations = 1}).explain(setting().source);
    export_onnx(model, graph);
  }
  begin_training(going_on);
}

}  // namespace weft::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (*count > 1 && std::filesystem::is_directory((*arguments)[1])) {
    weft::fuzz::write_seeds((*arguments)[1]);
  }
  return 0;
}

WEFT_FUZZ_TARGET(weft::fuzz::read_model)
