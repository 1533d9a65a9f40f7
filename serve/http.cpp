// Each event loop has a thread, and answers the quick requests that it finds ready in one batch.
// The others queue for workers, so that they hold up no health check.
#include "weft/serve/http.h"

#include <poll.h>
#include <sys/resource.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <vector>

// After <utility>, which older versions need and do not include.
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Failure = boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

constexpr std::chrono::milliseconds kTick{50};
/// For a refused client to finish sending, and for the requests in hand at a stop to arrive.
constexpr std::chrono::seconds kGrace{5};
constexpr u32 kHeaderBytes = 16 << 10;
constexpr u64 kBodiesInHand = 16;
constexpr const char* kTooManyBodies = "the bodies in hand are over 16 times --max-body";
constexpr u64 kBytesInBatch = 16 << 10;
constexpr u64 kRequestsInBatch = 30;

class Connection;
using Batch = std::vector<std::shared_ptr<Connection>>;

struct Server {
  const HttpOptions& options;
  Handler& handler;
  std::atomic<bool> is_stopping = false;
  std::atomic<u64> connections = 0;
  std::atomic<u64> body_bytes = 0;
  std::mutex mutex;
  std::condition_variable_any has_work;
  std::deque<std::shared_ptr<Connection>> queue;
};

struct Loop {
  std::unordered_set<Connection*> connections;
  Batch ready;
  asio::io_context context{1};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Server& server, Loop& loop, Socket socket)
      : server_(server), loop_(loop), socket_(std::move(socket)) {
    loop_.connections.insert(this);
  }
  ~Connection() {
    hold_body_bytes(0);
    loop_.connections.erase(this);
    --server_.connections;
  }

  void start(bool is_admitted) {
    Failure ignored;
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
    buffer_.reserve(kHeaderBytes);
    if (is_admitted) return await_request();
    refuse(503, fmt::format("the server has its limit of {} (--max-connections)",
                            counted(server_.options.connections, "connection")));
  }

  /// From a worker. The connection ends on its own thread.
  static void hand_back(std::shared_ptr<Connection> self) {
    asio::io_context& context = self->loop_.context;
    asio::post(context, [self = std::move(self)] { self->respond(); });
  }

  void respond() {
    Response& given = exchange.response;
    if (!hold_body_bytes(given.body.size())) given = server_.handler.refusal(503, kTooManyBodies);
    reply_.emplace(static_cast<http::status>(given.status), version_, std::move(given.body));
    reply_->set(http::field::content_type, given.type);
    reply_->set("X-Content-Type-Options", "nosniff");
    if (given.json_bytes) reply_->set(kJsonBytesHeader, std::to_string(*given.json_bytes));
    if (given.status == 401) reply_->set(http::field::www_authenticate, "Bearer");
    if (given.status == 503) reply_->set(http::field::retry_after, "1");
    reply_->keep_alive(keeps_alive_ && (!server_.is_stopping || has_input()));
    reply_->prepare_payload();
    if (exchange.request.method == "HEAD") reply_->body().clear();
    std::string().swap(exchange.request.body);
    exchange.request.method.clear();
    hold_body_bytes(reply_->body().size());
    enter(State::writing);
    http::async_write(socket_, *reply_, [self = shared_from_this()](Failure failure, std::size_t) {
      const bool goes_on = self->reply_->keep_alive();
      self->reply_.reset();
      self->hold_body_bytes(0);
      if (failure) return;
      if (goes_on) return self->await_request();
      // Closing with bytes unread would reset the connection, and lose the reply.
      std::ignore = self->socket_.shutdown(tcp::socket::shutdown_send, failure);
      self->enter(State::closing);
      self->discard_input();
    });
  }

  /// `latest` is the end of a stop's grace.
  void check_time(Clock::time_point now, Clock::time_point latest) {
    if (state_ == State::answering) return;
    const bool is_idle = state_ == State::reading && !parser_->got_some() && !has_input();
    const std::chrono::duration<double> limit =
        state_ == State::closing ? kGrace
                                 : std::chrono::duration<double>(server_.options.idle_seconds);
    const bool is_done = is_idle || (state_ == State::closing && keeps_alive_);
    if (now - since_ < limit && !(server_.is_stopping && is_done) &&
        now < std::max(latest, state_ == State::writing ? since_ + kGrace : latest))
      return;
    Failure ignored;
    is_late_ = state_ == State::reading && !is_idle;
    is_late_ ? socket_.cancel(ignored) : socket_.close(ignored);
  }

  Exchange exchange;

 private:
  enum class State { reading, answering, writing, closing };

  void enter(State state) {
    state_ = state;
    since_ = Clock::now();
  }
  bool has_input() const {
    Failure ignored;
    return buffer_.size() > 0 || socket_.available(ignored) > 0;
  }
  /// False if it is a large one, and other connections hold too much already.
  bool hold_body_bytes(u64 bytes) {
    const u64 all = server_.body_bytes += bytes - std::exchange(held_, bytes);
    return bytes <= kBytesInBatch || (all - bytes) / kBodiesInHand < server_.options.body_bytes;
  }

  void await_request() {
    parser_.emplace();
    parser_->header_limit(kHeaderBytes);
    parser_->body_limit(server_.options.body_bytes);
    enter(State::reading);
    read_more();
  }

  void read_more() {
    http::async_read_some(
        socket_, buffer_, *parser_,
        [self = shared_from_this(), had_header = parser_->is_header_done()](
            Failure failure, std::size_t) { self->on_read(failure, had_header); });
  }

  void on_read(const Failure& failure, bool had_header) {
    const HttpOptions& limits = server_.options;
    if (is_late_) return refuse(408, "the request did not arrive in time (--idle-timeout)");
    if (failure == http::error::body_limit) {
      return refuse(413, fmt::format("the body is over the limit of {} bytes (--max-body)",
                                     limits.body_bytes));
    }
    if (failure == http::error::header_limit || failure == http::error::buffer_overflow)
      return refuse(431, fmt::format("the headers are over the limit of {} bytes", kHeaderBytes));
    if (failure == http::error::end_of_stream) return;
    if (failure && failure.category() == make_error_code(http::error::bad_method).category())
      return refuse(400, "the request is not valid HTTP: " + failure.message());
    if (failure || (!had_header && !accept_header())) return;
    if (!hold_body_bytes(parser_->get().body().size())) return refuse(503, kTooManyBodies);
    parser_->is_done() ? submit() : read_more();
  }

  bool accept_header() {
    const auto& header = parser_->get();
    Request& request = exchange.request;
    request.method = header.method_string();
    request.target = header.target();
    request.host = header[http::field::host];
    request.authorization = header[http::field::authorization];
    request.encoding = header[http::field::content_encoding];
    request.json_bytes = header[kJsonBytesHeader];
    version_ = header.version();
    keeps_alive_ = header.keep_alive();
    enter(State::reading);
    if (std::optional<Response> refusal = server_.handler.screen(request)) {
      close_with(std::move(*refusal));
      return false;
    }
    if (Failure ignored; boost::beast::iequals(header[http::field::expect], "100-continue")) {
      std::ignore = socket_.non_blocking(true, ignored);
      socket_.write_some(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), ignored);
    }
    return true;
  }

  void submit() {
    exchange.request.body = std::move(parser_->get().body());
    enter(State::answering);
    exchange.request.arrived = since_;
    if (server_.handler.is_quick(exchange.request))
      return loop_.ready.push_back(shared_from_this());
    if (const std::lock_guard lock(server_.mutex); server_.queue.size() < server_.options.queue) {
      server_.queue.push_back(shared_from_this());
      return server_.has_work.notify_one();
    }
    exchange.response =
        server_.handler.refusal(503, fmt::format("the queue has its limit of {} (--max-queue)",
                                                 counted(server_.options.queue, "request")));
    respond();
  }

  void refuse(u32 status, const std::string& cause) {
    close_with(server_.handler.refusal(status, cause));
  }
  void close_with(Response response) {
    exchange.response = std::move(response);
    keeps_alive_ = false;
    parser_.reset();
    respond();
  }

  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kHeaderBytes),
                            [self = shared_from_this()](Failure failure, std::size_t) {
                              if (!failure) self->discard_input();
                            });
  }

  Server& server_;
  Loop& loop_;
  Socket socket_;
  boost::beast::flat_buffer buffer_{u64{4} * kHeaderBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::optional<http::response<http::string_body>> reply_;
  State state_ = State::reading;
  Clock::time_point since_;
  u64 held_ = 0;
  u32 version_ = 11;
  bool keeps_alive_ = false;
  bool is_late_ = false;
};

void answer_batch(Handler& handler, std::span<const std::shared_ptr<Connection>> batch) {
  std::vector<Exchange*> exchanges;
  exchanges.reserve(batch.size());
  for (const auto& connection : batch) exchanges.push_back(&connection->exchange);
  handler.answer(exchanges);
}

void run_loop(Server& server, Loop& loop) {
  constexpr int kEventsInTurn = 512;
  const auto keeps_running = asio::make_work_guard(loop.context);
  Clock::time_point checked;
  Clock::time_point latest = Clock::time_point::max();
  while (!server.is_stopping || server.connections > 0) {
    try {
      loop.context.run_one_for(kTick);
      for (int event = 0; event < kEventsInTurn && loop.context.poll_one() > 0;) ++event;
    } catch (const std::bad_alloc&) {
      // A body found no room, as under `ulimit -v`. That has closed its connection alone.
    }
    for (std::span rest(loop.ready); !rest.empty();) {
      const auto batch = rest.first(std::min<u64>(rest.size(), kRequestsInBatch));
      answer_batch(server.handler, batch);
      for (const auto& connection : batch) connection->respond();
      rest = rest.subspan(batch.size());
    }
    loop.ready.clear();
    if (Clock::now() < checked + kTick) continue;
    checked = Clock::now();
    if (server.is_stopping) latest = std::min(latest, checked + kGrace);
    for (Connection* connection : loop.connections) connection->check_time(checked, latest);
  }
}

void run_worker(const std::stop_token& stop, Server& server) {
  const auto has_work = [&] { return !server.queue.empty(); };
  for (std::unique_lock lock(server.mutex); server.has_work.wait(lock, stop, has_work);
       lock.lock()) {
    Batch batch;
    for (u64 bytes = 0; has_work() && bytes < kBytesInBatch && batch.size() < kRequestsInBatch;
         server.queue.pop_front())
      bytes += batch.emplace_back(std::move(server.queue.front()))->exchange.request.body.size();
    lock.unlock();
    answer_batch(server.handler, batch);
    for (auto& connection : batch) Connection::hand_back(std::move(connection));
  }
}

asio::ip::address address_of(const std::string& text) {
  Failure failure;
  auto address = asio::ip::make_address(text == "localhost" ? "127.0.0.1" : text, failure);
  require(!failure, "--host needs an IP address, such as 127.0.0.1 or 0.0.0.0, not {}",
          shown(text));
  return address;
}

tcp::acceptor listen_on(asio::io_context& context, const HttpOptions& options) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  require(options.port <= UINT16_MAX, "--port is at most {}", UINT16_MAX);
  try {
    tcp::acceptor acceptor(context, {address_of(options.host), static_cast<u_short>(options.port)});
    acceptor.non_blocking(true);
    return acceptor;
  } catch (const boost::system::system_error& error) {
    fail(ErrorCode::io, "cannot listen on port {} of {}: {}", options.port, options.host,
         error.code().message());
  }
}

}  // namespace

bool is_loopback(const std::string& address) { return address_of(address).is_loopback(); }

void serve_http(const HttpOptions& options, Handler& handler,
                const std::function<void(const std::string&)>& on_listening,
                const std::function<bool()>& is_stopped) {
  Server server{options, handler};
  asio::io_context own_context(1);
  tcp::acceptor acceptor = listen_on(own_context, options);
  const tcp::endpoint place = acceptor.local_endpoint();
  const std::string address = place.address().to_string();
  on_listening(fmt::format("http://{}:{}", place.address().is_v6() ? "[" + address + "]" : address,
                           place.port()));

  // Fewer loops make larger batches, and leave cores to the workers.
  std::deque<Loop> loops(ceil_div(options.threads, 2));
  std::vector<std::jthread> workers;
  std::vector<std::jthread> loop_threads;
  for (u32 index = 0; index < options.threads; ++index) {
    workers.emplace_back(run_worker, std::ref(server));
    if (index < loops.size())
      loop_threads.emplace_back(run_loop, std::ref(server), std::ref(loops[index]));
  }
  // At a stop, those who have connected already are still taken.
  Clock::time_point latest = Clock::time_point::max();
  for (u64 turn = 0; Clock::now() < latest;) {
    if (is_stopped()) latest = std::min(latest, Clock::now() + kTick);
    Failure failure;
    Loop& loop = loops[turn % loops.size()];
    Socket socket = acceptor.accept(loop.context, failure);
    if (failure) {
      // With no descriptor left, the listener would always be ready.
      pollfd listener{failure == asio::error::would_block ? acceptor.native_handle() : -1, POLLIN};
      ::poll(&listener, 1, kTick.count());
    } else if (server.connections / 2 <= options.connections) {
      const bool is_admitted = ++server.connections <= options.connections;
      asio::post(loop.context, [&server, &loop, is_admitted, socket = std::move(socket)]() mutable {
        std::make_shared<Connection>(server, loop, std::move(socket))->start(is_admitted);
      });
      ++turn;
    }
  }
  acceptor.close();
  server.is_stopping = true;
}

}  // namespace weft::serve
