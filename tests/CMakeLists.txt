set(TILEWOOD_REAL_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH "Real imagery for the tests; they are skipped without it")

add_executable(floor ${PROJECT_SOURCE_DIR}/scripts/benchmarks/floor.c)
add_executable(dispatch ${PROJECT_SOURCE_DIR}/scripts/benchmarks/dispatch.c)
target_link_libraries(floor PRIVATE tilewood_core)
target_link_libraries(dispatch PRIVATE tilewood_core)

add_executable(train_and_ask ${PROJECT_SOURCE_DIR}/examples/train_and_ask.c)
target_link_libraries(train_and_ask PRIVATE libtilewood)

add_executable(fuzz EXCLUDE_FROM_ALL fuzz/entry.c)
target_include_directories(fuzz PRIVATE .)
target_link_libraries(fuzz PRIVATE tilewood_core -fsanitize=fuzzer)

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${UNIT_TESTS})
  string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${source})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE tilewood_core)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS sanitize)
endforeach()

# The distribution's Python has the tests' packages more often than the first on the PATH.
foreach(candidate python3 /usr/bin/python3)
  if(NOT TILEWOOD_TEST_PYTHON)
    execute_process(COMMAND ${candidate} -c "import h5py, pytest, scipy, skimage, sklearn, yaml, osgeo.gdal_array"
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
      set(TILEWOOD_TEST_PYTHON ${candidate} CACHE STRING "The Python that runs the tests")
    endif()
  endif()
endforeach()
if(NOT TILEWOOD_TEST_PYTHON)
  message(STATUS "No python3 with pytest, GDAL, h5py and scikit-learn, so only the unit tests are built; scripts/test installs them")
  return()
endif()

set(WRAPPER_cluster_slurm ${PROJECT_SOURCE_DIR}/scripts/with-slurm)
file(GLOB PROGRAM_TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(source ${PROGRAM_TESTS})
  string(REGEX REPLACE "/test_(.*)\\.py$" "_\\1" name ${source})
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${WRAPPER_${name}} ${TILEWOOD_TEST_PYTHON} -m pytest -q -rP -p no:cacheprovider ${source})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped"
                       ENVIRONMENT "TILEWOOD=$<TARGET_FILE:tilewood>;TILEWOOD_REAL_DATA=${TILEWOOD_REAL_DATA};PYTHONDONTWRITEBYTECODE=1")
endforeach()

# The longest start first.
set_tests_properties(cluster_slurm pipeline_resume models_networks real_real_data real_real_classes PROPERTIES COST 100)

# CI has time to run these again under the sanitizers. Between them they reach every stage.
set_tests_properties(catalog_families catalog_sentinel graph_neighbourhoods pipeline_bad_input pipeline_objects
                     simulate_examples store_formats PROPERTIES LABELS sanitize)
