target_sources(skiff_operators PRIVATE losses.cc)
