# Configures cmake/GpuToolkits.cmake against stand-ins for nvcc, in the current folder.
cmake_minimum_required(VERSION 3.25)

set(folder ${CMAKE_CURRENT_BINARY_DIR}/toolkits)

function(expect choice nvcc_script should_fail expected)
  file(REMOVE_RECURSE ${folder})
  file(WRITE ${folder}/CMakeLists.txt "cmake_minimum_required(VERSION 3.25)
    project(toolkits NONE)
    include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/GpuToolkits.cmake)
    message(\"CUDA is \${WEFT_WITH_CUDA} for \${WEFT_CUDA_ARCHITECTURES}.\")")
  file(WRITE ${folder}/nvcc "#!/bin/sh\n${nvcc_script}\n")
  file(CHMOD ${folder}/nvcc PERMISSIONS OWNER_READ OWNER_EXECUTE)
  execute_process(COMMAND ${CMAKE_COMMAND} -G "${GENERATOR}" -S ${folder} -B ${folder}/build
                          -DWEFT_HIP=OFF -DWEFT_CUDA=${choice} -DWEFT_NVCC=${folder}/nvcc
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL should_fail OR NOT output MATCHES "${expected}")
    message(SEND_ERROR "Expected status ${should_fail} and '${expected}', not ${status}:\n${output}")
  endif()
endfunction()

set(rejecting "echo unsupported-GNU-version >&2; exit 1")
expect(AUTO "${rejecting}" 0 "CUDA is OFF")
expect(AUTO "${rejecting}" 0 "unsupported-GNU-version")
expect(ON "${rejecting}" 1 "unsupported-GNU-version")
expect(AUTO "printf 'sm_%s\\n' 75 80 86 90" 0 "CUDA is ON for 75;80;90\\.")
expect(AUTO "printf 'sm_%s\\n' 75 80 90 100 103 120" 0 "CUDA is ON for 75;80;90;100;120\\.")
