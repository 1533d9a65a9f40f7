#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/runtime/base.h"

// HTTP, with no knowledge of models. Only http.cpp sees Boost.Beast, which is slow to compile.
namespace weft::serve {

/// The binary tensor extension's header: how many of a body's first bytes are JSON.
constexpr const char* kJsonBytesHeader = "Inference-Header-Content-Length";

struct Request {
  std::string method;
  std::string target;
  std::string host;
  std::string authorization;
  std::string encoding;
  std::string json_bytes;
  std::string body;
  std::chrono::steady_clock::time_point arrived;
};

struct Response {
  u32 status = 200;
  std::string body;
  const char* type = "application/json";
  std::optional<u64> json_bytes;
};

struct Exchange {
  Request request;
  Response response;
};

/// Many threads call these at once, and none may throw.
class Handler {
 public:
  virtual ~Handler() = default;
  /// A refusal that needs no look at the body, which is then not read.
  virtual std::optional<Response> screen(const Request& request) = 0;
  virtual Response refusal(u32 status, const std::string& cause) = 0;
  /// Whether it takes less time than handing it to another thread would be worth.
  virtual bool is_quick(const Request& request) = 0;
  /// Answers requests that were waiting at the same moment.
  virtual void answer(std::span<Exchange* const> batch) = 0;
};

struct HttpOptions {
  std::string host = "127.0.0.1";
  u64 port = 8000;
  u32 threads = 1;
  u64 body_bytes = u64{16} << 20;
  u64 connections = 1024;
  u64 queue = 256;
  double idle_seconds = 60;
};

/// Throws unless it is an IP address.
bool is_loopback(const std::string& address);

/// Serves until `is_stopped`, and then until the requests in hand are answered.
void serve_http(const HttpOptions& options, Handler& handler,
                const std::function<void(const std::string& url)>& on_listening,
                const std::function<bool()>& is_stopped);

}  // namespace weft::serve
