find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME surface COMMAND Python3::Interpreter -B -m unittest discover -p "*_test.py"
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(surface PROPERTIES ENVIRONMENT WEFT_BUILD=${PROJECT_BINARY_DIR})
