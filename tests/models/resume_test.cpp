#include "weft/support/json.h"
#include "weft/support/text.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

/// A run with a log, in a folder of its own.
struct LoggedRun {
  void train(const std::string& json, int stop_at_epoch = 0, bool resumes = false) const {
    TrainOptions options = shop_options(json);
    options.out = shop.folder.path("m");
    options.log = shop.folder.path("log");
    if (resumes) options.resume = checkpoint();
    weft::train(shop.source, options, {.progress = [&](const TrainProgress& progress) {
                  return !progress.finished || --stop_at_epoch != 0;
                }});
  }
  void resume(const std::string& json, int stop_at_epoch = 0) const {
    train(json, stop_at_epoch, true);
  }
  std::string checkpoint() const { return shop.folder.path("m.checkpoint"); }

  /// Each file's bytes, but for the times in the log.
  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> all;
    for (const auto& entry : std::filesystem::directory_iterator(shop.folder.path()))
      all[entry.path().filename()] = read_file(entry.path());
    for (const std::string& line : split_text(std::exchange(all["log"], ""), "\n")) {
      if (line.empty()) continue;
      auto epoch = nlohmann::json::parse(line);
      epoch["seconds"] = epoch["samples_per_second"] = 0;
      all["log"] += epoch.dump();
    }
    return all;
  }

  bool left_as_unbroken(const std::string& json) const {
    const LoggedRun whole;
    whole.train(json);
    return files() == whole.files();
  }

  Shop shop{200};
};

}  // namespace

TEST_CASE("a run that --max-steps ended goes on to the files of an unbroken one") {
  for (const int members : {1, 3}) {
    const auto json = [&](int steps) {
      return fmt::format(R"({{"ensemble": {}, "max-steps": {}}})", members, steps);
    };
    const LoggedRun run;
    run.train(json(8));
    CHECK(options_to_resume(run.checkpoint()).max_steps == 0);
    for (const int steps : {8, 15, 0}) {
      INFO(members << " members, to step " << steps);
      run.resume(json(steps));
      CHECK(run.left_as_unbroken(json(steps)));
    }
  }
}

TEST_CASE("a run that is stopped after any epoch leaves the files of an unbroken one") {
  for (const std::string json :
       {R"({"ensemble": 2, "epochs": 3})", R"({"ensemble": 2, "max-steps": 14})",
        R"({"ensemble": 2, "epochs": 2, "checkpoint-every": 5})"}) {
    for (int epoch = 1; epoch <= 4; ++epoch) {
      INFO(json << " after epoch " << epoch);
      const LoggedRun run;
      CHECK_FAILS_WITH(run.train(json, epoch), "--resume");
      CHECK(options_to_resume(run.checkpoint()).max_steps == shop_options(json).max_steps);
      run.resume(json);
      CHECK(run.left_as_unbroken(json));
    }
  }
}

TEST_CASE("the epochs that a crash logged after its checkpoint are logged once") {
  const LoggedRun run;
  CHECK_FAILS_WITH(run.train("{}", 1), "--resume");
  const std::string early = read_file(run.checkpoint());
  CHECK_FAILS_WITH(run.resume("{}", 2), "--resume");
  run.shop.folder.write("m.checkpoint", early);
  run.shop.folder.write("log", read_file(run.shop.folder.path("log")) + R"({"member":1,"ep)");
  run.resume("{}");
  CHECK(run.left_as_unbroken("{}"));
}

TEST_CASE("a resume is refused where an unbroken run would have gone another way") {
  const LoggedRun run;
  CHECK_FAILS_WITH(run.resume("{}"), "there is no checkpoint");
  CHECK_FAILS_WITH(run.train(R"({"schedule": "cosine"})", 3), "--resume");
  const auto with = [](const char* option) {
    return fmt::format(R"({{"schedule": "cosine", {}}})", option);
  };
  CHECK_FAILS_WITH(run.resume(with(R"("max-steps": 5)")), "past --max-steps 5");
  CHECK_FAILS_WITH(run.resume(with(R"("epochs": 2)")), "past --epochs 2");
  CHECK_FAILS_WITH(run.resume(with(R"("epochs": 9)")), "has fallen towards --epochs 4");
  CHECK_FAILS_WITH(run.resume(with(R"("patience": 1)")), "might have ended it sooner");
}

}  // namespace weft::test
