#include <algorithm>
#include <chrono>
#include <thread>

#include "weft/cli/commands.h"
#include "weft/cli/option_flags.h"
#include "weft/cli/scoring.h"
#include "weft/cli/terminal.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/device_list.h"
#include "weft/runtime/registry.h"
#include "weft/serve/service.h"
#include "weft/support/fail.h"
#include "weft/support/machine.h"
#include "weft/support/text.h"
#include "weft/support/whole_file.h"

namespace weft::cli {
namespace {

std::string token_in(const std::string& path) {
  std::string text = read_whole_file(path, 4096, "a token");
  text.erase(text.find_last_not_of("\r\n") + 1);
  std::string token(trimmed(text));
  require(!token.empty() && std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }),
          "--token-file must hold one word of ASCII");
  return token;
}

int run_serve(const Arguments& arguments) {
  const auto limit = [&](const std::string& flag, u64 fallback) {
    const u64 value = arguments.whole(flag, fallback);
    require(value > 0 && value <= INT32_MAX, "--{} must be from 1 to {}", flag, INT32_MAX);
    return value;
  };
  TrainOptions device = apply_option_flags(arguments);
  const u32 threads = device_options(device).threads;
  require(threads <= 1024, "--threads is at most 1024");
  serve::HttpOptions http;
  http = {arguments.text("host", http.host),
          arguments.whole("port", http.port),
          threads > 0 ? threads : usable_cores(),
          limit("max-body", http.body_bytes),
          limit("max-connections", http.connections),
          limit("max-queue", http.queue),
          arguments.amount("idle-timeout", http.idle_seconds)};
  require(http.idle_seconds > 0, "--idle-timeout must be more than 0");
  const bool has_token = arguments.has("token-file");
  require(!has_token || !arguments.has("no-auth"), "give --token-file or --no-auth, not both");
  require(serve::is_loopback(http.host) || has_token || arguments.has("no-auth"),
          "others can reach {}, so give --token-file FILE, or --no-auth to let anyone in",
          http.host);

  // Requests take a core each, and a pool's threads would spin on the others' cores.
  device.threads = 1;
  serve::ServeOptions options{.models = arguments.all("MODEL"),
                              .items = arguments.text("items"),
                              .thresholds = arguments.list("threshold"),
                              .token = has_token ? token_in(arguments.text("token-file")) : "",
                              .checks_host = !has_token && !arguments.has("no-auth")};
  options.rows = limit("max-rows", options.rows);
  options.device = open_device(device.backend, device_options(device));
  say("device: " + describe(*options.device));
  for (const std::string& line : passed_over(device.backend, *options.device)) say(line);
  serve::Service service(std::move(options), say);
  const auto recommends = [](const auto& slot) { return slot.model()->recommender() != nullptr; };
  require(!arguments.has("items") || std::ranges::any_of(service.slots(), recommends),
          "--items is for a model of --task ranking");
  require(!arguments.has("threshold") || !std::ranges::all_of(service.slots(), recommends),
          "--threshold is not for a model of --task ranking");

  catch_interrupts();
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(100)))
      service.refresh();
  });
  const auto announce = [&](const std::string& url) {
    Notes names;
    for (const serve::ModelSlot& slot : service.slots()) names.push_back(slot.name());
    say(fmt::format("serving {} on {}", listed(names), url));
  };
  serve::serve_http(http, service, announce, interrupted);
  say("stopped");
  return 0;
}

}  // namespace

Command serve_command() {
  std::vector<Flag> flags{
      {"MODEL", Takes::arguments, "", "Model files; each is served under its file's stem"},
      {"port", Takes::value, "N", "The port (8000); 0 takes any that is free"},
      {"host", Takes::value, "ADDRESS", "The IP address to listen on (127.0.0.1)"},
      {"token-file", Takes::value, "FILE", "Requests must bear the token in this file"},
      {"no-auth", Takes::nothing, "", "Answer anyone who can reach the address"},
      threshold_flag(),
      {"items", Takes::value, "FILE", "The items' columns for filters, if not the model's"},
      {"max-body", Takes::value, "BYTES", "The size of a request's body (16777216)", "Limits"},
      {"max-rows", Takes::value, "N", "The rows of a request (10000)", "Limits"},
      {"max-connections", Takes::value, "N", "Open connections (1024)", "Limits"},
      {"max-queue", Takes::value, "N", "Requests that wait for a worker (256)", "Limits"},
      {"idle-timeout", Takes::value, "SECONDS", "How long a client may take (60)", "Limits"}};
  add_option_flags(flags, {"backend", "threads", "precision"});
  return {"serve", "Answer HTTP requests with models", flags, run_serve};
}

}  // namespace weft::cli
