add_executable(floor ${PROJECT_SOURCE_DIR}/scripts/benchmarks/floor.c)
target_link_libraries(floor PRIVATE tilewood_core)
