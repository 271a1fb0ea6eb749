# Writes a C file that holds some text files, for base/embedded.h. CMake runs again when one of them changes.
function(tilewood_embed output)
  set(rows "")
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME)
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    string(APPEND rows "    {\"${name}\", (const char[]){${bytes}0}},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT ${output} @ONLY
       CONTENT "#include \"base/embedded.h\"\n\nconst TwEmbeddedFile tw_embedded_files[] = {\n${rows}    {0},\n};\n")
endfunction()
