add_layer(base LIBRARIES fmt::fmt FastFloat::fast_float re2::re2 Threads::Threads)
add_layer(model USES base LIBRARIES nlohmann_json::nlohmann_json)
add_layer(logs USES model LIBRARIES PkgConfig::isal)
add_layer(host USES model)
embed_python(host hook_sources.hpp hook_sources python/hook)
add_layer(trace USES model logs checkpoint LIBRARIES simdjson::simdjson)
add_layer(gpu USES model host LIBRARIES ${CMAKE_DL_LIBS})
add_layer(checkpoint USES model LIBRARIES PkgConfig::isal)
add_layer(judge USES model)
embed_files(judge signatures_text.hpp signatures_text src/judge/failure/signatures.toml)
target_link_libraries(judge PRIVATE tomlplusplus::tomlplusplus)
set_source_files_properties(judge/failure/signature_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_layer(store USES model logs)
add_layer(present USES model)
embed_files(present report_assets.hpp report_style src/present/view/report.css report_script src/present/view/report.js)
add_layer(observe USES logs host gpu trace checkpoint judge store)
add_layer(policy USES judge)
add_layer(scheduler USES host store)
add_layer(notify USES host LIBRARIES ${CMAKE_DL_LIBS} ${httplib_libraries})
set_source_files_properties(notify/metrics/metrics_server.cpp PROPERTIES INCLUDE_DIRECTORIES "${httplib_INCLUDE_DIRS}"
  COMPILE_OPTIONS "${httplib_CFLAGS_OTHER}" SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
# libcurl is loaded at run time, so only its headers are needed.
target_include_directories(notify SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
add_layer(query USES observe)
add_layer(mirror USES host checkpoint store)
add_layer(control USES observe policy scheduler notify query mirror)
embed_files(control burn_source.hpp burn_source python/burn/burn_worker.py)
add_layer(cli USES control present LIBRARIES CLI11::CLI11 tomlplusplus::tomlplusplus)
# Not the library's own flags, with which the precompiled header would no longer fit.
target_link_libraries(cli PRIVATE ${ncurses_LINK_LIBRARIES})
set_source_files_properties(cli/terminal.cpp PROPERTIES INCLUDE_DIRECTORIES "${ncurses_INCLUDE_DIRS}" SKIP_UNITY_BUILD_INCLUSION ON)


# Every line of a log passes through a dozen files of these two, and this lets the compiler inline across them.
set_target_properties(logs judge PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(trainsitter main.cpp)
target_link_libraries(trainsitter PRIVATE cli)

add_custom_command(TARGET trainsitter POST_BUILD WORKING_DIRECTORY ${CMAKE_BINARY_DIR}
  COMMAND mkdir -p share/man/man1 share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
  COMMAND trainsitter man > share/man/man1/trainsitter.1
  COMMAND trainsitter completions bash > share/bash-completion/completions/trainsitter
  COMMAND trainsitter completions zsh > share/zsh/site-functions/_trainsitter
  COMMAND trainsitter completions fish > share/fish/vendor_completions.d/trainsitter.fish)
