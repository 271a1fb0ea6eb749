cmake_minimum_required(VERSION 3.20)
project(tilewood VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Validated maps from satellite archives, on a laptop or a cluster")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
option(TILEWOOD_WERROR "Treat warnings as errors" OFF)
option(TILEWOOD_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(BUILD_TESTING "Build the tests and the benchmarks' helpers" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON) # vector types and cleanup attributes
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
include(GNUInstallDirs)

find_package(MPI REQUIRED COMPONENTS C)
set(HDF5_PREFER_PARALLEL TRUE)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C HL)
if(NOT HDF5_IS_PARALLEL)
  message(FATAL_ERROR "Parallel HDF5 is needed; install it and delete the CMake cache")
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET gdal>=3 glib-2.0>=2.68 jansson>=2.14 yaml-0.1 gsl)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(DEFLATE_INCLUDE_DIR libdeflate.h REQUIRED)

# Contracting a * b + c would make the instruction sets disagree. The other two let loops with sqrt and selects
# vectorise, and change no result.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math
                    -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${TILEWOOD_WERROR}>:-Werror>)
# Clang takes a variable that is only there to be cleaned up for unused, and `a & b` without a branch for a slip.
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  add_compile_options(-Wno-unused-variable -Wno-bitwise-conditional-parentheses -Wno-unknown-pragmas)
endif()
if(TILEWOOD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(tilewood_settings INTERFACE)
target_include_directories(tilewood_settings INTERFACE src include)
target_include_directories(tilewood_settings SYSTEM INTERFACE ${DEFLATE_INCLUDE_DIR})
target_compile_definitions(tilewood_settings INTERFACE _GNU_SOURCE TW_VERSION="${PROJECT_VERSION}")

# Each of these adds a kind of model. -DTILEWOOD_<NAME>=OFF leaves one out.
function(tilewood_optional name library header)
    option(TILEWOOD_${name} "Use lib${library} if it is installed" ON)
    find_library(${name}_LIBRARY ${library})
    cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
    # The header beside the library comes first: another version's may lay its structures out differently.
    find_path(${name}_INCLUDE_DIR ${header} HINTS ${folder}/../include PATH_SUFFIXES ${ARGN})
    if(TILEWOOD_${name} AND ${name}_LIBRARY AND ${name}_INCLUDE_DIR)
        target_compile_definitions(tilewood_settings INTERFACE TW_HAVE_${name})
        target_include_directories(tilewood_settings SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
        target_link_libraries(tilewood_settings INTERFACE ${${name}_LIBRARY})
        if(NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
            set(CMAKE_INSTALL_RPATH ${CMAKE_INSTALL_RPATH} ${folder} PARENT_SCOPE)
        endif()
    else()
        message(STATUS "Building without lib${library}")
    endif()
endfunction()
# ONNX Runtime is linked before all else: it may need a newer C++ library than the others would load.
tilewood_optional(ONNX onnxruntime onnxruntime_c_api.h onnxruntime onnxruntime/core/session)
tilewood_optional(XGBOOST xgboost xgboost/c_api.h)
tilewood_optional(SVM svm svm.h libsvm)

target_link_libraries(tilewood_settings INTERFACE hdf5::hdf5_hl hdf5::hdf5 MPI::MPI_C PkgConfig::LIBRARIES
                      ${DEFLATE_LIBRARY} m)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
set(KERNELS ${SOURCES})
set(COMMAND_LINE ${SOURCES})
list(FILTER KERNELS INCLUDE REGEX "\\.simd\\.c$")
list(FILTER COMMAND_LINE INCLUDE REGEX "/src/cli/[^/]*$")
list(REMOVE_ITEM SOURCES ${COMMAND_LINE} ${PROJECT_SOURCE_DIR}/src/api/api.c)

include(cmake/Embed.cmake)
file(GLOB EMBEDDED CONFIGURE_DEPENDS config/*.yaml src/report/*.css)
tilewood_embed(${PROJECT_BINARY_DIR}/embedded.c ${EMBEDDED})

add_library(tilewood_core STATIC ${SOURCES} ${PROJECT_BINARY_DIR}/embedded.c)
target_link_libraries(tilewood_core PUBLIC tilewood_settings)

# Kernels are compiled once more for each instruction set, and base/isa.h chooses at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(FLAGS_AVX2 -mavx2)
  set(FLAGS_AVX512 -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  foreach(isa AVX2 AVX512)
    add_library(tilewood_${isa} OBJECT ${KERNELS})
    target_link_libraries(tilewood_${isa} PRIVATE tilewood_settings)
    target_compile_options(tilewood_${isa} PRIVATE ${FLAGS_${isa}})
    target_compile_definitions(tilewood_${isa} PRIVATE TW_BUILD_${isa})
    target_sources(tilewood_core PRIVATE $<TARGET_OBJECTS:tilewood_${isa}>)
  endforeach()
endif()

add_library(libtilewood SHARED src/api/api.c)
target_link_libraries(libtilewood PRIVATE tilewood_core)
target_include_directories(libtilewood INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(libtilewood PROPERTIES OUTPUT_NAME tilewood EXPORT_NAME tilewood VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR})

add_executable(tilewood ${COMMAND_LINE})
target_link_libraries(tilewood PRIVATE tilewood_core)

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
