#include <weft.h>

#include <array>

#include "weft/tests/support.h"

TEST_CASE("a recommender trains, recommends and scores through the C API") {
  const weft::test::TempDir folder;
  std::string text = "user,item\n";
  for (int user = 0; user < 40; ++user) {
    for (int item = 0; item < 4; ++item) {
      if (item != user / 2 % 4)
        text += std::to_string(user) + (user % 2 == 0 ? ",a" : ",b") + std::to_string(item) + "\n";
    }
  }
  weft_data* log = nullptr;
  weft_options* options = nullptr;
  weft_recommender* model = nullptr;
  REQUIRE(weft_data_create(&log) == WEFT_OK);
  REQUIRE(weft_data_add_file(log, folder.write("log.csv", text).c_str()) == WEFT_OK);
  REQUIRE(weft_options_create(&options) == WEFT_OK);
  CHECK(weft_recommender_train(log, nullptr, nullptr, options, nullptr, nullptr, &model) ==
        WEFT_INVALID_ARGUMENT);
  REQUIRE(weft_options_set_json(options, R"({"user": "user", "item": "item", "backend": "cpu"})") ==
          WEFT_OK);
  REQUIRE(weft_recommender_train(log, nullptr, nullptr, options, nullptr, nullptr, &model) ==
          WEFT_OK);

  const std::array users{"3", "nobody"};
  weft_recommendations* lists = nullptr;
  REQUIRE(weft_recommend(model, users.data(), users.size(), nullptr, &lists) == WEFT_OK);
  CHECK(std::string(lists->items[0]) == "b1");
  CHECK(lists->starts[1] == 5);
  CHECK(lists->starts[2] == 13);
  CHECK(lists->unknown_users == 1);
  weft_recommendations_free(lists);

  const std::array history{"a0", "a1", "a2"};
  weft_recommend_options choice{sizeof choice, 1};
  REQUIRE(weft_recommend_for_history(model, nullptr, history.data(), 3, &choice, &lists) ==
          WEFT_OK);
  CHECK(std::string(lists->items[0]) == "a3");
  weft_recommendations_free(lists);

  weft_ranking_metrics metrics{sizeof metrics};
  choice.top = 4;
  choice.keep_seen = 1;
  REQUIRE(weft_recommender_evaluate(model, log, &choice, &metrics) == WEFT_OK);
  CHECK(metrics.users == 40);
  CHECK(metrics.recall == doctest::Approx(1));
  weft_recommender_free(model);
  weft_options_free(options);
  weft_data_free(log);
}
