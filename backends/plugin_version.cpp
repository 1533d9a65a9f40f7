#include "weft/runtime/backend.h"

const char* weft_plugin_version() { return WEFT_PLUGIN_VERSION; }
