#include <fstream>

#include "weft/models/onnx.h"
#include "weft/tests/models/runs.h"

namespace weft::test {

TEST_CASE("a mapped model that is written into gives errors, and one that is replaced goes on") {
  const Shop shop(200);
  const Model trained =
      shop.train(R"({"hash-buckets": "user=250000", "max-steps": 1, "validation": 0})");
  const std::string path = shop.folder.path("m");
  const auto load = [&] {
    trained.save(path);
    return Model::load(path, open_device("cpu"));
  };
  const std::vector<double> right = trained.predict(shop.source);
  const auto touch = [&] {
    std::filesystem::last_write_time(
        path, std::filesystem::last_write_time(path) + std::chrono::seconds(1));
  };

  const Model replaced = load();
  touch();
  CHECK((replaced.predict(shop.source) == right));
  const Model cut = load();
  std::filesystem::resize_file(path, 100);
  CHECK((replaced.predict(shop.source) == right));
  CHECK_FAILS_WITH(cut.predict(shop.source), "changed while it was in use");
  CHECK_FAILS_WITH(cut.save(shop.folder.path("copy")), "changed while it was in use");
  CHECK_FAILS_WITH(export_onnx(cut, shop.folder.path("copy")), "changed while it was in use");
  CHECK(!std::filesystem::exists(shop.folder.path("copy")));

  const Model altered = load();
  std::fstream(path, std::ios::in | std::ios::out).seekp(1 << 20) << "other weights";
  touch();
  CHECK_FAILS_WITH(altered.predict(shop.source), "changed while it was in use");
}

}  // namespace weft::test
