target_sources(skiff_operators PRIVATE training.cc)
