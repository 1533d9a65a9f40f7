// What keeps memory from growing with rows times classes.
#include <filesystem>
#include <set>

#include "weft/models/inference/importance.h"
#include "weft/models/inference/sorted_series.h"
#include "weft/models/store/vector_rows.h"
#include "weft/support/interrupt.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

Source rows_of_classes(const TempDir& folder, u64 rows, u64 classes, u64 ids) {
  std::string text = "y,id,tags,x\n";
  for (u64 row = 0; row < rows; ++row)
    text += fmt::format("k{},i{},t{}|t{},{}\n", row % classes, row % ids, row % 3, row % 7, row);
  return {.paths = {folder.write("rows.csv", text)}};
}

TrainOptions options_for_classes(const std::string& json = "{}") {
  TrainOptions options;
  options.merge_json(R"({"target": "y", "multi-valued": "tags", "numeric": "x", "validation": 0,
                         "preset": "fast", "hidden": 4, "batch-size": 8, "max-steps": 1,
                         "backend": "cpu"})");
  options.merge_json(json);
  return options;
}

}  // namespace

TEST_CASE("series that waited on disk together come back apart and sorted, in any order") {
  SortedSeries sorted(500);
  std::vector<std::vector<double>> expected(7);
  for (u32 series = 0; series < expected.size(); ++series) CHECK(sorted.add_series() == series);
  const Random draws(3);
  for (u64 row = 0; row < 23456; ++row) {
    const auto series = static_cast<u32>(draws.bits(row + 99999) % 6);
    sorted.add(series, expected[series].emplace_back(draws.bits(row) % 3000), 1);
  }
  for (const u32 series : {0, 1, 4, 4, 6, 2, 5, 3}) {
    std::vector<double> found;
    sorted.for_each_rising(series, [&](const auto& entry) { found.push_back(entry.value); });
    std::ranges::sort(expected[series]);
    CHECK((found == expected[series]));
  }
}

TEST_CASE("the report finds the leading columns in passes that grow with the log of their number") {
  std::vector<u64> passes;
  for (const u64 columns : {40, 320}) {
    const TempDir folder;
    std::string text = "y";
    for (u64 column = 0; column < columns; ++column) text += fmt::format(",v{}", column);
    for (u64 row = 0; row < 400; ++row) {
      const Random draws(row);
      text += fmt::format("\n{}", draws.bits(7) % 2 == 0 || draws.bits(33) % 2 == 0);
      for (u64 column = 0; column < columns; ++column)
        text += draws.bits(column) % 2 == 0 ? ",a" : ",b";
    }
    TrainOptions options;
    options.merge_json(R"({"target": "y", "model": "linear", "validation": 0, "epochs": 4,
                           "table-lr": 0.1, "backend": "cpu", "threads": 1})");
    const TrainingData data = load_training_data({.paths = {folder.write("rows.csv", text)}},
                                                 {options.columns}, *make_threads(1));
    const Model model = train(data, options, {}, nullptr);
    const auto count_pass = [&, &count = passes.emplace_back()] { return ++count > 0; };
    const InterruptScope scope(count_pass);
    const Importances found = leading_importances(model, data.train, 5, 1);
    CHECK(std::set{found.columns[0].column, found.columns[1].column} ==
          std::set<std::string>{"v7", "v33"});
  }
  CHECK(passes[1] < 2 * passes[0]);
}

TEST_CASE("scoring, explaining and saving stop when the caller has had enough") {
  const Shop shop(200);
  const Model model = shop.train(R"({"epochs": 1, "hidden": 2, "ensemble": 1})");
  const auto never = [] { return false; };
  const InterruptScope scope(never);
  CHECK_FAILS_WITH(model.evaluate(shop.source), "stopped");
  CHECK_FAILS_WITH(model.predict(shop.source), "stopped");
  CHECK_FAILS_WITH(Explainer(model).explain(shop.source), "stopped");
  CHECK_FAILS_WITH(model.save(shop.folder.path("m")), "stopped");
  CHECK(!std::filesystem::exists(shop.folder.path("m")));
}

TEST_CASE("many classes are predicted and scored a batch at a time") {
  constexpr u64 kRows = 3000;
  constexpr u64 kClasses = 1000;
  const TempDir folder;
  const Source source = rows_of_classes(folder, kRows, kClasses, 10);
  const Model model = train(source, options_for_classes());
  std::vector<double> whole;
  encode_chunks(source, model.schema(), {}, model.device().threads(),
                [&](const EncodedChunk& chunk) {
                  for (const double value : model.predict(chunk.data)) whole.push_back(value);
                });

  std::vector<double> batched;
  model.predict(source, {"x"}, [&](const EncodedChunk& batch, std::span<const double> values) {
    CHECK(values.size() <= u64{1} << 20);
    CHECK(batch.kept.at(0).size() == batch.data.rows);
    CHECK(batch.kept.at(0).at(0) == std::to_string(batched.size() / kClasses));
    batched.insert(batched.end(), values.begin(), values.end());
  });
  CHECK(largest_difference(batched, whole) < 1e-7);

  const std::vector<std::string>& classes = model.schema().classes();
  double loss = 0;
  for (u64 row = 0; row < kRows; ++row) {
    const auto label = std::ranges::find(classes, fmt::format("k{}", row % kClasses));
    loss -= std::log(whole[row * kClasses + (label - classes.begin())]) / kRows;
  }
  CHECK(model.evaluate(source).metrics.log_loss.value() == doctest::Approx(loss));
}

TEST_CASE("vectors read in pieces from a file are those of its model, in every precision") {
  const Shop shop(200);
  const Model trained =
      shop.train(R"({"embedding-size": "4,user=9000", "epochs": 1, "hidden": 2})");
  const std::string path = shop.folder.path("m");
  for (const Model& model :
       {trained, trained.quantized(ElementType::fp16), trained.quantized(ElementType::int8)}) {
    model.save(path);
    const Vectors whole = embeddings_of(model, "user");
    const VectorRows stored = VectorRows::of(path, "user");
    write_vectors(shop.folder.path("v.npy"), VectorFormat::npy, stored);
    const Vectors written = read_vectors(shop.folder.path("v.npy"));
    CHECK((written.ids == whole.ids));
    CHECK((written.values == whole.values));
    const std::vector<Neighbor> all = nearest_neighbors(whole, "u3", 1000);
    REQUIRE(all.size() + 1 == whole.ids.size());
    CHECK(std::ranges::is_sorted(all, std::greater(), &Neighbor::similarity));
    CHECK(std::ranges::equal(nearest_neighbors(stored, "u3", 5), std::span(all).first(5), {},
                             &Neighbor::id, &Neighbor::id));
  }
}

TEST_CASE("the default model has no weight for each id and class where those are too many") {
  const TempDir folder;
  const Source source = rows_of_classes(folder, 8400, 2000, 8400);
  const std::string lean = R"({"categorical": "id", "optimizer": "sgd", "average": 0})";
  const Model chosen = train(source, options_for_classes(lean));
  CHECK(chosen.description().architecture.name == "mlp");
  CHECK(chosen.description().options.model == "mlp");

  // Earlier releases made this checkpoint with no --model, and the same command resumes it.
  TrainOptions named = options_for_classes(lean);
  named.set("model", "wide-deep");
  named.checkpoint = folder.path("checkpoint");
  CHECK(train(source, named).description().architecture.name == "wide-deep");
  TrainOptions same = options_for_classes(lean);
  same.resume = named.checkpoint;
  CHECK(train(source, same).description().architecture.name == "wide-deep");

  const Source smaller = rows_of_classes(folder, 4000, 2000, 100);
  CHECK(train(smaller, options_for_classes()).description().architecture.name == "wide-deep");
}

}  // namespace weft::test
