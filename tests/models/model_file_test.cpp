#include "weft/data/read/dictionary.h"
#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const std::size_t at = text.find(from);
  REQUIRE(at != std::string::npos);
  return text.replace(at, from.size(), to);
}

}  // namespace

TEST_CASE("seeded models of every shape load as they were saved") {
  const Shop shop(200);
  const std::vector<std::string> names = architecture_names();
  const auto cpu = open_device("cpu");
  for (u64 seed = 0; seed < 28; ++seed) {
    const auto draw = [&](u64 index, u64 most) { return 1 + Random(seed).bits(index) % most; };
    const std::string json = fmt::format(
        R"({{"model": "{}", "embedding-size": {}, "hidden": [{}], "ensemble": {}, "epochs": 1,
             "number-pieces": {}, "min-count": {}, "cross": "user*item", "seed": {}}})",
        names[seed % names.size()], draw(0, 21), draw(1, 40), draw(2, 2), draw(3, 9) - 1,
        draw(4, 3), seed);
    INFO(json);
    const Model trained = shop.train(json);
    trained.save(shop.folder.path("first"));
    const Model loaded = Model::load(shop.folder.path("first"), cpu);
    loaded.save(shop.folder.path("second"));
    CHECK((read_file(shop.folder.path("first")) == read_file(shop.folder.path("second"))));
    CHECK((predictions_of(loaded, shop.source) == predictions_of(trained, shop.source)));
  }
}

TEST_CASE("a large model's tables stay in its file, which may be replaced or removed") {
  const Shop shop;
  const Model trained =
      shop.train(R"({"hash-buckets": "user=120001", "ensemble": 2, "epochs": 1})");
  const std::string path = shop.folder.path("large");
  trained.save(path);
  const std::string bytes = read_file(path);
  const auto is_mapped = [&] {
    return read_file("/proc/self/maps").find(path) != std::string::npos;
  };
  {
    const Model loaded = Model::load(path, open_device("cpu"));
    CHECK(is_mapped());
    CHECK(loaded.device().status().peak_allocated_bytes < bytes.size() / 10);
    loaded.save(path);
    CHECK((read_file(path) == bytes));
    std::filesystem::remove(path);
    CHECK((loaded.predict(shop.source) == trained.predict(shop.source)));
  }
  CHECK(!is_mapped());
}

TEST_CASE("any flipped bit and any truncation is an error that names the file") {
  const Shop shop;
  const std::string bytes = read_file(shop.save("model"));
  const Random draws(5);
  for (u64 trial = 0; trial < 300; ++trial) {
    std::string altered = bytes;
    const u64 at = draws.bits(trial) % bytes.size();
    altered[at] = static_cast<char>(altered[at] ^ 1 << trial % 8);
    INFO("at byte " << at);
    CHECK_FAILS_WITH(Model::describe(shop.folder.write("altered", altered)), "altered");
    CHECK_FAILS_WITH(Model::describe(shop.folder.write("short", bytes.substr(0, at))), "short");
  }
}

TEST_CASE("foreign and newer files are called what they are") {
  const Shop shop;
  const std::string bytes = read_file(shop.save("model"));
  const auto open = [&](const std::string& content) {
    Model::describe(shop.folder.write("other", content));
  };
  CHECK_FAILS_WITH(open(shop_rows(3)), "is not a Weft model");
  CHECK_FAILS_WITH(open(replaced(bytes, "weft-model", "some-model")), "not one that Weft saved");
  CHECK_FAILS_WITH(open(replaced(bytes, R"("format_version":"4")", R"("format_version":"9")")),
                   "use a newer Weft");
  CHECK_FAILS_WITH(open(bytes.substr(0, bytes.size() - 100)), "truncated");
  CHECK_FAILS_WITH(open(bytes + "x"), "after its last tensor");
}

TEST_CASE("a stored number that does not fit its field is damage, whatever the checksum says") {
  const Shop shop;
  const std::string bytes = read_file(shop.save("model"));
  for (const std::string number : {"-54", "5.4", "5e9"}) {
    // The same length, so that the header's size holds.
    std::string body = replaced(bytes.substr(0, bytes.size() - sizeof(u64)), R"(\"rows\":540}")",
                                R"(\"rows\":)" + number + "}\"");
    const u64 checksum = hash_bytes(body);
    body.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
    CHECK_FAILS_WITH(Model::describe(shop.folder.write("odd", body)), "not a whole number");
  }
}

TEST_CASE("a model predicts the same on every backend") {
  const Shop shop;
  const std::string path = shop.save("model");
  const auto expected = predictions_of(Model::load(path, open_device("cpu")), shop.source);
  for (const std::string backend : {"opencl", "cuda", "hip"}) {
    const auto device = open_or_skip(backend);
    if (!device) continue;
    CHECK(largest_difference(predictions_of(Model::load(path, device), shop.source), expected) <
          1e-5);
  }
}

}  // namespace weft::test
