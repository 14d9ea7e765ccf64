# What the c10d program shares with the tests (the launcher, the reader of traces) and with bench/
# (the timing loop).
add_library(c10d_tools STATIC json.c launch.c orphans.c output.c progress.c usage.c values.c
  bench/benchmarks.c bench/loop.c bench/options.c bench/pattern.c bench/results.c bench/series.c
  trace/read.c trace/report.c trace/timeline.c)
target_include_directories(c10d_tools PUBLIC .)
target_link_libraries(c10d_tools PUBLIC c10d_internal)

add_executable(c10d_program main.c fabric.c info.c run.c bench/command.c trace/command.c)
target_link_libraries(c10d_program PRIVATE c10d_tools)
set_target_properties(c10d_program PROPERTIES OUTPUT_NAME c10d)
