#include <fmt/core.h>

#include "weft/runtime/registry.h"
#include "weft/serve/service.h"
#include "weft/support/json.h"
#include "weft/support/text.h"
#include "weft/tests/fuzz/fuzz.h"
#include "weft/tests/fuzz/scratch.h"

namespace weft::fuzz {

serve::ServeOptions trained_models() {
  std::string rows = "a,n,t,o.d,y\n";
  std::string log = "user,item\n";
  std::string items = "item,a,n\n";
  for (int i = 0; i < 40; ++i) {
    rows += fmt::format("{},{}.5,u|v{},2024-01-{},{}\n", "pq"[i % 2], i, i % 3, 10 + i / 2, i % 2);
    log += fmt::format("{},{}\n", i % 7, i % 9);
    items += fmt::format("{},{},{}.5\n", i, "pq"[i % 2], i);
  }
  const auto device = open_device("cpu", {.threads = 1});
  const std::vector<std::string> paths{scratch_folder() + "/rows", scratch_folder() + "/ranks"};
  TrainOptions options;
  options.merge_json(R"({"target": "y", "hidden": [2], "epochs": 1, "ensemble": 1})");
  train({{scratch_file("rows.csv", rows)}}, options, {}, device).save(paths[0]);
  options = {};
  options.merge_json(R"({"task": "ranking", "user": "user", "item": "item", "epochs": 1})");
  options.ranking.items = scratch_file("items.csv", items);
  Recommender::train({{scratch_file("log.csv", log)}}, options, {}, device).save(paths[1]);
  return {.models = paths, .device = device, .rows = 100};
}

/// A line for the route, one for the size of the JSON before any binary data, and the body. No
/// request is the server's fault, and every answer starts with valid JSON.
void answer_request(std::string_view bytes) {
  static serve::Service service(trained_models(), [](std::string_view) { expect(false); });
  const auto [target, rest] = cut_at(bytes, '\n');
  const auto [json_bytes, body] = cut_at(rest, '\n');
  serve::Exchange exchange{{.method = "POST",
                            .target = std::string(target),
                            .host = std::string(json_bytes),
                            .json_bytes = std::string(json_bytes),
                            .body = std::string(body)}};
  service.screen(exchange.request);
  service.is_quick(exchange.request);
  service.answer(std::array{&exchange});
  const serve::Response& response = exchange.response;
  expect(response.status < 500);
  expect(nlohmann::json::accept(
      response.body.substr(0, response.json_bytes.value_or(std::string::npos))));
}

}  // namespace weft::fuzz

WEFT_FUZZ_TARGET(weft::fuzz::answer_request)
