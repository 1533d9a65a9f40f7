#include "weft/backends/plugin.h"

const char* weft_plugin_version() { return WEFT_PLUGIN_VERSION; }
weft::Backend* weft_plugin_backend() { return &weft::plugin_backend(); }
