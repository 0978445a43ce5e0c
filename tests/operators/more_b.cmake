target_sources(operators_test PRIVATE recurrent_test.cc sequence_test.cc resample_test.cc vision_test.cc)
