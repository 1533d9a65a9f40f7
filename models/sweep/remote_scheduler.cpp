#include "weft/models/sweep/remote_scheduler.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "weft/support/atomic_file.h"
#include "weft/support/byte_stream.h"
#include "weft/support/fail.h"
#include "weft/support/text.h"

namespace weft {
namespace {

// A question is one of these and a trial's JSON. Its answer is a number.
constexpr char kAskNext = 'n';
constexpr char kAskHopeless = 'h';
constexpr char kAskLeads = 'l';
constexpr char kTellResult = 'r';
constexpr char kTellResultAndModel = 'm';  ///< The model's bytes follow as a message of their own.
constexpr char kTellLeaving = 'x';

/// Questions are rare, and the cores are training.
std::optional<Message> await_message(Communicator& job, FunctionRef<bool()> give_up) {
  for (; !give_up(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (std::optional<Message> message = job.poll_message()) return message;
  }
  return {};
}

std::string saved_bytes(const TrialScheduler::Saver& save) {
  std::string path = std::filesystem::temp_directory_path() / "weft-XXXXXX";
  const File placeholder(::mkstemp(path.data()), name_of_path(path));
  if (placeholder.descriptor() < 0) fail_system("create", placeholder.name());
  const std::unique_ptr<const char, int (*)(const char*)> remover(path.c_str(), ::unlink);
  save(path);
  return open_bytes(path)->read_all();
}

u64 answer_question(Communicator& job, LocalScheduler& scheduler, const Message& message) {
  const char question = message.bytes.at(0);
  const Trial trial = trial_from_json(std::string_view(message.bytes).substr(1));
  if (question == kAskNext) return scheduler.next_trial();
  if (question == kAskHopeless) return scheduler.is_hopeless(trial) ? 1 : 0;
  if (question == kAskLeads) return scheduler.leads(trial) ? 1 : 0;
  if (question == kTellResult) scheduler.record(trial, nullptr);
  if (question == kTellResultAndModel) {
    const std::string model = receive_message(job, message.from).bytes;
    scheduler.record(trial, [&](const std::string& path) {
      AtomicFile file(path);
      file.write(model.data(), model.size());
      file.commit();
    });
  }
  return 0;
}

}  // namespace

u64 RemoteScheduler::ask(char question, const Trial& trial, const std::string& model) {
  const std::lock_guard lock(mutex_);
  job_.send_message(0, question + to_json(trial));
  if (question == kTellResultAndModel) job_.send_message(0, model);
  const std::optional<Message> answer = await_message(job_, give_up_);
  if (!answer) fail(ErrorCode::cancelled, "the sweep was stopped");
  return parse_count(answer->bytes).value_or(0);
}

u64 RemoteScheduler::next_trial() { return ask(kAskNext, {}); }

bool RemoteScheduler::is_hopeless(const Trial& trial) { return ask(kAskHopeless, trial) != 0; }

void RemoteScheduler::record(const Trial& trial, const Saver& save) {
  if (save && ask(kAskLeads, trial) != 0) {
    ask(kTellResultAndModel, trial, saved_bytes(save));
  } else {
    ask(kTellResult, trial);
  }
}

void RemoteScheduler::leave() { ask(kTellLeaving, {}); }

void serve_ranks(Communicator& job, LocalScheduler& scheduler, FunctionRef<bool()> give_up) {
  for (u32 staying = job.size() - 1; staying > 0;) {
    const std::optional<Message> message = await_message(job, give_up);
    if (!message) return;
    job.send_message(message->from, std::to_string(answer_question(job, scheduler, *message)));
    if (message->bytes[0] == kTellLeaving) --staying;
  }
}

}  // namespace weft
