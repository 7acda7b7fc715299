# So that a copy finds the libraries that are carried beside it. Unlike RUNPATH, RPATH also serves their own needs, and
# comes before the user's LD_LIBRARY_PATH.
set_target_properties(trainsitter PROPERTIES INSTALL_RPATH "$ORIGIN/lib" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
target_link_options(trainsitter PRIVATE -Wl,--disable-new-dtags)

install(TARGETS trainsitter DESTINATION bin)
install(DIRECTORY ${CMAKE_BINARY_DIR}/share DESTINATION .)
install(FILES LICENSE DESTINATION share/licenses/trainsitter)
install(FILES README.md DESTINATION share/doc/trainsitter)
install(DIRECTORY docs DESTINATION share/doc/trainsitter)
install(DIRECTORY examples DESTINATION share/doc/trainsitter FILES_MATCHING PATTERN *.toml PATTERN *.py PATTERN *.sbatch PATTERN __pycache__ EXCLUDE)

# A program built with the conda-forge toolchain of scripts/with-tools takes its libraries along, to outlive that folder.
get_filename_component(toolchain ${CMAKE_CXX_COMPILER}/../.. ABSOLUTE)
if(EXISTS ${toolchain}/conda-meta AND EXISTS ${toolchain}/bin/patchelf AND EXISTS ${toolchain}/bin/python)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${toolchain}/bin/python\" -B -E -s
    \"${PROJECT_SOURCE_DIR}/packaging/carry_libraries.py\" \"${toolchain}\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")")
endif()
