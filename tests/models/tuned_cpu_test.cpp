// The CPU's forms that only large batches, long bags or bfloat16 reach.
#include "weft/backends/cpu/gemm.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// 1500 users, each in two rows of a batch, and bags of twelve tags.
std::string crowd_rows(u64 rows) {
  std::string text = "user,item,tags,price,bought,size,spent\n";
  for (u64 row = 0; row < rows; ++row) {
    std::string tags = "t";
    for (u64 tag = 1; tag < 12; ++tag) tags += fmt::format("|t{}", Random(row).bits(tag) % 50);
    text += fmt::format("u{},i{},{},{},{},0,0\n", row % 1500, row % 7, tags, row % 10, row % 7 % 2);
  }
  return text;
}

struct Crowd {
  Model train_on(const DeviceOptions& device, const std::string& json) const {
    TrainOptions options = shop_options(R"({"validation": 0, "min-count": 1, "batch-size": 3000,
        "epochs": 2, "optimizer": "sgd", "lr": 0.2, "dropout": 0, "average": 0})");
    options.merge_json(json);
    return train(source, options, {}, open_device("cpu", device));
  }

  TempDir folder;
  Source source{.paths = {folder.write("rows.csv", crowd_rows(3000))}};
};

constexpr const char* kWideLayers = R"({"embedding-size": 40, "hidden": [200, 128]})";

}  // namespace

TEST_CASE("a first layer in bands has the plain one's values, and the same bits on any threads") {
  const Crowd crowd;
  const Model model = crowd.train_on({.threads = 1}, kWideLayers);
  std::vector<double> banded = model.predict(crowd.source);
  CHECK((crowd.train_on({.threads = 3}, kWideLayers).predict(crowd.source) == banded));
  const std::vector<double> plain =
      model.predict(Source{.paths = {crowd.folder.write("few.csv", crowd_rows(20))}});
  banded.resize(plain.size());
  CHECK(largest_difference(banded, plain) < 1e-5);
}

TEST_CASE("long bags train as they do in the portable kernels") {
  const Crowd crowd;
  const auto tags_after = [&](bool portable, const std::string& json) {
    const std::vector<float> tags =
        crowd.train_on({.threads = 2, .portable_kernels = portable}, json).matrix("embedding.tags");
    return std::vector<double>(tags.begin(), tags.end());
  };
  const std::string json =
      R"({"model": "fm", "hidden": [], "batch-size": 1000, "epochs": 1, "lr": 2})";
  const std::vector<double> tuned = tags_after(false, json);
  const double moved =
      largest_difference(tuned, tags_after(false, R"({"model": "fm", "hidden": [], "lr": 1e-20})"));
  CHECK(largest_difference(tuned, tags_after(true, json)) < 1e-3 * moved);
}

TEST_CASE("the CPU trains in bf16 where it has the instructions, and refuses it elsewhere") {
  const DeviceOptions bf16{.threads = 1, .precision = Precision::bf16};
  if (!cpu::has_bf16()) {
    CHECK_FAILS_WITH(open_device("cpu", bf16), "has no bf16");
    return;
  }
  const Crowd crowd;
  const Model model = crowd.train_on(bf16, kWideLayers);
  CHECK(model.description().options.precision == Precision::bf16);
  const std::vector<double> rounded = model.predict(crowd.source);
  const double difference = largest_difference(
      rounded, crowd.train_on({.threads = 1}, kWideLayers).predict(crowd.source));
  CHECK(difference > 1e-6);
  CHECK(difference < 1e-2);
  CHECK((crowd.train_on({.threads = 3, .precision = Precision::bf16}, kWideLayers)
             .predict(crowd.source) == rounded));
}

}  // namespace weft::test
