add_library(skiff_executor INTERFACE)
