target_sources(skiff_executor PRIVATE export.cc trainer.cc)
