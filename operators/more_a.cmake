target_sources(skiff_operators PRIVATE more_a.cc)
