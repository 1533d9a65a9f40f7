# weft_add_kernels(TARGET NAME name FILES file...)
#
# Builds kernel files for every backend and adds them to TARGET, whose sources can then include
# "name.h" and call `const weft::Module& name()`. WEFT_INCLUDE_DIR must name the folder that holds
# weft/runtime when this file is included.
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/GpuToolkits.cmake)

set_property(GLOBAL PROPERTY WEFT_KERNEL_INCLUDE_DIR ${WEFT_INCLUDE_DIR})
option(WEFT_KERNEL_REPORTS "Print each kernel's registers and spills while building" OFF)

# The driver compiles PTX for any newer card. That for 80 is the oldest that has every matrix
# instruction.
function(weft_ptx_architectures result)
  list(GET WEFT_CUDA_ARCHITECTURES 0 -1 chosen)
  if(80 IN_LIST WEFT_CUDA_ARCHITECTURES)
    list(INSERT chosen 1 80)
  endif()
  list(REMOVE_DUPLICATES chosen)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

function(weft_cuda_flags result)
  set(flags -fatbin -std=c++17 -x cu --threads 0)
  foreach(architecture ${WEFT_CUDA_ARCHITECTURES})
    list(APPEND flags -gencode arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  weft_ptx_architectures(with_ptx)
  foreach(architecture ${with_ptx})
    list(APPEND flags -gencode arch=compute_${architecture},code=compute_${architecture})
  endforeach()
  if(WEFT_KERNEL_REPORTS)
    list(APPEND flags --resource-usage)
  endif()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

function(weft_hip_flags result)
  list(TRANSFORM WEFT_HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE flags)
  list(APPEND flags --genco -std=c++17 -O3)
  if(WEFT_KERNEL_REPORTS)
    list(APPEND flags -Rpass-analysis=kernel-resource-usage)
  endif()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

function(weft_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 module "" NAME FILES)
  if(NOT module_NAME MATCHES "^[A-Za-z_][A-Za-z0-9_]*$" OR module_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: weft_add_kernels(TARGET NAME identifier FILES file...)")
  endif()
  get_property(include_dir GLOBAL PROPERTY WEFT_KERNEL_INCLUDE_DIR)
  set(dialect ${include_dir}/weft/runtime/dialect)
  set(templates ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_kernels)
  set(stem ${folder}/${module_NAME})

  set(shared ${dialect}/waves.h ${dialect}/tile.h)
  set(files "")
  set(includes "")
  foreach(file IN LISTS module_FILES)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    list(APPEND files ${file})
    string(APPEND includes "#include \"${file}\"\n")
  endforeach()

  configure_file(${templates}/module.h.in ${stem}.h @ONLY)
  configure_file(${templates}/module.cpp.in ${stem}.cpp @ONLY)
  add_custom_command(
    OUTPUT ${stem}.cl ${stem}_entries.inc
    COMMAND ${CMAKE_COMMAND} "-DFILES=${shared};${files}" -DPRELUDE=${dialect}/opencl.h
            -DSTEM=${stem} -P ${templates}/Gather.cmake
    DEPENDS ${files} ${shared} ${dialect}/opencl.h ${templates}/Gather.cmake ${stem}.cpp
    COMMENT "Gathering the kernels of ${module_NAME}" VERBATIM)

  set(forms ${stem}.cl)
  set(embed_opencl "WEFT_FILE(\"${stem}.cl\")")
  set(compiler_cuda ${WEFT_NVCC})
  set(compiler_hip ${WEFT_HIPCC})
  foreach(form cuda hip)
    string(TOUPPER ${form} backend)
    set(embed_${form} "\"\"")
    if(NOT WEFT_WITH_${backend})
      continue()
    endif()
    cmake_language(CALL weft_${form}_flags flags)
    set(source ${stem}_${form}.cu)
    set(binary ${stem}_${form}.bin)
    configure_file(${templates}/form.cu.in ${source} @ONLY)
    add_custom_command(
      OUTPUT ${binary}
      COMMAND ${compiler_${form}} ${flags} -I${include_dir} ${source} -o ${binary}
      DEPENDS ${source} ${files} ${shared} ${dialect}/cuda.h ${dialect}/${form}.h
              ${stem}_entries.inc ${dialect}/shared_launch.h ${dialect}/parameter_block.h
      COMMENT "Building ${module_NAME} for ${backend}" VERBATIM)
    list(APPEND forms ${binary})
    set(embed_${form} "WEFT_FILE(\"${binary}\")")
  endforeach()
  configure_file(${templates}/forms.cpp.in ${stem}_forms.cpp @ONLY)

  target_sources(${target} PRIVATE ${stem}.cpp ${stem}_forms.cpp)
  target_include_directories(${target} PRIVATE ${folder})
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_source_files_properties(${stem}.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              OBJECT_DEPENDS ${stem}_entries.inc)
  set_source_files_properties(${stem}_forms.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              OBJECT_DEPENDS "${forms}" COMPILE_OPTIONS -fno-lto)
endfunction()
