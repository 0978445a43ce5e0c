target_sources(skiff_operators PRIVATE more_b.cc)
