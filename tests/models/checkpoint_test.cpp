#include <sys/resource.h>

#include <csignal>

#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// Stops a run at the end of its `epochs`th epoch.
TrainHooks stop_after(int epochs) {
  return {.progress = [epochs](const TrainProgress& progress) mutable {
    return !progress.finished || --epochs > 0;
  }};
}

std::string resume(const Shop& shop, const std::string& name, const std::string& backend = "cpu") {
  TrainOptions options = options_to_resume(shop.folder.path(name + ".checkpoint"));
  options.out = shop.folder.path(name);
  options.backend = backend;
  train(shop.source, options);
  return options.out;
}

}  // namespace

TEST_CASE("stopping at any step and resuming gives the same bytes") {
  const Shop shop;
  using Choice = std::pair<std::string, std::string>;
  for (const Choice& choice : {Choice{"sgd", "fp32"},
                               {"rowwise-adagrad", "fp32"},
                               {"adam", "fp32"},
                               {"ftrl", "fp32"},
                               {"adagrad", "fp16"}}) {
    const std::string& optimizer = choice.first;
    const std::string common = fmt::format(R"("optimizer": "{}", "schedule": "cosine", "warmup": 9,
        "average": 1, "dropout": 0.2, "id-dropout": 2, "ensemble": 1, "table-precision": "{}")",
                                           optimizer, choice.second);
    const std::string whole = read_file(shop.save("whole", "{" + common + "}"));
    for (const int steps : {1, 17, 40}) {
      INFO(optimizer << " after " << steps);
      const std::string part = fmt::format(R"({{{}, "max-steps": {}}})", common, steps);
      CHECK((read_file(shop.save("parts", part)) != whole));
      CHECK((read_file(resume(shop, "parts")) == whole));
    }
  }
}

TEST_CASE("an interrupted ensemble resumes in its second member") {
  const Shop shop;
  const std::string json = R"({"ensemble": 3, "patience": 0})";
  CHECK_FAILS_WITH(shop.save("parts", json, stop_after(6)), "--resume");
  CHECK(!std::filesystem::exists(shop.folder.path("parts")));
  CHECK((read_file(resume(shop, "parts")) == read_file(shop.save("whole", json))));
  CHECK(!std::filesystem::exists(shop.folder.path("parts.checkpoint")));
}

TEST_CASE("a checkpoint resumes on another backend") {
  const Shop shop;
  if (!open_or_skip("opencl")) return;
  CHECK_FAILS_WITH(shop.save("parts", "{}", stop_after(2)), "--resume");
  const Model moved = Model::load(resume(shop, "parts", "opencl"), open_device("cpu"));
  CHECK(largest_difference(predictions_of(moved, shop.source),
                           predictions_of(shop.train(), shop.source)) < 1e-3);
}

TEST_CASE("a checkpoint refuses other rows and other options") {
  const Shop shop;
  CHECK_FAILS_WITH(shop.save("parts", "{}", stop_after(1)), "--resume");
  TrainOptions options = options_to_resume(shop.folder.path("parts.checkpoint"));
  options.backend = "cpu";
  CHECK_FAILS_WITH(train(Shop(601).source, options), "not those it was made with");
  options.set("dropout", "0.45");
  CHECK_FAILS_WITH(train(shop.source, options), "dropout");
  CHECK_FAILS_WITH(Model::load(options.resume), "is a checkpoint");
}

TEST_CASE("a disk that fills up leaves the previous model whole") {
  const Shop shop;
  const std::string path = shop.save("model");
  const std::string before = read_file(path);
  const Model next = shop.train(R"({"seed": 1})");

  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit small{before.size() / 2, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string message = error_of([&] { next.save(path); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK_CONTAINS(message, path);
  CHECK((read_file(path) == before));
  CHECK(std::distance(std::filesystem::directory_iterator(shop.folder.path()), {}) == 2);
}

TEST_CASE("a refused resume names what changed, and nothing else") {
  const Shop shop;
  CHECK_FAILS_WITH(shop.save("parts", "{}", stop_after(1)), "--resume");
  const std::string path = shop.folder.path("parts.checkpoint");
  const auto refusal = [&](const std::string& json, const Source& source) {
    TrainOptions options = shop_options(json);
    options.resume = path;
    const std::string message = error_of([&] { train(source, options); });
    return message.substr(message.find(": ") + 2);
  };
  // An option that the checkpoint lacks, and one that other defaults follow.
  CHECK(refusal(R"({"freeze": "user"})", shop.source) ==
        R"(it was made with no --freeze, and this run has --freeze ["user"])");
  CHECK(refusal(R"({"batch-size": 16})", shop.source) ==
        "it was made with --batch-size 32, and this run has --batch-size 16");
  // The default weight decay follows the number of rows.
  const std::string other_rows =
      "the rows, or the options that encode and split them, are not those it was made with";
  CHECK(refusal("{}", Shop(900).source) == other_rows);
  CHECK(refusal(R"({"validation": 0.5})", shop.source) ==
        other_rows +
            R"(; it was made with --validation "0.1", and this run has --validation "0.5")");

  CHECK_FAILS_WITH(shop.save("parts", R"({"freeze": "user"})", stop_after(1)), "--resume");
  // As in the command, what is left out is the checkpoint's.
  const Model resumed = shop.train(fmt::format(R"({{"resume": "{}"}})", path));
  CHECK(resumed.description().options.freeze == std::vector<std::string>{"user"});
}

}  // namespace weft::test
