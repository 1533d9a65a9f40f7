#ifdef WEFT_FAULT_other_version
extern "C" const char* weft_plugin_version() { return "0.0.0 revision 0"; }
extern "C" void* weft_plugin_backend() { __builtin_trap(); }
#endif

#ifdef WEFT_FAULT_newer_library
namespace tbb {
void of_a_later_release();
}
void (*needed_at_once)() = tbb::of_a_later_release;
#endif
