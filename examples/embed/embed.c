/* embed.cc in C99. */

#include <skiff/c_api.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static float pixels[3 * 48 * 192];
  for (size_t i = 0; i < sizeof pixels / sizeof *pixels; ++i) pixels[i] = 0.5f;
  skiff_model* model = NULL;
  skiff_request* request = NULL;
  skiff_tensor *x = NULL, *y = NULL;
  void* scores = NULL;
  size_t count = 0;

  const int failed =
      skiff_model_load(argc > 1 ? argv[1] : "colours.pbtxt", NULL, &model) ||
      skiff_tensor_borrow(SKIFF_FLOAT32, (int64_t[]){1, 3, 48, 192}, 4, pixels, &x) ||
      skiff_request_create(&request) || skiff_request_set_input(request, "x", x) ||
      skiff_model_run(model, request, &y, 1) ||
      skiff_tensor_data(y, SKIFF_FLOAT32, &scores, &count);
  if (failed) fprintf(stderr, "%s\n", skiff_last_error());
  for (size_t i = 0; i < count; ++i) printf("%g\n", ((float*)scores)[i]);

  skiff_tensor_destroy(x);
  skiff_tensor_destroy(y);
  skiff_request_destroy(request);
  skiff_model_destroy(model);
  return failed;
}
