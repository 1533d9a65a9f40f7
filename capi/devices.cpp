#include "weft/capi/handles.h"
#include "weft/models/tuning/settings.h"
#include "weft/runtime/registry.h"

using namespace weft;
using namespace weft::capi;

namespace {

weft_device_info device_info_for_c(const DeviceInfo& info, const std::string& id) {
  return {sizeof(weft_device_info), id.c_str(),        info.name.c_str(),
          info.driver.c_str(),      info.memory_bytes, info.is_gpu ? 1 : 0};
}

}  // namespace

weft_status weft_list_devices(void (*visit)(const weft_device_info*, void*), void* user) {
  return guarded([&] {
    not_null(visit, "visit");
    for (const BackendReport& backend : list_backends()) {
      for (const DeviceInfo& device : backend.devices) {
        const std::string id = device.id();
        const weft_device_info info = device_info_for_c(device, id);
        visit(&info, user);
      }
    }
  });
}

weft_status weft_device_open(const char* choice, uint32_t threads, weft_device** device) {
  return hand_over(device, "device", [&] {
    const TrainOptions options{.threads = threads};
    check_options(options);
    auto made = std::make_unique<weft_device>();
    made->device = open_device(choice != nullptr ? choice : "", device_options(options));
    made->id = made->device->info().id();
    made->info = device_info_for_c(made->device->info(), made->id);
    return made;
  });
}

const weft_device_info* weft_device_get_info(const weft_device* device) {
  return device != nullptr ? &device->info : nullptr;
}

void weft_device_free(weft_device* device) { delete device; }
