#include "weft/serve/service.h"

#include <malloc.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "openapi.h"
#include "weft/serve/tensors.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::serve {
namespace {

Response error_response(u32 status, std::string_view cause) {
  return {status, R"({"error":)" + json_string(cause) + '}'};
}

std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at];
    if (byte == '%' && at + 2 < text.size() &&
        std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2)
      at += 2;
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::string_view path_of(const Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

/// In a time that does not tell how much of it was right.
bool bears_token(std::string_view header, std::string_view token) {
  if (lowered(header.substr(0, 7)) != "bearer ") return false;
  const std::string_view given = trimmed(header.substr(7));
  volatile std::size_t differences = given.size() ^ token.size();
  for (std::size_t at = 0; at < given.size(); ++at)
    differences = differences | static_cast<unsigned char>(given[at] ^ token[at % token.size()]);
  return differences == 0;
}

/// A web page can have its own domain point at 127.0.0.1, and the browser then lets it read
/// answers.
bool names_a_domain(const std::string& header) {
  const std::string host = lowered(header.substr(0, header.rfind(':')));
  return host.find('.') != std::string::npos && !host.starts_with('[') &&
         !host.ends_with(".localhost") &&
         host.find_first_not_of("0123456789.") != std::string::npos;
}

auto tied(const RecommendOptions& rules) {
  return std::tie(rules.top, rules.keep_seen, rules.only, rules.exclude, rules.where);
}

}  // namespace

struct Service::Job {
  Exchange* exchange = nullptr;
  std::string_view action;  ///< A route's own word, such as "predict", once it is found.
  const ModelSlot* slot = nullptr;
  std::shared_ptr<const Servable> model;
  Call call;
  TensorReply reply;
};

Service::Service(ServeOptions options, Log log)
    : options_(std::move(options)), log_(std::move(log)) {
  for (const std::string& path : options_.models) {
    const std::string& name = slots_.emplace_back(path, options_).name();
    require(std::ranges::count(slots_, name, &ModelSlot::name) == 1,
            "two models would have the name {}; rename one file", shown(name));
    for (const char* result : {"loaded", "failed"})
      metrics_.count(ServerMetrics::reloads, label("model", name) + ',' + label("result", result),
                     0);
  }
}

void Service::refresh() {
  for (ModelSlot& slot : slots_) {
    const auto tell = [&](const char* result, const std::string& line) {
      metrics_.count(ServerMetrics::reloads,
                     label("model", slot.name()) + ',' + label("result", result));
      log_(slot.name() + ": " + line);
      ::malloc_trim(0);
    };
    try {
      if (slot.refresh()) tell("loaded", "loaded the new model");
    } catch (const std::exception& error) {
      tell("failed",
           std::string("the old model goes on, since the new one failed: ") + error.what());
    }
  }
}

std::optional<Response> Service::screen(const Request& request) {
  if (path_of(request) == "/v2/health/live" || path_of(request) == "/v2/health/ready") return {};
  if (!options_.token.empty() && !bears_token(request.authorization, options_.token))
    return refusal(
        401, "the request needs the header 'Authorization: Bearer TOKEN', with the server's token");
  if (options_.checks_host && names_a_domain(request.host)) {
    return refusal(403, fmt::format("the Host {} needs a server with --token-file or --no-auth",
                                    shown(request.host)));
  }
  if (!request.encoding.empty() && request.encoding != "identity")
    return refusal(415, "the body must not be compressed");
  return {};
}

Response Service::refusal(u32 status, const std::string& cause) {
  metrics_.count(ServerMetrics::requests, fmt::format(R"(model="",route="",code="{}")", status));
  return error_response(status, cause);
}

void Service::route(const Request& request, Job& job) const {
  static constexpr std::string_view kActions[] = {"infer", "predict", "recommend", "neighbors"};
  static constexpr std::string_view kPages[] = {"/v2",        "/v2/health/live", "/v2/health/ready",
                                                "/v2/models", "/metrics",        "/openapi.json"};
  std::string_view path = path_of(request);
  if (path.ends_with('/')) path.remove_suffix(1);
  const bool is_v2 = path.starts_with("/v2/models/");
  if (is_v2 || path.starts_with("/models/")) {
    path.remove_prefix(path.find("/models/") + 8);
    const std::string name = percent_decoded(path.substr(0, path.find('/')));
    const auto found = std::ranges::find(slots_, name, &ModelSlot::name);
    if (found == slots_.end()) throw Refusal(404, "there is no model " + shown(name));
    job.slot = &*found;
    path.remove_prefix(std::min(path.find('/'), path.size()));
    if (is_v2 && path.starts_with("/versions/1")) path.remove_prefix(11);
  }
  const auto* const action =
      std::ranges::find(kActions, path.starts_with('/') ? path.substr(1) : "");
  const auto* const page = std::ranges::find(kPages, path);
  const bool is_action = action != std::end(kActions) && is_v2 == (action == kActions);
  if (is_action) job.action = *action;
  if (is_v2 && (path.empty() || path == "/ready")) job.action = path.empty() ? "metadata" : "ready";
  if (job.slot == nullptr && page != std::end(kPages)) job.action = *page;
  if (job.action.empty())
    throw Refusal(404,
                  fmt::format("there is no route {}; see /openapi.json", shown(path_of(request))));
  if (is_action ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
    throw Refusal(405, fmt::format("this route takes {}", is_action ? "POST" : "GET"));

  const auto suits = [&](const ModelSlot& slot) {
    return !is_action || is_v2 ||
           (slot.model()->recommender() == nullptr) == (*action == "predict");
  };
  const auto count = job.slot ? suits(*job.slot) : std::ranges::count_if(slots_, suits);
  if (is_action && count > 1)
    throw Refusal(400, fmt::format("name one of the models, as in /models/NAME/{}", *action));
  if (count == 0) {
    throw Refusal(404, fmt::format("/{} needs {}", *action,
                                   *action == "predict" ? "a model of rows; see /recommend"
                                                        : "a recommender; see /predict"));
  }
  if (is_action && job.slot == nullptr) job.slot = &*std::ranges::find_if(slots_, suits);
  if (job.slot != nullptr) job.model = job.slot->model();
  if (job.action == "neighbors") job.model = job.model->neighbors;
}

bool Service::is_quick(const Request& request) {
  constexpr u64 kMostBytes = 4 << 10;
  if (request.body.size() > kMostBytes) return false;
  try {
    Job job;
    route(request, job);
    return request.method != "POST" || job.model->recommender() == nullptr;
  } catch (const Refusal&) {
    return true;
  }
}

Response Service::describe(const Job& job) const {
  if (job.action == "/metrics")
    return {200, metrics_.text(), "text/plain; version=0.0.4; charset=utf-8"};
  if (job.action == "/openapi.json") return {200, kOpenApi};
  if (job.action == "metadata") return {200, model_metadata(*job.model, job.slot->name())};
  if (job.action == "ready")
    return {200, R"({"ready":true,"name":)" + json_string(job.slot->name()) + '}'};
  if (job.action == "/v2")
    return {200, R"({"name":"weft","version":")" + std::string(kVersion) +
                     R"(","extensions":["binary_tensor_data"]})"};
  if (job.action != "/v2/models")
    return {200, job.action.ends_with("live") ? R"({"live":true})" : R"({"ready":true})"};
  std::string json = R"({"models":[)";
  for (const ModelSlot& slot : slots_) json += json_string(slot.name()) + ',';
  return {200, close_array(json) + '}'};
}

bool Service::begin(Job& job) const {
  const Request& request = job.exchange->request;
  route(request, job);
  if (request.method != "POST") {
    job.exchange->response = describe(job);
    return false;
  }
  job.call = job.action == "infer"
                 ? read_tensors(*job.model, request, options_.rows, job.reply)
                 : read_rows(*job.model, JsonBody(request.body).root(), options_.rows);
  job.model->prepare(job.call);
  return true;
}

Response Service::finish(const Job& job) {
  if (job.action == "infer")
    return write_tensors(*job.model, job.slot->name(), job.call, job.reply);
  std::string json = R"({"rows":[)";
  job.model->write_rows(job.call, json);
  return {200, std::move(close_array(json) += '}')};
}

void Service::guard(std::span<Job* const> jobs, bool reads_request,
                    FunctionRef<void()> work) const {
  Response response;
  try {
    return work();
  } catch (const Refusal& refusal) {
    response = error_response(refusal.status, refusal.what());
  } catch (const std::bad_alloc&) {
    response = error_response(503, "the server is out of memory");
  } catch (const std::exception& error) {
    const auto* const own = dynamic_cast<const Error*>(&error);
    const bool is_theirs = reads_request && own != nullptr && own->code() <= ErrorCode::bad_input;
    response = error_response(is_theirs ? 400 : 500, error.what());
    if (!is_theirs) log_(std::string("a request failed: ") + error.what());
  }
  for (Job* job : jobs) job->exchange->response = response;
}

void Service::record(const Job& job) {
  const std::string model = label("model", job.slot != nullptr ? job.slot->name() : "");
  const std::string labels = fmt::format(R"({},route="{}")", model, job.action);
  const u32 status = job.exchange->response.status;
  metrics_.count(ServerMetrics::requests, fmt::format(R"({},code="{}")", labels, status));
  if (status != 200 || job.exchange->request.method != "POST") return;
  const auto waited = std::chrono::steady_clock::now() - job.exchange->request.arrived;
  metrics_.time(labels, std::chrono::duration<double>(waited).count());
  metrics_.count(ServerMetrics::rows, model, job.call.rows);
  for (const auto& [column, count] : job.call.unseen_ids)
    metrics_.count(ServerMetrics::unseen_ids, model + ',' + label("column", column), count);
}

void Service::answer(std::span<Exchange* const> batch) {
  std::vector<Job> jobs(batch.size());
  std::vector<Job*> waiting;
  for (u64 index = 0; Job & job : jobs) {
    job.exchange = batch[index++];
    guard(std::array{&job}, true, [&] {
      if (begin(job)) waiting.push_back(&job);
    });
  }
  while (!waiting.empty()) {
    const Job& last = *waiting.back();
    const auto differs = [&](const Job* job) {
      return job->model != last.model || tied(job->call.rules) != tied(last.call.rules);
    };
    const std::span group(std::partition(waiting.begin(), waiting.end(), differs), waiting.end());
    std::vector<Call*> calls;
    for (Job* job : group) calls.push_back(&job->call);
    guard(group, false, [&] {
      last.model->run(calls);
      for (Job* job : group) job->exchange->response = finish(*job);
    });
    metrics_.count(ServerMetrics::batches, label("model", last.slot->name()));
    waiting.resize(waiting.size() - group.size());
  }
  for (const Job& job : jobs) record(job);
}

}  // namespace weft::serve
