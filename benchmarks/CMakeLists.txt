add_executable(train_step train_step.cc)
target_link_libraries(train_step PRIVATE skiff::skiff)

add_executable(timed_runs timed_runs.cc)
target_link_libraries(timed_runs PRIVATE skiff::skiff)
