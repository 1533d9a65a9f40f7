#include "weft/backends/plugin.h"

weft::Backend* weft_plugin_backend() { return &weft::plugin_backend(); }
