set(TILEWOOD_REAL_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH "Real imagery for the tests; they are skipped without it")

add_executable(floor ${PROJECT_SOURCE_DIR}/scripts/benchmarks/floor.c)
add_executable(dispatch ${PROJECT_SOURCE_DIR}/scripts/benchmarks/dispatch.c)
target_link_libraries(floor PRIVATE tilewood_core)
target_link_libraries(dispatch PRIVATE tilewood_core)

add_executable(train_and_ask ${PROJECT_SOURCE_DIR}/examples/train_and_ask.c)
target_link_libraries(train_and_ask PRIVATE libtilewood)

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${UNIT_TESTS})
  string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${source})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE tilewood_core)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS unit)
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
             COMMAND ${WRAPPER_${name}} ${TILEWOOD_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${source})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped"
                       ENVIRONMENT "TILEWOOD=$<TARGET_FILE:tilewood>;TILEWOOD_REAL_DATA=${TILEWOOD_REAL_DATA};PYTHONDONTWRITEBYTECODE=1")
endforeach()

# These start first, and the sanitizer pass of CI leaves them out.
set_tests_properties(cluster_slurm pipeline_resume real_real_data PROPERTIES LABELS slow COST 100)
