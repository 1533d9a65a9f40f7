#include <weft.h>

#include <array>
#include <cmath>
#include <numeric>
#include <thread>
#include <utility>

#include "weft/tests/models/runs.h"

namespace weft::test {
namespace {

template <class Handle, void (*release)(Handle*)>
struct Owned {
  Owned() = default;
  Owned(Owned&& other) noexcept : handle(std::exchange(other.handle, nullptr)) {}
  ~Owned() { release(handle); }
  operator Handle*() const { return handle; }
  Handle* operator->() const { return handle; }

  Handle* handle = nullptr;
};

using CData = Owned<weft_data, weft_data_free>;
using CModel = Owned<weft_model, weft_model_free>;
using COptions = Owned<weft_options, weft_options_free>;

void succeeds(weft_status status) {
  INFO(std::string(weft_last_error()));
  REQUIRE(status == WEFT_OK);
}

void fails(weft_status status, weft_status expected, const char* reason) {
  CHECK(status == expected);
  CHECK_CONTAINS(weft_last_error(), reason);
}

CData empty_data() {
  CData data;
  succeeds(weft_data_create(&data.handle));
  return data;
}

CData file_data(const std::string& path) {
  CData data = empty_data();
  succeeds(weft_data_add_file(data, path.c_str()));
  return data;
}

/// Empty if it fails.
std::vector<double> predicted(const weft_model* model, const weft_data* data) {
  Owned<weft_predictions, weft_predictions_free> result;
  if (weft_predict(model, data, &result.handle) != WEFT_OK) return {};
  return {result->values, result->values + result->rows * result->width};
}

struct CShop : Shop {
  CShop() {
    succeeds(weft_options_create(&options.handle));
    succeeds(weft_options_set_json(options, shop_options().to_json().c_str()));
    succeeds(weft_options_set(options, "backend", "cpu"));
    succeeds(weft_options_set(options, "threads", "1"));
  }

  weft_status run(const weft_callbacks* callbacks = nullptr, const weft_data* held_out = nullptr) {
    weft_model_free(model);
    return weft_train(data, held_out, options, callbacks, nullptr, &model.handle);
  }

  CData data = file_data(source.paths[0]);
  COptions options;
  CModel model;
};

}  // namespace

TEST_CASE("C reads text and vectors in strings as a file has them") {
  std::string rows = "review,vector,y\n";
  for (int row = 0; row < 60; ++row)
    rows += fmt::format("n{} is {},{}.5|0.25,{}\n", row, row % 2 == 0 ? "bad" : "好", row, row % 2);
  const TempDir folder;
  const Source source{{folder.write("rows.csv", rows)}};
  TrainOptions options;
  options.merge_json(R"({"target": "y", "ensemble": 1, "epochs": 3, "backend": "cpu"})");
  options.out = folder.path("model");
  std::vector<double> expected = predictions_of(train(source, options), source);
  expected.resize(4);

  CModel model;
  succeeds(weft_model_load(options.out.c_str(), nullptr, &model.handle));
  const std::array reviews{"N0 is BAD", "n1 is 好"};
  const std::array vectors{"[0.5, 0.25]", "1.5|0.25"};
  const CData data = empty_data();
  succeeds(weft_data_add_strings(data, "review", reviews.data(), 2));
  succeeds(weft_data_add_strings(data, "vector", vectors.data(), 2));
  CHECK(largest_difference(predicted(model, data), expected) < 1e-6);
}

TEST_CASE("C names, decides, scores and explains several targets") {
  CShop shop;
  succeeds(weft_options_set_json(shop.options, R"({"target": "spent,bought", "ignore": "size",
      "loss": "spent=quantile:0.1,0.9", "positive": "no"})"));
  succeeds(shop.run());
  const weft_model_info& info = *weft_model_get_info(shop.model);
  REQUIRE((info.target_count == 2 && info.value_count == 4));
  CHECK(info.targets[1]->first_value == 2);
  CHECK(std::string(info.targets[1]->task) == "binary");
  CHECK(std::string(info.value_names[3]) == "bought.p_no");

  Owned<weft_predictions, weft_predictions_free> result;
  succeeds(weft_predict(shop.model, shop.data, &result.handle));
  Owned<weft_labels, weft_labels_free> labels;
  fails(weft_decide(shop.model, result, 0, nullptr, &labels.handle), WEFT_INVALID_ARGUMENT,
        "no classes");
  const weft_predictions hollow{sizeof hollow, result->rows, result->width, nullptr};
  fails(weft_decide(shop.model, &hollow, 1, nullptr, &labels.handle), WEFT_INVALID_ARGUMENT,
        "`predictions->values` is NULL");
  succeeds(weft_decide(shop.model, result, 1, "0.2", &labels.handle));
  Owned<weft_explanation, weft_explanation_free> why;
  succeeds(weft_explain(shop.model, shop.data, nullptr, 0, &why.handle));
  REQUIRE((why->rows == 600 && why->width == 4 && why->column_count == 4));
  for (u64 value = 3; value < 100; value += 4) {
    CHECK((labels->labels[value / 4] == std::string("no")) == (result->values[value] >= 0.2));
    const double* const shares = why->shares + 4 * value;
    CHECK(std::accumulate(shares, shares + 4, why->base[3]) ==
          doctest::Approx(result->values[value]));
  }

  Owned<weft_evaluation, weft_evaluation_free> scores;
  succeeds(weft_evaluate_fully(shop.model, shop.data, "item", nullptr, &scores.handle));
  CHECK(std::string(scores->names[0]) == "loss");
  CHECK(scores->values[0] < scores->baseline[0]);
  CHECK_CONTAINS(scores->json, R"("groups":[{"value":"i0")");
  Owned<weft_importances, weft_importances_free> found;
  succeeds(weft_importance(shop.model, shop.data, 0, 0, 0, &found.handle));
  REQUIRE(found->count == 4);
  CHECK(found->importance[0] > found->importance[3] + found->spread[0]);
}

TEST_CASE("C trains, saves, loads and scores the same model as C++") {
  CShop shop;
  succeeds(shop.run());
  const Model expected = shop.train();
  CHECK(predicted(shop.model, shop.data) == expected.predict(shop.source));

  const std::string path = shop.folder.path("model");
  succeeds(weft_model_save(shop.model, path.c_str()));
  CModel loaded;
  {
    Owned<weft_device, weft_device_free> device;
    succeeds(weft_device_open("CPU", 1, &device.handle));
    CHECK(std::string(weft_device_get_info(device)->id) == "cpu:0");
    succeeds(weft_model_load(path.c_str(), device, &loaded.handle));
  }
  CHECK(predicted(loaded, shop.data) == expected.predict(shop.source));

  const weft_model_info& info = *weft_model_get_info(loaded);
  CHECK(std::string(info.target) == "bought");
  CHECK(std::vector<std::string>(info.classes, info.classes + info.class_count) ==
        std::vector<std::string>{"no", "yes"});
  CHECK(std::vector<std::string>(info.columns, info.columns + info.column_count) ==
        std::vector<std::string>{"user", "item", "tags", "price"});

  weft_metrics metrics{.struct_size = sizeof metrics};
  succeeds(weft_evaluate(loaded, shop.data, &metrics));
  CHECK(metrics.rows == 600);
  CHECK(metrics.auc == expected.evaluate(shop.source).metrics.auc);
  CHECK(std::isnan(metrics.rmse));

  Owned<weft_embeddings, weft_embeddings_free> items;
  succeeds(weft_model_embeddings(loaded, "item", &items.handle));
  REQUIRE((items->rows == 9 && items->width == 5));
  const u64 row = expected.schema().row_of(1, items->ids[8]).value_or(0);
  CHECK(items->values[8 * 5 + 4] == expected.matrix("embedding.item")[row * 5 + 4]);

  succeeds(weft_model_export_onnx(loaded, shop.folder.path("model.onnx").c_str()));
  CHECK_CONTAINS(read_file(shop.folder.path("model.onnx")), "member0.embedding.item");

  CModel smaller;
  CHECK(weft_model_quantize(loaded, "int4", &smaller.handle) != WEFT_OK);
  succeeds(weft_model_quantize(loaded, "int8", &smaller.handle));
  CHECK_CONTAINS(weft_model_get_info(smaller)->json, R"("table_precision": "int8")");
}

TEST_CASE("arrays give what the same cells in a file give, with 64-bit ids intact") {
  CShop shop;
  const std::string text =
      "n,tags,x,w,bought\n9007199254740993,a|b,1.5,0.1,yes\n"
      "9007199254740992,,,0.2,no\n9007199254740993,b,-2,0.7,no\n";
  const CData file = file_data(shop.folder.write("small.csv", text));
  const CData arrays = empty_data();
  const std::int64_t ids[] = {9007199254740993, 9007199254740992, 9007199254740993};
  const char* const tags[] = {"a|b", nullptr, "b"};
  const double x[] = {1.5, NAN, -2};
  const float w[] = {0.1F, 0.2F, 0.7F};
  const char* const bought[] = {"yes", "no", "no"};
  succeeds(weft_data_add_integers(arrays, "n", ids, 3));
  succeeds(weft_data_add_strings(arrays, "tags", tags, 3));
  succeeds(weft_data_add_doubles(arrays, "x", x, 3));
  succeeds(weft_data_add_floats(arrays, "w", w, 3));
  succeeds(weft_data_add_strings(arrays, "bought", bought, 3));
  succeeds(weft_options_set_json(shop.options, R"({"ignore": [], "validation": 0})"));
  CModel from_file;
  CModel from_arrays;
  succeeds(weft_train(file, nullptr, shop.options, nullptr, nullptr, &from_file.handle));
  succeeds(weft_train(arrays, nullptr, shop.options, nullptr, nullptr, &from_arrays.handle));
  REQUIRE(predicted(from_arrays, arrays).size() == 6);
  CHECK(predicted(from_arrays, arrays) == predicted(from_file, file));
  CHECK_CONTAINS(weft_model_get_info(from_arrays)->json, "n: categorical, 2 ids");

  succeeds(weft_data_add_doubles(arrays, "short", x, 2));
  CHECK(predicted(from_arrays, arrays).empty());
  CHECK_CONTAINS(weft_last_error(), "'short' has 2 rows");
  fails(weft_data_add_file(arrays, "rows.csv"), WEFT_INVALID_ARGUMENT, "either files or columns");
}

TEST_CASE("a row alone gets what it gets among others, or the same refusal") {
  CShop shop;
  succeeds(shop.run());
  const char* const users[] = {"u3", " u4 ", nullptr, "NA", "new", "\xff"};
  const char* const tags[] = {"t1|t3", "", "t0", nullptr, "t9|t2", "t1"};
  const std::int64_t items[] = {1, 2, 3, 4, 5, 6};
  const float prices[] = {0.1F, 7, NAN, -1e30F, INFINITY, 2};
  const char* const worded_prices[] = {"0.1", "1,5", "dear", "", "7 ", "2"};
  for (const bool worded : {false, true}) {
    for (std::size_t row = 0; row < std::size(users); ++row) {
      const auto copies = [&](std::size_t count) {
        const CData data = empty_data();
        const auto add = [&](auto adder, const char* name, auto value) {
          succeeds(adder(data, name, std::vector(count, value).data(), count));
        };
        add(weft_data_add_strings, "tags", tags[row]);
        add(weft_data_add_strings, "user", users[row]);
        add(weft_data_add_integers, "item", items[row]);
        worded ? add(weft_data_add_strings, "price", worded_prices[row])
               : add(weft_data_add_floats, "price", prices[row]);
        return predicted(shop.model, data);
      };
      INFO(row, " ", worded);
      const std::vector<double> alone = copies(1);
      const std::vector<double> both = copies(2);
      REQUIRE(2 * alone.size() == both.size());
      CHECK((row > 0 || !alone.empty()));
      for (std::size_t i = 0; i < alone.size(); ++i)
        CHECK(alone[i] == doctest::Approx(both[i]).epsilon(1e-6));
    }
  }
}

TEST_CASE("callbacks hear notes and progress, and can cancel") {
  struct Heard {
    std::string notes;
    std::vector<u64> validated_rows;
  } heard;
  const weft_callbacks callbacks{
      .struct_size = sizeof callbacks,
      .user = &heard,
      .progress =
          [](const weft_progress* progress, void* user) {
            if (progress->validation == nullptr) return 0;
            static_cast<Heard*>(user)->validated_rows.push_back(progress->validation->rows);
            return progress->epoch == 2 ? 1 : 0;
          },
      .note = [](const char* line, void* user) { static_cast<Heard*>(user)->notes += line; }};
  CShop shop;
  const CData held_out = file_data(shop.folder.write("other.csv", shop_rows(77, 2)));
  fails(shop.run(&callbacks, held_out), WEFT_CANCELLED, "stopped after step");
  CHECK(shop.model.handle == nullptr);
  CHECK(heard.validated_rows == std::vector<u64>{77, 77});
  CHECK_CONTAINS(heard.notes, "600 rows for training");

  const weft_callbacks throwing{.struct_size = sizeof throwing,
                                .note = [](const char*, void*) { throw 1; }};
  fails(shop.run(&throwing), WEFT_INTERNAL_ERROR, "unknown type");
}

TEST_CASE("reading can be cancelled") {
  const TrainHooks hooks{.reading = [] { return false; }};
  CHECK_FAILS_WITH(Shop().train("{}", hooks), "was stopped");
}

TEST_CASE("structs from a later version work as far as this one knows them") {
  CShop shop;
  struct {
    weft_callbacks known;
    u64 added;
  } callbacks{{.struct_size = sizeof callbacks}, 1};
  fails(shop.run(&callbacks.known), WEFT_UNAVAILABLE, "does not have");
  callbacks.known.struct_size = 0;
  fails(shop.run(&callbacks.known), WEFT_INVALID_ARGUMENT, "struct_size is 0");
  callbacks = {{.struct_size = sizeof callbacks}, 0};
  succeeds(shop.run(&callbacks.known));

  struct {
    weft_metrics known;
    u64 added;
  } metrics{{.struct_size = sizeof metrics}, 7};
  succeeds(weft_evaluate(shop.model, shop.data, &metrics.known));
  CHECK(metrics.known.struct_size == sizeof(weft_metrics));
  CHECK(metrics.added == 7);
}

TEST_CASE("each failure is a status with a message") {
  CShop shop;
  CModel model;
  weft_device* device = nullptr;
  fails(weft_model_load(shop.folder.path("none").c_str(), nullptr, &model.handle), WEFT_IO_ERROR,
        "none");
  fails(weft_model_load(shop.source.paths[0].c_str(), nullptr, &model.handle), WEFT_BAD_INPUT,
        "rows.csv");
  fails(weft_model_load(nullptr, nullptr, &model.handle), WEFT_INVALID_ARGUMENT, "`path` is NULL");
  fails(weft_model_load("a", nullptr, nullptr), WEFT_INVALID_ARGUMENT, "`model` is NULL");
  fails(weft_model_save(nullptr, "a"), WEFT_INVALID_ARGUMENT, "`model` is NULL");
  fails(weft_device_open("cpu:9", 0, &device), WEFT_UNAVAILABLE, "cpu:9");
  fails(weft_options_set(shop.options, "epocs", "1"), WEFT_INVALID_ARGUMENT, "epocs");
  fails(weft_data_set(shop.data, "epochs", "1"), WEFT_INVALID_ARGUMENT, "weft_options_set");
  fails(weft_train(empty_data(), nullptr, shop.options, nullptr, nullptr, &model.handle),
        WEFT_INVALID_ARGUMENT, "no files and no columns");

  fails(weft_options_set_json(shop.options, R"({"target": "nothing", "lr": "x"})"),
        WEFT_INVALID_ARGUMENT, "--lr");
  succeeds(shop.run());
  succeeds(weft_data_set(shop.data, "separator", ";"));
  fails(shop.run(), WEFT_BAD_INPUT, "no column 'bought'");
}

TEST_CASE("threads predict with one model, and each has its own message") {
  CShop shop;
  succeeds(shop.run());
  const std::vector<double> expected = predicted(shop.model, shop.data);
  std::vector<int> right(4);
  std::vector<std::string> messages(right.size());
  std::vector<std::jthread> threads;
  threads.reserve(right.size());
  for (std::size_t index = 0; index < right.size(); ++index) {
    threads.emplace_back([&, index] {
      weft_model_save(shop.model, shop.folder.path(fmt::format("no/{}", index)).c_str());
      for (int turn = 0; turn < 5; ++turn)
        right[index] += predicted(shop.model, shop.data) == expected ? 1 : 0;
      messages[index] = weft_last_error();
    });
  }
  threads.clear();
  CHECK(right == std::vector(4, 5));
  for (std::size_t index = 0; index < right.size(); ++index)
    CHECK_CONTAINS(messages[index], fmt::format("no/{}", index));
}

TEST_CASE("the list of devices starts with the CPU") {
  std::vector<std::string> ids;
  const auto add = [](const weft_device_info* info, void* user) {
    static_cast<std::vector<std::string>*>(user)->emplace_back(info->id);
  };
  succeeds(weft_list_devices(add, &ids));
  CHECK(ids.at(0) == "cpu:0");
}

}  // namespace weft::test
