# Builds the example against an installed Tilewood: cmake -S examples -B example -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(tilewood_example LANGUAGES C)

find_package(tilewood REQUIRED)
add_executable(train_and_ask train_and_ask.c)
target_link_libraries(train_and_ask PRIVATE tilewood::tilewood)
