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
                              "a,n,t,y\np,1,u|v,x\nq,2,v,y\np,3,,z\nq,,u,x\np,5,u,y\nq,6,v,z\n")}};
  TrainingData data =
      load_training_data(source, {.columns = {"y"}, .validation_fraction = 0.3}, device->threads());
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

/// Seeds that are trained afresh never fall behind the format.
void write_seeds(const std::string& corpus) {
  for (const std::string model : {"wide-deep", "fm", "dcn", "dlrm"}) {
    TrainOptions options;
    options.merge_json(R"({"embedding_size": 2, "batch_size": 2, "epochs": 3, "max_steps": 3})");
    options.model = model;
    if (model != "fm") options.hidden = {2};
    if (model == "dlrm") options.bottom = {2};
    options.out = scratch_folder() + "/seed";
    options.checkpoint = options.out + ".checkpoint";
    train(setting().data, options, {}, setting().device);
    const std::string seed = std::filesystem::path(corpus) / model;
    std::ofstream(seed) << unsealed(options.out);
    std::ofstream(seed + ".checkpoint") << unsealed(options.checkpoint);
  }
}

/// A model that is accepted must be safe to predict with, and a checkpoint to train from.
void read_model(std::string_view input) {
  const std::string path = scratch_file("model", input.starts_with('{') ? sealed(input) : input);
  if (input.find("weft-checkpoint") == std::string_view::npos) {
    const Model model = Model::load(path, setting().device);
    to_json(model.description());
    model.evaluate(setting().source);
    return;
  }
  TrainHooks hooks;
  hooks.progress = [](const TrainProgress&) -> bool { fail(ErrorCode::cancelled, "far enough"); };
  train(setting().data, options_to_resume(path), hooks, setting().device);
}

}  // namespace weft::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (*count > 1 && std::filesystem::is_directory((*arguments)[1])) {
    weft::fuzz::write_seeds((*arguments)[1]);
  }
  return 0;
}

WEFT_FUZZ_TARGET(weft::fuzz::read_model)
