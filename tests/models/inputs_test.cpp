// Target statistics, refitting, splits and dates.
#include "weft/models/tuning/inputs.h"

#include <numbers>
#include <set>

#include "weft/data/encode/crosses.h"
#include "weft/data/encode/row_subsets.h"
#include "weft/data/encode/target_encodings.h"
#include "weft/models/sweep/folds.h"
#include "weft/models/tuning/column_checks.h"
#include "weft/models/tuning/input_search.h"
#include "weft/models/tuning/settings.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

using InputNames = std::vector<std::string>;

/// A file whose lines after the header come from `line(row, draw)`, with the target y.
struct MadeRows {
  MadeRows(const std::string& header, u64 rows,
           const std::function<std::string(u64, Random)>& line) {
    std::string text = header + "\n";
    for (u64 row = 0; row < rows; ++row) text += line(row, Random(rows).stream(row)) + "\n";
    source.paths = {folder.write("rows.csv", text)};
  }

  static TrainOptions options(const std::string& json) {
    TrainOptions options;
    options.merge_json(R"({"target": "y", "backend": "cpu", "threads": 1})");
    options.merge_json(json);
    return options;
  }
  TrainingData load(const std::string& json = "{}") const {
    return load_training_data(source, load_options(options(json)), *threads);
  }
  Model train(const std::string& json, const TrainHooks& hooks = {}) const {
    return weft::train(source, options(json), hooks);
  }

  TempDir folder;
  Source source;
  std::shared_ptr<Threads> threads = make_threads(1);
};

std::string noise_line(u64 /*row*/, Random draw) {
  return fmt::format("a{},b{},{}", draw.bits(0) % 400, draw.bits(1) % 3, draw.bits(2) % 2);
}

/// Each of 200 days has a level of its own, weekends are high, and `trend` is added for each day.
MadeRows daily_lines(u64 rows, u64 first_day, u64 days, double trend) {
  return {"when,shop,y", rows, [&](u64 row, Random draw) {
            const u64 day = first_day + row * days / rows;
            std::string when;
            // The first day is a Monday.
            append_date_text(when, 86400.0 * static_cast<double>(19723 + day));
            return fmt::format("{},s{},{}", when, draw.bits(0) % 5,
                               Random(2).symmetric(day, 2) + (day % 7 > 4 ? 3 : 0) +
                                   trend * static_cast<double>(day) + draw.symmetric(1, 0.2F));
          }};
}

TEST_CASE("a row's own target does not reach its statistics, and others' do") {
  // Rows 0 and 1 swap their targets, which leaves the prior as it is.
  const auto mean_inputs = [](u64 positive_row) {
    const MadeRows made("a,y", 300, [&](u64 row, Random draw) {
      return fmt::format("a{},{:d}", row % 10,
                         row < 2 ? row == positive_row : draw.bits(2) % 3 == 0);
    });
    TrainingData data = made.load(R"({"validation": 0})");
    Schema::State state = with_target_encodings(data, {"a"}, 0, *made.threads).schema.state();
    state.encodings[0].tallies = std::make_shared<Tallies>();
    state.encodings[0].knots = {{0, 100}, {0, 1}};
    data.schema = make_schema(state);
    const Dataset rows = with_target_encodings(data, {}, 0, *made.threads).train;
    std::vector<float> means;
    for (u64 row = 0; row < rows.rows; row += 10) means.push_back(rows.numbers[2 * row + 1]);
    CHECK(rows.numbers[0] == doctest::Approx(2 * 0.29 - 1));
    return means;
  };
  const std::vector<float> with = mean_inputs(0);
  const std::vector<float> without = mean_inputs(1);
  CHECK(with[0] == without[0]);
  CHECK(with != without);
}

TEST_CASE("a new id is not taken for one of the rarest") {
  // A tenth of the rows have an id of their own, and a target of 9.5.
  const MadeRows made("a,y", 2000, [](u64 row, Random) {
    return row % 10 == 0 ? fmt::format("once{},9.5", row) : fmt::format("a{},0.5", row % 100);
  });
  const Model model = made.train(
      R"({"statistics": "a", "task": "regression", "categorical": "a", "table-lr": 1e-9,
          "epochs": 10, "lr": 0.01, "validation": 0})");
  const Source rows{.paths = {made.folder.write("new.csv", "a\nnew\n")}};
  CHECK(model.schema().state().encodings[0].count_of_unknown == 19);
  CHECK(model.predict(rows)[0] < 5);
  // Programs look a column's line up by its name.
  const auto is_of_column = [](const std::string& line) { return line.starts_with("a: "); };
  CHECK(std::ranges::count_if(model.schema().describe(), is_of_column) == 1);
}

TEST_CASE("labels of pure noise give chance, on the training rows' inputs and on new rows") {
  const MadeRows made("a,b,y", 3000, noise_line);
  const MadeRows others("a,b,y", 3001, noise_line);
  double last_loss = 0;
  const Model model = made.train(
      R"({"statistics": "a,a*b", "model": "linear", "table-lr": 1e-9, "epochs": 5, "patience": 0})",
      {.progress = [&](const TrainProgress& progress) {
        last_loss = progress.train_loss;
        return true;
      }});
  CHECK(last_loss > 0.68);
  CHECK(std::abs(model.evaluate(others.source).metrics.auc.value() - 0.5) < 0.04);
  CHECK(find_statistics(made.load(), 16, *made.threads).empty());
}

TEST_CASE("the search finds ids with means, pairs with counts, and a fine grid") {
  const MadeRows made("a,b,c,x,z,y", 6000, [](u64, Random draw) {
    const u64 a = draw.bits(0) % 50;
    const bool is_common = draw.bits(1) % 2 == 0;
    const u64 b = draw.bits(2) % 60;
    const u64 c = is_common ? b * 7 % 60 : draw.bits(3) % 60;
    const float x = draw.uniform(4);
    const float z = x / 2 + draw.uniform(5) / 8;
    const auto cell = static_cast<u64>(x * 50) * 100 + static_cast<u64>(z * 50);
    return fmt::format("a{},b{},c{},{},{},{}", a, b, c, x, z,
                       Random(1).symmetric(a, 1) + (is_common ? 1 : 0) +
                           Random(2).symmetric(cell, 2) + draw.symmetric(6, 0.3F));
  });
  const InputNames found = find_statistics(made.load(), 16, *made.threads);
  const auto has = [&](const char* one, const char* other) {
    return std::ranges::count(found, one) + std::ranges::count(found, other) == 1;
  };
  CHECK(has("a", ""));
  CHECK(has("b*c", "c*b"));
  CHECK(has("x/64*z/64", "z/64*x/64"));
}

TEST_CASE("a model with statistics is saved whole, and takes rows encoded without them") {
  const Shop shop;
  const std::string json = R"({"statistics": "user,user*item,price/32*item"})";
  const Model model = shop.train(json);
  const std::vector<double> expected = predictions_of(model, shop.source);
  CHECK(predictions_of(Model::load(shop.save("m", json)), shop.source) == expected);
  const auto threads = make_threads(1);
  LoadOptions load = load_options(shop_options(R"({"validation": 0})"));
  load.schema = load_training_data(shop.source, load_options(shop_options()), *threads).schema;
  CHECK(model.predict(load_training_data(shop.source, load, *threads).train) == expected);
}

TEST_CASE("a refitted model has learnt from every row, and resumes to the same bytes") {
  const MadeRows made("id,b,y", 200, [](u64 row, Random) {
    return fmt::format("i{},b{},{}", row, row % 3, row % 2 == 0 ? 1.5 : -1.5);
  });
  const std::string json = R"({"categorical": "id", "task": "regression",
 "model": "linear", "table-lr": 1, "ensemble": 2,
                               "epochs": 3, "batch-size": 20, "refit": true, "average": 0,
                               "validation-folds": 0})";
  const Model model = made.train(json);
  CHECK(model.description().train_rows == 200);
  CHECK(model.description().members.size() == 2);
  CHECK(model.description().members[1].validation.rows == 20);
  const std::vector<double> predictions = predictions_of(model, made.source);
  for (u64 row = 0; row < 200; ++row) CHECK(predictions[row] * (row % 2 == 0 ? 1 : -1) > 0.3);

  TrainOptions options = MadeRows::options(json);
  options.checkpoint = made.folder.path("checkpoint");
  const TrainHooks stop{.progress = [](const TrainProgress& progress) {
    return !progress.refitting || progress.member < 2;
  }};
  CHECK_THROWS_AS(train(made.source, options, stop), Error);
  options.resume = options.checkpoint;
  CHECK(predictions_of(train(made.source, options), made.source) == predictions);
}

TEST_CASE("a refitted ensemble trains to the end of a level loss, and one network to its best") {
  const MadeRows made("a,y", 400, [](u64, Random draw) {
    return fmt::format("a{},{}", draw.bits(0) % 20, draw.bits(1) % 2);
  });
  // Steps so small and so noisy leave the loss level, with its least somewhere on the way.
  const auto member = [&](int ensemble, int seed) {
    const std::string json = fmt::format(
        R"({{"model": "linear", "lr": 1e-5, "table-lr": 1e-5, "epochs": 6, "patience": 0,
             "refit": true, "validation-folds": 0, "ensemble": {}, "seed": {}}})",
        ensemble, seed);
    return made.train(json).description().members[0];
  };
  u64 early_bests = 0;
  for (int seed = 0; seed < 6; ++seed) {
    const MemberSummary alone = member(1, seed);
    CHECK(alone.epochs == alone.best_epoch);
    CHECK(member(2, seed).epochs == 6);
    early_bests += alone.best_epoch < 6 ? 1 : 0;
  }
  CHECK(early_bests > 0);
}

TEST_CASE("folds hold out different rows, and train on all the others") {
  const MadeRows made("x,y", 203,
                      [](u64 row, Random) { return fmt::format("{},{}.5", row % 7, row); });
  const TrainingData data = made.load();
  std::set<float> held_out;
  for (u64 fold = 0; fold < 10; ++fold) {
    const TrainingData other = with_other_rows_held_out(data, fold);
    CHECK(other.train.rows == data.train.rows);
    std::set all(other.train.targets.begin(), other.train.targets.end());
    all.insert(other.validation.targets.begin(), other.validation.targets.end());
    CHECK(all.size() == 203);
    held_out.insert(other.validation.targets.begin(), other.validation.targets.end());
  }
  CHECK(held_out.size() == 200);
}

TEST_CASE("a fold's target encodings have the first's classes and scales, and its own rows") {
  const MadeRows made("a,b,y", 600, noise_line);
  const TrainingData data = made.load();
  const TrainingData first = with_target_encodings(data, {"a"}, 0, *made.threads);
  const TrainingData all =
      with_inputs_like(first.schema, with_all_rows_training(data), *made.threads);
  const Schema::State& state = all.schema.state();
  CHECK(state.encoding_classes == first.schema.state().encoding_classes);
  CHECK(state.encodings[0].knots == first.schema.state().encodings[0].knots);
  const std::vector<float>& sums = state.encodings[0].tallies->sums;
  float rows = 0;
  for (u64 key = 0; key < sums.size(); key += state.encoding_width()) rows += sums[key];
  CHECK(rows == doctest::Approx(600).epsilon(0.05));
}

TEST_CASE(
    "members validate on their own folds, to the same bytes on any threads and when resumed") {
  const MadeRows made("a,b,y", 600, noise_line);
  TrainOptions options = MadeRows::options(R"({"epochs": 3, "hidden": [8], "statistics": "a"})");
  const Model model = train(made.source, options);
  const std::vector<MemberSummary>& members = model.description().members;
  REQUIRE(members.size() == 6);
  CHECK(model.description().options.validation_folds == 3);
  CHECK(model.description().train_rows == 600);
  const std::vector<double> expected = predictions_of(model, made.source);
  options.threads = 4;
  CHECK(predictions_of(train(made.source, options), made.source) == expected);

  options.checkpoint = made.folder.path("checkpoint");
  for (const u64 member : {2, 5}) {
    const TrainHooks stop{.progress = [&](const TrainProgress& progress) {
      CHECK(progress.refitting == (progress.member > 3));
      return progress.member < member;
    }};
    CHECK_THROWS_AS(train(made.source, options, stop), Error);
    options.resume = options.checkpoint;
  }
  CHECK(predictions_of(train(made.source, options), made.source) == expected);
  CHECK(made.train(R"({"epochs": 1, "split-by": "a"})").description().options.validation_folds ==
        0);
}

TEST_CASE("a long tail gets its share of a number's range, and a wild value leaves the rest room") {
  const auto inputs = [](double wildest) {
    const MadeRows made("x,y", 1001, [&](u64 row, Random) {
      return fmt::format("{},{}.5",
                         row == 1000 ? wildest : 1000.0 / (1000.0 - static_cast<double>(row)), row);
    });
    const TrainingData data = made.load(R"({"validation": 0})");
    CHECK(std::ranges::is_sorted(data.train.numbers));
    return std::vector(data.train.numbers.begin(), data.train.numbers.end());
  };
  // By rank, the largest hundredth would have a hundredth of the range.
  CHECK(inputs(2000)[1000] - inputs(2000)[990] > 0.4);
  CHECK(inputs(1e30)[900] - inputs(1e30)[100] > 0.7);
}

TEST_CASE("a measurement embeds only its spikes, and an exact value that tells is target-encoded") {
  const MadeRows made("smooth,setting,y", 4000, [](u64, Random draw) {
    const u64 smooth = draw.bits(0) % 4 == 0 ? 0 : draw.bits(1) % 200;
    const u64 setting = draw.bits(2) % 300;
    return fmt::format(
        "{:.1f},{:.1f},{}", 0.3 * static_cast<double>(smooth), 0.3 * static_cast<double>(setting),
        static_cast<float>(smooth) / 100 + Random(1).symmetric(setting, 1) + draw.symmetric(3, 1));
  });
  const TrainingData data = made.load();
  REQUIRE(data.schema.state().tables.size() == 1);
  CHECK(data.schema.state().tables[0].values == std::vector{0.0F});
  CHECK(find_statistics(data, 20, *made.threads) == InputNames{"setting/1024"});
}

TEST_CASE(
    "quantiles of amounts of all sizes lie near each one's own, and are scored in its units") {
  const auto size_of = [](u64 row) { return std::pow(30.0, row % 4); };
  const MadeRows made("kind,y", 1200, [&](u64 row, Random draw) {
    return fmt::format("k{},{}", row % 4, size_of(row) * (1 + draw.symmetric(0, 0.5F)));
  });
  const Model model = made.train(R"({"loss": "quantile:0.2,0.8", "hidden": [16], "ensemble": 2})");
  const std::string path = made.folder.path("model");
  model.save(path);
  const std::vector<double> quantiles = Model::load(path, open_device("cpu")).predict(made.source);
  double pinball = 0;
  for (u64 row = 0; row < 1200; ++row) {
    const double value = size_of(row) * (1 + Random(1200).stream(row).symmetric(0, 0.5F));
    for (const u64 index : {0, 1}) {
      const double error = quantiles[2 * row + index] - value;
      pinball += (error > 0 ? (index == 0 ? 0.8 : 0.2) : (index == 0 ? -0.2 : -0.8)) * error / 2400;
    }
    if (row >= 4) continue;
    CHECK(quantiles[2 * row] / size_of(row) == doctest::Approx(0.7).epsilon(0.08));
    CHECK(quantiles[2 * row + 1] / size_of(row) == doctest::Approx(1.3).epsilon(0.08));
  }
  CHECK(model.evaluate(made.source).metrics.find("pinball").value() ==
        doctest::Approx(pinball).epsilon(1e-4));
}

TEST_CASE("many classes get no wide part, unless the user asks for one or for speed") {
  const MadeRows made("a,y", 90,
                      [](u64 row, Random) { return fmt::format("a{},class{}", row % 9, row % 3); });
  const auto model = [&](const char* json) {
    return made.train(json).description().architecture.name;
  };
  CHECK(model("{}") == "mlp");
  CHECK(model(R"({"preset": "fast"})") == "wide-deep");
  CHECK(model(R"({"preset": "standard", "model": "wide-deep", "epochs": 1})") == "wide-deep");
}

TEST_CASE("a regression gets a wide part for many ids, or for speed") {
  const auto model = [](u64 ids, const char* json) {
    const MadeRows made("a,y", 3600, [&](u64 row, Random draw) {
      return fmt::format("a{},{}", row % ids, draw.symmetric(0, 1));
    });
    return made.train(json).description().architecture.name;
  };
  const char* const brief = R"({"preset": "standard", "epochs": 1, "ensemble": 1})";
  CHECK(model(900, brief) == "mlp");
  CHECK(model(1200, brief) == "wide-deep");
  CHECK(model(900, R"({"preset": "fast", "epochs": 1})") == "wide-deep");
}

TEST_CASE("--split-by holds out the latest rows or whole groups, and so do folds") {
  const MadeRows made("day,user,x,y", 1000, [](u64, Random draw) {
    const u64 day = draw.bits(0) % 50;
    return fmt::format("{}.5,u{},{},{}.25", day, draw.bits(1) % 40, draw.bits(2) % 3, day);
  });
  const auto check_later = [](const TrainingData& data) {
    CHECK(std::ranges::max(data.train.targets) < std::ranges::min(data.validation.targets));
  };
  const TrainingData by_day = made.load(R"({"split-by": "day", "ignore": "day"})");
  check_later(by_day);
  CHECK(by_day.validation.rows == doctest::Approx(100).epsilon(0.2));
  CHECK(by_day.schema.needed_columns() == InputNames{"user", "x"});
  check_later(hold_out_fold(made.load(R"({"split-by": "day", "validation": 0})"), 1, 3, 0));

  const char* const only_users = R"("split-by": "user", "ignore": "day,x")";
  for (const TrainingData& data :
       {made.load(fmt::format("{{{}}}", only_users)),
        hold_out_fold(made.load(fmt::format(R"({{{}, "validation": 0}})", only_users)), 2, 4, 0)}) {
    REQUIRE(data.validation.rows > 0);
    CHECK(std::ranges::max(data.validation.ids) == Schema::kReservedRow);
  }
  CHECK_THROWS_WITH(made.load(R"({"split-by": "y"})"), doctest::Contains("it is the target"));
}

TEST_CASE("a date tells what it can inside its range, and no more outside it") {
  const MadeRows past = daily_lines(4000, 0, 200, 0);
  CHECK(passing_date_parts(past.load()) == InputNames{"when.time", "when.month", "when.day"});
  const InputNames with_trend = passing_date_parts(daily_lines(4000, 0, 200, 0.05).load());
  CHECK(std::ranges::count(with_trend, "when.time") == 0);

  const Model model =
      past.train(R"({"cross": "when.month*when.day", "hidden": [16], "epochs": 8})");
  // A day's own level has a deviation of 1.15.
  CHECK(model.evaluate(daily_lines(1000, 0, 200, 0).source).metrics.rmse < 0.5);
  const Evaluation later = model.evaluate(daily_lines(1000, 365, 200, 0).source);
  CHECK(later.metrics.rmse < 1.25);
  REQUIRE(later.input.notes.size() == 1);
  CHECK(
      later.input.notes[0].starts_with("in 1000 of 1000 rows, column 'when' is outside the "
                                       "training range, 2024-01-01 to 2024-07-18"));
}

TEST_CASE("after two years a forecast has the season and the latest level, and no day's noise") {
  const auto sales = [](u64 first, u64 days, float noise) {
    return MadeRows("when,shop,y", 6 * days, [=](u64 row, Random draw) {
      const u64 day = first + row / 6;
      const double years = static_cast<double>(day) / 365;
      std::string when;
      append_date_text(when, static_cast<std::int64_t>(19'000 + day), 0);
      return fmt::format("{},s{},{}", when, row % 6,
                         0.3 * years + std::sin(2 * std::numbers::pi * years) +
                             static_cast<double>(row % 6) / 3 +
                             noise * (Random(1).symmetric(day, 1) + draw.symmetric(0, 0.5F)));
    });
  };
  const Model model = sales(0, 730, 1).train(R"({"hidden": [32], "ensemble": 2, "epochs": 12})");
  CHECK(model.description().options.in_range_only == InputNames{"when.time"});
  // Without the season it would miss by 1, and the noise of the same days would add 0.4.
  CHECK(model.evaluate(sales(760, 90, 0).source).metrics.rmse.value() < 0.5);
}

TEST_CASE("date parts are chosen or ignored one by one") {
  const MadeRows made = daily_lines(300, 0, 200, 0);
  const auto parts = [&](const std::string& json) {
    InputNames names;
    for (const Crossable& one : crossables_of(made.load(json).schema.state()))
      names.push_back(one.name);
    return names;
  };
  CHECK(parts(R"({"date-parts": "when=weekday+time"})") ==
        InputNames{"when.weekday", "shop", "when"});
  CHECK(parts(R"({"ignore": "when.time,when.day"})") ==
        InputNames{"when.month", "when.weekday", "shop"});
  CHECK_THROWS_WITH(parts(R"({"date-parts": "year"})"), doctest::Contains("'year'"));
}

TEST_CASE("a column that gives the target away is named, and a merely useful one is not") {
  const MadeRows made("useful,refund,y", 1000, [](u64, Random draw) {
    const float value = draw.symmetric(0, 1);
    return fmt::format("{},{},{:d}", value + draw.symmetric(1, 0.5F),
                       value > 0 ? 5 + draw.uniform(2) : 0, value > 0);
  });
  const InputNames warnings = give_away_warnings(made.load(), *made.threads);
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].starts_with("warning: column 'refund' alone explains"));
}

}  // namespace
}  // namespace weft::test
