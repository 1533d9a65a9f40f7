#include <algorithm>

#include "weft/models/sweep/local_scheduler.h"
#include "weft/models/sweep/trial_runner.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

constexpr const char* kNotice = "plain launches are used";

/// Posts as a backend does.
struct NoticePoster : Device {
  static void post(Device& device) { (device.*&NoticePoster::post_notice)(kNotice); }
};

}  // namespace

TEST_CASE("training says a device's notice once") {
  const Shop shop(200);
  const auto device = open_device("cpu");
  std::vector<std::string> notes;
  train(shop.source, shop_options(R"({"ensemble": 2})"),
        {.note = [&](const std::string& line) { notes.push_back(line); },
         .started = [&] { NoticePoster::post(*device); }},
        device);
  CHECK(std::ranges::count(notes, kNotice) == 1);
}

TEST_CASE("a sweep says once what the devices of all its slots notice") {
  const Shop shop(200);
  std::vector<std::string> notes;
  const SweepHooks hooks{.note = [&](const std::string& line) { notes.push_back(line); }};
  const SweepOptions options{.train = shop_options(), .vary = {"lr=0.01,0.02"}};
  const TrialRunner runner(shop.source, options, hooks);
  Journal journal(shop.folder.path("journal"));
  LocalScheduler scheduler(runner.planned(), false, options, hooks, journal);
  for (Trial trial : runner.planned()) {
    const auto device = open_device("cpu");
    NoticePoster::post(*device);
    runner.train_folds(trial, Slot::alone_on(device), scheduler, [] { return false; });
  }
  CHECK(std::ranges::count(notes, kNotice) == 1);
}

TEST_CASE("predicting and scoring say a device's notice once") {
  const Shop shop(200);
  const Model model = shop.train();
  const auto predict = [&] {
    return model.predict(shop.source, {}, [](const EncodedChunk&, std::span<const double>) {})
        .notes;
  };
  NoticePoster::post(model.device());
  CHECK(std::ranges::count(predict(), kNotice) == 1);
  CHECK(std::ranges::count(predict(), kNotice) == 0);
  NoticePoster::post(model.device());
  CHECK(std::ranges::count(model.evaluate(shop.source).input.notes, kNotice) == 1);
}

}  // namespace weft::test
