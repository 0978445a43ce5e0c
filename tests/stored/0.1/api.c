/* A program that calls every function of skiff 0.1's C API. Its argument is a prefix to write files
 * under. */

#include <skiff/c_api.h>
#include <stdio.h>
#include <string.h>

static int failures = 0;

static void Expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d does not hold: %s\n", line, skiff_last_error());
  ++failures;
}

#define EXPECT(condition) Expect(condition, __LINE__)
#define OK(call) EXPECT((call) == 0)

static int Near(double a, double b) { return a - b < 1e-5 && b - a < 1e-5; }

static size_t Read(const char* path, char* bytes, size_t most) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return 0;
  const size_t size = fread(bytes, 1, most, file);
  fclose(file);
  return size;
}

static double ResultOf(skiff_model* model, const skiff_request* request) {
  skiff_tensor* y = NULL;
  void* data = NULL;
  OK(skiff_model_run(model, request, &y, 1));
  OK(skiff_tensor_data(y, 5 /* SKIFF_FLOAT32 */, &data, NULL));
  const double result = data != NULL ? *(float*)data : 0;
  skiff_tensor_destroy(y);
  skiff_model_destroy(model);
  return result;
}

static void UseTensors(void) {
  const int64_t dims[] = {3, 1};
  const int64_t lengths[] = {1, 2};
  const int64_t* levels[] = {lengths};
  size_t count = 2;
  skiff_tensor *tensor = NULL, *twin = NULL;
  struct DLManagedTensor* managed = NULL;
  skiff_info info = {0};
  OK(skiff_tensor_create(SKIFF_INT64, dims, 2, &tensor));
  OK(skiff_tensor_set_lod(tensor, levels, &count, 1));
  OK(skiff_tensor_lod(tensor, 0, levels, &count));
  EXPECT(count == 2 && levels[0][1] == 2);
  OK(skiff_tensor_to_dlpack(tensor, &managed));
  OK(skiff_tensor_from_dlpack(managed, &twin));
  OK(skiff_tensor_info(twin, &info));
  EXPECT(info.dtype == 3 && info.rank == 2 && info.dims[0] == 3 && info.lod_levels == 0);
  skiff_tensor_destroy(tensor);
  skiff_tensor_destroy(twin);
}

static void UseModel(const skiff_options* options, const skiff_request* request) {
  static char program[4096], weights[256];
  skiff_model* model = NULL;
  skiff_info info = {0};
  size_t count = 0;
  OK(skiff_model_load_from_memory(
      program, Read("line/inference.pdmodel", program, sizeof program), weights,
      Read("line/inference.pdiparams", weights, sizeof weights), options, &model));
  EXPECT(skiff_model_input_count(model, &count) == SKIFF_OK && count == 1);
  EXPECT(skiff_model_output_count(model, &count) == SKIFF_OK && count == 1);
  EXPECT(skiff_model_input(model, 0, &info) == SKIFF_OK && strcmp(info.name, "x") == 0);
  EXPECT(skiff_model_output(model, 0, &info) == SKIFF_OK && strcmp(info.name, "y") == 0);
  OK(skiff_model_release_memory(model));
  EXPECT(Near(ResultOf(model, request), 1));
}

static void Train(const skiff_options* options, const skiff_request* request, const char* prefix) {
  const char* outputs[] = {"y"};
  skiff_trainer* trainer = NULL;
  double loss = 0;
  OK(skiff_trainer_load("main.pdmodel", "startup.pbtxt", NULL, "loss", options, &trainer));
  OK(skiff_trainer_restore(trainer, "checkpoint.skiff"));
  OK(skiff_trainer_step(trainer, request, &loss));
  EXPECT(Near(loss, 2.56));
  OK(skiff_trainer_save_checkpoint(trainer, prefix));
  OK(skiff_trainer_export(trainer, outputs, 1, prefix));
  EXPECT(remove(prefix) == 0);
  skiff_trainer_destroy(trainer);
}

int main(int argc, char** argv) {
  const int64_t dims[] = {1, 1};
  float one = 1, result = 0;
  skiff_options* options = NULL;
  skiff_request* request = NULL;
  skiff_tensor *x = NULL, *y = NULL, *none = NULL;
  skiff_model* model = NULL;
  if (argc != 2) return 1;

  EXPECT(strlen(skiff_version()) >= 5);
  UseTensors();
  OK(skiff_options_create(&options));
  OK(skiff_options_set_threads(options, 1));
  OK(skiff_options_set_cuda_device(options, -1));
  OK(skiff_options_set_seed(options, 7));
  OK(skiff_options_set_memory_limit(options, 1 << 20));
  OK(skiff_options_set_loop_limit(options, 10));
  OK(skiff_tensor_borrow(SKIFF_FLOAT32, dims, 2, &one, &x));
  OK(skiff_request_create(&request));
  OK(skiff_request_set_input(request, "x", x));
  UseModel(options, request);
  Train(options, request, argv[1]);

  OK(skiff_options_add_fetch(options, "y"));
  OK(skiff_tensor_borrow(SKIFF_FLOAT32, dims, 2, &result, &y));
  OK(skiff_request_set_output(request, "y", y));
  OK(skiff_request_set_timeout(request, 3600));
  OK(skiff_model_load(argv[1], options, &model));
  EXPECT(Near(ResultOf(model, request), 2.08) && Near(result, 2.08));

  EXPECT(skiff_model_load("absent", NULL, &model) == 3 /* SKIFF_ERROR_NOT_FOUND */);
  OK(skiff_model_load("line", NULL, &model));
  OK(skiff_request_cancel(request));
  EXPECT(skiff_model_run(model, request, &none, 1) == 9 /* SKIFF_ERROR_CANCELLED */);
  skiff_model_destroy(model);
  skiff_tensor_destroy(x);
  skiff_tensor_destroy(y);
  skiff_request_destroy(request);
  skiff_options_destroy(options);
  return failures > 0;
}
