# Files named like plugins that the registry must refuse.
foreach(fault other_version no_plugin newer_library)
  add_library(weft_${fault} MODULE faulty_plugin.cpp)
  target_compile_definitions(weft_${fault} PRIVATE WEFT_FAULT_${fault})
  set_target_properties(weft_${fault} PROPERTIES OUTPUT_NAME weft-cuda CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${fault})
  add_dependencies(runtime_tests weft_${fault})
endforeach()
target_compile_definitions(runtime_tests PRIVATE WEFT_FAULTY_PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
