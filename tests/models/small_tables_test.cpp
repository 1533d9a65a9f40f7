#include "weft/models/embeddings.h"
#include "weft/tests/models/runs.h"

namespace weft::test {

TEST_CASE("fp16 tables train like fp32, to the same bytes on any threads") {
  const Shop shop;
  const std::string wide =
      shop.save("fp32", R"({"table-precision": "fp32", "ensemble": 2, "lr": 0.004})");
  const std::string small =
      shop.save("fp16", R"({"table-precision": "fp16", "ensemble": 2, "lr": 0.004})");
  CHECK((
      read_file(small) ==
      read_file(shop.save(
          "threads", R"({"table-precision": "fp16", "ensemble": 2, "lr": 0.004, "threads": 3})"))));
  CHECK(read_file(wide).find("table-precision") == std::string::npos);
  const auto loss = [&](const std::string& path) {
    return Model::load(path, open_device("cpu")).evaluate(shop.source).metrics.objective();
  };
  CHECK(loss(small) != loss(wide));
  CHECK(loss(small) == doctest::Approx(loss(wide)).epsilon(0.005));
  CHECK_FAILS_WITH(shop.train(R"({"table-precision": "int8"})"), "weft quantize");
}

TEST_CASE("a quantized model predicts nearly alike from its file's own pages") {
  const Shop shop;
  const Model trained =
      shop.train(R"({"hash-buckets": "user=150001", "embedding-size": 31, "epochs": 1})");
  const std::vector<double> expected = trained.predict(shop.source);
  for (const ElementType type : {ElementType::fp16, ElementType::int8}) {
    INFO(to_string(type));
    const Model smaller = trained.quantized(type);
    const double difference = largest_difference(smaller.predict(shop.source), expected);
    CHECK(difference > 0);
    CHECK(difference < (type == ElementType::fp16 ? 1e-3 : 1e-2));
    // A row of one value would grow with a scale.
    CHECK(smaller.members()[0].tables[0].type() == type);
    CHECK(smaller.members()[0].tables[1].type() == ElementType::fp16);

    const std::string path = shop.folder.path("smaller");
    smaller.save(path);
    const std::string bytes = read_file(path);
    CHECK(bytes.size() <
          trained.network().weight_bytes() * (type == ElementType::fp16 ? 0.51 : 0.3));
    const Model loaded = Model::load(path, open_device("cpu"));
    CHECK(loaded.device().status().peak_allocated_bytes < bytes.size() / 10);
    CHECK((loaded.predict(shop.source) == smaller.predict(shop.source)));
    loaded.save(path);
    CHECK((read_file(path) == bytes));
    const std::vector<float> vectors = embeddings_of(loaded, "item").values;
    const std::vector<float> exact = embeddings_of(trained, "item").values;
    CHECK(largest_difference({vectors.begin(), vectors.end()}, {exact.begin(), exact.end()}) <
          0.005);
  }
}

TEST_CASE("a value beyond fp16 is an error that names its table") {
  const Shop shop;
  const std::string start = fmt::format(
      R"("init-embeddings": "item={}", "embedding-size": "5,item=2", "epochs": 1, "model": "mlp")",
      shop.folder.write("items.txt", "i2 70000 1\n"));
  const Model trained = shop.train("{" + start + "}");
  CHECK_FAILS_WITH(trained.quantized(ElementType::fp16),
                   "table 'embedding.item' has a value that fp16");
  CHECK_FAILS_WITH(shop.train("{" + start + R"(, "table-precision": "fp16"})"),
                   "table 'embedding.item' from");
  CHECK_FAILS_WITH(
      shop.save(
          "never",
          R"({"table-precision": "fp16", "model": "linear", "table-optimizer": "adagrad", "table-lr": 1e5})"),
      "table 'wide.user' has a value beyond");
  CHECK(!std::filesystem::exists(shop.folder.path("never")));
}

}  // namespace weft::test
