#include "weft/runtime/registry.h"

#include <strings.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include "weft/runtime/device_list.h"
#include "weft/runtime/plugin_loader.h"
#include "weft/support/fail.h"

namespace weft {
namespace {

struct KnownBackend {
  std::string_view name;
  std::string_view to_load;      ///< The remedy for a plugin that is absent or does not load.
  std::string_view to_find_one;  ///< The remedy for a plugin that sees no device.
};

constexpr std::array<KnownBackend, 4> kKnownBackends{{
    {"cpu"},
    {"cuda", "install NVIDIA's driver and the CUDA toolkit, and build Weft with -DWEFT_CUDA=ON",
     "check that nvidia-smi lists a card, that the driver is as new as the toolkit, and "
     "CUDA_VISIBLE_DEVICES"},
    {"hip", "install ROCm (Debian: hipcc), and build Weft with -DWEFT_HIP=ON",
     "check that rocminfo lists a card, that you may open /dev/kfd (group render), and "
     "HIP_VISIBLE_DEVICES"},
    {"opencl",
     "install the ICD loader and CLBlast (Debian: ocl-icd-opencl-dev libclblast-dev), and build "
     "Weft with -DWEFT_OPENCL=ON",
     "install your device's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd)"},
}};

/// Whether the kernel offers a GPU of the kind that the backend drives.
bool has_hardware_for(std::string_view backend) {
  const auto any_of = [](std::initializer_list<const char*> nodes) {
    return std::ranges::any_of(nodes, [](const char* node) { return access(node, F_OK) == 0; });
  };
  const bool nvidia = any_of({"/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu"});
  const bool amd = any_of({"/dev/kfd"});
  if (backend == "cuda") return nvidia;
  if (backend == "hip") return amd;
  return nvidia || amd || any_of({"/dev/dri", "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"});
}

struct ProbedBackend {
  Backend* backend = nullptr;
  bool damaged = false;
  BackendReport report;
};

ProbedBackend probe_backend(const KnownBackend& known, bool list_devices = true) {
  ProbedBackend probed{.report = {.name = std::string(known.name)}};
  try {
    probed.backend = known.name == "cpu" ? &cpu_backend() : &load_plugin(known.name);
    if (!list_devices) return probed;
    probed.report.devices = probed.backend->devices();
    probed.report.warnings = probed.backend->warnings();
  } catch (const Error& error) {
    // A mistaken setting is the user's to fix, not a reason to pass over a GPU.
    if (error.code() == ErrorCode::invalid_argument) throw;
    probed.damaged = error.code() == ErrorCode::bad_input;
    probed.report.reason = error.what();
    probed.report.remedy = probed.backend == nullptr ? known.to_load : known.to_find_one;
  }
  return probed;
}

struct DeviceChoice {
  std::string backend;
  std::optional<u32> index;
  bool is_all = false;
};

DeviceChoice parse_device_choice(std::string_view text) {
  const std::size_t colon = text.find(':');
  DeviceChoice choice{std::string(text.substr(0, colon))};
  for (char& letter : choice.backend) letter = std::tolower(static_cast<unsigned char>(letter));
  if (colon == std::string_view::npos) return choice;
  choice.is_all = strcasecmp(std::string(text.substr(colon + 1)).c_str(), "all") == 0;
  if (choice.is_all) return choice;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, choice.index.emplace());
  require(parsed.ec == std::errc() && parsed.ptr == end,
          "backend '{}': what follows the colon must be a device's number, as in cuda:1, or all",
          text);
  return choice;
}

std::string_view settled_text(std::string_view choice) {
  const char* from_environment = std::getenv("WEFT_BACKEND");
  if (choice.empty() && from_environment != nullptr) choice = from_environment;
  return choice.empty() ? "auto" : choice;
}

/// In "cuda:0,1" the second takes the backend of the first.
std::vector<DeviceChoice> settled_choices(std::string_view choice) {
  std::vector<DeviceChoice> choices;
  std::istringstream list{std::string(settled_text(choice)) + ","};
  for (std::string text; std::getline(list, text, ',');) {
    std::erase(text, ' ');
    const bool is_number = !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
    choices.push_back(parse_device_choice(
        is_number && !choices.empty() ? choices.back().backend + ":" + text : text));
  }
  return choices;
}

std::string explain_absence(const BackendReport& report) {
  return fmt::format("backend {} is not available: {}. To use it, {}", report.name, report.reason,
                     report.remedy);
}

struct FoundDevice {
  Backend* backend;
  DeviceInfo info;
};

/// Discrete GPUs by backend, then integrated ones, then the CPU. OpenCL on a CPU is slower than
/// oneTBB, so it must be named.
FoundDevice find_automatically(u32 index) {
  u32 discrete = 0;
  std::vector<FoundDevice> others;
  for (const KnownBackend& known : std::span(kKnownBackends).subspan(1)) {
    // Starting PoCL only to learn that it has no GPU would cost every run 60 MB.
    if (known.name == "opencl" && !has_hardware_for(known.name)) continue;
    const ProbedBackend probed = probe_backend(known);
    for (const DeviceInfo& info : probed.report.devices) {
      if (info.is_integrated) {
        others.push_back({probed.backend, info});
      } else if (info.is_gpu && discrete++ == index) {
        return {probed.backend, info};
      }
    }
  }
  others.push_back({&cpu_backend(), cpu_backend().devices().front()});
  if (index - discrete < others.size()) return others[index - discrete];
  fail(ErrorCode::unavailable, "there is no device auto:{}; the last is auto:{}", index,
       discrete + others.size() - 1);
}

/// Lowest for a discrete GPU, and highest for a device that is no GPU.
int rank_of(const DeviceInfo& info) { return !info.is_gpu ? 2 : info.is_integrated ? 1 : 0; }

const KnownBackend& known_backend(std::string_view name) {
  const auto known = std::ranges::find(kKnownBackends, name, &KnownBackend::name);
  require(known != kKnownBackends.end(),
          "unknown backend '{}': choose cpu, cuda, hip, opencl or auto, with an optional :INDEX",
          name);
  return *known;
}

FoundDevice find_named(const DeviceChoice& choice) {
  const auto [backend, damaged, report] = probe_backend(known_backend(choice.backend));
  if (report.devices.empty()) {
    fail(ErrorCode::unavailable, "{}", explain_absence(report));
  }
  if (!choice.index) return {backend, std::ranges::min(report.devices, {}, rank_of)};
  std::string present;
  for (const DeviceInfo& info : report.devices) {
    if (info.index == *choice.index) return {backend, info};
    present += (present.empty() ? "" : ", ") + info.id();
  }
  fail(ErrorCode::unavailable, "there is no device {}:{}, only {}", report.name, *choice.index,
       present);
}

/// The devices of its backend that are as much of a GPU as `found` is.
std::vector<FoundDevice> alike(const FoundDevice& found) {
  std::vector<FoundDevice> all;
  for (const DeviceInfo& info : found.backend->devices()) {
    if (rank_of(info) == rank_of(found.info)) all.push_back({found.backend, info});
  }
  return all;
}

std::vector<FoundDevice> find_all(std::string_view text) {
  std::vector<FoundDevice> all;
  for (const DeviceChoice& choice : settled_choices(text)) {
    const FoundDevice found = choice.backend == "auto"
                                  ? find_automatically(choice.index.value_or(0))
                                  : find_named(choice);
    for (const FoundDevice& each : choice.is_all ? alike(found) : std::vector{found}) {
      const auto is_same = [&](const FoundDevice& other) {
        return other.info.id() == each.info.id();
      };
      require(std::ranges::none_of(all, is_same), "backend '{}' names {} twice", settled_text(text),
              each.info.id());
      all.push_back(each);
    }
  }
  return all;
}

void require_precision(const DeviceInfo& info, Precision precision) {
  if (std::ranges::count(info.precisions, precision) > 0) return;
  std::string offered;
  for (const Precision each : info.precisions) {
    offered += fmt::format("{}{}", offered.empty() ? "" : ", ", to_string(each));
  }
  fail(ErrorCode::unavailable, "{} ({}) has no {} arithmetic; it offers {}, by {}", info.id(),
       info.name, to_string(precision), offered, info.gemm);
}

std::shared_ptr<Device> open_found(const FoundDevice& found, const DeviceOptions& options) {
  require_precision(found.info, options.precision);
  return found.backend->open(found.info.index, options, make_threads(options.threads));
}

}  // namespace

std::vector<BackendReport> list_backends() {
  std::vector<BackendReport> reports;
  reports.reserve(kKnownBackends.size());
  for (const KnownBackend& known : kKnownBackends) reports.push_back(probe_backend(known).report);
  return reports;
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  names.reserve(kKnownBackends.size());
  for (const KnownBackend& known : kKnownBackends) names.emplace_back(known.name);
  return names;
}

BackendReport report_backend(std::string_view name) {
  return probe_backend(known_backend(name)).report;
}

std::vector<std::string> passed_over(std::string_view choice, const Device& chosen) {
  std::vector<std::string> lines;
  if (settled_choices(choice).front().backend != "auto") return lines;
  for (const KnownBackend& known : std::span(kKnownBackends).subspan(1)) {
    if (known.name == chosen.info().backend) break;
    // Most servers have a display chip, so OpenCL's hardware proves nothing.
    const bool expected = known.name != "opencl" && has_hardware_for(known.name);
    const ProbedBackend probed = probe_backend(known, /*list_devices=*/expected);
    if (probed.damaged || (expected && probed.report.devices.empty())) {
      lines.push_back(explain_absence(probed.report));
    }
  }
  return lines;
}

std::vector<std::string> chosen_devices(std::string_view choice) {
  std::vector<std::string> ids;
  for (const FoundDevice& found : find_all(choice)) ids.push_back(found.info.id());
  return ids;
}

std::shared_ptr<Device> open_device(std::string_view choice, const DeviceOptions& options) {
  const std::vector<FoundDevice> all = find_all(choice);
  std::shared_ptr<Device> first = open_found(all.front(), options);
  DeviceOptions shared = options;
  shared.threads = std::max<u32>(first->threads().count() / all.size(), 1);
  for (const FoundDevice& found : std::span(all).subspan(1)) {
    require_precision(found.info, options.precision);
    first->partners.emplace_back([found, shared] { return open_found(found, shared); });
  }
  return first;
}

std::shared_ptr<Device> open_device_in_turn(std::string_view choice, const DeviceOptions& options,
                                            u32 turn) {
  std::vector<FoundDevice> all = find_all(choice);
  if (turn > 0 && all.size() == 1 && all[0].info.is_gpu && !settled_choices(choice)[0].index)
    all = alike(all[0]);
  return open_found(all[turn % all.size()], options);
}

}  // namespace weft
