add_executable(train_step train_step.cc)
target_link_libraries(train_step PRIVATE skiff::skiff)
