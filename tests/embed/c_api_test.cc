// examples/embed/embed.c shows that the header is C99.

#include "skiff/c_api.h"

#include <array>
#include <cmath>
#include <thread>

#include "tests/embed/network.h"

namespace skiff {
namespace {

testing::AssertionResult Gives(skiff_status got, skiff_status expected = SKIFF_OK,
                               std::string_view fragment = "") {
  if (got == expected && std::string_view(skiff_last_error()).find(fragment) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << got << ": " << skiff_last_error();
}

// Its model takes sequences "x" of rows of two, and gives "sums" of each and "twice" x.
class CApi : public testing::Test {
 protected:
  void SetUp() override {
    Program main, startup;
    Builder net(main, startup);
    const Variable x = net.Data("x", {-1, 2}, {.lod_level = 1});
    net.Append(
        {"sequence_pool", {{"X", {x}}}, {{"Out", {"sums"}}}, {{"pooltype", std::string("SUM")}}});
    net.Append(
        {"elementwise_mul", {{"X", {x}}, {"Y", {net.Parameter("w", {1})}}}, {{"Out", {"twice"}}}});
    Scope weights;
    weights.Set("w", LoDTensor::From({1}, Floats{2}));
    Export(main, {"sums", "twice"}, weights, folder.path / "net");
    main = ForInference(main, {"sums", "twice"});
    program_bytes = SerializeProgram(main);
    weight_bytes = SerializeWeights(main, weights);

    const int64_t* levels = lengths.data();
    const size_t count = lengths.size();
    ASSERT_TRUE(Gives(skiff_model_load(folder.path.c_str(), nullptr, &model)));
    ASSERT_TRUE(Gives(skiff_tensor_borrow(SKIFF_FLOAT32, dims.data(), 2, rows.data(), &input)));
    ASSERT_TRUE(Gives(skiff_tensor_set_lod(input, &levels, &count, 1)));
    ASSERT_TRUE(Gives(skiff_request_create(&request)));
    ASSERT_TRUE(Gives(skiff_request_set_input(request, "x", input)));
    ASSERT_TRUE(Gives(skiff_options_create(&options)));
  }

  void TearDown() override {
    skiff_model_destroy(model);  // first, as its outputs outlive it
    for (skiff_tensor* tensor : {input, outputs[0], outputs[1]}) skiff_tensor_destroy(tensor);
    skiff_request_destroy(request);
    skiff_options_destroy(options);
  }

  skiff_status RunModel(size_t count = 2) {
    for (skiff_tensor*& output : outputs) skiff_tensor_destroy(std::exchange(output, nullptr));
    return skiff_model_run(model, request, outputs.data(), count);
  }

  skiff_status LoadFromMemory(const std::string& program, const std::string& weights) {
    skiff_model_destroy(model);
    return skiff_model_load_from_memory(program.data(), program.size(), weights.data(),
                                        weights.size(), options, &model);
  }

  static Floats ElementsOf(const skiff_tensor* tensor) {
    void* data = nullptr;
    size_t count = 0;
    EXPECT_TRUE(Gives(skiff_tensor_data(tensor, SKIFF_FLOAT32, &data, &count)));
    return {static_cast<float*>(data), static_cast<float*>(data) + count};
  }

  void ExpectARunToWork() {
    ASSERT_TRUE(Gives(RunModel()));
    EXPECT_EQ(ElementsOf(outputs[0]), (Floats{4, 6, 5, 6}));
    EXPECT_EQ(ElementsOf(outputs[1]), (Floats{2, 4, 6, 8, 10, 12}));
  }

  const TemporaryFolder folder;
  std::string program_bytes, weight_bytes;
  Floats rows = {1, 2, 3, 4, 5, 6};
  Dims dims = {3, 2};
  Dims lengths = {2, 1};
  skiff_model* model = nullptr;
  skiff_options* options = nullptr;
  skiff_request* request = nullptr;
  skiff_tensor* input = nullptr;
  std::array<skiff_tensor*, 2> outputs{};
};

TEST_F(CApi, RunsWithLoDInAndOut) {
  ExpectARunToWork();
  skiff_info info{};
  ASSERT_TRUE(Gives(skiff_tensor_info(outputs[1], &info)));
  EXPECT_EQ(Dims(info.dims, info.dims + info.rank), dims);
  EXPECT_EQ(info.lod_levels, 1);
  const int64_t* level = nullptr;
  size_t count = 0;
  ASSERT_TRUE(Gives(skiff_tensor_lod(outputs[1], 0, &level, &count)));
  EXPECT_EQ(Dims(level, level + count), lengths);
  EXPECT_TRUE(Gives(skiff_tensor_lod(outputs[1], 1, &level, &count), SKIFF_ERROR_VALUE, "level 1"));
  EXPECT_TRUE(Gives(skiff_model_release_memory(model)));
  ExpectARunToWork();
}

TEST_F(CApi, DescribesAModel) {
  size_t count = 0;
  skiff_info info{};
  EXPECT_TRUE(Gives(skiff_model_input_count(model, &count)) && count == 1);
  EXPECT_TRUE(Gives(skiff_model_output_count(model, &count)) && count == 2);
  ASSERT_TRUE(Gives(skiff_model_input(model, 0, &info)));
  EXPECT_STREQ(info.name, "x");
  EXPECT_EQ(info.dtype, SKIFF_FLOAT32);
  EXPECT_EQ(Dims(info.dims, info.dims + info.rank), (Dims{-1, 2}));
  EXPECT_EQ(info.lod_levels, 1);
  ASSERT_TRUE(Gives(skiff_model_output(model, 1, &info)));
  EXPECT_STREQ(info.name, "twice");
  EXPECT_EQ(info.lod_levels, 1);
  EXPECT_TRUE(Gives(skiff_model_output(model, 2, &info), SKIFF_ERROR_VALUE, "index is 2"));
}

TEST_F(CApi, LoadsFromMemoryWithOptions) {
  EXPECT_TRUE(Gives(LoadFromMemory("no program", ""), SKIFF_ERROR_FORMAT));
  EXPECT_EQ(model, nullptr);
  EXPECT_TRUE(Gives(LoadFromMemory(program_bytes, "short"), SKIFF_ERROR_FORMAT));
  EXPECT_TRUE(Gives(skiff_options_set_cuda_device(options, 4096)));
  EXPECT_TRUE(Gives(LoadFromMemory(program_bytes, weight_bytes), SKIFF_ERROR_UNSUPPORTED));

  EXPECT_TRUE(Gives(skiff_options_set_cuda_device(options, -1)));
  EXPECT_TRUE(Gives(skiff_options_set_threads(options, 1)));
  EXPECT_TRUE(Gives(skiff_options_set_memory_limit(options, 8)));
  EXPECT_TRUE(Gives(skiff_options_add_fetch(options, "twice")));
  ASSERT_TRUE(Gives(LoadFromMemory(std::string(program_bytes), std::string(weight_bytes))));
  EXPECT_TRUE(Gives(RunModel(1), SKIFF_ERROR_MEMORY, "limit is 8"));

  skiff_tensor* memory = nullptr;
  ASSERT_TRUE(Gives(skiff_tensor_create(SKIFF_FLOAT32, Dims{7}.data(), 1, &memory)));
  EXPECT_TRUE(Gives(skiff_request_set_output(request, "twice", memory)));
  EXPECT_TRUE(Gives(RunModel(1)));
  EXPECT_EQ(ElementsOf(memory), (Floats{2, 4, 6, 8, 10, 12, 0}));
  skiff_tensor_destroy(memory);
}

TEST_F(CApi, GivesAStatusForEachNull) {
  skiff_tensor* tensor = input;
  skiff_trainer* trainer = nullptr;
  DLManagedTensor* managed = nullptr;
  skiff_info info{};
  size_t count = 1;
  void* data = nullptr;
  const int64_t* level = nullptr;
  for (int call = 0; const skiff_status status : {
                         skiff_tensor_create(SKIFF_BOOL, nullptr, 1, &tensor),
                         skiff_tensor_create(SKIFF_BOOL, nullptr, 0, nullptr),
                         skiff_tensor_borrow(SKIFF_BOOL, dims.data(), 2, nullptr, &tensor),
                         skiff_tensor_from_dlpack(nullptr, &tensor),
                         skiff_tensor_to_dlpack(nullptr, &managed),
                         skiff_tensor_to_dlpack(input, nullptr),
                         skiff_tensor_info(nullptr, &info),
                         skiff_tensor_info(input, nullptr),
                         skiff_tensor_data(nullptr, SKIFF_FLOAT32, &data, nullptr),
                         skiff_tensor_data(input, SKIFF_FLOAT32, nullptr, nullptr),
                         skiff_tensor_set_lod(nullptr, nullptr, nullptr, 0),
                         skiff_tensor_set_lod(input, nullptr, &count, 1),
                         skiff_tensor_set_lod(input, &level, &count, 1),
                         skiff_tensor_set_lod(input, &level, nullptr, 1),
                         skiff_tensor_lod(nullptr, 0, &level, &count),
                         skiff_tensor_lod(input, 0, nullptr, &count),
                         skiff_options_create(nullptr),
                         skiff_options_set_threads(nullptr, 1),
                         skiff_options_set_cuda_device(nullptr, 0),
                         skiff_options_set_seed(nullptr, 1),
                         skiff_options_set_memory_limit(nullptr, 1),
                         skiff_options_add_fetch(options, nullptr),
                         skiff_request_create(nullptr),
                         skiff_request_set_input(nullptr, "x", input),
                         skiff_request_set_input(request, nullptr, input),
                         skiff_request_set_input(request, "x", nullptr),
                         skiff_request_set_output(request, "sums", nullptr),
                         skiff_request_set_timeout(nullptr, 1),
                         skiff_request_cancel(nullptr),
                         skiff_model_load(folder.path.c_str(), nullptr, nullptr),
                         skiff_model_input_count(nullptr, &count),
                         skiff_model_output_count(model, nullptr),
                         skiff_model_input(nullptr, 0, &info),
                         skiff_model_output(model, 0, nullptr),
                         skiff_model_run(nullptr, request, outputs.data(), 2),
                         skiff_model_run(model, nullptr, outputs.data(), 2),
                         skiff_model_run(model, request, nullptr, 2),
                         skiff_model_release_memory(nullptr),
                         skiff_trainer_load(nullptr, nullptr, nullptr, nullptr, nullptr, &trainer),
                         skiff_trainer_step(nullptr, request, nullptr),
                         skiff_trainer_save_checkpoint(nullptr, "file"),
                         skiff_trainer_restore(nullptr, nullptr),
                         skiff_trainer_export(nullptr, nullptr, 0, "prefix"),
                     }) {
    EXPECT_EQ(status, SKIFF_ERROR_VALUE) << "call " << call;
    ++call;
  }
  EXPECT_EQ(tensor, nullptr);
  skiff_trainer_destroy(nullptr);
  ExpectARunToWork();
}

TEST_F(CApi, GivesAStatusForWrongTypesAndValues) {
  skiff_tensor* tensor = nullptr;
  void* data = nullptr;
  for (const skiff_dtype dtype : {-1, 7, 23, 256 + SKIFF_FLOAT32})
    EXPECT_TRUE(Gives(skiff_tensor_create(dtype, nullptr, 0, &tensor), SKIFF_ERROR_TYPE));
  for (const Dims& wrong : {Dims{-1, 2}, Dims{INT64_MAX, 4}})
    EXPECT_TRUE(
        Gives(skiff_tensor_create(SKIFF_UINT8, wrong.data(), 2, &tensor), SKIFF_ERROR_VALUE));
  EXPECT_TRUE(Gives(skiff_tensor_data(input, SKIFF_INT64, &data, nullptr), SKIFF_ERROR_TYPE));
  EXPECT_TRUE(Gives(skiff_model_release_memory(reinterpret_cast<skiff_model*>(request)),
                    SKIFF_ERROR_TYPE, "not a skiff_model"));
  skiff_model_destroy(reinterpret_cast<skiff_model*>(request));
  EXPECT_TRUE(Gives(skiff_options_set_threads(options, -1), SKIFF_ERROR_VALUE));
  EXPECT_TRUE(Gives(skiff_request_set_timeout(request, NAN), SKIFF_ERROR_VALUE));
  EXPECT_TRUE(Gives(RunModel(1), SKIFF_ERROR_VALUE, "has 2 outputs"));
  const int64_t* levels = dims.data();
  const size_t count = 2;
  EXPECT_TRUE(
      Gives(skiff_tensor_set_lod(input, &levels, &count, 1), SKIFF_ERROR_VALUE, "add up to 5"));

  ASSERT_TRUE(Gives(skiff_tensor_create(SKIFF_INT32, dims.data(), 2, &tensor)));
  EXPECT_TRUE(Gives(skiff_request_set_input(request, "x", tensor)));
  skiff_tensor_destroy(tensor);
  EXPECT_TRUE(Gives(RunModel(), SKIFF_ERROR_TYPE, "is int32, expected float32"));
  std::jthread([] { EXPECT_STREQ(skiff_last_error(), ""); }).join();
  EXPECT_TRUE(Gives(skiff_request_set_input(request, "x", input)));
  ExpectARunToWork();
}

TEST_F(CApi, StopsAtATimeoutOrWhenCancelled) {
  ASSERT_TRUE(Gives(LoadFromMemory(SerializeProgram(EndlessProgram()), "")));
  skiff_tensor* one = nullptr;
  ASSERT_TRUE(Gives(skiff_tensor_create(SKIFF_FLOAT32, Dims{1}.data(), 1, &one)));
  EXPECT_TRUE(Gives(skiff_request_set_input(request, "x", one)));
  skiff_tensor_destroy(one);
  EXPECT_TRUE(Gives(skiff_request_set_timeout(request, 0.01)));
  EXPECT_TRUE(Gives(RunModel(1), SKIFF_ERROR_TIMEOUT, "deadline"));
  EXPECT_TRUE(Gives(skiff_request_set_timeout(request, INFINITY)));
  const std::jthread caller(
      [&] { EXPECT_TRUE(Gives(RunModel(1), SKIFF_ERROR_CANCELLED, "cancelled")); });
  EXPECT_TRUE(Gives(skiff_request_cancel(request)));
}

TEST_F(CApi, IsNoCancellationPoint) {
  skiff_model_destroy(std::exchange(model, nullptr));
  std::jthread([&] {
    pthread_cancel(pthread_self());
    skiff_model_load(folder.path.c_str(), nullptr, &model);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
  }).join();
  ExpectARunToWork();
}

// The loss is the mean of (w x)², with the slope 2 w × the mean of x².
TEST_F(CApi, TrainsSavesAndExports) {
  Program main, startup;
  Builder net(main, startup);
  const Variable y =
      net.Data("x", {-1, 2}) * net.Parameter("w", {1}, {.initializer = ConstantInit(1)});
  const Variable loss = layers::Mean(layers::Square(y));
  Sgd(0.01f).Minimize(loss);
  const auto path = [&](const char* name) { return (folder.path / "train" / name).string(); };
  SaveProgram(main, path("main"));
  SaveProgram(startup, path("startup"));

  skiff_trainer* trainer = nullptr;
  ASSERT_TRUE(Gives(skiff_trainer_load(path("main").c_str(), path("startup").c_str(), nullptr,
                                       loss.name().c_str(), options, &trainer)));
  const double mean_square = 91.0 / 6;
  const double w = 1 - 0.02 * mean_square;
  const auto step = [&] {
    double value = 0;
    EXPECT_TRUE(Gives(skiff_trainer_step(trainer, request, &value)));
    return value;
  };
  EXPECT_NEAR(step(), mean_square, 1e-5);
  EXPECT_TRUE(Gives(skiff_trainer_save_checkpoint(trainer, path("checkpoint").c_str())));
  EXPECT_NEAR(step(), w * w * mean_square, 1e-5);
  EXPECT_TRUE(Gives(skiff_trainer_restore(trainer, path("main").c_str()), SKIFF_ERROR_FORMAT));
  EXPECT_TRUE(Gives(skiff_trainer_restore(trainer, path("checkpoint").c_str())));
  const char* name = y.name().c_str();
  EXPECT_TRUE(Gives(skiff_trainer_export(trainer, &name, 1, path("tuned").c_str())));
  skiff_trainer_destroy(trainer);

  ASSERT_TRUE(
      Gives(skiff_trainer_load(path("main").c_str(), path("startup").c_str(), path("none").c_str(),
                               loss.name().c_str(), options, &trainer),
            SKIFF_ERROR_NOT_FOUND));
  skiff_model_destroy(model);
  ASSERT_TRUE(Gives(skiff_model_load(path("tuned").c_str(), nullptr, &model)));
  ASSERT_TRUE(Gives(RunModel(1)));
  EXPECT_NEAR(ElementsOf(outputs[0])[0], w, 1e-6);
}

TEST_F(CApi, LoadsALibraryOfOperators) {
  Program main = ParseProgram(program_bytes);
  main.Edit([](ProgramDesc& desc) {
    *std::ranges::find(desc.blocks[0].ops, "elementwise_mul", &OpDesc::type) = {
        "cube", {{"X", {"x"}}}, {{"Out", {"twice"}}}};
  });
  const std::string cubing = SerializeProgram(main);
  EXPECT_TRUE(Gives(LoadFromMemory(cubing, weight_bytes), SKIFF_ERROR_UNSUPPORTED, "cube"));
  EXPECT_TRUE(Gives(skiff_options_add_ops(options, SKIFF_OLD_OP_LIBRARY_FILE),
                    SKIFF_ERROR_UNSUPPORTED, "built for skiff 0.0.1"));
  ASSERT_TRUE(Gives(skiff_options_add_ops(options, SKIFF_OP_LIBRARY_FILE)));
  ASSERT_TRUE(Gives(LoadFromMemory(cubing, weight_bytes)));
  skiff_options_destroy(std::exchange(options, nullptr));
  ASSERT_TRUE(Gives(RunModel()));
  Floats cubes;
  for (const float x : rows) cubes.push_back(x * x * x);
  EXPECT_EQ(ElementsOf(outputs[1]), cubes);
}

}  // namespace
}  // namespace skiff
