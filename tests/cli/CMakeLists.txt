find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME cli COMMAND Python3::Interpreter -B -m unittest discover -p "*_test.py"
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set(variables WEFT_TOOL=$<TARGET_FILE:weft_tool>)
if(TARGET weft_faulty_opencl)
  list(APPEND variables WEFT_FAULTY_OPENCL=$<TARGET_FILE:weft_faulty_opencl>)
endif()
set_tests_properties(cli PROPERTIES ENVIRONMENT "${variables}")
